package trust_test

import (
	"crypto/tls"
	"testing"

	"github.com/berth-project/berth/trust"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// accepts reports whether a client with a pin finishes a handshake with a server.
func accepts(t *testing.T, pin string, server *tls.Config) bool {
	listener := must(tls.Listen("tcp", "127.0.0.1:0", server))
	done := make(chan struct{})
	go func() {
		defer close(done)
		if conn, err := listener.Accept(); err == nil {
			_, _ = conn.Read(make([]byte, 1))
			_ = conn.Close()
		}
	}()
	conn, err := trust.Dial(t.Context(), []string{listener.Addr().String()}, trust.Pinned(pin, "test"))
	if err == nil {
		_ = conn.Close()
	}
	_ = listener.Close()
	<-done
	return err == nil
}

func successor(of *trust.Authority) *trust.Authority {
	return must(trust.LoadAuthority(must(of.Successor())))
}

func TestTrustRunsOnlyForward(t *testing.T) {
	line := []*trust.Authority{must(trust.LoadAuthority(must(trust.NewAuthority())))}
	for range 3 {
		line = append(line, successor(line[len(line)-1]))
	}
	for pinned, client := range line {
		for serving, server := range line {
			if got := accepts(t, client.Pin(), must(server.ServerConfig("test"))); got != (serving >= pinned) {
				t.Errorf("a client of authority %d accepts a server of authority %d: %v", pinned, serving, got)
			}
		}
	}

	// Certificates are public, so showing one that has not signed the one before it must count for nothing.
	stranger := must(trust.LoadAuthority(must(trust.NewAuthority())))
	for _, server := range []*trust.Authority{stranger, successor(stranger), line[0], successor(line[0])} {
		config := must(server.ServerConfig("test"))
		shown := &config.Certificates[0].Certificate
		*shown = append(*shown, must(line[1].ServerConfig()).Certificates[0].Certificate[0])
		if accepts(t, line[1].Pin(), config) {
			t.Error("a client accepts a server that its authority has not vouched for")
		}
	}
}
