package view

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
)

func rack(name, zone string) inventory.Domain {
	return inventory.Domain{Kind: inventory.KindRack, Name: name, Zone: zone}
}

func spreadOver(kind inventory.DomainKind, spread provider.Spread) map[inventory.DomainKind]provider.Spread {
	return map[inventory.DomainKind]provider.Spread{kind: spread}
}

func shortRack(i, count int, asks string) provider.Shortage {
	in := []inventory.Domain{rack("r"+strconv.Itoa(i), "az1")}
	near := provider.NearMiss{Machine: "small", Misses: []provider.Miss{{Constraint: "spare-disks=1"}, {Constraint: "tags=a"}, {Constraint: "tags=b"}}}
	return provider.Shortage{
		Zones: []string{"az1"}, Domains: in, Missing: count,
		Demands:  []provider.Demand{{Constraints: asks, Hosts: []string{"4"}, Units: []string{"osd/4"}}},
		Policies: []provider.Policy{{Application: "osd", Spreads: spreadOver("rack", "even")}},
		Remedies: []provider.Remedy{{Count: count, Constraints: asks, Zone: "az1", Domains: in, Nearest: []provider.NearMiss{near}}},
	}
}

func times[T any](n int, one func(int) T) (all []T) {
	for i := range n {
		all = append(all, one(i))
	}
	return all
}

func TestRefusalsFitAScreen(t *testing.T) {
	racks := []inventory.Domain{rack("r1", "az1"), rack("r1", "az2")}
	manyRacks := times(40, func(i int) provider.Shortage { return shortRack(i, 1+i/38, "mem=64G") })
	manyCauses := times(60, func(i int) provider.Shortage { return shortRack(i, 1, "tags="+strings.Repeat("é", 5*i)) })
	longNames := times(50, func(i int) string { return "a-rather-long-name-" + strconv.Itoa(i) })
	for name, c := range map[string]struct {
		refusal provider.Refusal
		want    []string
	}{
		"one rack": {provider.Refusal{Shortages: []provider.Shortage{shortRack(2, 1, "mem=64G")}}, []string{
			"\nrack r2 of az1 is 1 machine short of mem=64G.\n  No free machine in rack r2 of az1 fits this host:",
			"Kept there by osd (rack-spread: even).", "small has no spare disk; lacks tags=a,b.",
		}},
		"each policy": {provider.Refusal{Conflict: &provider.Conflict{NeedsMachines: true, Policies: []provider.Policy{
			{Application: "a", Spreads: spreadOver("rack", "distinct"), Units: 3, Hosts: []string{"0"}, Domains: racks},
			{Application: "b", Spreads: spreadOver("power", "even"), Units: 1},
			{Application: "c", ApartFrom: &provider.Separation{Kind: "zone", Application: "a"}, Units: 1, Hosts: []string{"1"}, Zones: []string{"az1"}},
			{Application: "d", ContainersOn: "a", Units: 3, Mem: 64 * inventory.GiB},
		}}}, []string{
			"These policies cannot hold together on this fleet's machines:",
			"a (rack-spread: distinct): 3 units, 1 of them on host 0, over 2 racks (r1 of az1 and r1 of az2)",
			"b (power-spread: even): 1 unit, and no power domain is open to it",
			"c (apart-from: zone:a): 1 unit on host 1, within 1 zone (az1)",
			"d (containers-on: a): 3 units of mem=64G, on the hosts of a",
			"Give a more units or other machines",
		}},
		"40 racks": {provider.Refusal{Shortages: manyRacks}, []string{
			"The fleet is 42 machines short of mem=64G.", "2 in each of rack r38 of az1 and rack r39 of az1; 1 in each of", "For osd.", "--full",
		}},
		"70 policies": {provider.Refusal{Conflict: &provider.Conflict{Policies: times(70, func(i int) provider.Policy {
			return provider.Policy{Application: fmt.Sprint("a", i), Spread: provider.SpreadDistinct, Units: 2, Zones: []string{"x", "y"}}
		})}}, []string{"These 70 zone policies", "zone-spread: distinct, on a0, a1", "and 63 more", "relax at least one"}},
		"unfit hosts": {provider.Refusal{Unfit: times(30, func(i int) provider.Unfit {
			return provider.Unfit{Host: strconv.Itoa(i), Machine: "m", Misses: []provider.Miss{{Constraint: "mem=8G", Has: "4G"}}}
		})}, []string{"30 hosts cannot be on their machines. For one, m has 4G, against mem=8G."}},
		"clashes": {provider.Refusal{Clashes: times(30, func(i int) provider.Clash {
			return provider.Clash{Hosts: []string{strconv.Itoa(i)}, Asks: []provider.Ask{{Constraint: "pool=a", By: "x"}, {Constraint: "pool=b", By: provider.TheFleet}}}
		})}, []string{"and 23 more, since these clash: pool=a; the fleet", "pool=a is from x."}},
		"too much of everything": {provider.Refusal{
			Shortages:   manyCauses,
			Absent:      []provider.Absence{{Key: constraints.Tags, Wanted: longNames}, {Key: constraints.Spaces, Wanted: longNames, Fleet: longNames}},
			Suggestions: []provider.Suggestion{{Free: longNames, Enough: true}, {Zones: []string{"my zone"}, Enough: true}},
		}, []string{"more causes.", "the flags that --full prints", "  --zones 'my zone'\n"}},
		"no machines": {provider.Refusal{EmptyFleet: true, Shortages: manyRacks[37:]}, []string{
			"The fleet is empty, and this takes 5 machines:", "2         rack r39 of az1  mem=64G   osd",
		}},
		"no machines, in 40 racks": {provider.Refusal{EmptyFleet: true, Shortages: manyRacks}, []string{"this takes 42 machines:\n42 machines of mem=64G\n"}},
	} {
		got := printed(func(p *Printer) { p.BriefRefusal(&c.refusal) })
		lines := strings.Split(strings.TrimSpace(got), "\n")
		if len(lines) > screenRows || strings.Contains(got, "--full") && rowsOf(lines) > len(lines) {
			t.Errorf("%s does not fit:\n%s", name, got)
		}
		for _, want := range c.want {
			if !strings.Contains(got, want) {
				t.Errorf("%s lacks %q:\n%s", name, want, got)
			}
		}
	}
	if whole := printed(func(p *Printer) { p.Refusal(&provider.Refusal{Shortages: manyRacks}) }); strings.Count(whole, " short of mem=64G.") != len(manyRacks) {
		t.Errorf("the whole refusal lacks some racks:\n%s", whole)
	}
}
