package trust

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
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
type Authority struct {
	pair tls.Certificate
}

// NewAuthority makes the identity of an authority.
func NewAuthority() (Identity, error) {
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
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.(ed25519.PrivateKey).Public(), key)
	identity.Certificate = toPEM("CERTIFICATE", der)
	return identity, err
}

// LoadAuthority reads what NewAuthority made.
func LoadAuthority(identity Identity) (*Authority, error) {
	pair, err := tls.X509KeyPair([]byte(identity.Certificate), []byte(identity.Key))
	if err != nil {
		return nil, fmt.Errorf("cannot read the certificate authority: %w", err)
	}
	return &Authority{pair}, nil
}

// Certificate is the authority's own, as PEM.
func (a *Authority) Certificate() string { return toPEM("CERTIFICATE", a.pair.Leaf.Raw) }

// Pin is the digest of the authority's certificate.
func (a *Authority) Pin() string { return Digest(a.pair.Leaf.Raw) }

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

// ServerConfig makes a server's key, which is never stored. A client may come
// without a certificate, as one that joins must; PeerOf tells which kind it is.
func (a *Authority) ServerConfig(protocols ...string) (*tls.Config, error) {
	public, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	der, err := a.sign(public, &x509.Certificate{
		Subject: pkix.Name{CommonName: ServerName}, DNSNames: []string{ServerName},
		NotAfter: a.pair.Leaf.NotAfter, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	})
	clients := x509.NewCertPool()
	clients.AddCert(a.pair.Leaf)
	return &tls.Config{
		MinVersion: tls.VersionTLS13, NextProtos: protocols, SessionTicketsDisabled: true,
		Certificates: []tls.Certificate{{Certificate: [][]byte{der, a.pair.Leaf.Raw}, PrivateKey: key}},
		ClientAuth:   tls.VerifyClientCertIfGiven, ClientCAs: clients,
	}, err
}

// Peer is who a client has proved to be. The zero Peer showed no certificate.
type Peer struct {
	Role    Role
	Name    string
	Key     PublicKey
	Expires time.Time
}

// PeerOf reads the client of a finished handshake.
func PeerOf(state tls.ConnectionState) Peer {
	if len(state.VerifiedChains) == 0 {
		return Peer{}
	}
	leaf := state.VerifiedChains[0][0]
	key, ok := leaf.PublicKey.(ed25519.PublicKey)
	if !ok || len(leaf.Subject.OrganizationalUnit) != 1 {
		return Peer{}
	}
	return Peer{Role(leaf.Subject.OrganizationalUnit[0]), leaf.Subject.CommonName, PublicKey{key}, leaf.NotAfter}
}
