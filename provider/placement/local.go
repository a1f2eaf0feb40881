package placement

import (
	"errors"
	"slices"

	"github.com/bits-and-blooms/bitset"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/placement/localsearch"
)

// maxCounters bounds the size of the local search: the rules, times the domains that each counts units in.
const maxCounters = 100_000_000

var errTooManyCounters = errors.New("the applications, times the domains and hosts that they are spread over, are over the limit of 100000000")

// localProblem states the whole request for the local search. It returns nil if there is nothing to it but zones.
func (pl *placer) localProblem(opts encodeOptions) (*localsearch.Problem, error) {
	opts.withGoals = true
	rules := pl.rules(opts, func(*appInfo, inventory.DomainKind) bool { return true })
	kinds := []inventory.DomainKind{inventory.KindZone}
	for _, r := range rules.list {
		kinds = append(kinds, r.index.kind)
	}
	indexes := pl.fleet.indexesOf(kinds)
	if len(indexes) == 1 && len(pl.floating) == 0 {
		return nil, nil
	}
	pl.addDoublingRules(&rules)
	p := &localsearch.Problem{Zones: indexes[0].machines(), Reluctance: pl.fleet.reluctance, Hosts: make([]localsearch.Host, len(pl.hosts))}
	if len(indexes) == 2 && indexes[1].kind == inventory.KindRack {
		p.Site = indexes[1].Of // a rack lies in one zone
	} else {
		p.Site, _ = pl.fleet.sitesOf(indexes)
	}
	if pl.scope.createsGuests {
		p.Room = pl.rooms()
	}
	counters := 0
	for _, r := range rules.list {
		p.Rules = append(p.Rules, r.Rule)
		counters += r.Domains
	}
	if counters > maxCounters {
		return nil, errTooManyCounters
	}
	for i := range pl.hosts {
		if h := &pl.hosts[i]; !h.pending || h.floatsOn != nil {
			p.Hosts[i] = pl.localHost(h, nil)
		}
	}
	for _, group := range pl.pending {
		host := pl.localHost(group.pending[0], group)
		host.Class = &localsearch.HostClass{
			Machines: pl.candidates[group.query], Shares: rules.shares(group.pending[0]), Reluctance: pl.unmetPreferences(group),
		}
		host.Class.Zones, host.Class.AvoidsDefaultZone = pl.zonesFor(group, opts)
		if pl.scope.createsGuests {
			host.Class.Load = pl.loadOf(group.query)
		}
		for _, h := range group.pending {
			host.Carrier = h.carrier
			p.Hosts[h.index] = host
		}
	}
	for _, group := range pl.floating {
		p.Containers = append(p.Containers, slices.Repeat([]*localsearch.ContainerClass{pl.containerClass(group, &rules)}, len(group.pending))...)
	}
	return p, nil
}

func (pl *placer) localHost(h *hostInfo, group *pendingGroup) localsearch.Host {
	host := localsearch.Host{Machine: h.machine, Carrier: h.carrier}
	if h.carrier < 0 {
		return host
	}
	host.Room = pl.roomOn(h, group)
	for _, u := range h.units {
		if u.container != nil {
			host.Containers++
		}
	}
	return host
}

func (pl *placer) containerClass(group *floatingGroup, rules *ruleSet) *localsearch.ContainerClass {
	zones, avoidsDefaultZone := pl.zonesFor(group.pendingGroup, encodeOptions{})
	c := &localsearch.ContainerClass{
		Machines: pl.candidates[group.query], Shares: rules.shares(group.pending[0]), Mem: group.mem(), AvoidsDefaultZone: avoidsDefaultZone,
	}
	if len(zones) < len(pl.fleet.zones) {
		c.Machines = c.Machines.Intersection(pl.fleet.inZones(zones))
	}
	for _, h := range group.hostsFor(encodeOptions{}) {
		c.Hosts = append(c.Hosts, h.index)
	}
	return c
}

// addDoublingRules keeps the floating units of each application off hosts that have one of its units already.
func (pl *placer) addDoublingRules(rules *ruleSet) {
	hosts := &localsearch.Kind{InZone: slices.Repeat([][]int32{{localsearch.Own}}, len(pl.fleet.zones))}
	for _, a := range pl.apps {
		if a.floatingUnits == 0 || len(a.unitHosts) < 2 {
			continue
		}
		r := rule{app: a, Kind: hosts, Domains: len(pl.carriers), Goal: localsearch.Doubling}
		for _, h := range a.unitHosts {
			if h.pending || h.carrier < 0 {
				continue
			}
			if r.Fixed == nil {
				r.Fixed = make([]int, r.Domains)
			}
			r.Fixed[h.carrier]++
		}
		rules.add(r)
	}
}

// The parts of a machine's reluctance. Each outweighs the next, summed over all hosts.
const (
	tierWeight       = 1 << 42
	preferenceWeight = 1 << 17
)

// reluctance is what makes a machine a worse choice than any spread beyond zones could make up for.
func (x *index) reluctance(machine int) int64 {
	return int64(x.tier(machine))*tierWeight + x.cost[machine]>>tieBreakBits/hasGPU&1
}

// unmetPreferences returns a function that weighs the preferences of a group's hosts which a machine does not meet, or
// nil if they have none.
func (pl *placer) unmetPreferences(group *pendingGroup) func(machine int) int64 {
	if pl.scope.createsGuests || group.preferences == [preferenceKinds]*preference{} {
		return nil
	}
	var meeting [preferenceKinds]*bitset.BitSet
	for kind, p := range group.preferences {
		if p != nil {
			meeting[kind] = pl.machinesMeeting(p)
		}
	}
	return func(machine int) (weight int64) {
		for kind, set := range meeting {
			if set != nil && !set.Test(uint(machine)) {
				weight += preferenceWeight << (2 * (preferenceKinds - kind))
			}
		}
		return weight
	}
}
