package placement_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/health"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/placement"
)

const (
	best, even, distinct, none = provider.SpreadBest, provider.SpreadEven, provider.SpreadDistinct, provider.SpreadNone
)

func with[T any](value T, change func(*T)) T {
	change(&value)
	return value
}

// TestChoice gives one host a choice of machines. want is the one it must get, or "" for a refusal.
func TestChoice(t *testing.T) {
	type appRequest = provider.ApplicationRequest
	one := func(wants string) appRequest { return app("a", 1, wants, "") }
	bound := with(one(""), func(a *appRequest) { a.Bindings = map[string]string{"": "oam", "db": "alpha"} })
	disks := func(pool string) appRequest {
		return with(one(""), func(a *appRequest) {
			a.Storage = map[string]provider.Storage{"osd": {Pool: pool, Count: 2, Size: 100 * gib}}
		})
	}
	for name, c := range map[string]struct {
		app      appRequest
		machines []machine
		want     string
	}{
		"numbers are inclusive": {one("arch=amd64 cpu=1.0 mem=8192"), []machine{{Name: "x", Arch: "amd64", Cores: 1, Mem: 8192}}, "x"},
		"one MiB short":         {one("mem=8193"), []machine{{Name: "x", Mem: 8192}}, ""},
		"unknown is not enough": {one("mem=1G"), []machine{{Name: "x"}}, ""},
		"the smallest":          {one("cores=2"), []machine{{Name: "a", Cores: 8, Mem: gib}, {Name: "b", Cores: 1, Mem: gib}, {Name: "c", Cores: 2, Mem: gib}}, "c"},
		"in any zone":           {one(""), []machine{{Name: "a", Cores: 8, Mem: gib, Zone: "az1"}, {Name: "b", Cores: 1, Mem: gib, Zone: "az2"}}, "b"},
		"a GPU is spared":       {one(""), []machine{{Name: "a", Cores: 1, Mem: gib, Tags: []string{"gpu"}}, {Name: "b", Cores: 8, Mem: gib}}, "b"},
		"a rare tag is spared": {one(""), []machine{
			{Name: "a", Tags: []string{"nvme"}}, {Name: "b", Tags: []string{"ssd"}}, {Name: "c", Tags: []string{"ssd"}},
		}, "b"},
		"a forbidden tag":       {one("tags=^old"), []machine{{Name: "a"}, {Name: "0", Tags: []string{"OLD"}}}, "a"},
		"forbidden but unknown": {one("spaces=^dmz"), []machine{{Name: "a"}}, ""},
		"the commonest arch":    {one(""), []machine{{Name: "a", Arch: "amd64"}, {Name: "b", Arch: "s390x"}, {Name: "c", Arch: "s390x"}}, "b"},
		"a name beats it":       {one("maas-name=a"), []machine{{Name: "a", Arch: "amd64"}, {Name: "b", Arch: "s390x"}, {Name: "c", Arch: "s390x"}}, "a"},
		"pool and platform":     {one("pool=lab platform=lpar"), []machine{{Name: "a", Pool: "lab"}, {Name: "b", Pool: "lab", Platform: "lpar"}}, "b"},
		"only free machines":    {one(""), []machine{{Name: "a", InUse: "Juju"}, {Name: "b", Cordoned: true}, {Name: "c", Unavailable: "broken"}}, ""},
		"a binding":             {bound, []machine{{Name: "a"}, {Name: "b", Spaces: []string{"dmz"}}, {Name: "c", Spaces: []string{"oam"}}}, "c"},
		"a source of no spaces": {bound, []machine{{Name: "a", Source: "maas", Spaces: []string{"dmz"}}, {Name: "b"}}, "b"},
		"another base": {with(one(""), func(a *appRequest) { a.Base = "noble" }),
			[]machine{{Name: "a", Base: "ubuntu@22.04"}, {Name: "b", Base: "ubuntu@24.04"}}, "b"},
		"spare disks":   {disks("maas"), []machine{{Name: "a", Disks: []inventory.Size{gib, 200 * gib}}, {Name: "b", Disks: []inventory.Size{100 * gib, 100 * gib}}}, "b"},
		"unknown disks": {disks("maas"), []machine{{Name: "a"}}, "a"},
		"loop devices":  {disks("loop"), []machine{{Name: "a", Disks: []inventory.Size{}}}, "a"},
		"a profile": {with(app("a", 1, "", "", "lxd:new"), func(a *appRequest) { a.Profiles = []string{"kvm"} }),
			[]machine{{Name: "a", Features: []string{}}, {Name: "b", Features: []string{"kvm"}}}, "b"},
	} {
		t.Run(name, func(t *testing.T) {
			plan, err := place(c.machines, request{Applications: apps{c.app}})
			if c.want == "" && !errors.Is(err, provider.ErrNoPlacement) || c.want != "" && (err != nil || plan.Hosts[0].Machine != c.want) {
				t.Errorf("got %+v, %v, want %q", plan, err, c.want)
			}
		})
	}
}

func TestWhatAHostMustMeet(t *testing.T) {
	model := provider.SettingsChange{Constraints: new(constraints.MustParse("cores=4 mem=16G"))}
	for want, r := range map[string]request{
		"cores=2 mem=8G tags=a,b": {Hosts: hosts("cores=2 tags=a"), Applications: apps{app("x", 1, "mem=8G tags=b", "", "0")}},
		"mem=8G":                  {Hosts: hosts(""), Applications: apps{app("x", 2, "mem=8G tags=b", none, "lxd:0", "lxd:0")}},
		"mem=16G":                 {Hosts: hosts("mem=4G"), Applications: apps{app("x", 2, "mem=8G", none, "kvm:0", "kvm:0")}},
		"mem=8G tags=b":           {Applications: apps{app("x", 1, "mem=8G tags=b", "", "lxd:new")}},
		"cores=4 mem=2G":          {Settings: model, Applications: apps{app("x", 1, "mem=2G", "")}},
		"cores=4":                 {Settings: model, Applications: apps{app("x", 1, "mem=", "")}},
	} {
		if got := mustRefuse(t, nil, r).Shortages[0].Remedies[0].Constraints; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestSpread(t *testing.T) {
	unzoned := machine{Name: "unzoned", Cores: 1, Mem: gib, Zone: "default"}
	threes := func(a provider.ApplicationRequest) provider.ApplicationRequest {
		a.Multiple = 3
		return a
	}
	for name, c := range map[string]struct {
		machines []machine
		request  request
		counts   string
		cause    provider.Cause
	}{
		"even":          {append(zoned(plain, 9, 5, 7), unzoned), request{Applications: apps{app("a", 15, "", even)}}, "5/5/5", ""},
		"model's zones": {zoned(plain, 9, 9, 9), request{Settings: provider.SettingsChange{Zones: &[]string{"AZ1", "az3"}}, Applications: apps{app("a", 4, "", even)}}, "2/2", ""},
		"short zone":    {append(zoned(plain, 9, 1, 9), unzoned), request{Applications: apps{app("a", 9, "", best)}}, "4/1/4", provider.CauseMachines},
		"last resort":   {append(zoned(plain, 1, 1), unzoned), request{Applications: apps{app("a", 3, "", best)}}, "1/1", provider.CauseMachines},
		"multiple":      {zoned(plain, 2, 9, 9), request{Applications: apps{threes(app("a", 6, "", best))}}, "0/3/3", provider.CauseMultiple},
		"tied":          {zoned(plain, 9, 9), request{Applications: apps{app("a", 2, "", best, "zone:az2")}}, "0/2", provider.CauseHosts},
		"pulled": {zoned(plain, 9, 9), request{Hosts: hosts("", "", ""), Applications: apps{
			app("a", 2, "", best, "0", "1"), app("b", 2, "", distinct, "lxd:0", "lxd:2"), app("c", 2, "", distinct, "lxd:1", "lxd:2"),
		}}, "2/0", provider.CausePolicies},
	} {
		t.Run(name, func(t *testing.T) {
			counts, cause := spreadOf(mustPlace(t, c.machines, c.request), "a")
			if counts != c.counts && (name != "pulled" || counts != "0/2") || cause != c.cause {
				t.Errorf("got %s for %q, want %s for %q", counts, cause, c.counts, c.cause)
			}
		})
	}
}

func TestGrowthImprovesAnUnattainablePolicy(t *testing.T) {
	fleet := placement.NewFleet(zoned(plain, 9, 9, 9))
	for name, c := range map[string]struct {
		first, then provider.ApplicationRequest
		counts      string
	}{
		"even":     {app("a", 4, "", best, "zone:az1"), app("a", 6, "", even), "4/1/1"},
		"distinct": {app("a", 2, "", best, "zone:az2"), app("a", 4, "", distinct), "1/2/1"},
		"multiple": {app("a", 3, "", none, "zone:az1", "zone:az3"), with(app("a", 4, "", none), func(a *provider.ApplicationRequest) { a.Multiple = 3 }), "1/0/3"},
	} {
		before, err := grow(fleet, &provider.Model{}, request{Applications: apps{c.first}})
		if err != nil {
			t.Fatal(err)
		}
		plan, err := grow(fleet, &before.Model, request{Applications: apps{c.then}})
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		counts, cause := spreadOf(plan, "a")
		if counts != c.counts || cause != provider.CauseExisting || !strings.Contains(strings.Join(plan.Notices, ""), "as close to the policy") {
			t.Errorf("%s: got %s for %q with %q, want %s", name, counts, cause, plan.Notices, c.counts)
		}
		if !slices.Equal(plan.Units[:len(before.Units)], before.Units) {
			t.Errorf("%s: units moved", name)
		}
	}
}

func TestShortageNamesZoneDemandAndNearestMiss(t *testing.T) {
	big := with(plain, func(m *machine) { m.Mem, m.Tags = 64*gib, []string{"nvme"} })
	machines := append(zoned(big, 5, 4, 5),
		machine{Name: "node16", Zone: "az2", Mem: 8 * gib, Tags: big.Tags}, machine{Name: "node17", Zone: "az2", Mem: 32 * gib, Tags: big.Tags})
	shortages := mustRefuse(t, machines, request{Applications: apps{app("osd", 15, "mem=64G tags=nvme", even)}}).Shortages
	s, remedy := shortages[0], shortages[0].Remedies[0]
	if len(shortages) != 1 || remedy.String() != "az2 is 1 machine short of mem=64G tags=nvme" || s.Machines != 4 || len(s.Demands[0].Units) != 5 ||
		s.Policies[0].Application != "osd" || remedy.RuledOut[0] != (provider.RuledOut{Constraint: "mem=64G", Machines: 2}) ||
		remedy.Nearest[0].Machine != "node17" || remedy.Nearest[0].Misses[0].Has != "32G" {
		t.Errorf("got %#v", shortages)
	}
}

func TestShortageAsksForTheLeastMachine(t *testing.T) {
	gpu := with(plain, func(m *machine) { m.Name, m.Tags = "g", []string{"gpu"} })
	r := request{Applications: apps{app("flexible", 50, "", best), app("picky", 50, "tags=gpu", best)}}
	mustPlace(t, append(zoned(gpu, 50), zoned(plain, 50)...), r)
	if got := mustRefuse(t, append(zoned(gpu, 50), zoned(plain, 49)...), r).Error(); !strings.HasSuffix(got, "the fleet is 1 machine short") {
		t.Errorf("got %q", got)
	}
}

func TestConflictIsSmallest(t *testing.T) {
	r := request{Hosts: hosts("", "", "", "", "", "", "", "")}
	// In two zones, any ring of an odd number of pairs is a conflict. Five is minimal, and three is smallest.
	for i, pair := range []string{"0 1", "1 2", "2 3", "3 4", "4 0", "5 6", "6 7", "7 5"} {
		r.Applications = append(r.Applications, app(string(rune('a'+i)), 2, "", distinct, strings.Fields(pair)...))
	}
	if got := mustRefuse(t, zoned(plain, 9, 9), r).Conflict.Policies; len(got) != 3 || got[0].Application != "f" {
		t.Errorf("got %v", got)
	}
}

func TestClashes(t *testing.T) {
	for want, r := range map[string]request{
		"arch=amd64 arch=arm64":     {Hosts: hosts("arch=amd64"), Applications: apps{app("a", 1, "arch=arm64", "", "lxd:0")}},
		"zones=az1 zones=az2":       {Applications: apps{app("a", 1, "zones=az2", "", "zone:az1")}},
		"tags=x tags=^x":            {Hosts: hosts("tags=x"), Applications: apps{app("a", 1, "tags=^x", "", "0")}},
		"zones=az9 zones=az1,az2":   {Applications: apps{app("a", 1, "zones=az9", "")}},
		"base=centos@9 base=rhel@9": {Hosts: []provider.HostSpec{{Key: "0", Base: "centos@9"}}, Applications: apps{with(app("a", 1, "", "", "0"), func(a *provider.ApplicationRequest) { a.Base = "rhel@9" })}},
	} {
		if asks := mustRefuse(t, zoned(plain, 1, 1), r).Clashes[0].Asks; asks[0].Constraint+" "+asks[1].Constraint != want {
			t.Errorf("got %v, want %s", asks, want)
		}
	}
}

func TestMappedMachines(t *testing.T) {
	machines := []machine{{Name: "small", Mem: gib}, {Name: "unknown"}, {Name: "used", Mem: 8 * gib, InUse: "Juju"}, {Name: "broken", Unavailable: "broken"}}
	onto := func(name string) request {
		return request{Hosts: hosts("mem=8G"), Applications: apps{app("a", 1, "", "", "0")}, MapMachines: provider.MachineMap{Pairs: map[string]string{"0": name}}}
	}
	for name, want := range map[string]provider.Miss{"small": {Constraint: "mem=8G", Has: "1G"}, "broken": {Constraint: provider.Free, Has: "down: broken"}} {
		if got := mustRefuse(t, machines, onto(name)).Unfit[0].Misses; !slices.Equal(got, []provider.Miss{want}) {
			t.Errorf("%s: got %v", name, got)
		}
	}
	for name, want := range map[string]string{"UNKNOWN": "unknown whether it meets mem=8G", "used": "though it is in use"} {
		if plan := mustPlace(t, machines, onto(name)); plan.Hosts[0].Machine != strings.ToLower(name) || !strings.Contains(plan.Notices[0], want) {
			t.Errorf("%s: got %v, %q", name, plan.Hosts, plan.Notices)
		}
	}
}

func TestIgnoredConstraintsAreNamed(t *testing.T) {
	plan := mustPlace(t, zoned(plain, 1), request{Hosts: hosts("cpu-power=100 zones=az1,az11"), Applications: apps{app("a", 1, "tags=x", "", "lxd:0")}})
	for i, want := range []string{"cpu-power=100", "tags=x", "az11"} {
		if len(plan.Notices) != 3 || !strings.Contains(plan.Notices[i], want) {
			t.Fatalf("got %q", plan.Notices)
		}
	}
}

func TestSearchLimitIsNotARefusal(t *testing.T) {
	machines, r := cloud{hosts: 60, zones: 3, apps: 40, units: 3, spread: distinct}.build(1)
	r.SearchLimit = 10
	if _, err := place(machines, r); !errors.Is(err, provider.ErrSearchLimit) || errors.Is(err, provider.ErrNoPlacement) {
		t.Errorf("got %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	empty := &provider.Model{}
	if _, err := placement.Place(ctx, placement.NewFleet(machines), empty, &layout.Draft{Model: empty}, placement.Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestCheckCatchesBadPlans(t *testing.T) {
	machines := append(zoned(plain, 2, 2), machine{Name: "tiny", Zone: "az1", Mem: gib})
	fleet, plan := placement.NewFleet(machines), mustPlace(t, machines, request{Applications: apps{app("a", 2, "mem=8G", distinct)}})
	onto := func(name, zone string) func(*provider.Model) {
		return func(m *provider.Model) { m.Hosts[1].Machine, m.Hosts[1].Zone = name, zone }
	}
	for want, corrupt := range map[string]func(*provider.Model){
		"are both on":       onto("m1-0", "az1"),
		"against mem=8G":    onto("tiny", "az1"),
		"zone-spread":       onto("m1-1", "az1"),
		"is now in zone":    onto("m2-0", "az1"),
		"has no machine":    onto("gone", "az2"),
		"which the model l": func(m *provider.Model) { m.Units[0].Host = "9" },
	} {
		model := plan.Clone()
		corrupt(model)
		if err := placement.Check(fleet, &provider.Model{}, model, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if err := placement.Check(fleet, &provider.Model{}, &plan.Model, nil); err != nil {
		t.Error(err)
	}
	if err := placement.Check(fleet.WithHolders(map[string]string{"m1-0": "other"}), &provider.Model{}, &plan.Model, nil); err == nil {
		t.Error("a machine that another model holds passed")
	}
}

func TestAudit(t *testing.T) {
	machines := zoned(plain, 2, 1, 1)
	plan := mustPlace(t, machines, request{Hosts: hosts("zones=az1 mem=32G", "zones=az1", "zones=az2", "zones=az3"), Applications: apps{
		app("all", 2, "", none, "0", "lxd:0"), app("most", 3, "", none, "0", "1", "2"), app("safe", 3, "", none, "1", "2", "3"),
	}})
	machines = slices.Clone(machines)
	machines[slices.IndexFunc(machines, func(m machine) bool { return m.Name == plan.Hosts[0].Machine })].Mem = 16 * gib
	status := placement.Audit(placement.NewFleet(machines), &plan.Model)
	health.Judge(status, health.Reports{Machines: placement.NewFleet(machines).MachinesOf})
	want := []provider.Risk{
		{Application: "all", Zone: "az1", Loses: provider.LossAll, Lost: 2, Units: 2},
		{Application: "all", Host: "0", Loses: provider.LossAll, Lost: 2, Units: 2},
		{Application: "most", Zone: "az1", Loses: provider.LossMajority, Lost: 2, Units: 3},
	}
	if !slices.Equal(status.Risks, want) || len(status.Problems) != 1 || status.Problems[0].Has != "16G" {
		t.Errorf("got %+v and %+v", status.Risks, status.Problems)
	}
}

func TestTooManyZonesForSoManyApplications(t *testing.T) {
	_, err := place(zoned(plain, slices.Repeat([]int{1}, 2000)...), manyApps(501, 1, best, 1))
	if err == nil || !strings.Contains(err.Error(), "over the limit of 1000000") {
		t.Errorf("got %v", err)
	}
}

func TestNoMachinesIsAShortageWhateverThePolicy(t *testing.T) {
	if r := mustRefuse(t, nil, request{Applications: apps{app("a", 3, "", distinct)}}); r.Conflict != nil || r.Shortages[0].Missing != 3 {
		t.Errorf("got %#v", r)
	}
}
