package server

import (
	"errors"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/berth-project/berth/agent/api"
	"github.com/berth-project/berth/inventory"
	pb "github.com/berth-project/berth/plugin/proto/berth/provider/v1"
	"github.com/berth-project/berth/provider/control/access"
	"github.com/berth-project/berth/trust"
)

func TestAFormerAuthoritysKeyLetsNobodyIn(t *testing.T) {
	s := serve(t, Config{CertificateLife: time.Second})
	s.credentials("ops")
	expired := s.joined("node").identity()
	former := s.authority.Load()
	ok(t, errorOf(s.local.Control().RotateAuthority(t.Context(), access.RotateRequest{})))
	ok(t, errorOf(s.local.Control().RetireAuthority(t.Context())))
	eventually(t, "the server has retired it", func() bool { return s.authority.Load().HasRetired(former.Pin()) })

	sign := func(identity trust.Identity, role trust.Role, name string) trust.Identity {
		request, err := identity.Request()
		ok(t, err)
		key, err := trust.ReadRequest(request)
		ok(t, err)
		identity.Authority = former.Certificate()
		identity.Certificate, err = former.Certify(key, role, name, time.Now().Add(time.Hour))
		ok(t, err)
		return identity
	}
	stranger, err := trust.NewIdentity()
	ok(t, err)
	methods := []string{pb.ControlService_RenewCredentials_FullMethodName, pb.ProviderService_Machines_FullMethodName}
	same(t, s.call(clientTLS(t, sign(stranger, trust.RoleOperator, "ops"), "h2"), methods...), []codes.Code{codes.PermissionDenied})

	eventually(t, "the agent's own certificate expires", func() bool { return errors.Is(errorOf(expired.ClientConfig("")), trust.ErrExpired) })
	for want, identity := range map[api.Code]trust.Identity{api.Removed: stranger, api.Denied: expired} {
		secure, err := trust.Dial(t.Context(), []string{s.Address()}, clientTLS(t, sign(identity, trust.RoleAgent, "node"), api.Protocol))
		ok(t, err)
		conn := api.NewAgentConn(secure)
		ok(t, conn.Send(api.FromAgent{Hello: &api.Hello{Run: "run"}, Report: &inventory.Machine{Name: "node"}, Renew: true}))
		reply, err := conn.Receive(api.Timeout)
		ok(t, errors.Join(err, conn.Close()))
		if reply.Refusal == nil || reply.Refusal.Code != want || reply.Certificate != "" {
			t.Errorf("got %+v, want the refusal %s", reply, want)
		}
	}
}

func TestRevocationIsReportedBeforeRetirement(t *testing.T) {
	t.Parallel()
	s, ctx := serve(t, Config{}), t.Context()
	c, former := s.dial(s.credentials("ops")), s.authority.Load().Pin()
	ok(t, errorOf(s.local.Control().RotateAuthority(ctx, access.RotateRequest{})))
	ok(t, errorOf(s.local.Control().RetireAuthority(ctx)))
	eventually(t, "the server has retired it", func() bool { return s.authority.Load().HasRetired(former) })
	says(t, errorOf(c.Models(ctx)), "has been retired")
	ok(t, s.local.Control().RevokeCredentials(ctx, "ops"))
	says(t, errorOf(c.Models(ctx)), "have been revoked")
}
