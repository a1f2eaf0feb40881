package provision

import (
	"context"
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/internal/machines"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/lifecycle"
	"github.com/berth-project/berth/provider/source"
)

// editModel changes the run's model as it is now stored, and writes only if that made a difference.
func (r *run) editModel(ctx context.Context, change func(*state.Tx, *provider.Model) error) error {
	return r.DB.Update(ctx, func(tx *state.Tx) error {
		before, revision, err := tx.Model(r.model.Name)
		if err != nil {
			return err
		}
		// A model that was destroyed and made again is another, whatever machines it has.
		if r.model.Owner != "" && r.model.Owner != before.Owner {
			r.jobs = nil
		}
		after := before.Clone()
		if err := change(tx, after); err != nil {
			return err
		}
		r.model = after
		if revision == 0 {
			return nil
		}
		return tx.WriteModelIfChanged(before, after)
	})
}

// createJobs makes a job of each host that there may be work on.
func (r *run) createJobs(ctx context.Context, plan *provider.Plan) error {
	// Hosts that another call has reserved since were not validated, and are not this one's to provision.
	plannedIDs, sourceOf := make(map[string]bool, len(plan.Hosts)), make(map[string]string, len(plan.Hosts))
	for _, h := range plan.Hosts {
		plannedIDs[h.ID], sourceOf[h.Machine] = true, h.Source
	}
	r.model, r.jobs = &plan.Model, nil
	return r.editModel(ctx, func(tx *state.Tx, model *provider.Model) (err error) {
		if r.configs, err = tx.Sources(); err != nil {
			return err
		}
		for i := range model.Hosts {
			h := &model.Hosts[i]
			source, planned := sourceOf[h.Machine]
			if !planned && !plannedIDs[h.ID] || r.request.ReleaseOnly {
				continue
			}
			// A source may have been added since the machine was reserved from a file.
			if planned && !h.Owned {
				h.Source = source
			}
			switch {
			case r.provisions(model, h):
				r.addJob(h, bringUp)
			// A host that was in the model before may be Juju's by now, as it is meant to be.
			case r.hasAPI(h.Source) && (r.added[h.Machine] || lifecycle.Unfinished(&h.Instance)):
				r.addJob(h, checkFree)
			case marksReady(model, h):
				r.addJob(h, checkFree)
			}
		}
		return r.syncJobs(tx, model)
	})
}

func (r *run) addJob(h *provider.Host, goal goal) {
	r.jobs = append(r.jobs, &job{
		host: *h, goal: goal, wasReady: h.State == provider.Ready,
		overdue: h.State == provider.Failed && h.Condition.Reason == provider.ReasonTimedOut,
		told:    provider.Progress{ID: h.ID, Machine: h.Machine, State: h.State},
	})
}

// save records what the jobs have come to, and tells the operator.
func (r *run) save(ctx context.Context) error {
	recheck := slices.ContainsFunc(r.jobs, func(j *job) bool { return j.unsaved && j.movable() })
	err := r.editModel(ctx, func(tx *state.Tx, model *provider.Model) error {
		if err := r.saveReports(tx); err != nil {
			return err
		}
		if err := r.syncJobs(tx, model); err != nil || !recheck {
			return err
		}
		return r.replanUnfit(tx, model)
	})
	if err != nil {
		return err
	}
	for _, j := range r.jobs {
		r.tellNews(j)
	}
	return nil
}

// saveReports puts in the inventory what the sources have just said of the jobs' machines.
func (r *run) saveReports(tx *state.Tx) error {
	reports := map[string]inventory.Machine{}
	var wiped []string
	for _, j := range r.jobs {
		if j.wiped {
			wiped = append(wiped, j.host.Machine)
		}
		if j.unsaved && j.report.Controlled() {
			reports[j.host.Machine] = j.report
		}
		j.unsaved, j.wiped = false, false
	}
	if err := machines.ReplaceReports(tx, reports); err != nil {
		return err
	}
	return machines.ForgetAgents(tx, wiped)
}

// readReports gives each job that lacks one its source's last report on its machine.
func (r *run) readReports(tx *state.Tx) error {
	var names []string
	for _, j := range r.jobs {
		if j.report.Name == "" && inventory.Controls(j.host.Source) {
			names = append(names, j.host.Machine)
		}
	}
	records, err := tx.Records(names)
	for _, j := range r.jobs {
		if record, read := records[j.host.Machine]; read {
			j.report, _ = record.Report(j.host.Source)
		}
	}
	return err
}

// hostKey finds a host by its machine, since an import may give it another id at any time.
type hostKey struct {
	machine string
	former  bool
}

// syncJobs copies the jobs into the model. Others may have changed that: a job
// whose host has left is dropped, and a former host that is to go back gets a job.
func (r *run) syncJobs(tx *state.Tx, model *provider.Model) error {
	jobless := make(map[hostKey]*provider.Host, len(model.Hosts)+len(model.Former))
	for former, hosts := range map[bool][]provider.Host{false: model.Hosts, true: model.Former} {
		for i := range hosts {
			if h := &hosts[i]; lifecycle.Provisionable(&h.Instance) {
				jobless[hostKey{h.Machine, former}] = h
			}
		}
	}
	var kept []*job
	for _, j := range r.jobs {
		key := hostKey{j.host.Machine, j.former}
		if h := jobless[key]; h != nil {
			delete(jobless, key)
			r.syncJob(model, h, j)
			kept = append(kept, j)
		}
	}
	r.jobs = kept
	for _, h := range model.Former {
		if jobless[hostKey{h.Machine, true}] != nil {
			lifecycle.Release(&h.Instance, "")
			r.jobs = append(r.jobs, &job{host: h, former: true, goal: giveBack, named: r.named[h.Machine]})
		}
	}
	model.Former = slices.DeleteFunc(model.Former, func(h provider.Host) bool { return !h.Owned })
	return r.readReports(tx)
}

func (r *run) syncJob(model *provider.Model, h *provider.Host, j *job) {
	if h.State != provider.Ready && j.host.State == provider.Ready && j.status.Phase == source.Running {
		r.started[h.Machine] = true
		r.changes = append(r.changes, provider.Change{Action: provider.ProvisionHost, Name: h.ID, Machine: h.Machine})
	}
	if h.Owned && !j.host.Owned {
		r.recordLetGo(j)
	}
	lifecycle.CopyProgress(&h.Instance, &j.host.Instance)
	h.InstanceID, h.Address, h.SSHUser = j.host.InstanceID, j.host.Address, j.host.SSHUser
	j.host = *h
	if j.goal != checkFree {
		state.EnsureOwner(model)
	}
}
