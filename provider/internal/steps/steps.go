// Package steps keeps the records of a model's steps for the clients that run them, and has those clients take turns.
package steps

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/runbook"
)

// Read returns a model's operations and records.
func Read(tx *state.Tx, query provider.RunbookQuery) (*provider.StoredRunbook, error) {
	name, err := state.ModelName(query.Model)
	if err != nil {
		return nil, err
	}
	stored, err := tx.StoredRunbook(name)
	if err == nil && query.Files && len(stored.Runbook.Nodes) > 0 {
		stored.Runbook.Files, err = tx.RunbookFiles(name)
	}
	return &stored, err
}

// Lock holds a model's steps until ctx ends. The lock also ends with its process, so after a crash the next client does not wait.
// A client that lost it without noticing is kept out by its key, which each new holder changes.
func Lock(ctx context.Context, db *state.DB, model string, operator provider.Operator) error {
	snap, err := state.Read(ctx, db, func(tx *state.Tx) (state.Snapshot, error) { return tx.ModelSnapshot(model) })
	if err == nil {
		err = snap.MustExist()
	}
	if err != nil {
		return err
	}
	name, key := snap.Model.Name, rand.Text()
	unlock, err := awaitLock(ctx, db, name, operator)
	if err != nil {
		return err
	}
	defer unlock()
	if err := db.Update(ctx, func(tx *state.Tx) error { return tx.SetStepKey(name, key) }); err != nil {
		return err
	}
	operator.Tell(provider.Progress{ID: key, State: provider.Ready})
	<-ctx.Done()
	return ctx.Err()
}

// quietWait is how long a client waits for the lock before it is told so.
const quietWait = 500 * time.Millisecond

func awaitLock(ctx context.Context, db *state.DB, model string, operator provider.Operator) (unlock func(), err error) {
	defer db.Pin()()
	quiet, cancel := context.WithTimeout(ctx, quietWait)
	defer cancel()
	if unlock, err = db.Lock(quiet, "steps "+model); err == nil || quiet.Err() == nil || ctx.Err() != nil {
		return unlock, err
	}
	operator.Tell(provider.Progress{Message: "waiting for another berth that is running the operations of model " + model})
	return db.Lock(ctx, "steps "+model)
}

// Record stores an update, if its client still has the lock.
func Record(tx *state.Tx, update provider.StepUpdate) error {
	model, _, err := tx.Model(update.Model)
	if err != nil {
		return err
	}
	key, err := tx.StepKey(model.Name)
	if err != nil {
		return err
	}
	if key == "" || key != update.Key {
		return fmt.Errorf("%w: another client has locked the steps of model %s, or the model has gone", provider.ErrStale, model.Name)
	}
	book, err := tx.Runbook(model.Name)
	if err != nil {
		return err
	}
	view := runbook.NewView(model, book, update.Put)
	for i := range update.Put {
		if err := check(view, &update.Put[i]); err != nil {
			return err
		}
	}
	if err := tx.DeleteSteps(model.Name, update.Forget); err != nil {
		return err
	}
	if err := tx.PutSteps(model.Name, update.Put); err != nil {
		return err
	}
	if slices.ContainsFunc(update.Put, func(step provider.Step) bool { return !view.HasSubject(&step) }) {
		return tx.ForgetObsoleteSteps(model)
	}
	return nil
}

// maxText bounds a record's log and its failure.
const maxText = 64 << 10

func check(view *runbook.View, step *provider.Step) error {
	size := 0
	for name, value := range step.Outputs {
		size += len(name) + len(value)
	}
	statuses := []provider.StepStatus{provider.StepPending, provider.StepRunning, provider.StepDone, provider.StepFailed}
	switch {
	case !slices.Contains(statuses, step.Status) || size > provider.MaxStepOutputs || len(step.Log)+len(step.Failure) > maxText:
		return document.Mistakes{{Message: fmt.Sprintf("the record of %.200s has an unknown status, or is too large", runbook.StepName(step))}}
	case step.Status == provider.StepRunning && (view.Operation(step).File == "" || !view.Has(runbook.Place(step))):
		return fmt.Errorf("%w: model %s no longer has the step %.200s", provider.ErrStale, view.Model.Name, runbook.StepName(step))
	}
	return nil
}
