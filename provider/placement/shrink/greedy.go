package shrink

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/berth-project/berth/provider/placement/search"
)

// rank is how soon a unit goes, before any spread is looked at.
type rank int

const (
	lost      rank = iota
	misplaced      // it breaks a policy where it is
	ordinary
	needed // a unit that stays is tied to it
)

// class is some candidates that differ only in age.
type class struct {
	rank rank
	// counts points, for each spread, at the number of units left in their domain, or at 1 if that is less.
	counts []*int
	units  []Unit // ascending
}

// compare puts first the class to take from: by rank, then the fullest domains, then the newest unit.
func (a *class) compare(b *class) int {
	if a.rank != b.rank {
		return int(a.rank - b.rank)
	}
	for i := range a.counts {
		if *a.counts[i] != *b.counts[i] {
			return *b.counts[i] - *a.counts[i]
		}
	}
	return cmp.Compare(b.units[len(b.units)-1], a.units[len(a.units)-1])
}

// greedy extends a list of removed units until every cut is made. take is offered each unit in turn, and may decline it.
func (p *part) greedy(removed []Unit, take func(Unit) bool, budget *search.Budget) []Unit {
	removed = slices.Clip(removed)
	gone := setOf(removed)
	for _, cut := range p.cuts {
		left := cut.Remove
		for _, c := range cut.Candidates {
			if gone[c.Unit] {
				left--
			}
		}
		if left == 0 {
			continue
		}
		classes := classify(cut, gone, p.tieRanks(gone))
		budget.Spend(classifySteps * len(cut.Candidates))
		for left > 0 && len(classes) > 0 {
			budget.Spend(len(classes))
			best := slices.MinFunc(classes, (*class).compare)
			unit := best.units[len(best.units)-1]
			best.units = best.units[:len(best.units)-1]
			if len(best.units) == 0 {
				classes = slices.DeleteFunc(classes, func(c *class) bool { return c == best })
			}
			if !take(unit) {
				continue
			}
			for _, count := range best.counts {
				*count = max(1, *count-1)
			}
			removed, gone[unit] = append(removed, unit), true
			left--
		}
	}
	return removed
}

// classifySteps is what it costs to sort one candidate into its class.
const classifySteps = 50

// tieRanks gives the rank of each unit that a tie makes other than ordinary.
func (p *part) tieRanks(gone map[Unit]bool) map[Unit]rank {
	ranks := map[Unit]rank{}
	misplace := func(units []Unit) {
		for _, u := range units {
			ranks[u] = misplaced
		}
	}
	for _, i := range p.policies {
		for _, tie := range p.Policies[i].Ties {
			oldest := slices.IndexFunc(tie.Others, func(u Unit) bool { return !gone[u] })
			switch {
			case staying(tie.Units, gone) == 0:
			case tie.Apart && oldest >= 0:
				misplace(tie.Units)
				misplace(tie.Others)
			case tie.Apart:
			case oldest < 0:
				misplace(tie.Units)
			default:
				ranks[tie.Others[oldest]] = needed
			}
		}
	}
	return ranks
}

// classify sorts the candidates of a cut that are not gone into classes.
func classify(cut *Cut, gone map[Unit]bool, ranks map[Unit]rank) []*class {
	// The units that are in no domain, or alone in one, make one class, whose count stays at 1.
	type domain struct{ number, count int }
	domainOf := make([]map[Unit]*domain, len(cut.Spreads))
	for i, spread := range cut.Spreads {
		domainOf[i] = map[Unit]*domain{}
		for number, units := range spread {
			d := &domain{number + 1, staying(units, gone)}
			for _, u := range units {
				if d.count > 1 {
					domainOf[i][u] = d
				}
			}
		}
	}
	var classes []*class
	byKey := map[string]*class{}
	for _, candidate := range cut.Candidates {
		if gone[candidate.Unit] {
			continue
		}
		c := class{rank: candidate.rank(ranks)}
		key := []byte{byte(c.rank)}
		for i := range cut.Spreads {
			d := cmp.Or(domainOf[i][candidate.Unit], &domain{0, 1})
			c.counts = append(c.counts, &d.count)
			key = binary.AppendUvarint(key, uint64(d.number))
		}
		if byKey[string(key)] == nil {
			byKey[string(key)] = &c
			classes = append(classes, &c)
		}
		byKey[string(key)].units = append(byKey[string(key)].units, candidate.Unit)
	}
	return classes
}

func (c Candidate) rank(byTies map[Unit]rank) rank {
	tied, isTied := byTies[c.Unit]
	switch {
	case c.Lost:
		return lost
	case c.Misplaced:
		return misplaced
	case isTied:
		return tied
	}
	return ordinary
}
