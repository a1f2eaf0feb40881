package placement

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/placement/search"
	"github.com/berth-project/berth/provider/placement/shrink"
)

// ChooseSurplus names the units that a request with Prune removes. lost holds the names of those to remove first.
//
// It keeps every hard policy that holds now, or refuses. As far as it then can, it mends those that do not hold, and
// leaves each unit with the application that it was placed with. Among equals it takes lost units, then those in
// the fullest domains, then the newest.
func ChooseSurplus(ctx context.Context, fleet *Fleet, surplus layout.Surplus, lost map[string]bool, searchLimit int64) ([]string, error) {
	s := newSurplusView(fleet, surplus, lost)
	for _, cut := range surplus.Cuts {
		s.addCut(s.byName[cut.Application], cut)
	}
	for _, a := range s.apps {
		s.addTies(a)
	}
	limit := cmp.Or(searchLimit, DefaultSearchLimit)
	chosen, err := shrink.Choose(&s.problem, search.NewBudget(ctx, limit))
	if conflict, found := errors.AsType[shrink.Conflict](err); found {
		return nil, s.refuse(conflict)
	}
	if errors.Is(err, search.ErrLimit) {
		return nil, fmt.Errorf("%w, after %d steps", provider.ErrSearchLimit, limit)
	}
	names := make([]string, len(chosen))
	for i, u := range chosen {
		names[i] = s.model.Units[u].Name
	}
	return names, cmp.Or(err, ctx.Err())
}

// surplusView writes a surplus as a shrink.Problem, whose units are the indexes of the model's.
type surplusView struct {
	*modelView
	layout.Surplus
	lost   map[string]bool
	byName map[string]*appInfo
	units  map[*appInfo][]shrink.Unit
	// removing is how many units each application gives up.
	removing map[*appInfo]int

	problem shrink.Problem
	// required holds the annotation behind each required policy of the problem, by its index there.
	required map[int]policy
}

func newSurplusView(fleet *Fleet, surplus layout.Surplus, lost map[string]bool) *surplusView {
	s := &surplusView{
		modelView: newModelView(fleet, surplus.Model, surplus.Model.Clone()), Surplus: surplus, lost: lost,
		byName: map[string]*appInfo{}, units: map[*appInfo][]shrink.Unit{}, removing: map[*appInfo]int{}, required: map[int]policy{},
	}
	for _, a := range s.apps {
		s.byName[a.Name] = a
	}
	for u := range s.model.Units {
		a := s.byName[s.model.Units[u].Application()]
		s.units[a] = append(s.units[a], u)
	}
	return s
}

func (s *surplusView) hostOf(u shrink.Unit) *hostInfo { return &s.hosts[s.unitHosts[u]] }

// groupUnits sorts units by a key, and gives the keys in order of first appearance. It leaves out those that have none.
func groupUnits[K comparable](units []shrink.Unit, keyOf func(shrink.Unit) (K, bool)) (keys []K, groups map[K][]shrink.Unit) {
	groups = map[K][]shrink.Unit{}
	for _, u := range units {
		key, known := keyOf(u)
		if !known {
			continue
		}
		if groups[key] == nil {
			keys = append(keys, key)
		}
		groups[key] = append(groups[key], u)
	}
	return keys, groups
}

// byDomain groups an application's units by the keys of their domains, as censusOf counts them.
func (s *surplusView) byDomain(a *appInfo, kind inventory.DomainKind) ([]inventory.Domain, map[inventory.Domain][]shrink.Unit) {
	counted := s.censusOf(a, kind)
	return groupUnits(s.units[a], func(u shrink.Unit) (inventory.Domain, bool) {
		key := s.hostOf(u).Domain(kind).Key()
		return key, counted[key] != nil
	})
}

func (s *surplusView) addCut(a *appInfo, cut layout.Cut) {
	s.removing[a] = cut.Remove
	made := shrink.Cut{Remove: cut.Remove}
	var candidates, outside []shrink.Unit
	for _, u := range s.units[a] {
		name := s.model.Units[u].Name
		if cut.Pinned[name] {
			continue
		}
		isOutside := a.Policy() != provider.SpreadNone && len(a.zones) > 0 && !a.spreadsOver(s.zone(s.hostOf(u)))
		if isOutside {
			outside = append(outside, u)
		}
		candidates = append(candidates, u)
		made.Candidates = append(made.Candidates, shrink.Candidate{Unit: u, Lost: s.lost[name], Misplaced: isOutside})
	}
	// The hard spreads lead, so that one which is out of reach is still approached.
	for _, hard := range []bool{true, false} {
		for _, kind := range a.kinds {
			if spread := a.SpreadOver(kind); spread != provider.SpreadNone && spread.IsHard() == hard {
				made.Spreads = append(made.Spreads, s.spreadOf(a, kind))
			}
		}
	}
	s.problem.Cuts = append(s.problem.Cuts, made)
	s.addNamedZones(candidates, cut.InZone)
	s.addZonePolicies(a)
	for _, kind := range a.kinds[1:] {
		s.addDomainPolicy(a, kind)
	}
	if a.Policy().IsHard() && len(outside) > 0 {
		s.addOptional(shrink.Policy{Bounds: []shrink.Bound{{Units: outside}}})
	}
}

// spreadOf lists an application's units by domain. As for best, those of a zone whose domain is unknown count as one.
func (s *surplusView) spreadOf(a *appInfo, kind inventory.DomainKind) (domains [][]shrink.Unit) {
	keys, groups := groupUnits(s.units[a], func(u shrink.Unit) (inventory.Domain, bool) {
		domain := s.hostOf(u).Domain(kind)
		if !domain.Known() {
			return inventory.Domain{Zone: s.hostOf(u).Zone}, true
		}
		return domain.Key(), true
	})
	for _, key := range keys {
		domains = append(domains, groups[key])
	}
	return domains
}

func (s *surplusView) addOptional(p shrink.Policy) {
	s.problem.Policies = append(s.problem.Policies, p)
}

func (s *surplusView) addRequired(annotation policy, p shrink.Policy) {
	p.Required = true
	s.required[len(s.problem.Policies)] = annotation
	s.problem.Policies = append(s.problem.Policies, p)
}

// addNamedZones keeps in each zone as many units as to puts there, or all that it has.
func (s *surplusView) addNamedZones(candidates []shrink.Unit, wanted map[string]int) {
	zones, units := groupUnits(candidates, func(u shrink.Unit) (string, bool) {
		zone := strings.ToLower(s.hostOf(u).Zone)
		return zone, wanted[zone] > 0
	})
	var p shrink.Policy
	for _, zone := range zones {
		p.Bounds = append(p.Bounds, shrink.Bound{Units: units[zone], Min: min(wanted[zone], len(units[zone])), Max: len(units[zone])})
	}
	s.addOptional(p)
}

func (s *surplusView) addZonePolicies(a *appInfo) {
	_, inZone := groupUnits(s.units[a], func(u shrink.Unit) (int, bool) { return s.zone(s.hostOf(u)), true })
	var zones [][]shrink.Unit
	var multiple shrink.Policy
	for _, zone := range a.zones {
		zones = append(zones, inZone[zone])
		multiple.Bounds = append(multiple.Bounds, shrink.Bound{Units: inZone[zone], Max: len(inZone[zone]), Multiple: a.Multiple})
	}
	switch a.Policy() {
	case provider.SpreadEven:
		s.addRequired(a.spreadPolicy(inventory.KindZone), shrink.Policy{Levels: []shrink.Level{{Domains: zones}}})
	case provider.SpreadDistinct:
		s.addRequired(a.spreadPolicy(inventory.KindZone), atMostOne(zones))
	}
	if a.Multiple > 1 {
		s.addRequired(policy{app: a, annotation: multiplePolicy}, multiple)
	}
}

func atMostOne(domains [][]shrink.Unit) (p shrink.Policy) {
	for _, units := range domains {
		if len(units) > 1 {
			p.Bounds = append(p.Bounds, shrink.Bound{Units: units, Max: 1})
		}
	}
	return p
}

// addDomainPolicy adds an application's hard spread over a kind other than zone, if it has one.
func (s *surplusView) addDomainPolicy(a *appInfo, kind inventory.DomainKind) {
	if !a.SpreadOver(kind).IsHard() {
		return
	}
	keys, inDomain := s.byDomain(a, kind)
	if a.SpreadOver(kind) == provider.SpreadDistinct {
		var domains [][]shrink.Unit
		for _, key := range keys {
			domains = append(domains, inDomain[key])
		}
		s.addRequired(a.spreadPolicy(kind), atMostOne(domains))
		return
	}
	d := s.fleet.domainsOf(kind)
	compared := s.comparedDomains(a, d)
	// A domain with no machine that suits is compared only for the sake of the units in it.
	withoutUnits := *a
	withoutUnits.unitHosts = nil
	always := s.findCompared(&withoutUnits, d)
	var p shrink.Policy
	for i, set := range compared {
		var level shrink.Level
		for _, domain := range set {
			if _, suits := slices.BinarySearch(always[i], domain); suits {
				level.Domains = append(level.Domains, inDomain[d.keys[domain]])
			} else {
				level.WhileUsed = append(level.WhileUsed, inDomain[d.keys[domain]])
			}
		}
		p.Levels = append(p.Levels, level)
	}
	s.addRequired(a.spreadPolicy(kind), p)
}

// addTies adds what binds an application's units to those of others, where either side shrinks.
func (s *surplusView) addTies(a *appInfo) {
	for _, apart := range a.apart {
		if apart.app != a || s.removing[a]+s.removing[apart.other] == 0 {
			continue
		}
		var p shrink.Policy
		keys, own := s.byDomain(a, apart.kind)
		_, others := s.byDomain(apart.other, apart.kind)
		for _, key := range keys {
			if others[key] != nil {
				p.Ties = append(p.Ties, shrink.Tie{Units: own[key], Others: others[key], Apart: true})
			}
		}
		s.addOptional(p)
	}
	for _, name := range s.Beside[a.Name] {
		s.addCarrier(a, s.byName[name])
	}
	if a.carrier != nil && !slices.Contains(s.Beside[a.Name], a.carrier.Name) {
		s.addCarrier(a, a.carrier)
	}
}

// addCarrier keeps a unit of the carrier on each host that it shares with an application placed with it, unless it is lost there.
func (s *surplusView) addCarrier(a, carrier *appInfo) {
	if s.removing[carrier] == 0 {
		return
	}
	hosts, own := groupUnits(s.units[a], func(u shrink.Unit) (*hostInfo, bool) { return s.hostOf(u), true })
	_, others := groupUnits(s.units[carrier], func(u shrink.Unit) (*hostInfo, bool) { return s.hostOf(u), !s.lost[s.model.Units[u].Name] })
	var p shrink.Policy
	for _, h := range hosts {
		if others[h] != nil {
			p.Ties = append(p.Ties, shrink.Tie{Units: own[h], Others: others[h]})
		}
	}
	s.addOptional(p)
}

func (s *surplusView) refuse(conflict shrink.Conflict) *provider.Refusal {
	refusal := &provider.Refusal{Conflict: &provider.Conflict{Pruning: true}}
	for _, i := range conflict {
		described := s.describePolicy(s.required[i])
		described.Units -= s.removing[s.required[i].app]
		described.Hosts = []string{} // which of them stay is what could not be decided
		refusal.Conflict.Policies = append(refusal.Conflict.Policies, described)
	}
	return refusal
}
