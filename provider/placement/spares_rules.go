package placement

import (
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/placement/localsearch"
)

// moveRules says to which domains one host of a stored model may move. It answers as the rules of a placer would, but
// from counts that it makes once for all hosts. As there, a spread or a multiple that is unmet does not bind.
type moveRules struct {
	*modelView
	// transient marks the zones that are the model's only while their one host is there.
	transient []bool
	rules     map[*appInfo][]*moveRule
}

// moveRule is one application's hard policies on one kind of domain.
type moveRule struct {
	app    *appInfo
	index  *domainIndex
	counts map[int]int // by domain
	// closed holds the domains that have a unit which it is apart from.
	closed map[int]bool
	// doubled and offMultiple count the domains that break distinct and the multiple.
	doubled, offMultiple int

	// The rest is for even. setOf has the set of each domain that is compared, and uneven counts the sets that are not even.
	setOf  map[int]*histogram
	uneven int
	// anchors counts, for each domain that has no suitable machine, the units that keep it in its set.
	anchors map[int]int
}

// newMoveRules is given the zones in which the model's sources have machines.
func newMoveRules(mv *modelView, sourceZones []bool) *moveRules {
	hosts := make([]int, len(mv.fleet.zones))
	for i := range mv.hosts {
		if zone := mv.zone(&mv.hosts[i]); zone >= 0 {
			hosts[zone]++
		}
	}
	transient := make([]bool, len(hosts))
	for zone, n := range hosts {
		transient[zone] = n == 1 && !sourceZones[zone]
	}
	return &moveRules{mv, transient, map[*appInfo][]*moveRule{}}
}

// binding lists the rules of a host's applications, and their kinds, with zone among them.
func (m *moveRules) binding(host int) (rules []*moveRule, kinds []inventory.DomainKind) {
	kinds = []inventory.DomainKind{inventory.KindZone}
	for _, u := range m.hosts[host].units {
		for _, r := range m.rulesOf(u.app) {
			if !slices.Contains(rules, r) {
				rules, kinds = append(rules, r), append(kinds, r.index.kind)
			}
		}
	}
	slices.SortFunc(kinds, inventory.CompareKinds)
	return rules, slices.Compact(kinds)
}

func (m *moveRules) rulesOf(a *appInfo) []*moveRule {
	if rules, known := m.rules[a]; known {
		return rules
	}
	var rules []*moveRule
	levels := m.evenSets(a)
	for _, kind := range a.kinds {
		if a.isBoundOn(kind) || kind == inventory.KindZone && a.Multiple > 1 {
			rules = append(rules, m.newRule(a, m.fleet.domainsOf(kind), levels[kind]))
		}
	}
	m.rules[a] = rules
	return rules
}

func (m *moveRules) newRule(a *appInfo, d *domainIndex, levels [][]int) *moveRule {
	r := &moveRule{app: a, index: d, counts: map[int]int{}, closed: map[int]bool{}}
	m.eachFixedUnit(a, d, func(domain int, _ bool) {
		if d.kind != inventory.KindZone || a.spreadsOver(domain) {
			r.counts[domain]++
		}
	})
	for _, p := range a.apart {
		if p.kind == d.kind {
			m.eachFixedUnit(p.opposite(a), d, func(domain int, _ bool) { r.closed[domain] = true })
		}
	}
	switch {
	case d.kind == inventory.KindZone:
		for _, n := range r.counts {
			r.doubled += countIf(n > 1)
			r.offMultiple += countIf(a.Multiple > 1 && n%a.Multiple != 0)
		}
	case a.SpreadOver(d.kind) == provider.SpreadDistinct:
		r.doubled = countIf(m.isUnattainable(a, d.kind))
	}
	if levels != nil {
		m.addSets(r, levels)
	}
	return r
}

func countIf(set bool) int { return int(boolByte(set)) }

func (m *moveRules) addSets(r *moveRule, levels [][]int) {
	r.setOf, r.anchors = map[int]*histogram{}, map[int]int{}
	for _, domains := range levels {
		set := &histogram{}
		for _, domain := range domains {
			r.setOf[domain] = set
			set.add(r.counts[domain], 1)
		}
		r.uneven += countIf(!set.isEven())
	}
	if r.index.kind == inventory.KindZone {
		return
	}
	empty := *r.app
	empty.unitHosts = nil
	stocked := slices.Concat(m.findCompared(&empty, r.index)...)
	slices.Sort(stocked)
	for _, h := range r.app.unitHosts {
		domain := m.domainOf(r.index, h)
		if _, found := slices.BinarySearch(stocked, domain); !found && m.anchors(r, h) {
			r.anchors[domain]++
		}
	}
}

// anchors reports whether a host's units keep its domain among those that are compared.
func (m *moveRules) anchors(r *moveRule, h *hostInfo) bool {
	return r.index.kind == inventory.KindRack || r.app.spreadsOver(m.zone(h))
}

// allowed returns a test of the machines, or members, to which some rules let a host move.
func (m *moveRules) allowed(host int, rules []*moveRule) func(machine int) bool {
	h := &m.hosts[host]
	departures := make([]departure, len(rules))
	for i, r := range rules {
		departures[i] = m.newDeparture(r, h)
	}
	return func(machine int) bool {
		for i := range departures {
			if !departures[i].allows(int(departures[i].index.Of[machine])) {
				return false
			}
		}
		return true
	}
}

// departure is a rule as it binds one host, which has left its domain.
type departure struct {
	*moveRule
	// from is the domain whose count had the host's units, or -1.
	from, units int
	// impossible is set if the host's own units break a policy wherever they are.
	impossible               bool
	distinct, multiple, even bool
	// gone is set if from is no longer compared.
	gone bool
}

func (m *moveRules) newDeparture(r *moveRule, h *hostInfo) departure {
	a, kind := r.app, r.index.kind
	d := departure{moveRule: r, from: m.domainOf(r.index, h), units: h.unitsOf(a)}
	had := r.counts[d.from]
	switch {
	case had == 0:
		d.from = -1
	case kind == inventory.KindZone:
		d.gone = m.transient[d.from]
	default:
		d.gone = r.anchors[d.from] == d.units && m.anchors(r, h)
	}
	d.distinct = a.SpreadOver(kind) == provider.SpreadDistinct && r.doubled == countIf(d.gone && had > 1)
	d.multiple = kind == inventory.KindZone && a.Multiple > 1 && r.offMultiple == countIf(d.gone && had%a.Multiple != 0)
	if set := r.setOf[d.from]; d.gone && set != nil && !set.isEven() {
		d.even = r.uneven == 1 && set.without(had).isEven()
	} else {
		d.even = r.setOf != nil && r.uneven == 0
	}
	if d.even && kind == inventory.KindRack && a.Multiple > 1 && m.rulesOf(a)[0].offMultiple > 0 {
		// Mending the multiple may call for the very units that would keep the racks even.
		d.even = m.canBecomeEven(a.withPending(h), r.index)
	}
	d.impossible = d.distinct && d.units > 1 ||
		slices.ContainsFunc(a.apart, func(p policy) bool { return h.unitsOf(p.opposite(a)) > 0 })
	return d
}

// withPending is the application as it is while one of its hosts has no machine.
func (a *appInfo) withPending(h *hostInfo) *appInfo {
	moving := *a
	moving.unitHosts, moving.isNew = slices.Clone(a.unitHosts), slices.Clone(a.isNew)
	for i := range moving.unitHosts {
		if moving.unitHosts[i] == h {
			moving.unitHosts[i], moving.isNew[i] = &hostInfo{Host: &provider.Host{}, machine: -1, carrier: -1, pending: true}, true
			moving.newUnits++
		}
	}
	return &moving
}

func (d *departure) allows(domain int) bool {
	switch {
	case d.impossible:
		return false
	case domain == localsearch.Own:
		return true
	case d.closed[domain]:
		return false
	case domain == d.from:
		return !d.even || !d.gone && d.setOf[domain] != nil
	case d.distinct && d.counts[domain] > 0, d.multiple && d.units%d.app.Multiple != 0:
		return false
	}
	return !d.even || d.staysEven(domain)
}

func (d *departure) staysEven(domain int) bool {
	from, to := d.setOf[d.from], d.setOf[domain]
	if to == nil {
		return false
	}
	var left histogram
	if from != nil {
		left = from.without(d.counts[d.from])
		if !d.gone {
			left.add(d.counts[d.from]-d.units, 1)
		}
	}
	if from == to {
		to = &left
	} else if !left.isEven() {
		return false
	}
	entered := to.without(d.counts[domain])
	entered.add(d.counts[domain]+d.units, 1)
	return entered.isEven()
}

// histogram says how many domains of a set have each count of units.
type histogram []struct{ units, domains int }

func (h *histogram) add(units, domains int) {
	for i := range *h {
		if (*h)[i].units == units {
			(*h)[i].domains += domains
			return
		}
	}
	*h = append(*h, struct{ units, domains int }{units, domains})
}

func (h histogram) without(units int) histogram {
	rest := slices.Clone(h)
	rest.add(units, -1)
	return rest
}

func (h histogram) isEven() bool {
	least, most := provider.MaxUnits, 0
	for _, bin := range h {
		if bin.domains > 0 {
			least, most = min(least, bin.units), max(most, bin.units)
		}
	}
	return most-least <= 1
}
