package server

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"path"
	"runtime"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"

	"github.com/berth-project/berth/agent/api"
	"github.com/berth-project/berth/plugin"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/engine"
	"github.com/berth-project/berth/provider/remote"
	"github.com/berth-project/berth/trust"
)

// strangerTimeout is how long a gRPC connection that is no operator's stays open, to hear that it is refused.
const strangerTimeout = 5 * time.Second

// operatorService makes the gRPC server. Its guards name no method, so they cover whatever is registered.
func (s *Server) operatorService() *grpc.Server {
	server := grpc.NewServer(append(plugin.ServerOptions(),
		grpc.Creds(doorway{credentials.NewTLS(s.tls), s, make(chan struct{}, runtime.GOMAXPROCS(0))}),
		grpc.ConnectionTimeout(api.Timeout),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: remote.PingInterval / 2}),
		grpc.InTapHandle(s.screen),
		grpc.UnaryInterceptor(func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (reply any, err error) {
			err = s.guard(ctx, info.FullMethod, func() (err error) {
				reply, err = handle(ctx, request)
				return err
			})
			return reply, err
		}),
		grpc.StreamInterceptor(func(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
			return s.guard(stream.Context(), info.FullMethod, func() error { return handle(service, stream) })
		}),
	)...)
	plugin.Register(server, shared{s.engine})
	remote.RegisterControl(server, s.engine)
	return server
}

// doorway does the TLS handshake, and takes the agents' connections away from gRPC.
type doorway struct {
	credentials.TransportCredentials
	server *Server
	turns  chan struct{}
}

func (d doorway) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	s, gated := d.server, &gatedConn{Conn: raw, turns: d.turns}
	conn := tls.Server(gated, s.tls)
	err := conn.HandshakeContext(s.visiting)
	if gated.open(); err != nil {
		s.metrics.refusals.WithLabelValues("handshake").Inc()
		s.log.Debug("handshake failed", "from", raw.RemoteAddr().String(), "error", err)
		return nil, nil, err
	}
	state := conn.ConnectionState()
	who := trust.PeerOf(state)
	if state.NegotiatedProtocol == api.Protocol {
		if err := raw.SetDeadline(time.Time{}); err != nil {
			return nil, nil, err
		}
		// A new goroutine, since this one's stack has grown for the handshake.
		s.visits.Go(func() { s.visit(conn, who) })
		return nil, nil, credentials.ErrConnDispatched
	}
	// wget names no protocol.
	if state.NegotiatedProtocol == downloadProtocol || state.NegotiatedProtocol == "" {
		s.visits.Go(func() { s.downloads.serve(s.visiting, conn) })
		return nil, nil, credentials.ErrConnDispatched
	}
	if who.Role != trust.Operator {
		time.AfterFunc(strangerTimeout, func() { _ = raw.Close() })
	}
	return conn, &caller{Peer: who}, nil
}

// caller is the far end of one gRPC connection.
type caller struct {
	trust.Peer
	given atomic.Pointer[engine.Given]
}

func (*caller) AuthType() string { return "tls" }

func callerOf(ctx context.Context) *caller {
	if p, ok := peer.FromContext(ctx); ok {
		if c, ok := p.AuthInfo.(*caller); ok {
			return c
		}
	}
	return &caller{}
}

// screen turns away all but operators as soon as a call's headers arrive, before any of its message is read.
func (s *Server) screen(ctx context.Context, info *tap.Info) (context.Context, error) {
	c := callerOf(ctx)
	switch c.Role {
	case trust.Operator:
	case "":
		return nil, s.deny(c, info.FullMethodName, codes.Unauthenticated, "the server needs an operator's certificate")
	default:
		return nil, s.deny(c, info.FullMethodName, codes.PermissionDenied, "an agent may not call an operator's method")
	}
	if len(info.Header[remote.FleetHeader]) > 0 {
		given := c.given.Load()
		if given == nil {
			return nil, status.Error(codes.FailedPrecondition, "the fleet was lost with the connection to the server: configure it again")
		}
		ctx = engine.WithGiven(ctx, given)
	}
	return s.authored(ctx, c.Name, path.Base(info.FullMethodName)), nil
}

// guard runs a call if its operator has not been revoked, on this server or any other.
func (s *Server) guard(ctx context.Context, method string, call func() error) error {
	c := callerOf(ctx)
	switch allowed, err := s.engine.IsOperator(ctx, c.Peer); {
	case err != nil:
		return status.Error(codes.Unavailable, err.Error())
	case !allowed:
		return s.deny(c, method, codes.PermissionDenied, "the credentials have been revoked, or have expired")
	}
	defer func(start time.Time) {
		s.metrics.calls.WithLabelValues(path.Base(method)).Observe(time.Since(start).Seconds())
	}(time.Now())
	return call()
}

func (s *Server) deny(c *caller, method string, code codes.Code, why string) error {
	s.metrics.refusals.WithLabelValues(string(api.Denied)).Inc()
	s.log.Warn("call refused", "who", c.Name, "call", method[:min(len(method), 100)], "why", why)
	return status.Error(code, why)
}

// shared is the engine as its many clients see it: none of them can configure it for the others.
type shared struct{ *engine.Engine }

func (shared) Configure(ctx context.Context, config provider.Config) (err error) {
	if config.State != "" || config.Server != "" {
		return errors.New("a server's state cannot be configured from afar")
	}
	var given *engine.Given
	if config.Fleet != nil {
		if given, err = engine.NewGiven(config.Fleet); err != nil {
			return err
		}
	}
	callerOf(ctx).given.Store(given)
	return nil
}
