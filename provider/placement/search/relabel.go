package search

import (
	"encoding/binary"
	"slices"

	"github.com/berth-project/berth/provider/placement/cdcl"
)

// relabelling lets clause learning treat sites as interchangeable though their machines differ, such as zones of unequal
// size. The sites become mere labels, and further variables choose which site's machines each label gets.
type relabelling struct {
	labels []int
	// kinds holds the same sites, split by their machines. gets says, by label and kind, whether the label has such machines.
	kinds [][]int
	gets  [][]cdcl.Var
}

const (
	// With fewer than minLabels, too few orders are saved to make up for knowing the machines only late.
	minLabels = 4
	// maxRelabelled bounds the labels times the kinds of one relabelling.
	maxRelabelled = 400
)

// addCapacity adds the model's capacity rows, and returns the sets of sites that are then interchangeable. With
// relabel, those need not have like machines.
func (c *clauses) addCapacity(sym symmetry, relabel bool) (sets [][]int) {
	m := c.model
	relabelled := make([]bool, len(m.Machines.InSite))
	for _, kinds := range sym.likeRules {
		labels := slices.Sorted(slices.Values(slices.Concat(kinds...)))
		if !relabel || len(kinds) == 1 || len(labels) < minLabels || len(labels)*len(kinds) > maxRelabelled {
			sets = append(sets, kinds...)
			continue
		}
		sets = append(sets, labels)
		for _, site := range labels {
			relabelled[site] = true
		}
		c.addRelabelling(relabelling{labels: labels, kinds: kinds})
	}
	c.add(slices.DeleteFunc(m.capacityRows(), func(e equation) bool { return relabelled[m.vars[e.terms[0].variable].site] })...)
	return sets
}

func (c *clauses) addRelabelling(r relabelling) {
	ofKind := make([][]term, len(r.kinds))
	for range r.labels {
		var gets []cdcl.Var
		one := equation{lo: 1, hi: 1}
		for kind := range r.kinds {
			gets = append(gets, c.solver.AddVar(0, 1, 0, true))
			one.terms = append(one.terms, term{gets[kind], 1})
			ofKind[kind] = append(ofKind[kind], term{gets[kind], 1})
		}
		c.add(one)
		r.gets = append(r.gets, gets)
	}
	for kind, sites := range r.kinds {
		c.add(equation{terms: ofKind[kind], lo: len(sites), hi: len(sites)})
	}
	for _, needs := range c.model.scarceNeeds(r.kinds) {
		c.addSupply(r, needs)
	}
	c.relabellings = append(c.relabellings, r)
}

// scarceNeeds lists the sets of needs that some site's capacity rows are about.
func (m *intModel) scarceNeeds(kinds [][]int) (sets [][]int) {
	scarce := m.scarceBySite()
	seen := map[string]bool{}
	for _, sites := range kinds {
		for _, buckets := range m.nestedSets(scarce[sites[0]]) {
			var needs []int
			var key []byte
			for _, bkt := range buckets {
				needs = append(needs, bkt.Need)
				key = binary.AppendUvarint(key, uint64(bkt.Need))
			}
			if len(needs) > 0 && !seen[string(key)] {
				seen[string(key)] = true
				sets = append(sets, needs)
			}
		}
	}
	return sets
}

// addSupply allows each label no more hosts of some needs than the site that it stands for has machines for them.
func (c *clauses) addSupply(r relabelling, needs []int) {
	m := c.model
	bucketsAt := func(site int) (buckets []*bucket, demand int) {
		for _, need := range needs {
			buckets = append(buckets, m.bucketOf[Bucket{need, site}])
			demand += buckets[len(buckets)-1].demand
		}
		return buckets, demand
	}
	supplies := make([]int, len(r.kinds))
	var all equation
	for kind, sites := range r.kinds {
		buckets, demand := bucketsAt(sites[0])
		supplies[kind] = min(demand, m.capacity(buckets))
		all.hi += supplies[kind] * len(sites)
	}
	all.lo = all.hi
	for i, label := range r.labels {
		supply := c.solver.AddVar(int32(slices.Min(supplies)), int32(slices.Max(supplies)), 0, true)
		all.terms = append(all.terms, term{supply, 1})
		for kind, machines := range supplies {
			c.solver.AddRangeIf(r.gets[i][kind], []cdcl.Term{{Var: supply, Factor: 1}}, int64(machines), int64(machines))
		}
		row := equation{terms: []term{{supply, -1}}, lo: -NoMax}
		buckets, demand := bucketsAt(label)
		if len(r.labels) == len(m.Machines.InSite) {
			row.lo = demand - all.hi // no more of its machines can stay empty than are to spare in all
		}
		for _, bkt := range buckets {
			for _, cell := range bkt.cells {
				row.terms = append(row.terms, term{cell, 1})
			}
		}
		c.add(row)
	}
	c.add(all)
}

// cellValues reads the solver's solution, with what each label holds moved to the site that it stands for.
func (c *clauses) cellValues(sym symmetry) assignment {
	x := make(assignment, c.model.cellCount)
	for cell := range x {
		x[cell] = c.solver.Value(cdcl.Var(cell))
	}
	for _, r := range c.relabellings {
		taken := make([]int, len(r.kinds))
		for i, label := range r.labels {
			kind := slices.IndexFunc(r.gets[i], func(v cdcl.Var) bool { return c.solver.Value(v) == 1 })
			for at, cell := range sym.cells[r.kinds[kind][taken[kind]]] {
				x[cell] = c.solver.Value(sym.cells[label][at])
			}
			taken[kind]++
		}
	}
	return x
}
