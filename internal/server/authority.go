package server

import (
	"context"
	"crypto/tls"
	"errors"

	"github.com/berth-project/berth/agent/api"
	pb "github.com/berth-project/berth/plugin/proto/berth/provider/v1"
	"github.com/berth-project/berth/provider/control"
	"github.com/berth-project/berth/trust"
)

// authority is the state's certificate authority as the server last read it.
type authority struct {
	*control.Signer
	tls *tls.Config
}

// readAuthority takes up a rotation, whichever process made it. Connections that are open stay so.
func (s *Server) readAuthority(ctx context.Context) error {
	var last *control.Signer
	if known := s.authority.Load(); known != nil {
		last = known.Signer
	}
	signer, err := s.control.Signer(ctx, last)
	if err != nil || signer == last {
		return err
	}
	config, err := signer.ServerConfig(api.Protocol, "h2", downloadProtocol)
	if err != nil {
		return err
	}
	s.authority.Store(&authority{signer, config})
	if last != nil && last.Pin() != signer.Pin() {
		s.log.Info("the authority has changed", "authority", signer.Pin())
	}
	return nil
}

// mustRenew reports whether a call is refused because its certificate is from a retired authority. Such a one is good only for renewal.
func (s *Server) mustRenew(who trust.Peer, method string) bool {
	renewing := method == pb.ControlService_RenewCredentials_FullMethodName || method == pb.ProviderService_CheckFeatures_FullMethodName
	return !renewing && s.authority.Load().HasRetired(who.Authority)
}

// checkFormerAgent refuses an agent's certificate from a former authority, unless the state vouches for its key.
// Whoever has that authority's key can make such a certificate.
func (s *Server) checkFormerAgent(ctx context.Context, who trust.Peer) error {
	if who.Role != trust.RoleAgent || who.Authority == s.authority.Load().Pin() {
		return nil
	}
	err := s.control.CheckFormerAgent(ctx, who.Key.ID())
	if _, refused := errors.AsType[*api.Refusal](err); err != nil && !refused {
		return s.unavailable(err)
	}
	return err
}
