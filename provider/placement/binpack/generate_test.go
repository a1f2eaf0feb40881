package binpack

import (
	"cmp"
	"math/rand/v2"
	"slices"
)

// problemOf lets each size use every bin.
func problemOf(rooms, sizes []Vector) Problem {
	p := Problem{Rooms: rooms}
	all := sortedIndexes(len(rooms), cmp.Compare)
	slices.SortFunc(sizes, func(a, b Vector) int { return cmp.Or(cmp.Compare(b[1], a[1]), slices.Compare(b[:], a[:])) })
	for i, size := range sizes {
		if i == 0 || size != sizes[i-1] {
			p.Items = append(p.Items, Item{Size: size, Bins: all})
		}
		p.Items[len(p.Items)-1].Count++
	}
	return p
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// uniform is Falkenauer's first class, with the fewest bins that have the volume.
func uniform(items int) func(*rand.Rand) Problem {
	return func(r *rand.Rand) Problem {
		var sizes []Vector
		total := 0
		for range items {
			size := 20 + r.IntN(81)
			sizes = append(sizes, Vector{1, int64(size)})
			total += size
		}
		return problemOf(slices.Repeat([]Vector{{4096, 150}}, (total+149)/150), sizes)
	}
}

// triplets is Falkenauer's second class: three items fill each bin exactly. Moving some units from one item to
// another keeps the volume, but may leave no packing.
func triplets(items int, moved int64) func(*rand.Rand) Problem {
	return func(r *rand.Rand) Problem {
		var sizes []Vector
		for range items / 3 {
			first := 380 + r.Int64N(111)
			second := 250 + r.Int64N((1000-first)/2-249)
			sizes = append(sizes, Vector{1, first}, Vector{1, second}, Vector{1, 1000 - first - second})
		}
		sizes[0][1] += moved
		sizes[3][1] -= moved
		return problemOf(slices.Repeat([]Vector{{4096, 1000}}, items/3), sizes)
	}
}

// fillWith draws flavours until the next would pass a percentage of some resource.
func fillWith(r *rand.Rand, rooms, flavours []Vector, percent int64) Problem {
	var left Vector
	for i := range rooms {
		left.Add(&rooms[i], int(percent))
	}
	var sizes []Vector
	for {
		size := pick(r, flavours...)
		left.Add(&size, -100)
		if slices.Min(left[:]) < 0 {
			return problemOf(rooms, sizes)
		}
		sizes = append(sizes, size)
	}
}

// cluster has members with a little under 256G, and three flavours of large instance.
func cluster(r *rand.Rand) Problem {
	var rooms, flavours []Vector
	for range pick(r, 6, 9, 12, 24, 48) {
		rooms = append(rooms, Vector{256, 256000 - 128*r.Int64N(96), 1e7})
	}
	for _, i := range r.Perm(6)[:3] {
		gib := []int64{16, 32, 48, 64, 96, 128}[i]
		flavours = append(flavours, Vector{gib / 4, gib << 10, 4096})
	}
	return fillWith(r, rooms, flavours, pick[int64](r, 88, 92, 95, 97))
}

// twoResources has members whose cores and memory are both nearly used up.
func twoResources(members, flavours int, percent int64) func(*rand.Rand) Problem {
	return func(r *rand.Rand) Problem {
		var kinds, sizes []Vector
		for range flavours {
			kinds = append(kinds, Vector{pick[int64](r, 2, 4, 6, 8, 12, 16, 24, 32), pick[int64](r, 8, 12, 16, 24, 32, 48, 64, 96, 128)})
		}
		var total, weight Vector
		for range 6 * members {
			sizes = append(sizes, pick(r, kinds...))
			total.Add(&sizes[len(sizes)-1], 1)
		}
		rooms := make([]Vector, members)
		for i := range rooms {
			rooms[i] = Vector{pick[int64](r, 64, 96, 128), 230 + r.Int64N(26)}
			weight.Add(&rooms[i], 1)
		}
		for i := range rooms {
			for resource := range 2 {
				rooms[i][resource] = rooms[i][resource]*total[resource]*100/percent/weight[resource] + 1
			}
		}
		return problemOf(rooms, sizes)
	}
}

// brimful has a packing that uses all of each member's memory, and all its cores too if they bind.
func brimful(members int, coresBind bool, gibs ...int64) func(*rand.Rand) Problem {
	return func(r *rand.Rand) Problem {
		var sizes []Vector
		rooms := make([]Vector, members)
		for i := range rooms {
			for target := pick[int64](r, 200, 230, 450); rooms[i][1] < target; {
				gib := pick(r, gibs...)
				sizes = append(sizes, Vector{1 + gib/pick[int64](r, 2, 8), gib})
				rooms[i].Add(&sizes[len(sizes)-1], 1)
			}
			if !coresBind {
				rooms[i][0] = 4096
			}
		}
		return problemOf(rooms, sizes)
	}
}

// unevenDisks gives each bin a different amount of disk, of which it has plenty.
func unevenDisks(generate func(*rand.Rand) Problem) func(*rand.Rand) Problem {
	return func(r *rand.Rand) Problem {
		p := generate(r)
		for i := range p.Items {
			p.Items[i].Size[2] = 10 + r.Int64N(30)
		}
		for i := range p.Rooms {
			p.Rooms[i][2] = 500 + r.Int64N(500)
		}
		return p
	}
}

// small has a few bins and items, and about as much room as load. Some sizes are zero, and some amounts are too
// large for an exact table.
func small(r *rand.Rand) Problem {
	resources, unit := 1+r.IntN(3), pick[int64](r, 1, 1, 4, 100_003)
	p := Problem{Rooms: make([]Vector, r.IntN(5))}
	var total Vector
	for range 1 + r.IntN(6) {
		item := Item{Count: r.IntN(4)}
		for resource := range resources {
			item.Size[resource] = r.Int64N(12)*unit + r.Int64N(1+unit/100)
		}
		for bin := range p.Rooms {
			if r.IntN(10) > 0 {
				item.Bins = append(item.Bins, bin)
			}
		}
		total.Add(&item.Size, item.Count)
		p.Items = append(p.Items, item)
	}
	for bin := range p.Rooms {
		for resource := range resources {
			p.Rooms[bin][resource] = total[resource]/int64(len(p.Rooms)) + r.Int64N(5*unit)
		}
		if bin > 0 && r.IntN(2) == 0 {
			p.Rooms[bin] = p.Rooms[bin-1]
		}
	}
	return p
}

// restricted leaves each item about two thirds of its bins.
func restricted(generate func(*rand.Rand) Problem) func(*rand.Rand) Problem {
	return func(r *rand.Rand) Problem {
		p := generate(r)
		for i := range p.Items {
			p.Items[i].Bins = slices.DeleteFunc(slices.Clone(p.Items[i].Bins), func(int) bool { return r.IntN(3) == 0 })
		}
		return p
	}
}
