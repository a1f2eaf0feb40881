package placement_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/placement"
)

// running is an estate whose hosts are on machines, with no regard to its policies.
type running struct {
	oracle
	at []int // by host
	// modelOf is by application. The hosts of two models are apart, and so no policy spans them.
	modelOf, hostsModel []int
}

func randomRunning(r *rand.Rand, models int) (w running, ok bool) {
	e := estate{members: r.IntN(3) == 0}
	for range 2 + r.IntN(4) {
		e.hosts = append(e.hosts, pick(r, 4, 4, 8))
		w.hostsModel = append(w.hostsModel, r.IntN(models))
	}
	count := len(e.hosts) + 1 + r.IntN(4)
	if e.members {
		count = 3 + r.IntN(2)
	}
	zones := []string{"az1", "az2", "az3"}[:pick(r, 1, 2, 3, 3)]
	for i := range count {
		m := machine{Name: fmt.Sprint("m", i), Cores: 4, Mem: inventory.Size(pick(r, 6, 8, 8, 12)) * gib, Zone: pick(r, zones...), Domains: inventory.Domains{
			rack: pick(r, "r1", "r2"), power: pick(r, "a", "b", "c"),
		}}
		if e.members {
			m.Source, m.Capacity = "lab", &inventory.Capacity{Cores: 64, Mem: inventory.Size(pick(r, 8, 12, 16, 24)) * gib, Disk: 1000 * gib}
		} else if r.IntN(4) == 0 {
			m.Domains[inventory.KindMachine] = pick(r, "kvm1", "kvm2")
		}
		e.machines = append(e.machines, m)
	}
	for range 1 + r.IntN(4) {
		a, model := estateApp{spreads: map[inventory.DomainKind]provider.Spread{}}, pick(r, w.hostsModel...)
		for host := range e.hosts {
			if w.hostsModel[host] == model && (r.IntN(3) > 0 || len(a.hosts) == 0) {
				a.hosts = append(a.hosts, host)
			}
		}
		for _, kind := range allKinds {
			spread := pick(r, "", "", "", "", "", "", provider.SpreadNone, provider.SpreadBest, provider.SpreadEven, provider.SpreadDistinct)
			if spread != "" && (kind != inventory.KindMachine || spread != provider.SpreadEven) {
				a.spreads[kind] = spread
			}
		}
		if other := r.IntN(len(e.apps) + 1); other < len(e.apps) && w.modelOf[other] == model && r.IntN(2) == 0 {
			a.hosts = slices.DeleteFunc(a.hosts, func(host int) bool { return slices.Contains(e.apps[other].hosts, host) })
			a.apart = []estateApart{{kind: pick(r, allKinds...), app: other}}
		}
		if len(a.hosts) > 0 {
			e.apps, w.modelOf = append(e.apps, a), append(w.modelOf, model)
		}
	}
	w.oracle = newOracle(e)
	for range 20 {
		w.at = r.Perm(count)[:min(count, len(e.hosts))]
		if e.members {
			w.at = nil
			for range e.hosts {
				w.at = append(w.at, r.IntN(count))
			}
		}
		if w.hostsFit(w.at) {
			return w, true
		}
	}
	return w, false
}

func (w running) String() string {
	return fmt.Sprintln(w.estate, "at", w.at, "models", w.hostsModel)
}

// state builds the models and their fleet directly, since placement would keep the policies.
func (w running) state(cordoned []int) (*placement.Fleet, []*provider.Model) {
	machines, holders := slices.Clone(w.machines), map[string]string{}
	for _, at := range cordoned {
		machines[at].Cordoned = true
	}
	bare, r := placement.NewFleet(slices.Clone(machines)), w.request()
	models := make([]*provider.Model, slices.Max(w.hostsModel)+1)
	for i := range models {
		models[i] = &provider.Model{Name: fmt.Sprint("model", i)}
	}
	for host, at := range w.at {
		h := provider.Host{ID: strconv.Itoa(host), Machine: machines[at].Name, Zone: machines[at].Zone, Constraints: r.Hosts[host].Constraints}
		if w.members {
			h.Machine, h.Guest = fmt.Sprint("guest", host), &provider.Guest{Member: h.Machine, Type: provider.LXD, Cores: 1, Mem: inventory.Size(w.hosts[host]) * gib}
			machines = append(machines, bare.GuestMachine(&h))
		}
		model := models[w.hostsModel[host]]
		model.Hosts, holders[h.Machine] = append(model.Hosts, h), model.Name
	}
	for app, a := range w.apps {
		model := models[w.modelOf[app]]
		model.Applications = append(model.Applications, r.Applications[app].Application)
		for number, host := range a.hosts {
			model.Units = append(model.Units, provider.Unit{Name: fmt.Sprintf("a%d/%d", app, number), Host: strconv.Itoa(host)})
		}
	}
	return placement.NewFleet(machines).WithHolders(holders), models
}

func (w running) arranged(machines []int) arrangement {
	x := arrangement{machines: machines}
	for _, a := range w.apps {
		x.units = append(x.units, a.hosts)
	}
	return x
}

// eachWay visits every way to give the hosts machines. One that moves takes only what is free before any has left.
func (w running) eachWay(mayTake func(host, machine int) bool, visit func(machines []int)) {
	var extend func(machines []int)
	extend = func(machines []int) {
		host := len(machines)
		if host == len(w.hosts) {
			visit(machines)
			return
		}
		for at := range w.machines {
			if next := append(slices.Clip(machines), at); mayTake(host, at) && w.fitsMeanwhile(next) {
				extend(next)
			}
		}
	}
	extend(nil)
}

func (w running) fitsMeanwhile(machines []int) bool {
	both, all := w.oracle, slices.Clone(w.at)
	both.hosts = slices.Clone(w.hosts)
	for host, at := range machines {
		if at != w.at[host] {
			both.hosts, all = append(both.hosts, w.hosts[host]), append(all, at)
		}
	}
	return both.hostsFit(all)
}

func (w running) holdsAll(machines []int) bool {
	for app := range w.apps {
		if !w.holds(w.arranged(machines), app) {
			return false
		}
	}
	return true
}

// merit is the imbalance of each kind in order, and then the moves.
func (w running) merit(machines []int) (merit [5]int) {
	for i, kind := range allKinds {
		for app, a := range w.apps {
			if spread := a.spreads[kind]; spread == provider.SpreadBest || spread == "" && kind != power {
				counts, _ := w.count(w.arranged(machines), app, kind)
				for _, n := range counts {
					merit[i] += n * n
				}
			}
		}
	}
	for host, at := range machines {
		if at != w.at[host] {
			merit[4]++
		}
	}
	return merit
}

func (w running) after(moved ...placement.Moved) []int {
	machines := slices.Clone(w.at)
	for _, model := range moved {
		for _, move := range model.Moves {
			host, _ := strconv.Atoi(move.Host)
			machines[host], _ = strconv.Atoi(move.To[1:])
		}
	}
	return machines
}

func departureOf(model *provider.Model, leaves func(host int) bool) placement.Departure {
	d := placement.Departure{Model: model, Hosts: map[string]string{}}
	for _, h := range model.Hosts {
		if host, _ := strconv.Atoi(h.ID); leaves(host) {
			d.Hosts[h.ID] = ""
		}
	}
	return d
}

// isExplained reports whether an error is a refusal that names machines to add, or policies to change.
func isExplained(err error) bool {
	r, refused := errors.AsType[*provider.Refusal](err)
	return refused && (len(r.Shortages) > 0 || r.Conflict != nil && len(r.Conflict.Policies) > 0)
}

func TestRebalanceAgainstBruteForce(t *testing.T) {
	outcomes := map[string]int{}
	for seed := range uint64(worldCount() / 2) {
		w, ok := randomRunning(rand.New(rand.NewPCG(seed, 21)), 1)
		if !ok {
			continue
		}
		var best []int
		w.eachWay(func(int, int) bool { return true }, func(machines []int) {
			if merit := w.merit(machines); w.holdsAll(machines) && (best == nil || slices.Compare(merit[:], best) < 0) {
				best = merit[:]
			}
		})
		fleet, models := w.state(nil)
		moved, fewest, err := placement.Rebalance(t.Context(), fleet, departureOf(models[0], func(int) bool { return true }), placement.MoveOptions{})
		if isExplained(err) && best == nil {
			outcomes["refused"]++
			continue
		}
		machines := w.after(moved)
		if merit := w.merit(machines); err != nil || !fewest || !w.holdsAll(machines) || !w.fitsMeanwhile(machines) || !slices.Equal(merit[:], best) {
			t.Fatalf("seed %d: got %v with %v (fewest: %v, error: %v), want %v\n%s", seed, machines, merit, fewest, err, best, w)
		}
		outcomes[fmt.Sprint(min(3, len(moved.Moves)), " moves")]++
	}
	t.Log(outcomes)
	if len(outcomes) < 5 {
		t.Error("the outcomes are lopsided")
	}
}

// strays counts the hosts that leave their zone.
func (w running) strays(machines []int) (strays int) {
	for host, at := range machines {
		if w.machines[at].Zone != w.machines[w.at[host]].Zone {
			strays++
		}
	}
	return strays
}

// drain also counts the models that have hosts to move.
func (w running) drain(ctx context.Context, drained []int) ([]placement.Moved, int, error) {
	fleet, models := w.state(drained)
	var departures []placement.Departure
	for _, model := range models {
		if d := departureOf(model, func(host int) bool { return slices.Contains(drained, w.at[host]) }); len(d.Hosts) > 0 {
			departures = append(departures, d)
		}
	}
	moved, err := placement.Drain(ctx, fleet, departures, placement.MoveOptions{})
	return moved, len(departures), err
}

// drainWithRemedies adds the whole machines that a refusal asks for, where it names all of their domains that matter.
func (w running) drainWithRemedies(ctx context.Context, refusal *provider.Refusal, drained []int) error {
	beyondZones := func(a estateApp) bool {
		return len(a.apart) > 0 || a.spreads[rack].IsHard() || a.spreads[power].IsHard() || a.spreads[inventory.KindMachine].IsHard()
	}
	if w.members || refusal.Conflict != nil || slices.ContainsFunc(w.apps, beyondZones) {
		return nil
	}
	w.machines = slices.Clone(w.machines)
	for _, shortage := range refusal.Shortages {
		for _, remedy := range shortage.Remedies {
			mem, _ := constraints.MustParse(remedy.Constraints).Get(constraints.Mem)
			for range remedy.Count {
				w.machines = append(w.machines, machine{Name: fmt.Sprint("m", len(w.machines)), Mem: inventory.Size(mem.Number), Zone: cmp.Or(remedy.Zone, w.machines[0].Zone)})
			}
		}
	}
	_, _, err := w.drain(ctx, drained)
	return err
}

func TestDrainAgainstBruteForce(t *testing.T) {
	outcomes := map[string]int{}
	for seed := range uint64(worldCount()) {
		r := rand.New(rand.NewPCG(seed, 22))
		w, ok := randomRunning(r, 1+r.IntN(3))
		// A policy that is unmet beforehand does not bind.
		if !ok || !w.holdsAll(w.at) {
			continue
		}
		drained := []int{pick(r, w.at...), pick(r, w.at...), pick(r, w.at...)}[:1+r.IntN(3)]
		leaves := func(host int) bool { return slices.Contains(drained, w.at[host]) }
		leastStrays := -1
		w.eachWay(func(host, at int) bool {
			return leaves(host) && !slices.Contains(drained, at) || !leaves(host) && at == w.at[host]
		}, func(machines []int) {
			if strays := w.strays(machines); w.holdsAll(machines) && (leastStrays < 0 || strays < leastStrays) {
				leastStrays = strays
			}
		})
		moved, models, err := w.drain(t.Context(), drained)
		if refusal, refused := errors.AsType[*provider.Refusal](err); refused && isExplained(err) && leastStrays < 0 {
			if err := w.drainWithRemedies(t.Context(), refusal, drained); err != nil {
				t.Fatalf("seed %d: draining %v with what %v asks for: %v\n%s", seed, drained, refusal.Shortages, err, w)
			}
			outcomes[fmt.Sprint("short ", len(refusal.Shortages) > 0, ", several ", models > 1)]++
			continue
		}
		machines := w.after(moved...)
		stays := slices.ContainsFunc(machines, func(at int) bool { return slices.Contains(drained, at) })
		if err != nil || stays || !w.holdsAll(machines) || !w.fitsMeanwhile(machines) || w.strays(machines) != leastStrays {
			t.Fatalf("seed %d: draining %v gave %v (error: %v), want %d out of their zones\n%s", seed, drained, machines, err, leastStrays, w)
		}
		outcomes[fmt.Sprint("members ", w.members, ", several ", models > 1)]++
	}
	t.Log(outcomes)
	if len(outcomes) < 7 {
		t.Error("the outcomes are lopsided")
	}
}

// These worlds have what the oracle does not know: unknown domains, the default zone, multiples and zones given up.
func TestMovesInUntidyWorldsPassTheChecker(t *testing.T) {
	outcomes := map[string]int{}
	for seed := range uint64(worldCount() / 4) {
		r := rand.New(rand.NewPCG(seed, 25))
		w, ok := randomRunning(r, 1)
		if !ok {
			continue
		}
		for i := range w.machines[1:] {
			m := &w.machines[i+1]
			m.Zone = pick(r, m.Zone, m.Zone, m.Zone, m.Zone, "")
			delete(m.Domains, pick(r, rack, power, "", "", "", "", "", ""))
		}
		drained := pick(r, w.at...)
		fleet, models := w.state([]int{drained})
		model := models[0]
		model.Applications[0].Multiple, model.Settings.Zones = pick(r, 0, 0, 0, 2), pick(r, nil, nil, []string{"az1", "az2"})
		_, drainErr := placement.Drain(t.Context(), fleet, []placement.Departure{departureOf(model, func(host int) bool { return w.at[host] == drained })}, placement.MoveOptions{})
		moved, _, err := placement.Rebalance(t.Context(), fleet, everyHost(model), placement.MoveOptions{})
		if err == nil && len(moved.Moves) > 0 {
			shown := placement.Departure{Model: model, Hosts: map[string]string{}}
			for _, move := range moved.Moves {
				shown.Hosts[move.Host] = move.To
			}
			again, _, err := placement.Rebalance(t.Context(), fleet, shown, placement.MoveOptions{})
			if err != nil || !reflect.DeepEqual(again.Moves, moved.Moves) {
				t.Fatalf("seed %d: the moves %v were not made as shown: %v, %v\n%s", seed, moved.Moves, again.Moves, err, w)
			}
		}
		for i, err := range []error{drainErr, err} {
			outcomes[fmt.Sprint(i, err == nil)]++
			if refusal, refused := errors.AsType[*provider.Refusal](err); err != nil && !isExplained(err) && (!refused || len(refusal.Clashes) == 0) {
				t.Fatalf("seed %d, request %d: %v\n%s%+v", seed, i, err, w, model.Settings)
			}
		}
	}
	if len(outcomes) < 4 {
		t.Errorf("the outcomes are lopsided: %v", outcomes)
	}
}
