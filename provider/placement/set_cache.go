package placement

import (
	"slices"

	"github.com/bits-and-blooms/bitset"

	"github.com/berth-project/berth/inventory"
)

// maxCachedSets bounds the work of carrying the sets over to each next version of a fleet.
const maxCachedSets = 32

// setCache holds the sets of machines that requests have asked for lately, the latest last.
type setCache []cachedSet

type cachedSet struct {
	key predicateKey
	set *bitset.BitSet
	// contains says whether a machine that has changed belongs in the set.
	contains func(*inventory.Machine) bool
}

// cachedSet returns a set that the caller must not change, or nil.
func (x *index) cachedSet(key predicateKey) *bitset.BitSet {
	x.mu.Lock()
	defer x.mu.Unlock()
	at := slices.IndexFunc(x.sets, func(c cachedSet) bool { return c.key == key })
	if at < 0 {
		return nil
	}
	found := x.sets[at]
	x.sets = append(slices.Delete(x.sets, at, at+1), found)
	return found.set
}

func (x *index) cacheSet(key predicateKey, set *bitset.BitSet, contains func(*inventory.Machine) bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if len(x.sets) == maxCachedSets {
		x.sets = slices.Delete(x.sets, 0, 1)
	}
	x.sets = append(x.sets, cachedSet{key, set, contains})
}

// setOf is where, through the cache. The key must say all that contains tests.
func (x *index) setOf(key predicateKey, contains func(*inventory.Machine) bool) *bitset.BitSet {
	set := x.cachedSet(key)
	if set == nil {
		set = x.where(contains)
		x.cacheSet(key, set, contains)
	}
	return set
}

// where tests every machine.
func (x *index) where(contains func(*inventory.Machine) bool) *bitset.BitSet {
	set := x.emptySet()
	for i, m := range x.scan {
		set.SetTo(uint(i), contains(m))
	}
	return set
}
