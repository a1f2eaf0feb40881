package placement_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/placement"
)

func unitsOf(model *provider.Model, name string) (units int) {
	for i := range model.Units {
		if model.Units[i].Application() == name {
			units++
		}
	}
	return units
}

// asStored asks for an application as a model has it.
func asStored(model *provider.Model, a *provider.Application) provider.ApplicationRequest {
	return provider.ApplicationRequest{Name: a.Name, Units: unitsOf(model, a.Name), ContainersOn: a.ContainersOn}
}

// canGain tries every machine for each new unit of an application or, for containers, every host.
func (o oracle) canGain(x arrangement, app, gain, from int) bool {
	if gain == 0 {
		return o.isValid(x)
	}
	x.units = slices.Clone(x.units)
	had := slices.Clip(x.units[app])
	if o.apps[app].floating > 0 {
		for host := from; host < len(o.hosts); host++ {
			x.units[app] = append(had, host)
			if o.containersFit(x) && o.canGain(x, app, gain-1, host) {
				return true
			}
		}
		return false
	}
	x.units[app] = append(had, len(o.hosts))
	o.hosts = append(slices.Clip(o.hosts), o.apps[app].mem)
	x.machines = append(slices.Clip(x.machines), 0)
	for at := from; at < len(o.machines); at++ {
		x.machines[len(x.machines)-1] = at
		if o.hostsFit(x.machines) && o.canGain(x, app, gain-1, at) {
			return true
		}
	}
	return false
}

func TestGrowthAgreesWithBruteForce(t *testing.T) {
	seen := map[string]int{}
	for seed := range uint64(worldCount() / 4) {
		r := rand.New(rand.NewPCG(seed, 11))
		e := randomEstate(r)
		// One application has a host to each unit, and the other has containers on those.
		e.hosts, e.apps = e.hosts[:1+r.IntN(2)], e.apps[:min(2, len(e.apps))]
		e.apps[0].hosts = []int{0, 1}[:len(e.hosts)]
		if len(e.apps) > 1 {
			e.apps[1].hosts, e.apps[1].floating, e.apps[1].mem, e.apps[1].apart = nil, 1, pick(r, 2, 3), nil
		}
		plan, err := place(e.machines, e.request())
		if err != nil {
			continue
		}
		// The oracle would count the memory of units on hosts against that of containers.
		grown := len(e.apps) - 1
		if grown == 0 {
			e.apps[0].mem, e.hosts = 4, slices.Repeat([]int{4}, len(e.hosts))
			if plan, err = place(e.machines, e.request()); err != nil {
				continue
			}
		}
		o, x := newOracle(e), e.read(plan)
		want, gaps := 0, 0
		for gain := 1; gain <= 16-len(e.hosts); gain++ {
			if o.canGain(x, grown, gain, 0) {
				want, gaps = gain, gaps+min(1, gain-want-1)
			}
		}
		got, err := placement.Grow(t.Context(), holding(e.machines, &plan.Model), &plan.Model, asStored(&plan.Model, &plan.Applications[grown]), placement.Options{})
		if err != nil || got.More != want || !got.Most || got.Refusal == nil {
			t.Fatalf("seed %d: got %+v, %v, want %d more\n%s", seed, got, err, want, e)
		}
		seen[fmt.Sprint("members ", e.members, ", containers ", grown > 0, ", grows ", want > 0)]++
		seen["not monotonic"] += gaps
	}
	t.Log(seen)
	if len(seen) < 9 {
		t.Errorf("some kind of case is missing: %v", seen)
	}
}

// agedCloud is a model as years leave it: its policies came later and may be unmet, and the fleet has changed.
func agedCloud(r *rand.Rand) (*placement.Fleet, *provider.Model) {
	members, guests := r.IntN(4) == 0, r.IntN(4) == 0
	zones := []string{"az1", "az2", "az3", ""}[:1+r.IntN(4)]
	racks, feeds := []string{"r1", "r2", "R2", "r3"}[:1+r.IntN(4)], []string{"a", "b", "c"}[:1+r.IntN(3)]
	machines := make([]machine, 3+r.IntN(14))
	if members {
		machines = machines[:2+len(machines)/4]
	}
	project := &inventory.Project{Name: "p", Quotas: []inventory.Quota{{Key: "limits.instances", Limit: int64(4 + r.IntN(8))}}}
	for i := range machines {
		m := machine{Name: fmt.Sprint("m", i), Cores: 4, Mem: inventory.Size(pick(r, 4, 8, 8, 12)) * gib, Zone: pick(r, zones...),
			Domains: inventory.Domains{inventory.KindRack: pick(r, racks...), power: pick(r, feeds...)}}
		if i > 0 && r.IntN(10) == 0 {
			delete(m.Domains, pick(r, inventory.KindRack, power))
		}
		if members {
			m.Source, m.Capacity = "lab", &inventory.Capacity{Cores: 64, Mem: inventory.Size(pick(r, 8, 12, 16)) * gib, Disk: 1000 * gib}
			if len(zones)%2 == 0 {
				m.Capacity.Project = project
			}
		} else if guests && i > 0 && r.IntN(2) == 0 {
			m.Domains[inventory.KindMachine] = pick(r, "kvm1", "kvm2", "m0")
		}
		machines[i] = m
	}
	req := request{Applications: apps{app("a0", 1+r.IntN(1+len(machines)/2), pick(r, "mem=4G", "mem=4G", "mem=8G"), pick(r, "", provider.SpreadNone))}}
	for i := range r.IntN(3) {
		added := app(fmt.Sprint("a", i+1), 1+r.IntN(3), pick(r, "mem=2G", "mem=3G", "mem=2G zones=az1,az2"), "", pick(r, "new", "a0", "lxd:a0"))
		if r.IntN(3) == 0 {
			added.To, added.ContainersOn = nil, "a0"
		}
		req.Applications = append(req.Applications, added)
	}
	plan, err := place(machines, req)
	if err != nil {
		return agedCloud(r)
	}
	for i := range plan.Applications {
		a := &plan.Applications[i]
		a.Spread, a.Multiple = pick(r, "", "", provider.SpreadEven, provider.SpreadEven, provider.SpreadDistinct), pick(r, 0, 0, 0, 0, 2, 3)
		a.Spreads = map[inventory.DomainKind]provider.Spread{}
		for _, kind := range allKinds[1:] {
			if spread := pick(r, "", "", "", provider.SpreadEven, provider.SpreadEven, provider.SpreadDistinct); spread != "" && (kind != inventory.KindMachine || spread != provider.SpreadEven) {
				a.Spreads[kind] = spread
			}
		}
		if i > 0 && a.ContainersOn == "" && r.IntN(3) == 0 {
			a.ApartFrom = []provider.Separation{{Kind: pick(r, allKinds...), Application: "a0"}}
		}
	}
	for i := range machines {
		switch m := &machines[i]; r.IntN(16) {
		case 0:
			m.Cordoned = true
		case 1:
			m.Mem = 2 * gib
		case 2:
			if !members {
				m.Source, plan.Settings.Source = "other", inventory.ManualSource
			}
		}
	}
	return holding(machines, &plan.Model), &plan.Model
}

func describeCloud(fleet *placement.Fleet, model *provider.Model) (text string) {
	for m := range fleet.All() {
		text += fmt.Sprintln(m.Name, m.Zone, m.Mem, m.Domains, m.Source, m.Member, m.Cordoned, m.Capacity)
	}
	for _, a := range model.Applications {
		text += fmt.Sprintln(a.Name, a.Constraints, a.Spread, a.Multiple, a.Spreads, a.ApartFrom, a.ContainersOn)
	}
	for _, u := range model.Units {
		text += fmt.Sprintln(u.Name, u.Host, u.Container, u.Machine)
	}
	return text
}

func TestGrowthIsTheLargestGainThatPlaceAccepts(t *testing.T) {
	if testing.Short() {
		t.Skip("a long search")
	}
	const beyond = 30
	withGaps := 0
	for seed := range uint64(*worlds / 20) {
		r := rand.New(rand.NewPCG(seed, 12))
		fleet, model := agedCloud(r)
		wanted := asStored(model, &model.Applications[r.IntN(len(model.Applications))])
		got, err := placement.Grow(t.Context(), fleet, model, wanted, placement.Options{})
		if err != nil || !got.Most || got.Refusal == nil {
			t.Fatalf("seed %d: %s: got %+v, %v\n%s", seed, wanted.Name, got, err, describeCloud(fleet, model))
		}
		for gain := 1; gain <= max(beyond/2, min(got.More+6, beyond)); gain++ {
			larger := wanted
			larger.Units += gain
			_, err := grow(fleet, model, request{Applications: apps{larger}})
			if gain == got.More && err != nil || gain > got.More && !errors.Is(err, provider.ErrNoPlacement) {
				t.Fatalf("seed %d: %s can gain %d, but Place says of %d: %v\n%s", seed, wanted.Name, got.More, gain, err, describeCloud(fleet, model))
			}
			if gain == got.More-1 && err != nil {
				withGaps++
			}
		}
	}
	if withGaps == 0 {
		t.Error("in no case was a smaller gain refused")
	}
}

func TestGrowthSaysWhenAPolicyStaysUnmet(t *testing.T) {
	machines := zoned(plain, 6, 1)
	machines[6].Cordoned = true
	model := &mustPlace(t, machines[:6], request{Applications: apps{app("web", 4, "", provider.SpreadEven)}}).Model
	got, err := placement.Grow(t.Context(), holding(machines, model), model, asStored(model, &model.Applications[0]), placement.Options{})
	if err != nil || got.More != 2 || len(got.Notices) != 1 {
		t.Errorf("got %+v, %v, want 2 more and a notice", got, err)
	}
}

// crossed has two zones on one feed and a third on two others, so that even spreads over both kinds soon part ways.
func crossed(n int) (*placement.Fleet, *provider.Model) {
	machines := zoned(plain, n/3, n/3, n/3)
	for i := range machines {
		machines[i].Domains = inventory.Domains{power: []string{"a", "a", []string{"b", "c"}[i%2]}[i/(n/3)]}
	}
	web := provider.Application{Name: "web", Spread: provider.SpreadEven, Spreads: map[inventory.DomainKind]provider.Spread{power: provider.SpreadEven}}
	return placement.NewFleet(machines), &provider.Model{Name: "test", Applications: []provider.Application{web}}
}

func TestGrowthIsHonestAboutItsLimit(t *testing.T) {
	fleet, model := crossed(3000)
	wanted := provider.ApplicationRequest{Name: "web"}
	exact, err := placement.Grow(t.Context(), fleet, model, wanted, placement.Options{})
	if err != nil || exact.More != 4 || !exact.Most {
		t.Fatalf("got %+v, %v, want 4 more", exact, err)
	}
	cut, err := placement.Grow(t.Context(), fleet, model, wanted, placement.Options{SearchLimit: 4_000_000})
	if err != nil || cut.Most || cut.More > exact.More || cut.AtMost < exact.More || cut.Refusal != nil {
		t.Errorf("with few steps, got %+v, %v", cut, err)
	}
}

func BenchmarkGrow(b *testing.B) {
	for _, n := range []int{5000, 100_000} {
		onRacks := func(r request) func() (*placement.Fleet, *provider.Model) {
			return func() (*placement.Fleet, *provider.Model) {
				machines := inRacks(variedFleet(n), 40)
				return placement.NewFleet(machines), &mustPlace(b, machines, r).Model
			}
		}
		even := request{Applications: apps{app("web", n/10, "mem=64G", provider.SpreadEven)}}
		api := app("api", 3, "mem=16G", provider.SpreadEven)
		api.ContainersOn = "web"
		for _, c := range []struct {
			name  string
			cloud func() (*placement.Fleet, *provider.Model)
		}{
			{"best", onRacks(request{Applications: apps{app("web", n/10, "mem=64G", "")}})},
			{"even", onRacks(even)},
			{"even over racks", onRacks(spreadOver(even, inventory.KindRack, provider.SpreadEven))},
			{"distinct over racks", onRacks(spreadOver(request{Applications: apps{app("web", 9, "mem=64G", provider.SpreadEven)}}, inventory.KindRack, provider.SpreadDistinct))},
			{"containers", onRacks(request{Applications: apps{app("web", n/50, "mem=64G", ""), api}})},
			{"crossed", func() (*placement.Fleet, *provider.Model) { return crossed(n) }},
		} {
			b.Run(fmt.Sprint(c.name, " on ", n), func(b *testing.B) {
				fleet, model := c.cloud()
				for b.Loop() {
					growth, err := placement.Grow(b.Context(), fleet, model, asStored(model, &model.Applications[0]), placement.Options{})
					if err != nil || !growth.Most {
						b.Fatalf("got %+v, %v", growth, err)
					}
					b.ReportMetric(float64(growth.More), "more")
				}
			})
		}
	}
}
