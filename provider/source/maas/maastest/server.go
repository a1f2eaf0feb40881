// Package maastest is a stateful fake of MAAS's API, for tests. It serves the calls that berth makes, and lets a
// test play MAAS's other users.
package maastest

import (
	"cmp"
	"encoding/json/v2"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/berth-project/berth/provider/source/maas"
)

// The first API keys of the users berth and admin. NewKey makes more.
const (
	Key      = "consumerOfBerth:tokenOfBerth:secretOfBerth"
	AdminKey = "consumerOfAdmin:tokenOfAdmin:secretOfAdmin"
)

const apiRoot = "/MAAS/api/2.0/"

// Server is a fake MAAS on a loopback port.
type Server struct {
	// URL is its root, as an operator would give it.
	URL string

	mu       sync.Mutex
	options  Options
	machines []*Machine
	byID     map[string]*Machine
	keys     map[string]string // the user of each
	nonces   map[string]bool
	faults   map[string][]Fault
	calls    []Call
}

// Options change how the server behaves.
type Options struct {
	// Version is the release of MAAS that it follows, such as "3.6.1". The default is 3.3.11.
	Version string
	// Skew is how far its clock is ahead.
	Skew time.Duration
	// Reads is how many times a machine is seen deploying, erasing or releasing before that ends. With none, a release is immediate.
	Reads int
	// Images are its boot resources. The default is focal, jammy and noble for every architecture.
	Images []maas.Image
	// VMHosts are those that it lists. Its machines name theirs themselves.
	VMHosts []maas.VMHost
	// Erase makes every release erase the disks, as the server-wide setting does.
	Erase bool
	// Composes makes an allocation by id that fails compose a VM, as a MAAS before 3.3 with a VM host does.
	Composes bool
	// Before and After are called around each request, without the server's lock. After comes before the answer.
	Before, After func(Call)
}

// Call is a request that the server got.
type Call struct {
	// Op is the request's op, or else list, read, node, pods, images or devices.
	Op string
	// ID is the machine that it names, if any.
	ID          string
	Query, Form url.Values
}

// Fault is an answer to give instead of the right one.
type Fault struct {
	// Status is 0 to drop the connection.
	Status     int
	RetryAfter string
	Body       string
	// Done carries the call out all the same.
	Done bool
}

// The faults that a real MAAS has shown. A release that meets NoRack has cleared agent_name by then.
var (
	LostAnswer = Fault{Done: true}
	Contention = Fault{Status: http.StatusConflict, RetryAfter: "1", Body: "<html><title>Error: Conflict Error</title></html>"}
	NoRack     = Fault{Status: http.StatusServiceUnavailable, RetryAfter: "1", Body: "No rack controller is connected."}
)

// New starts a server, which ends with the test.
func New(t testing.TB, machines ...Machine) *Server {
	s := &Server{byID: map[string]*Machine{}, nonces: map[string]bool{}, faults: map[string][]Fault{}}
	s.keys = map[string]string{Key: "berth", AdminKey: "admin"}
	for _, m := range machines {
		s.add(m)
	}
	listener := httptest.NewServer(s)
	t.Cleanup(listener.Close)
	s.URL = listener.URL + "/MAAS"
	return s
}

// Set replaces the options.
func (s *Server) Set(options Options) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.options = options
}

func (o Options) version() string { return cmp.Or(o.Version, "3.3.11") }

// since reports whether the server is of a release, such as 3.5, or a later one.
func (o Options) since(release string) bool {
	numbers := func(version string) []int {
		n := make([]int, 2)
		_, _ = fmt.Sscanf(version, "%d.%d", &n[0], &n[1]) // what is not a version is the oldest
		return n
	}
	return slices.Compare(numbers(o.version()), numbers(release)) >= 0
}

// NewKey returns another API key of a user, who is an admin if the name starts with "admin".
func (s *Server) NewKey(user string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := fmt.Sprintf("consumer%[1]d:token%[1]d:secret%[1]d", len(s.keys))
	s.keys[key] = user
	return key
}

// Revoke deletes an API key.
func (s *Server) Revoke(key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.keys[key] = ""
}

func isAdmin(user string) bool { return strings.HasPrefix(user, "admin") }

// Inject applies faults to the next calls of an op, one to each.
func (s *Server) Inject(op string, faults ...Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults[op] = append(s.faults[op], faults...)
}

// Calls returns the requests since it was last called.
func (s *Server) Calls() []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	calls := s.calls
	s.calls = nil
	return calls
}

// reply is an answer: JSON, unless its body is a string.
type reply struct {
	status int
	body   any
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.ParseForm() != nil {
		return
	}
	path := strings.TrimPrefix(r.URL.Path, apiRoot)
	call := Call{Op: r.URL.Query().Get("op"), ID: r.PostForm.Get("system_id"), Query: r.URL.Query(), Form: r.PostForm}
	if parts := machinePath.FindStringSubmatch(path); parts != nil {
		call.ID = parts[1]
		if call.Op == "" {
			call.Op = "read"
		}
	} else if parts := nodePath.FindStringSubmatch(path); parts != nil {
		call.ID, call.Op = parts[1], cmp.Or(call.Op, parts[2], "node")
	} else if call.Op == "" {
		call.Op = map[string]string{"machines/": "list", "pods/": "pods", "boot-resources/": "images"}[path]
	}
	s.mu.Lock()
	options := s.options
	s.mu.Unlock()
	if options.Before != nil {
		options.Before(call)
	}
	answer, fault := s.handle(r, path, call)
	if options.After != nil {
		options.After(call)
	}
	w.Header().Set("Date", time.Now().Add(options.Skew).UTC().Format(http.TimeFormat))
	if fault != nil {
		if fault.Status == 0 {
			panic(http.ErrAbortHandler)
		}
		answer = reply{fault.Status, fault.Body}
		if fault.RetryAfter != "" {
			w.Header().Set("Retry-After", fault.RetryAfter)
		}
	}
	answer.write(w)
}

func (a reply) write(w http.ResponseWriter) {
	text, isText := a.body.(string)
	kind := "application/json"
	switch {
	case strings.HasPrefix(text, "<") || strings.HasPrefix(text, "Authorization Error"):
		kind = "text/html"
	case isText:
		kind = "text/plain"
	}
	w.Header().Set("Content-Type", kind+"; charset=utf-8")
	w.WriteHeader(a.status)
	if isText {
		fmt.Fprint(w, text)
	} else {
		_ = json.MarshalWrite(w, a.body) // the client may have gone
	}
}

var machinePath = regexp.MustCompile(`^machines/([^/]+)/$`)

func (s *Server) handle(r *http.Request, path string, call Call) (answer reply, fault *Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls = append(s.calls, call)
	if path == "version/" {
		return reply{http.StatusOK, map[string]string{"version": s.options.version()}}, nil
	}
	if !slices.Contains([]string{"users/", "resourcepools/", "pods/", "machines/", "events/", "boot-resources/", "maas/"}, path) &&
		!machinePath.MatchString(path) && !s.options.hasNodePath(path) {
		return reply{http.StatusNotFound, "Unknown API endpoint: " + r.URL.Path + "."}, nil
	}
	user, refusal := s.authenticate(r.Header.Get("Authorization"))
	switch {
	case refusal == unsigned && path == "machines/":
		return unrecognised(r.Method, call), nil
	case refusal != "":
		return reply{http.StatusUnauthorized, refusal}, nil
	}
	if queue := s.faults[call.Op]; len(queue) > 0 {
		fault, s.faults[call.Op] = &queue[0], queue[1:]
		if !fault.Done {
			if m := s.byID[call.ID]; m != nil && call.Op == "release" && fault.Status == http.StatusServiceUnavailable {
				m.releaseWithoutRack(user, call.Form)
			}
			return reply{}, fault
		}
	}
	return s.route(r.Method, path, user, call), fault
}

const unsigned = "Forbidden"

var oauthField = regexp.MustCompile(`oauth_(\w+)="([^"]*)"`)

func (s *Server) authenticate(header string) (user, refusal string) {
	fields := map[string]string{}
	for _, match := range oauthField.FindAllStringSubmatch(header, -1) {
		fields[match[1]], _ = url.QueryUnescape(match[2])
	}
	if !strings.HasPrefix(header, "OAuth ") || fields["nonce"] == "" || fields["signature_method"] != "PLAINTEXT" {
		return "", unsigned
	}
	secret, signed := strings.CutPrefix(fields["signature"], "&")
	user = s.keys[fields["consumer_key"]+":"+fields["token"]+":"+secret]
	stamp, _ := strconv.ParseInt(fields["timestamp"], 10, 64)
	switch {
	case user == "" || !signed:
		return "", fmt.Sprintf("Authorization Error: 'Invalid access token: %s'", fields["token"])
	case time.Since(time.Unix(stamp, 0).Add(-s.options.Skew)).Abs() > 300*time.Second:
		return "", "Authorization Error: 'Expired timestamp'"
	case s.nonces[fields["nonce"]]:
		return "", "Authorization Error: 'Nonce already used'"
	}
	s.nonces[fields["nonce"]] = true
	return user, ""
}
