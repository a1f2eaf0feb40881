package maas

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/provider"
)

const (
	connectTimeout = 10 * time.Second
	callTimeout    = 3 * time.Minute
	// MAAS builds a whole list before it sends any, at about 20 ms a machine.
	listTimeout = 45 * time.Minute
)

// Client fills API over MAAS's REST API 2.0.
type Client struct {
	base string
	key  [3]provider.Secret // consumer, token, secret
	http *http.Client
}

var keyPattern = regexp.MustCompile(`^([^:\s]+):([^:\s]+):([^:\s]+)$`)

// NewClient returns a client of a source's URL, key and CA. It makes no request.
func NewClient(config provider.Source) (*Client, error) {
	base, err := apiURL(config.URL)
	if err != nil {
		return nil, err
	}
	parts := keyPattern.FindStringSubmatch(strings.TrimSpace(config.Key.Reveal()))
	if parts == nil {
		return nil, errors.New("the API key is not of the form CONSUMER:TOKEN:SECRET; `maas apikey --username USER` prints one")
	}
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSClientConfig: &tls.Config{}, TLSHandshakeTimeout: connectTimeout, MaxIdleConnsPerHost: atOnce, IdleConnTimeout: time.Minute,
	}
	if config.CA != "" {
		transport.TLSClientConfig.RootCAs = x509.NewCertPool()
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(config.CA)) {
			return nil, errors.New("the CA holds no certificate in PEM")
		}
	}
	return &Client{
		base: base, key: [3]provider.Secret{provider.Secret(parts[1]), provider.Secret(parts[2]), provider.Secret(parts[3])},
		// Following a redirect would turn a POST into a GET, and hand the key on.
		http: &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
	}, nil
}

// belowRoot matches what follows MAAS's root in the address of its API or of its web pages.
var belowRoot = regexp.MustCompile(`(/api(/2\.0)?|/r(/.*)?)?/*$`)

// apiURL takes any of a MAAS's addresses to that of its API. Its error does not quote what may hold a password.
func apiURL(text string) (string, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil {
		return "", errors.New("the URL is not of the form http://HOST:5240/MAAS or https://HOST:5443/MAAS")
	}
	root := belowRoot.ReplaceAllString(u.Path, "")
	if root == "" || strings.EqualFold(root, "/MAAS") {
		root = "/MAAS"
	}
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: root + "/api/2.0/"}).String(), nil
}

// authorization signs one request. A nonce works only once.
func (c *Client) authorization() string {
	escape := func(part provider.Secret) string { return url.QueryEscape(part.Reveal()) }
	return fmt.Sprintf(`OAuth oauth_version="1.0", oauth_signature_method="PLAINTEXT", oauth_consumer_key="%s", oauth_token="%s", `+
		`oauth_signature="%%26%s", oauth_nonce="%s", oauth_timestamp="%d"`, escape(c.key[0]), escape(c.key[1]), escape(c.key[2]), rand.Text(), time.Now().Unix())
}

// do makes one request, which is a POST if it has a form, and hands a good answer to read.
func (c *Client) do(ctx context.Context, timeout time.Duration, path string, query, form url.Values, read func(io.Reader) error) error {
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	method, address := http.MethodGet, c.base+path
	if form != nil {
		method = http.MethodPost
	}
	if len(query) > 0 {
		address += "?" + query.Encode()
	}
	request, err := http.NewRequestWithContext(limited, method, address, strings.NewReader(form.Encode()))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Authorization": {c.authorization()}, "Accept": {"application/json"}, "User-Agent": {"berth"}}
	if form != nil {
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	response, err := c.http.Do(request)
	if err != nil {
		return c.unanswered(ctx, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return c.refusal(response)
	}
	body := &watched{Reader: response.Body}
	switch err := read(body); {
	case body.failure != nil:
		return c.unanswered(ctx, body.failure)
	case err != nil:
		return &Error{Status: response.StatusCode, Message: fmt.Sprintf("%s does not answer as MAAS's API does; check the URL (%s)", c.base, c.excerpt(err.Error()))}
	}
	return nil
}

// watched tells an answer that broke off from one that is not what was asked for.
type watched struct {
	io.Reader
	failure error
}

func (w *watched) Read(p []byte) (int, error) {
	n, err := w.Reader.Read(p)
	if err != io.EOF {
		w.failure = err
	}
	return n, err
}

func op(name string) url.Values { return url.Values{"op": {name}} }

func into(value any) func(io.Reader) error {
	return func(r io.Reader) error {
		return json.UnmarshalRead(io.LimitReader(r, MaxMachineBytes), value, unchecked)
	}
}

// WhoAmI implements API. version/ would not do, since it answers any key.
func (c *Client) WhoAmI(ctx context.Context) (string, error) {
	var user struct {
		Name string `json:"username"`
	}
	err := c.do(ctx, 3*connectTimeout, "users/", op("whoami"), nil, func(r io.Reader) error {
		if into(&user)(r) != nil || user.Name == "" {
			return errors.New("it named no user")
		}
		return nil
	})
	return user.Name, err
}

// Pools implements API.
func (c *Client) Pools(ctx context.Context) (names []string, err error) {
	var pools []Named
	err = c.do(ctx, callTimeout, "resourcepools/", nil, nil, into(&pools))
	for _, pool := range pools {
		names = append(names, pool.Name)
	}
	return names, err
}

// Machines implements API.
func (c *Client) Machines(ctx context.Context, filter Filter, visit func(*Machine)) error {
	query, timeout := given("agent_name", filter.Agent, "pool", filter.Pool), listTimeout
	if len(filter.IDs) > 0 {
		query["id"], timeout = filter.IDs, callTimeout
	}
	return c.do(ctx, timeout, "machines/", query, nil, func(r io.Reader) error {
		for m, err := range Machines("the list of machines", r) {
			if mistakes, ok := errors.AsType[document.Mistakes](err); ok {
				return errors.New(mistakes[0].Message)
			} else if err != nil {
				return err
			}
			visit(&m)
		}
		return nil
	})
}

// given pairs keys with values, and leaves out the empty ones: MAAS takes an empty value for a wish.
func given(pairs ...string) url.Values {
	values := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			values.Set(pairs[i], pairs[i+1])
		}
	}
	return values
}

func (c *Client) act(ctx context.Context, path, name string, form url.Values) (m Machine, err error) {
	err = c.do(ctx, callTimeout, path, op(name), form, func(r io.Reader) error {
		if err := into(&m)(r); err != nil || m.SystemID != "" {
			return err
		}
		return errNoSystemID
	})
	return m, err
}

func machinePath(id string) string { return "machines/" + url.PathEscape(id) + "/" }

// Allocate implements API.
func (c *Client) Allocate(ctx context.Context, id, agent string) (Machine, error) {
	// Without an id, MAAS would take any machine, or compose one.
	if id == "" || agent == "" {
		return Machine{}, errors.New("cannot allocate without a system id and an agent name")
	}
	return c.act(ctx, "machines/", "allocate", given("system_id", id, "agent_name", agent))
}

// Deploy implements API. The agent counts only if the machine has just been released, when deploying allocates it.
func (c *Client) Deploy(ctx context.Context, id, agent, series string, userData provider.Secret) (Machine, error) {
	encoded := base64.StdEncoding.EncodeToString([]byte(userData.Reveal()))
	return c.act(ctx, machinePath(id), "deploy", given("agent_name", agent, "distro_series", series, "user_data", encoded))
}

// Annotate implements API.
func (c *Client) Annotate(ctx context.Context, id, key, value string) error {
	_, err := c.act(ctx, machinePath(id), "set_workload_annotations", given(key, value))
	if hasStatus(err, http.StatusBadRequest) { // MAAS 2.9 has only the older name
		_, err = c.act(ctx, machinePath(id), "set_owner_data", given(key, value))
	}
	return err
}

// Release implements API.
func (c *Client) Release(ctx context.Context, id string) (Machine, error) {
	return c.act(ctx, machinePath(id), "release", given("comment", "released by berth"))
}

// Close implements API.
func (c *Client) Close() { c.http.CloseIdleConnections() }
