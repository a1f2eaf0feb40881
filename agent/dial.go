package agent

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"

	"github.com/berth-project/berth/agent/api"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/trust"
)

var errIncompleteReply = errors.New("the server's answer is incomplete")

// dial tries the servers in a random order, which spreads agents over them.
func dial(ctx context.Context, servers []string, config *tls.Config) (*api.AgentConn, error) {
	servers = slices.Compact(slices.Sorted(slices.Values(servers)))
	rand.Shuffle(len(servers), func(i, j int) { servers[i], servers[j] = servers[j], servers[i] })
	conn, err := trust.Dial(ctx, servers, config)
	if err != nil {
		return nil, err
	}
	return api.NewAgentConn(conn), nil
}

// dial connects to any known server, with the agent's certificate.
func (f *identityFile) dial(ctx context.Context) (*api.AgentConn, error) {
	config, err := f.ClientConfig(api.Protocol)
	if err != nil {
		return nil, fmt.Errorf("%w: join again with a new token", err)
	}
	return dial(ctx, f.servers(), config)
}

// roundTrip sends a message and waits for its reply. A refusal is returned as the error.
func roundTrip(ctx context.Context, conn *api.AgentConn, message api.FromAgent) (api.FromServer, error) {
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	defer stop()
	if err := conn.Send(message); err != nil {
		return api.FromServer{}, err
	}
	reply, err := conn.Receive(api.Timeout)
	if err == nil && reply.Refusal != nil {
		return reply, reply.Refusal
	}
	return reply, err
}

// withLocalAddress adds the address from which the machine reaches the server, if others could use it too.
func withLocalAddress(m inventory.Machine, conn net.Conn) *inventory.Machine {
	if local, ok := conn.LocalAddr().(*net.TCPAddr); ok && local.IP.IsGlobalUnicast() {
		m.Address = local.IP.String()
	}
	return &m
}
