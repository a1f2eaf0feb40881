package store

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/runbook"
)

// runbookRow is a runbook without its files.
type runbookRow struct {
	Runbook provider.Runbook `json:"runbook"`
	// Key is that of the client which last locked the model's steps.
	Key string `json:"key,omitzero"`
}

// These are by model, and go with it.
var (
	runbooks     = Table[runbookRow]{"runbooks"}
	runbookFiles = Table[map[string][]byte]{"runbook_files"}
	stepColumns  = []string{"name", "model", "document"}
)

// Runbook returns a model's operations without their files, or nil if it has none.
func (tx *Tx) Runbook(model string) (*provider.Runbook, error) {
	row, found, err := runbooks.Get(tx, model)
	if !found {
		return nil, err
	}
	return &row.Runbook, err
}

// RunbookFiles returns what Runbook leaves out.
func (tx *Tx) RunbookFiles(model string) (map[string][]byte, error) {
	files, _, err := runbookFiles.Get(tx, model)
	return files, err
}

// PutRunbook replaces a model's operations and their files.
func (tx *Tx) PutRunbook(model string, book provider.Runbook) error {
	row, _, err := runbooks.Get(tx, model)
	if err != nil {
		return err
	}
	row.Runbook = book
	row.Runbook.Files = nil
	return cmp.Or(runbooks.Put(tx, model, row), runbookFiles.Put(tx, model, book.Files))
}

// DeleteRunbook removes a model's operations, and the records of its steps.
func (tx *Tx) DeleteRunbook(model string) error {
	_, err := tx.deleteNamed("steps", "model", validNames([]string{model}))
	return cmp.Or(err, runbooks.Delete(tx, model), runbookFiles.Delete(tx, model))
}

// StepKey returns the key under which a model's steps may be recorded, or "".
func (tx *Tx) StepKey(model string) (string, error) {
	row, _, err := runbooks.Get(tx, model)
	return row.Key, err
}

// SetStepKey changes that key. It does nothing for a model without operations.
func (tx *Tx) SetStepKey(model, key string) error {
	row, found, err := runbooks.Get(tx, model)
	if !found || err != nil {
		return err
	}
	row.Key = key
	return runbooks.Put(tx, model, row)
}

// Steps lists the records of a model's steps, in the order in which they last started.
func (tx *Tx) Steps(model string) ([]provider.Step, error) {
	steps, err := decodeRows[provider.Step](tx, `SELECT document FROM steps WHERE model = ? ORDER BY name`+tx.dialect.byteOrder, model)
	if err != nil {
		return nil, fmt.Errorf("cannot read the steps of model %q: %w", model, err)
	}
	slices.SortStableFunc(steps, func(a, b provider.Step) int { return a.Sequence - b.Sequence })
	return steps, nil
}

// stepName is what the log of changes shows of a step. Only the ID at its end makes it unique.
func stepName(model string, step *provider.Step) string {
	return fmt.Sprintf("%s:%.100s:%.30s:%s", model, cmp.Or(step.Of.Unit, step.Of.Node), step.Operation, runbook.ID(step))
}

// PutSteps adds or replaces records. Of two for one step, the later wins.
func (tx *Tx) PutSteps(model string, steps []provider.Step) error {
	var values []string
	seen := map[string]bool{}
	for _, step := range slices.Backward(steps) {
		name := stepName(model, &step)
		document, err := encode(step)
		if err := cmp.Or(err, checkName(name)); err != nil {
			return fmt.Errorf("cannot store a step of model %q: %w", model, err)
		}
		if !seen[name] {
			seen[name] = true
			values = append(values, name, model, document)
		}
	}
	if _, err := tx.insert("steps", stepColumns, values, `ON CONFLICT (name) DO UPDATE SET document = excluded.document`); err != nil {
		return fmt.Errorf("cannot store the steps of model %q: %w", model, err)
	}
	return nil
}

// DeleteSteps removes records, and ignores those that are not there.
func (tx *Tx) DeleteSteps(model string, steps []provider.Step) error {
	names := make([]string, len(steps))
	for i := range steps {
		names[i] = stepName(model, &steps[i])
	}
	_, err := tx.deleteNamed("steps", "name", validNames(names))
	return err
}
