package localsearch

import "github.com/berth-project/berth/provider/placement/search"

// tally counts one rule's units by domain.
type tally struct {
	*Rule
	counts []int32
	// broken is how far the counts are from the rule's bounds, multiple and levels.
	broken   int64
	hasMin   bool
	excludes []*tally
	// levelOf is by domain: an index into levels, or -1.
	levelOf []int32
	levels  []level
	// least is the least count in any domain, as of the last call to findLeast.
	least int32
}

// level is a set of domains whose counts are to differ by at most 1.
type level struct{ domains, units int64 }

// leastPairs is how many pairs of units share a domain when the level is even.
func (l level) leastPairs() int64 {
	each := l.units / l.domains
	return l.domains*pairs(each) + l.units%l.domains*each
}

func pairs(n int64) int64 { return n * (n - 1) / 2 }

// newTally counts the fixed units.
func newTally(r *Rule) tally {
	t := tally{Rule: r, counts: make([]int32, r.Domains)}
	for domain, units := range r.Fixed {
		t.counts[domain] = int32(units)
	}
	for domain := range r.Max {
		t.broken += t.distance(int32(domain), t.counts[domain])
		t.hasMin = t.hasMin || r.Min[domain] > 0 || r.Multiple > 1
	}
	for i, domains := range r.Levels {
		for len(t.levelOf) < r.Domains {
			t.levelOf = append(t.levelOf, -1)
		}
		l := level{domains: int64(len(domains))}
		for _, domain := range domains {
			t.levelOf[domain] = int32(i)
			l.units += int64(t.counts[domain])
			t.broken += pairs(int64(t.counts[domain]))
		}
		t.levels = append(t.levels, l)
		t.broken -= l.leastPairs()
	}
	return t
}

// distance is how far a count is from one that the rule allows in a domain.
func (t *tally) distance(domain, count int32) int64 {
	n := int(count)
	distance := max(0, t.Min[domain]-n, n-t.Max[domain])
	if t.Multiple > 1 {
		distance += min(n%t.Multiple, t.Multiple-n%t.Multiple)
	}
	return int64(distance)
}

// movable is the number of units in a domain that are not fixed.
func (t *tally) movable(domain int32) int32 {
	if t.Fixed == nil {
		return t.counts[domain]
	}
	return t.counts[domain] - int32(t.Fixed[domain])
}

func (t *tally) inLevel(domain int32) bool { return t.levelOf != nil && t.levelOf[domain] >= 0 }

// effect is what some more units in a domain would add to the rule's own violations, to those of its exclusions, and
// to its imbalance. It leaves out the change in a level's leastPairs, which is the same for each of its domains.
func (t *tally) effect(domain, units int32) (own, excluded, imbalance int64) {
	was := t.counts[domain]
	now := was + units
	if t.Max != nil {
		own = t.distance(domain, now) - t.distance(domain, was)
	}
	if t.inLevel(domain) {
		own += pairs(int64(now)) - pairs(int64(was))
	}
	for _, other := range t.excludes {
		mine, theirs := t.movable(domain), other.movable(domain)
		excluded += int64(min(mine+units, theirs) - min(mine, theirs))
	}
	if t.Goal != violations {
		imbalance = pairs(int64(now)) - pairs(int64(was))
	}
	return own, excluded, imbalance
}

// add counts units, and returns by how much that has raised a level's leastPairs.
func (t *tally) add(domain, units int32, s *score) (floor int64) {
	own, excluded, imbalance := t.effect(domain, units)
	t.counts[domain] += units
	if t.inLevel(domain) {
		l := &t.levels[t.levelOf[domain]]
		floor = -l.leastPairs()
		l.units += int64(units)
		floor += l.leastPairs()
	}
	t.broken += own - floor
	s[violations] += own + excluded - floor
	s[t.Goal] += imbalance
	return floor
}

// isAtFault reports whether moving a unit out of a domain could help to meet the hard rules.
func (t *tally) isAtFault(domain int32) bool {
	for _, other := range t.excludes {
		if other.movable(domain) > 0 {
			return true
		}
	}
	if t.broken == 0 {
		return false
	}
	count := t.counts[domain]
	if t.inLevel(domain) {
		l := t.levels[t.levelOf[domain]]
		return int64(count)*l.domains > l.units
	}
	// A domain that is short can be filled from any that has more than it must.
	return t.distance(domain, count) > 0 || t.Min[domain] > 0 && int(count) > t.Min[domain] || t.Multiple > 1
}

// findLeast updates least.
func (t *tally) findLeast() (steps int) {
	t.least = search.NoMax
	for _, domains := range t.Kind.InZone {
		for i := 0; i < len(domains) && t.least > 0; i++ {
			steps++
			if domains[i] == Own {
				t.least = 0
			} else {
				t.least = min(t.least, t.counts[domains[i]])
			}
		}
	}
	return steps
}

// isCrowded reports whether the rule would be better balanced if a unit left a domain for the emptiest one.
func (t *tally) isCrowded(domain int32) bool {
	return t.Goal != violations && t.counts[domain] > t.least+1
}
