package relocation

import (
	"cmp"
	"slices"

	"github.com/berth-project/berth/provider/placement/search"
)

// ideal is a problem narrowed to the answers in which each class and each rule has its own least of one goal.
type ideal struct {
	*Problem
	least int64
}

// bound returns a lower bound on a goal, with the ideal that it comes from. That of Moves has none.
func (p *Problem) bound(goal Goal) (least int64, _ *ideal) {
	if goal == Moves {
		return p.leastMoves(), nil
	}
	narrowed := p.clone()
	// Many classes share one list of options, and go on sharing it.
	cheapestOf := map[*Option][]Option{}
	for class, c := range p.Classes {
		options, known := cheapestOf[&c.Options[0]]
		if !known {
			options = cheapestIn(c.Options, goal)
			cheapestOf[&c.Options[0]] = options
		}
		narrowed.Classes[class].Options = options
		least += options[0].Cost[goal] * int64(c.Size)
	}
	var relaxed *relaxation
	for i := range p.Rules {
		if r := &narrowed.Rules[i]; r.Goal == goal {
			if relaxed == nil {
				relaxed = p.relax()
			}
			f := relaxed.fill(i, true)
			least += f.pairs()
			r.Min, r.Max = f.ranges()
		}
	}
	return least, &ideal{narrowed, least}
}

// cheapestIn keeps the options that cost least in a goal. It does not change the list.
func cheapestIn(options []Option, goal Goal) []Option {
	cheapest := slices.MinFunc(options, func(a, b Option) int { return cmp.Compare(a.Cost[goal], b.Cost[goal]) }).Cost[goal]
	costsMore := func(o Option) bool { return o.Cost[goal] > cheapest }
	if !slices.ContainsFunc(options, costsMore) {
		return options
	}
	return slices.DeleteFunc(slices.Clone(options), costsMore)
}

// leastMoves adds up what rules with no class in common each need by themselves, the neediest first.
func (p *Problem) leastMoves() int64 {
	relaxed := p.relax()
	needs, order := make([]int, len(p.Rules)), make([]int, len(p.Rules))
	for i := range p.Rules {
		order[i] = i
		if members := relaxed.members[i]; len(members) > 0 {
			most := slices.MaxFunc(members, func(a, b search.Member) int { return a.Units - b.Units }).Units
			needs[i] = (relaxed.fill(i, false).arrivals() + most - 1) / most
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return needs[b] - needs[a] })
	counted, moves := make([]bool, len(p.Classes)), 0
	for _, i := range order {
		if needs[i] > 0 && !slices.ContainsFunc(relaxed.members[i], func(m search.Member) bool { return counted[m.Class] }) {
			moves += needs[i]
			for _, m := range relaxed.members[i] {
				counted[m.Class] = true
			}
		}
	}
	for class, c := range p.Classes {
		if _, stays := p.home(class); !stays && !counted[class] {
			moves += c.Size
		}
	}
	return int64(moves) * p.leastCostOfMove()
}

// leastCostOfMove is 0 where moves are not counted.
func (p *Problem) leastCostOfMove() int64 {
	for _, c := range p.Classes {
		if slices.ContainsFunc(c.Options, func(o Option) bool { return o.Cost[Moves] > 0 }) {
			return 1
		}
	}
	return 0
}

// relaxation looks at one rule at a time, as if its units could be placed one by one.
type relaxation struct {
	*Problem
	members    [][]search.Member
	capacities []int
}

func (p *Problem) relax() *relaxation { return &relaxation{p, p.members(), p.capacities()} }

// filling is a rule's units by domain. Each count includes the rule's Fixed.
type filling struct {
	*Rule
	counts, lo, hi []int
	atHome         []int
	// zoneOf is by domain. Without a rule on zones, all are in one.
	zoneOf []int
	// zoneLo and zoneHi bound the units that are not fixed, and inZone counts them.
	inZone, zoneLo, zoneHi []int
}

// fill gives a rule its fewest pairs, or else its fewest arrivals, by water-filling. That is exact, since the costs are
// convex and the limits are nested.
func (x *relaxation) fill(rule int, evenly bool) *filling {
	f, left := x.limits(rule)
	x.nest(f)
	f.counts = slices.Clone(f.lo)
	for domain, units := range f.counts {
		f.inZone[f.zoneOf[domain]] += units - f.Fixed[domain]
		left -= units - f.Fixed[domain]
	}
	cost := func(domain int) int {
		switch {
		case !evenly && f.counts[domain] >= f.atHome[domain]:
			return 1
		case !evenly || domain == f.Partition.Unruled:
			return 0
		}
		return f.counts[domain]
	}
	for _, zoneLimit := range [][]int{f.zoneLo, f.zoneHi} {
		for ; left > 0; left-- {
			best := -1
			for domain, zone := range f.zoneOf {
				if f.counts[domain] < f.hi[domain] && f.inZone[zone] < zoneLimit[zone] && (best < 0 || cost(domain) < cost(best)) {
					best = domain
				}
			}
			if best < 0 {
				break
			}
			f.counts[best]++
			f.inZone[f.zoneOf[best]]++
		}
	}
	return f
}

// limits works out what each domain must and can have, and how many units there are to place.
func (x *relaxation) limits(rule int) (f *filling, units int) {
	r := &x.Rules[rule]
	f = &filling{Rule: r, lo: slices.Clone(r.Fixed), hi: slices.Clone(r.Fixed), atHome: slices.Clone(r.Fixed)}
	demand, supply := make([]int, len(r.Fixed)), make([]int, len(r.Fixed))
	lastClass, perHost := slices.Repeat([]int{-1}, len(r.Fixed)), make([]int, len(x.Slots))
	for _, m := range x.members[rule] {
		c := &x.Classes[m.Class]
		units += c.Size * m.Units
		reached := 0
		for _, option := range c.Options {
			domain := r.Partition.Of[option.Slot]
			if x.Slots[option.Slot].Kind == Home {
				f.atHome[domain] += c.Size * m.Units
				supply[domain] += c.Size * m.Units
			} else {
				perHost[option.Slot] = max(perHost[option.Slot], m.Units)
			}
			if lastClass[domain] != m.Class {
				lastClass[domain] = m.Class
				demand[domain] += c.Size * m.Units
				reached++
			}
		}
		if reached == 1 {
			f.lo[r.Partition.Of[c.Options[0].Slot]] += c.Size * m.Units
		}
	}
	for slot, each := range perHost {
		supply[r.Partition.Of[slot]] += each * x.capacities[slot]
	}
	for domain := range f.lo {
		f.lo[domain] = max(f.lo[domain], r.Min[domain])
		f.hi[domain] = min(f.hi[domain]+min(demand[domain], supply[domain]), r.Max[domain])
	}
	return f, units
}

// nest adds the bounds of the rule on zones, if each domain lies in one zone.
func (x *relaxation) nest(f *filling) {
	f.zoneOf, f.inZone, f.zoneLo, f.zoneHi = make([]int, len(f.lo)), []int{0}, []int{0}, []int{search.NoMax}
	if f.Zones < 0 {
		return
	}
	zones := &x.Rules[f.Zones]
	zoneOf, seen := make([]int, len(f.lo)), make([]bool, len(f.lo))
	for slot, domain := range f.Partition.Of {
		zone := int(zones.Partition.Of[slot])
		if seen[domain] && zoneOf[domain] != zone {
			return
		}
		zoneOf[domain], seen[domain] = zone, true
	}
	f.zoneOf, f.inZone, f.zoneLo, f.zoneHi = zoneOf, make([]int, len(zones.Fixed)), nil, nil
	for zone, fixed := range zones.Fixed {
		f.zoneLo, f.zoneHi = append(f.zoneLo, zones.Min[zone]-fixed), append(f.zoneHi, zones.Max[zone]-fixed)
	}
}

func (f *filling) pairs() (sum int64) {
	for domain, units := range f.counts {
		if domain != f.Partition.Unruled {
			sum += pairs(units)
		}
	}
	return sum
}

func (f *filling) arrivals() (sum int) {
	for domain, units := range f.counts {
		sum += max(0, units-f.atHome[domain])
	}
	return sum
}

// ranges bounds each count over all the fillings that have as few pairs. Those differ from this one by single units
// that pass to a domain with one fewer.
func (f *filling) ranges() (lo, hi []int) {
	lo, hi = slices.Clone(f.counts), slices.Clone(f.counts)
	type level struct{ zone, units int }
	const anyZone = -1
	height := func(domain int) int {
		if domain == f.Partition.Unruled {
			return 0
		}
		return f.counts[domain]
	}
	// takes holds the costs at which a domain could take a unit, and gives those that one would save by giving it.
	takes, gives := map[level]bool{}, map[level]bool{}
	for domain, zone := range f.zoneOf {
		if f.counts[domain] < f.hi[domain] {
			takes[level{zone, height(domain)}] = true
			takes[level{anyZone, height(domain)}] = takes[level{anyZone, height(domain)}] || f.inZone[zone] < f.zoneHi[zone]
		}
		if saves := max(0, height(domain)-1); f.counts[domain] > f.lo[domain] {
			gives[level{zone, saves}] = true
			gives[level{anyZone, saves}] = gives[level{anyZone, saves}] || f.inZone[zone] > f.zoneLo[zone]
		}
	}
	for domain, zone := range f.zoneOf {
		costs, saves := height(domain), height(domain)-1
		if f.counts[domain] > f.lo[domain] && (takes[level{zone, saves}] || takes[level{anyZone, saves}] && f.inZone[zone] > f.zoneLo[zone]) {
			lo[domain]--
		}
		if f.counts[domain] < f.hi[domain] && (gives[level{zone, costs}] || gives[level{anyZone, costs}] && f.inZone[zone] < f.zoneHi[zone]) {
			hi[domain]++
		}
	}
	if unruled := f.Partition.Unruled; unruled >= 0 {
		lo[unruled], hi[unruled] = 0, search.NoMax
	}
	return lo, hi
}
