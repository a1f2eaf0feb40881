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

// withZone adds a zone that is like the first machine's.
func withZone(machines []machine, share int) []machine {
	grown := slices.Clone(machines)
	for i, m := range machines {
		if m.Zone == machines[0].Zone && i%100 < share {
			m.Name, m.Zone = "new-"+m.Name, "new"
			grown = append(grown, m)
		}
	}
	return grown
}

func everyHost(model *provider.Model) placement.Departure {
	return departureOf(model, func(int) bool { return true })
}

// varied gives each machine a memory of its own, as probes do.
func varied(machines []machine) []machine {
	r := rand.New(rand.NewPCG(1, 23))
	for i := range machines {
		machines[i].Mem += inventory.Size(r.IntN(16 * 1024))
	}
	return machines
}

func manyApplications(count, units int, wants string) (r request) {
	for i := range count {
		r.Applications = append(r.Applications, app(fmt.Sprintf("a%dx", i), units, wants, ""))
	}
	return r
}

// BenchmarkRebalance adds a zone to a cloud that berth has placed.
func BenchmarkRebalance(b *testing.B) {
	converged, convergedRequest := convergedCloud(120, 12, 40, 1)
	for _, c := range []struct {
		name     string
		machines []machine
		request  request
		share    int // the new zone's size, in percent of another's
	}{
		{"storage", inRacks(zoned(plain, 240, 240, 240), 40), only(app("osd", 600, "", provider.SpreadEven)), 100},
		{"storage-varied", varied(inRacks(zoned(plain, 240, 240, 240), 40)), only(app("osd", 600, "", "")), 100},
		{"storage-few", inRacks(zoned(plain, 240, 240, 240), 40), only(app("osd", 600, "", "")), 30},
		{"converged", converged, convergedRequest, 100},
		{"dedicated", inRacks(zoned(plain, 1500, 1500, 1500), 40), manyApplications(400, 10, ""), 100},
		{"dedicated-few", inRacks(zoned(plain, 1500, 1500, 1500), 40), manyApplications(400, 10, ""), 20},
	} {
		b.Run(c.name, func(b *testing.B) {
			model := &mustPlace(b, c.machines, c.request).Model
			fleet := holding(withZone(c.machines, c.share), model)
			for b.Loop() {
				moved, fewest, err := placement.Rebalance(b.Context(), fleet, everyHost(model), placement.MoveOptions{})
				if err != nil {
					b.Fatal(err)
				}
				b.ReportMetric(float64(len(moved.Moves)), "moves")
				b.ReportMetric(map[bool]float64{true: 1}[fewest], "proved")
			}
		})
	}
}

// tightCluster has four models with instances on a first member. They fit the others with so many GiB to spare in all,
// which may be negative.
func tightCluster(members, spare int, seed uint64) ([]machine, []*provider.Model) {
	machines, models := roomyMembers(1+members), make([]*provider.Model, 4)
	for i := range models {
		models[i] = &provider.Model{Name: fmt.Sprint("model", i)}
	}
	bare, r := placement.NewFleet(slices.Clone(machines)), rand.New(rand.NewPCG(seed, 24))
	for i := 1; i <= members; i++ {
		room := &inventory.Capacity{Disk: 1000 * gib}
		for range 3 {
			model, g := pick(r, models...), &provider.Guest{Member: machines[0].Name, Type: provider.LXD, Cores: pick(r, 1, 2, 4, 8), Mem: inventory.Size(pick(r, 3, 5, 8, 11, 16, 23)) * gib}
			h := provider.Host{ID: fmt.Sprint(len(model.Hosts)), Machine: fmt.Sprint(model.Name, "-", len(model.Hosts)), Guest: g}
			model.Hosts, machines = append(model.Hosts, h), append(machines, bare.GuestMachine(&h))
			room.Cores, room.Mem = room.Cores+g.Cores+1, room.Mem+g.Mem
		}
		machines[i].Capacity = room
	}
	machines[1].Capacity.Mem = inventory.Size(int(machines[1].Capacity.Mem) + spare*int(gib))
	return machines, models
}

// draining cordons some machines, and lists the hosts on them.
func draining(machines []machine, models []*provider.Model, drained func(*machine) bool) (*placement.Fleet, []placement.Departure) {
	machines, holders, leaves := slices.Clone(machines), map[string]string{}, map[string]bool{}
	for i := range machines {
		m := &machines[i]
		m.Cordoned = m.Member == "" && drained(m)
		leaves[m.Name] = m.Cordoned
	}
	var departures []placement.Departure
	for _, model := range models {
		for _, h := range model.Hosts {
			holders[h.Machine] = model.Name
		}
		departures = append(departures, departureOf(model, func(host int) bool { return leaves[model.Hosts[host].Domain(inventory.KindMachine).Name] }))
	}
	return placement.NewFleet(machines).WithHolders(holders), departures
}

func TestDrainFillsMembersExactly(t *testing.T) {
	machines, models := tightCluster(20, 0, 1)
	fleet, departures := draining(machines, models, func(m *machine) bool { return m.Name == machines[0].Name })
	if _, err := placement.Drain(t.Context(), fleet, departures, placement.MoveOptions{}); err != nil {
		t.Error(err)
	}
	if _, err := placement.Drain(t.Context(), fleet, departures, placement.MoveOptions{SearchLimit: 1}); !errors.Is(err, provider.ErrSearchLimit) {
		t.Errorf("got %v, want the search limit", err)
	}
}

// BenchmarkDrain reports -1 moves for a refusal.
func BenchmarkDrain(b *testing.B) {
	run := func(name string, machines []machine, models []*provider.Model, drained func(*machine) bool) {
		fleet, departures := draining(machines, models, drained)
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				moved, err := placement.Drain(b.Context(), fleet, departures, placement.MoveOptions{})
				moves := 0
				for _, model := range moved {
					moves += len(model.Moves)
				}
				if errors.Is(err, provider.ErrNoPlacement) {
					moves = -1
				} else if err != nil {
					b.Fatal(err)
				}
				b.ReportMetric(float64(moves), "moves")
			}
		})
	}
	machines := varied(inRacks(zoned(plain, 1000, 1000, 1000, 1000, 1000), 40))
	for _, units := range []int{7, 9} {
		models := []*provider.Model{&mustPlace(b, slices.Clone(machines), manyApplications(500, units, "")).Model}
		run(fmt.Sprint("rack/units=", units), machines, models, func(m *machine) bool { return m.Zone == "az1" && m.Domains[rack] == machines[0].Domains[rack] })
		run(fmt.Sprint("zone/units=", units), machines, models, func(m *machine) bool { return m.Zone == "az1" })
	}
	for _, members := range []int{10, 20, 60} {
		for _, spare := range []int{-1, 0, 4} {
			machines, models := tightCluster(members, spare, 1)
			run(fmt.Sprintf("members=%d/spare=%d", members, spare), machines, models, func(m *machine) bool { return m.Name == machines[0].Name })
		}
	}
}
