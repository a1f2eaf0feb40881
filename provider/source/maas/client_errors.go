package maas

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth-project/berth/provider"
)

// maxSkew is how far MAAS lets a request's timestamp differ from its own clock.
const maxSkew = 300 * time.Second

func hasStatus(err error, status int) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.Status == status
}

// transportError describes a request that got no complete response, so that MAAS may or may not have carried it
// out.
func (c *Client) transportError(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	if errors.As(err, new(*tls.CertificateVerificationError)) {
		return &Error{Message: fmt.Sprintf("cannot trust %s: %v; name its CA's certificate with --ca-file", c.base, err)}
	}
	return &Error{
		Message:   fmt.Sprintf("no answer from %s: %s; check the URL, and that MAAS is up", c.base, c.sanitize(err.Error())),
		Transient: !errors.Is(err, http.ErrSchemeMismatch),
	}
}

// responseError describes a response other than 200.
func (c *Client) responseError(response *http.Response) *Error {
	body, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10)) // the status says enough without it
	status := response.StatusCode
	html := strings.Contains(response.Header.Get("Content-Type"), "html")
	detail := ""
	if !html {
		detail = c.sanitize(flattenFormErrors(body))
	}
	e := &Error{Status: status, Message: "MAAS answered " + strconv.Itoa(status) + ": " + cmp.Or(detail, http.StatusText(status))}
	seconds, retryAfterErr := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 31)
	switch {
	case status/100 == 3:
		e.Message = fmt.Sprintf("%s redirects to %s, and berth follows no redirect: give that address as the URL", c.base, c.sanitize(c.redirect(response)))
	case status == http.StatusUnauthorized:
		e.Message, e.Transient = unauthorized(response, strings.ToLower(string(body)))
	case status == http.StatusForbidden && detail == "":
		e.Message += " (the machine is locked, or the key's user may not do this)"
	case status == http.StatusNotFound && !strings.HasPrefix(detail, "No "), status == http.StatusGone:
		e.NoSuchCall = true
		e.Message = fmt.Sprintf("there is no MAAS API at %s (%d %s); check the URL, which usually ends in :5240/MAAS", c.base, status, http.StatusText(status))
	case status == http.StatusConflict:
		// Contention in MAAS's database. Older servers show it only by answering in HTML.
		e.Transient = retryAfterErr == nil || html
	default:
		e.Transient = status >= 500 || status == http.StatusTooManyRequests
	}
	if e.Transient && retryAfterErr == nil {
		e.RetryAfter = time.Duration(seconds) * time.Second
	}
	return e
}

func (c *Client) redirect(response *http.Response) string {
	target, err := response.Location()
	if err != nil {
		return "another address"
	}
	target.RawQuery, target.User = "", nil
	root, _, _ := strings.Cut(target.String(), "/api/2.0/")
	return root
}

// unauthorized never quotes the body, which can echo the token.
func unauthorized(response *http.Response, body string) (message string, transient bool) {
	serverTime, dateErr := http.ParseTime(response.Header.Get("Date"))
	skew := time.Since(serverTime).Round(time.Second)
	switch {
	case dateErr == nil && skew.Abs() >= maxSkew:
		return fmt.Sprintf("MAAS refused the request: this machine's clock and MAAS's are %s apart, and MAAS allows %s", skew.Abs(), maxSkew), false
	case strings.Contains(body, "timestamp"):
		return fmt.Sprintf("MAAS refused the request's timestamp: this machine's clock and MAAS's must be within %s", maxSkew), false
	case strings.Contains(body, "nonce"): // something on the way sent the request twice
		return "MAAS refused a request that reached it twice", true
	}
	return "MAAS refused the API key: it is wrong, or has been revoked", false
}

// flattenFormErrors turns MAAS's complaints about a form's fields into a line.
func flattenFormErrors(body []byte) string {
	var fields map[string][]string
	if json.Unmarshal(body, &fields) != nil {
		return string(body)
	}
	var parts []string
	for _, field := range slices.Sorted(maps.Keys(fields)) {
		parts = append(parts, field+": "+strings.Join(fields[field], " "))
	}
	return strings.Join(parts, "; ")
}

// sanitize makes a server's text safe to show: one short line, with the key redacted.
func (c *Client) sanitize(text string) string {
	for _, part := range c.key {
		text = strings.NewReplacer(part.Reveal(), provider.Redacted, url.QueryEscape(part.Reveal()), provider.Redacted).Replace(text)
	}
	return oneLine(text)
}

func oneLine(text string) string {
	return fmt.Sprintf("%.400s", strings.Join(strings.Fields(strings.ToValidUTF8(text, "?")), " "))
}
