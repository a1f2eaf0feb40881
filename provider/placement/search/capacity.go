package search

import "slices"

// capacityRows returns inequalities that the machines impose on the cells. The flow implies them all; they are for
// the methods that do not run it at each step.
func (m *intModel) capacityRows() []equation {
	if m.elastic {
		return nil
	}
	var rows []equation
	for _, buckets := range m.scarceBySite() {
		for _, set := range m.nestedSets(buckets) {
			rows = m.appendCapacityRow(rows, set)
		}
	}
	if m.packer != nil {
		rows = append(rows, m.resourceRows()...)
	}
	return rows
}

func (m *intModel) scarceBySite() [][]*bucket {
	return bySite(slices.DeleteFunc(slices.Clone(m.buckets), func(bkt *bucket) bool { return bkt.abundant }), len(m.Machines.InSite))
}

// nestedSets gives each of a site's buckets together with those whose machines are a subset of its own, and then all
// of them. Where needs differ only in one minimum size, no other set can be a Hall violator.
func (m *intModel) nestedSets(buckets []*bucket) [][]*bucket {
	const maxBuckets = 100 // the work is quadratic
	var sets [][]*bucket
	for _, outer := range buckets {
		set := []*bucket{outer}
		machines := m.capacity(set)
		if len(buckets) <= maxBuckets {
			m.budget.used += int64(len(buckets) * len(outer.blocks))
			set = slices.DeleteFunc(slices.Clone(buckets), func(bkt *bucket) bool { return m.capacity([]*bucket{outer, bkt}) > machines })
		}
		if len(set) < len(buckets) {
			sets = append(sets, set)
		}
	}
	return append(sets, buckets)
}

// appendCapacityRow allows some buckets no more hosts than they have machines, unless they could not have more.
func (m *intModel) appendCapacityRow(rows []equation, buckets []*bucket) []equation {
	row := equation{hi: m.capacity(buckets)}
	demand := 0
	for _, bkt := range buckets {
		demand += bkt.demand
		for _, cell := range bkt.cells {
			row.terms = append(row.terms, term{cell, 1})
		}
	}
	if demand <= row.hi {
		return rows
	}
	return append(rows, row)
}

// resourceRows returns a row for each resource of each site that could run out.
func (m *intModel) resourceRows() []equation {
	rooms := make([]Load, len(m.Machines.InSite))
	for machine, room := range m.Packing.Room {
		rooms[m.Machines.Site[machine]].add(room, 1)
	}
	var rows []equation
	for site, buckets := range bySite(m.buckets, len(rooms)) {
		for resource, room := range rooms[site] {
			row := equation{hi: int(room)}
			demand := 0
			for _, bkt := range buckets {
				load := int(m.Packing.Loads[bkt.Need][resource])
				demand += load * bkt.demand
				for _, cell := range bkt.cells {
					row.terms = append(row.terms, term{cell, load})
				}
			}
			if row.hi < demand && demand <= NoMax {
				rows = append(rows, row)
			}
		}
	}
	return rows
}
