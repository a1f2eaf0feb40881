package binpack

import (
	"cmp"
	"iter"
	"math/big"
	"math/bits"
	"slices"
)

// maxRounded is the largest room, in units of the sizes' greatest common divisor, that is rounded by subset sums.
const maxRounded = 1 << 16

// reduced is a problem with only the resources that can bind, and with like items and like bins merged. Like bins
// are of one kind.
type reduced struct {
	resources int
	// By item, the largest first:
	sizes   []Vector
	volume  []int64 // its size, as a sum of shares of the largest room
	demand  []int
	sources [][]int // the items of the original problem
	// By kind, the smallest first:
	rooms   []Vector
	supply  []int
	permits [][]bool // by item
	bins    [][]int  // those of the original problem
}

// fullVolume is the volume of one resource of the largest bin.
const fullVolume = 1 << 20

func presolve(p Problem, budget Budget, use methods) *reduced {
	// Each bin is a kind, and each item is separate, until they are merged.
	r := &reduced{resources: len(Vector{})}
	for i, item := range p.Items {
		if item.Count > 0 {
			r.sizes = append(r.sizes, item.Size)
			r.demand = append(r.demand, item.Count)
			r.sources = append(r.sources, []int{i})
		}
	}
	for bin, room := range p.Rooms {
		r.rooms = append(r.rooms, room)
		r.permits = append(r.permits, make([]bool, len(r.sizes)))
		r.bins = append(r.bins, []int{bin})
	}
	for item, source := range r.sources {
		for _, bin := range p.Items[source[0]].Bins {
			r.permits[bin][item] = r.rooms[bin].fitCount(&r.sizes[item], r.resources, 1) > 0
		}
	}
	budget.Spend(500 + 12*len(r.sizes)*len(r.rooms))
	r.mergeBins()
	for resource := r.resources - 1; resource >= 0; resource-- {
		if r.resources > 1 && use&useDropping != 0 && !r.canBind(resource) {
			r.drop(resource)
		}
	}
	if use&useRounding != 0 {
		for resource := range r.resources {
			r.roundRooms(resource, budget)
		}
	}
	r.mergeBins()
	r.mergeItems()
	return r
}

// canBind reports whether some bin could run out of a resource while it has enough of the others.
func (r *reduced) canBind(resource int) bool {
	for kind := range r.rooms {
		var total int64
		for item, permitted := range r.permits[kind] {
			if permitted {
				total += r.sizes[item][resource] * int64(r.demand[item])
			}
		}
		binds := total > r.rooms[kind][resource]
		for other := 0; other < r.resources && binds; other++ {
			binds = other == resource || !r.runsOutFirst(kind, other, resource)
		}
		if binds {
			return true
		}
	}
	return false
}

// runsOutFirst reports whether every item takes at least as large a share of a kind's resource a as of its b.
func (r *reduced) runsOutFirst(kind, a, b int) bool {
	room := &r.rooms[kind]
	for item, permitted := range r.permits[kind] {
		aHigh, aLow := bits.Mul64(uint64(r.sizes[item][a]), uint64(room[b]))
		bHigh, bLow := bits.Mul64(uint64(r.sizes[item][b]), uint64(room[a]))
		if permitted && (aHigh < bHigh || aHigh == bHigh && aLow < bLow) {
			return false
		}
	}
	return room[a] > 0
}

// drop replaces a resource by the last one.
func (r *reduced) drop(resource int) {
	r.resources--
	for _, vectors := range [][]Vector{r.sizes, r.rooms} {
		for i := range vectors {
			vectors[i][resource] = vectors[i][r.resources]
			vectors[i][r.resources] = 0
		}
	}
}

// roundRooms divides a resource by the sizes' greatest common divisor, and lowers each room to the largest sum of
// sizes within it.
func (r *reduced) roundRooms(resource int, budget Budget) {
	var divisor, largest int64
	for item := range r.sizes {
		for rest := r.sizes[item][resource]; rest != 0; {
			divisor, rest = rest, divisor%rest
		}
	}
	for _, vectors := range [][]Vector{r.sizes, r.rooms} {
		for i := range vectors {
			vectors[i][resource] /= max(divisor, 1)
		}
	}
	for kind := range r.rooms {
		if room := r.rooms[kind][resource]; room <= maxRounded {
			largest = max(largest, room)
		}
	}
	sumsFor := map[string]*big.Int{}
	for kind, permits := range r.permits {
		room := &r.rooms[kind][resource]
		if *room > maxRounded {
			continue
		}
		key := keyOf(permits)
		if sumsFor[key] == nil {
			sumsFor[key] = r.subsetSums(resource, permits, largest, budget)
		}
		for sumsFor[key].Bit(int(*room)) == 0 {
			*room--
		}
	}
}

// subsetSums returns the set of the amounts, up to a limit, that the permitted items can add up to.
func (r *reduced) subsetSums(resource int, permits []bool, limit int64, budget Budget) *big.Int {
	sums, shifted := big.NewInt(1), new(big.Int)
	mask := new(big.Int).Lsh(sums, uint(limit+1))
	mask.Sub(mask, sums)
	for item, permitted := range permits {
		size := r.sizes[item][resource]
		if !permitted || size == 0 {
			continue
		}
		for count := range binaryParts(min(int64(r.demand[item]), limit/size)) {
			sums.Or(sums, shifted.Lsh(sums, uint(count*size))).And(sums, mask)
			budget.Spend(10 + int(limit/64))
		}
	}
	return sums
}

// binaryParts yields few numbers whose subsets add up to each number from 0 to n.
func binaryParts(n int64) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		for part := int64(1); n > 0 && yield(min(part, n)); part *= 2 {
			n -= part
		}
	}
}

func keyOf(flags []bool) string {
	key := make([]byte, (len(flags)+7)/8)
	for i, flag := range flags {
		if flag {
			key[i/8] |= 1 << (i % 8)
		}
	}
	return string(key)
}

// likeness is what two items, or two bins, must share to be interchangeable.
type likeness struct {
	amount  Vector
	permits string
}

// mergeBins makes one kind of those that are alike, and leaves out those that can hold nothing.
func (r *reduced) mergeBins() {
	old := *r
	r.rooms, r.supply, r.permits, r.bins = nil, nil, nil, nil
	kindOf := map[likeness]int{}
	for _, i := range sortedIndexes(len(old.rooms), func(a, b int) int { return slices.Compare(old.rooms[a][:], old.rooms[b][:]) }) {
		if !slices.Contains(old.permits[i], true) {
			continue
		}
		like := likeness{old.rooms[i], keyOf(old.permits[i])}
		kind, known := kindOf[like]
		if !known {
			kind = len(r.rooms)
			kindOf[like] = kind
			r.rooms = append(r.rooms, old.rooms[i])
			r.supply = append(r.supply, 0)
			r.permits = append(r.permits, old.permits[i])
			r.bins = append(r.bins, nil)
		}
		r.supply[kind] += len(old.bins[i])
		r.bins[kind] = append(r.bins[kind], old.bins[i]...)
	}
}

// mergeItems makes one item of those that are alike, and sorts them by volume.
func (r *reduced) mergeItems() {
	old := *r
	r.sizes, r.demand, r.sources, r.permits = nil, nil, nil, make([][]bool, len(r.rooms))
	largest := r.largestRoom()
	volume := make([]int64, len(old.sizes))
	for i, size := range old.sizes {
		volume[i] = 1
		for resource, amount := range size[:r.resources] {
			volume[i] += int64(float64(min(amount, largest[resource])) / float64(max(1, largest[resource])) * fullVolume)
		}
	}
	itemOf := map[likeness]int{}
	permits := make([]bool, len(r.rooms))
	for _, i := range sortedIndexes(len(old.sizes), func(a, b int) int { return cmp.Compare(volume[b], volume[a]) }) {
		for kind := range permits {
			permits[kind] = old.permits[kind][i]
		}
		like := likeness{old.sizes[i], keyOf(permits)}
		item, known := itemOf[like]
		if !known {
			item = len(r.sizes)
			itemOf[like] = item
			r.sizes = append(r.sizes, old.sizes[i])
			r.volume = append(r.volume, volume[i])
			r.demand = append(r.demand, 0)
			r.sources = append(r.sources, nil)
			for kind, permitted := range permits {
				r.permits[kind] = append(r.permits[kind], permitted)
			}
		}
		r.demand[item] += old.demand[i]
		r.sources[item] = append(r.sources[item], old.sources[i]...)
	}
}

func (r *reduced) largestRoom() (largest Vector) {
	for _, room := range r.rooms {
		for resource, amount := range room {
			largest[resource] = max(largest[resource], amount)
		}
	}
	return largest
}

func sortedIndexes(n int, compare func(a, b int) int) []int {
	order := make([]int, n)
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, compare)
	return order
}

// expand turns the contents of the reduced problem's bins into a packing of the original.
func (r *reduced) expand(p Problem, filled []*pattern) Packing {
	binsOf := make([][]int, len(r.sizes))
	used := make([]int, len(r.rooms))
	for _, pat := range filled {
		for _, c := range pat.items {
			for range c.count {
				binsOf[c.item] = append(binsOf[c.item], r.bins[pat.kind][used[pat.kind]])
			}
		}
		used[pat.kind]++
	}
	packing := make(Packing, len(p.Items))
	for item, bins := range binsOf {
		// Merged items take turns, so that each is spread over the bins.
		for len(bins) > 0 {
			for _, source := range r.sources[item] {
				if len(packing[source]) < p.Items[source].Count {
					packing[source] = append(packing[source], bins[0])
					bins = bins[1:]
				}
			}
		}
	}
	return packing
}
