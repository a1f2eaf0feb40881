package models

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/internal/machines"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/placement"
)

// The reasons for a cordon, where the operator gives none.
const (
	drainReason     = "drained"
	rebalanceReason = "left in a rebalance"
)

// Drain proposes to empty some machines.
func Drain(request provider.DrainRequest) Mover {
	return Mover{MoveOptions: request.MoveOptions, read: func(tx *state.Tx, s *situation) error {
		selected, err := machines.Select(tx, request.Selectors)
		if err != nil {
			return err
		}
		if s.survey, err = NewSurvey(tx, selected); err != nil {
			return err
		}
		// A machine that is drained is cordoned, and a host on it moves.
		if err := tx.CheckMachines(slices.Concat(selected.Names, s.survey.guests)...); err != nil {
			return fmt.Errorf("cannot drain: %w", err)
		}
		if err := s.chooseCordons(selected.Names, request.Reason); err != nil {
			return err
		}
		s.prepareFleet()
		s.solve = func(ctx context.Context, o placement.MoveOptions) ([]placement.Moved, bool, error) {
			moved, err := placement.Drain(ctx, s.fleet, s.departures, o)
			return moved, false, err
		}
		return s.findDepartures(tx, slices.Concat(selected.Names, s.survey.guests))
	}}
}

// chooseCordons takes the selected machines and their guests, except the instances that will run elsewhere.
func (s *situation) chooseCordons(selected []string, reason string) error {
	s.reason = cmp.Or(strings.TrimSpace(reason), drainReason)
	if err := inventory.Validate([]inventory.Machine{{Name: "drain", Cordoned: true, CordonReason: s.reason}}); err != nil {
		return err
	}
	var mistakes document.Mistakes
	for _, name := range slices.Concat(selected, s.survey.guests) {
		switch m, known := s.stored.Machine(name); {
		case !known:
		case m.Member != "" && !s.survey.Takes(m.Member):
			mistakes.Add(document.Position{}, "%s is an instance, and moves with a drain of its member: berth drain %s. For a new, empty instance: berth replace --model %s %[1]s",
				m.Name, m.Member, m.Model)
		case m.Member == "" && (!m.Cordoned || reason != "" && m.CordonReason != s.reason):
			s.cordons = append(s.cordons, m.Name)
		}
	}
	return mistakes.Err()
}

// findDepartures reads the models that hold some machines, and lists the hosts that must leave.
func (s *situation) findDepartures(tx *state.Tx, down []string) error {
	holders := map[string]bool{}
	for _, name := range down {
		if m, _ := s.stored.Machine(name); m.Model != "" {
			holders[m.Model] = true
		}
	}
	for _, move := range s.resumed {
		holders[move.Model] = true
	}
	var mistakes document.Mistakes
	for _, name := range layout.SortedKeys(holders) {
		snap, err := tx.InventorySnapshot(name)
		if err != nil {
			return err
		}
		d := placement.Departure{Model: snap.Model, Hosts: map[string]string{}}
		for i := range snap.Model.Hosts {
			h := &snap.Model.Hosts[i]
			m, _ := s.fleet.Machine(h.Machine)
			if !s.survey.Takes(cmp.Or(m.Member, h.Machine)) {
				continue
			}
			if why := s.whyNoMigration(snap.Model, h); why != "" {
				mistakes.Add(document.Position{}, "cannot move %s with its data, since %s. For a new, empty instance: berth replace --model %s %s", h.Machine, why, name, h.ID)
			}
			d.Hosts[h.ID] = ""
		}
		s.noteLeftBehind(snap.Model)
		if len(d.Hosts) > 0 {
			s.snaps, s.departures = append(s.snaps, snap), append(s.departures, d)
		}
	}
	s.noteStillInTool(down)
	s.notices = append(s.notices, s.survey.notices...)
	return mistakes.Err()
}

// noteLeftBehind names the selected machines that a model's hosts have left, and that it still holds.
func (s *situation) noteLeftBehind(model *provider.Model) {
	var names []string
	for i := range model.Former {
		if name := model.Former[i].Machine; s.survey.Takes(name) {
			names = append(names, name)
		}
	}
	if len(names) > 0 {
		s.notices = append(s.notices, fmt.Sprintf("model %s still holds %s, with the disks untouched, until berth release --model %[1]s %[3]s",
			model.Name, spelling.And(names), strings.Join(names, " ")))
	}
}

// noteStillInTool names the machines that have no host, and that a deploy tool was last known to run.
func (s *situation) noteStillInTool(down []string) {
	names := slices.DeleteFunc(slices.Clone(down), func(name string) bool {
		m, _ := s.stored.Machine(name)
		return m.Model != "" || !slices.ContainsFunc(m.Uses, func(use inventory.Use) bool {
			return use.Kind == inventory.UseJuju || use.Kind == inventory.UseHandedOver
		})
	})
	if len(names) > 0 {
		s.notices = append(s.notices, "Juju may still run units on "+spelling.And(names)+": berth export --as juju --out DIR writes the script for any moves that are left")
	}
}

// Rebalance proposes to even out a model.
func Rebalance(request provider.RebalanceRequest) Mover {
	return Mover{MoveOptions: request.MoveOptions, read: func(tx *state.Tx, s *situation) error {
		snap, err := tx.InventorySnapshot(request.Model)
		if err == nil {
			err = snap.MustExist()
		}
		if err != nil {
			return err
		}
		s.reason, s.mayStay = rebalanceReason, true
		s.prepareFleet()
		d := placement.Departure{Model: snap.Model, Hosts: map[string]string{}}
		var selected inventory.Selection
		for i := range snap.Model.Hosts {
			h := &snap.Model.Hosts[i]
			selected.Names = append(selected.Names, h.Machine)
			if why := s.whyNoMigration(snap.Model, h); why != "" {
				s.notices = append(s.notices, fmt.Sprintf("%s stays where it is, since %s", h.Machine, why))
			} else {
				d.Hosts[h.ID] = ""
			}
		}
		s.snaps, s.departures = []state.Snapshot{snap}, []placement.Departure{d}
		s.solve = func(ctx context.Context, o placement.MoveOptions) ([]placement.Moved, bool, error) {
			if len(s.departures[0].Hosts) == 0 {
				return nil, len(snap.Model.Hosts) == 0, nil
			}
			moved, fewest, err := placement.Rebalance(ctx, s.fleet, s.departures[0], o)
			return []placement.Moved{moved}, fewest, err
		}
		if len(selected.Names) == 0 {
			return nil
		}
		slices.Sort(selected.Names)
		s.survey, err = NewSurvey(tx, selected)
		return err
	}}
}
