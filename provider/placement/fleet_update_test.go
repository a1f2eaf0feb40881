package placement

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/bits-and-blooms/bitset"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/constraints"
)

func anyOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// changeOneField gives most changes no effect on a machine's rank, as most real ones have none.
func changeOneField(random *rand.Rand, m *inventory.Machine, names int) {
	switch random.IntN(14) {
	case 0:
		m.Cores = anyOf(random, 0, 8, 16)
	case 1:
		m.Mem = inventory.Size(anyOf(random, 32, 64, 64+random.IntN(9))) * inventory.GiB
	case 2:
		m.Zone = anyOf(random, "az1", "az2", "az2", "AZ2", "az3", anyOf(random, "", "az1", "az1", "az1"))
	case 3:
		m.Tags = anyOf(random, nil, []string{"ssd"}, []string{"ssd", "kvm"}, []string{"gpu"}, []string{fmt.Sprint("t", random.IntN(20))})
	case 4:
		m.Features = anyOf(random, nil, []string{"kvm"})
	case 5:
		m.Cordoned = random.IntN(4) == 0
	case 6:
		m.InUse = anyOf(random, "", "", "juju")
	case 7, 8:
		m.Domains = anyOf(random, nil, inventory.Domains{inventory.KindRack: anyOf(random, "r1", "R1", "r2")}, inventory.Domains{"power": "a"})
	case 9:
		m.Arch, m.Pool = anyOf[inventory.Arch](random, "amd64", "arm64", ""), anyOf(random, "", "", "red")
	case 10:
		m.Source, m.Spaces = anyOf(random, "", "maas"), anyOf(random, nil, nil, nil, []string{"public"})
	case 11:
		m.Capacity = anyOf(random, nil, nil, nil, &inventory.Capacity{Cores: 64, Mem: 256 * inventory.GiB})
	case 12:
		m.Member = anyOf(random, "", "", "", fmt.Sprint("n", random.IntN(names)))
	default:
		m.Domains = anyOf(random, nil, nil, inventory.Domains{inventory.KindMachine: fmt.Sprint("N", random.IntN(names))})
	}
}

// listing is a machine's number by a scan and by its name, the machine, and its model.
type listing struct {
	scanned, found int
	machine        *inventory.Machine
	holder         string
}

// contentOf is all that placement can read of a fleet. Asking for it also fills the fleet's caches.
func contentOf(f *Fleet) map[string]any {
	members := func(set *bitset.BitSet) []uint {
		return append(slices.Collect(set.EachSet()), set.Len(), set.Count())
	}
	content := map[string]any{
		"summary": f.summary, "cost": f.cost, "zone": f.zone, "capacity": f.capacityIndex,
		"usable": members(f.usable), "in use": members(f.inUse), "held": members(f.held),
	}
	for i, m := range f.scan {
		found, _ := f.find(m.Name)
		content[m.Name] = listing{i, found, m, f.holder(i)}
	}
	for zone, set := range f.inZone {
		content[fmt.Sprint("in zone ", zone)] = members(set)
	}
	for _, kind := range []inventory.DomainKind{inventory.KindZone, inventory.KindRack, inventory.KindMachine, "power"} {
		d := f.domainsOf(kind)
		content["kind "+string(kind)] = []any{d.Kind, d.domains, d.numberOf, d.InZone, d.machines()}
		if d.known != nil {
			content["known "+string(kind)] = members(d.known)
		}
	}
	predicates := []predicate{{key: constraints.Spaces, word: "public", fromBinding: true}, f.defaultArch()}
	for _, term := range constraints.MustParse("cores=16 mem=65G tags=ssd,^kvm pool=red").Terms() {
		predicates = append(predicates, predicatesOf(term)...)
	}
	mt := newMatcher(f.index, [][]predicate{predicates})
	for _, pred := range predicates {
		content[pred.String()] = members(mt.matching(&pred))
	}
	return content
}

func TestAnUpdatedFleetEqualsAFreshOne(t *testing.T) {
	spliced := 0
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		names := anyOf(random, 3, 40, 330)
		machines, holders := map[string]inventory.Machine{}, map[string]string{}
		fleet := NewFleet(nil)
		got := contentOf(fleet)
		for step := range 40 {
			before, wasBefore := fleet, got
			count := anyOf(random, 1, 1, 1, 2, 12)
			if step == 0 {
				count = names * 9 / 10
			}
			var put []inventory.Machine
			var removed []string
			for _, at := range random.Perm(names)[:min(count, names)] {
				name := fmt.Sprint("n", at)
				m, known := machines[name]
				if known && random.IntN(8) == 0 {
					delete(machines, name)
					removed = append(removed, name)
					continue
				}
				changeOneField(random, &m, names)
				for i := 0; !known && i < 10; i++ {
					changeOneField(random, &m, names)
				}
				m.Name = name
				machines[name], put = m, append(put, m)
			}
			held := map[string]string{fmt.Sprint("n", random.IntN(names)): anyOf(random, "", "a", "b")}
			maps.Copy(holders, held)
			fleet = fleet.WithHolders(held).WithMachines(put, removed)
			spliced += countIf(len(fleet.sets) > 0)

			got = contentOf(fleet)
			want := contentOf(NewFleet(slices.Collect(maps.Values(machines))).WithHolders(holders))
			if len(got) != len(want) {
				t.Fatalf("seed %d, step %d: it has %v, want %v", seed, step, slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)))
			}
			for key := range want {
				if !reflect.DeepEqual(got[key], want[key]) {
					t.Fatalf("seed %d, step %d: %s is\n%+v, want\n%+v", seed, step, key, got[key], want[key])
				}
			}
			if !reflect.DeepEqual(contentOf(before), wasBefore) {
				t.Fatalf("seed %d, step %d: the update changed the fleet that it started from", seed, step)
			}
		}
	}
	if spliced < 800 {
		t.Errorf("only %d of the updates were spliced", spliced)
	}
}
