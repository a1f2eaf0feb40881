package placement

import (
	"fmt"
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/layout"
)

// floatingGroup is a group of floating hosts. Each holds containers that containers-on puts on some real host.
type floatingGroup struct {
	*pendingGroup
	// hosts are those that could take them, by ascending index. One that is pending must also get one of the query's candidates.
	hosts []*hostInfo
}

func (group *floatingGroup) mem() int64 { return containerMem(group.pending[0]) }

// policy is the containers-on that made the group's hosts.
func (group *floatingGroup) policy() policy {
	h := group.pending[0]
	at := slices.IndexFunc(h.units, func(u hostedUnit) bool { return u.app.carrier == h.floatsOn })
	return policy{app: h.units[max(at, 0)].app, annotation: containersPolicy}
}

// containerMem is the memory that a host's containers ask. Units that share one ask the most that any of them does.
func containerMem(h *hostInfo) int64 {
	var total int64
	asked := map[*provider.Container]int64{}
	for _, u := range h.units {
		mem, _ := u.app.Constraints.Get(constraints.Mem)
		if more := int64(mem.Number) - asked[u.container]; u.container != nil && more > 0 {
			total += more
			asked[u.container] += more
		}
	}
	return total
}

// addContainerMem keeps the promise of containers-on: a host on which such a container starts, and asks for memory,
// has all that its containers ask.
func (b *requirementsBuilder) addContainerMem(h *hostInfo) {
	for _, u := range h.units {
		if mem, _ := u.app.Constraints.Get(constraints.Mem); u.isNew && u.container != nil && u.app.ContainersOn != "" && mem.Number > 0 {
			b.addTerm(constraints.Term{Key: constraints.Mem, Number: uint64(containerMem(h))}, "the containers-on of "+u.app.Name)
			return
		}
	}
}

// floatingQuery is what a floating host's containers ask of a machine or, if hosts are instances, of its member.
func (pl *placer) floatingQuery(h *hostInfo) []predicate {
	predicates := slices.Concat(h.predicates, pl.domainPredicates(h))
	if pl.scope.createsGuests {
		return slices.DeleteFunc(predicates, isOnSize)
	}
	return append(predicates, pl.containerRules(h)...)
}

func isOnSize(pred predicate) bool { return isNumber(pred.key.Subject()) }

// findCarriers lists the hosts that each floating group could go on, and numbers them all.
func (pl *placer) findCarriers() {
	if len(pl.floating) == 0 {
		return
	}
	instances := map[*hostGroup]*inventory.Machine{}
	for _, group := range pl.pending {
		g := pl.guests[group.query]
		instances[group.hostGroup] = &inventory.Machine{Cores: g.Cores, Mem: g.Mem, RootDisk: g.RootDisk}
	}
	usable := map[*appInfo][]*hostInfo{}
	for _, group := range pl.floating {
		h := group.pending[0]
		if usable[h.floatsOn] == nil {
			hosts := slices.SortedFunc(slices.Values(h.floatsOn.unitHosts), func(a, b *hostInfo) int { return a.index - b.index })
			usable[h.floatsOn] = slices.DeleteFunc(slices.Compact(hosts), func(carrier *hostInfo) bool { return pl.whyNoCarrier(carrier) != "" })
		}
		sizes := slices.DeleteFunc(slices.Clone(h.predicates), func(pred predicate) bool { return !isOnSize(pred) })
		all := slices.Concat(h.predicates, pl.domainPredicates(h), pl.containerRules(h))
		zones, _ := pl.zonesFor(group.pendingGroup, encodeOptions{})
		for _, carrier := range usable[h.floatsOn] {
			switch {
			case carrier.floatsOn != nil:
			case carrier.pending && pl.scope.createsGuests && pl.fleet.misses(sizes, instances[carrier.hostGroup]) != nil:
			case !carrier.pending && (!slices.Contains(zones, pl.zone(carrier)) || pl.fleet.misses(all, pl.machineOf(carrier)) != nil):
			default:
				group.hosts = append(group.hosts, carrier)
				pl.addCarrier(carrier)
			}
		}
	}
}

// whyNoCarrier completes a sentence about a host's machine, if that can take no new container.
func (pl *placer) whyNoCarrier(h *hostInfo) string {
	if h.pending {
		return ""
	}
	if h.machine < 0 {
		return "is not in the fleet"
	}
	for _, miss := range pl.allMisses(h, true) {
		if !miss.Unknown {
			return miss.String()
		}
	}
	if member, known := pl.fleet.find(pl.machineOf(h).Member); known && !pl.fleet.acceptsGuests(member) {
		return "is on member " + pl.fleet.machines[member].Name + ", which is cordoned or unavailable"
	}
	return ""
}

func (pl *placer) addCarrier(h *hostInfo) {
	if h.carrier < 0 {
		h.carrier = len(pl.carriers)
		pl.carriers = append(pl.carriers, h)
	}
}

// hostsFor leaves out of a group's hosts those that have a unit which it must be apart from.
func (group *floatingGroup) hostsFor(opts encodeOptions) []*hostInfo {
	hosts := group.hosts
	for _, u := range group.pending[0].units {
		for _, p := range u.app.apart {
			if opts.includes(p) {
				hosts = slices.DeleteFunc(slices.Clone(hosts), func(h *hostInfo) bool { return h.unitsOf(p.opposite(u.app)) > 0 })
			}
		}
	}
	return hosts
}

func (h *hostInfo) unitsOf(a *appInfo) (units int) {
	for _, u := range h.units {
		if u.app == a {
			units++
		}
	}
	return units
}

// roomOn returns a function for the memory that a host would have for more containers, on a machine. group is nil for
// a host that has its machine.
func (pl *placer) roomOn(h *hostInfo, group *pendingGroup) func(machine int) int64 {
	taken := containerMem(h)
	if group != nil && pl.scope.createsGuests {
		room := max(0, int64(pl.guests[group.query].Mem)-taken)
		return func(int) int64 { return room }
	}
	mem := pl.fleet.labelIndex(constraints.Mem).numbers
	return func(machine int) int64 { return max(0, int64(mem[machine])-taken) }
}

// settle moves the floating containers to their hosts, which are given in the order of pl.floating, and views the
// model afresh. It checks that each is on a host of its carrier.
func (pl *placer) settle(before *provider.Model, draft *layout.Draft, hosts []int) error {
	if len(pl.floating) == 0 {
		return nil
	}
	chosen := map[string]string{}
	for _, group := range pl.floating {
		for _, h := range group.pending {
			carrier := &pl.hosts[hosts[len(chosen)]]
			if carrier.unitsOf(h.floatsOn) == 0 {
				return fmt.Errorf("%s is on host %s, which has no unit of %s", h.units[0].unit.Name, carrier.ID, h.floatsOn.Name)
			}
			chosen[h.ID] = carrier.ID
		}
	}
	wasPending := map[string]bool{}
	for i := range pl.hosts {
		wasPending[pl.hosts[i].ID] = pl.hosts[i].pending
	}
	draft.Settle(chosen)
	pl.modelView = newModelView(pl.fleet, before, draft.Model)
	for i := range pl.hosts {
		pl.hosts[i].pending = wasPending[pl.hosts[i].ID]
	}
	return nil
}
