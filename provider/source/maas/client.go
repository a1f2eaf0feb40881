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
	"strconv"
	"strings"
	"time"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/document/lazy"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

const (
	connectTimeout = 10 * time.Second
	callTimeout    = 3 * time.Minute
	// MAAS builds a whole list before it sends any, at about 20 ms a machine.
	listTimeout = 45 * time.Minute
)

// Client implements API over MAAS's REST API 2.0.
type Client struct {
	base string
	key  [3]provider.Secret // consumer, token, secret
	http *http.Client
}

var keyPattern = lazy.Regexp(`^([^:\s]+):([^:\s]+):([^:\s]+)$`)

// NewClient returns a client of a source's URL, key and CA. It makes no request.
func NewClient(config provider.Source) (*Client, error) {
	base, err := apiURL(config.URL)
	if err != nil {
		return nil, err
	}
	parts := keyPattern().FindStringSubmatch(strings.TrimSpace(config.Key.Reveal()))
	if parts == nil {
		return nil, errors.New("the API key is not of the form CONSUMER:TOKEN:SECRET; `maas apikey --username USER` prints one")
	}
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSClientConfig: &tls.Config{}, TLSHandshakeTimeout: connectTimeout, MaxIdleConnsPerHost: concurrency, IdleConnTimeout: time.Minute,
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
var belowRoot = lazy.Regexp(`(/api(/2\.0)?|/r(/.*)?)?/*$`)

// apiURL turns any of a MAAS's addresses into that of its API. Its error does not quote the text, which may hold a
// password.
func apiURL(text string) (string, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil {
		return "", errors.New("the URL is not of the form http://HOST:5240/MAAS or https://HOST:5443/MAAS")
	}
	root := belowRoot().ReplaceAllString(u.Path, "")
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

// do makes one request, which is a POST if it has a form, and passes the body of a 200 response to read.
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
		return c.transportError(ctx, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return c.responseError(response)
	}
	body := &errorTrackingReader{Reader: response.Body}
	switch err := read(body); {
	case body.failure != nil:
		return c.transportError(ctx, body.failure)
	case err != nil:
		return &Error{Status: response.StatusCode, Message: fmt.Sprintf("%s does not answer as MAAS's API does; check the URL (%s)", c.base, c.sanitize(err.Error()))}
	}
	return nil
}

// errorTrackingReader remembers a read error, to tell a broken connection from a body that does not decode.
type errorTrackingReader struct {
	io.Reader
	failure error
}

func (r *errorTrackingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != io.EOF {
		r.failure = err
	}
	return n, err
}

func op(name string) url.Values { return url.Values{"op": {name}} }

func decodeInto(value any) func(io.Reader) error {
	return func(r io.Reader) error {
		return json.UnmarshalRead(io.LimitReader(r, MaxMachineBytes), value, allowDuplicates)
	}
}

// WhoAmI implements API. version/ would not do, since it answers any key.
func (c *Client) WhoAmI(ctx context.Context) (User, error) {
	var user User
	err := c.do(ctx, 3*connectTimeout, "users/", op("whoami"), nil, func(r io.Reader) error {
		if decodeInto(&user)(r) != nil || user.Name == "" {
			return errors.New("it named no user")
		}
		return nil
	})
	return user, err
}

// Version implements API.
func (c *Client) Version(ctx context.Context) (string, error) {
	var answer struct {
		Version string `json:"version"`
	}
	err := c.do(ctx, callTimeout, "version/", nil, nil, decodeInto(&answer))
	return c.sanitize(answer.Version), err
}

// Pools implements API.
func (c *Client) Pools(ctx context.Context) (names []string, err error) {
	var pools []Named
	err = c.do(ctx, callTimeout, "resourcepools/", nil, nil, decodeInto(&pools))
	for _, pool := range pools {
		names = append(names, pool.Name)
	}
	return names, err
}

// Images implements API.
func (c *Client) Images(ctx context.Context) ([]Image, error) {
	var images []Image
	if err := c.do(ctx, callTimeout, "boot-resources/", nil, nil, decodeInto(&images)); err != nil {
		return nil, err
	}
	return images, nil
}

// DefaultSeries implements API. It is SYSTEM/RELEASE.
func (c *Client) DefaultSeries(ctx context.Context) (string, error) {
	var parts [2]string
	for i, name := range []string{"default_osystem", "default_distro_series"} {
		if err := c.do(ctx, callTimeout, "maas/", nonEmptyValues("op", "get_config", "name", name), nil, decodeInto(&parts[i])); err != nil || parts[i] == "" {
			return "", err
		}
	}
	return qualified(parts[1], parts[0]), nil
}

// Machines implements API.
func (c *Client) Machines(ctx context.Context, filter Filter, visit func(*Machine)) error {
	query := nonEmptyValues("agent_name", filter.Agent, "pool", filter.Pool)
	timeout := listTimeout
	if len(filter.IDs) > 0 {
		query["id"] = filter.IDs
		timeout = callTimeout
	}
	return c.do(ctx, timeout, "machines/", query, nil, func(r io.Reader) error {
		for m, err := range Machines("the list of machines", r) {
			if mistakes, ok := errors.AsType[document.Mistakes](err); ok {
				return errors.New(mistakes[0].Message)
			}
			if err != nil {
				return err
			}
			visit(&m)
		}
		return nil
	})
}

// Machine implements API.
func (c *Client) Machine(ctx context.Context, id string) (m Machine, err error) {
	err = c.do(ctx, callTimeout, machinePath(id), nil, nil, decodeMachine(&m))
	return m, err
}

func nodePath(id string) string { return "nodes/" + url.PathEscape(id) + "/" }

// Node implements API.
func (c *Client) Node(ctx context.Context, id string) (m Machine, err error) {
	err = c.do(ctx, callTimeout, nodePath(id), nil, nil, decodeMachine(&m))
	return m, err
}

// GPUs implements API.
func (c *Client) GPUs(ctx context.Context, id string) (devices []Device, err error) {
	err = c.do(ctx, callTimeout, nodePath(id)+"devices/", nonEmptyValues("hardware_type", "gpu"), nil, decodeInto(&devices))
	return devices, err
}

// CPUFlags implements API. MAAS keeps them only in lshw's output, which any user who can see the machine may download.
func (c *Client) CPUFlags(ctx context.Context, id string) (flags inventory.CPUFlags, err error) {
	query := nonEmptyValues("op", "download", "filters", "maas-lshw", "output", "stdout")
	err = c.do(ctx, callTimeout, nodePath(id)+"results/current-commissioning/", query, nil, func(r io.Reader) error {
		r = io.LimitReader(r, MaxMachineBytes)
		flags = cpuFlagsIn(r)
		_, err := io.Copy(io.Discard, r) // so that the connection can be used again
		return err
	})
	return flags, err
}

// eventsPerPage is the most that MAAS allows.
const eventsPerPage = 1000

// Events implements API. MAAS logs users' requests at the level DEBUG.
func (c *Client) Events(ctx context.Context, id string, before int) ([]Event, error) {
	query := nonEmptyValues("op", "query", "id", id, "level", "DEBUG", "limit", strconv.Itoa(eventsPerPage))
	if before > 0 {
		query.Set("before", strconv.Itoa(before))
	}
	var page struct {
		Events []Event `json:"events"`
	}
	err := c.do(ctx, callTimeout, "events/", query, nil, decodeInto(&page))
	return page.Events, err
}

// nonEmptyValues takes keys and values in turn, and leaves out empty values, which MAAS would treat as given.
func nonEmptyValues(pairs ...string) url.Values {
	values := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			values.Set(pairs[i], pairs[i+1])
		}
	}
	return values
}

func decodeMachine(m *Machine) func(io.Reader) error {
	return func(r io.Reader) error {
		if err := decodeInto(m)(r); err != nil || m.SystemID != "" {
			return err
		}
		return errNoSystemID
	}
}

func (c *Client) postMachineOp(ctx context.Context, path, name string, form url.Values) (m Machine, err error) {
	err = c.do(ctx, callTimeout, path, op(name), form, decodeMachine(&m))
	return m, err
}

func machinePath(id string) string { return "machines/" + url.PathEscape(id) + "/" }

// Allocate implements API.
func (c *Client) Allocate(ctx context.Context, id, agent string) (Machine, error) {
	// Without an id, MAAS would take any machine, or compose one.
	if id == "" || agent == "" {
		return Machine{}, errors.New("cannot allocate without a system id and an agent name")
	}
	return c.postMachineOp(ctx, "machines/", "allocate", nonEmptyValues("system_id", id, "agent_name", agent, "comment", markComment(agent)))
}

// Deploy implements API. The agent name matters only if the machine has just been released, in which case
// deploying allocates it.
func (c *Client) Deploy(ctx context.Context, id, agent string, deployment Deployment) (Machine, error) {
	encoded := base64.StdEncoding.EncodeToString([]byte(deployment.UserData.Reveal()))
	form := nonEmptyValues("agent_name", agent, "comment", markComment(agent), "distro_series", deployment.Series, "hwe_kernel", deployment.Kernel, "user_data", encoded)
	if deployment.Ephemeral {
		form.Set("ephemeral_deploy", "true")
	}
	if deployment.HardwareSync {
		form.Set("enable_hw_sync", "true")
	}
	return c.postMachineOp(ctx, machinePath(id), "deploy", form)
}

// Release implements API.
func (c *Client) Release(ctx context.Context, id, agent string, erase provider.Erase) (Machine, error) {
	form := nonEmptyValues("comment", markComment(agent))
	if erase.Wanted() {
		// Before 3.5, either of the last two takes the server's default if it is left out.
		form.Set("erase", "true")
		form.Set("quick_erase", strconv.FormatBool(erase == provider.EraseQuick))
		form.Set("secure_erase", strconv.FormatBool(erase == provider.EraseSecure))
	}
	return c.postMachineOp(ctx, machinePath(id), "release", form)
}

// Annotate implements API.
func (c *Client) Annotate(ctx context.Context, id string, annotations map[string]string) error {
	form := url.Values{}
	for key, value := range annotations {
		form.Set(key, value)
	}
	_, err := c.postMachineOp(ctx, machinePath(id), "set_workload_annotations", form)
	if hasStatus(err, http.StatusBadRequest) {
		_, err = c.postMachineOp(ctx, machinePath(id), "set_owner_data", form) // its name in 2.9
	}
	return err
}

// Close implements API.
func (c *Client) Close() { c.http.CloseIdleConnections() }
