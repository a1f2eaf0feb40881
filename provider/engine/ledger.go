package engine

import (
	"context"
	"crypto/rand"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/source"
)

// place is a host, known by its machine, since an import may give it another id at any time.
type place struct {
	machine string
	former  bool
}

func (t *task) place() place { return place{t.host.Machine, t.former} }

// editModel changes the run's model as it now is, and writes only if that made a difference.
func (r *run) editModel(ctx context.Context, change func(*session, *provider.Model) error) error {
	return r.engine.update(ctx, func(s *session) error {
		before, revision, err := s.model(r.model.Name)
		if err != nil {
			return err
		}
		// A model that was destroyed and made again is another, whatever machines it has.
		if r.model.Owner != "" && r.model.Owner != before.Owner {
			r.tasks = nil
		}
		after := before.Clone()
		if err := change(s, after); err != nil {
			return err
		}
		if r.model = after; revision == 0 || reflect.DeepEqual(before, after) {
			return nil
		}
		return s.writeModel(before, after)
	})
}

// begin makes a task of each host that there may be work on.
func (r *run) begin(ctx context.Context, plan *provider.Plan) error {
	added := map[string]bool{}
	for _, c := range plan.Changes {
		added[c.Machine] = added[c.Machine] || c.Action == provider.AddHost
	}
	// Hosts that another call has reserved since were not vetted, and are not this one's to provision.
	ids, sources := make(map[string]bool, len(plan.Hosts)), make(map[string]string, len(plan.Hosts))
	for _, h := range plan.Hosts {
		ids[h.ID], sources[h.Machine] = true, h.Source
	}
	r.model, r.tasks = &plan.Model, nil
	return r.editModel(ctx, func(s *session, model *provider.Model) (err error) {
		if r.sources, err = s.sources(); err != nil {
			return err
		}
		for i := range model.Hosts {
			h := &model.Hosts[i]
			source, planned := sources[h.Machine]
			if !planned && !ids[h.ID] || r.request.ReleaseOnly {
				continue
			}
			// A source may have been added since the machine was reserved from a file.
			if planned && !h.Owned {
				h.Source = source
			}
			switch _, reachable := findSource(r.sources, h.Source); {
			case r.provisions(model, h):
				r.addTask(&task{host: *h})
			// A host that was in the model before may be Juju's by now, as it is meant to be.
			// One with a cause is left from a check that did not pass.
			case reachable && (added[h.Machine] || h.Cause != ""):
				r.addTask(&task{host: *h, forJuju: true})
			}
		}
		r.reconcile(model)
		return nil
	})
}

func ensureOwner(model *provider.Model) {
	if model.Owner == "" {
		model.Owner = fmt.Sprintf("berth-%.64s-%s", model.Name, strings.ToLower(rand.Text()))
	}
}

func (r *run) addTask(t *task) {
	t.told = provider.Progress{ID: t.host.ID, Machine: t.host.Machine, State: t.host.State}
	r.tasks = append(r.tasks, t)
}

// save records what the tasks have come to, and tells the operator.
func (r *run) save(ctx context.Context) error {
	fresh := slices.ContainsFunc(r.tasks, func(t *task) bool { return t.unsaved && t.unstarted() })
	err := r.editModel(ctx, func(s *session, model *provider.Model) error {
		if err := r.saveReports(s); err != nil {
			return err
		}
		if r.reconcile(model); !fresh {
			return nil
		}
		return r.findMisfits(s, model)
	})
	for i := 0; err == nil && i < len(r.tasks); i++ {
		r.report(r.tasks[i])
	}
	return err
}

// saveReports puts in the inventory what the sources have just said of the tasks' machines.
func (r *run) saveReports(s *session) error {
	edits := map[string]edit{}
	var wiped []string
	for _, t := range r.tasks {
		if t.wiped {
			wiped, t.wiped = append(wiped, t.host.Machine), false
		}
		switch seen := t.seen; {
		case !t.unsaved:
		case seen.Gone:
			edits[t.host.Machine] = markGone(t.host.Source)
		case seen.Machine != nil && inventory.Validate([]inventory.Machine{*seen.Machine}) == nil:
			edits[t.host.Machine] = changeReport(t.host.Source, func(m *inventory.Machine) {
				*m = *seen.Machine
				if m.Name, m.Source = t.host.Machine, t.host.Source; seen.Phase.Ours() {
					m.Unavailable = ""
				}
			})
		}
		t.unsaved = false
	}
	if _, err := s.editReports(edits); err != nil {
		return err
	}
	return s.forgetAgents(wiped)
}

// reconcile copies the tasks into the model. Others may have changed that: a task
// whose host has left is dropped, and a host that is to go back gets a task.
func (r *run) reconcile(model *provider.Model) {
	hosts := make(map[place]*provider.Host, len(model.Hosts)+len(model.Former))
	for former, list := range map[bool][]provider.Host{false: model.Hosts, true: model.Former} {
		for i := range list {
			if h := &list[i]; slices.Contains(provisionable, h.State) {
				hosts[place{h.Machine, former}] = h
			}
		}
	}
	r.tasks = slices.DeleteFunc(r.tasks, func(t *task) bool {
		h := hosts[t.place()]
		if delete(hosts, t.place()); h == nil {
			return true
		}
		if h.State != provider.Ready && t.host.State == provider.Ready && t.seen.Phase == source.Running {
			r.changes = append(r.changes, provider.Change{Action: provider.ProvisionHost, Name: h.ID, Machine: h.Machine})
		}
		now := t.host.Instance
		h.State, h.Cause, h.Owned, h.InstanceID, h.Address, h.SSHUser = now.State, now.Cause, now.Owned, now.InstanceID, now.Address, now.SSHUser
		if t.host = *h; !t.forJuju {
			ensureOwner(model)
		}
		return false
	})
	for _, h := range model.Former {
		if hosts[place{h.Machine, true}] != nil {
			h.State, h.Cause = provider.Releasing, underWay
			r.tasks = append(r.tasks, &task{host: h, former: true, leaving: true})
		}
	}
	model.Former = slices.DeleteFunc(model.Former, func(h provider.Host) bool { return !h.Owned })
}
