package server

import (
	"context"
	"crypto/tls"
	"reflect"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/berth-project/berth/agent/api"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/plugin/remote"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/control/access"
	"github.com/berth-project/berth/trust"
)

// addLaterService registers a service that the access checks know nothing about.
func addLaterService(s *Server) {
	s.grpc.RegisterService(&grpc.ServiceDesc{ServiceName: "later.Service", Streams: []grpc.StreamDesc{{
		StreamName: "Stream", ClientStreams: true, ServerStreams: true,
		Handler: func(_ any, stream grpc.ServerStream) error {
			if _, err := s.engine.AddMachines(stream.Context(), []inventory.Machine{{Name: "streamed"}}); err != nil {
				return err
			}
			return stream.SendMsg(&emptypb.Empty{})
		},
	}}}, nil)
}

func (s *site) connect(config *tls.Config) *grpc.ClientConn {
	s.Helper()
	conn, err := grpc.NewClient("passthrough:///"+s.Address(), grpc.WithTransportCredentials(credentials.NewTLS(config)), grpc.WithNoProxy())
	ok(s.T, err)
	return conn
}

// call calls each method with an empty message, and returns the status codes without consecutive repeats.
func (s *site) call(config *tls.Config, methods ...string) (found []codes.Code) {
	s.Helper()
	conn := s.connect(config)
	defer conn.Close()
	for _, method := range methods {
		found = append(found, status.Code(conn.Invoke(s.Context(), method, &emptypb.Empty{}, &emptypb.Empty{})))
	}
	return slices.Compact(found)
}

func clientTLS(t *testing.T, identity trust.Identity, protocol string) *tls.Config {
	t.Helper()
	config, err := identity.ClientConfig(protocol)
	ok(t, err)
	return config
}

func operatorIdentity(t *testing.T, config provider.Config) trust.Identity {
	t.Helper()
	identity, err := remote.ReadCredentials(config.Credentials)
	ok(t, err)
	return identity
}

func TestOnlyOperatorsCallAnyMethod(t *testing.T) {
	t.Parallel()
	s := serve(t, Config{}, addLaterService)
	var methods []string
	for service, info := range s.grpc.GetServiceInfo() {
		for _, method := range info.Methods {
			methods = append(methods, "/"+service+"/"+method.Name)
		}
	}
	same(t, len(methods) > 20, true)
	same(t, s.call(trust.Pinned(s.authority.Load().Pin(), "h2"), methods...), []codes.Code{codes.Unauthenticated})
	// Its name is an operator's, which must not count.
	ops := clientTLS(t, operatorIdentity(t, s.credentials("ops")), "h2")
	same(t, s.call(clientTLS(t, s.joined("ops").identity(), "h2"), methods...), []codes.Code{codes.PermissionDenied})

	foreign := operatorIdentity(t, serve(t, Config{}).credentials("ops"))
	foreign.Authority = s.authority.Load().Certificate()
	if got := s.call(clientTLS(t, foreign, "h2"), methods[0])[0]; got != codes.Unauthenticated && got != codes.Unavailable {
		t.Errorf("another authority's operator got %v", got)
	}
	same(t, s.machines(), []string{"ops"})

	// Not even an admin may make a call that has no rule.
	same(t, s.call(ops, "/later.Service/Stream"), []codes.Code{codes.PermissionDenied})
	same(t, s.machines(), []string{"ops"})
	ok(t, errorOf(s.dial(s.credentials("admin")).Drain(t.Context(), provider.DrainRequest{Selectors: []string{"ops"}}, provider.Operator{})))
	log, err := s.local.Control().Log(t.Context(), 1)
	ok(t, err)
	same(t, []string{log[0].Who, log[0].Call, log[0].Summary()}, []string{"admin", "Drain", "wrote machines ops"})

	ok(t, s.local.Control().RevokeCredentials(t.Context(), "ops"))
	s.credentials("ops")
	same(t, s.call(ops, methods...), []codes.Code{codes.PermissionDenied})
}

func TestAClientOfTheRetiredServiceIsToldToUpgrade(t *testing.T) {
	t.Parallel()
	s := serve(t, Config{})
	conn := s.connect(clientTLS(t, operatorIdentity(t, s.credentials("ops")), "h2"))
	defer conn.Close()
	says(t, conn.Invoke(t.Context(), retiredService+"Tokens", &emptypb.Empty{}, &emptypb.Empty{}), "upgrade the client")
}

func TestRevocationReachesAnOpenConnection(t *testing.T) {
	t.Parallel()
	s := serve(t, Config{})
	client := s.dial(s.credentials("ops"))
	ok(t, errorOf(client.NewToken(t.Context(), access.TokenRequest{})))
	ok(t, client.RevokeCredentials(t.Context(), "ops"))
	says(t, errorOf(client.Models(t.Context())), "revoked")
}

func TestAClientConfiguresOnlyItself(t *testing.T) {
	t.Parallel()
	s := serve(t, Config{})
	s.add(inventory.Machine{Name: "stored"})
	config := s.credentials("ops")
	plain := s.dial(config)
	config.Fleet = []inventory.Machine{{Name: "given"}}
	given := s.dial(config)
	says(t, plain.Configure(t.Context(), provider.Config{State: t.TempDir()}), "cannot be configured")
	for want, client := range map[string]*remote.Client{"stored": plain, "given": given} {
		list, err := client.Machines(t.Context(), provider.MachineQuery{})
		ok(t, err)
		same(t, list.Machines, []inventory.Machine{{Name: want}})
	}

	s.stop()
	serve(t, Config{State: s.config.State, Listen: s.Address()})
	eventually(t, "the client learns that its fleet is gone", func() bool {
		_, err := given.Machines(t.Context(), provider.MachineQuery{})
		says(t, err, "")
		return strings.Contains(err.Error(), "the fleet was lost")
	})
}

// sendAsAgent sends one message in the agents' protocol, and returns the answer.
func (s *site) sendAsAgent(config *tls.Config, message api.FromAgent) api.FromServer {
	s.Helper()
	raw, err := trust.Dial(context.Background(), []string{s.Address()}, config)
	ok(s.T, err)
	s.Cleanup(func() { _ = raw.Close() })
	conn := api.NewAgentConn(raw)
	_ = conn.Send(message) // a server that has read enough closes the connection
	reply, err := conn.Receive(api.Timeout)
	ok(s.T, err)
	return reply
}

func hello(m inventory.Machine) api.FromAgent {
	return api.FromAgent{Hello: &api.Hello{Run: "test"}, Report: &m}
}

func TestOnlyAgentsReport(t *testing.T) {
	t.Parallel()
	s := serve(t, Config{})
	s.joined("node")
	for _, config := range []*tls.Config{trust.Pinned(s.authority.Load().Pin(), api.Protocol), clientTLS(t, operatorIdentity(t, s.credentials("node")), api.Protocol)} {
		same(t, s.sendAsAgent(config, hello(inventory.Machine{Name: "node", Cores: 99})).Refusal.Code, api.Denied)
		same(t, s.sendAsAgent(config, api.FromAgent{Leave: true}).Refusal.Code, api.Denied)
	}
	same(t, s.machine("node").Cores, 4)
}

func TestAnAgentWritesOnlyItsOwnHardware(t *testing.T) {
	t.Parallel()
	s := serve(t, Config{})
	s.joined("neighbour")
	before, config := s.machine("neighbour"), clientTLS(t, s.joined("node").identity(), api.Protocol)
	reply := s.sendAsAgent(config, hello(inventory.Machine{
		Name: "neighbour", Cores: 99, Source: "maas", InstanceID: "abc", Model: "prod", Pool: "p", Spaces: []string{"oam"},
		SSHUser: "root", Unavailable: "no", Cordoned: true, Member: "neighbour", Capacity: &inventory.Capacity{Cores: 1},
	}))
	same(t, reply.Welcome.Machine, "node")
	same(t, s.machine("neighbour"), before)
	same(t, *s.machine("node"), inventory.Machine{Name: "node", Cores: 99})

	twin := hello(inventory.Machine{Name: "node", Cores: 1})
	twin.Hello.Run = "another process"
	says(t, s.sendAsAgent(config, twin).Refusal, "another agent is connected")
}

func TestBadReportsAreRefused(t *testing.T) {
	t.Parallel()
	s := serve(t, Config{})
	config := clientTLS(t, s.joined("node").identity(), api.Protocol)
	before := s.machine("node")
	for want, m := range map[string]inventory.Machine{
		"over the limit of 1 MiB": {Name: "node", Warnings: slices.Repeat([]string{strings.Repeat("x", 4000)}, 270)},
		"cores is 1000000":        {Name: "node", Cores: 1_000_000},
		"cores is -1":             {Name: "node", Cores: -1},
		"mem is 2P":               {Name: "node", Mem: 2 * inventory.PiB},
		"not an architecture":     {Name: "node", Arch: "z80"},
		"control character":       {Name: "node", Tags: []string{"\x1b[2J"}},
		"start with a dash":       {Name: "node", Address: "-v"},
	} {
		says(t, s.sendAsAgent(config, hello(m)).Refusal, want)
	}
	if !reflect.DeepEqual(s.machine("node"), before) {
		t.Errorf("the machine is now %+v", s.machine("node"))
	}
}

// The tags on a machine's fields say what an agent may report. A new field has to be named here too, on one side or the other.
func TestEveryFieldIsReportedOrWithheld(t *testing.T) {
	t.Parallel()
	withheld := []string{
		"Pool", "Spaces", "SSHUser", "Source", "InstanceID", "Unavailable", "Install", "Outage", "Allocation", "Custody",
		"Overridden", "Freed", "Taken", "ReportedBy", "Cordoned", "CordonReason", "Model", "Capacity", "Member", "StoragePool", "Domains", "VMHostID", "OuterVM", "Migration",
	}
	s := serve(t, Config{})
	s.sendAsAgent(clientTLS(t, s.joined("node").identity(), api.Protocol), hello(inventory.Machine{
		Name: "node", Arch: inventory.S390X, Cores: 1, Mem: 1, RootDisk: 1, Disks: []inventory.Size{1}, Zone: "z", Tags: []string{"t"},
		Features: []string{"kvm"}, Base: "ubuntu@24.04", Address: "a", Platform: inventory.VM, Hypervisor: "h", PhysicalCores: 1, Sockets: 1,
		MemUsableKiB: 1, MemSource: "m", NICs: cards("1"), GPUs: []inventory.GPU{{}}, Warnings: []string{"w"}, InUse: "u", LXD: &inventory.LXD{},
		Hardware: &inventory.Hardware{NUMANodes: 1}, Install: &inventory.Install{ManualPower: true}, StoragePool: "p",
		Domains: inventory.Domains{inventory.KindRack: "r1"}, VMHostID: "h", Migration: &inventory.Migration{To: "m2"},
	}))
	for field, value := range reflect.ValueOf(*s.machine("node")).Fields() {
		if value.IsZero() != slices.Contains(withheld, field.Name) {
			t.Errorf("%s is %v", field.Name, value)
		}
	}
}
