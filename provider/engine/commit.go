package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/placement"
)

// proposal makes a plan from a snapshot. It changes nothing, and may be called again on a later one.
type proposal func(snapshot) (*provider.Plan, error)

func (propose proposal) on(snap snapshot) (*provider.Plan, error) {
	plan, err := propose(snap)
	if err == nil {
		plan.Basis.Revision, plan.Notices = snap.revision, append(plan.Notices, ages(snap.sources, plan)...)
		if err := snap.vetProfiles(plan); err != nil {
			return nil, err
		}
	} else if refusal, ok := errors.AsType[*provider.Refusal](err); ok {
		refusal.Notices = append(refusal.Notices, ages(snap.sources, nil)...)
		if snap.fleet.Len() == 0 {
			refusal.Notices = append(refusal.Notices, "there are no machines at all: add some to the inventory, or plan on a fleet file")
		}
	}
	return plan, err
}

func (e *Engine) snapshot(ctx context.Context, model string) (snap snapshot, err error) {
	err = e.view(ctx, func(s *session) (err error) {
		snap, err = s.snapshot(model)
		return err
	})
	return snap, err
}

// change makes a plan and, unless it is a dry run, records it.
//
// Planning holds no lock, so a long search keeps nobody waiting. If the plan no
// longer holds at commit, it is made again under the lock, where nothing can
// overtake it: so a reservation never fails while there is room for it.
func (e *Engine) change(ctx context.Context, model string, dryRun bool, propose proposal) (*provider.Plan, error) {
	seen, err := e.snapshot(ctx, model)
	if err != nil {
		return nil, err
	}
	plan, err := propose.on(seen)
	if err != nil || dryRun || len(plan.Changes) == 0 {
		return plan, err
	}
	err = e.update(ctx, func(s *session) (err error) {
		now := seen
		if s.tx.Revisions() != seen.revisions {
			if now, err = s.snapshot(model); err == nil && stillHolds(now, plan) != nil {
				plan, err = propose.on(now)
			}
		}
		if err != nil {
			return err
		}
		return s.record(now, plan)
	})
	if err != nil {
		return nil, err
	}
	return plan, nil
}

// stillHolds says why a plan cannot be carried out on a snapshot, if it cannot.
func stillHolds(snap snapshot, plan *provider.Plan) error {
	if snap.revision != plan.Basis.Revision {
		return fmt.Errorf("%w: model %s has changed since it was made", provider.ErrStale, snap.model.Name)
	}
	after := plan.Model
	after.Profiles = snap.model.Profiles
	_, err := layout.CheckProfiles(snap.model, &after, snap.profiles)
	if err := cmp.Or(err, placement.Check(snap.fleet, snap.model, &after, plan.Basis.Freed)); err != nil {
		return fmt.Errorf("%w: %w", provider.ErrStale, err)
	}
	return nil
}

// Commit implements provider.Planner.
func (e *Engine) Commit(ctx context.Context, saved *provider.Plan) (*provider.Plan, error) {
	plan, err := e.commit(ctx, saved)
	if err != nil {
		return nil, err
	}
	return e.followThrough(ctx, plan)
}

func (e *Engine) commit(ctx context.Context, saved *provider.Plan) (*provider.Plan, error) {
	if saved == nil {
		return nil, document.Mistakes{{Message: "there is no plan to commit"}}
	}
	plan := *saved
	plan.Model = *saved.Clone()
	layout.Sort(&plan.Model)
	result := &plan
	err := e.update(ctx, func(s *session) error {
		snap, err := s.snapshot(plan.Name)
		if err != nil {
			return err
		}
		plan.Name = snap.model.Name
		plan.Changes = changes(snap, &plan.Model, removesModel(saved), changedMachines(saved, provider.ReleaseMachine)...)
		abandon(snap.model, &plan, changedMachines(saved, provider.AbandonMachine))
		if qualifyRemoval(snap.model, &plan); len(plan.Changes) == 0 {
			result = asPlan(snap.fleet, snap.model)
			return nil
		}
		// This comes first, since placement trusts the numbers in a model.
		if err := layout.CheckSaved(snap.model, &plan.Model, snap.fleet.Machine); err != nil && snap.revision == plan.Basis.Revision {
			return fmt.Errorf("%w, or has been edited: %w", provider.ErrStale, err)
		}
		if err := stillHolds(snap, &plan); err != nil {
			return err
		}
		if !removesModel(saved) {
			plan.Deployment = snap.model.Deployment // only an import or a handover changes it
		}
		return s.record(snap, &plan)
	})
	if err != nil {
		return nil, err
	}
	return result, nil
}

func removesModel(plan *provider.Plan) bool {
	return slices.ContainsFunc(plan.Changes, func(c provider.Change) bool { return c.Action == provider.RemoveModel })
}

// changes lists all that recording a model would do. The machine that a host leaves is cordoned.
// released names the machines of former hosts, and of a deploy tool's, that are to go back.
func changes(snap snapshot, after *provider.Model, remove bool, released ...string) []provider.Change {
	if remove {
		after = &provider.Model{Name: after.Name, Settings: snap.model.Settings}
	}
	list := layout.Changes(snap.model, after)
	layout.Zip(snap.model.Hosts, after.Hosts, layout.CompareHosts, func(was, now *provider.Host) {
		if was != nil && now != nil && was.Machine != now.Machine {
			list = append(list, provider.Change{Action: provider.CordonMachine, Name: was.Machine})
		}
	})
	list = append(list, containerDeletions(snap.model, after)...)
	asked := setOf(released)
	list = append(list, releases(snap.model, after, func(h *provider.Host) bool { return remove && !stillWithTool(h) || asked[h.Machine] })...)
	if remove && snap.revision != 0 {
		list = append(list, provider.Change{Action: provider.RemoveModel, Name: after.Name})
	}
	return list
}

// record stores a plan that holds on a snapshot.
func (s *session) record(snap snapshot, plan *provider.Plan) error {
	var taken []inventory.Machine
	var cordoned []string
	for _, c := range plan.Changes {
		switch c.Action {
		case provider.RemoveModel:
			return s.putInPlace(snap, &provider.Model{Name: snap.model.Name}, plan)
		case provider.CordonMachine:
			cordoned = append(cordoned, c.Name)
		case provider.AddHost, provider.MoveHost:
			if m, known := snap.fleet.Machine(c.Machine); known && s.given != nil {
				m.Model, taken = "", append(taken, m)
			}
		}
	}
	if err := s.adopt(&plan.Model, taken); err != nil {
		return err
	}
	if _, err := s.editMachines(provider.MachineEdit{Names: cordoned, Set: inventory.Overrides{Cordoned: new(true)}}); err != nil {
		return err
	}
	markReserved(&plan.Model)
	plan.Basis = provider.Basis{}
	return s.putInPlace(snap, &plan.Model, plan)
}

// putInPlace stores the model that a plan leaves, with all that its sources still hold for it.
func (s *session) putInPlace(snap snapshot, model *provider.Model, plan *provider.Plan) error {
	carryOver(snap.model, model, changedMachines(plan, provider.ReleaseMachine))
	model.Dying = model.Dying || removesModel(plan)
	if err := s.forgetAbandoned(model, changedMachines(plan, provider.AbandonMachine)); err != nil {
		return err
	}
	return errors.Join(s.writeModel(snap.model, model), s.recordGuests(snap, model.Hosts), s.refurnish(snap.model, model, plan.Changes))
}

func markReserved(model *provider.Model) {
	reserve := func(i *provider.Instance) {
		if i.State == provider.Planned {
			i.State = provider.Reserved
		}
	}
	for i := range model.Hosts {
		reserve(&model.Hosts[i].Instance)
	}
	for i := range model.Containers {
		reserve(&model.Containers[i].Instance)
	}
}

// adopt puts machines from a given fleet in the inventory. One that is there
// already, perhaps under another name, must not be anyone's or cordoned.
func (s *session) adopt(model *provider.Model, machines []inventory.Machine) error {
	if len(machines) == 0 {
		return nil
	}
	stored, err := s.inventory()
	if err != nil {
		return err
	}
	names, err := s.identify(stored, machines)
	if err != nil {
		return err
	}
	for i, name := range names {
		switch m, known := stored.Machine(name); {
		case known && (m.Model != "" || m.Cordoned):
			return fmt.Errorf("%w: in the inventory, machine %s is held or cordoned", provider.ErrStale, name)
		case name != machines[i].Name:
			return fmt.Errorf("cannot reserve machine %s for model %s: the inventory calls it %s", machines[i].Name, model.Name, name)
		}
	}
	_, err = s.addMachines(machines)
	return err
}
