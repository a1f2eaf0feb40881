package placement

import (
	"fmt"
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/placement/localsearch"
	"github.com/berth-project/berth/provider/placement/relocation"
	"github.com/berth-project/berth/provider/placement/search"
)

// offer is the slots that a host may move to, with what each costs.
type offer struct {
	number  int
	options []relocation.Option
	// withHome holds the options and one more, by that one. All the hosts of a rack share such a list.
	withHome map[relocation.Option][]relocation.Option
}

func (o *offer) with(home relocation.Option) []relocation.Option {
	if o.withHome[home] == nil {
		o.withHome[home] = slices.Concat(o.options, []relocation.Option{home})
	}
	return o.withHome[home]
}

// origin is all that an offer takes from a host, besides its want.
type origin struct {
	zone int // or -1
	// physical numbers its physical machine, if that runs guests, and member is its own if it migrates. Either may be -1.
	physical, member int
	reluctance       int64
	// given is the machine that it must get, or -1. It is past the last one if the fleet has no such machine.
	given   int
	isGuest bool
}

func (r *relocator) originOf(w *want, h *hostInfo) origin {
	from := origin{zone: -1, physical: -1, member: -1, given: -1, isGuest: w.isGuest(h)}
	if zone, known := r.fleet.zoneIndex[inventory.ZoneKey(h.left.Zone)]; known {
		from.zone = zone
	}
	if number, shared := r.fleet.domainsOf(inventory.KindMachine).numberOf[h.left.Domain(inventory.KindMachine).Key()]; shared {
		from.physical = int(number)
	}
	at, known := r.fleet.find(h.left.Name)
	if h.migrates {
		at, known = r.fleet.find(h.left.Member)
	}
	if known && h.migrates {
		from.member = at
	}
	if known {
		from.reluctance = r.fleet.reluctance(at)
	}
	if name := w.given[h.ID]; name != "" {
		from.given = r.fleet.Len()
		if at, known := r.fleet.find(name); known {
			from.given = at
		}
	}
	return from
}

func (r *relocator) offerFor(w *want, h *hostInfo) *offer {
	from := r.originOf(w, h)
	outside := make([]int64, len(r.fleet.zones))
	for zone := range outside {
		outside[zone], _ = h.outside(zone)
	}
	key := fmt.Appendf(nil, "%v %v %v %v %p", from, outside, w.zones, w.boundKinds(h), w.fit)
	for _, set := range w.meeting {
		key = fmt.Appendf(key, "%p", set)
	}
	if known := r.offers[string(key)]; known != nil {
		return known
	}
	o := &offer{number: len(r.offers), withHome: map[relocation.Option][]relocation.Option{}}
	r.offers[string(key)] = o
	for slot, machines := range r.machines {
		machine, kind := machines[0], r.Slots[slot].Kind
		zone := int(r.fleet.zone[machine])
		var cost relocation.Score
		switch {
		case kind == relocation.Home || !slices.Contains(w.zones, zone):
			continue
		case kind == relocation.Imagined && r.fleet.misses(w.domainPredicates(h), r.fleet.machines[machine]) == nil:
			cost[relocation.Missing], cost[relocation.SecondWish] = 1, oneIf(zone != from.zone && r.how&mayStay == 0)
			cost[relocation.Moves] = oneIf(r.how&mayStay != 0)
		case kind == relocation.Imagined || !w.fit.Test(uint(machine)) || machine == from.member || from.given >= 0 && machine != from.given:
			continue
		default:
			cost = r.costOfMove(w, from, machine)
		}
		cost[relocation.Outside] = outside[zone]
		o.options = append(o.options, relocation.Option{Slot: slot, Cost: r.shared(cost)})
	}
	return o
}

func oneIf(holds bool) int64 { return int64(boolByte(holds)) }

func (r *relocator) shared(cost relocation.Score) *relocation.Score {
	if r.costs[cost] == nil {
		r.costs[cost] = &cost
	}
	return r.costs[cost]
}

// outside counts a host's units that would be outside their applications' zones in one, and says if a hard policy forbids that.
func (h *hostInfo) outside(zone int) (units int64, forbidden bool) {
	for _, u := range h.units {
		if a := u.app; a.Policy() != provider.SpreadNone && len(a.zones) > 0 && !a.spreadsOver(zone) {
			units, forbidden = units+1, forbidden || a.Policy().IsHard()
		}
	}
	return units, forbidden
}

// costOfMove ranks what a move gives up. Where a host must leave, it keeps what it had before anything is evened out.
// Where it may stay, nothing but zones is worth a worse kind of machine, and what else differs only breaks ties.
func (r *relocator) costOfMove(w *want, from origin, machine int) (cost relocation.Score) {
	misses := func(kind int) bool { return w.meeting[kind] != nil && !w.meeting[kind].Test(uint(machine)) }
	var unmet int64
	for kind := range preferenceKinds {
		unmet = 2*unmet + oneIf(misses(kind))
	}
	physical := r.fleet.domainsOf(inventory.KindMachine).Of[machine]
	stays, leavesZone := physical != localsearch.Own && int(physical) == from.physical, int(r.fleet.zone[machine]) != from.zone
	reluctance := r.fleet.reluctance(machine)
	if !from.isGuest {
		cost[relocation.Size] = r.fleet.cost[machine]
	}
	if r.how&mayStay != 0 {
		cost[relocation.Reluctance] = oneIf(reluctance > from.reluctance || misses(preferHalfAsLarge) || misses(preferDisk) || misses(preferKVM))
		cost[relocation.Moves], cost[relocation.Differences] = 1, 2*oneIf(leavesZone)+oneIf(misses(preferNoSmaller))
		cost[relocation.LesserPreferences] = unmet
		return cost
	}
	// A host leaves its zone rather than lose over half its size. A cluster's members are often its zones, and an
	// instance's size is its own.
	cost[relocation.FirstWish], cost[relocation.SecondWish], cost[relocation.ThirdWish] = oneIf(misses(preferHalfAsLarge)), oneIf(leavesZone), oneIf(stays)
	if from.isGuest {
		cost[relocation.FirstWish], cost[relocation.ThirdWish] = oneIf(stays), 0
	}
	cost[relocation.Reluctance], cost[relocation.Preferences] = reluctance/tierWeight, 2*unmet+reluctance%tierWeight
	return cost
}

// homeOf is the option to stay, if the host has it.
func (r *relocator) homeOf(w *want, h *hostInfo) (_ relocation.Option, stays bool) {
	if r.how&mayStay == 0 || w.given[h.ID] != "" {
		return relocation.Option{}, false
	}
	machine, _ := r.fleet.find(h.left.Name)
	outside, forbidden := h.outside(int(r.fleet.zone[machine]))
	if forbidden {
		return relocation.Option{}, false
	}
	slot, known := r.homes[r.siteOf[machine]]
	if !known {
		slot = r.addSlot(relocation.Home, search.Load{}, machine)
		r.homes[r.siteOf[machine]] = slot
	}
	return relocation.Option{Slot: slot, Cost: r.shared(relocation.Score{relocation.Outside: outside})}, true
}
