// Package remote reaches a provider through a berth server.
package remote

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"

	"github.com/berth-project/berth/plugin"
	"github.com/berth-project/berth/plugin/internal/rpc"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/control/access"
	"github.com/berth-project/berth/trust"
)

// FleetHeader marks a call that plans on the fleet that was sent earlier on the
// same connection. After a reconnection, the server refuses it rather than use the inventory.
const FleetHeader = "berth-fleet"

// FromFirstRelease reports, to a server, whether a call's client is of the first release.
func FromFirstRelease(ctx context.Context) bool { return rpc.FromFirstRelease(ctx) }

// PingInterval is how long a call may be idle before the client sends a keepalive ping.
const PingInterval = 15 * time.Second

// Client is a server's provider and its access control.
type Client struct {
	provider.Provider
	access.Control
	// Superseded is set if the server's authority has replaced the one in the credentials, which should then be renewed.
	Superseded bool
	conn       *connection
}

// Dial returns a client of the servers that a configuration names, which all share one state.
func Dial(ctx context.Context, config provider.Config) (*Client, error) {
	if config.State != "" {
		return nil, errors.New("name a state or a server, not both")
	}
	addresses, err := trust.ParseAddresses(provider.SplitList(config.Server))
	if err != nil {
		return nil, err
	}
	identity, err := ReadCredentials(config.Credentials)
	if err != nil {
		return nil, err
	}
	tlsConfig, err := identity.ClientConfig("h2")
	if errors.Is(err, trust.ErrExpired) {
		err = fmt.Errorf("%w: have an admin run 'berth credentials issue %s --replace'", err, identity.Name())
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the credentials in %s: %w", config.Credentials, err)
	}
	// Dialling here gives a clearer error than gRPC's. gRPC takes this connection first, and dials again if it is lost.
	first := make(chan net.Conn, 1)
	conn, err := trust.Dial(ctx, addresses, tlsConfig)
	if err != nil {
		return nil, err
	}
	first <- conn
	channel, err := grpc.NewClient("passthrough:///"+trust.ServerName,
		// The dialer does the TLS, since it tries each server until one shows the right authority.
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: PingInterval}),
		grpc.WithIdleTimeout(0),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			select {
			case conn := <-first:
				return conn, nil
			default:
				return trust.Dial(ctx, addresses, tlsConfig)
			}
		}))
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	channel.Connect()
	c := &Client{Superseded: identity.Superseded(conn.ConnectionState()), conn: &connection{ClientConn: channel, first: conn}}
	c.Provider = plugin.NewClient(c.conn)
	c.Control = newControlClient(c.conn)
	// RenewalNotice would advise a renewal, which revoked credentials cannot have.
	if _, soon := expiry(identity); soon || c.Superseded {
		if err := rpc.NewConn(c.conn).CheckAdmitted(ctx); err != nil {
			return nil, errors.Join(err, c.Close())
		}
	}
	if config.Fleet != nil {
		if err := c.Configure(ctx, provider.Config{Fleet: config.Fleet}); err != nil {
			return nil, errors.Join(err, c.Close())
		}
	}
	return c, nil
}

// Configure sets the fleet that this client alone plans on. The server refuses anything else.
func (c *Client) Configure(ctx context.Context, config provider.Config) error {
	c.conn.hasFleet.Store(false)
	err := c.Provider.Configure(ctx, config)
	c.conn.hasFleet.Store(config.Fleet != nil)
	return err
}

// connection marks calls with FleetHeader while it has a fleet.
type connection struct {
	*grpc.ClientConn
	first    net.Conn
	hasFleet atomic.Bool
}

// PeerName is what errors call the other end.
func (*connection) PeerName() string { return "server" }

func (c *connection) withFleetHeader(ctx context.Context) context.Context {
	if !c.hasFleet.Load() {
		return ctx
	}
	return metadata.AppendToOutgoingContext(ctx, FleetHeader, "given")
}

func (c *connection) Invoke(ctx context.Context, method string, request, reply any, options ...grpc.CallOption) error {
	return c.ClientConn.Invoke(c.withFleetHeader(ctx), method, request, reply, options...)
}

func (c *connection) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	return c.ClientConn.NewStream(c.withFleetHeader(ctx), desc, method, options...)
}

func (c *connection) Close() error {
	defer c.first.Close() // in case gRPC never took it
	return c.ClientConn.Close()
}

// Switch is a provider that calls a server while its configuration names one, and a local provider otherwise.
// Configure must not run during other calls; plugin.Serve makes sure of that.
type Switch struct {
	provider.Provider
	local provider.Provider
}

// NewSwitch returns a switch that starts out local.
func NewSwitch(local provider.Provider) *Switch { return &Switch{local, local} }

// Configure implements provider.Provider.
func (s *Switch) Configure(ctx context.Context, config provider.Config) (err error) {
	next := s.local
	if config.Server == "" {
		err = next.Configure(ctx, config)
	} else {
		next, err = Dial(ctx, config)
	}
	if err != nil || next == s.Provider {
		return err
	}
	previous := s.Provider
	s.Provider = next
	return previous.Close()
}
