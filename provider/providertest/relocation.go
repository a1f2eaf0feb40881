package providertest

import (
	"fmt"
	"strings"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

func (s *subject) tryDrain(selectors string, o provider.MoveOptions) (*provider.Relocation, error) {
	return s.p.Drain(s.ctx, provider.DrainRequest{Selectors: strings.Fields(selectors), Reason: "new fans", MoveOptions: o}, provider.Operator{})
}

func (s *subject) drain(selectors string, o provider.MoveOptions) *provider.Relocation {
	s.Helper()
	result, err := s.tryDrain(selectors, o)
	s.ok(err)
	return result
}

func (s *subject) rebalance(o provider.MoveOptions) *provider.Relocation {
	s.Helper()
	result, err := s.p.Rebalance(s.ctx, provider.RebalanceRequest{MoveOptions: o}, provider.Operator{})
	s.ok(err)
	return result
}

func movesOf(r *provider.Relocation) []string {
	return collect(r.Moves, func(m provider.Move) string {
		return fmt.Sprint(m.Wave, " ", m.Model, " ", m.From, ">", m.To, m.Differs)
	})
}

func inModel(model string, r provider.Request) provider.Request {
	r.Model = model
	return r
}

func tagged(tag string, machines []inventory.Machine) []inventory.Machine {
	for i := range machines {
		machines[i].Tags = []string{tag}
	}
	return machines
}

var dryRun = provider.MoveOptions{DryRun: true}

var relocationChecks = []check{
	{"a drain moves every host in waves, and is safe to repeat", func(s *subject) {
		s.stock(cloud(4))
		s.reserve(onMachines("db", "az1-01", "az1-02", "az2-01"))
		s.reserve(inModel("tools", onMachines("wiki", "az2-02")))
		const selectors = "az1-0[12] az2-02"
		shown := s.drain(selectors, dryRun)
		s.same("moves", movesOf(shown), []string{"1 default az1-01>az1-03[]", "1 tools az2-02>az2-03[]", "2 default az1-02>az1-04[]"})
		s.same("breaks", affected(shown.Breaks), []string{"tools:wiki all"})
		s.same("free after a dry run", len(s.free()), 8)
		s.same("moves", movesOf(s.drain(selectors, provider.MoveOptions{Expected: shown})), movesOf(shown))
		s.same("machine", unit(s.status(), "db/1").Machine, "az1-04")
		s.same("reason", s.machine("az2-02").CordonReason, "new fans")
		again := s.drain(selectors, provider.MoveOptions{})
		s.same("changes on a repeat", len(again.Moves)+len(again.Cordoned), 0)
	}},
	{"a drain is found whichever model comes first", func(s *subject) {
		s.stock(tagged("fast", rack("az1", 3)), rack("az2", 1))
		s.reserve(inModel("a", onMachines("any", "az1-01")))
		choosy := inModel("b", onMachines("choosy", "az1-02"))
		choosy.Applications[0] = asking("tags=fast", choosy.Applications[0])
		s.reserve(choosy)
		s.same("moves", movesOf(s.drain("az1-01 az1-02", dryRun)), []string{"1 a az1-01>az2-01[zone az2, not az1]", "1 b az1-02>az1-03[]"})
	}},
	{"a refused drain changes nothing, and counts what all the models lack", func(s *subject) {
		s.stock(rack("az1", 5))
		s.reserve(inModel("a", onMachines("db", "az1-01", "az1-02")))
		s.reserve(inModel("b", onMachines("db", "az1-03", "az1-04")))
		missing := 0
		for _, shortage := range s.refusal(errorOf(s.tryDrain("az1-0[1-4]", provider.MoveOptions{}))).Shortages {
			missing += shortage.Missing
		}
		s.same("missing", missing, 3)
		s.same("cordoned", s.machine("az1-01").Cordoned, false)
	}},
	{"a drain that is no longer as shown is stale", func(s *subject) {
		s.stock(rack("az1", 4))
		s.reserve(onMachines("db", "az1-01"))
		shown := s.drain("az1-01", dryRun)
		s.reserve(inModel("other", onMachines("wiki", shown.Moves[0].To)))
		s.fails(errorOf(s.tryDrain("az1-01", provider.MoveOptions{Expected: shown})), provider.ErrStale)
		s.same("cordoned", s.machine("az1-01").Cordoned, false)
	}},
	{"each move keeps its zone and its size if it can", func(s *subject) {
		small := rack("az3", 2)
		small[1].Mem = 48 * inventory.GiB
		s.stock(rack("az1", 3), rack("az2", 3), small)
		s.reserve(onMachines("db", "az1-01", "az1-02", "az2-01", "az3-01"))
		s.same("moves", movesOf(s.drain("*-01 az1-02", dryRun)), []string{
			"1 default az1-01>az1-03[]", "2 default az1-02>az2-02[zone az2, not az1]", "3 default az2-01>az2-03[]", "4 default az3-01>az3-02[48G of memory against 64G]",
		})
	}},
	{"a drain in MAAS is carried out by an apply, and erases nothing", func(s *subject) {
		server := s.withMAAS(2)
		old := s.apply(byBerth(app("web", 1))).Hosts[0].Machine
		s.same("deployer", only(s, s.drain(old, provider.MoveOptions{}).Moves).Deployer, provider.DeployerBerth)
		s.same("safe to power off before the apply", s.whatIf(old).Safe, false)
		s.apply(provider.Request{})
		s.same("safe to power off after it", s.whatIf(old).Safe, true)
		s.same("held", server.Held("berth"), map[string]string{"node0": "Deployed", "node1": "Deployed"})
		s.mentions(fmt.Sprint(s.drain(old, dryRun).Notices), "berth release --model default "+old)
	}},
	{"a rebalance fills a new zone with the fewest moves", func(s *subject) {
		s.stock(cloud(4))
		s.reserve(request(spread(provider.SpreadEven, app("osd", 12))))
		s.same("moves", len(s.rebalance(dryRun).Moves), 0)
		s.stock(rack("az4", 2))
		short := only(s, s.refusal(errorOf(s.p.Rebalance(s.ctx, provider.RebalanceRequest{}, provider.Operator{}))).Shortages)
		s.same("remedy", only(s, short.Remedies).String(), "az4 is 1 machine short")
		s.stock(rack("az4", 6))
		shown := s.rebalance(dryRun)
		done := s.rebalance(provider.MoveOptions{Expected: shown})
		s.same("moves", []any{len(done.Moves), done.Fewest, movesOf(done)}, []any{3, true, movesOf(shown)})
		s.same("units", byZone(s.status(), "osd"), counts{"az1": 3, "az2": 3, "az3": 3, "az4": 3})
		s.same("moves on a repeat", len(s.rebalance(provider.MoveOptions{}).Moves), 0)
	}},
}
