package placement

import (
	"math"
	"slices"
	"sort"

	"github.com/bits-and-blooms/bitset"

	"github.com/berth-project/berth/inventory"
)

// splice turns one numbering of a fleet's machines into the next. Runs of machines keep their order, and others are put between them.
type splice struct {
	size int // of the next
	runs []run
	puts []put // in order
	// inPlace is set if each run stays where it is, in a fleet of the same size.
	inPlace bool
}

type run struct{ from, to, length int }

type put struct {
	ranked
	machine *inventory.Machine
	// before is the old number of the machine that it goes before, and number its own.
	before, number int
}

// newSplice takes some of a fleet's numbers out, which are in order, and gives each put its number.
func newSplice(size int, taken []int, puts []put) *splice {
	s := &splice{puts: puts, inPlace: len(taken) == len(puts)}
	from := 0
	keepUntil := func(end int) {
		if end > from {
			s.runs = append(s.runs, run{from, s.size, end - from})
			s.inPlace = s.inPlace && from == s.size
			s.size, from = s.size+end-from, end
		}
	}
	for len(taken)+len(puts) > 0 {
		if len(puts) > 0 && (len(taken) == 0 || puts[0].before <= taken[0]) {
			keepUntil(puts[0].before)
			puts[0].number, puts = s.size, puts[1:]
			s.size++
		} else {
			keepUntil(taken[0])
			from, taken = taken[0]+1, taken[1:]
		}
	}
	keepUntil(size)
	return s
}

// spliceColumn renumbers a list that is by machine. It returns the list itself if that comes out the same.
func spliceColumn[T comparable](s *splice, old []T, valueOf func(put) T) []T {
	if s.inPlace && !slices.ContainsFunc(s.puts, func(p put) bool { return old[p.number] != valueOf(p) }) {
		return old
	}
	next := make([]T, s.size)
	for _, r := range s.runs {
		copy(next[r.to:], old[r.from:r.from+r.length])
	}
	for _, p := range s.puts {
		next[p.number] = valueOf(p)
	}
	return next
}

// set is spliceColumn for a set of machines.
func (s *splice) set(old *bitset.BitSet, contains func(put) bool) *bitset.BitSet {
	if s.inPlace && !slices.ContainsFunc(s.puts, func(p put) bool { return old.Test(uint(p.number)) != contains(p) }) {
		return old
	}
	next := bitset.New(uint(s.size))
	words := next.Words()
	for _, r := range s.runs {
		for done := 0; done < r.length; {
			to := r.to + done
			count := min(64-to%64, r.length-done)
			words[to/64] |= old.GetWord64AtBit(uint(r.from+done)) << (64 - count) >> (64 - count) << (to % 64)
			done += count
		}
	}
	for _, p := range s.puts {
		next.SetTo(uint(p.number), contains(p))
	}
	return next
}

// setOfMachines is set, for a test that needs only the machine.
func (s *splice) setOfMachines(old *bitset.BitSet, contains func(*inventory.Machine) bool) *bitset.BitSet {
	return s.set(old, func(p put) bool { return contains(p.machine) })
}

// renumber returns a copy of a list of numbers in which those in runs are the new ones. Any other is noMachine.
func (s *splice) renumber(old []int32, length int) []int32 {
	// Nearly every block of numbers lies within one run, and so shifts as one.
	const block, mixed = 64, math.MinInt32
	shifts := slices.Repeat([]int32{mixed}, len(old)/block+1)
	for _, r := range s.runs {
		for at := (r.from + block - 1) / block; (at+1)*block <= r.from+r.length; at++ {
			shifts[at] = int32(r.to - r.from)
		}
	}
	next := make([]int32, length)
	for i, number := range old {
		if number != noMachine && shifts[number/block] != mixed {
			next[i] = number + shifts[number/block]
		} else {
			next[i] = s.newNumber(int(number))
		}
	}
	return next
}

func (s *splice) newNumber(old int) int32 {
	at := sort.Search(len(s.runs), func(i int) bool { return s.runs[i].from+s.runs[i].length > old })
	if at == len(s.runs) || old < s.runs[at].from {
		return noMachine
	}
	return int32(old + s.runs[at].to - s.runs[at].from)
}
