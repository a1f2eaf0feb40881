package placement

import (
	"strings"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
)

// What a host can ask of a machine besides constraints.
const (
	keyBase   constraints.Key = "base"
	keySource constraints.Key = "source"
	keyScope  constraints.Key = "scope"
)

// predicate is one condition on a machine.
type predicate struct {
	key    constraints.Key
	number uint64 // a count or a size
	word   string // or else a label
	forbid bool
	// filter is set instead for an upper bound, a choice or hardware, and word is then the whole constraint.
	filter constraints.Filter
	// isConstraint is set if the filter is a constraint's, so that word says all that it tests.
	isConstraint bool
	// found is set for hardware, which no index covers. It says what a machine has instead.
	found func(*inventory.Machine) string
	// refusal is set, with filter, for one of LXD's rules, and says why a machine does not meet it.
	refusal func(*inventory.Machine) error
	// allowUnknown lets a machine pass if its value is unknown.
	allowUnknown bool
	// fromBinding marks a space from an endpoint binding. It is not checked on a source that lists no spaces.
	fromBinding bool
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

// labels reads a name or a list of names from a machine. buf holds a single name without an allocation.
func labels(m *inventory.Machine, key constraints.Key, buf *[1]string) (list []string, known bool) {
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
		buf[0] = string(m.Arch)
	case constraints.Pool:
		buf[0] = m.Pool
	case constraints.Platform:
		buf[0] = string(m.Platform)
	case constraints.Name:
		buf[0] = m.Name
	case keyBase:
		if images := m.Images(); len(images) > 0 {
			return images, true
		}
		buf[0] = string(m.Base)
	case constraints.OS, constraints.OSVersion:
		buf[0] = string(m.Base)
	case keySource:
		buf[0] = m.SourceName()
	}
	return buf[:], buf[0] != ""
}

// evaluate tests one machine directly. A matcher gives the same answers for sets of machines.
func (s *summary) evaluate(pred *predicate, m *inventory.Machine) verdict {
	var holds, known bool
	switch {
	case pred.fromBinding && !s.knowsSpaces[m.SourceName()]:
		return met
	case pred.filter != nil:
		holds, known = pred.filter(m)
	case isNumber(pred.key):
		n := pred.key.Measure(m)
		holds = n >= pred.number
		known = n != 0
	default:
		var buf [1]string
		list, isKnown := labels(m, pred.key, &buf)
		holds = containsFold(list, pred.word) != pred.forbid
		known = isKnown
	}
	switch {
	case known && holds, !known && pred.allowUnknown:
		return met
	case known:
		return unmet
	}
	return unknown
}

func (pred *predicate) value() string {
	switch {
	case isNumber(pred.key):
		return pred.key.Format(pred.number)
	case pred.forbid:
		return "^" + pred.word
	}
	return pred.word
}

func (pred *predicate) String() string {
	if pred.filter != nil {
		return pred.word
	}
	return string(pred.key) + "=" + pred.value()
}

// miss says how a machine falls short of a predicate that it does not meet.
func (pred *predicate) miss(m *inventory.Machine, v verdict) provider.Miss {
	miss := provider.Miss{Constraint: pred.String(), Unknown: v == unknown}
	switch {
	case miss.Unknown:
	case pred.found != nil:
		miss.Has = pred.found(m)
	case pred.refusal != nil:
		return refusedByLXD(pred.refusal(m))
	case pred.key == keyBase && len(m.Images()) > 0:
		miss.Has = "images only of " + strings.Join(m.Images(), ",")
	case isNumber(pred.key.Subject()):
		miss.Has = pred.key.Format(pred.key.Measure(m))
	default:
		list, _ := labels(m, pred.key, new([1]string))
		miss.Has = strings.Join(list, ",")
	}
	return miss
}

// misses lists every predicate that a machine does not meet.
func (x *index) misses(predicates []predicate, m *inventory.Machine) []provider.Miss {
	var misses []provider.Miss
	for i := range predicates {
		if v := x.evaluate(&predicates[i], m); v != met {
			misses = append(misses, predicates[i].miss(m, v))
		}
	}
	return misses
}

// predicatesOf splits a constraint into predicates. Zones, and keys that choose no machine, give none.
func predicatesOf(t constraints.Term) []predicate {
	switch {
	case t.Empty() || t.Key == constraints.Zones || !t.Key.Chooses():
		return nil
	case isNumber(t.Key):
		return []predicate{{key: t.Key, number: t.Number}}
	}
	if filter := t.Filter(); filter != nil {
		// As with a base, a machine that runs nothing yet can be given any system.
		isOS := t.Key == constraints.OS || t.Key == constraints.OSVersion
		pred := predicate{key: t.Key, word: t.String(), number: t.Number, filter: filter, isConstraint: true, allowUnknown: isOS}
		if t.Key == constraints.ArchIn {
			pred.key = constraints.Arch // so that it replaces the default architecture
		}
		if t.Key.IsHardware() {
			pred.found = t.Found
		}
		return []predicate{pred}
	}
	predicates := make([]predicate, len(t.Words))
	for i, word := range t.Words {
		predicates[i].key = t.Key
		predicates[i].word, predicates[i].forbid = strings.CutPrefix(word, "^")
	}
	return predicates
}
