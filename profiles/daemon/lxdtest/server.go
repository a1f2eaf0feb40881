// Package lxdtest is a stateful fake of LXD's API, for tests. It serves the calls that berth
// makes, as a single server or a cluster, over a Unix socket and over TLS.
//
// It answers as LXD 5.0 does, which integration/lxd checks against a real daemon. It starts as
// lxd init --auto leaves one: with a pool, and a root disk and a NIC in the default profile.
// It also acts as if Ubuntu's image server were in reach. It does not validate configuration
// keys or device options, and all projects share its images.
//
// The methods of Server and Project change it as other users and failures would.
package lxdtest

import (
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/canonical/lxd/shared/api"
)

// Server is a fake LXD server or cluster. It is safe for concurrent use.
type Server struct {
	// Project is the default project.
	*Project
	// Socket is the path of the first member's Unix socket, and URL is that as unix://PATH.
	Socket, URL string

	t         testing.TB
	routes    *http.ServeMux
	clustered bool
	closed    chan struct{}
	events    eventHub

	mu       sync.Mutex
	members  []*member
	projects map[string]*Project
	pools    []api.StoragePool
	images   []api.Image
	created  int // instances so far, which numbers their addresses
	trust    trustStore

	operations []*operation
	paused     bool
	waitStyle  WaitStyle
	waitLimit  time.Duration

	before func(Call)
	faults map[Route][]Fault
	calls  []Call
}

// New starts a server that is in no cluster. It ends with the test.
func New(t testing.TB, server Member) *Server {
	t.Helper()
	return start(t, false, []Member{server})
}

// NewCluster starts a cluster of at least one member. It ends with the test.
func NewCluster(t testing.TB, members ...Member) *Server {
	t.Helper()
	return start(t, true, members)
}

func start(t testing.TB, clustered bool, members []Member) *Server {
	t.Helper()
	s := &Server{
		t: t, clustered: clustered, closed: make(chan struct{}), trust: newTrustStore(t),
		projects: map[string]*Project{}, faults: map[Route][]Fault{},
	}
	s.routes = s.newRoutes()
	s.routes.Handle("GET /1.0/events", &s.events)
	t.Cleanup(s.DropListeners)
	s.AddPool(Pool, "dir")
	s.AddImage(Image, api.InstanceTypeContainer)
	s.Project = s.AddProject(api.ProjectDefaultName)

	dir, err := os.MkdirTemp("", "lxd") // t.TempDir can be too long for a socket's path
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		close(s.closed)
		_ = os.RemoveAll(dir)
	})
	for i, config := range members {
		m := newMember(i, config)
		s.members = append(s.members, m)
		m.address = s.listenTLS(m)
	}
	s.Socket = filepath.Join(dir, "unix.socket")
	s.URL = "unix://" + s.Socket
	socket, err := net.Listen("unix", s.Socket)
	if err != nil {
		t.Fatal(err)
	}
	s.serve(socket, s)
	return s
}

func (s *Server) serve(listener net.Listener, handler http.Handler) {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute, ErrorLog: silent}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) }) // it ends with ErrServerClosed
	s.t.Cleanup(func() {
		_ = server.Close()
		serving.Wait()
	})
}

// ServeHTTP answers as the Unix socket does, so that a test can put a proxy in front.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.serveAs(s.members[0], w, r)
}

// extensions are those of LXD 5.0 that its client checks for before the calls that the fake serves.
var extensions = []string{
	"clustering", "clustering_failure_domains", "container_full", "etag", "instance_all_projects",
	"instances", "metrics", "projects", "project_usage", "resources", "storage", "virtual-machines",
}

func (s *Server) getServer(r *request) reply {
	server := api.Server{APIExtensions: extensions, APIStatus: "stable", APIVersion: "1.0", Auth: "untrusted", AuthMethods: []string{"tls"}}
	if !r.client.trusted {
		return success(server)
	}
	m, err := s.target(r)
	if err != nil {
		return failure(err)
	}
	server.Auth = "trusted"
	server.Environment = api.ServerEnvironment{
		Architectures: []string{m.Architecture}, KernelArchitecture: m.Architecture, Driver: "lxc",
		Certificate: s.trust.certificate, CertificateFingerprint: s.trust.fingerprint, Project: r.projectName(),
		Server: "lxd", ServerClustered: s.clustered, ServerName: m.Name, ServerVersion: "5.0.2",
		StorageSupportedDrivers: []api.ServerStorageDriverInfo{{Name: "dir"}, {Name: "zfs"}, {Name: "ceph", Remote: true}},
	}
	if s.clustered && r.client.isAdmin() {
		server.Config = map[string]any{"cluster.https_address": m.address}
	}
	if m.VMs {
		server.Environment.Driver = "lxc | qemu"
	}
	return success(server)
}
