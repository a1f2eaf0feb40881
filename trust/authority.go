package trust

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"slices"
	"time"
)

const (
	authorityLifetime = 30 * 365 * 24 * time.Hour
	// Skew is how far a certificate is backdated, for a machine whose clock is behind.
	Skew = 24 * time.Hour
)

// Role is what a certificate lets its holder do.
type Role string

// The roles of clients.
const (
	RoleAgent    Role = "agent"
	RoleOperator Role = "operator"
)

// Authority signs the certificates of one state.
//
// An authority that replaces another is certified by it, and its certificate is also that of the servers.
// So a client that trusts any earlier one can follow the signatures forward, and no earlier key need be kept.
type Authority struct {
	pair tls.Certificate
	pin  string
	// lineage is its own certificate, and then those that it replaced, the latest first.
	lineage []*x509.Certificate
}

// NewAuthority makes the identity of a state's first authority.
func NewAuthority() (Identity, error) { return newAuthority(nil) }

// Successor makes the identity of the authority that is to replace this one. Its Authority holds all the earlier certificates.
func (a *Authority) Successor() (Identity, error) { return newAuthority(a) }

func newAuthority(former *Authority) (Identity, error) {
	identity, err := NewIdentity()
	if err != nil {
		return identity, err
	}
	key, err := x509.ParsePKCS8PrivateKey(fromPEM(string(identity.Key)))
	if err != nil {
		return identity, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "berth authority " + rand.Text()[:8]},
		NotBefore: time.Now().Add(-Skew), NotAfter: time.Now().Add(authorityLifetime),
		KeyUsage: x509.KeyUsageCertSign, IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true,
	}
	parent, signer := template, key
	if former != nil {
		// The first release's clients take no intermediate, so the former key must sign the very certificate that a server shows.
		template.DNSNames = []string{ServerName}
		template.KeyUsage |= x509.KeyUsageDigitalSignature
		parent, signer = former.pair.Leaf, former.pair.PrivateKey
		for _, certificate := range former.lineage {
			identity.Authority += toPEM("CERTIFICATE", certificate.Raw)
		}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent, key.(ed25519.PrivateKey).Public(), signer)
	identity.Certificate = toPEM("CERTIFICATE", der)
	return identity, err
}

// LoadAuthority reads what NewAuthority or Successor made.
func LoadAuthority(identity Identity) (*Authority, error) {
	pair, err := tls.X509KeyPair([]byte(identity.Certificate+identity.Authority), []byte(identity.Key))
	var lineage []*x509.Certificate
	if err == nil {
		lineage, err = x509.ParseCertificates(slices.Concat(pair.Certificate...))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the certificate authority: %w", err)
	}
	return &Authority{pair, Digest(pair.Leaf.Raw), lineage}, nil
}

// Created is when the authority was made.
func (a *Authority) Created() time.Time { return SignedAt(a.pair.Leaf) }

// FormerPins are the digests of the authorities that it replaced, the latest first.
func (a *Authority) FormerPins() (pins []string) {
	for _, certificate := range a.lineage[1:] {
		pins = append(pins, Digest(certificate.Raw))
	}
	return pins
}

// Is reports whether a stored pin is this authority's. An empty one is from before there was rotation, and means the first authority.
func (a *Authority) Is(pin string) bool { return pin == a.Pin() || pin == "" && len(a.lineage) == 1 }

// CertificateOf returns, as PEM, the certificate of this authority or a former one. Any other pin means the first.
func (a *Authority) CertificateOf(pin string) string {
	at := slices.IndexFunc(a.lineage, func(c *x509.Certificate) bool { return Digest(c.Raw) == pin })
	if at < 0 {
		at = len(a.lineage) - 1
	}
	return toPEM("CERTIFICATE", a.lineage[at].Raw)
}

// Certificate is the authority's own, as PEM.
func (a *Authority) Certificate() string { return toPEM("CERTIFICATE", a.pair.Leaf.Raw) }

// Pin is the digest of the authority's certificate.
func (a *Authority) Pin() string { return a.pin }

// Certify returns a client's certificate, as PEM.
func (a *Authority) Certify(key PublicKey, role Role, name string, expires time.Time) (string, error) {
	der, err := a.sign(key.key, &x509.Certificate{
		Subject:  pkix.Name{CommonName: name, OrganizationalUnit: []string{string(role)}},
		NotAfter: expires, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
	return toPEM("CERTIFICATE", der), err
}

func (a *Authority) sign(key ed25519.PublicKey, template *x509.Certificate) ([]byte, error) {
	template.NotBefore = time.Now().Add(-Skew)
	template.KeyUsage = x509.KeyUsageDigitalSignature
	return x509.CreateCertificate(rand.Reader, template, a.pair.Leaf, key, a.pair.PrivateKey)
}

// SignedAt is when a certificate was made.
func SignedAt(certificate *x509.Certificate) time.Time { return certificate.NotBefore.Add(Skew) }

// ServerConfig is a server's side of TLS. A client may come without a certificate, as one that joins must,
// or with one from a former authority; PeerOf tells which kind it is.
func (a *Authority) ServerConfig(protocols ...string) (*tls.Config, error) {
	own, err := a.serverCertificate()
	clients := x509.NewCertPool()
	for _, certificate := range a.lineage {
		clients.AddCert(certificate)
	}
	return &tls.Config{
		MinVersion: tls.VersionTLS13, NextProtos: protocols, SessionTicketsDisabled: true,
		Certificates: []tls.Certificate{own}, ClientAuth: tls.VerifyClientCertIfGiven, ClientCAs: clients,
	}, err
}

// serverCertificate is a successor's own. The first authority's names no server, so it certifies a key that is never stored.
func (a *Authority) serverCertificate() (tls.Certificate, error) {
	if len(a.lineage) > 1 {
		return a.pair, nil
	}
	public, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return tls.Certificate{}, err
	}
	der, err := a.sign(public, &x509.Certificate{
		Subject: pkix.Name{CommonName: ServerName}, DNSNames: []string{ServerName},
		NotAfter: a.pair.Leaf.NotAfter, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	})
	return tls.Certificate{Certificate: [][]byte{der, a.pair.Leaf.Raw}, PrivateKey: key}, err
}

// Peer is who a client has proved to be. The zero Peer showed no certificate.
type Peer struct {
	Role Role
	Name string
	Key  PublicKey
	// Signed and Expires are the ends of its certificate's life, and Authority is the pin of the one that signed it.
	Signed, Expires time.Time
	Authority       string
}

// PeerOf reads the client of a finished handshake.
func PeerOf(state tls.ConnectionState) Peer {
	if len(state.VerifiedChains) == 0 {
		return Peer{}
	}
	chain := state.VerifiedChains[0]
	leaf := chain[0]
	key, ok := leaf.PublicKey.(ed25519.PublicKey)
	if !ok || len(leaf.Subject.OrganizationalUnit) != 1 {
		return Peer{}
	}
	return Peer{
		Role: Role(leaf.Subject.OrganizationalUnit[0]), Name: leaf.Subject.CommonName, Key: PublicKey{key},
		Signed: SignedAt(leaf), Expires: leaf.NotAfter, Authority: Digest(chain[len(chain)-1].Raw),
	}
}
