package placement

import (
	"slices"
	"sort"
	"strings"

	"github.com/bits-and-blooms/bitset"

	"github.com/berth-project/berth/provider/constraints"
)

// labelIndex finds machines by their labels under one key. It is built when the key is first asked for.
type labelIndex struct {
	with  map[string]*[]int32
	known *bitset.BitSet
	// numbers holds the key's column instead, if it is a count or a size.
	numbers []uint64
}

func (x *index) labelIndex(key constraints.Key) *labelIndex {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.labels[key] != nil {
		return x.labels[key]
	}
	l := &labelIndex{with: map[string]*[]int32{}, known: x.emptySet()}
	x.labels[key] = l
	if isNumber(key.Subject()) {
		l.numbers = make([]uint64, len(x.machines))
		for i, m := range x.machines {
			l.numbers[i] = key.Measure(m)
			l.known.SetTo(uint(i), l.numbers[i] != 0)
		}
		return l
	}
	var one [1]string
	for i, m := range x.machines {
		list, known := labels(m, key, &one)
		if !known {
			continue
		}
		l.known.Set(uint(i))
		for _, label := range list {
			label = strings.ToLower(label)
			with := l.with[label]
			if with == nil {
				with = new([]int32)
				l.with[label] = with
			}
			*with = append(*with, int32(i))
		}
	}
	return l
}

func (x *index) emptySet() *bitset.BitSet { return bitset.New(uint(len(x.machines))) }

// sieve gives the set of machines that meet a clause, and remembers it for the rest of one request.
type sieve struct {
	*index
	sets map[sieveKey]*bitset.BitSet
}

type sieveKey struct {
	key                    constraints.Key
	least                  uint64
	value                  string
	forbid, lenient, bound bool
}

// newSieve is told of all the clauses at once, so that one pass over a column serves every minimum.
func newSieve(x *index, needs [][]clause) *sieve {
	s := &sieve{x, map[sieveKey]*bitset.BitSet{}}
	minimums := map[constraints.Key][]uint64{}
	for _, clauses := range needs {
		for _, c := range clauses {
			if isNumber(c.key) {
				minimums[c.key] = append(minimums[c.key], c.least)
			}
		}
	}
	for key, list := range minimums {
		slices.Sort(list)
		list = slices.Compact(list)
		sets := make([]*bitset.BitSet, len(list))
		for i, least := range list {
			sets[i] = x.emptySet()
			s.sets[sieveKey{key: key, least: least}] = sets[i]
		}
		for machine, n := range x.labelIndex(key).numbers {
			if passed := sort.Search(len(list), func(i int) bool { return list[i] > n }); passed > 0 {
				sets[passed-1].Set(uint(machine))
			}
		}
		for i := len(sets) - 1; i > 0; i-- {
			sets[i-1].InPlaceUnion(sets[i])
		}
	}
	return s
}

// meeting returns a set that the caller must not change.
func (s *sieve) meeting(c *clause) *bitset.BitSet {
	key := sieveKey{c.key, c.least, c.word, c.forbid, c.lenient, c.bound}
	if c.key == keyDisks {
		key.value = c.value()
	}
	if set := s.sets[key]; set != nil {
		return set
	}
	set := s.emptySet()
	if c.key == keyDisks || c.filter != nil {
		for i, m := range s.machines {
			set.SetTo(uint(i), s.test(c, m) == met)
		}
		s.sets[key] = set
		return set
	}
	l := s.labelIndex(c.key)
	s.addLabelled(set, l, c.word)
	// A label that few machines have is quicker to look up again than to keep.
	keep := set.Count() > set.Len()/64 || c.forbid || c.lenient || c.bound
	if c.forbid {
		set = l.known.Difference(set)
	}
	if c.lenient {
		set.InPlaceUnion(l.known.Complement())
	}
	if c.bound {
		set.InPlaceUnion(s.spaceless())
	}
	if keep {
		s.sets[key] = set
	}
	return set
}

func (s *sieve) addLabelled(set *bitset.BitSet, l *labelIndex, label string) {
	if with := l.with[strings.ToLower(label)]; with != nil {
		for _, machine := range *with {
			set.Set(uint(machine))
		}
	}
}

// spaceless is the machines of the sources that know no spaces.
func (s *sieve) spaceless() *bitset.BitSet {
	set := s.emptySet()
	for source := range s.knowsSpaces {
		s.addLabelled(set, s.labelIndex(keySource), source)
	}
	return set.Complement()
}

// fitting returns those of some machines that meet every clause.
func (s *sieve) fitting(among *bitset.BitSet, clauses []clause) *bitset.BitSet {
	set := among.Clone()
	for i := range clauses {
		set.InPlaceIntersection(s.meeting(&clauses[i]))
	}
	return set
}

func (x *index) inZones(zones []int) *bitset.BitSet {
	set := x.emptySet()
	for _, zone := range zones {
		set.InPlaceUnion(x.InZone[zone])
	}
	return set
}
