// Package trust holds the keys and certificates by which servers, agents and operators know each other.
package trust

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
)

// Secret is text that fmt and slog do not show. JSON holds it in the clear, for the wire and for private files.
type Secret string

// Format implements fmt.Formatter.
func (Secret) Format(f fmt.State, _ rune) { fmt.Fprint(f, "[secret]") }

// LogValue implements slog.LogValuer.
func (s Secret) LogValue() slog.Value { return slog.StringValue(fmt.Sprint(s)) }

// Digest is the SHA-256 of some bytes, in hexadecimal.
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// Identity is a private key and, once it is certified, its certificate and that of the authority. All are PEM.
type Identity struct {
	Key         Secret `json:"key"`
	Certificate string `json:"certificate,omitzero"`
	Authority   string `json:"authority,omitzero"`
}

// NewIdentity makes a key.
func NewIdentity() (Identity, error) {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return Identity{}, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	return Identity{Key: Secret(toPEM("PRIVATE KEY", der))}, err
}

// Request asks for a certificate, and proves that its sender has the key.
func (i Identity) Request() ([]byte, error) {
	key, err := x509.ParsePKCS8PrivateKey(fromPEM(string(i.Key)))
	if err != nil {
		return nil, fmt.Errorf("cannot read the private key: %w", err)
	}
	return x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key)
}

// Leaf is the identity's own certificate.
func (i Identity) Leaf() (*x509.Certificate, error) {
	return x509.ParseCertificate(fromPEM(i.Certificate))
}

// Name is whom the certificate was issued to, or empty if it cannot be read.
func (i Identity) Name() string {
	leaf, err := i.Leaf()
	if err != nil {
		return ""
	}
	return leaf.Subject.CommonName
}

// Pin is the digest of the authority's certificate.
func (i Identity) Pin() string { return Digest(fromPEM(i.Authority)) }

// PublicKey is a key whose holder has asked for a certificate.
type PublicKey struct{ key ed25519.PublicKey }

// ReadRequest checks what Identity.Request made. Nothing but the key is taken from it.
func ReadRequest(der []byte) (PublicKey, error) {
	request, err := x509.ParseCertificateRequest(der)
	if err != nil {
		return PublicKey{}, fmt.Errorf("cannot read the certificate request: %w", err)
	}
	key, ok := request.PublicKey.(ed25519.PublicKey)
	if !ok || request.CheckSignature() != nil {
		return PublicKey{}, errors.New("the certificate request is not signed by its own Ed25519 key")
	}
	return PublicKey{key}, nil
}

// ID names the key.
func (k PublicKey) ID() string { return Digest(k.key)[:32] }

func toPEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func fromPEM(text string) []byte {
	block, _ := pem.Decode([]byte(text))
	if block == nil {
		return nil
	}
	return block.Bytes
}
