package search

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/berth-project/berth/provider/placement/flow"
)

// picker gives machines to the hosts of a settled network. It takes them in
// order, each if the hosts can be rearranged to use it as well as those already
// taken. Such sets form a matroid, so this gives the cheapest set of all.
type picker struct {
	*network
	flows   []int32 // a copy of the upper arcs'
	waiting []int32 // by node, the hosts at a spot that have no machine yet
	nodeOf  [][]flow.Node
	held    [][]holding // by spot
	kinds   map[string]*kind
	total   int64

	// A node is closed once no waiting host can reach it, and stays so.
	closed    []bool
	openSpots []int      // by need
	openNeeds [][]uint64 // by zone, a set of needs
	// These describe the present search, for the nodes that have its stamp.
	stamp  int32
	stamps []int32
	trace  []trace
	queue  []flow.Node
	unseen [][]uint64 // openNeeds, less those met
	zones  []int32    // the stamp of each of unseen
}

// kind is the set of needs that some machines fit.
type kind struct{ needs []uint64 }

type holding struct {
	*kind
	machines []int
}

// trace says how a node passes a host on towards the new machine: along an
// arc, or by taking over one of the next spot's machines.
type trace struct {
	next    flow.Node // -1 at the new machine
	half    flow.Half // of next
	holding int       // -1 for an arc
}

// cheapest returns the counts that go with the cheapest machines, those machines by spot, and their cost.
func (n *network) cheapest() (values, map[Spot][]int, int64) {
	m, p := n.model, newPicker(n)
	left := 0
	for _, c := range m.Classes {
		left += c.Size
	}
	var needs []int
	fits := make([]uint64, (len(m.Needs)+63)/64)
	for w := 0; left > 0; w++ {
		var candidates uint64
		needs = needs[:0]
		for need, set := range m.Needs {
			if word := set.Words()[w]; word != 0 && p.openSpots[need] > 0 {
				needs, candidates = append(needs, need), candidates|word
			}
		}
		m.meter.used += int64(len(m.Needs) + len(needs)*bits.OnesCount64(candidates))
		for ; candidates != 0 && left > 0; candidates &= candidates - 1 {
			bit := bits.TrailingZeros64(candidates)
			clear(fits)
			for _, need := range needs {
				fits[need/64] |= m.Needs[need].Words()[w] >> bit & 1 << (need % 64)
			}
			if p.take(w*64+bit, fits) {
				left--
			}
		}
	}
	x := make(values, len(m.vars))
	for cell := range m.cellCount {
		x[cell] = p.flows[n.links[cell].arc]
	}
	machines := map[Spot][]int{}
	for i, holdings := range p.held {
		for _, h := range holdings {
			machines[m.list[i].Spot] = append(machines[m.list[i].Spot], h.machines...)
		}
		slices.Sort(machines[m.list[i].Spot])
	}
	return m.complete(x), machines, p.total
}

func newPicker(n *network) *picker {
	m, nodes := n.model, n.Nodes()-len(n.model.lots)
	zones, words := len(m.Machines.InZone), (len(m.Needs)+63)/64
	p := &picker{
		network: n, flows: make([]int32, n.upperArcs), waiting: make([]int32, nodes),
		nodeOf: make([][]flow.Node, zones), held: make([][]holding, len(m.list)), kinds: map[string]*kind{},
		closed: make([]bool, nodes), openSpots: make([]int, len(m.Needs)), openNeeds: make([][]uint64, zones),
		stamps: make([]int32, nodes), trace: make([]trace, nodes), unseen: make([][]uint64, zones), zones: make([]int32, zones),
	}
	for arc := range p.flows {
		a := &n.Arcs[arc]
		p.flows[arc] = a.Flow
		p.waiting[a.To] += a.Flow
		if int(a.From) >= len(m.Classes) {
			p.waiting[a.From] -= a.Flow
		}
	}
	for i, at := range m.list {
		if p.nodeOf[at.Zone] == nil {
			p.nodeOf[at.Zone] = make([]flow.Node, len(m.Needs))
			p.openNeeds[at.Zone], p.unseen[at.Zone] = make([]uint64, words), make([]uint64, words)
		}
		p.nodeOf[at.Zone][at.Need] = n.firstSpot + flow.Node(i)
		p.openNeeds[at.Zone][at.Need/64] |= 1 << (at.Need % 64)
		p.openSpots[at.Need]++
	}
	m.meter.used += 4 * int64(nodes+n.upperArcs)
	return p
}

// take searches back from a machine for a waiting host, and reports whether it found one.
func (p *picker) take(machine int, fits []uint64) bool {
	zone := int(p.model.Machines.Zone[machine])
	p.stamp++
	p.queue = p.queue[:0]
	found := p.meetNeeds(zone, fits, trace{next: -1})
	for i := 0; found < 0 && i < len(p.queue); i++ {
		found = p.expand(p.queue[i])
	}
	if found < 0 {
		for _, v := range p.queue {
			p.closed[v] = true
			if at := p.spotAt(v); at != nil {
				p.openSpots[at.Need]--
				p.openNeeds[at.Zone][at.Need/64] &^= 1 << (at.Need % 64)
			}
		}
		return false
	}
	p.waiting[found]--
	v := found
	for ; p.trace[v].next >= 0; v = p.trace[v].next {
		switch t := p.trace[v]; {
		case t.holding >= 0:
			p.handOver(t.next, t.holding, v)
		case t.half.Forward():
			p.flows[t.half.Arc()]--
		default:
			p.flows[t.half.Arc()]++
		}
	}
	p.hold(v, p.kindOf(fits), machine)
	p.total += p.model.Machines.Cost[machine]
	return true
}

// expand meets the nodes that could pass a host on to v. Like the others it
// returns one that has a waiting host, or -1.
func (p *picker) expand(v flow.Node) flow.Node {
	for _, h := range p.Halves(v) {
		if h.Arc() >= p.upperArcs {
			break
		}
		p.model.meter.used++
		a, carried, from := &p.Arcs[h.Arc()], p.flows[h.Arc()], p.Across(h)
		hasRoom := h.Forward() && carried > a.Lo || !h.Forward() && carried < a.Hi
		if hasRoom && p.meet(from, trace{v, h, -1}) {
			return from
		}
	}
	if at := p.spotAt(v); at != nil {
		for i, h := range p.held[at.index] {
			if found := p.meetNeeds(at.Zone, h.needs, trace{next: v, holding: i}); found >= 0 {
				return found
			}
		}
	}
	return -1
}

// meetNeeds meets a zone's spots for a set of needs. Of those with a waiting
// host it returns the one with the fewest machines, which spares later searches.
func (p *picker) meetNeeds(zone int, needs []uint64, t trace) flow.Node {
	unseen, found := p.unseen[zone], flow.Node(-1)
	if p.zones[zone] != p.stamp {
		p.zones[zone] = p.stamp
		copy(unseen, p.openNeeds[zone])
	}
	p.model.meter.used += int64(len(unseen))
	for w := range unseen {
		for fresh := needs[w] & unseen[w]; fresh != 0; fresh &= fresh - 1 {
			v := p.nodeOf[zone][w*64+bits.TrailingZeros64(fresh)]
			if p.meet(v, t) && (found < 0 || p.spotAt(v).machines < p.spotAt(found).machines) {
				found = v
			}
		}
		unseen[w] &^= needs[w]
	}
	return found
}

// meet queues a node that is new to the search, and reports whether it has a waiting host.
func (p *picker) meet(v flow.Node, t trace) bool {
	if p.closed[v] || p.stamps[v] == p.stamp {
		return false
	}
	p.stamps[v], p.trace[v], p.queue = p.stamp, t, append(p.queue, v)
	return p.waiting[v] > 0
}

func (p *picker) handOver(from flow.Node, at int, to flow.Node) {
	holdings := &p.held[from-p.firstSpot]
	h := &(*holdings)[at]
	last := len(h.machines) - 1
	p.hold(to, h.kind, h.machines[last])
	if h.machines = h.machines[:last]; last == 0 {
		*holdings = slices.Delete(*holdings, at, at+1)
	}
}

func (p *picker) hold(v flow.Node, k *kind, machine int) {
	holdings := &p.held[v-p.firstSpot]
	at := slices.IndexFunc(*holdings, func(h holding) bool { return h.kind == k })
	if at < 0 {
		at, *holdings = len(*holdings), append(*holdings, holding{kind: k})
	}
	(*holdings)[at].machines = append((*holdings)[at].machines, machine)
}

func (p *picker) kindOf(fits []uint64) *kind {
	key := make([]byte, 0, 64)
	for _, word := range fits {
		key = binary.LittleEndian.AppendUint64(key, word)
	}
	k := p.kinds[string(key)]
	if k == nil {
		k = &kind{slices.Clone(fits)}
		p.kinds[string(key)] = k
	}
	return k
}
