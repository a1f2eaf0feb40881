package lxdtest

import (
	"crypto/rand"
	"crypto/tls"
	"net"
	"net/http"
	"slices"
	"testing"

	"github.com/canonical/lxd/shared"
	"github.com/canonical/lxd/shared/api"
)

var errForbidden = api.StatusErrorf(http.StatusForbidden, "not authorized")

// trustStore is the server's certificate, which a cluster's members share, and the clients that it accepts.
type trustStore struct {
	keyPair                  tls.Certificate
	certificate, fingerprint string
	tokens                   map[string]client // by secret
	clients                  map[string]client // by fingerprint
}

// client is what the sender of a request may do.
type client struct {
	trusted bool
	// projects, unless empty, are the only ones that it may use.
	projects []string
}

func (c client) isAdmin() bool { return len(c.projects) == 0 }

func (c client) mayUse(project string) bool {
	return c.isAdmin() || slices.Contains(c.projects, project)
}

func newTrustStore(t testing.TB) trustStore {
	t.Helper()
	certificate, key, err := shared.GenerateMemCert(false, shared.CertOptions{})
	if err != nil {
		t.Fatal(err)
	}
	keyPair, err := tls.X509KeyPair(certificate, key)
	if err != nil {
		t.Fatal(err)
	}
	return trustStore{
		keyPair: keyPair, certificate: string(certificate), fingerprint: shared.CertFingerprint(keyPair.Leaf),
		tokens: map[string]client{}, clients: map[string]client{},
	}
}

// identify trusts whoever reaches the Unix socket.
func (t *trustStore) identify(r *http.Request) client {
	if r.TLS == nil {
		return client{trusted: true}
	}
	return t.clients[peerFingerprint(r)]
}

func peerFingerprint(r *http.Request) string {
	if r.TLS == nil || len(r.TLS.PeerCertificates) == 0 {
		return ""
	}
	return shared.CertFingerprint(r.TLS.PeerCertificates[0])
}

// listenTLS serves a member on a loopback port, and returns its HOST:PORT.
func (s *Server) listenTLS(m *member) string {
	s.t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		s.t.Fatal(err)
	}
	config := &tls.Config{Certificates: []tls.Certificate{s.trust.keyPair}, ClientAuth: tls.RequestClientCert}
	s.serve(tls.NewListener(listener, config), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.serveAs(m, w, r) }))
	return listener.Addr().String()
}

// Certificate is the one that the server shows over TLS, in PEM.
func (s *Server) Certificate() string { return s.trust.certificate }

// Token returns a trust token, as lxc config trust add does. Given projects, it is restricted to them.
func (s *Server) Token(projects ...string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	token := api.CertificateAddToken{ClientName: "berth", Fingerprint: s.trust.fingerprint, Addresses: []string{s.members[0].address}, Secret: rand.Text()}
	s.trust.tokens[token.Secret] = client{trusted: true, projects: projects}
	return token.String()
}

// RevokeClients removes every client certificate from the trust store.
func (s *Server) RevokeClients() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.trust.clients)
}

func (s *Server) addCertificate(r *request) reply {
	var post struct {
		Password string `json:"password"` // where LXD 5.0 takes a token
	}
	if err := r.decode(&post); err != nil {
		return failure(err)
	}
	token, err := shared.CertificateTokenDecode(post.Password)
	if err != nil {
		return failure(errForbidden)
	}
	granted, found := s.trust.tokens[token.Secret]
	if !found {
		return refusal(http.StatusForbidden, "No matching certificate add operation found")
	}
	delete(s.trust.tokens, token.Secret)
	fingerprint := peerFingerprint(r.Request)
	if fingerprint == "" {
		return refusal(http.StatusBadRequest, "No client certificate provided")
	}
	s.trust.clients[fingerprint] = granted
	return created()
}
