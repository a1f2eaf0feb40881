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
	"github.com/berth-project/berth/provider/internal/containers"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/maintenance"
	"github.com/berth-project/berth/provider/placement"
)

// Survey is what every model runs on some machines. It outlives its transaction, so a search holds no lock.
type Survey struct {
	selection *maintenance.Selection
	aliases   *aliases
	// guests are all that go down with the selected machines, and seenGuests those that the caller sees.
	guests, seenGuests []string
	evidence           []provider.ModelEvidence
	notices            []string
}

// NewSurvey reads every model.
func NewSurvey(tx *state.Tx, selected inventory.Selection) (*Survey, error) {
	if len(selected.Names) == 0 {
		return nil, document.Mistakes{{Message: "no machine is selected: give a name, a pattern, KIND=NAME, pool=NAME or tags=NAME"}}
	}
	fleet, err := tx.Inventory()
	if err != nil {
		return nil, err
	}
	cloud := maintenance.Cloud{Nesting: inventory.NewNesting(fleet.All())}
	snaps, err := currentSnapshots(tx.Unlimited())
	if err != nil {
		return nil, err
	}
	for _, snap := range snaps {
		cloud.Models = append(cloud.Models, snap.Model)
		for i := range snap.Model.Hosts {
			// The inventory lacks an instance that is yet to be made.
			if h := &snap.Model.Hosts[i]; h.Guest != nil {
				cloud.Nesting.Add(h.Machine, h.Guest.Member)
			}
		}
	}
	s := &Survey{selection: cloud.Select(selected.Names), aliases: newAliases(cloud.Models, tx.Grant().HasModel)}
	for _, snap := range snaps {
		if err := s.addEvidence(tx, snap); err != nil {
			return nil, err
		}
	}
	s.findGuests(fleet, cloud.Models, selected.Names)
	s.notices = s.blindSpots(fleet, cloud.Models, selected)
	for _, model := range cloud.Models {
		if !s.aliases.hides(model.Name) {
			s.notices = slices.Concat(s.notices, replacementNotices(model), s.unconfirmedNotices(model))
		}
	}
	return s, nil
}

// Takes reports whether a machine is selected, or goes down with one that is.
func (s *Survey) Takes(machine string) bool { return s.selection.Takes(machine) }

// currentSnapshots has each model with its hosts where their machines are now, and with what is lost marked as Status does.
func currentSnapshots(tx *state.Tx) (snaps []state.Snapshot, err error) {
	summaries, err := tx.Models()
	if err != nil {
		return nil, err
	}
	for _, summary := range summaries {
		snap, err := tx.InventorySnapshot(summary.Name)
		if err != nil {
			return nil, err
		}
		plan := &provider.Plan{Model: *snap.Model}
		locate(snap.Fleet, &plan.Model)
		if err := containers.ShowStatus(tx, &plan.Model); err != nil {
			return nil, err
		}
		health.MarkLost(plan, snap.Reports())
		health.KeepOnOldMachines(&plan.Model, snap.Fleet.Machine)
		snap.Model = &plan.Model
		snaps = append(snaps, snap)
	}
	return snaps, nil
}

func (s *Survey) addEvidence(tx *state.Tx, snap state.Snapshot) error {
	if !slices.ContainsFunc(snap.Model.Hosts, func(h provider.Host) bool { return s.Takes(h.Machine) }) {
		return nil
	}
	list, err := evidence(tx, snap, snap.Model)
	for _, e := range list {
		s.evidence = append(s.evidence, provider.ModelEvidence{Model: s.aliases.model(snap.Model.Name), Evidence: e})
	}
	return err
}

// findGuests takes selected in order.
func (s *Survey) findGuests(fleet *placement.Fleet, models []*provider.Model, selected []string) {
	add := func(name string) {
		if _, isSelected := slices.BinarySearch(selected, name); !isSelected && s.Takes(name) {
			s.guests = append(s.guests, name)
		}
	}
	for m := range fleet.All() {
		add(m.Name)
	}
	for _, model := range models {
		for i := range model.Hosts {
			if h := &model.Hosts[i]; h.Guest != nil {
				add(h.Machine)
			}
		}
	}
	slices.Sort(s.guests)
	s.guests = slices.Compact(s.guests)
	s.seenGuests = slices.DeleteFunc(slices.Clone(s.guests), func(name string) bool { return fleet.Hides(name) || s.aliases != nil && !fleet.Has(name) })
}

// blindSpots says what may go down with the machines, and is in no count.
func (s *Survey) blindSpots(fleet *placement.Fleet, models []*provider.Model, selected inventory.Selection) (notices []string) {
	if len(models) == 0 {
		notices = append(notices, "there are no models, so berth knows of nothing that runs: berth import reads a cloud from Juju")
	}
	isHost, isVacated := map[string]bool{}, map[string]bool{}
	for _, model := range models {
		for i := range model.Hosts {
			isHost[model.Hosts[i].Machine] = true
		}
		for _, machine := range model.Vacated() {
			isVacated[machine.Name] = true
		}
		if model.Kubernetes && len(model.Units) > 0 {
			notices = append(notices, fmt.Sprintf("model %s is on Kubernetes, and berth does not know which machines its units run on", s.aliases.model(model.Name)))
		}
	}
	var foreign, replaced []string
	for _, name := range slices.Concat(selected.Names, s.seenGuests) {
		switch m, _ := fleet.Machine(name); {
		case isHost[name]:
		case isVacated[name]:
			replaced = append(replaced, name)
		case m.HasOtherUser():
			foreign = append(foreign, name)
		}
	}
	if len(replaced) > 0 {
		notices = append(notices, "Juju may still have the replaced units on "+spelling.And(replaced)+", and they are not counted: remove them there first, a wave at a time")
	}
	if len(foreign) > 0 {
		notices = append(notices, "something outside berth's models uses "+spelling.And(foreign)+", and is not counted")
	}
	if names := unplacedVMs(fleet, models, selected.Names); len(names) > 0 {
		notices = append(notices, "a VM whose host is unknown counts as a machine of its own ("+spelling.And(names)+"): set it with berth machines set VM --domain machine=HOST")
	}
	for _, kind := range slices.SortedFunc(maps.Keys(selected.Unsure), inventory.CompareKinds) {
		unsure := slices.DeleteFunc(slices.Clone(selected.Unsure[kind]), func(name string) bool {
			m, _ := fleet.Machine(name)
			_, isGuest := slices.BinarySearch(s.guests, name)
			return m.Model == "" && m.Capacity == nil || isGuest
		})
		if len(unsure) > 0 {
			notices = append(notices, fmt.Sprintf("%s may be in the selected %s too, which is unknown there: name them as well, or set it with berth machines set --domain", spelling.And(unsure), kind))
		}
	}
	return notices
}

// unplacedVMs names the models' virtual machines that may run on a selected one, for all that berth knows.
func unplacedVMs(fleet *placement.Fleet, models []*provider.Model, selected []string) (names []string) {
	if !slices.ContainsFunc(selected, func(name string) bool {
		m, _ := fleet.Machine(name)
		return !m.IsVirtual()
	}) {
		return nil
	}
	unplaced := map[string]bool{}
	for m := range fleet.All() {
		if m.HasUnknownHost() {
			unplaced[m.Name] = true
		}
	}
	for _, model := range models {
		for i := range model.Units {
			if u := &model.Units[i]; unplaced[u.Machine] && u.Down == "" {
				names = append(names, u.Machine)
				delete(unplaced, u.Machine)
			}
		}
	}
	slices.Sort(names)
	return names
}

// Complete adds to an answer what the pure calls do not know.
func (s *Survey) Complete(scope *provider.Scope) {
	scope.Guests, scope.Evidence, scope.Notices = s.seenGuests, s.evidence, s.notices
}

// GuestNotices says which applications go past their allowance when a plan gives back machines whose guests they run on.
func GuestNotices(tx *state.Tx, plan *provider.Plan) ([]string, error) {
	survey, err := NewSurvey(tx, inventory.Selection{Names: slices.Sorted(slices.Values(plan.Intent.Release))})
	if err != nil {
		return nil, err
	}
	impact, err := survey.WhatIf(nil)
	if err != nil {
		return nil, err
	}
	kept := map[string]bool{}
	for i := range plan.Units {
		kept[plan.Units[i].Name] = true
	}
	var names []string
	for _, b := range impact.Breaks {
		// The plan has other notices of the units that it removes.
		if b.Model != plan.Name || slices.ContainsFunc(b.Down, func(unit string) bool { return kept[unit] && !slices.Contains(b.Lost, unit) }) {
			names = append(names, fmt.Sprintf("%s of model %s (%s)", b.Application, b.Model, b.Allowance))
		}
	}
	if len(names) == 0 {
		return nil, nil
	}
	return []string{"the machines that go back take their guests with them, which goes past the allowance of " + spelling.And(names)}, nil
}
