//go:build integration

package server_test

import (
	"crypto/tls"
	"encoding/json/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/berth-project/berth/agent/agenttest"
	"github.com/berth-project/berth/agent/api"
	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/trust"
)

// report opens a stream in the agents' protocol, and returns the server's first answer.
func report(t *testing.T, s *rig.Server, config *tls.Config, m inventory.Machine) api.FromServer {
	t.Helper()
	raw, err := trust.Dial(t.Context(), []string{s.Address}, config)
	ok(t, err)
	defer raw.Close()
	conn := api.NewAgentConn(raw)
	_ = conn.Send(api.FromAgent{Hello: &api.Hello{Run: "test"}, Report: &m}) // a server that has read enough hangs up
	reply, err := conn.Receive(api.Timeout)
	ok(t, err)
	return reply
}

func TestRefusalsOnTheWire(t *testing.T) {
	t.Parallel()
	s, h := rig.Serve(t, rig.ServerOptions{}), newHost(t, "node")
	expect(t, newHost(t, "neighbour").agent(t, s.Token(t), "join"), 0)
	expect(t, h.agent(t, s.Token(t), "join"), 0)
	identity, err := agenttest.ReadIdentity(h.dir)
	ok(t, err)
	own, err := identity.ClientConfig(api.Protocol)
	ok(t, err)
	before, forged := machines(t, s), inventory.Machine{Name: "neighbour", Cores: 99}

	if got := report(t, s, trust.Pinned(identity.Pin(), api.Protocol), forged).Refusal; got == nil || got.Code != api.Denied {
		t.Errorf("a report with no certificate got %v", got)
	}
	anonymous := grpc.WithTransportCredentials(credentials.NewTLS(trust.Pinned(identity.Pin(), "h2")))
	conn, err := grpc.NewClient("passthrough:///"+s.Address, anonymous, grpc.WithNoProxy())
	ok(t, err)
	defer conn.Close()
	if err := conn.Invoke(t.Context(), "/berth.provider.v1.ProviderService/Machines", &emptypb.Empty{}, &emptypb.Empty{}); status.Code(err) != codes.Unauthenticated {
		t.Errorf("a call with no certificate got %v", err)
	}
	huge := inventory.Machine{Name: "node", Warnings: slices.Repeat([]string{strings.Repeat("x", 4000)}, 270)}
	if got := report(t, s, own, huge).Refusal; got == nil || !strings.Contains(got.Message, "over the limit") {
		t.Errorf("an oversized report got %v", got)
	}
	if after := machines(t, s); !reflect.DeepEqual(after, before) {
		t.Errorf("the machines are now %+v", after)
	}

	report(t, s, own, forged)
	if after := machines(t, s); !reflect.DeepEqual(after[0], before[0]) || after[1].Cores != forged.Cores {
		t.Errorf("a report under another's name left %+v", after)
	}
}

func TestAListedMachineJoinsAsItself(t *testing.T) {
	t.Parallel()
	s, h := rig.Serve(t, rig.ServerOptions{}), newHost(t, "node")
	s.Berth(t, "machines", "add", rig.File(t, "machines: [{name: node, zone: az1, tags: [nvme]}]"))
	expect(t, h.agent(t, s.Berth(t, "token"), "join"), 0)
	h.run(t)
	h.setMemory(t, 32)
	rig.Eventually(t, "it reports", func() bool { return machines(t, s)[0].Mem == 32*inventory.GiB })
	var plan provider.Plan
	ok(t, json.Unmarshal([]byte(s.Berth(t, "add-machine", "--constraints", "mem=32G tags=nvme zones=az1", "--format", "json")), &plan))
	if len(plan.Hosts) != 1 || plan.Hosts[0].Machine != "node" {
		t.Errorf("got the hosts %+v", plan.Hosts)
	}
	expect(t, rig.Run(t, "", "berth", "add-machine", "--model", "other", "--state", s.State), 3)
}
