package lxdtest

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"strings"

	"github.com/canonical/lxd/shared/api"
)

// Route is a kind of request, written as a pattern of http.ServeMux.
type Route string

// The routes that the fake serves.
const (
	GetServer       Route = "GET /1.0"
	AddCertificate  Route = "POST /1.0/certificates"
	GetProject      Route = "GET /1.0/projects/{name}"
	ListProjects    Route = "GET /1.0/projects"
	GetProjectState Route = "GET /1.0/projects/{name}/state"
	GetResources    Route = "GET /1.0/resources"
	GetMetrics      Route = "GET /1.0/metrics"
	ListMembers     Route = "GET /1.0/cluster/members"
	GetMember       Route = "GET /1.0/cluster/members/{name}"

	ListPools        Route = "GET /1.0/storage-pools"
	GetPoolResources Route = "GET /1.0/storage-pools/{name}/resources"
	ListImages       Route = "GET /1.0/images"
	GetImage         Route = "GET /1.0/images/{name}"
	GetImageAlias    Route = "GET /1.0/images/aliases/{name...}"

	ListProfiles  Route = "GET /1.0/profiles"
	CreateProfile Route = "POST /1.0/profiles"
	GetProfile    Route = "GET /1.0/profiles/{name}"
	UpdateProfile Route = "PUT /1.0/profiles/{name}"
	DeleteProfile Route = "DELETE /1.0/profiles/{name}"

	ListInstances    Route = "GET /1.0/instances"
	CreateInstance   Route = "POST /1.0/instances"
	GetInstance      Route = "GET /1.0/instances/{name}"
	UpdateInstance   Route = "PUT /1.0/instances/{name}"
	MoveInstance     Route = "POST /1.0/instances/{name}"
	DeleteInstance   Route = "DELETE /1.0/instances/{name}"
	GetInstanceState Route = "GET /1.0/instances/{name}/state"
	SetInstanceState Route = "PUT /1.0/instances/{name}/state"

	ListOperations Route = "GET /1.0/operations"
	GetOperation   Route = "GET /1.0/operations/{name}"
	WaitOperation  Route = "GET /1.0/operations/{name}/wait"
)

// handler answers a request. It runs with the server's lock held.
type handler func(*request) reply

func (s *Server) newRoutes() *http.ServeMux {
	mux := http.NewServeMux()
	for route, handle := range map[Route]handler{
		GetServer: s.getServer, AddCertificate: s.addCertificate, GetProject: s.getProject,
		ListProjects: s.listProjects, GetProjectState: s.getProjectState, ListImages: s.listImages,
		GetResources: s.getResources, GetMetrics: s.getMetrics, ListMembers: s.listMembers, GetMember: s.getMember,
		ListPools: s.listPools, GetPoolResources: s.getPoolResources, GetImage: s.getImage, GetImageAlias: s.getImageAlias,
		ListOperations: s.listOperations, GetOperation: s.getOperation, WaitOperation: s.waitOperation, ListInstances: s.listInstances,

		ListProfiles: s.inProject((*Project).listProfiles), CreateProfile: s.inProject((*Project).createProfile),
		GetProfile: s.inProject((*Project).getProfile), UpdateProfile: s.inProject((*Project).updateProfile),
		CreateInstance: s.inProject((*Project).createInstance), DeleteProfile: s.inProject((*Project).deleteProfile),

		GetInstance: s.onInstance((*instance).get), UpdateInstance: s.onInstance((*instance).update), DeleteInstance: s.onInstance((*instance).delete),
		GetInstanceState: s.onInstance((*instance).getState), SetInstanceState: s.onInstance((*instance).setState), MoveInstance: s.onInstance((*instance).post),
	} {
		mux.HandleFunc(string(route), func(w http.ResponseWriter, r *http.Request) { s.answer(route, handle, r).write(w) })
	}
	// A 404 here would pass for "no such object", and hide that the fake lacks a call.
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		refusal(http.StatusNotImplemented, "lxdtest does not serve %s %s", r.Method, r.URL.Path).write(w)
	})
	return mux
}

// request is an HTTP request with what the server knows about it.
type request struct {
	*http.Request
	name   string // of the object in the path
	body   []byte
	member *member // that received it
	client client
	fault  *Fault // to apply to the operation that it starts
}

type memberKey struct{}

func (s *Server) serveAs(m *member, w http.ResponseWriter, r *http.Request) {
	s.routes.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), memberKey{}, m)))
}

func (s *Server) answer(route Route, handle handler, raw *http.Request) reply {
	body, err := io.ReadAll(raw.Body)
	if err != nil {
		return reply{}
	}
	r := &request{Request: raw, name: raw.PathValue("name"), body: body, member: raw.Context().Value(memberKey{}).(*member)}
	s.record(route, r)

	s.mu.Lock()
	defer s.mu.Unlock()
	if r.member.offline {
		return reply{}
	}
	r.client = s.trust.identify(raw)
	if !r.client.trusted && route != GetServer && route != AddCertificate {
		return failure(errForbidden)
	}
	r.fault = s.nextFault(route)
	if r.fault == nil || r.fault.InOperation {
		return handle(r)
	}
	if r.fault.Done {
		handle(r)
	}
	return r.fault.reply()
}

func (r *request) decode(value any) error {
	if err := json.NewDecoder(bytes.NewReader(r.body)).Decode(value); err != nil {
		return api.StatusErrorf(http.StatusBadRequest, "%v", err)
	}
	return nil
}

func (r *request) projectName() string {
	return cmp.Or(r.URL.Query().Get("project"), api.ProjectDefaultName)
}

// checkETag refuses a write that is based on an outdated read. One without If-Match always passes.
func (r *request) checkETag(current string) error {
	if given := strings.Trim(r.Header.Get("If-Match"), `"`); given != "" && given != current {
		return api.StatusErrorf(http.StatusPreconditionFailed, "ETag doesn't match: %s vs %s", current, given)
	}
	return nil
}

func etag(fields ...any) string {
	text, _ := json.Marshal(fields) // only strings, and maps and lists of them
	return fmt.Sprintf("%x", sha256.Sum256(text))
}

// reply is an answer. The zero value drops the connection.
type reply struct {
	status int
	etag   string
	body   api.ResponseRaw
	text   string // takes the place of body, if set
}

func success(metadata any) reply {
	return reply{status: http.StatusOK, body: api.ResponseRaw{
		Type: api.SyncResponse, Status: api.Success.String(), StatusCode: int(api.Success), Metadata: metadata,
	}}
}

func created() reply {
	answer := success(nil)
	answer.status = http.StatusCreated
	return answer
}

func (a reply) withETag(etag string) reply {
	a.etag = etag
	return a
}

// list answers with some objects if the request asks for recursion, and otherwise with their links.
func list[T any](r *request, objects []T, link func(T) string) reply {
	if recursion := r.URL.Query().Get("recursion"); recursion != "" && recursion != "0" {
		return success(append([]T{}, objects...))
	}
	links := []string{}
	for _, object := range objects {
		links = append(links, link(object))
	}
	return success(links)
}

// failure takes its status from an api.StatusError. Any other error is a 500.
func failure(err error) reply {
	status, found := api.StatusErrorMatch(err)
	if !found {
		status = http.StatusInternalServerError
	}
	return refusal(status, "%v", err)
}

func refusal(status int, format string, args ...any) reply {
	return reply{status: status, body: api.ResponseRaw{Type: api.ErrorResponse, Code: status, Error: fmt.Sprintf(format, args...)}}
}

// internalError is what LXD answers with a 500, or fails an operation with. The text is LXD's, capitals included.
func internalError(format string, args ...any) error {
	return api.StatusErrorf(http.StatusInternalServerError, format, args...)
}

func notFound(kind string) error { return api.StatusErrorf(http.StatusNotFound, "%s not found", kind) }

func (a reply) write(w http.ResponseWriter) {
	if a.status == 0 {
		panic(http.ErrAbortHandler)
	}
	if a.text != "" {
		_, _ = io.WriteString(w, a.text) // the client may have gone
		return
	}
	w.Header().Set("Content-Type", "application/json")
	if a.etag != "" {
		w.Header().Set("ETag", `"`+a.etag+`"`)
	}
	w.WriteHeader(a.status)
	_ = json.NewEncoder(w).Encode(a.body) // the client may have gone
}

// silent keeps failed TLS handshakes, which tests cause on purpose, out of their output.
var silent = log.New(io.Discard, "", 0)
