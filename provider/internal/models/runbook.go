package models

import (
	"fmt"
	"slices"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/runbook"
)

// withRunbook has a plan store a request's operations, unless the model has them already.
func withRunbook(snap state.Snapshot, plan *provider.Plan, given *provider.Runbook) (*provider.Plan, error) {
	if given == nil {
		return plan, nil
	}
	if err := validateRunbook(given); err != nil {
		return nil, err
	}
	// Steps that can never run are no obstacle to placement, like any other mistake in the operations.
	if _, err := runbook.NewView(&plan.Model, runbook.After(snap.Model, &snap.Runbook, given), nil).Setup(); err != nil {
		given = &provider.Runbook{Problems: []string{err.Error()}}
	}
	if runbook.Differs(&snap.Runbook.Runbook, given) {
		plan.Runbook = given
		plan.Changes = append(plan.Changes, runbookChanges(snap, plan)...)
	}
	return plan, nil
}

func validateRunbook(given *provider.Runbook) error {
	var mistakes document.Mistakes
	if given != nil {
		mistakes.AddError(document.Position{}, runbook.Validate(given))
	}
	return mistakes.Err()
}

func runbookChanges(snap state.Snapshot, plan *provider.Plan) []provider.Change {
	if plan.Runbook == nil || plan.Intent.RemoveModel || !runbook.Differs(&snap.Runbook.Runbook, plan.Runbook) {
		return nil
	}
	return []provider.Change{{Action: provider.ChangeOperations, Name: plan.Name}}
}

// unreadRunbookNotices says that a model's units may lack more than their states show.
func unreadRunbookNotices(snap state.Snapshot) []string {
	if len(snap.Runbook.Runbook.Problems) == 0 {
		return nil
	}
	return []string{"the operations of the template that was last reserved could not be read, so none of them has run: berth operations says why"}
}

// movedStepNotices says what a move does not do for the units that operations have set up.
func movedStepNotices(snap state.Snapshot, plan *provider.Plan) []string {
	if len(snap.Runbook.Steps) == 0 {
		return nil
	}
	setUp := map[string]bool{}
	for i := range snap.Runbook.Steps {
		setUp[snap.Runbook.Steps[i].Of.Machine] = true
	}
	left := slices.DeleteFunc(vacatedMachines(snap.Model, &plan.Model), func(machine string) bool { return !setUp[machine] })
	if len(left) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("berth apply sets the moved units up afresh; it neither copies their data nor stops them on %s", spelling.Some(left, 3, 4))}
}

// recordRunbook refuses a plan that would leave something running, and stores the operations that it brings.
func recordRunbook(tx *state.Tx, before *provider.Model, plan *provider.Plan) error {
	// Steps are recorded without a change to the model, so a snapshot's records may be out of date.
	stored, err := tx.StoredRunbook(before.Name)
	if err == nil && len(stored.Runbook.Nodes) > 0 && !plan.Intent.SkipTeardown {
		err = checkTornDown(runbook.NewView(before, &stored.Runbook, stored.Steps), plan)
	}
	if err != nil || plan.Runbook == nil {
		return err
	}
	if stored.Runbook.Files, err = tx.RunbookFiles(before.Name); err != nil {
		return err
	}
	merged := runbook.After(before, &stored, plan.Runbook)
	if err := validateRunbook(merged); err != nil {
		return err
	}
	return tx.PutRunbook(before.Name, *merged)
}

func checkTornDown(view *runbook.View, plan *provider.Plan) error {
	graph, err := view.Teardown(plan)
	if err != nil {
		return err
	}
	var names []string
	for _, step := range graph.Pending() {
		names = append(names, runbook.StepName(&step))
	}
	if len(names) == 0 {
		return nil
	}
	return fmt.Errorf("%w in model %s: %s must run first; berth release runs them, or with --skip-teardown does without",
		provider.ErrTeardownPending, view.Model.Name, spelling.Some(slices.Compact(names), 3, 4))
}
