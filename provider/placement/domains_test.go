package placement_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/placement"
)

const rack = inventory.KindRack

// unitsBy counts an application's units in each domain of a kind, from the most down.
func unitsBy(plan *provider.Plan, name string, kind inventory.DomainKind) []int {
	counts := map[inventory.Domain]int{}
	for _, u := range plan.Units {
		if u.Application() == name {
			at, _ := layout.FindHost(&plan.Model, u.Host)
			counts[plan.Hosts[at].Domain(kind)]++
		}
	}
	return slices.SortedFunc(maps.Values(counts), func(a, b int) int { return b - a })
}

func wantUnits(t *testing.T, plan *provider.Plan, name string, kind inventory.DomainKind, want ...int) {
	t.Helper()
	if got := unitsBy(plan, name, kind); !slices.Equal(got, want) {
		t.Errorf("%s lies %v over the kind %s, want %v", name, got, kind, want)
	}
}

func only(a provider.ApplicationRequest) request { return request{Applications: apps{a}} }

func TestRacksAreSpreadOverByDefault(t *testing.T) {
	plan := mustPlace(t, inRacks(zoned(plain, 12, 12), 4), only(app("db", 6, "", "")))
	wantUnits(t, plan, "db", rack, 1, 1, 1, 1, 1, 1)
}

// With no machine to spare, only swaps between applications can spread them.
func TestBestIsEvenOnAFullFleet(t *testing.T) {
	for _, c := range []struct{ perZone, perRack, apps int }{{40, 10, 10}, {600, 60, 60}} {
		var r request
		units := 3 * c.perZone / c.apps
		for i := range c.apps {
			r.Applications = append(r.Applications, app(fmt.Sprint("a", i), units, fmt.Sprintf("mem=%dM", i+1), ""))
		}
		plan := mustPlace(t, inRacks(zoned(plain, c.perZone, c.perZone, c.perZone), c.perRack), spreadOver(r, power, provider.SpreadBest))
		for _, a := range r.Applications {
			wantUnits(t, plan, a.Name, rack, slices.Repeat([]int{1}, units)...)
			wantUnits(t, plan, a.Name, power, units/2, units/2)
		}
	}
}

func TestBestTakesALargerMachineButNoGPU(t *testing.T) {
	machines := inRacks(zoned(plain, 9), 3)
	for i := range 3 {
		machines[3+i].Mem = 512 * gib
		machines[6+i].Tags = []string{"gpu"}
	}
	wantUnits(t, mustPlace(t, machines, only(app("db", 3, "", ""))), "db", rack, 2, 1)
	wantUnits(t, mustPlace(t, machines, spreadOver(only(app("db", 3, "", "")), rack, provider.SpreadDistinct)), "db", rack, 1, 1, 1)
}

func TestUnknownRacksCountAsOneForBest(t *testing.T) {
	machines := zoned(plain, 8)
	inRacks(machines[6:], 1)
	wantUnits(t, mustPlace(t, machines, only(app("db", 3, "", ""))), "db", rack, 1, 1, 1)
	refusal := mustRefuse(t, machines, spreadOver(only(app("db", 3, "", "")), rack, provider.SpreadDistinct))
	if c := refusal.Conflict; c == nil || len(c.Policies) != 1 || len(c.Policies[0].Domains) != 2 {
		t.Errorf("got %+v, want a conflict that names the two known racks", c)
	}
}

func TestShortageNamesTheRack(t *testing.T) {
	machines := inRacks(zoned(plain, 6), 2)
	machines[3].Cordoned = true
	refusal := mustRefuse(t, machines, spreadOver(only(app("db", 6, "mem=8G", "")), rack, provider.SpreadEven))
	if got, want := refusal.Shortages[0].Remedies[0].String(), "rack r1 of az1 is 1 machine short of mem=8G"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestKindThatNoMachineHasIsAnError(t *testing.T) {
	_, err := place(inRacks(zoned(plain, 2), 1), spreadOver(only(app("db", 2, "", "")), "powr", provider.SpreadBest))
	if err == nil || errors.Is(err, provider.ErrNoPlacement) || !strings.Contains(err.Error(), "did you mean power") {
		t.Errorf("got %v, want an error with a hint", err)
	}
}

func TestEmptyFleetGivesAnEvenListToBuy(t *testing.T) {
	r := only(app("db", 5, "mem=8G", ""))
	r.Settings.Zones = &[]string{"az1", "az2", "az3"}
	var counts []int
	for _, shortage := range mustRefuse(t, nil, r).Shortages {
		for _, remedy := range shortage.Remedies {
			counts = append(counts, remedy.Count)
		}
	}
	slices.Sort(counts)
	if !slices.Equal(counts, []int{1, 2, 2}) {
		t.Errorf("the zones lack %v machines, want 1, 2 and 2", counts)
	}
}

func onOSDHosts(a provider.ApplicationRequest) provider.ApplicationRequest {
	a.ContainersOn = "osd"
	return a
}

func TestContainersEvenTheLoad(t *testing.T) {
	r := only(app("osd", 6, "", ""))
	for i := range 8 {
		r.Applications = append(r.Applications, onOSDHosts(app(fmt.Sprint("api", i), 3, "mem=4G", "")))
	}
	plan := mustPlace(t, zoned(plain, 2, 2, 2), r)
	onHost := map[string]int{}
	for _, c := range plan.Containers {
		onHost[c.Host]++
	}
	if got := slices.Collect(maps.Values(onHost)); len(got) != 6 || slices.Max(got) != 4 {
		t.Errorf("the hosts have %v containers, want 4 each", onHost)
	}
	for _, a := range r.Applications[1:] {
		wantUnits(t, plan, a.Name, inventory.KindZone, 1, 1, 1)
	}
}

func TestContainersMakeTheirHostTakeALargerMachine(t *testing.T) {
	machines := zoned(plain, 5)
	machines[3].Mem, machines[4].Mem = 64*gib, 512*gib
	plan := mustPlace(t, machines, request{Applications: apps{app("osd", 1, "", ""), onOSDHosts(app("api", 3, "mem=20G", ""))}})
	if got := plan.Hosts[0].Machine; got != machines[3].Name {
		t.Errorf("got %s, want the smallest machine that holds the containers", got)
	}
}

func TestConvergedCloudIsPlaced(t *testing.T) {
	machines, r := convergedCloud(120, 12, 40, 1)
	plan := mustPlace(t, machines, r)
	wantUnits(t, plan, "osd", rack, slices.Repeat([]int{10}, 12)...)
}

func move(fleet *placement.Fleet, model *provider.Model, host, with string) (*provider.Plan, error) {
	draft, err := layout.Vacate(model, provider.ReplaceRequest{Host: host, With: with}, fleet.Has)
	if err != nil {
		return nil, err
	}
	return placement.Place(context.Background(), fleet, model, draft, placement.Options{Moves: true})
}

// holding indexes machines, with a model's instances added, and those that it has as held.
func holding(machines []machine, model *provider.Model) *placement.Fleet {
	fleet := placement.NewFleet(machines)
	holders := map[string]string{}
	machines = slices.Clone(machines)
	for i := range model.Hosts {
		h := &model.Hosts[i]
		holders[h.Machine] = model.Name
		if h.Guest != nil {
			machines = append(machines, fleet.GuestMachine(h))
		}
	}
	return placement.NewFleet(machines).WithHolders(holders)
}

func TestMoveKeepsZoneAndSize(t *testing.T) {
	held := zoned(plain, 2, 2, 2)
	model := &mustPlace(t, held, only(app("db", 6, "", provider.SpreadEven))).Model
	spare := func(name, zone string, mem inventory.Size) machine {
		return machine{Name: name, Zone: zone, Arch: plain.Arch, Cores: plain.Cores, Mem: mem * gib}
	}
	for _, c := range []struct {
		spares       []machine
		want, notice string
	}{
		{[]machine{spare("tiny", "az1", 4), spare("twin", "az1", 32), spare("huge", "az1", 512)}, "twin", ""},
		// The new zone leaves the policy unmet before the move, so that is no reason to go there.
		{[]machine{spare("stray", "lab", 32), spare("twin", "az1", 32)}, "twin", ""},
		{[]machine{spare("tiny", "az1", 4), spare("half", "az1", 16)}, "half", "16G of memory against 32G"},
		{[]machine{spare("tiny", "az1", 4), spare("stray", "lab", 32)}, "stray", "goes to zone lab"},
		{[]machine{spare("tiny", "az1", 4)}, "tiny", "4G of memory against 32G"},
		{[]machine{spare("stray", "lab", 32)}, "stray", "goes to zone lab, and leaves az1"},
	} {
		plan, err := move(holding(slices.Concat(held, c.spares), model), model, "0", "")
		if err != nil {
			t.Fatal(err)
		}
		notices := strings.Join(plan.Notices, "\n")
		if plan.Hosts[0].Machine != c.want || !strings.Contains(notices, c.notice) || c.notice == "" && strings.Contains(notices, "host 0") {
			t.Errorf("got %s with the notices %q, want %s with %q", plan.Hosts[0].Machine, notices, c.want, c.notice)
		}
	}
}

func roomyMembers(count int) []machine {
	members := zoned(plain, count)
	for i := range members {
		members[i].Source, members[i].Capacity = "lab", &inventory.Capacity{Cores: 64, Mem: 64 * gib, Disk: 1000 * gib}
	}
	members[0].Capacity.Mem *= 8
	return members
}

func TestInstancesSpreadOverMembersAndMoveOffThem(t *testing.T) {
	members := roomyMembers(4)
	plan := mustPlace(t, members, only(app("etcd", 3, "mem=4G", "")))
	wantUnits(t, plan, "etcd", inventory.KindMachine, 1, 1, 1)
	fleet := holding(members, &plan.Model)
	for i, h := range plan.Hosts {
		moved, err := move(fleet, &plan.Model, h.ID, "")
		if err != nil || moved.Hosts[i].Guest.Member == h.Guest.Member {
			t.Fatalf("host %s: got %v, or it stayed on %s", h.ID, err, h.Guest.Member)
		}
		wantUnits(t, moved, "etcd", inventory.KindMachine, 1, 1, 1)
	}
	with := plan.Hosts[1].Guest.Member
	if moved, err := move(fleet, &plan.Model, "0", with); err != nil || moved.Hosts[0].Guest.Member != with {
		t.Errorf("got %v, or not the member %s that was asked for", err, with)
	}
}

func TestPolicyOnMembersIsRefusedWhereLXDChooses(t *testing.T) {
	members := roomyMembers(3)
	for i := range members {
		members[i].Capacity.Project = &inventory.Project{Name: "team", ChoosesMember: true}
	}
	mustPlace(t, members, only(app("etcd", 3, "", "")))
	refusal := mustRefuse(t, members, spreadOver(only(app("etcd", 3, "", "")), inventory.KindMachine, provider.SpreadDistinct))
	if got := fmt.Sprint(refusal.Shortages[0].Remedies[0].Nearest); !strings.Contains(got, "leaves the choice of member to LXD") {
		t.Errorf("got %s, want the project named as the cause", got)
	}
}

func TestMembersWithUnknownCoresLackRoomForEveryInstance(t *testing.T) {
	members := roomyMembers(2)
	members[0].Cores, members[1].Cores = 0, 0
	remedy := mustRefuse(t, members, only(app("web", 131, "cores=2", ""))).Shortages[0].Remedies[0]
	if remedy.Count != 131 || len(remedy.RuledOut) != 1 || remedy.RuledOut[0].Unknown != 2 {
		t.Errorf("got %+v, want 131 instances and two members with unknown cores", remedy)
	}
}

// Between requests, machines are given other racks and feeds, so existing units come to break any policy.
func TestGrowingAndMovingAfterRelabelling(t *testing.T) {
	outcomes := map[string]int{}
	for seed := range uint64(worldCount() / 4) {
		r := rand.New(rand.NewPCG(seed, 8))
		e := randomEstate(r)
		plan, err := place(e.machines, e.request())
		if err != nil {
			continue
		}
		for i := range 4 {
			added := e.machines[r.IntN(len(e.machines))]
			added.Name, added.Zone = fmt.Sprint("added", i), pick(r, added.Zone, added.Zone, added.Zone, "az4", "")
			e.machines = append(e.machines, added)
		}
		for i := range e.machines {
			if m := &e.machines[i]; i > 0 && r.IntN(3) == 0 {
				m.Domains = inventory.Domains{rack: pick(r, "r1", "r2", "r4"), power: pick(r, "a", "b")}
				delete(m.Domains, pick(r, rack, power, "", "", "", "", ""))
			}
		}
		model, fleet := &plan.Model, holding(e.machines, &plan.Model)
		req := e.request()
		if again, err := grow(fleet, model, req); err != nil || len(again.Changes) > 0 {
			t.Fatalf("seed %d: a repeat gave %v, or changes\n%s", seed, err, e)
		}
		req.Applications[r.IntN(len(req.Applications))].Units += 1 + r.IntN(2)
		grown, growErr := grow(fleet, model, req)
		moved, moveErr := move(fleet, model, pick(r, model.Hosts...).ID, "")
		for i, next := range []*provider.Plan{grown, moved} {
			err := []error{growErr, moveErr}[i]
			if err == nil {
				err = placement.Check(fleet, model, &next.Model, nil)
				outcomes[fmt.Sprint("placed with unmet ", len(next.Unmet) > 0)]++
			}
			if err != nil && !errors.Is(err, provider.ErrNoPlacement) {
				t.Fatalf("seed %d, request %d: %v\n%s", seed, i, err, e)
			}
		}
	}
	if outcomes["placed with unmet true"] == 0 || outcomes["placed with unmet false"] == 0 {
		t.Errorf("the outcomes are lopsided: %v", outcomes)
	}
}

// relabelled puts all but the last of some machines in one rack.
func relabelled(machines []machine) []machine {
	machines = slices.Clone(machines)
	for i := range machines[:len(machines)-1] {
		machines[i].Domains = inventory.Domains{rack: "r0"}
	}
	return machines
}

func TestNewUnitsMendABrokenSpreadBeforeAnythingElse(t *testing.T) {
	for _, spread := range []provider.Spread{provider.SpreadDistinct, provider.SpreadEven} {
		machines := inRacks(zoned(plain, 7), 1)
		machines[6].Tags = []string{"gpu"}
		db := spreadOver(only(app("db", 4, "", "")), rack, spread)
		model := &mustPlace(t, machines, db).Model
		db.Applications[0].Units++
		db.Applications = append(db.Applications, app("cache", 2, "", ""))
		plan, err := grow(holding(relabelled(machines), model), model, db)
		if err != nil {
			t.Fatal(err)
		}
		wantUnits(t, plan, "db", rack, 4, 1)
		if len(plan.Unmet) != 1 || !strings.Contains(strings.Join(plan.Notices, " "), "does not meet rack-spread") {
			t.Errorf("%s: got %v and %q, want it listed and noticed", spread, plan.Unmet, plan.Notices)
		}
	}
}

func TestMultipleThatBlocksEvenRacksRefusesNoGrowth(t *testing.T) {
	db := spreadOver(only(app("db", 4, "", "")), rack, provider.SpreadEven)
	db.Applications[0].Multiple = 2
	model := &mustPlace(t, inRacks(zoned(plain, 4, 4), 4), db).Model
	db.Applications[0].Units = 6
	if _, err := grow(holding(inRacks(zoned(plain, 8, 8), 4), model), model, db); err != nil {
		t.Error(err)
	}
}

func TestRacksInTheDefaultZoneServeAnEvenSpread(t *testing.T) {
	machines := inRacks(zoned(plain, 2, 1), 1)
	machines[0].Zone, machines[1].Zone, machines[2].Cordoned = "", "", true
	wantUnits(t, mustPlace(t, machines, spreadOver(only(app("db", 2, "", "")), rack, provider.SpreadEven)), "db", rack, 1, 1)
}

// The machines hold 32 of these 33 containers, unless two of the smallest share one. Their total memory would fit.
func TestContainersThatNoPackingFitsAreRefused(t *testing.T) {
	machines := zoned(plain, 4, 4, 4)
	for i := range machines {
		machines[i].Mem = inventory.Size([]int{128, 128, 96}[i%3]) * gib
	}
	r := only(app("osd", len(machines), "", ""))
	for i, units := range []int{3, 3, 5, 3, 3, 3, 5, 5} {
		mem := "mem=36G"
		if i < 3 {
			mem = "mem=44G"
		}
		r.Applications = append(r.Applications, onOSDHosts(app(fmt.Sprint("api", i), units, mem, "")))
	}
	small := onOSDHosts(app("small", 3, "mem=28G", ""))
	r.Applications = append(r.Applications, small)
	mustPlace(t, machines, r)

	r.Applications[len(r.Applications)-1].Spreads = map[inventory.DomainKind]provider.Spread{inventory.KindMachine: provider.SpreadDistinct}
	r.SearchLimit = 10_000_000 // too few for the exact search
	refusal := mustRefuse(t, machines, r)
	if refusal.Conflict == nil || len(refusal.Conflict.Policies) != 10 {
		t.Errorf("got %+v, want each containers-on and the one spread", refusal.Conflict)
	}
	listsDomains := func(p provider.Policy) bool { return len(p.Domains) == len(machines) }
	if refusal.Conflict != nil && !slices.ContainsFunc(refusal.Conflict.Policies, listsDomains) {
		t.Errorf("got %+v, want the spread to list the machines that are open to it", refusal.Conflict)
	}
}

func TestContainersKeepTheirMemoryAfterPlanning(t *testing.T) {
	machines := zoned(plain, 2, 1)
	machines[0].Mem, machines[2].Mem = 64*gib, 64*gib
	plan := mustPlace(t, machines[:2], request{Applications: apps{app("osd", 1, "", ""), onOSDHosts(app("api", 3, "mem=16G", ""))}})
	if moved, err := move(holding(machines, &plan.Model), &plan.Model, "0", ""); err != nil || moved.Hosts[0].Machine != machines[2].Name {
		t.Errorf("got %v, or a machine that is too small for the containers", err)
	}
	shrunk := slices.Clone(machines)
	shrunk[0].Mem = 32 * gib
	if placement.Check(placement.NewFleet(shrunk), &provider.Model{Name: "test"}, &plan.Model, nil) == nil {
		t.Error("a plan passes its check though its machine has shrunk")
	}
}

func TestContainersAvoidACordonedMember(t *testing.T) {
	members := roomyMembers(2)
	r := only(app("osd", 2, "mem=8G", ""))
	model := &mustPlace(t, members, r).Model
	members[0].Cordoned = true
	r.Applications = append(r.Applications, onOSDHosts(app("api", 2, "", "")))
	plan, err := grow(holding(members, model), model, r)
	if err != nil {
		t.Fatal(err)
	}
	wantUnits(t, plan, "api", inventory.KindMachine, 2)
}
