package search

import "slices"

// capacityWeight is the penalty for a host with no machine. It is above 2 because a broken rule is counted in the
// rows of two sites, and a missing machine in only one.
const capacityWeight = 3

// addCapacityRows adds, for each of some disjoint sets of buckets, a row that allows no more hosts than the set
// has machines.
func (an *annealer) addCapacityRows(sets [][]*bucket) {
	rowOf := map[Bucket]int32{}
	for _, buckets := range sets {
		demand := 0
		machines := an.capacity(buckets)
		for _, bkt := range buckets {
			demand += bkt.demand
		}
		if demand > machines {
			for _, bkt := range buckets {
				rowOf[bkt.Bucket] = int32(len(an.rows))
			}
			an.rows = append(an.rows, row{hi: int32(machines), step: 1, weight: capacityWeight})
		}
	}
	for class, c := range an.Classes {
		for i, cell := range an.cells[class] {
			if id, limited := rowOf[Bucket{c.Need, c.Sites[i]}]; limited {
				an.rowsOf[cell] = append(an.rowsOf[cell], term{id, 1})
			}
		}
	}
}

// addNestedCapacityRows adds a row for each bucket together with the buckets whose machines are a subset of its
// own. Minimum sizes nest in this way, and the rows save the annealer from discovering them one failure at a time.
func (an *annealer) addNestedCapacityRows(scarce []*bucket) {
	const maxBuckets = 300 // the work is quadratic
	if len(scarce) > maxBuckets {
		return
	}
	for _, outer := range scarce {
		nested := slices.DeleteFunc(slices.Clone(scarce), func(bkt *bucket) bool {
			return bkt.Site != outer.Site || an.capacity([]*bucket{outer, bkt}) > outer.machines
		})
		if len(nested) > 1 {
			an.addCapacityRows([][]*bucket{nested})
		}
	}
}

// addResourceRows adds a row for each resource of each site that could run out.
func (an *annealer) addResourceRows() {
	rooms := make([]Load, len(an.Machines.InSite))
	loads := Load{}
	for machine, room := range an.Packing.Room {
		rooms[an.Machines.Site[machine]].add(room, 1)
	}
	for _, c := range an.Classes {
		loads.add(an.Packing.Loads[c.Need], c.Size)
	}
	for resource, load := range loads {
		if load == 0 || load > NoMax {
			continue
		}
		first := int32(len(an.rows))
		for _, room := range rooms {
			an.rows = append(an.rows, row{hi: int32(min(load, room[resource])), step: 1, weight: 1})
		}
		for class, c := range an.Classes {
			if an.Packing.Loads[c.Need][resource] == 0 {
				continue
			}
			for i, cell := range an.cells[class] {
				an.rowsOf[cell] = append(an.rowsOf[cell], term{first + int32(c.Sites[i]), int(an.Packing.Loads[c.Need][resource])})
			}
		}
	}
}

// matchable reports whether every host of x can have a machine. If the matching fails, the Hall violator becomes
// new capacity rows (lazy constraint generation).
func (an *annealer) matchable(x assignment) bool {
	if an.matching == nil {
		return true
	}
	for cell := range int32(an.cellCount) {
		an.matching.setBounds(cell, x[cell], x[cell])
	}
	if an.matching.Solve() {
		return !an.packs || an.pack(x) != nil
	}
	var violator []*bucket
	for _, v := range an.matching.Reachable() {
		if bkt := an.matching.bucketAt(v); bkt != nil {
			violator = append(violator, bkt)
		}
	}
	an.addCapacityRows(bySite(violator, len(an.Machines.InSite)))
	return false
}
