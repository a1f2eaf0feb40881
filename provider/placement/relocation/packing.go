package relocation

import (
	"cmp"
	"slices"

	"github.com/berth-project/berth/provider/placement/binpack"
	"github.com/berth-project/berth/provider/placement/search"
)

// packingSteps is the budget for one bin packing. The search has the rest.
const packingSteps = 300_000_000

// pack heeds only the room, which on full members is the hard part. A host that has a slot with room for all takes that.
func (p *Problem) pack(budget *search.Budget) (slots [][]int, verdict binpack.Verdict) {
	if !slices.ContainsFunc(p.Slots, func(slot Slot) bool { return slot.Kind == Member }) {
		return nil, binpack.Inconclusive // the search's flow decides whole machines at once
	}
	slots = make([][]int, len(p.Classes))
	var classes []int
	for class, c := range p.Classes {
		if at := slices.IndexFunc(c.Options, func(o Option) bool { return !p.Slots[o.Slot].isLimited() }); at >= 0 {
			slots[class] = slices.Repeat([]int{c.Options[at].Slot}, c.Size)
		} else {
			classes = append(classes, class)
		}
	}
	slices.SortStableFunc(classes, p.largestFirst)
	var problem binpack.Problem
	for _, slot := range p.Slots {
		problem.Rooms = append(problem.Rooms, binpack.Vector(slot.Room))
	}
	for _, class := range classes {
		c := &p.Classes[class]
		item := binpack.Item{Size: binpack.Vector(c.Load), Count: c.Size}
		for _, option := range c.Options {
			item.Bins = append(item.Bins, option.Slot)
		}
		problem.Items = append(problem.Items, item)
	}
	var packing binpack.Packing
	budget.WithLimit(packingSteps, func() { packing, verdict = binpack.Solve(problem, budget) })
	for item, bins := range packing {
		slots[classes[item]] = bins
	}
	return slots, verdict
}

// largestFirst orders classes by memory and disk, and then those with the fewest options first.
func (p *Problem) largestFirst(a, b int) int {
	x, y := &p.Classes[a], &p.Classes[b]
	return cmp.Or(slices.Compare(y.Load[1:], x.Load[1:]), len(x.Options)-len(y.Options))
}
