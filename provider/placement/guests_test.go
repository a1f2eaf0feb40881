package placement_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/placement"
)

func member(name, zone string, mem inventory.Size) machine {
	return machine{Name: name, Zone: zone, Source: "lab", Cores: 4, Capacity: &inventory.Capacity{Cores: 64, Mem: mem * gib, Disk: 1024 * gib}}
}

func TestGuests(t *testing.T) {
	members := []machine{member("a", "az1", 8), member("b", "az2", 8), with(member("c", "az2", 99), func(m *machine) { m.Unavailable = "offline" })}
	plan := mustPlace(t, members, request{Applications: apps{app("db", 2, "mem=6G", distinct), app("web", 4, "", best)}})
	want := provider.Guest{Member: "b", Type: provider.LXD, Cores: 1, Mem: 6 * gib, RootDisk: 4 * gib}
	if h := plan.Hosts[1]; *h.Guest != want || h.Machine != "berth-test-1" || h.Zone != "az2" || h.Source != "lab" {
		t.Errorf("got %+v, %+v", h, h.Guest)
	}
	for want, c := range map[string]struct {
		more    []machine
		request request
	}{
		"az1 lacks room for 1 instance of cores=1 mem=6G root-disk=4G": {
			[]machine{{Name: "old", Source: "lab", Zone: "az1", Member: "a", Mem: 3 * gib}}, request{Applications: apps{app("db", 2, "mem=6G", distinct)}},
		},
		"the fleet lacks room for 1 instance of cores=1 mem=1G root-disk=4G":           {nil, request{Applications: apps{app("db", 2, "mem=6G", best), app("web", 5, "", best)}}},
		"the fleet lacks room for 3 instances of cores=1 mem=6G root-disk=4G":          {nil, request{Applications: apps{app("db", 5, "mem=6G", best)}}},
		"the fleet lacks room for up to 4 instances of cores=1 mem=1G root-disk=4G":    {nil, request{Applications: apps{app("db", 2, "mem=6G", best), app("web", 8, "", best)}}},
		"the fleet lacks room for 1 instance of cores=1 mem=1G root-disk=4G guests=vm": {nil, request{Applications: apps{app("a", 1, "virt-type=virtual-machine", best)}}},
	} {
		if got := mustRefuse(t, slices.Concat(members, c.more), c.request).Shortages[0].Remedies[0].String(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestCapacityIsUsedOnlyAloneOrByName(t *testing.T) {
	machines := append(zoned(plain, 2, 2), member("a", "rack9", 8))
	r := request{Applications: apps{app("a", 4, "", even)}}
	if counts, _ := spreadOf(mustPlace(t, machines, r), "a"); counts != "2/2" {
		t.Errorf("on machines, got %s", counts)
	}
	r.Settings.Source = new("lab")
	if plan := mustPlace(t, machines, r); plan.Hosts[3].Guest.Member != "a" {
		t.Errorf("on the source, got %+v", plan.Hosts)
	}
}

func TestPackingAgainstBruteForce(t *testing.T) {
	placed, exact := 0, 0
	for seed := range uint64(worldCount() / 4) {
		r := rand.New(rand.NewPCG(seed, 4))
		var members []machine
		for i := range 1 + r.IntN(4) {
			members = append(members, member(fmt.Sprint("m", i), fmt.Sprint("az", i%2), inventory.Size(4+r.IntN(10))))
		}
		var req request
		for i := range 1 + r.IntN(3) {
			req.Applications = append(req.Applications, app(fmt.Sprint("a", i), 1+r.IntN(3), fmt.Sprintf("mem=%dG", 1+r.IntN(6)), pick(r, best, even, none)))
		}
		_, err := place(members, req)
		refusal, refused := errors.AsType[*provider.Refusal](err)
		if want := packs(members, req.Applications, 0); want != (err == nil) || !want && (!refused || len(refusal.Shortages[0].Remedies) == 0) {
			t.Fatalf("seed %d: got %v, but packs is %v", seed, err, want)
		}
		if err == nil {
			placed++
			continue
		}
		missing := 0
		for _, shortage := range refusal.Shortages {
			missing += shortage.Missing
		}
		isBound := refusal.Shortages[0].Remedies[0].UpperBound
		if !packs(members, req.Applications, missing) || !isBound && packs(members, req.Applications, missing-1) {
			t.Fatalf("seed %d: the count of %v is wrong", seed, refusal.Shortages)
		}
		if !isBound && missing > 1 {
			exact++
		}
	}
	if placed < worldCount()/16 || placed > worldCount()*3/16 || exact < worldCount()/100 {
		t.Errorf("%d were placed, and %d counts above one are exact: the generator has gone stale", placed, exact)
	}
}

// packs tries every member for every unit, and lets so many take no room. Member i is in zone i%2.
func packs(members []machine, list apps, excused int) bool {
	used := make([]uint64, len(members))
	var try func(app, unit, lead int) bool // lead is the units in the first zone, less those in the second
	try = func(app, unit, lead int) bool {
		if app == len(list) {
			return true
		}
		if a := list[app]; unit == a.Units {
			return (a.Spread != even || len(members) == 1 || lead*lead <= 1) && try(app+1, 0, 0)
		}
		mem := list[app].Constraints.Terms()[0].Number
		for i, m := range members {
			used[i] += mem
			if used[i] <= uint64(m.Capacity.Mem) && try(app, unit+1, lead+1-2*(i%2)) {
				return true
			}
			used[i] -= mem
			excused--
			if excused >= 0 && try(app, unit+1, lead+1-2*(i%2)) {
				return true
			}
			excused++
		}
		return false
	}
	return try(0, 0, 0)
}

func TestBoundsAndChoicesSizeTheGuest(t *testing.T) {
	plan := mustPlace(t, []machine{member("a", "az1", 64)}, request{Applications: apps{app("a", 1, "max-cores=2 mem=3G mem-in=2G,8G,4G max-root-disk=2G", best)}})
	if g := plan.Hosts[0].Guest; g.Cores != 1 || g.Mem != 4*gib || g.RootDisk != 2*gib {
		t.Errorf("got %+v", g)
	}
}

func TestNoticesSayWhoActsOnAnInstanceKey(t *testing.T) {
	for _, c := range []struct {
		deployer        provider.Deployer
		wants, to, says string
	}{
		{provider.DeployerBerth, "image-id=tiny", "lxd:new", "[]"},
		{provider.DeployerBerth, "image-id=tiny", "new", "is not honoured"},
		{provider.DeployerJuju, "image-id=tiny", "new", "is left to Juju"},
		{provider.DeployerJuju, "root-disk-source=fast", "lxd:new", "is left to Juju"},
		{provider.DeployerJuju, "root-disk-source=fast", "new", "is not honoured"},
	} {
		plan := mustPlace(t, zoned(plain, 1), request{Deployer: c.deployer, Applications: apps{app("a", 1, c.wants, best, c.to)}})
		for _, notices := range [][]string{plan.Notices, placement.IgnoredConstraints(&plan.Model)} {
			if !strings.Contains(fmt.Sprint(notices), c.says) {
				t.Errorf("%+v: got %q", c, notices)
			}
		}
	}
}

func TestOnlyAnImageThatReachesMAASReplacesThatOfTheBase(t *testing.T) {
	fleet := []machine{{Name: "n", Install: &inventory.Install{Images: []string{"ubuntu@22.04"}}}}
	for _, c := range []struct {
		deployer           provider.Deployer
		ofModel, ofApp, to string
		placed             bool
	}{
		{provider.DeployerJuju, "", "image-id=mine", "new", true},
		{provider.DeployerJuju, "image-id=mine", "", "new", false},
		{provider.DeployerJuju, "", "image-id=mine", "lxd:new", false},
		{provider.DeployerBerth, "", "image-id=mine", "new", false},
	} {
		r := request{Deployer: c.deployer, Base: "ubuntu@24.04", Applications: apps{app("a", 1, c.ofApp, best, c.to)}}
		r.Settings.Constraints = new(constraints.MustParse(c.ofModel))
		if _, err := place(fleet, r); (err == nil) != c.placed || err != nil && !errors.Is(err, provider.ErrNoPlacement) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
