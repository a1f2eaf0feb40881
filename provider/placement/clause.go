package placement

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
)

// What a host can ask of a machine besides constraints.
const (
	keyBase   constraints.Key = "base"
	keyDisks  constraints.Key = "disks"
	keySource constraints.Key = "source"
)

// clause is one thing that a machine must be or have.
type clause struct {
	key    constraints.Key
	least  uint64 // a count or a size
	word   string // or else a label
	forbid bool
	disks  []inventory.Size // or else spare disks, the largest first
	// filter is set instead for an upper bound or a choice, and word is then the whole constraint.
	filter constraints.Filter
	// lenient lets an unknown value pass.
	lenient bool
	// bound marks a space from a binding, which a source that knows no spaces is excused.
	bound bool
}

type verdict int

const (
	met verdict = iota
	unmet
	unknown
)

func isNumber(key constraints.Key) bool {
	return key == constraints.Cores || key == constraints.Mem || key == constraints.RootDisk
}

// labels reads a name or a list off a machine. one is room for a single name.
func labels(m *inventory.Machine, key constraints.Key, one *[1]string) (list []string, known bool) {
	switch key {
	case constraints.Tags:
		return m.Tags, true
	case constraints.Spaces:
		return m.Spaces, m.Spaces != nil
	case constraints.Features:
		return m.Features, m.Features != nil
	case keyGuests:
		return guestKinds(m), true
	case constraints.Arch:
		one[0] = string(m.Arch)
	case constraints.Pool:
		one[0] = m.Pool
	case constraints.Platform:
		one[0] = string(m.Platform)
	case constraints.Name:
		one[0] = m.Name
	case keyBase, constraints.OS, constraints.OSVersion:
		one[0] = string(m.Base)
	case keySource:
		one[0] = m.SourceName()
	}
	return one[:], one[0] != ""
}

// test judges a machine the plain way. Sets of machines are judged by sieve, to the same effect.
func (x *index) test(c *clause, m *inventory.Machine) verdict {
	var holds, known bool
	switch {
	case c.bound && !x.knowsSpaces[m.SourceName()]:
		return met
	case c.filter != nil:
		holds, known = c.filter(m)
	case c.key == keyDisks:
		holds, known = hasDisks(m.Disks, c.disks), m.Disks != nil
	case isNumber(c.key):
		n := c.key.Measure(m)
		holds, known = n >= c.least, n != 0
	default:
		var one [1]string
		list, isKnown := labels(m, c.key, &one)
		holds, known = containsFold(list, c.word) != c.forbid, isKnown
	}
	switch {
	case known && holds, !known && c.lenient:
		return met
	case known:
		return unmet
	}
	return unknown
}

// hasDisks reports whether each wanted size, the largest first, can have a disk of its own.
func hasDisks(spare, wanted []inventory.Size) bool {
	for i, size := range wanted {
		if i+1 < len(wanted) && wanted[i+1] == size {
			continue
		}
		enough := 0
		for _, disk := range spare {
			if disk >= size {
				enough++
			}
		}
		if enough <= i {
			return false
		}
	}
	return true
}

func (c *clause) value() string {
	switch {
	case c.key == keyDisks:
		return describeDisks(c.disks)
	case isNumber(c.key):
		return c.key.Format(c.least)
	case c.forbid:
		return "^" + c.word
	}
	return c.word
}

func (c *clause) String() string {
	if c.filter != nil {
		return c.word
	}
	return string(c.key) + "=" + c.value()
}

// describeDisks writes sizes like 2x4T,500G.
func describeDisks(disks []inventory.Size) string {
	disks = slices.SortedFunc(slices.Values(disks), largestFirst)
	var parts []string
	for len(disks) > 0 {
		same := 1
		for same < len(disks) && disks[same] == disks[0] {
			same++
		}
		part := disks[0].String()
		if same > 1 {
			part = strconv.Itoa(same) + "x" + part
		}
		parts, disks = append(parts, part), disks[same:]
	}
	return strings.Join(parts, ",")
}

func largestFirst(a, b inventory.Size) int { return cmp.Compare(b, a) }

// miss says how a machine falls short of a clause that it does not meet.
func (c *clause) miss(m *inventory.Machine, v verdict) provider.Miss {
	miss := provider.Miss{Constraint: c.String(), Unknown: v == unknown}
	switch {
	case miss.Unknown:
	case c.key == keyDisks:
		miss.Has = describeDisks(m.Disks)
	case isNumber(c.key.Subject()):
		miss.Has = c.key.Format(c.key.Measure(m))
	default:
		list, _ := labels(m, c.key, new([1]string))
		miss.Has = strings.Join(list, ",")
	}
	return miss
}

// misses lists every clause that a machine does not meet.
func (x *index) misses(clauses []clause, m *inventory.Machine) []provider.Miss {
	var misses []provider.Miss
	for i := range clauses {
		if v := x.test(&clauses[i], m); v != met {
			misses = append(misses, clauses[i].miss(m, v))
		}
	}
	return misses
}

// clausesOf splits a constraint into clauses. Zones, and keys that choose no machine, give none.
func clausesOf(t constraints.Term) []clause {
	switch {
	case t.Empty() || t.Key == constraints.Zones || !t.Key.Chooses():
		return nil
	case isNumber(t.Key):
		return []clause{{key: t.Key, least: t.Number}}
	}
	if filter := t.Filter(); filter != nil {
		// As with a base, a machine that runs nothing yet can be given any system.
		c := clause{key: t.Key, word: t.String(), least: t.Number, filter: filter, lenient: t.Key == constraints.OS || t.Key == constraints.OSVersion}
		if t.Key == constraints.ArchIn {
			c.key = constraints.Arch // so that it stands in the place of the fleet's commonest
		}
		return []clause{c}
	}
	clauses := make([]clause, len(t.Words))
	for i, word := range t.Words {
		clauses[i].key = t.Key
		clauses[i].word, clauses[i].forbid = strings.CutPrefix(word, "^")
	}
	return clauses
}
