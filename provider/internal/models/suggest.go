package models

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/layout"
)

const (
	// trialSteps limits the search of each trial, so that a suggestion costs little beside the refusal.
	trialSteps = 10_000_000
	// maxSourcesTried is how many other sources get a trial.
	maxSourcesTried = 3
)

// adviser finds the flags that would help a refused request. It plans the request again with each, but only
// where the refusal points at that flag, so most refusals cost no trial.
type adviser struct {
	snap    state.Snapshot
	request provider.Request
	refusal *provider.Refusal
	// base is part of every trial, and refusal is what is left with it.
	base provider.Suggestion
}

// advise adds to a refusal what no machine has, and the suggestions.
func advise(ctx context.Context, snap state.Snapshot, request provider.Request, refusal *provider.Refusal) {
	if snap.Fleet.Len() == 0 {
		return
	}
	refusal.Absent = absences(snap.Fleet, request, refusal)
	a := adviser{snap: snap, request: request, refusal: refusal}
	if mapping, complete := guessSpaces(request, refusal.Absent); mapping != nil {
		a.base.MapSpaces = mapping
		if !complete {
			refusal.Suggestions = []provider.Suggestion{a.base}
			return
		}
		_, err := a.try(ctx, a.base)
		a.base.Enough = err == nil
		if a.base.Enough || errors.Is(err, provider.ErrSearchLimit) {
			refusal.Suggestions = []provider.Suggestion{a.base}
		}
		// Any other error means that the model's bindings forbid the mapping.
		if !errors.As(err, &a.refusal) {
			return
		}
	}
	refusal.Suggestions = slices.Concat(a.otherZones(ctx), a.otherSources(ctx), a.machinesInUse(ctx))
	if len(refusal.Suggestions) == 0 && a.base.MapSpaces != nil {
		refusal.Suggestions = []provider.Suggestion{a.base}
	}
}

func (a *adviser) try(ctx context.Context, s provider.Suggestion) (*provider.Plan, error) {
	request := s.Apply(a.request)
	request.SearchLimit = min(cmp.Or(request.SearchLimit, trialSteps), trialSteps)
	return place(ctx, a.snap, request)
}

// ifEnough returns the suggestion if the request has a placement with it.
func (a *adviser) ifEnough(ctx context.Context, s provider.Suggestion) []provider.Suggestion {
	if _, err := a.try(ctx, s); err != nil {
		return nil
	}
	s.Enough = true
	return []provider.Suggestion{s}
}

func (a *adviser) settings() provider.Settings {
	return a.request.Settings.Apply(a.snap.Model.Settings)
}

// zonePolicies lists the refusal's hard policies on zones.
func (a *adviser) zonePolicies() []provider.Policy {
	var all []provider.Policy
	for _, s := range a.refusal.Shortages {
		all = append(all, s.Policies...)
	}
	if a.refusal.Conflict != nil {
		all = append(all, a.refusal.Conflict.Policies...)
	}
	return slices.DeleteFunc(all, func(p provider.Policy) bool { return !p.Spread.IsHard() && p.Multiple <= 1 })
}

// zone is what the choice of --zones rests on.
type zone struct {
	name     string
	machines int
	// counted is set if a policy in the refusal spreads over it.
	counted bool
	// short is set if it lacks machines, and useless if none of its own would fit, even if free.
	short, useless bool
	hasHost        bool
}

// zones describes the zones of the model's source, by key.
func (a *adviser) zones(policies []provider.Policy) map[string]*zone {
	source := a.settings().Source
	counts := map[string]int{}
	for m := range a.snap.Fleet.All() {
		if source == "" || strings.EqualFold(source, m.SourceName()) {
			counts[m.Zone]++
		}
	}
	zones := map[string]*zone{}
	at := func(name string) *zone {
		key := inventory.ZoneKey(name)
		zones[key] = cmp.Or(zones[key], &zone{name: inventory.ZoneName(name)})
		return zones[key]
	}
	for _, name := range layout.SortedKeys(counts) {
		at(name).machines += counts[name]
	}
	for _, p := range policies {
		for _, name := range p.Zones {
			at(name).counted = true
		}
	}
	for _, s := range a.refusal.Shortages {
		for _, name := range s.Zones {
			at(name).short = true
			at(name).useless = s.Machines == 0 && len(s.Domains) == 0 && !slices.ContainsFunc(s.Remedies, func(r provider.Remedy) bool { return r.Room || notFree(r) > 0 })
		}
	}
	for i := range a.snap.Model.Hosts {
		at(a.snap.Model.Hosts[i].Zone).hasHost = true
	}
	return zones
}

// otherZones suggests leaving out stray zones, or adding those that a distinct spread lacks. A stray zone is at
// most half the size of the median one, or has no machine that would fit. It never suggests giving up a zone that
// is merely short, since that would trade a machine for the redundancy that the policy asks for.
func (a *adviser) otherZones(ctx context.Context) []provider.Suggestion {
	policies := a.zonePolicies()
	if len(policies) == 0 {
		return nil
	}
	zones := a.zones(policies)
	var sizes []int
	for _, z := range zones {
		sizes = append(sizes, z.machines)
	}
	slices.Sort(sizes)
	isSmall := func(z *zone) bool { return 2*z.machines <= sizes[len(sizes)/2] }
	allowed := map[string]bool{}
	for _, name := range a.settings().Zones {
		allowed[inventory.ZoneKey(name)] = true
	}
	tooFew := slices.ContainsFunc(policies, func(p provider.Policy) bool { return p.Spread == provider.SpreadDistinct && p.Units > len(p.Zones) })
	s, changed := a.base, false
	for _, key := range layout.SortedKeys(zones) {
		z := zones[key]
		stray := z.useless || isSmall(z) && (z.short || a.refusal.Conflict != nil)
		switch {
		case z.counted && stray && !z.hasHost && !tooFew:
			changed = true
		case z.counted || z.hasHost || allowed[key]:
			s.Zones = append(s.Zones, z.name)
		case z.name == inventory.DefaultZone:
		case len(allowed) == 0:
			s.Zones = append(s.Zones, z.name)
		case tooFew && !isSmall(z):
			s.Zones = append(s.Zones, z.name)
			changed = true
		}
	}
	if !changed || len(s.Zones) == 0 {
		return nil
	}
	return a.ifEnough(ctx, s)
}

// otherSources suggests a source that the model does not take machines from: another than the one that it names,
// or else one that makes instances, which a model uses only when told to.
func (a *adviser) otherSources(ctx context.Context) (found []provider.Suggestion) {
	sources := a.snap.Fleet.Sources()
	if len(sources) < 2 || len(a.refusal.Shortages) == 0 {
		return nil
	}
	if named := a.settings().Source; named != "" {
		sources = slices.DeleteFunc(sources, func(name string) bool { return strings.EqualFold(name, named) })
	} else {
		makesInstances := map[string]bool{}
		for m := range a.snap.Fleet.All() {
			if m.Capacity != nil {
				makesInstances[m.SourceName()] = true
			}
		}
		sources = slices.Sorted(maps.Keys(makesInstances))
	}
	for _, name := range sources[:min(len(sources), maxSourcesTried)] {
		s := a.base
		s.Source = name
		found = append(found, a.ifEnough(ctx, s)...)
	}
	return found
}

// notFree is how many of the machines where a remedy is wanted are not free.
func notFree(r provider.Remedy) int {
	if at := slices.IndexFunc(r.RuledOut, func(out provider.RuledOut) bool { return out.Constraint == provider.Free }); at >= 0 {
		return r.RuledOut[at].Machines
	}
	return 0
}

// machinesInUse suggests --free, if machines that something else uses would end every shortage.
func (a *adviser) machinesInUse(ctx context.Context) []provider.Suggestion {
	var remedies []provider.Remedy
	missing := 0
	for _, s := range a.refusal.Shortages {
		remedies = append(remedies, s.Remedies...)
		missing += s.Missing
	}
	if len(remedies) == 0 || remedies[0].Room || notFree(remedies[0]) == 0 || a.countInUse() < missing {
		return nil
	}
	s := a.base
	s.Free = []string{"*"}
	plan, err := a.try(ctx, s)
	if err != nil {
		return nil
	}
	// That plan took machines in use as readily as free ones, so fewer may do.
	if fewer := a.oneForEach(remedies, plan.Basis.Freed); len(fewer) < len(plan.Basis.Freed) {
		s.Free = slices.Concat(a.request.Free, fewer)
		if found := a.ifEnough(ctx, s); found != nil {
			return found
		}
	}
	s.Free, s.Enough = slices.SortedFunc(slices.Values(plan.Basis.Freed), layout.CompareIDs), true
	return []provider.Suggestion{s}
}

func (a *adviser) countInUse() (n int) {
	for m := range a.snap.Fleet.All() {
		if m.InUse != "" && m.Usable() {
			n++
		}
	}
	return n
}

// oneForEach picks as many of the machines as each remedy asks for, from where it asks for them. It prefers a remedy's
// near misses, which are known to fit.
func (a *adviser) oneForEach(remedies []provider.Remedy, machines []string) []string {
	byZone := map[string][]string{}
	for _, name := range machines {
		m, _ := a.snap.Fleet.Machine(name)
		byZone[inventory.ZoneKey(m.Zone)] = append(byZone[inventory.ZoneKey(m.Zone)], name)
	}
	picked := map[string]bool{}
	for _, r := range remedies {
		var candidates []string
		for _, near := range r.Nearest {
			if len(near.Misses) == 1 && near.Misses[0].Constraint == provider.Free && slices.Contains(machines, near.Machine) {
				candidates = append(candidates, near.Machine)
			}
		}
		if r.Zone == "" {
			candidates = append(candidates, machines...)
		} else {
			candidates = append(candidates, byZone[inventory.ZoneKey(r.Zone)]...)
		}
		for wanted := len(picked) + r.Count; len(picked) < wanted && len(candidates) > 0; candidates = candidates[1:] {
			m, _ := a.snap.Fleet.Machine(candidates[0])
			if !slices.ContainsFunc(r.Domains, func(d inventory.Domain) bool { return m.Domain(d.Kind).Key() != d.Key() }) {
				picked[m.Name] = true
			}
		}
	}
	return layout.SortedKeys(picked)
}
