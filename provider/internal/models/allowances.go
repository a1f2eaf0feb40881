package models

import (
	"fmt"
	"maps"
	"slices"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/health"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/maintenance/allowance"
	"github.com/berth-project/berth/provider/placement"
)

// checkAllowanceKinds refuses a max-unavailable that names a kind of domain which no machine has. It is most likely a slip.
func checkAllowanceKinds(fleet *placement.Fleet, request provider.Request) error {
	var mistakes document.Mistakes
	var kinds map[string]bool
	for i := range request.Applications {
		app := &request.Applications[i]
		parsed, _ := provider.ParseAllowance(string(app.MaxUnavailable)) // layout has checked it
		kind := string(parsed.Kind())
		// With no machines, the refusal is a list of what to buy.
		if kind == "" || fleet.Len() == 0 {
			continue
		}
		if kinds == nil {
			kinds = kindsIn(fleet)
		}
		if !kinds[kind] {
			known := slices.Sorted(maps.Keys(kinds))
			mistakes.Add(app.At, "application %s: max-unavailable names %s, but the machines' kinds of domain are %s%s",
				app.Name, kind, spelling.And(known), spelling.Hint(kind, append(known, string(provider.AllowAll))))
		}
	}
	return mistakes.Err()
}

func kindsIn(fleet *placement.Fleet) map[string]bool {
	kinds := map[string]bool{string(inventory.KindZone): true, string(inventory.KindMachine): true}
	for m := range fleet.All() {
		for kind := range m.Domains {
			kinds[string(kind)] = true
		}
	}
	return kinds
}

// current is a copy of a snapshot's model with each host where its machine is now, and with what is lost marked.
func current(snap state.Snapshot) *provider.Plan {
	model := liveModel(snap).Clone()
	locate(snap.Fleet, model)
	plan := &provider.Plan{Model: *model}
	health.MarkLost(plan, snap.Reports())
	health.KeepOnOldMachines(&plan.Model, snap.Fleet.Machine)
	return plan
}

// forAllowances is current, but locates and marks the hosts only if that can matter to an allowance. The caller must not change it.
func forAllowances(snap state.Snapshot) *provider.Plan {
	namesKind := func(a provider.Application) bool { return a.MaxUnavailable.Kind() != "" }
	if snap.SharedOSDs != nil || slices.ContainsFunc(snap.Model.Applications, namesKind) || len(health.Predecessors(snap.Model)) > 0 {
		return current(snap)
	}
	return health.WithLostUnits(liveModel(snap), snap.Reports())
}

// locate puts each host where its machine is now.
func locate(fleet *placement.Fleet, model *provider.Model) {
	for i, m := range fleet.MachinesOf(model) {
		h := &model.Hosts[i]
		h.Domains = domainsOf(fleet, h, m)
		if m == nil {
			continue
		}
		h.Zone = m.Zone
		if h.Guest != nil && m.Member != "" {
			moved := *h.Guest
			moved.Member = m.Member
			h.Guest = &moved
		}
	}
}

// displacedUnits names the units that a later model lacks, and those that it lacks or has on another machine.
func displacedUnits(before, after *provider.Model) (removed, displaced map[string]bool) {
	removed, displaced = map[string]bool{}, map[string]bool{}
	layout.Zip(before.Units, after.Units, layout.CompareUnits, func(was, now *provider.Unit) {
		switch {
		case now == nil:
			removed[was.Name], displaced[was.Name] = true, true
		case was != nil && was.Machine != now.Machine:
			displaced[was.Name] = true
		}
	})
	return removed, displaced
}

// releaseNotices says which applications a release leaves without a unit that is up or without their majority, or takes past their allowance.
func releaseNotices(snap state.Snapshot, plan *provider.Plan) (notices []string) {
	if plan.Intent.RemoveModel {
		return nil
	}
	removed, displaced := displacedUnits(snap.Model, &plan.Model)
	if len(displaced) == 0 {
		return nil
	}
	before := forAllowances(snap)
	byLoss, named := map[provider.Loss][]string{}, map[string]bool{}
	for _, loss := range health.LossesOfRemoval(before, removed) {
		text := fmt.Sprintf("%s (%d of %d", loss.Application, loss.Lost-loss.Down, loss.Units)
		if loss.Down > 0 {
			text += fmt.Sprintf(", with %d lost already", loss.Down)
		}
		byLoss[loss.Loses] = append(byLoss[loss.Loses], text+")")
		named[loss.Application] = true
	}
	if names := byLoss[provider.LossAll]; len(names) > 0 {
		notices = append(notices, "this release takes the last units of "+spelling.And(names))
	}
	if names := byLoss[provider.LossMajority]; len(names) > 0 {
		notices = append(notices, "this release takes the majority of "+spelling.And(names))
	}
	if names := pastAllowance(withSharedOSDs(before.Model, snap.SharedOSDs), displaced, named); len(names) > 0 {
		notices = append(notices, "this release goes past the allowance of "+spelling.And(names))
	}
	return notices
}

// moveNotices says which applications go past their allowance while the units of the hosts that a plan moves are down.
func moveNotices(snap state.Snapshot, plan *provider.Plan) []string {
	_, displaced := displacedUnits(snap.Model, &plan.Model)
	if len(displaced) == 0 {
		return nil
	}
	names := pastAllowance(withSharedOSDs(forAllowances(snap).Model, snap.SharedOSDs), displaced, nil)
	if len(names) == 0 {
		return nil
	}
	return []string{"until its units run on the new machine, this move goes past the allowance of " + spelling.And(names)}
}

// pastAllowance describes the applications that cannot bear to be without some units, by name.
func pastAllowance(before *provider.Plan, units, skip map[string]bool) (names []string) {
	for _, g := range allowance.Groups(&before.Model) {
		taken := slices.DeleteFunc(slices.Clone(g.Up), func(u *provider.Unit) bool { return !units[u.Name] })
		if g.Bears(taken) {
			continue
		}
		limit := g.Limit.String()
		var lost []string
		for _, u := range g.Lost {
			lost = append(lost, u.Name)
		}
		if len(lost) > 0 {
			limit += ", with " + spelling.And(lost) + " lost already"
		}
		for _, app := range g.Applications {
			if !skip[app.Name] && slices.ContainsFunc(taken, func(u *provider.Unit) bool { return u.Application() == app.Name }) {
				names = append(names, fmt.Sprintf("%s (%s)", app.Name, limit))
			}
		}
	}
	return names
}
