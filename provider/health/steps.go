package health

import (
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/lifecycle"
	"github.com/berth-project/berth/provider/runbook"
)

// showSteps gives each unit that has operations the state that its steps have come to. One whose step has failed, or that
// has been stopped, is down. It reports whether there is any such.
func showSteps(plan *provider.Plan, stored *provider.StoredRunbook) (anyDown bool) {
	if stored == nil || len(stored.Runbook.Nodes) == 0 && plan.Runbook == nil {
		return false
	}
	book := &stored.Runbook
	if plan.Runbook != nil {
		book = runbook.Merge(book, plan.Runbook, func(string) bool { return true })
	}
	units := runbook.NewView(&plan.Model, book, stored.Steps).Units()
	for i := range plan.Units {
		u := &plan.Units[i]
		progress := units[u.Name]
		lifecycle.ShowUnit(u, progress.State, progress.Cause)
		if u.State == provider.Failed || u.State == provider.Releasing {
			u.Down, anyDown = u.Cause, true
		}
	}
	return anyDown
}
