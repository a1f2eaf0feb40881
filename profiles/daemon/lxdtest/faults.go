package lxdtest

import (
	"net/http"
	"strings"

	"github.com/canonical/lxd/shared/api"
)

// Call is a request that the server got.
type Call struct {
	Route Route
	// Name is the object that the request is about, if any: from its path, or from the body of a POST.
	Name string
}

// Fault replaces the answer to a request. The zero value drops the connection before anything is done.
type Fault struct {
	// Status and Message make an error response. If Status is 0, the connection is dropped.
	Status  int
	Message string
	// Done carries the request out all the same.
	Done bool
	// InOperation accepts the request, and has its operation fail with Message.
	InOperation bool

	midway bool
}

// DiesMidway is a daemon that is killed while it creates an instance, and comes back. That leaves the instance's
// record with no storage volume, and no trace of the operation.
var DiesMidway = Fault{Done: true, midway: true}

// LostAnswer carries a request out and then drops the connection.
var LostAnswer = Fault{Done: true}

func (f *Fault) reply() reply {
	if f.Status == 0 {
		return reply{}
	}
	return refusal(f.Status, "%s", f.Message)
}

// Inject applies faults to the next requests on a route, one to each.
func (s *Server) Inject(route Route, faults ...Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults[route] = append(s.faults[route], faults...)
}

func (s *Server) nextFault(route Route) *Fault {
	queue := s.faults[route]
	if len(queue) == 0 {
		return nil
	}
	s.faults[route] = queue[1:]
	return &queue[0]
}

// Before sets a function to run ahead of each request, or none for nil.
// It may call the server's methods, to change something between a client's read and its write.
func (s *Server) Before(hook func(Call)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.before = hook
}

// record logs a request and runs the Before hook. The caller must not hold the lock.
func (s *Server) record(route Route, r *request) {
	call := Call{Route: route, Name: r.name}
	var post api.ProfilesPost
	if r.Method == http.MethodPost && r.decode(&post) == nil {
		call.Name = post.Name // an instance's is in the same field
	}
	s.mu.Lock()
	s.calls = append(s.calls, call)
	hook := s.before
	s.mu.Unlock()
	if hook != nil {
		hook(call)
	}
}

// Calls returns the requests since Calls or Writes was last called.
func (s *Server) Calls() []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	calls := s.calls
	s.calls = nil
	return calls
}

// Writes is Calls without the GET requests.
func (s *Server) Writes() []Call {
	var writes []Call
	for _, call := range s.Calls() {
		if !strings.HasPrefix(string(call.Route), http.MethodGet) {
			writes = append(writes, call)
		}
	}
	return writes
}
