package search

import (
	"slices"

	"github.com/berth-project/berth/provider/placement/binpack"
)

// maxSpareBins bounds the bins that a joint packing adds to express upper bounds.
const maxSpareBins = 1000

// jointPacking is one bin packing problem for all the sites, which chooses the hosts' sites as well.
type jointPacking struct {
	*packer
	problem binpack.Problem
	classOf []int // by item
}

func (p *packer) newJointPacking() *jointPacking {
	return &jointPacking{packer: p, problem: binpack.Problem{Rooms: slices.Clip(p.rooms)}}
}

// add adds hosts that may use the machines of some sites, and some spare bins, which stand for no machine.
func (j *jointPacking) add(class, count int, sites, spareBins []int) {
	if count == 0 {
		return
	}
	need := j.Classes[class].Need
	var bins []int
	for _, site := range sites {
		for _, bin := range j.bins[j.bucketOf[Bucket{need, site}].index] {
			bins = append(bins, j.firstBin[site]+bin)
		}
	}
	j.problem.Items = append(j.problem.Items, binpack.Item{Size: *j.size(need), Count: count, Bins: append(bins, spareBins...)})
	j.classOf = append(j.classOf, class)
}

// addWithinBounds adds a class so that each site gets at least its cell's lower bound. If an upper bound could bind,
// every site is offered that many, and the class gets a spare bin for each that is offered too many.
func (j *jointPacking) addWithinBounds(m *intModel, class int) {
	c := j.Classes[class]
	free, offered := c.Size, 0
	for i, cell := range m.cells[class] {
		j.add(class, int(m.vars[cell].lo), c.Sites[i:i+1], nil)
		free -= int(m.vars[cell].lo)
	}
	var open []int
	binds := false
	for i, cell := range m.cells[class] {
		if v := &m.vars[cell]; v.lo < v.hi {
			open = append(open, c.Sites[i])
			offered += int(v.hi - v.lo)
			binds = binds || int(v.hi-v.lo) < free && int(v.hi) < j.bucketOf[Bucket{c.Need, v.site}].machines
		}
	}
	if !binds || len(j.problem.Rooms)-len(j.rooms)+offered-free > maxSpareBins {
		j.add(class, free, open, nil)
		return
	}
	var spareBins []int
	for range offered - free {
		spareBins = append(spareBins, len(j.problem.Rooms))
		j.problem.Rooms = append(j.problem.Rooms, *j.size(c.Need))
	}
	for i, cell := range m.cells[class] {
		j.add(class, int(m.vars[cell].hi-m.vars[cell].lo), c.Sites[i:i+1], spareBins)
	}
}

// read turns a packing into the model's counts and the buckets' machines.
func (j *jointPacking) read(m *intModel, packing binpack.Packing) (assignment, map[Bucket][]int) {
	x, taken := make(assignment, len(m.vars)), map[Bucket][]int{}
	placed := make([]int, len(j.Classes))
	// The hosts that a class's lower bounds ask for come first, so those that are too many can be left out.
	for item, bins := range packing {
		class := j.classOf[item]
		c := &j.Classes[class]
		for _, bin := range bins {
			if bin < len(j.machines) && placed[class] < c.Size {
				bkt := Bucket{c.Need, int(j.Machines.Site[j.machines[bin]])}
				at, _ := slices.BinarySearch(c.Sites, bkt.Site)
				x[m.cells[class][at]]++
				taken[bkt] = append(taken[bkt], j.machines[bin])
				placed[class]++
			}
		}
	}
	return m.complete(x), taken
}

// hasTotalRoom is false if the hosts do not fit even when each may be in any of its sites, whatever the rules.
func (p *packer) hasTotalRoom() bool {
	if p.ignoringRules != binpack.Inconclusive {
		return p.ignoringRules == binpack.Packed
	}
	var left Load
	for _, room := range p.rooms {
		left.add(Load(room), 1)
	}
	hasChoice := false
	for _, c := range p.Classes {
		left.add(p.Packing.Loads[c.Need], -c.Size)
		hasChoice = hasChoice || len(c.Sites) > 1
	}
	if fits := slices.Min(left[:]) >= 0; !fits || !hasChoice {
		return fits // without a choice, packing site by site decides the rest
	}
	j := p.newJointPacking()
	var last *Class
	for _, class := range p.classesBySize() {
		c := &p.Classes[class]
		if last != nil && last.Need == c.Need && slices.Equal(last.Sites, c.Sites) {
			j.problem.Items[len(j.classOf)-1].Count += c.Size
		} else if c.Size > 0 {
			j.add(class, c.Size, c.Sites, nil)
			last = c
		}
	}
	_, p.ignoringRules = p.solve(j.problem, p.budget.left()/4)
	return p.ignoringRules != binpack.Infeasible
}

// packJointly looks for a first solution by packing all sites at once: greedily, and then exactly within the cells'
// bounds. It returns false if that proves that there is none.
func (bb *branchAndBound) packJointly() (possible bool) {
	if g := bb.packGreedily(bb.nets[0].assignment()); len(g.missing) == 0 && bb.recordPacking(g.x, g.taken) {
		return true
	}
	j := bb.packer.newJointPacking()
	for _, class := range j.classesBySize() {
		j.addWithinBounds(bb.intModel, class)
	}
	packing, verdict := j.solve(j.problem, bb.budget.left()/3)
	if verdict == binpack.Packed {
		bb.recordPacking(j.read(bb.intModel, packing))
	}
	return verdict != binpack.Infeasible
}

// recordPacking records counts whose hosts all have machines as a solution, and reports whether the rules allow it.
func (bb *branchAndBound) recordPacking(x assignment, taken map[Bucket][]int) bool {
	hosts := bb.packer.hostsPerBucket(func(class, i int) int32 { return x[bb.cells[class][i]] })
	for site := range bb.packer.sites {
		bb.packer.cache[bb.packer.key(site, hosts)] = taken
	}
	if !bb.isSolution(x) {
		return false
	}
	bb.recordSolution(x, 0)
	return true
}
