package server

import (
	"testing"
	"time"

	"github.com/berth-project/berth/agent"
	"github.com/berth-project/berth/agent/agenttest"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/control"
	"github.com/berth-project/berth/provider/control/access"
)

func (s *site) problems() (problems []string) {
	s.Helper()
	status, err := s.local.Status(s.Context(), "")
	ok(s.T, err)
	for _, p := range status.Problems {
		problems = append(problems, p.Machine+" "+p.String())
	}
	return problems
}

func TestChangesAndOrdersFlow(t *testing.T) {
	t.Parallel()
	s := serve(t, Config{})
	h, bystander := s.joined("node"), s.joined("other")
	h.run()
	bystander.run()
	request := provider.HostRequest{Machines: []string{"node"}, Constraints: constraints.MustParse("mem=64G")}
	ok(t, errorOf(s.local.AddHosts(t.Context(), request)))
	eventually(t, "the agent has its orders", func() bool { return h.status().Model == provider.DefaultModel })
	same(t, bystander.status().Model, "")

	h.write(agenttest.MemFile, agenttest.MemInfo(32))
	eventually(t, "the memory shrinks", func() bool { return s.machine("node").Mem == 32*inventory.GiB })
	same(t, s.problems(), []string{"node has 32G, against mem=64G"})

	ok(t, h.Configure(func(s *agent.Settings) { s.Zone = "az9" }))
	eventually(t, "the zone changes", func() bool { return s.machine("node").Zone == "az9" })
	ok(t, errorOf(s.local.Release(t.Context(), provider.ReleaseRequest{All: true})))
	eventually(t, "the orders are withdrawn", func() bool { return h.status().Model == "" })
}

func TestSilentMachinesGoStaleAndComeBack(t *testing.T) {
	t.Parallel()
	s := serve(t, Config{StaleAfter: quick})
	held, free := s.joined("held"), s.joined("free")
	ok(t, errorOf(s.local.AddHosts(t.Context(), provider.HostRequest{Machines: []string{"held"}})))
	eventually(t, "both are stale", func() bool { return s.machine("held").Stale() && s.machine("free").Stale() })
	same(t, s.problems(), []string{"held is stale: its agent is silent"})
	same(t, s.machine("held").Model, provider.DefaultModel)
	says(t, errorOf(s.local.AddHosts(t.Context(), provider.HostRequest{Count: 1})), "no placement")

	held.run()
	free.run()
	eventually(t, "both are back", func() bool { return !s.machine("held").Stale() && !s.machine("free").Stale() })
	same(t, s.problems(), nil)
	ok(t, errorOf(s.local.AddHosts(t.Context(), provider.HostRequest{Count: 1})))
}

func TestAMachineThatMAASHasWipedIsNotStale(t *testing.T) {
	t.Parallel()
	s := serve(t, Config{StaleAfter: quick})
	listed := inventory.Machine{Name: "node", Source: "maas", InstanceID: "abc", Base: "ubuntu@24.04"}
	s.add(listed)
	newHost(t, "node", "1").joins(s.token(access.TokenRequest{Adopt: true}), "node")
	eventually(t, "it is stale", func() bool { return s.machine("node").Stale() })
	listed.Base = ""
	s.add(listed)
	listed.ReportedBy = []string{"agent", "maas"}
	same(t, *s.machine("node"), listed)
}

func (s *site) dispatched(last *control.Assignments) *control.Assignments {
	s.Helper()
	next, err := s.local.Control().Assignments(s.Context(), last)
	ok(s.T, err)
	return next
}

func TestRestartsAndHeartbeatsChangeNothing(t *testing.T) {
	t.Parallel()
	s := serve(t, Config{StaleAfter: 2 * quick})
	s.joined("node").run()
	eventually(t, "it connects", func() bool { return s.roster.size() == 1 })
	before := s.dispatched(nil)
	s.stop()
	time.Sleep(3 * quick)
	s = serve(t, Config{State: s.config.State, Listen: s.Address(), StaleAfter: 2 * quick})
	time.Sleep(3 * quick)
	same(t, s.roster.size(), 1)
	// The very same value means that no revision has moved, so the machine was at no time stale.
	same(t, s.dispatched(before) == before, true)
}

func TestServersVouchForEachOthersAgents(t *testing.T) {
	t.Parallel()
	a := serve(t, Config{StaleAfter: 2 * quick})
	stop := a.joined("node").run()
	eventually(t, "it connects", func() bool { return a.roster.size() == 1 })
	before := a.dispatched(nil)
	b := serve(t, Config{State: a.config.State, StaleAfter: 2 * quick})
	time.Sleep(3 * quick)
	same(t, a.dispatched(before) == before, true)

	// The agent has never been told of the second server's address but by the first.
	a.stop()
	eventually(t, "it moves", func() bool { return b.roster.size() == 1 })
	stop()
	eventually(t, "it is stale", func() bool { return b.machine("node").Stale() })
}

func TestCertificatesAreRenewed(t *testing.T) {
	t.Parallel()
	s := serve(t, Config{StaleAfter: quick, CertificateLife: 4 * time.Second})
	idle, busy := s.joined("idle"), s.joined("busy")
	stop := busy.run()
	eventually(t, "the idle one expires", func() bool { return !idle.status().Joined })
	stop()
	same(t, busy.status().Joined, true)
	eventually(t, "it has gone", func() bool { return s.roster.size() == 0 })
	busy.run()
	eventually(t, "the new certificate is accepted", func() bool { return s.roster.size() == 1 })
}
