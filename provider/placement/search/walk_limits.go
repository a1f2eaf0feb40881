package search

import "slices"

// crowding weighs a host with no machine. A broken rule shows in two zones' rows, and this in only one.
const crowding = 3

// limit adds, for each of some disjoint sets of spots, a row that keeps it within its machines.
func (w *walk) limit(sets [][]*spot) {
	rowOf := map[Spot]int32{}
	for _, spots := range sets {
		demand, machines := 0, w.capacity(spots)
		for _, at := range spots {
			demand += at.demand
		}
		if demand > machines {
			for _, at := range spots {
				rowOf[at.Spot] = int32(len(w.rows))
			}
			w.rows = append(w.rows, row{hi: int32(machines), step: 1, weight: crowding})
		}
	}
	for class, c := range w.Classes {
		for i, cell := range w.cells[class] {
			if id, limited := rowOf[Spot{c.Need, c.Zones[i]}]; limited {
				w.rowsOf[cell] = append(w.rowsOf[cell], term{id, 1})
			}
		}
	}
}

// limitNested limits each spot together with those that can use only its machines.
// Needs that are minimums nest in this way, so it spares the walk learning them one by one.
func (w *walk) limitNested(scarce []*spot) {
	const most = 300 // the work grows as the square
	if len(scarce) > most {
		return
	}
	for _, outer := range scarce {
		nested := slices.DeleteFunc(slices.Clone(scarce), func(at *spot) bool {
			return at.Zone != outer.Zone || w.capacity([]*spot{outer, at}) > outer.machines
		})
		if len(nested) > 1 {
			w.limit([][]*spot{nested})
		}
	}
}

// limitVolumes adds a row for each resource of each zone that could run out.
func (w *walk) limitVolumes() {
	rooms, loads := make([]Load, len(w.Machines.InZone)), Load{}
	for machine, room := range w.Packing.Room {
		rooms[w.Machines.Zone[machine]].add(room, 1)
	}
	for _, c := range w.Classes {
		loads.add(w.Packing.Loads[c.Need], c.Size)
	}
	for resource, load := range loads {
		if load > NoMax {
			continue
		}
		first := int32(len(w.rows))
		for _, room := range rooms {
			w.rows = append(w.rows, row{hi: int32(min(load, room[resource])), step: 1, weight: 1})
		}
		for class, c := range w.Classes {
			for i, cell := range w.cells[class] {
				w.rowsOf[cell] = append(w.rowsOf[cell], term{first + int32(c.Zones[i]), int(w.Packing.Loads[c.Need][resource])})
			}
		}
	}
}

// matchable reports whether the hosts of x can all have machines. If not, the walk learns why.
func (w *walk) matchable(x values) bool {
	if w.matcher == nil {
		return true
	}
	for cell := range int32(w.cellCount) {
		w.matcher.setBounds(cell, x[cell], x[cell])
	}
	if w.matcher.Settle() {
		return !w.packs || w.pack(x) != nil
	}
	var crowded []*spot
	for _, v := range w.matcher.Stuck() {
		if at := w.matcher.spotAt(v); at != nil {
			crowded = append(crowded, at)
		}
	}
	w.limit(byZone(crowded, len(w.Machines.InZone)))
	return false
}
