package trust

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// ServerName is in every server's certificate. The authority is private to one
	// state, so its signature alone identifies a server, at whatever address.
	ServerName = "berth-server"
	// DefaultPort is where a server listens unless told otherwise.
	DefaultPort = "7441"

	dialTimeout = 15 * time.Second
	// fallbackDelay is how long one address has to answer before the next is tried beside it.
	fallbackDelay = 300 * time.Millisecond
)

// ErrOtherAuthority means that a server is not the one that a token or a certificate came from.
var ErrOtherAuthority = errors.New("the server has another certificate authority than the one expected, so nothing was sent to it")

// ErrExpired means that an identity's certificate is past its end.
var ErrExpired = errors.New("the certificate expired")

// Pinned trusts only the servers of the authority with this digest or of its successors, and shows no certificate.
func Pinned(pin, protocol string) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13, ServerName: ServerName, NextProtos: []string{protocol},
		// The root is known only by its digest, so the chain is checked below, within the handshake.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			chain := state.PeerCertificates
			at := slices.IndexFunc(chain, func(c *x509.Certificate) bool { return Digest(c.Raw) == pin })
			if at < 0 {
				return ErrOtherAuthority
			}
			// Each authority vouches for the next. Verify cannot follow them, since none allows an intermediate.
			for ; at > 1; at-- {
				if err := chain[at-1].CheckSignatureFrom(chain[at]); err != nil {
					return fmt.Errorf("%w: %w", ErrOtherAuthority, err)
				}
			}
			roots := x509.NewCertPool()
			roots.AddCert(chain[at])
			_, err := chain[0].Verify(x509.VerifyOptions{Roots: roots, DNSName: ServerName})
			return err
		},
	}
}

// Superseded reports whether the server of a finished handshake has an authority that replaced the identity's.
func (i Identity) Superseded(state tls.ConnectionState) bool {
	shown := state.PeerCertificates[0]
	return shown.IsCA && Digest(shown.Raw) != i.Pin()
}

// ClientConfig trusts only the servers of the identity's authority, and shows them its certificate.
func (i Identity) ClientConfig(protocol string) (*tls.Config, error) {
	pair, err := tls.X509KeyPair([]byte(i.Certificate), []byte(i.Key))
	if err != nil {
		return nil, fmt.Errorf("cannot read the certificate and its key: %w", err)
	}
	if time.Now().After(pair.Leaf.NotAfter) {
		return nil, fmt.Errorf("%w at %s", ErrExpired, pair.Leaf.NotAfter.Format(time.RFC3339))
	}
	config := Pinned(i.Pin(), protocol)
	config.Certificates = []tls.Certificate{pair}
	return config, nil
}

// ParseAddress reads HOST, HOST:PORT or https://HOST:PORT, and gives HOST:PORT.
func ParseAddress(text string) (string, error) {
	host := strings.TrimSuffix(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), "https://"), "/")
	if ip := net.ParseIP(host); ip != nil {
		return net.JoinHostPort(host, DefaultPort), nil
	}
	u, err := url.Parse("https://" + host)
	if err != nil || u.Host != host || u.Hostname() == "" || strings.HasSuffix(host, ":") {
		return "", fmt.Errorf("%q is not a server's address: write HOST, HOST:PORT or https://HOST:PORT", text)
	}
	if u.Port() == "" {
		return net.JoinHostPort(u.Hostname(), DefaultPort), nil
	}
	if port, err := strconv.ParseUint(u.Port(), 10, 16); err != nil || port == 0 {
		return "", fmt.Errorf("%q is not a server's address: a port is 1 to 65535", text)
	}
	return host, nil
}

// ParseAddresses is ParseAddress for a list.
func ParseAddresses(texts []string) (addresses []string, err error) {
	addresses = make([]string, len(texts))
	for i, text := range texts {
		addresses[i], err = ParseAddress(text)
		if err != nil {
			return nil, err
		}
	}
	return addresses, nil
}

// Dial connects to whichever of some servers first completes a handshake. It starts them
// in order, fallbackDelay apart, as Happy Eyeballs does.
func Dial(ctx context.Context, addresses []string, config *tls.Config) (*tls.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	type result struct {
		conn net.Conn
		err  error
	}
	results := make(chan result)
	var winner *tls.Conn
	var failures []error
	for running := 0; running > 0 || len(addresses) > 0; {
		var next <-chan time.Time
		if len(addresses) > 0 {
			address := addresses[0]
			addresses = addresses[1:]
			running++
			next = time.After(fallbackDelay)
			go func() {
				conn, err := (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", address)
				if err != nil {
					err = fmt.Errorf("cannot connect to %s: %w", address, err)
				}
				results <- result{conn, err}
			}()
		}
		select {
		case <-next:
		case r := <-results:
			running--
			switch {
			case r.err != nil:
				failures = append(failures, r.err)
			case winner == nil:
				winner = r.conn.(*tls.Conn)
				addresses = nil
				cancel()
			default:
				_ = r.conn.Close()
			}
		}
	}
	if winner != nil {
		return winner, nil
	}
	if failures == nil {
		return nil, errors.New("no server's address is known")
	}
	return nil, errors.Join(failures...)
}
