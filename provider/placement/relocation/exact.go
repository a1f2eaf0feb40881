package relocation

import (
	"slices"

	"github.com/bits-and-blooms/bitset"

	"github.com/berth-project/berth/provider/placement/binpack"
	"github.com/berth-project/berth/provider/placement/search"
)

// search decides the problem with the placement solver, which heeds no goal but Zones and the kinds of slot. balanced
// is set if it proved that no answer is better in Zones.
func (p *Problem) search(budget *search.Budget) (slots [][]int, balanced bool, err error) {
	if slices.ContainsFunc(p.Classes, func(c Class) bool { return len(c.Options) == 0 }) {
		return nil, false, search.ErrInfeasible
	}
	encoded := p.encode()
	solution, err := search.Solve(encoded, budget)
	if err != nil {
		return nil, false, err
	}
	slots = make([][]int, len(p.Classes))
	for class, counts := range solution.Counts {
		for at, hosts := range counts {
			slots[class] = append(slots[class], slices.Repeat([]int{encoded.Classes[class].Sites[at]}, hosts)...)
		}
	}
	return slots, solution.Optimal, nil
}

// encode makes a site of each slot, with a machine for each host that it could take. Limits then keep a member's room.
func (p *Problem) encode() *search.Problem {
	encoded := &search.Problem{}
	weights := make([][len(search.Load{})][]search.Weight, len(p.Slots))
	for class, c := range p.Classes {
		sites := make([]int, len(c.Options))
		for at, option := range c.Options {
			sites[at] = option.Slot
			for resource, amount := range c.Load {
				if amount > 0 && p.Slots[option.Slot].Kind == Member {
					weights[option.Slot][resource] = append(weights[option.Slot][resource], search.Weight{Class: class, Position: at, Factor: int(amount)})
				}
			}
		}
		encoded.Classes = append(encoded.Classes, search.Class{Size: c.Size, Sites: sites})
	}
	for slot := range weights {
		for resource, takers := range weights[slot] {
			encoded.AddRoom(slot, 1+resource, takers, int(p.Slots[slot].Room[resource]), nil)
		}
	}
	var sites []int32
	var costs []int64
	capacities := p.capacities()
	for kind := Home; kind <= Imagined; kind++ {
		for slot, hosts := range capacities {
			if p.Slots[slot].Kind == kind {
				sites = append(sites, slices.Repeat([]int32{int32(slot)}, hosts)...)
				costs = append(costs, slices.Repeat([]int64{int64(kind)}, hosts)...)
			}
		}
	}
	encoded.Machines = search.NewMachines(sites, len(p.Slots), costs)
	encoded.Needs = []*bitset.BitSet{bitset.New(uint(len(sites))).Complement()}
	encoded.Rules = p.encodeRules()
	return encoded
}

// encodeRules leaves out the rules that ask nothing of the search.
func (p *Problem) encodeRules() (rules []search.Rule) {
	members := p.members()
	numbers := make([]int, len(p.Rules))
	for i, r := range p.Rules {
		r.Members, r.Balance = members[i], r.Goal == Zones
		if r.Balance || r.IsHard() {
			numbers[i] = len(rules)
			rules = append(rules, r.Rule)
		}
	}
	for i := range rules {
		rules[i].Excludes = slices.Clone(rules[i].Excludes)
		for at, other := range rules[i].Excludes {
			rules[i].Excludes[at] = numbers[other]
		}
	}
	return rules
}

// members lists each rule's classes.
func (p *Problem) members() [][]search.Member {
	members := make([][]search.Member, len(p.Rules))
	for class, c := range p.Classes {
		for _, share := range c.Shares {
			members[share.Rule] = append(members[share.Rule], search.Member{Class: class, Units: share.Units})
		}
	}
	return members
}

// capacities bounds the number of hosts in each slot.
func (p *Problem) capacities() []int {
	demand, most := make([]int, len(p.Slots)), make([]int, len(p.Slots))
	smallest := make([]search.Load, len(p.Slots))
	for _, c := range p.Classes {
		for _, option := range c.Options {
			for resource, amount := range c.Load {
				if demand[option.Slot] == 0 || amount < smallest[option.Slot][resource] {
					smallest[option.Slot][resource] = amount
				}
			}
			demand[option.Slot] += c.Size
		}
	}
	for i := range p.Slots {
		most[i] = demand[i]
		if slot := &p.Slots[i]; slot.isLimited() {
			most[i] = min(most[i], (*binpack.Vector)(&slot.Room).FitCount((*binpack.Vector)(&smallest[i])))
		}
	}
	return most
}
