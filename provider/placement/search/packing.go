package search

import (
	"cmp"
	"encoding/binary"
	"slices"
)

// Load is an amount of each resource: cores, memory, and disk in each of some pools.
type Load [8]int64

// Packing makes machines hold as many hosts as they have room for, instead of one each.
type Packing struct {
	Room  map[int]Load // by machine
	Loads []Load       // by need
}

// fitCount is how many copies of load fit in l.
func (l Load) fitCount(load Load) int {
	count := int64(NoMax)
	for i, amount := range load {
		if amount > 0 {
			count = min(count, l[i]/amount)
		}
	}
	return int(max(0, count))
}

func (l *Load) add(load Load, times int) {
	for i := range l {
		l[i] += load[i] * int64(times)
	}
}

// packer solves vector bin packing: whether the hosts of a site fit on its machines together. The flow checks only
// that each need fits on its own.
type packer struct {
	*presolved
	budget *Budget
	// sites holds each site's buckets, the largest load first.
	sites    [][]*bucket
	machines [][]int // by bucket
	// cache holds the packing of each site and host counts tried so far, or nil where there is none.
	cache map[string]map[Bucket][]int
	// stepLimit is how many steps one exact packing may take before it is abandoned as inconclusive.
	stepLimit int64
}

func newPacker(s *presolved, budget *Budget) *packer {
	p := &packer{presolved: s, budget: budget, sites: bySite(s.buckets, len(s.Machines.InSite)), cache: map[string]map[Bucket][]int{}}
	for _, bkt := range s.buckets {
		p.machines = append(p.machines, slices.Collect(s.machinesOf(bkt.Bucket)))
		bkt.machines = 0
		for _, machine := range p.machines[bkt.index] {
			bkt.machines = min(bkt.demand, bkt.machines+s.Packing.Room[machine].fitCount(s.Packing.Loads[bkt.Need]))
		}
		bkt.abundant = bkt.machines == bkt.demand
		if !bkt.abundant {
			bkt.blocks = []int32{int32(len(s.blocks))}
			s.blocks = append(s.blocks, int32(bkt.machines))
		}
	}
	for _, buckets := range p.sites {
		slices.SortStableFunc(buckets, func(a, b *bucket) int { return p.largestFirst(a.Need, b.Need) })
	}
	return p
}

func (p *packer) largestFirst(a, b int) int {
	x, y := p.Packing.Loads[a], p.Packing.Loads[b]
	return cmp.Or(cmp.Compare(y[1], x[1]), cmp.Compare(y[0], x[0]), slices.Compare(y[2:], x[2:]))
}

// hasTotalRoom reports whether all the machines together have room for all the hosts.
func (p *packer) hasTotalRoom() bool {
	var left Load
	for _, room := range p.Packing.Room {
		left.add(room, 1)
	}
	for _, c := range p.Classes {
		left.add(p.Packing.Loads[c.Need], -c.Size)
	}
	return slices.Min(left[:]) >= 0
}

// hostsPerBucket counts the hosts in each bucket. count gives the hosts of a class in its ith site.
func (p *packer) hostsPerBucket(count func(class, i int) int32) []int {
	hosts := make([]int, len(p.buckets))
	for class, c := range p.Classes {
		for i, site := range c.Sites {
			hosts[p.bucketOf[Bucket{c.Need, site}].index] += int(count(class, i))
		}
		p.budget.used += 4 * int64(len(c.Sites))
	}
	return hosts
}

func (p *packer) key(site int, hosts []int) string {
	key := binary.AppendUvarint(nil, uint64(site))
	for _, bkt := range p.sites[site] {
		key = binary.AppendUvarint(key, uint64(hosts[bkt.index]))
	}
	return string(key)
}

// pack gives a machine to each host, or returns nil.
func (p *packer) pack(count func(class, i int) int32) map[Bucket][]int {
	hosts := p.hostsPerBucket(count)
	all := map[Bucket][]int{}
	for site, buckets := range p.sites {
		key := p.key(site, hosts)
		packed, cache := p.cache[key]
		if !cache {
			inconclusive := p.budget.inconclusive
			packed = p.packSite(buckets, hosts)
			if p.budget.inconclusive == inconclusive {
				p.cache[key] = packed
			}
		}
		if packed == nil {
			return nil
		}
		for _, bkt := range buckets {
			all[bkt.Bucket] = packed[bkt.Bucket]
		}
	}
	return all
}

// bins is a packing in progress.
type bins struct {
	*packer
	used  map[int]Load
	taken map[Bucket][]int
}

func (p *packer) newBins() *bins { return &bins{p, map[int]Load{}, map[Bucket][]int{}} }

// fit is how many more of a bucket's hosts a machine has room for.
func (b *bins) fit(bkt *bucket, machine int) int {
	b.budget.used += 4
	room := b.Packing.Room[machine]
	room.add(b.used[machine], -1)
	return room.fitCount(b.Packing.Loads[bkt.Need])
}

// put adds hosts to a machine. A negative number removes those added last.
func (b *bins) put(bkt *bucket, machine, hosts int) {
	used := b.used[machine]
	used.add(b.Packing.Loads[bkt.Need], hosts)
	b.used[machine] = used
	if taken := b.taken[bkt.Bucket]; hosts < 0 {
		b.taken[bkt.Bucket] = taken[:len(taken)+hosts]
	} else {
		b.taken[bkt.Bucket] = append(taken, slices.Repeat([]int{machine}, hosts)...)
	}
}

// fitRule chooses among the machines that have room. Its value is the sign by which their room is compared.
type fitRule int

const (
	worstFit fitRule = 1  // the most room
	bestFit  fitRule = -1 // the least room
)

// putOne puts one host on a machine, and reports whether any had room.
func (b *bins) putOne(rule fitRule, bkt *bucket) bool {
	chosen, chosenFit := 0, 0
	for _, machine := range b.machines[bkt.index] {
		if fit := b.fit(bkt, machine); fit > 0 && (chosenFit == 0 || int(rule)*fit > int(rule)*chosenFit) {
			chosen, chosenFit = machine, fit
		}
	}
	if chosenFit > 0 {
		b.put(bkt, chosen, 1)
	}
	return chosenFit > 0
}

// packSite tries worst-fit decreasing, which spreads hosts over the machines. If that fails, it searches
// exhaustively.
func (p *packer) packSite(buckets []*bucket, hosts []int) map[Bucket][]int {
	b := p.newBins()
	allFit := true
	for _, bkt := range buckets {
		for i := 0; i < hosts[bkt.index] && allFit; i++ {
			allFit = b.putOne(worstFit, bkt)
		}
	}
	if allFit {
		return b.taken
	}
	b = p.newBins()
	packed := false
	p.budget.WithLimit(p.stepLimit, func() { packed = b.packExactly(buckets, hosts, map[string]bool{}) })
	if !packed {
		return nil
	}
	return b.taken
}

// packExactly packs one bucket after another, with backtracking. failed memoises the states that have no packing.
func (b *bins) packExactly(buckets []*bucket, hosts []int, failed map[string]bool) bool {
	if len(buckets) == 0 {
		return true
	}
	state, possible := b.summarise(buckets, hosts)
	if !possible || failed[state] {
		return false
	}
	bkt := buckets[0]
	machines := b.machines[bkt.index]
	fitFrom := make([]int, len(machines)+1) // how many hosts fit on machines[i:]
	for i := len(machines) - 1; i >= 0; i-- {
		fitFrom[i] = fitFrom[i+1] + b.fit(bkt, machines[i])
	}
	var fill func(i, left int) bool
	fill = func(i, left int) bool {
		if left == 0 {
			return b.packExactly(buckets[1:], hosts, failed)
		}
		for n := min(left, fitFrom[i]-fitFrom[i+1]); n >= max(0, left-fitFrom[i+1]); n-- {
			b.budget.used += 8
			if b.budget.Exhausted() {
				b.budget.inconclusive++
				return false
			}
			b.put(bkt, machines[i], n)
			if fill(i+1, left-n) {
				return true
			}
			b.put(bkt, machines[i], -n)
		}
		return false
	}
	packed := fill(0, hosts[bkt.index])
	failed[state] = !packed
	return packed
}

// summarise reports whether the room that is left could hold the remaining buckets' hosts. It also returns a key
// for the state, which is the same for states that differ only by swapping equivalent machines.
func (b *bins) summarise(buckets []*bucket, hosts []int) (state string, possible bool) {
	var left Load
	uses := map[int][]byte{}
	for i, bkt := range buckets {
		fit := 0
		for _, machine := range b.machines[bkt.index] {
			if n := b.fit(bkt, machine); n > 0 && hosts[bkt.index] > 0 {
				fit += n
				uses[machine] = binary.AppendUvarint(uses[machine], uint64(i+1))
			}
		}
		left.add(b.Packing.Loads[bkt.Need], -hosts[bkt.index])
		if fit < hosts[bkt.index] {
			return "", false
		}
	}
	var parts [][]byte
	for machine, part := range uses {
		room := b.Packing.Room[machine]
		room.add(b.used[machine], -1)
		left.add(room, 1)
		part = append(part, 0)
		for _, amount := range room {
			part = binary.AppendVarint(part, amount)
		}
		parts = append(parts, part)
	}
	b.budget.used += 20 * int64(len(parts))
	slices.SortFunc(parts, slices.Compare)
	return string(binary.AppendUvarint(slices.Concat(parts...), uint64(len(buckets)))), slices.Min(left[:]) >= 0
}
