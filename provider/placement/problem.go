package placement

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bits-and-blooms/bitset"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/placement/search"
)

// job is one placement under way.
type job struct {
	*survey
	meter *search.Meter
	// open lists the shapes that have hosts to find machines for.
	open []*openShape

	free  *bitset.BitSet
	sieve *sieve
	// asks holds each different list of clauses, and fits the free machines that meet it.
	asks [][]clause
	fits []*bitset.BitSet
	// guests holds, by ask, the instance to make, if the model makes them.
	guests []provider.Guest
	// alike maps an ask to the first that just the same machines meet.
	alike []int
	// tookArch is set if some host got the fleet's commonest architecture for asking none.
	tookArch bool
	notices  []string
}

type openShape struct {
	*shape
	ask     int
	allowed []int // the zones that its limits leave
}

// findFree works out which machines the open hosts may take.
func (j *job) findFree(patterns []string) {
	if j.scope.makesGuests {
		j.free = j.fleet.emptySet()
		for member := range j.fleet.room {
			j.free.SetTo(uint(member), j.fleet.offers(member))
		}
		return
	}
	j.free = j.fleet.usable.Clone()
	for _, i := range j.fleet.inUse {
		if matchesAny(patterns, j.fleet.machines[i].Name) {
			j.free.Set(uint(i))
		}
	}
	j.free.InPlaceDifference(j.fleet.held)
	for i := range j.sites {
		if machine := j.sites[i].machine; machine >= 0 {
			j.free.Clear(uint(machine))
		}
	}
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(strings.ToLower(pattern), strings.ToLower(name))
		return matched || strings.EqualFold(pattern, name)
	})
}

// findOpenShapes adds to each need what holds only for the machines that berth chooses.
func (j *job) findOpenShapes() error {
	asks, counts := map[string]int{}, 0
	for _, sh := range j.shapes {
		if len(sh.open) == 0 {
			continue
		}
		clauses, guest := slices.Clip(sh.clauses), provider.Guest{}
		if j.scope.makesGuests {
			guest, clauses = j.guestOf(&sh.need)
		}
		if source := j.model.Settings.Source; source != "" {
			clauses = append(clauses, clause{key: keySource, word: source})
		}
		if j.fleet.arch != "" && !slices.ContainsFunc(clauses, func(c clause) bool { return c.key == constraints.Arch || c.key == constraints.Name }) {
			clauses, j.tookArch = append(clauses, clause{key: constraints.Arch, word: string(j.fleet.arch), lenient: true}), true
		}
		key := fmt.Append(nil, describe(clauses), guest)
		for _, c := range clauses {
			key = append(key, flag(c.bound), flag(c.lenient))
		}
		if _, known := asks[string(key)]; !known {
			asks[string(key)], j.asks, j.guests = len(j.asks), append(j.asks, clauses), append(j.guests, guest)
		}
		j.open = append(j.open, &openShape{sh, asks[string(key)], j.zonesInScope(sh.zones)})
		if counts += len(j.open[len(j.open)-1].allowed); counts > maxCounts {
			return errTooManyCounts
		}
	}
	return nil
}

func flag(set bool) byte {
	if set {
		return 1
	}
	return 0
}

func (j *job) findFits() {
	j.sieve = newSieve(j.fleet.index, j.asks)
	byHash := map[uint64][]int{}
	for ask, clauses := range j.asks {
		fit, hash := j.sieve.fitting(j.free, clauses), uint64(0)
		for _, word := range fit.Words() {
			hash = hash*31 + word
		}
		if at := slices.IndexFunc(byHash[hash], func(other int) bool { return j.guests[other] == j.guests[ask] && j.fits[other].Equal(fit) }); at >= 0 {
			ask = byHash[hash][at]
			fit = j.fits[ask]
		} else {
			byHash[hash] = append(byHash[hash], ask)
		}
		j.fits, j.alike = append(j.fits, fit), append(j.alike, ask)
	}
}
