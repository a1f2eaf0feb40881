package server

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"path"
	"runtime"
	"strings"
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
	"github.com/berth-project/berth/plugin/remote"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/control/access"
	"github.com/berth-project/berth/provider/engine"
	"github.com/berth-project/berth/trust"
)

// unauthorizedTimeout is how long a gRPC connection without an operator's certificate stays open, to receive its refusal.
const unauthorizedTimeout = 5 * time.Second

// retiredService starts the methods with which the first release's client manages tokens and credentials, and reads the log.
const retiredService = "/berth.access.v1.Control/"

// operatorService makes the gRPC server. Its access checks cover every method that is registered, now or later.
func (s *Server) operatorService() *grpc.Server {
	handshakeSlots := make(chan struct{}, runtime.GOMAXPROCS(0))
	server := grpc.NewServer(append(plugin.ServerOptions(),
		grpc.Creds(protocolRouter{credentials.NewTLS(nil), s, handshakeSlots}),
		grpc.ConnectionTimeout(api.Timeout),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: remote.PingInterval / 2}),
		grpc.InTapHandle(s.authenticate),
		grpc.UnaryInterceptor(s.interceptUnary),
		grpc.StreamInterceptor(s.interceptStream),
	)...)
	plugin.Register(server, sharedEngine{s.engine})
	remote.RegisterControl(server, s.control)
	return server
}

// protocolRouter does the TLS handshake, and routes the connection by its ALPN protocol: to the agent handler, to downloads, or on to gRPC.
type protocolRouter struct {
	credentials.TransportCredentials
	server *Server
	slots  chan struct{}
}

func (r protocolRouter) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	s := r.server
	gated := &gatedConn{Conn: raw, slots: r.slots}
	conn := tls.Server(gated, s.authority.Load().tls)
	err := conn.HandshakeContext(s.serving)
	gated.endHandshake()
	if err != nil {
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
		s.handlers.Go(func() { s.serveAgent(conn, who) })
		return nil, nil, credentials.ErrConnDispatched
	}
	// wget names no protocol.
	if state.NegotiatedProtocol == downloadProtocol || state.NegotiatedProtocol == "" {
		s.handlers.Go(func() { s.downloads.serve(s.serving, conn) })
		return nil, nil, credentials.ErrConnDispatched
	}
	if who.Role != trust.RoleOperator {
		time.AfterFunc(unauthorizedTimeout, func() { _ = raw.Close() })
	}
	return conn, &caller{Peer: who}, nil
}

// caller is the client of one gRPC connection.
type caller struct {
	trust.Peer
	// fleet is what the client has configured to plan on, or nil.
	fleet atomic.Pointer[engine.Fleet]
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

// authenticate refuses all but operators as soon as a call's headers arrive, before any of its message is read.
func (s *Server) authenticate(ctx context.Context, info *tap.Info) (context.Context, error) {
	c := callerOf(ctx)
	switch c.Role {
	case trust.RoleOperator:
	case "":
		return nil, s.deny(c, info.FullMethodName, codes.Unauthenticated, "the server needs an operator's certificate")
	default:
		return nil, s.deny(c, info.FullMethodName, codes.PermissionDenied, "an agent may not call an operator's method")
	}
	if strings.HasPrefix(info.FullMethodName, retiredService) {
		return nil, status.Error(codes.Unimplemented, "this client is too old to manage tokens and credentials or read the log on this server: upgrade the client")
	}
	if len(info.Header[remote.FleetHeader]) > 0 {
		given := c.fleet.Load()
		if given == nil {
			return nil, status.Error(codes.FailedPrecondition, "the fleet was lost with the connection to the server: configure it again")
		}
		ctx = engine.WithFleet(ctx, given)
	}
	return s.authored(ctx, c.Name, path.Base(info.FullMethodName)), nil
}

// runAuthorized runs a call unless its operator's credentials have expired, were revoked through any server, must be renewed, or lack its role.
func (s *Server) runAuthorized(ctx context.Context, method string, call func(context.Context) error) error {
	c := callerOf(ctx)
	holder, err := s.control.CredentialsOf(ctx, c.Peer)
	switch {
	case err != nil:
		return status.Error(codes.Unavailable, err.Error())
	case holder == nil:
		return s.deny(c, method, codes.PermissionDenied, "the credentials have been revoked, or have expired")
	case s.mustRenew(c.Peer, method):
		return s.deny(c, method, codes.PermissionDenied, "the authority that signed the credentials has been retired: run 'berth credentials renew'")
	}
	if err := checkRole(holder.Grant, method); err != nil {
		return s.forbid(ctx, method, err)
	}
	start := time.Now()
	err = call(access.WithCaller(ctx, *holder))
	s.metrics.calls.WithLabelValues(path.Base(method)).Observe(time.Since(start).Seconds())
	return err
}

func (s *Server) deny(c *caller, method string, code codes.Code, why string) error {
	s.metrics.refusals.WithLabelValues(string(api.Denied)).Inc()
	s.log.Warn("call refused", "who", c.Name, "call", method[:min(len(method), 100)], "why", why)
	return status.Error(code, why)
}

// sharedEngine is the engine that all clients use. Its Configure affects only the calling connection.
type sharedEngine struct{ *engine.Engine }

func (sharedEngine) Configure(ctx context.Context, config provider.Config) (err error) {
	if config.State != "" || config.Server != "" {
		return errors.New("a server's state cannot be configured by a client")
	}
	var given *engine.Fleet
	if config.Fleet != nil {
		if given, err = engine.NewFleet(config.Fleet); err != nil {
			return err
		}
	}
	callerOf(ctx).fleet.Store(given)
	return nil
}
