package containers

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/profiles/lxdstate"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/lifecycle"
)

// Report collects what was done in LXD, for the operator.
type Report struct {
	Changes  []provider.Change
	Notices  []string
	Progress []provider.Progress
	Failures []error
	// FailedDeletions are those of the failures that matter to a release.
	FailedDeletions []error
	// NotDeleted are the planned deletions that did not happen, or have not yet.
	NotDeleted []provider.Change
}

// Settle records on a model's containers what the agents have done, and leaves in their tasks only what is to be kept.
// The caller stores the model. The error is the state's; the agents' are in the report.
func Settle(tx *state.Tx, model *provider.Model, tasks map[string]*Task) (Report, error) {
	var report Report
	containers := byMachine(model)
	for _, machine := range slices.Sorted(maps.Keys(tasks)) {
		task := tasks[machine]
		if task.Stage != Done {
			report.addUnfinished(task)
			continue
		}
		report.addDone(task, containers[machine])
		if err := tx.PutAgentTask(machine, task.AgentTask); err != nil {
			return report, err
		}
	}
	return report, nil
}

func (r *Report) addUnfinished(t *Task) {
	var names []string
	for _, spec := range toDelete(t.AgentTask) {
		names = append(names, spec.Name)
		r.addNotDeleted(t, &spec)
	}
	failure := errors.New(t.obstacle() + "; its task stands, and berth status follows it")
	if t.Stage == Failed || t.Creates() {
		r.Failures = append(r.Failures, failure)
	}
	switch {
	case t.Deletes() && t.Stage == Failed:
		r.FailedDeletions = append(r.FailedDeletions, failure)
	case t.Deletes():
		r.Notices = append(r.Notices, "containers are yet to be deleted ("+spelling.Some(names, 3, 3)+"): "+t.obstacle())
	default:
		r.Notices = append(r.Notices, "LXD profiles are not in place yet: "+t.obstacle())
	}
}

func (r *Report) addNotDeleted(t *Task, spec *lxdstate.InstanceSpec) {
	r.NotDeleted = append(r.NotDeleted, provider.Change{Action: provider.DeleteInstance, Name: spec.Description, Machine: t.Machine})
}

func (r *Report) addDone(t *Task, containers []*provider.Container) {
	r.AddProfiles(t.Machine, t.observed)
	failed := map[string]bool{}
	for _, c := range containers {
		if status := t.statusOf(c.InstanceID); status != nil {
			r.addContainer(t, c, status)
			failed[c.InstanceID] = c.State == provider.Failed
		}
	}
	for _, spec := range toDelete(t.AgentTask) {
		r.addDeletion(t, &spec)
	}
	// Nothing is made, started or deleted again unless an operator asks.
	t.Desired.Instances = slices.DeleteFunc(t.Desired.Instances, func(spec lxdstate.InstanceSpec) bool {
		status := t.statusOf(spec.Name)
		return failed[spec.Name] || spec.Goal == lxdstate.Delete && status != nil && status.Error == ""
	})
	for i := range t.Desired.Instances {
		if spec := &t.Desired.Instances[i]; spec.Goal == lxdstate.Run {
			spec.Goal = lxdstate.Keep
		}
	}
	if err := t.observed.Err(); err != nil {
		r.Failures = append(r.Failures, fmt.Errorf("on %s: %w", t.Machine, err))
	}
}

func (r *Report) addContainer(t *Task, c *provider.Container, status *lxdstate.InstanceStatus) {
	was := c.State
	t.update(c)
	if c.State == was {
		r.AddInstance("container", c.ID, t.Machine, &c.Instance, status)
	} else {
		r.Progress = append(r.Progress, provider.Progress{ID: c.ID, State: c.State, Message: lifecycle.Cause(&c.Instance, c.InstanceID)})
	}
	switch {
	case c.State != was && c.State == provider.Ready:
		r.Changes = append(r.Changes, provider.Change{Action: provider.ProvisionContainer, Name: c.ID, Machine: t.Machine})
	case status.Phase == lxdstate.Stopped && status.Error == "":
		r.Failures = append(r.Failures, fmt.Errorf("container %s is down: on %s, lxc start %s brings it up", c.ID, t.Machine, c.InstanceID))
	}
}

func (r *Report) addDeletion(t *Task, spec *lxdstate.InstanceSpec) {
	switch status := t.statusOf(spec.Name); {
	case status == nil || status.Change == lxdstate.Deleted:
		return
	case status.Error != "":
		r.FailedDeletions = append(r.FailedDeletions, fmt.Errorf("on %s: %s", t.Machine, status.Error))
	case status.Phase == lxdstate.Foreign:
		r.Notices = append(r.Notices, fmt.Sprintf("LXD instance %s on %s is not the model's, so berth left it alone", spec.Name, t.Machine))
	default:
		r.Notices = append(r.Notices, fmt.Sprintf("LXD on %s has no instance %s, so there was nothing to delete", t.Machine, spec.Name))
	}
	r.addNotDeleted(t, spec)
}

// AddProfiles adds what was done to the profiles of one source or machine.
func (r *Report) AddProfiles(where string, observed *lxdstate.Observed) {
	for _, p := range observed.Profiles {
		if p.Change != "" {
			r.Changes = append(r.Changes, provider.Change{Action: provider.PutProfile, Name: p.Name, Machine: where, Detail: string(p.Change)})
		}
	}
}

// AddInstance adds any news of the profiles of a host or container that was made earlier. kind is for people.
func (r *Report) AddInstance(kind, id, machine string, i *provider.Instance, status *lxdstate.InstanceStatus) {
	if status.Change == lxdstate.Attached {
		r.Changes = append(r.Changes, provider.Change{Action: provider.AttachProfiles, Name: id, Machine: machine})
	}
	if i.Condition.Reason == provider.ReasonRestartNeeded {
		r.Notices = append(r.Notices, kind+" "+id+": "+lifecycle.Cause(i, status.Name))
	}
}
