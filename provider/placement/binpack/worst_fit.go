package binpack

import "slices"

// worstFit puts each copy in the first of the bins that have room for the most copies, which spreads the load. It
// returns nil if one does not fit.
func worstFit(p Problem, budget Budget) Packing {
	rooms := slices.Clone(p.Rooms)
	fits := make([]int, len(rooms))
	packing := make(Packing, len(p.Items))
	for i := range p.Items {
		item := &p.Items[i]
		if item.Count == 0 {
			continue
		}
		level := 0
		for _, bin := range item.Bins {
			fits[bin] = rooms[bin].FitCount(&item.Size)
			level = max(level, fits[bin])
		}
		budget.Spend(4*len(item.Bins) + 2*item.Count)
		packing[i] = make([]int, 0, item.Count)
		for ; len(packing[i]) < item.Count; level-- {
			if level == 0 {
				return nil
			}
			budget.Spend(len(item.Bins) / 4)
			for _, bin := range item.Bins {
				if fits[bin] >= level && len(packing[i]) < item.Count {
					packing[i] = append(packing[i], bin)
					rooms[bin].Add(&item.Size, -1)
				}
			}
		}
	}
	return packing
}
