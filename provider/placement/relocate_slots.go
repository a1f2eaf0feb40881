package placement

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/bits-and-blooms/bitset"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/placement/relocation"
	"github.com/berth-project/berth/provider/placement/search"
)

func (r *relocator) addSlot(kind relocation.SlotKind, room search.Load, machines ...int) int {
	r.Slots, r.machines = append(r.Slots, relocation.Slot{Kind: kind, Room: room}), append(r.machines, machines)
	return len(r.Slots) - 1
}

// demand is what all the hosts of a relocation ask of the fleet.
type demand struct {
	hosts int
	kinds []inventory.DomainKind
	// fitting holds the free machines that some host fits, and given those that the operator has chosen for one.
	fitting, given *bitset.BitSet
	// sets are the distinct sets of machines that fit a host, or meet one of its preferences.
	sets []*bitset.BitSet
}

func (r *relocator) demandOf(wants []*want) demand {
	d := demand{kinds: []inventory.DomainKind{inventory.KindZone}, fitting: r.fleet.emptySet(), given: r.fleet.emptySet()}
	for _, rule := range r.rules {
		d.kinds = append(d.kinds, rule.index.kind)
	}
	seen := map[*bitset.BitSet]bool{nil: true}
	for _, w := range wants {
		d.hosts += len(w.group.pending)
		d.kinds = append(d.kinds, w.boundKinds(w.group.pending[0])...)
		for _, set := range append(w.meeting[:], w.fit) {
			if !seen[set] {
				seen[set], d.sets = true, append(d.sets, set)
			}
		}
		d.fitting.InPlaceUnion(w.fit)
		for _, h := range w.group.pending {
			if machine, known := r.fleet.find(w.given[h.ID]); known {
				d.given.Set(uint(machine))
			}
		}
	}
	return d
}

// addSlots makes a slot of each member, and of each block of free machines that nothing tells apart.
func (r *relocator) addSlots(wants []*want) {
	d := r.demandOf(wants)
	var firstOfSite []int
	r.siteOf, firstOfSite = r.fleet.sitesOf(r.fleet.indexesOf(append(slices.Clip(d.kinds), inventory.KindMachine)))
	flawless := d.fitting.Difference(d.given)
	for _, set := range d.sets {
		flawless.InPlaceIntersection(set)
	}
	sites := make([]struct {
		// Machines come in order of preference. Once there is a flawless one for every host, no later one can be better.
		flawless int
		// Most machines are in the block of the one before them.
		lastKey  []byte
		lastSlot int
	}, len(firstOfSite))
	blocks := map[string]int{}
	var key []byte
	for machine := range d.fitting.EachSet() {
		at := int(machine)
		site := &sites[r.siteOf[at]]
		switch {
		case r.fleet.room[at] != nil:
			r.addSlot(relocation.Member, wants[0].roomOf(at), at)
			continue
		case d.given.Test(machine):
			r.addSlot(relocation.Spares, search.Load{1}, at)
			continue
		case site.flawless == d.hosts:
			continue
		case flawless.Test(machine):
			site.flawless++
		}
		key = binary.AppendVarint(binary.AppendVarint(key[:0], int64(r.siteOf[at])), r.fleet.reluctance(at))
		for _, set := range d.sets {
			key = append(key, boolByte(set.Test(machine)))
		}
		if !bytes.Equal(key, site.lastKey) {
			slot, known := blocks[string(key)]
			if !known {
				slot = r.addSlot(relocation.Spares, search.Load{})
				blocks[string(key)] = slot
			}
			site.lastKey, site.lastSlot = append(site.lastKey[:0], key...), slot
		}
		if slot := site.lastSlot; len(r.machines[slot]) < d.hosts {
			r.machines[slot] = append(r.machines[slot], at)
			r.Slots[slot].Room[0]++
		}
	}
	if r.how&imagining != 0 {
		_, first := r.fleet.sitesOf(r.fleet.indexesOf(slices.DeleteFunc(d.kinds, func(kind inventory.DomainKind) bool { return kind == inventory.KindMachine })))
		for _, machine := range first {
			r.addSlot(relocation.Imagined, search.Load{}, machine)
		}
	}
}
