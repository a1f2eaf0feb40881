package search

import (
	"cmp"
	"encoding/binary"
	"slices"
)

// Load is amounts of some resources.
type Load [3]int64

// Packing makes machines hold as many hosts as they have room for, instead of one each.
type Packing struct {
	Room  map[int]Load // by machine
	Loads []Load       // by need; no amount is zero
}

// times is how many of a load fit in l.
func (l Load) times(load Load) int {
	return int(max(0, min(l[0]/load[0], l[1]/load[1], l[2]/load[2], NoMax)))
}

func (l *Load) add(load Load, times int) {
	for i := range l {
		l[i] += load[i] * int64(times)
	}
}

// packer decides whether the hosts of a zone fit on its machines together. The
// flow sees only that each need fits alone.
type packer struct {
	*supply
	meter *Meter
	// zones holds each zone's spots, the largest load first.
	zones    [][]*spot
	machines [][]int // by spot
	known    map[string]map[Spot][]int
	// patience is the steps that one hard packing may take before it is given up as doubtful.
	patience int64
}

func newPacker(s *supply, meter *Meter) *packer {
	p := &packer{supply: s, meter: meter, zones: byZone(s.list, len(s.Machines.InZone)), known: map[string]map[Spot][]int{}}
	for _, at := range s.list {
		p.machines = append(p.machines, slices.Collect(s.machinesOf(at.Spot)))
		at.machines = 0
		for _, machine := range p.machines[at.index] {
			at.machines = min(at.demand, at.machines+s.Packing.Room[machine].times(s.Packing.Loads[at.Need]))
		}
		if at.plenty = at.machines == at.demand; !at.plenty {
			at.lots, s.lots = []int32{int32(len(s.lots))}, append(s.lots, int32(at.machines))
		}
	}
	for _, spots := range p.zones {
		slices.SortStableFunc(spots, func(a, b *spot) int { return p.largestFirst(a.Need, b.Need) })
	}
	return p
}

func (p *packer) largestFirst(a, b int) int {
	x, y := p.Packing.Loads[a], p.Packing.Loads[b]
	return cmp.Or(cmp.Compare(y[1], x[1]), cmp.Compare(y[0], x[0]), cmp.Compare(y[2], x[2]))
}

// roomEnough reports whether all the machines together have room for all the hosts.
func (p *packer) roomEnough() bool {
	var left Load
	for _, room := range p.Packing.Room {
		left.add(room, 1)
	}
	for _, c := range p.Classes {
		left.add(p.Packing.Loads[c.Need], -c.Size)
	}
	return slices.Min(left[:]) >= 0
}

// hostsAt counts the hosts at each spot. count gives those of a class in its ith zone.
func (p *packer) hostsAt(count func(class, i int) int32) []int {
	hosts := make([]int, len(p.list))
	for class, c := range p.Classes {
		for i, zone := range c.Zones {
			hosts[p.spots[Spot{c.Need, zone}].index] += int(count(class, i))
		}
		p.meter.used += 4 * int64(len(c.Zones))
	}
	return hosts
}

func (p *packer) key(zone int, hosts []int) string {
	key := binary.AppendUvarint(nil, uint64(zone))
	for _, at := range p.zones[zone] {
		key = binary.AppendUvarint(key, uint64(hosts[at.index]))
	}
	return string(key)
}

// pack gives a machine to each host, or returns nil.
func (p *packer) pack(count func(class, i int) int32) map[Spot][]int {
	hosts, all := p.hostsAt(count), map[Spot][]int{}
	for zone, spots := range p.zones {
		key := p.key(zone, hosts)
		packed, known := p.known[key]
		if !known {
			doubts := p.meter.doubts
			if packed = p.packZone(spots, hosts); p.meter.doubts == doubts {
				p.known[key] = packed
			}
		}
		if packed == nil {
			return nil
		}
		for _, at := range spots {
			all[at.Spot] = packed[at.Spot]
		}
	}
	return all
}

// bins is the room that is left while hosts are being packed.
type bins struct {
	*packer
	used  map[int]Load
	taken map[Spot][]int
}

func (p *packer) newBins() *bins { return &bins{p, map[int]Load{}, map[Spot][]int{}} }

func (b *bins) fit(at *spot, machine int) int {
	b.meter.used += 4
	room := b.Packing.Room[machine]
	room.add(b.used[machine], -1)
	return room.times(b.Packing.Loads[at.Need])
}

func (b *bins) put(at *spot, machine, hosts int) {
	used := b.used[machine]
	used.add(b.Packing.Loads[at.Need], hosts)
	b.used[machine] = used
	if taken := b.taken[at.Spot]; hosts < 0 {
		b.taken[at.Spot] = taken[:len(taken)+hosts]
	} else {
		b.taken[at.Spot] = append(taken, slices.Repeat([]int{machine}, hosts)...)
	}
}

// The ways to choose among the machines that have room.
const roomiest, tightest = 1, -1

// putOne puts one host on a machine, and reports whether any had room.
func (b *bins) putOne(way int, at *spot) bool {
	chosen, most := 0, 0
	for _, machine := range b.machines[at.index] {
		if fit := b.fit(at, machine); fit > 0 && (most == 0 || way*fit > way*most) {
			chosen, most = machine, fit
		}
	}
	if most > 0 {
		b.put(at, chosen, 1)
	}
	return most > 0
}

// packZone spreads hosts over the machines and, only if that fails, tries every way to pack them.
func (p *packer) packZone(spots []*spot, hosts []int) map[Spot][]int {
	b, spread := p.newBins(), true
	for _, at := range spots {
		for i := 0; i < hosts[at.index] && spread; i++ {
			spread = b.putOne(roomiest, at)
		}
	}
	if spread {
		return b.taken
	}
	b, packed := p.newBins(), false
	p.meter.Within(p.patience, func() { packed = b.packTightly(spots, hosts, map[string]bool{}) })
	if !packed {
		return nil
	}
	return b.taken
}

// packTightly packs one spot after another. failed remembers the states that led nowhere.
func (b *bins) packTightly(spots []*spot, hosts []int, failed map[string]bool) bool {
	if len(spots) == 0 {
		return true
	}
	state, possible := b.survey(spots, hosts)
	if !possible || failed[state] {
		return false
	}
	at, machines := spots[0], b.machines[spots[0].index]
	beyond := make([]int, len(machines)+1) // how many fit from each machine on
	for i := len(machines) - 1; i >= 0; i-- {
		beyond[i] = beyond[i+1] + b.fit(at, machines[i])
	}
	var share func(i, left int) bool
	share = func(i, left int) bool {
		if left == 0 {
			return b.packTightly(spots[1:], hosts, failed)
		}
		for n := min(left, beyond[i]-beyond[i+1]); n >= max(0, left-beyond[i+1]); n-- {
			if b.meter.used += 8; b.meter.Spent() {
				b.meter.doubts++
				return false
			}
			if b.put(at, machines[i], n); share(i+1, left-n) {
				return true
			}
			b.put(at, machines[i], -n)
		}
		return false
	}
	packed := share(0, hosts[at.index])
	failed[state] = !packed
	return packed
}

// survey reports whether what is left might hold the remaining spots' hosts. It
// also names the state, in a way that does not tell like machines apart.
func (b *bins) survey(spots []*spot, hosts []int) (state string, possible bool) {
	var left Load
	uses := map[int][]byte{}
	for i, at := range spots {
		fit := 0
		for _, machine := range b.machines[at.index] {
			if n := b.fit(at, machine); n > 0 && hosts[at.index] > 0 {
				fit, uses[machine] = fit+n, binary.AppendUvarint(uses[machine], uint64(i+1))
			}
		}
		if left.add(b.Packing.Loads[at.Need], -hosts[at.index]); fit < hosts[at.index] {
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
	b.meter.used += 20 * int64(len(parts))
	slices.SortFunc(parts, slices.Compare)
	return string(binary.AppendUvarint(slices.Concat(parts...), uint64(len(spots)))), slices.Min(left[:]) >= 0
}
