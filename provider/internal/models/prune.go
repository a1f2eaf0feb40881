package models

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/layout/former"
	"github.com/berth-project/berth/provider/placement"
)

// expand lays a request out. With Prune it needs the snapshot's fleet, to choose the units that go.
func expand(ctx context.Context, snap state.Snapshot, request provider.Request, isMachine func(string) bool) (*layout.Draft, error) {
	return layout.ExpandChoosing(snap.Model, request, isMachine, func(surplus layout.Surplus) ([]string, error) {
		return placement.ChooseSurplus(ctx, snap.Fleet, surplus, lostUnits(snap, request), request.SearchLimit)
	})
}

func lostUnits(snap state.Snapshot, request provider.Request) map[string]bool {
	if request.Lost != nil {
		return layout.SetOf(*request.Lost)
	}
	lost := map[string]bool{}
	for _, u := range current(snap).Units {
		lost[u.Name] = u.Down != ""
	}
	return lost
}

// placePruned places a draft that a request with Prune has made, and adds all that a release has.
func placePruned(ctx context.Context, snap state.Snapshot, draft *layout.Draft, options placement.Options, erase provider.Erase) (*provider.Plan, error) {
	leaving := leavingMachines(snap.Model, draft.Model)
	plan, err := placement.Place(ctx, snap.Fleet, snap.Model, draft, options)
	if refusal, ok := errors.AsType[*provider.Refusal](err); ok && len(refusal.Shortages) > 0 && len(leaving) > 0 {
		refusal.Notices = append(refusal.Notices, fmt.Sprintf("what this request gives up (%s) is not free until that is done: prune first, and add afterwards",
			spelling.Some(leaving, 3, 4)))
	}
	if err != nil {
		return nil, err
	}
	plan.Intent.Erase = erase
	plan.Intent.Release = former.Machines(former.Dispose(snap.Model, &plan.Model, plan.Intent).Released)
	plan.Changes = describeChanges(snap, plan)
	if len(leaving) > 0 || slices.ContainsFunc(plan.Changes, func(c provider.Change) bool { return c.Action == provider.RemoveUnit }) {
		plan.Notices = slices.Concat(plan.Notices, strandedNotices(snap.Model, &plan.Model),
			heldNotices(snap.Model, plan), inUseNotices(snap.Model, &plan.Model), releaseNotices(snap, plan))
	}
	return plan, nil
}

// leavingMachines lists the machines of the hosts that a change removes.
func leavingMachines(before, after *provider.Model) (names []string) {
	layout.Zip(before.Hosts, after.Hosts, layout.CompareHosts, func(was, now *provider.Host) {
		if now == nil {
			names = append(names, was.Machine)
		}
	})
	return names
}

// strandedNotices names the units that containers-on put on a host which a change takes the carrier from.
func strandedNotices(before, after *provider.Model) (notices []string) {
	type place struct{ application, host string }
	placesOf := func(model *provider.Model) map[place]bool {
		places := map[place]bool{}
		for i := range model.Units {
			places[place{model.Units[i].Application(), model.Units[i].Host}] = true
		}
		return places
	}
	was, now := placesOf(before), placesOf(after)
	carrierOf := map[string]string{}
	for i := range after.Applications {
		carrierOf[after.Applications[i].Name] = after.Applications[i].ContainersOn
	}
	stranded := map[string][]string{} // by carrier
	for i := range after.Units {
		u := &after.Units[i]
		if carrier := (place{carrierOf[u.Application()], u.Host}); was[carrier] && !now[carrier] {
			stranded[carrier.application] = append(stranded[carrier.application], u.Name)
		}
	}
	for _, carrier := range layout.SortedKeys(stranded) {
		notices = append(notices, fmt.Sprintf("some hosts lose their unit of %s and stay for their containers, since units never move: those of %s",
			carrier, spelling.Some(stranded[carrier], 3, 4)))
	}
	return notices
}
