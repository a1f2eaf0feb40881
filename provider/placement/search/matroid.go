package search

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/berth-project/berth/provider/placement/flow"
)

// machinePicker gives machines to the hosts of a solved network, by the matroid greedy algorithm. It tries
// machines from the cheapest up, and takes each one for which an augmenting path leads to an unmatched host. The
// sets of machines that can be matched form a matroid (a gammoid), so the result has the least total cost.
type machinePicker struct {
	*network
	flows     []int32 // a copy of the flow on the network's host arcs
	unmatched []int32 // by node, the hosts of a bucket that have no machine yet
	nodeOf    [][]flow.Node
	matched   [][]matchedMachines // by bucket
	kinds     map[string]*machineKind
	total     int64

	// A node is closed once a search through it has found no unmatched host. No later search can succeed through it.
	closed      []bool
	openBuckets []int      // by need
	openNeeds   [][]uint64 // by site, a set of needs
	// The state of the current breadth-first search. It is valid for the nodes that have its stamp.
	stamp      int32
	stamps     []int32
	path       []pathStep
	queue      []flow.Node
	unvisited  [][]uint64 // openNeeds, less those visited
	siteStamps []int32    // the stamp of each of unvisited
}

// machineKind is the set of needs that a machine meets.
type machineKind struct{ needs []uint64 }

// matchedMachines is the machines of one kind that a bucket has.
type matchedMachines struct {
	*machineKind
	machines []int
}

// pathStep is one step of an augmenting path, towards the new machine. It either follows an arc or takes over one
// of the next bucket's machines.
type pathStep struct {
	next      flow.Node        // -1 at the new machine
	arc       flow.ResidualArc // the residual arc that leaves next
	takenFrom int              // an index into next's matched machines, or -1 if the step follows an arc
}

// cheapestMachines returns the counts that go with the cheapest machines, those machines by bucket, and their
// cost.
func (n *network) cheapestMachines() (assignment, map[Bucket][]int, int64) {
	m := n.model
	p := newMachinePicker(n)
	left := 0
	for _, c := range m.Classes {
		if c.Need != NoMachine {
			left += c.Size
		}
	}
	var needs []int
	fits := make([]uint64, (len(m.Needs)+63)/64)
	// Machines are numbered by cost, so scan the needs' bit sets one word at a time.
	for w := 0; left > 0; w++ {
		var candidates uint64
		needs = needs[:0]
		for need, set := range m.Needs {
			if word := set.Words()[w]; word != 0 && p.openBuckets[need] > 0 {
				needs = append(needs, need)
				candidates |= word
			}
		}
		m.budget.used += int64(len(m.Needs) + len(needs)*bits.OnesCount64(candidates))
		for ; candidates != 0 && left > 0; candidates &= candidates - 1 {
			bit := bits.TrailingZeros64(candidates)
			clear(fits)
			for _, need := range needs {
				meets := m.Needs[need].Words()[w] >> bit & 1
				fits[need/64] |= meets << (need % 64)
			}
			if p.tryMachine(w*64+bit, fits) {
				left--
			}
		}
	}
	x := make(assignment, len(m.vars))
	for cell := range m.cellCount {
		x[cell] = p.flows[n.links[cell].arc]
	}
	machines := map[Bucket][]int{}
	for i, matched := range p.matched {
		bkt := m.buckets[i].Bucket
		if len(matched) == 0 {
			continue
		}
		for _, ofKind := range matched {
			machines[bkt] = append(machines[bkt], ofKind.machines...)
		}
		slices.Sort(machines[bkt])
	}
	return m.complete(x), machines, p.total
}

func newMachinePicker(n *network) *machinePicker {
	m := n.model
	nodes := n.Nodes() - len(n.model.blocks)
	sites := len(m.Machines.InSite)
	words := (len(m.Needs) + 63) / 64
	p := &machinePicker{
		network: n, flows: make([]int32, n.hostArcs), unmatched: make([]int32, nodes),
		nodeOf: make([][]flow.Node, sites), matched: make([][]matchedMachines, len(m.buckets)), kinds: map[string]*machineKind{},
		closed: make([]bool, nodes), openBuckets: make([]int, len(m.Needs)), openNeeds: make([][]uint64, sites),
		stamps: make([]int32, nodes), path: make([]pathStep, nodes), unvisited: make([][]uint64, sites), siteStamps: make([]int32, sites),
	}
	for arc := range p.flows {
		a := &n.Arcs[arc]
		p.flows[arc] = a.Flow
		p.unmatched[a.To] += a.Flow
		if int(a.From) >= len(m.Classes) {
			p.unmatched[a.From] -= a.Flow
		}
	}
	for i, bkt := range m.buckets {
		if bkt.Need == NoMachine {
			p.closed[n.firstBucket+flow.Node(i)] = true
			continue
		}
		if p.nodeOf[bkt.Site] == nil {
			p.nodeOf[bkt.Site] = make([]flow.Node, len(m.Needs))
			p.openNeeds[bkt.Site] = make([]uint64, words)
			p.unvisited[bkt.Site] = make([]uint64, words)
		}
		p.nodeOf[bkt.Site][bkt.Need] = n.firstBucket + flow.Node(i)
		p.openNeeds[bkt.Site][bkt.Need/64] |= 1 << (bkt.Need % 64)
		p.openBuckets[bkt.Need]++
	}
	m.budget.used += 4 * int64(nodes+n.hostArcs)
	return p
}

// tryMachine searches backwards from a machine for an unmatched host. If it finds one, it augments along the path
// and returns true.
func (p *machinePicker) tryMachine(machine int, fits []uint64) bool {
	site := int(p.model.Machines.Site[machine])
	if site < 0 {
		return false
	}
	p.stamp++
	p.queue = p.queue[:0]
	found := p.visitBuckets(site, fits, pathStep{next: -1})
	for i := 0; found < 0 && i < len(p.queue); i++ {
		found = p.expand(p.queue[i])
	}
	if found < 0 {
		for _, v := range p.queue {
			p.closed[v] = true
			if bkt := p.bucketAt(v); bkt != nil {
				p.openBuckets[bkt.Need]--
				p.openNeeds[bkt.Site][bkt.Need/64] &^= 1 << (bkt.Need % 64)
			}
		}
		return false
	}
	p.unmatched[found]--
	v := found
	for ; p.path[v].next >= 0; v = p.path[v].next {
		switch step := p.path[v]; {
		case step.takenFrom >= 0:
			p.transfer(step.next, step.takenFrom, v)
		case step.arc.Forward():
			p.flows[step.arc.Arc()]--
		default:
			p.flows[step.arc.Arc()]++
		}
	}
	p.match(v, p.kindOf(fits), machine)
	p.total += p.model.Machines.Cost[machine]
	return true
}

// expand visits the nodes that could pass a host on to v. It returns one that has an unmatched host, or -1.
func (p *machinePicker) expand(v flow.Node) flow.Node {
	for _, ra := range p.ResidualArcs(v) {
		if ra.Arc() >= p.hostArcs {
			break
		}
		p.model.budget.used++
		a := &p.Arcs[ra.Arc()]
		amount := p.flows[ra.Arc()]
		from := p.Head(ra)
		hasRoom := ra.Forward() && amount > a.Lo || !ra.Forward() && amount < a.Hi
		if hasRoom && p.visit(from, pathStep{v, ra, -1}) {
			return from
		}
	}
	if bkt := p.bucketAt(v); bkt != nil {
		for i, m := range p.matched[bkt.index] {
			if found := p.visitBuckets(bkt.Site, m.needs, pathStep{next: v, takenFrom: i}); found >= 0 {
				return found
			}
		}
	}
	return -1
}

// visitBuckets visits a site's buckets for a set of needs. Of those with an unmatched host it returns the one with
// the fewest machines, which shortens later searches, or else -1.
func (p *machinePicker) visitBuckets(site int, needs []uint64, step pathStep) flow.Node {
	unvisited := p.unvisited[site]
	found := flow.Node(-1)
	if p.siteStamps[site] != p.stamp {
		p.siteStamps[site] = p.stamp
		copy(unvisited, p.openNeeds[site])
	}
	p.model.budget.used += int64(len(unvisited))
	for w := range unvisited {
		for fresh := needs[w] & unvisited[w]; fresh != 0; fresh &= fresh - 1 {
			v := p.nodeOf[site][w*64+bits.TrailingZeros64(fresh)]
			if p.visit(v, step) && (found < 0 || p.bucketAt(v).machines < p.bucketAt(found).machines) {
				found = v
			}
		}
		unvisited[w] &^= needs[w]
	}
	return found
}

// visit queues a node that is new to the search, and reports whether it has an unmatched host.
func (p *machinePicker) visit(v flow.Node, step pathStep) bool {
	if p.closed[v] || p.stamps[v] == p.stamp {
		return false
	}
	p.stamps[v] = p.stamp
	p.path[v] = step
	p.queue = append(p.queue, v)
	return p.unmatched[v] > 0
}

// transfer moves one machine from a bucket's matched machines to another bucket.
func (p *machinePicker) transfer(from flow.Node, at int, to flow.Node) {
	matched := &p.matched[from-p.firstBucket]
	m := &(*matched)[at]
	last := len(m.machines) - 1
	p.match(to, m.machineKind, m.machines[last])
	m.machines = m.machines[:last]
	if last == 0 {
		*matched = slices.Delete(*matched, at, at+1)
	}
}

func (p *machinePicker) match(v flow.Node, k *machineKind, machine int) {
	matched := &p.matched[v-p.firstBucket]
	at := slices.IndexFunc(*matched, func(m matchedMachines) bool { return m.machineKind == k })
	if at < 0 {
		at = len(*matched)
		*matched = append(*matched, matchedMachines{machineKind: k})
	}
	(*matched)[at].machines = append((*matched)[at].machines, machine)
}

func (p *machinePicker) kindOf(fits []uint64) *machineKind {
	key := make([]byte, 0, 64)
	for _, word := range fits {
		key = binary.LittleEndian.AppendUint64(key, word)
	}
	k := p.kinds[string(key)]
	if k == nil {
		k = &machineKind{slices.Clone(fits)}
		p.kinds[string(key)] = k
	}
	return k
}
