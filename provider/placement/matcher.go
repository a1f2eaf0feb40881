package placement

import (
	"slices"
	"sort"
	"strings"

	"github.com/bits-and-blooms/bitset"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/constraints"
)

// labelIndex finds machines by their labels under one key. It is built when the key is first asked for.
type labelIndex struct {
	byLabel map[string]*[]int32
	known   *bitset.BitSet
	// numbers holds the key's column instead, if it is a count or a size.
	numbers []uint64
}

func (x *index) labelIndex(key constraints.Key) *labelIndex {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.labels[key] != nil {
		return x.labels[key]
	}
	l := &labelIndex{byLabel: map[string]*[]int32{}, known: x.emptySet()}
	x.labels[key] = l
	if isNumber(key.Subject()) {
		l.numbers = make([]uint64, len(x.machines))
		for i, m := range x.scan {
			l.numbers[i] = key.Measure(m)
			l.known.SetTo(uint(i), l.numbers[i] != 0)
		}
		return l
	}
	var one [1]string
	for i, m := range x.scan {
		list, known := labels(m, key, &one)
		if !known {
			continue
		}
		l.known.Set(uint(i))
		for _, label := range list {
			label = strings.ToLower(label)
			with := l.byLabel[label]
			if with == nil {
				with = new([]int32)
				l.byLabel[label] = with
			}
			*with = append(*with, int32(i))
		}
	}
	return l
}

func (x *index) emptySet() *bitset.BitSet { return bitset.New(uint(len(x.machines))) }

// matcher finds the set of machines that meet a predicate, and caches it for the rest of one request.
type matcher struct {
	*index
	sets map[predicateKey]*bitset.BitSet
}

type predicateKey struct {
	key                               constraints.Key
	number                            uint64
	value                             string
	forbid, allowUnknown, fromBinding bool
}

// newMatcher takes all the predicates at once, so that one pass over a numeric column serves every minimum on it.
func newMatcher(x *index, queries [][]predicate) *matcher {
	mt := &matcher{x, map[predicateKey]*bitset.BitSet{}}
	minimums := map[constraints.Key][]uint64{}
	for _, predicates := range queries {
		for _, pred := range predicates {
			if !isNumber(pred.key) {
				continue
			}
			key := predicateKey{key: pred.key, number: pred.number}
			if mt.sets[key] == nil {
				mt.sets[key] = x.cachedSet(key)
			}
			if mt.sets[key] == nil {
				minimums[pred.key] = append(minimums[pred.key], pred.number)
			}
		}
	}
	for key, list := range minimums {
		slices.Sort(list)
		mt.addMinimums(key, slices.Compact(list))
	}
	return mt
}

func (mt *matcher) addMinimums(key constraints.Key, ascending []uint64) {
	sets := make([]*bitset.BitSet, len(ascending))
	for i := range sets {
		sets[i] = mt.emptySet()
	}
	for machine, n := range mt.labelIndex(key).numbers {
		if passed := sort.Search(len(ascending), func(i int) bool { return ascending[i] > n }); passed > 0 {
			sets[passed-1].Set(uint(machine))
		}
	}
	for i := len(sets) - 1; i > 0; i-- {
		sets[i-1].InPlaceUnion(sets[i])
	}
	for i, least := range ascending {
		mt.sets[predicateKey{key: key, number: least}] = sets[i]
		mt.cacheSet(predicateKey{key: key, number: least}, sets[i], func(m *inventory.Machine) bool { return key.Measure(m) >= least })
	}
}

// matching returns the machines that meet a predicate. The caller must not change the set.
func (mt *matcher) matching(pred *predicate) *bitset.BitSet {
	key := predicateKey{pred.key, pred.number, pred.word, pred.forbid, pred.allowUnknown, pred.fromBinding}
	if set := mt.sets[key]; set != nil {
		return set
	}
	var set *bitset.BitSet
	switch {
	case pred.key == keyDomain:
		return mt.domainsOf(inventory.DomainKind(strings.TrimSuffix(pred.word, anyDomain))).known
	case pred.key == constraints.Name && pred.filter == nil && !pred.forbid:
		// A request may name thousands of machines, and a set for each would be too much to keep.
		set = mt.emptySet()
		if i, known := mt.find(pred.word); known {
			set.Set(uint(i))
		}
		return set
	case pred.isConstraint:
		set = mt.setOf(key, mt.test(*pred))
	case pred.filter != nil:
		set = mt.where(mt.test(*pred))
	case isNumber(pred.key):
		mt.addMinimums(pred.key, []uint64{pred.number})
		return mt.sets[predicateKey{key: pred.key, number: pred.number}]
	default:
		set = mt.cachedSet(key)
	}
	if set == nil {
		set = mt.labelled(pred)
		mt.cacheSet(key, set, mt.test(*pred))
		// The set of a rare label is cheap to rebuild, and a request may have thousands.
		if set.Count() <= set.Len()/64 && !pred.forbid && !pred.allowUnknown && !pred.fromBinding {
			return set
		}
	}
	mt.sets[key] = set
	return set
}

// test is a predicate as a function, which holds on to no index.
func (x *index) test(pred predicate) func(*inventory.Machine) bool {
	s := &summary{knowsSpaces: x.knowsSpaces}
	return func(m *inventory.Machine) bool { return s.evaluate(&pred, m) == met }
}

// labelled finds the machines that meet a predicate on a label.
func (mt *matcher) labelled(pred *predicate) *bitset.BitSet {
	set, l := mt.emptySet(), mt.labelIndex(pred.key)
	mt.addLabelled(set, l, pred.word)
	if pred.forbid {
		set = l.known.Difference(set)
	}
	if pred.allowUnknown {
		set.InPlaceUnion(l.known.Complement())
	}
	if pred.fromBinding {
		set.InPlaceUnion(mt.withoutSpaceData())
	}
	return set
}

// unknownAmong counts the machines of a set that fail a predicate only for want of a value.
func (mt *matcher) unknownAmong(failing *bitset.BitSet, pred *predicate) (count int) {
	switch {
	case pred.allowUnknown:
	case pred.found == nil:
		count = int(failing.DifferenceCardinality(mt.labelIndex(pred.key).known))
	default:
		for machine := range failing.EachSet() {
			if mt.evaluate(pred, mt.machines[machine]) == unknown {
				count++
			}
		}
	}
	return count
}

func (mt *matcher) addLabelled(set *bitset.BitSet, l *labelIndex, label string) {
	if with := l.byLabel[strings.ToLower(label)]; with != nil {
		for _, machine := range *with {
			set.Set(uint(machine))
		}
	}
}

// withoutSpaceData returns the machines of the sources that list no spaces.
func (mt *matcher) withoutSpaceData() *bitset.BitSet {
	set := mt.emptySet()
	for source := range mt.knowsSpaces {
		mt.addLabelled(set, mt.labelIndex(keySource), source)
	}
	return set.Complement()
}

// filter returns the machines in among that meet every predicate.
func (mt *matcher) filter(among *bitset.BitSet, predicates []predicate) *bitset.BitSet {
	set := among.Clone()
	for i := range predicates {
		set.InPlaceIntersection(mt.matching(&predicates[i]))
	}
	return set
}

func (x *index) inZones(zones []int) *bitset.BitSet {
	set := x.emptySet()
	for _, zone := range zones {
		set.InPlaceUnion(x.inZone[zone])
	}
	return set
}
