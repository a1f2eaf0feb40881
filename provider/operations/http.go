package operations

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"html"
	"io"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/berth-project/berth/document/lazy"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/runbook"
)

// httpType makes one call from the operator's machine. Its file is the request, in which {{NAME}} stands for an input.
var httpType = Type{
	Name: "http", artifactWords: []string{"http"}, extensions: []string{".http"}, hostless: true,
	check: func(j *job) (needs, error) {
		_, err := parseCall(j)
		return needs{}, err
	},
	run: runCall,
}

// refusedTimeout is how long a call is tried again while nothing listens. The step before may have only just started the service.
const refusedTimeout = 10 * time.Second

// maxAnswer is how much of an answer is read. The outputs that are taken from it have a lower limit.
const maxAnswer = 4 << 20

var (
	placeholder  = lazy.Regexp(`\{\{\s*([\w.-]+)\s*\}\}`)
	requestLine  = lazy.Regexp(`^([A-Z]+)\s+((?:https?://|\{\{).*?)(?:\s+HTTP/[\d.]+)?$`)
	statusLine   = lazy.Regexp(`^#\s*@status\b(.*)`)
	expectedCode = lazy.Regexp(`^[1-5](\d\d|xx)$`)
	authority    = lazy.Regexp(`^[\w.-]+(:\d+)?$|^\[[\da-fA-F:.]+\](:\d+)?$`)
)

// call is a request whose inputs are yet to be filled in.
type call struct {
	method, url, body string
	headers           [][2]string
	// statuses are those that mean success, such as 204 or 2xx.
	statuses []string
}

// parseCall reads comments, a request line, headers, and after an empty line the body.
func parseCall(j *job) (*call, error) {
	c := &call{statuses: []string{"2xx"}}
	for rest, number := strings.TrimPrefix(j.source(), "\uFEFF"), 1; rest != ""; number++ {
		var line string
		line, rest, _ = strings.Cut(rest, "\n")
		line = strings.TrimSpace(line)
		status, request := statusLine().FindStringSubmatch(line), requestLine().FindStringSubmatch(line)
		name, value, isHeader := strings.Cut(line, ":")
		switch {
		case status != nil:
			c.statuses = strings.Fields(strings.ReplaceAll(status[1], ",", " "))
			if len(c.statuses) == 0 || slices.ContainsFunc(c.statuses, func(code string) bool { return !expectedCode().MatchString(code) }) {
				return nil, fmt.Errorf("line %d: @status takes codes such as 200, 404 or 2xx", number)
			}
		case strings.HasPrefix(line, "# @"):
			return nil, fmt.Errorf("line %d: the only setting of a call is @status", number)
		case strings.HasPrefix(line, "#") || line == "" && c.method == "":
		case c.method == "" && request != nil:
			c.method, c.url = request[1], request[2]
		case c.method == "":
			return nil, fmt.Errorf("line %d: a call starts with a method and a URL, such as GET http://{{address}}/health", number)
		case line == "":
			c.body, rest = strings.TrimRight(rest, "\r\n"), ""
		case isHeader && !strings.ContainsAny(name, " {"):
			c.headers = append(c.headers, [2]string{name, strings.TrimSpace(value)})
		default:
			return nil, fmt.Errorf("line %d: a header is NAME: VALUE, and an empty line comes before the body", number)
		}
	}
	if c.method == "" {
		return nil, errors.New("the file has no method and URL")
	}
	for _, found := range placeholder().FindAllStringSubmatch(fmt.Sprint(c.url, c.headers, c.body), -1) {
		if j.operation.Inputs[found[1]] == nil {
			return nil, fmt.Errorf("the operation has no input %s", found[1])
		}
	}
	return c, nil
}

// fill replaces each placeholder with what write makes of the input, given all that comes before it.
func fill(text string, inputs map[string]any, write func(before string, value any) string) string {
	var filled strings.Builder
	done := 0
	for _, at := range placeholder().FindAllStringSubmatchIndex(text, -1) {
		filled.WriteString(text[done:at[0]])
		filled.WriteString(write(filled.String(), inputs[text[at[2]:at[3]]]))
		done = at[1]
	}
	return filled.String() + text[done:]
}

func asText(_ string, value any) string { return runbook.TextOf(value) }

func escapeURL(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

func escapeJSON(text string) string {
	quoted, _ := json.Marshal(strings.ToValidUTF8(text, "\uFFFD"))
	return string(quoted[1 : len(quoted)-1])
}

// inURL lets an input be the whole start of a URL, or its host and port. Anywhere else it is one segment, or one value of the query.
func inURL(before string, value any) string {
	text := runbook.TextOf(value)
	inAuthority := strings.Count(before, "/") == 2 && !strings.ContainsAny(before, "?#")
	address, err := netip.ParseAddr(text)
	switch {
	case before == "":
		return text
	case inAuthority && err == nil && address.Is6() && !strings.HasSuffix(before, "["):
		return "[" + text + "]"
	case inAuthority && (err == nil || authority().MatchString(text)):
		return text
	}
	return escapeURL(text)
}

var (
	jsonString = lazy.Regexp(`"(?:[^"\\]|\\.)*"`)
	jsonScalar = lazy.Regexp(`^(true|false|-?(0|[1-9]\d*)(\.\d+)?)$`)
)

// inJSON escapes an input that stands within quotes. Outside them it is one whole value: a number, if it reads as one.
func inJSON(before string, value any) string {
	text, isText := value.(string)
	switch {
	case strings.Contains(jsonString().ReplaceAllString(before, ""), `"`):
		return escapeJSON(runbook.TextOf(value))
	case isText && !jsonScalar().MatchString(text):
		return `"` + escapeJSON(text) + `"`
	}
	return cmp.Or(runbook.TextOf(value), "null")
}

func (c *call) request(ctx context.Context, inputs map[string]any) (*http.Request, error) {
	header := http.Header{}
	for _, h := range c.headers {
		value := fill(h[1], inputs, asText)
		if strings.ContainsAny(value, "\r\n\x00") {
			return nil, fmt.Errorf("an input of the header %s has a line break", h[0])
		}
		header.Add(h[0], value)
	}
	inBody := asText
	switch contentType := strings.ToLower(header.Get("Content-Type")); {
	case strings.Contains(contentType, "json"):
		inBody = inJSON
	case strings.Contains(contentType, "x-www-form-urlencoded"):
		inBody = func(_ string, value any) string { return escapeURL(runbook.TextOf(value)) }
	case strings.Contains(contentType, "xml") || strings.Contains(contentType, "html"):
		inBody = func(_ string, value any) string { return html.EscapeString(runbook.TextOf(value)) }
	}
	request, err := http.NewRequestWithContext(ctx, c.method, fill(c.url, inputs, inURL), strings.NewReader(fill(c.body, inputs, inBody)))
	if err != nil {
		return nil, errors.New("with its inputs, the URL is not valid") // err would quote them
	}
	request.Header, request.Host = header, cmp.Or(header.Get("Host"), request.Host)
	return request, nil
}

// metadataAddresses are those at which clouds hand a machine its credentials, besides the link-local ones.
var metadataAddresses = []netip.Addr{netip.MustParseAddr("fd00:ec2::254"), netip.MustParseAddr("100.100.100.200")}

// refuseMetadata sees each address after the name is resolved, and before anything is sent to it.
func refuseMetadata(_, address string, _ syscall.RawConn) error {
	at, err := netip.ParseAddrPort(address)
	if ip := at.Addr().Unmap(); err != nil || ip.IsLinkLocalUnicast() || slices.Contains(metadataAddresses, ip) {
		return errors.New("berth calls no link-local or metadata address")
	}
	return nil
}

// httpClient uses no proxy, whose URL may hold the operator's password, and follows no redirect, so a call goes only where it says.
var httpClient = &http.Client{
	Transport:     &http.Transport{DialContext: (&net.Dialer{Control: refuseMetadata, Timeout: 30 * time.Second}).DialContext, DisableKeepAlives: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

func (c *call) send(ctx context.Context, inputs map[string]any) (*http.Response, error) {
	for deadline := time.Now().Add(refusedTimeout); ; {
		request, err := c.request(ctx, inputs)
		if err != nil {
			return nil, err
		}
		response, err := httpClient.Do(request)
		if failure, failed := errors.AsType[*url.Error](err); failed {
			err = failure.Err // without the URL
		}
		if !errors.Is(err, syscall.ECONNREFUSED) || time.Now().After(deadline) || !pause(ctx, 100*time.Millisecond) {
			return response, err
		}
	}
}

func runCall(ctx context.Context, j *job) (result, error) {
	c, err := parseCall(j)
	if err != nil {
		return result{}, err
	}
	response, err := c.send(ctx, j.inputs)
	if err != nil {
		return result{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer+1))
	r, code := result{log: string(body[:min(len(body), provider.MaxStepOutputs)])}, strconv.Itoa(response.StatusCode)
	if !slices.Contains(c.statuses, code) && !slices.Contains(c.statuses, code[:1]+"xx") {
		return r, fmt.Errorf("status %s, and not %s", code, strings.Join(c.statuses, " or "))
	}
	if err != nil {
		return r, err
	}
	if len(body) > maxAnswer && slices.ContainsFunc(j.operation.Outputs, func(name string) bool { return name != "status" }) {
		return r, fmt.Errorf("its answer is over the limit of %d MiB", maxAnswer>>20)
	}
	r.outputs = outputsOf(code, body, j.operation.Outputs)
	return r, nil
}

// outputsOf keeps only what the template uses, since an answer may be long, or private.
func outputsOf(status string, body []byte, used []string) map[string]any {
	given := map[string]any{"status": status, "body": string(body)}
	// The answer need not be JSON. A failed decoding leaves part of a value behind, so none of it counts.
	var members map[string]any
	if json.Unmarshal(body, &members, numbersAsText) == nil {
		maps.Copy(given, members)
	}
	maps.DeleteFunc(given, func(name string, _ any) bool { return !slices.Contains(used, name) })
	return given
}
