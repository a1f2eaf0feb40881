package provision

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/health"
	"github.com/berth-project/berth/provider/internal/containers"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/lifecycle"
)

// How long a run waits for an agent. Its task stands after that, and berth status follows it.
const (
	answerTimeout = 30 * time.Second
	joinTimeout   = 10 * time.Minute // on a host that this run has started
	workTimeout   = 35 * time.Minute
)

// marksReady reports whether a host needs only to be found fit: a machine that no API controls is running already.
func marksReady(model *provider.Model, h *provider.Host) bool {
	return model.Settings.Deployer == provider.DeployerBerth && !inventory.Controls(h.Source) && (h.State == provider.Reserved || h.State == provider.Failed)
}

// assignTasks is the step after every host is up: it tells their agents what goes on them.
func (r *run) assignTasks(ctx context.Context) error {
	return r.editModel(ctx, func(tx *state.Tx, model *provider.Model) error {
		fleet, err := tx.Inventory()
		if err != nil {
			return err
		}
		lost := func(h *provider.Host) bool { return health.Lookup(fleet.Machine).Of(model, h).Lost() }
		for i := range model.Hosts {
			if h := &model.Hosts[i]; marksReady(model, h) && h.State == provider.Reserved && !lost(h) {
				lifecycle.Run(&h.Instance)
			}
		}
		return containers.Assign(tx, model, r.profiles, r.request.SSHKeys, lost)
	})
}

// awaitAgents waits until the model's agents have done what they can, and records that.
func (r *run) awaitAgents(ctx context.Context, model string) error {
	began, told := time.Now(), 0
	for pause := firstPoll; ; pause = min(pause*5/4, time.Second) {
		tasks, err := state.Read(ctx, r.DB, func(tx *state.Tx) (map[string]*containers.Task, error) { return r.tasks(tx, model) })
		if err != nil || len(tasks) == 0 {
			return err
		}
		awaited := 0
		for _, task := range tasks {
			if time.Since(began) < r.timeout(task) {
				awaited++
			}
		}
		if awaited == 0 {
			return r.settleTasks(ctx, model)
		}
		if awaited != told {
			told = awaited
			r.tell(provider.Progress{Message: fmt.Sprintf("waiting for the agents of %d of %d hosts", awaited, len(tasks))})
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

// tasks returns those that the run waits for. One that only releases waits only for deletions.
func (r *run) tasks(tx *state.Tx, model string) (map[string]*containers.Task, error) {
	tasks, err := containers.Tasks(tx, model)
	maps.DeleteFunc(tasks, func(_ string, t *containers.Task) bool { return r.request.ReleaseOnly && !t.Deletes() })
	return tasks, err
}

// timeout is how long a task is worth waiting for, at its present stage.
func (r *run) timeout(t *containers.Task) time.Duration {
	booting := t.Stage == containers.NoAgent || t.Stage == containers.NoLXD || t.Stage == containers.Sent
	switch {
	case t.Stage == containers.Working:
		return workTimeout
	case booting && r.started[t.Machine] && t.Creates():
		return joinTimeout
	case t.Stage == containers.Sent:
		return answerTimeout
	}
	return 0
}

func (r *run) settleTasks(ctx context.Context, name string) error {
	var report containers.Report
	r.model = &provider.Model{Name: name}
	err := r.editModel(ctx, func(tx *state.Tx, model *provider.Model) error {
		tasks, err := r.tasks(tx, name)
		if err == nil {
			report, err = containers.Settle(tx, model, tasks)
		}
		return err
	})
	r.addReport(report)
	r.notDeleted = report.NotDeleted
	if r.request.ReleaseOnly {
		return errors.Join(append(report.FailedDeletions, err)...)
	}
	return errors.Join(append(report.Failures, err)...)
}

// undone reports whether a planned change is a deletion that the agent did not carry out.
func (r *run) undone(c provider.Change) bool {
	c.Detail = ""
	return slices.Contains(r.notDeleted, c)
}
