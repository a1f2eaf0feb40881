package placement_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/placement"
)

var pruneWorlds = flag.Int("prune-worlds", 400, "how many models to prune and compare with brute force")

func prune(fleet *placement.Fleet, model *provider.Model, r request, lost map[string]bool) (*layout.Draft, error) {
	r.Prune = true
	return layout.ExpandChoosing(model, r, fleet.Has, func(surplus layout.Surplus) ([]string, error) {
		return placement.ChooseSurplus(context.Background(), fleet, surplus, lost, r.SearchLimit)
	})
}

// pruneWorld is a running model, with its units where chance put them, and a request for fewer.
type pruneWorld struct {
	fleet   *placement.Fleet
	model   *provider.Model
	request request
	lost    map[string]bool
}

func randomPruneWorld(t *testing.T, r *rand.Rand) pruneWorld {
	t.Helper()
	osds, mons, zones := 4+r.IntN(5), r.IntN(4), pick(r, 1, 2, 2, 3, 3)
	// Most worlds start even over every kind, so that the policies bind, and the feeds cut across the zones at random.
	feeds, feedOf, disorder := 2+r.IntN(3), r.Perm(osds), r.IntN(4) == 0
	var machines []machine
	for i := range osds + r.IntN(3) {
		m := plain
		at := i
		if disorder {
			at = r.IntN(100)
		}
		m.Name, m.Zone, m.Mem = fmt.Sprint("m", i), fmt.Sprint("az", at%zones), pick(r, 8*gib, 32*gib, 32*gib)
		m.Domains = inventory.Domains{inventory.KindRack: fmt.Sprint("r", at/zones%2), "power": fmt.Sprint("p", feedOf[at%osds]%feeds)}
		if i > 0 && disorder && r.IntN(5) == 0 {
			m.Domains = nil
		}
		machines = append(machines, m)
	}
	running := request{Applications: apps{app("osd", osds, "", ""), app("mon", mons, "", "")}, MapMachines: provider.MachineMap{Existing: true}}
	for _, m := range machines[:osds] {
		running.Hosts = append(running.Hosts, provider.HostSpec{Key: m.Name})
		running.Applications[0].To = append(running.Applications[0].To, provider.Target{Name: m.Name})
	}
	for range mons {
		running.Applications[1].To = append(running.Applications[1].To, provider.Target{Name: machines[r.IntN(osds)].Name, Container: provider.LXD})
	}
	w := pruneWorld{fleet: placement.NewFleet(machines), model: &mustPlace(t, machines, running).Model, lost: map[string]bool{}}
	spreads := []provider.Spread{provider.SpreadEven, provider.SpreadEven, provider.SpreadEven, provider.SpreadEven, provider.SpreadBest, provider.SpreadNone}
	osd := app("osd", 1+r.IntN(osds-1), pick(r, "", "", "mem=16G"), pick(r, append(spreads, provider.SpreadDistinct)...))
	osd.Spreads = map[inventory.DomainKind]provider.Spread{inventory.KindRack: pick(r, append(spreads, provider.SpreadDistinct)...), "power": pick(r, spreads...)}
	osd.Multiple = pick(r, 0, 0, 0, 2)
	mon := app("mon", r.IntN(mons+1), "", pick(r, spreads...))
	mon.ContainersOn = "osd"
	w.request.Applications = apps{osd, mon}
	// The model takes the policies, so that an audit of any part of it judges by them.
	w.model.Applications = []provider.Application{mon.Application, osd.Application}
	for _, u := range w.model.Units {
		w.lost[u.Name] = r.IntN(6) == 0
	}
	return w
}

// broken lists the hard policies that some of the model's units break. The audit shares no code with the choice.
func (w pruneWorld) broken(units []provider.Unit) (policies []string) {
	model := w.model.Clone()
	model.Units = units
	audit := placement.Audit(w.fleet, model)
	for _, p := range audit.Unmet {
		policies = append(policies, p.String())
	}
	for _, s := range audit.Spreads {
		var counts []int
		for _, zone := range s.Zones {
			counts = append(counts, zone.Units)
		}
		if s.Spread == provider.SpreadEven && slices.Max(counts)-slices.Min(counts) > 1 || s.Spread == provider.SpreadDistinct && slices.Max(counts) > 1 {
			policies = append(policies, provider.Policy{Application: s.Application, Spread: s.Spread}.String())
		}
		if s.Multiple > 1 && slices.ContainsFunc(counts, func(n int) bool { return n%s.Multiple != 0 }) {
			policies = append(policies, provider.Policy{Application: s.Application, Multiple: s.Multiple}.String())
		}
	}
	return policies
}

// stranded reports whether a mon stays on a host whose osd was up and has gone.
func (w pruneWorld) stranded(units []provider.Unit) bool {
	return slices.ContainsFunc(units, func(mon provider.Unit) bool {
		isCarrier := func(u provider.Unit) bool { return u.Application() == "osd" && u.Host == mon.Host && !w.lost[u.Name] }
		return slices.ContainsFunc(w.model.Units, isCarrier) && !slices.ContainsFunc(units, isCarrier)
	})
}

// choices lists every set of units that has the requested numbers.
func (w pruneWorld) choices() (all [][]provider.Unit) {
	for set := range uint(1) << len(w.model.Units) {
		if bits.OnesCount(set) != w.request.Applications[0].Units+w.request.Applications[1].Units {
			continue
		}
		var units []provider.Unit
		osds := 0
		for i, u := range w.model.Units {
			if set>>i&1 == 1 {
				units = append(units, u)
				osds += map[string]int{"osd": 1}[u.Application()]
			}
		}
		if osds == w.request.Applications[0].Units {
			all = append(all, units)
		}
	}
	return all
}

func (w pruneWorld) lostAmong(units []provider.Unit) (names []string) {
	for _, u := range units {
		if w.lost[u.Name] {
			names = append(names, u.Name)
		}
	}
	return names
}

func isSubset(some, all []string) bool {
	return !slices.ContainsFunc(some, func(s string) bool { return !slices.Contains(all, s) })
}

func TestPruneAgreesWithBruteForce(t *testing.T) {
	t.Parallel()
	refusals, narrow := 0, 0
	for seed := range *pruneWorlds {
		w := randomPruneWorld(t, rand.New(rand.NewPCG(uint64(seed), 18)))
		excused := w.broken(w.model.Units)
		all := w.choices()
		good := slices.DeleteFunc(slices.Clone(all), func(units []provider.Unit) bool { return !isSubset(w.broken(units), excused) })
		draft, err := prune(w.fleet, w.model, w.request, w.lost)
		if refusal, refused := errors.AsType[*provider.Refusal](err); refused && len(good) == 0 {
			refusals++
			for _, units := range all {
				broken := w.broken(units)
				if !slices.ContainsFunc(refusal.Conflict.Policies, func(p provider.Policy) bool { return slices.Contains(broken, p.String()) }) {
					t.Fatalf("seed %d: %v, but %v keeps those", seed, err, units)
				}
			}
			continue
		} else if err != nil {
			t.Fatalf("seed %d: %v, with %d good choices", seed, err, len(good))
		}
		got := draft.Model.Units
		if !slices.ContainsFunc(good, func(units []provider.Unit) bool { return slices.Equal(units, got) }) {
			t.Fatalf("seed %d: %v is not among the %d good choices", seed, got, len(good))
		}
		if 4*len(good) <= len(all) {
			narrow++
		}
		w.checkBest(t, seed, got, good)
	}
	t.Logf("%d refused, and %d with few good choices", refusals, narrow)
	if refusals < *pruneWorlds/100 || narrow < *pruneWorlds/50 {
		t.Error("the worlds are too easy")
	}
}

// checkBest fails if another good choice is no worse in any way, and mends more policies, strands no container or leaves fewer lost units.
func (w pruneWorld) checkBest(t *testing.T, seed int, got []provider.Unit, good [][]provider.Unit) {
	t.Helper()
	broken, stranded, lost := w.broken(got), w.stranded(got), w.lostAmong(got)
	for _, other := range good {
		otherBroken, otherLost := w.broken(other), w.lostAmong(other)
		switch {
		case !isSubset(otherBroken, broken) || w.stranded(other) && !stranded:
		case len(otherBroken) < len(broken), stranded && !w.stranded(other):
			t.Fatalf("seed %d: %v keeps more policies than %v", seed, other, got)
		case len(otherLost) < len(lost) && isSubset(otherLost, lost) && slices.Equal(w.mons(other), w.mons(got)):
			t.Fatalf("seed %d: %v leaves fewer lost units than %v", seed, other, got)
		}
	}
}

func (pruneWorld) mons(units []provider.Unit) []provider.Unit {
	return slices.DeleteFunc(slices.Clone(units), func(u provider.Unit) bool { return u.Application() != "mon" })
}

// evenCloud is a model of osds that is even over zones, racks and power feeds, with some mons in containers, and the request that made it.
func evenCloud(tb testing.TB, units int) (*placement.Fleet, *provider.Model, request) {
	tb.Helper()
	machines := zoned(plain, units/2, units/2, units/2)
	for i := range machines {
		machines[i].Domains = inventory.Domains{inventory.KindRack: fmt.Sprint("r", i%7), "power": fmt.Sprint("p", i/7%4)}
	}
	osd, mon := app("osd", units, "", provider.SpreadEven), app("mon", units/10, "", provider.SpreadEven)
	osd.Spreads = map[inventory.DomainKind]provider.Spread{inventory.KindRack: provider.SpreadEven, "power": provider.SpreadEven}
	mon.ContainersOn = "osd"
	r := request{Applications: apps{osd, mon}}
	return placement.NewFleet(machines), &mustPlace(tb, machines, r).Model, r
}

// pruneEvenCloud takes a third of the osds. All those of one zone are lost, so the policies forbid what the greedy order wants.
func pruneEvenCloud(tb testing.TB, fleet *placement.Fleet, model *provider.Model, r request) *provider.Model {
	tb.Helper()
	lost := map[string]bool{}
	for _, u := range model.Units {
		lost[u.Name] = u.Zone == "az1"
	}
	r.Applications = slices.Clone(r.Applications)
	r.Applications[0].Units = r.Applications[0].Units * 2 / 3
	draft, err := prune(fleet, model, r, lost)
	if err != nil {
		tb.Fatal(err)
	}
	return draft.Model
}

func TestPruneKeepsALargeModelEven(t *testing.T) {
	t.Parallel()
	fleet, model, r := evenCloud(t, 300)
	audit := placement.Audit(fleet, pruneEvenCloud(t, fleet, model, r))
	if counts, cause := spreadOf(audit, "osd"); cause != "" || len(audit.Unmet) > 0 || len(audit.Units) != 230 {
		t.Errorf("%d units stay, the osds lie %s, and %v are unmet", len(audit.Units), counts, audit.Unmet)
	}
}

func BenchmarkPrune(b *testing.B) {
	for _, units := range []int{100, 1000, 10_000} {
		b.Run(fmt.Sprint(units, " units"), func(b *testing.B) {
			fleet, model, r := evenCloud(b, units)
			for b.Loop() {
				pruneEvenCloud(b, fleet, model, r)
			}
		})
	}
}
