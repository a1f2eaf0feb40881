package placement

import (
	"maps"
	"slices"
	"sort"

	"github.com/berth-project/berth/inventory"
)

// machineChange is a machine that is added, changed or removed.
type machineChange struct {
	slot     int32
	was, now *inventory.Machine // either may be nil
}

// WithMachines returns the fleet with some machines added or replaced, which the caller must not change afterwards, and
// others removed. The result is as if NewFleet had indexed all the machines, but costs little more than a copy of a few lists.
func (f *Fleet) WithMachines(machines []inventory.Machine, removed []string) *Fleet {
	if len(machines)+len(removed) == 0 {
		return f
	}
	u := newIndexUpdate(f.index, machines, removed)
	changed := *f
	isHeld := func(m *inventory.Machine) bool {
		_, held := f.holders.Get(inventory.NameKey(m.Name))
		return held
	}
	if s := u.splice(); s != nil {
		changed.index, changed.held = u.apply(s), s.setOfMachines(f.held, isHeld)
	} else {
		changed.index = u.rebuild()
		changed.held = changed.where(isHeld)
	}
	return &changed
}

// indexUpdate makes the next version of an index.
type indexUpdate struct {
	old, next *index
	changes   []machineChange
	// slots counts the next version's, and size its machines.
	slots, size int
}

func newIndexUpdate(old *index, machines []inventory.Machine, removed []string) *indexUpdate {
	u := &indexUpdate{old: old, slots: len(old.numbers)}
	now := make(map[string]*inventory.Machine, len(machines)+len(removed))
	for _, name := range removed {
		now[inventory.NameKey(name)] = nil
	}
	for i := range machines {
		now[inventory.NameKey(machines[i].Name)] = &machines[i]
	}
	slots, census := old.slots.Edit(), inventory.Census{}
	maps.Copy(census, old.census)
	for _, key := range slices.Sorted(maps.Keys(now)) {
		c := machineChange{now: now[key]}
		slot, known := slots.Get(key)
		switch {
		case known:
			c.slot, c.was = slot, old.machines[old.numbers[slot]]
			census.Add(c.was.Traits(), -1)
		case c.now == nil:
			continue
		default:
			c.slot = int32(u.slots)
			u.slots++
			slots.Set(key, c.slot)
		}
		if c.now == nil {
			slots.Delete(key)
		} else {
			census.Add(c.now.Traits(), 1)
		}
		u.changes = append(u.changes, c)
	}
	u.next, u.size = newIndex(summarize(census, nil)), census.Total()
	u.next.slots = slots.Done()
	return u
}

// maxSpliced is how many machines a splice may put. Indexing afresh is quicker for more.
func (u *indexUpdate) maxSpliced() int { return 16 + u.size/16 }

// splice ranks the machines that have changed, and those whose labels now weigh differently. It is nil if it is better to index afresh.
func (u *indexUpdate) splice() *splice {
	old, next := u.old, u.next
	if len(u.changes) > u.maxSpliced() || u.slots > 2*u.size || roundedSize(u.size) != old.rarity.fleetSize || !slices.Equal(old.zones, next.zones) {
		return nil
	}
	var reweighed []int32
	next.rarity, reweighed = old.rarity.after(u.changes)
	if len(reweighed) > u.maxSpliced() {
		return nil
	}
	changed := make(map[int32]bool, len(u.changes))
	for _, c := range u.changes {
		changed[c.slot] = true
	}
	for _, slot := range reweighed {
		if !changed[slot] {
			m := old.machines[old.numbers[slot]]
			u.changes, changed[slot] = append(u.changes, machineChange{slot, m, m}), true
		}
	}
	var taken []int
	var puts []put
	for _, c := range u.changes {
		if c.was != nil {
			taken = append(taken, int(old.numbers[c.slot]))
		}
		if c.now == nil {
			continue
		}
		// The machines that stay have the same keys as before, so the old order finds the place among them.
		p := put{ranked: ranked{next.rarity.keyOf(c.now), c.now.Name, c.slot}, machine: c.now}
		p.before = sort.Search(len(old.machines), func(i int) bool {
			return compareRanked(ranked{rankKey: old.rarity.keyOf(old.machines[i]), name: old.machines[i].Name}, p.ranked) >= 0
		})
		puts = append(puts, p)
	}
	slices.Sort(taken)
	slices.SortFunc(puts, func(a, b put) int { return compareRanked(a.ranked, b.ranked) })
	return newSplice(len(old.machines), taken, puts)
}

func (u *indexUpdate) rebuild() *index {
	bySlot := make([]*inventory.Machine, u.slots)
	for slot, number := range u.old.numbers {
		if number != noMachine {
			bySlot[slot] = u.old.machines[number]
		}
	}
	for _, c := range u.changes {
		bySlot[c.slot] = c.now
	}
	return newFleet(slices.DeleteFunc(bySlot, func(m *inventory.Machine) bool { return m == nil }), u.next.summary).index
}

func (u *indexUpdate) apply(s *splice) *index {
	old, next := u.old, u.next
	next.machines = spliceColumn(s, old.machines, func(p put) *inventory.Machine { return p.machine })
	next.zone = spliceColumn(s, old.zone, func(p put) int32 { return next.zoneOfSpelling[p.machine.Zone] })
	next.cost, next.numbers = u.costs(s), u.numbers(s)
	for zone, set := range old.inZone {
		next.inZone = append(next.inZone, s.set(set, func(p put) bool { return int(next.zone[p.number]) == zone }))
	}
	next.usable = s.setOfMachines(old.usable, isUsable)
	next.inUse = s.setOfMachines(old.inUse, isOnlyInUse)
	next.ofLXD = s.setOfMachines(old.ofLXD, isOfLXD)
	if s.inPlace && next.ofLXD == old.ofLXD && !slices.ContainsFunc(s.puts, func(p put) bool { return isOfLXD(p.machine) }) {
		next.capacityIndex = old.capacityIndex
	} else {
		next.indexCapacity()
	}

	old.mu.Lock()
	defer old.mu.Unlock()
	for _, d := range old.domains {
		u.carryDomains(s, d)
	}
	// Whether a machine meets a binding depends on the rest of its source.
	if maps.Equal(old.knowsSpaces, next.knowsSpaces) {
		for _, c := range old.sets {
			next.sets = append(next.sets, cachedSet{c.key, s.setOfMachines(c.set, c.contains), c.contains})
		}
	}
	return next
}

func (u *indexUpdate) numbers(s *splice) []int32 {
	old := u.old.numbers
	if s.inPlace && len(old) == u.slots && !slices.ContainsFunc(s.puts, func(p put) bool { return int(old[p.slot]) != p.number }) {
		return old
	}
	numbers := s.renumber(old, u.slots)
	for _, p := range s.puts {
		numbers[p.slot] = int32(p.number)
	}
	return numbers
}

// costs shifts those of each run by one amount, since no key appears or disappears within it.
func (u *indexUpdate) costs(s *splice) []int64 {
	old := u.old
	var counter costCounter
	shifts, ofPuts := make([]int64, len(s.runs)), make(map[int]int64, len(s.puts))
	puts := s.puts
	putUntil := func(number int) {
		for ; len(puts) > 0 && puts[0].number < number; puts = puts[1:] {
			ofPuts[puts[0].number] = counter.next(puts[0].rankKey)
		}
	}
	for i, r := range s.runs {
		putUntil(r.to)
		last := r.from + r.length - 1
		shifts[i] = counter.next(old.rarity.keyOf(old.machines[r.from])) - old.cost[r.from]
		counter = costCounter{old.rarity.keyOf(old.machines[last]), (old.cost[last] + shifts[i]) & (1<<tieBreakBits - 1)}
	}
	putUntil(s.size)

	shifted := *s
	shifted.inPlace = s.inPlace && !slices.ContainsFunc(shifts, func(shift int64) bool { return shift != 0 })
	costs := spliceColumn(&shifted, old.cost, func(p put) int64 { return ofPuts[p.number] })
	for i, r := range s.runs {
		if shifts[i] == 0 {
			continue
		}
		for number := r.to; number < r.to+r.length; number++ {
			costs[number] += shifts[i]
		}
	}
	return costs
}

// carryDomains gives the next version an index of one kind of domain, unless a domain has come or gone.
// It is then built afresh when it is needed.
func (u *indexUpdate) carryDomains(s *splice, old *domainIndex) {
	next, d := u.next, *old
	if d.kind == inventory.KindZone {
		d.Of = next.zone
	} else {
		d.spellings = u.spellingsAfter(old)
		if d.spellings == nil {
			return
		}
		d.Of = spliceColumn(s, old.Of, func(p put) int32 {
			return d.spellings.domain[d.spellings.position[zonedName{next.zone[p.number], d.spellings.of(p.machine)}]]
		})
		d.known = s.set(old.known, func(p put) bool { return d.isKnown(d.Of[p.number]) })
	}
	if len(d.Of) > 0 && &d.Of[0] == &old.Of[0] && &next.cost[0] == &u.old.cost[0] {
		next.domains[d.kind] = &d
	} else {
		next.addDomains(&d)
	}
}

// spellingsAfter counts the machines of each spelling again. It is nil if the spellings are no longer the same.
func (u *indexUpdate) spellingsAfter(d *domainIndex) *spellings {
	sp := *d.spellings
	sp.machines = slices.Clone(sp.machines)
	count := func(x *index, m *inventory.Machine, gain int32) (physical string, known bool) {
		if m == nil {
			return "", true
		}
		at, known := sp.position[zonedName{x.zoneOfSpelling[m.Zone], sp.of(m)}]
		if known {
			sp.machines[at] += gain
		}
		return physicalName(m), known
	}
	for _, c := range u.changes {
		was, _ := count(u.old, c.was, -1)
		now, known := count(u.next, c.now, 1)
		// A guest that comes or goes may be the first or last on its host.
		if !known || d.kind == inventory.KindMachine && was != now {
			return nil
		}
	}
	if slices.Contains(sp.machines, 0) {
		return nil
	}
	return &sp
}
