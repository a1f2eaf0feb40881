package health

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

// cloud is a random model, with the truth about it.
type cloud struct {
	plan    provider.Plan
	reports Reports
	lost    map[string]bool // units
}

func randomCloud(r *rand.Rand) *cloud {
	c := &cloud{lost: map[string]bool{}}
	machines := map[string]inventory.Machine{}
	for i := range 1 + r.IntN(7) {
		id := strconv.Itoa(i)
		m := inventory.Machine{Name: "node" + id, Zone: "az" + strconv.Itoa(r.IntN(3)), Cordoned: r.IntN(4) == 0}
		if r.IntN(5) == 0 {
			m.Outage = inventory.JujuDown
		}
		machines[m.Name] = m
		c.plan.Hosts = append(c.plan.Hosts, provider.Host{ID: id, Machine: m.Name, Zone: m.Zone, State: provider.Confirmed})
	}
	c.reports.Machines = func(model *provider.Model) (of []*inventory.Machine) {
		for _, h := range model.Hosts {
			of = append(of, new(machines[h.Machine]))
		}
		return of
	}
	for _, app := range []string{"a", "b"} {
		c.plan.Applications = append(c.plan.Applications, provider.Application{Name: app})
		spread := provider.ZoneSpread{Application: app, Zones: []provider.ZoneCount{{Zone: "az0"}, {Zone: "az1"}, {Zone: "az2"}}}
		for n := range 1 + r.IntN(6) {
			h := c.plan.Hosts[r.IntN(len(c.plan.Hosts))]
			u := provider.Unit{Name: fmt.Sprintf("%s/%d", app, n), Host: h.ID, Zone: h.Zone, Confirmed: true}
			c.lost[u.Name] = machines[h.Machine].Outage != ""
			if r.IntN(3) == 0 {
				u.Container = fmt.Sprintf("%s/lxd/%d", h.ID, len(c.plan.Containers))
				c.plan.Containers = append(c.plan.Containers, provider.Container{ID: u.Container, Host: h.ID, State: provider.Confirmed})
			}
			if r.IntN(10) == 0 {
				c.reports.DownInTool = append(c.reports.DownInTool, cmp.Or(u.Container, u.Name))
				c.lost[u.Name] = true
			}
			spread.Zones[h.Zone[2]-'0'].Units++
			c.plan.Units = append(c.plan.Units, u)
		}
		c.plan.Spreads = append(c.plan.Spreads, spread)
	}
	return c
}

// lossIf counts by hand what an application is without, once the units that a test picks have failed too.
func (c *cloud) lossIf(app string, fails func(provider.Unit) bool) (provider.Loss, int) {
	units, up := 0, 0
	for _, u := range c.plan.Units {
		if u.Application() == app {
			units++
			if !c.lost[u.Name] && !fails(u) {
				up++
			}
		}
	}
	switch {
	case up == 0:
		return provider.LossAll, units
	case up <= units/2:
		return provider.LossMajority, units - up
	}
	return "", units - up
}

func TestJudgeAgreesWithFailingEachPlace(t *testing.T) {
	for seed := range uint64(2000) {
		c := randomCloud(rand.New(rand.NewPCG(seed, 0)))
		Judge(&c.plan, c.reports)
		want := map[provider.Risk]bool{}
		for i, app := range []string{"a", "b"} {
			now, down := c.lossIf(app, func(provider.Unit) bool { return false })
			at := slices.IndexFunc(c.plan.Verdict.Degraded, func(d provider.Degraded) bool { return d.Application == app })
			if (at >= 0) != (down > 0) || at >= 0 && (c.plan.Verdict.Degraded[at].Loses != now || len(c.plan.Verdict.Degraded[at].Down) != down) {
				t.Fatalf("seed %d: %s has %d down and has lost %q, but the verdict is %+v", seed, app, down, now, c.plan.Verdict)
			}
			units, counted := 0, 0
			for _, z := range c.plan.Spreads[i].Zones {
				units, counted = units+z.Units+z.Down, counted+z.Down
			}
			if counted != down {
				t.Fatalf("seed %d: %s has %d down, but its zones are %+v", seed, app, down, c.plan.Spreads[i].Zones)
			}
			for _, h := range c.plan.Hosts {
				for _, place := range []provider.Risk{{Host: h.ID}, {Zone: h.Zone}} {
					if loss, lost := c.lossIf(app, func(u provider.Unit) bool { return u.Host == place.Host || u.Zone == place.Zone }); loss != now {
						want[provider.Risk{Application: app, Host: place.Host, Zone: place.Zone, Loses: loss, Lost: lost, Units: units, Down: down}] = true
					}
				}
			}
			if now != "" && !slices.ContainsFunc(c.plan.Risks, func(r provider.Risk) bool { return r.Application == app }) {
				t.Fatalf("seed %d: %s has lost %q, and has no risk", seed, app, now)
			}
			if down > 0 && c.plan.Verdict.OK {
				t.Fatalf("seed %d: all clear with %d units of %s down", seed, down, app)
			}
		}
		got := map[provider.Risk]bool{}
		for _, risk := range RisksAhead(&c.plan) {
			got[risk] = true
		}
		if !reflect.DeepEqual(got, want) || len(got) != len(RisksAhead(&c.plan)) {
			t.Fatalf("seed %d: the risks are %+v, want %+v", seed, c.plan.Risks, want)
		}
	}
}

func TestUnassessUndoesAssess(t *testing.T) {
	for seed := range uint64(200) {
		c, original := randomCloud(rand.New(rand.NewPCG(seed, 0))), randomCloud(rand.New(rand.NewPCG(seed, 0)))
		Assess(&c.plan, c.reports)
		Unassess(&c.plan)
		if !reflect.DeepEqual(c.plan, original.plan) {
			t.Fatalf("seed %d: got %+v, want %+v", seed, c.plan, original.plan)
		}
	}
}

func TestHardPolicies(t *testing.T) {
	zones := func(counts ...int) (list []provider.ZoneCount) {
		for _, n := range counts {
			list = append(list, provider.ZoneCount{Units: n})
		}
		return list
	}
	for name, c := range map[string]struct {
		spread provider.ZoneSpread
		met    bool
	}{
		"best is never unmet":     {provider.ZoneSpread{Spread: provider.SpreadBest, Zones: zones(3, 0)}, true},
		"even":                    {provider.ZoneSpread{Spread: provider.SpreadEven, Zones: zones(2, 1)}, true},
		"uneven":                  {provider.ZoneSpread{Spread: provider.SpreadEven, Zones: zones(3, 0)}, false},
		"even, but one outside":   {provider.ZoneSpread{Spread: provider.SpreadEven, Zones: zones(1, 1), Outside: zones(1)}, false},
		"even with a lost unit":   {provider.ZoneSpread{Spread: provider.SpreadEven, Zones: []provider.ZoneCount{{Units: 2}, {Down: 1}}}, true},
		"two in one zone":         {provider.ZoneSpread{Spread: provider.SpreadDistinct, Zones: zones(2, 1)}, false},
		"not the multiple":        {provider.ZoneSpread{Spread: provider.SpreadBest, Multiple: 2, Zones: zones(2, 1)}, false},
		"the multiple, or no one": {provider.ZoneSpread{Spread: provider.SpreadNone, Multiple: 2, Zones: zones(4, 0)}, true},
	} {
		if got := MeetsZonePolicy(c.spread); got != c.met {
			t.Errorf("%s: met is %v", name, got)
		}
	}
}
