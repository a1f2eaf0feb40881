package state

import (
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/control/access"
	"github.com/berth-project/berth/provider/runbook"
)

// StoredRunbook returns a model's operations without their files, and the records of its steps. Both are empty if it has none.
func (tx *Tx) StoredRunbook(model string) (stored provider.StoredRunbook, err error) {
	if tx.Empty() {
		return stored, nil
	}
	book, err := tx.Runbook(model)
	if book == nil || err != nil {
		return stored, err
	}
	stored.Runbook = *book
	stored.Steps, err = tx.Steps(model)
	if !tx.guard.Role.Includes(access.Operator) {
		// A unit's state quotes the failure, which may quote the step's output.
		for i := range stored.Steps {
			stored.Steps[i].Failure = "it failed (a reader is not shown how)"
		}
	}
	return stored, err
}

// ForgetObsoleteSteps drops the records that say nothing of a model as it now is, so that a unit which has moved, or whose
// machine is installed afresh, runs its steps again.
func (tx *Tx) ForgetObsoleteSteps(model *provider.Model) error {
	if model.Dying {
		return tx.DeleteRunbook(model.Name)
	}
	stored, err := tx.StoredRunbook(model.Name)
	if err != nil || len(stored.Steps) == 0 || model.Settings.Deployer != provider.DeployerBerth {
		return err
	}
	return tx.DeleteSteps(model.Name, runbook.NewView(model, &stored.Runbook, stored.Steps).Obsolete())
}
