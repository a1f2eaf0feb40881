package placement

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/bits-and-blooms/bitset"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/placement/localsearch"
	"github.com/berth-project/berth/provider/placement/relocation"
	"github.com/berth-project/berth/provider/placement/search"
)

// mode says what the hosts of a relocation may do besides taking a free machine.
type mode int

const (
	toLeave   mode = 0
	mayStay   mode = 1
	imagining mode = 2 // take machines that the fleet lacks
)

// The effort of improving on a valid answer. A rebalance has nothing else to offer.
const (
	drainEffort     = 3_000_000
	rebalanceEffort = 30_000_000
)

// relocator states the pending hosts of some models as one problem.
type relocator struct {
	relocation.Problem
	fleet *Fleet
	how   mode
	// machines holds, by slot, its free machines in order of preference, or else one machine that is in its domains.
	machines [][]int
	siteOf   []int32       // by machine
	homes    map[int32]int // slots, by site
	rules    []rule
	hosts    [][]*hostInfo // by class
	offers   map[string]*offer
	classes  map[string]int
	costs    map[relocation.Score]*relocation.Score
}

// relocate chooses the moves of some models on one fleet, within the first's budget. The solution says what was proved of them.
func relocate(movers []*mover, how mode) (choices, *relocation.Solution, error) {
	fleet := movers[0].fleet
	r := &relocator{
		fleet: fleet, how: how, homes: map[int32]int{},
		offers: map[string]*offer{}, classes: map[string]int{}, costs: map[relocation.Score]*relocation.Score{},
	}
	r.Effort = drainEffort
	if how&mayStay != 0 {
		r.Effort = rebalanceEffort
	}
	if err := sharePools(movers); err != nil {
		return nil, nil, err
	}
	var wants []*want
	for _, m := range movers {
		wants = append(wants, r.wantsOf(m)...)
	}
	r.addSlots(wants)
	for _, w := range wants {
		for _, h := range w.group.pending {
			r.addHost(w, h)
		}
	}
	r.addRules()
	solution, err := relocation.Solve(&r.Problem, movers[0].budget)
	if err != nil {
		return nil, nil, err
	}
	return r.decode(solution), solution, nil
}

// sharePools makes the models number the storage pools alike, so that their loads can be added.
func sharePools(movers []*mover) error {
	for _, m := range movers[1:] {
		for _, pool := range m.pools {
			if err := movers[0].notePool(pool); err != nil {
				return err
			}
		}
	}
	for _, m := range movers {
		m.pools = movers[0].pools
	}
	return nil
}

// want is a pending group, with all that its hosts ask of a slot.
type want struct {
	*mover
	group  *pendingGroup
	fit    *bitset.BitSet
	zones  []int
	shares []relocation.Share
	// meeting holds, by kind of preference, the machines that meet it, or nil.
	meeting [preferenceKinds]*bitset.BitSet
}

// wantsOf also gathers a model's rules.
func (r *relocator) wantsOf(m *mover) (wants []*want) {
	first := len(r.rules)
	set := m.rules(encodeOptions{withGoals: true, withContainers: true}, func(*appInfo, inventory.DomainKind) bool { return true })
	for _, added := range set.list {
		added.Excludes = slices.Clone(added.Excludes)
		for i := range added.Excludes {
			added.Excludes[i] += first
		}
		r.rules = append(r.rules, added)
	}
	distinct := map[string]*bitset.BitSet{}
	shared := func(set *bitset.BitSet) *bitset.BitSet {
		key, _ := binary.Append(nil, binary.LittleEndian, set.Words())
		if distinct[string(key)] == nil {
			distinct[string(key)] = set
		}
		return distinct[string(key)]
	}
	members := m.fleet.openMembers()
	for _, group := range m.pending {
		h := group.pending[0]
		w := &want{mover: m, group: group, fit: m.candidates[group.query]}
		w.zones, _ = m.zonesFor(group, encodeOptions{})
		switch {
		case h.migrates && !m.scope.createsGuests:
			w.fit = shared(m.matcher.filter(members, m.queries[group.query]))
			w.zones = m.zonesOutOfScope(h, w.zones)
		case m.isGuest(h) && !h.migrates:
			w.fit = shared(m.withinQuota(w.fit, m.guests[group.query]))
		}
		for kind, p := range group.preferences {
			if p != nil && !m.isGuest(h) {
				w.meeting[kind] = shared(m.machinesMeeting(p))
			}
		}
		for _, share := range set.shares(h) {
			w.shares = append(w.shares, relocation.Share{Rule: first + share.Rule, Units: share.Units})
		}
		wants = append(wants, w)
	}
	return wants
}

// zonesOutOfScope widens the zones of an instance in a model that now takes whole machines, and so knows of only those
// members' zones that it has hosts in. Under a hard policy on zones, a new one would change what that asks.
func (pl *placer) zonesOutOfScope(h *hostInfo, zones []int) []int {
	if slices.ContainsFunc(pl.apps, func(a *appInfo) bool { return a.isBoundOn(inventory.KindZone) || a.Multiple > 1 }) {
		return zones
	}
	return pl.fleet.zonesAmong(h.zones)
}

// addHost puts a host in a class with those that are like it.
func (r *relocator) addHost(w *want, h *hostInfo) {
	o := r.offerFor(w, h)
	class := relocation.Class{Load: search.Load{1}, Shares: w.shares, Options: o.options}
	if w.isGuest(h) {
		class.Load = w.loadOn(w.guests[w.group.query], w.fit)
	}
	home, stays := r.homeOf(w, h)
	key := fmt.Sprint(o.number, class.Load, class.Shares, home.Slot, stays)
	at, known := r.classes[key]
	if !known {
		if stays {
			class.Options = o.with(home)
		}
		at = len(r.Classes)
		r.classes[key], r.Classes, r.hosts = at, append(r.Classes, class), append(r.hosts, nil)
	}
	r.Classes[at].Size++
	r.hosts[at] = append(r.hosts[at], h)
}

var goalsOfRules = map[localsearch.Goal]relocation.Goal{
	localsearch.Zones: relocation.Zones, localsearch.Mending: relocation.Mending,
	localsearch.Machines: relocation.Machines, localsearch.Racks: relocation.Racks, localsearch.OtherKinds: relocation.OtherKinds,
}

// addRules puts each rule on a partition of the slots. For the kind machine, a last domain stands for all that hold one host.
func (r *relocator) addRules() {
	partitions, zonesOf := map[*domainIndex]*search.Partition{}, map[*appInfo]int{}
	for i, from := range r.rules {
		d := from.index
		if partitions[d] == nil {
			partitions[d] = r.partition(d)
		}
		added := relocation.Rule{Rule: from.Rule.Rule, Goal: goalsOfRules[from.Goal], Zones: -1}
		added.Partition = partitions[d]
		padded := func(counts []int, with int) []int {
			return slices.Concat(counts, slices.Repeat([]int{with}, added.Partition.Domains-len(counts)))
		}
		added.Fixed, added.Min, added.Max = padded(added.Fixed, 0), padded(added.Min, 0), padded(added.Max, search.NoMax)
		if zones, known := zonesOf[from.app]; known {
			added.Zones = zones
		} else if d.kind == inventory.KindZone {
			zonesOf[from.app] = i
		}
		r.Rules = append(r.Rules, added)
	}
}

func (r *relocator) partition(d *domainIndex) *search.Partition {
	p := &search.Partition{Domains: d.Shared, Unruled: -1}
	if d.kind == inventory.KindMachine {
		p.Domains, p.Unruled = d.Shared+1, d.Shared
	}
	for slot, machines := range r.machines {
		domain := d.Of[machines[0]]
		if domain == localsearch.Own || d.kind == inventory.KindMachine && r.Slots[slot].Kind == relocation.Imagined {
			domain = int32(p.Unruled)
		}
		p.Of = append(p.Of, domain)
	}
	return p
}

// decode gives out the slots' machines. Of like hosts, those that are down move first, and then the newest.
func (r *relocator) decode(solution *relocation.Solution) choices {
	chosen := choices{}
	for class, slots := range solution.Slots {
		hosts := r.hosts[class]
		slots = slices.DeleteFunc(slots, func(slot int) bool { return r.Slots[slot].Kind == relocation.Home })
		if len(slots) < len(hosts) {
			slices.SortStableFunc(hosts, func(a, b *hostInfo) int { return a.urgeToLeave() - b.urgeToLeave() })
		}
		for i, h := range hosts[len(hosts)-len(slots):] {
			switch slot := slots[i]; r.Slots[slot].Kind {
			case relocation.Imagined:
				chosen[h] = imagined
			case relocation.Member:
				chosen[h] = r.machines[slot][0]
			default:
				chosen[h], r.machines[slot] = r.machines[slot][0], r.machines[slot][1:]
			}
		}
	}
	return chosen
}

func (h *hostInfo) urgeToLeave() int {
	return 2*int(boolByte(h.left.Down() != "")) + int(boolByte(h.left.Cordoned))
}
