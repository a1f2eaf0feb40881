package containers

import (
	"cmp"
	"strings"

	"github.com/berth-project/berth/profiles/lxdstate"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/lifecycle"
)

// ShowStatus adds to a model that is to be shown what its agents last said, and why anything has not been made.
func ShowStatus(tx *state.Tx, model *provider.Model) error {
	tasks, err := Tasks(tx, model.Name)
	if err != nil {
		return err
	}
	notApplied := provider.Condition{Reason: provider.ReasonNotApplied}
	containers := byHost(model)
	for i := range model.Hosts {
		h := &model.Hosts[i]
		task := tasks[h.Machine]
		switch {
		case h.Condition != provider.Condition{}:
		case h.Guest != nil && h.State == provider.Reserved:
			lifecycle.SetCondition(&h.Instance, notApplied)
		case task != nil:
			lifecycle.SetCondition(&h.Instance, task.profileCondition())
		}
		for _, c := range containers[h.ID] {
			if task != nil && task.names(c.InstanceID) {
				task.update(c)
			} else if c.State == provider.Reserved && berthMakes(model, c) {
				lifecycle.SetCondition(&c.Instance, notApplied)
			}
			madeByTool := c.State.WithTool() && !c.Owned || nameInTool(c) != ""
			if madeByTool && len(c.Profiles) > 0 {
				showAdopted(task, c)
			}
		}
	}
	return nil
}

// showAdopted puts on a container that a deploy tool makes whether its profiles are in place.
func showAdopted(t *Task, c *provider.Container) {
	// That its agent has just found it gone says more.
	gone := c.Condition.Reason == provider.ReasonStopped && t != nil && t.statusOf(c.InstanceID) != nil
	if !gone {
		lifecycle.SetCondition(&c.Instance, adoptedCondition(t, c))
	}
}

// profileCondition says why a host's profiles are not in place, if they are not.
func (t *Task) profileCondition() provider.Condition {
	if len(t.Desired.Profiles) == 0 || t.Stage == Working {
		return provider.Condition{}
	}
	if t.Stage != Done {
		return provider.Condition{Reason: provider.ReasonAwaitingAgent, Detail: "its LXD profiles wait: " + t.obstacle()}
	}
	if failures := (&lxdstate.Observed{Profiles: t.observed.Profiles}).Failures(); len(failures) > 0 {
		return provider.Condition{Reason: provider.ReasonError, Detail: strings.Join(failures, "; ")}
	}
	return provider.Condition{}
}

// update puts on a container what its agent has said.
func (t *Task) update(c *provider.Container) {
	status := t.statusOf(c.InstanceID)
	if status == nil {
		if c.State == provider.Deploying || t.Stage != Sent && t.Stage != Working {
			lifecycle.SetCondition(&c.Instance, t.waitCondition())
		}
		return
	}
	ApplyStatus(&c.Instance, status)
	switch {
	case c.Owned && c.State == provider.Deploying && status.Phase == lxdstate.Running && status.Error == "":
		lifecycle.Run(&c.Instance)
		lifecycle.SetCondition(&c.Instance, conditionOf(status))
	case c.Owned && lifecycle.Provisionable(&c.Instance) && (c.State == provider.Deploying || status.Phase.Unmade()):
		lifecycle.Fail(&c.Instance, conditionOf(status))
		c.Address = ""
		if status.Phase.Unmade() {
			lifecycle.Disown(&c.Instance)
		}
	case c.State != provider.Failed && (status.Phase.Unmade() || status.Phase == lxdstate.Unknown):
		lifecycle.SetCondition(&c.Instance, provider.Condition{Reason: provider.ReasonStopped, Detail: status.Error})
	}
}

// RecordLosses records which of the containers that berth made are no longer there, by what their agents last said.
// It leaves the tasks to the run that may be waiting for them. The caller stores the model.
func RecordLosses(tx *state.Tx, model *provider.Model) error {
	tasks, err := Tasks(tx, model.Name)
	containers := byMachine(model)
	for machine, task := range tasks {
		for _, c := range containers[machine] {
			if status := task.statusOf(c.InstanceID); c.State == provider.Ready && status != nil && status.Phase.Unmade() {
				task.update(c)
			}
		}
	}
	return err
}

func (t *Task) waitCondition() provider.Condition {
	if t.Stage == Done {
		return provider.Condition{}
	}
	return provider.Condition{Reason: provider.ReasonAwaitingAgent, Detail: t.obstacle()}
}

// ApplyStatus records on a host or container where its instance stands.
func ApplyStatus(i *provider.Instance, status *lxdstate.InstanceStatus) {
	lifecycle.SetCondition(i, conditionOf(status))
	i.Address = cmp.Or(status.Address, i.Address)
}

// conditionOf is what the operator should know of an instance, if anything.
func conditionOf(status *lxdstate.InstanceStatus) provider.Condition {
	switch {
	case status.Error != "":
		return provider.Condition{Reason: provider.ReasonError, Detail: status.Error}
	case status.Phase == lxdstate.Stopped:
		return provider.Condition{Reason: provider.ReasonStopped}
	case len(status.Restart) > 0:
		return provider.Condition{Reason: provider.ReasonRestartNeeded, Detail: strings.Join(status.Restart, ", ")}
	}
	return provider.Condition{}
}
