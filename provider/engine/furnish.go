package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/berth-project/berth/profiles/order"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/source"
)

// furnishHosts is the step after every host is up, for what goes on them. It runs under the model's lock.
func (r *run) furnishHosts(ctx context.Context) error {
	if err := r.keepSources(ctx); err != nil {
		return err
	}
	return r.editModel(ctx, func(s *session, model *provider.Model) error {
		for i := range model.Hosts {
			// A machine that no API controls is running already.
			if h := &model.Hosts[i]; model.Settings.Deployer == provider.DeployerBerth && !controlled(h) && h.State == provider.Reserved {
				h.State = provider.Ready
			}
		}
		return r.orderContainers(s, model)
	})
}

// keepSources repairs the profiles of the hosts that are instances, attaches those that
// they lack, and records what each host's operator should know.
func (r *run) keepSources(ctx context.Context) error {
	var failures []error
	statuses := map[place]order.Status{}
	for _, config := range r.sources {
		if sourceTypes[config.Type].Capacity {
			if err := r.keepSource(ctx, config.Name, statuses); err != nil {
				failures = append(failures, fmt.Errorf("source %s: %w", config.Name, err))
			}
		}
	}
	if len(statuses) == 0 {
		return errors.Join(failures...)
	}
	return errors.Join(append(failures, r.editModel(ctx, func(_ *session, model *provider.Model) error {
		for i := range model.Hosts {
			h := &model.Hosts[i]
			if s, kept := statuses[place{machine: h.Machine}]; kept {
				r.noteStatus("host", h.ID, h.Machine, &h.Instance, &s)
			}
		}
		return nil
	}))...)
}

func (r *run) keepSource(ctx context.Context, name string, statuses map[place]order.Status) error {
	var o order.Order
	var places []place
	var worn [][]string
	addressless := map[string]bool{}
	for i := range r.model.Hosts {
		h := &r.model.Hosts[i]
		if h.Source != name || h.State != provider.Ready && !h.State.WithTool() {
			continue
		}
		want := r.blueprint(r.model).host(h)
		if h.Guest == nil && len(want.Profiles) == 0 {
			continue
		}
		o.Instances, places, worn = append(o.Instances, want), append(places, place{machine: h.Machine}), append(worn, want.Profiles)
		addressless[want.Name] = h.Address == ""
	}
	if len(places) == 0 {
		return nil
	}
	opened, err := r.open(ctx, name)
	if err != nil {
		return err
	}
	o.Profiles = profilesNamed(r.profiles, worn...)
	outcome, err := opened.Driver.(source.Maker).Keep(ctx, o, addressless)
	if err != nil {
		return err
	}
	r.noteProfiles(name, outcome)
	for i, s := range outcome.Instances {
		statuses[places[i]] = s
	}
	return outcome.Err()
}

// noteProfiles adds to the run's changes what was done to the profiles of one source or machine.
func (r *run) noteProfiles(where string, outcome *order.Outcome) {
	for _, p := range outcome.Profiles {
		if p.Change != "" {
			r.changes = append(r.changes, provider.Change{Action: provider.PutProfile, Name: p.Name, Machine: where, Detail: string(p.Change)})
		}
	}
}

// noteStatus records, and tells, where an instance that was made earlier stands.
func (r *run) noteStatus(kind, id, machine string, i *provider.Instance, s *order.Status) {
	showStatus(i, s)
	if s.Change == order.Attached {
		r.changes = append(r.changes, provider.Change{Action: provider.AttachProfiles, Name: id, Machine: machine})
	}
	if s.Error == "" && i.Cause != "" {
		r.notices = append(r.notices, kind+" "+id+": "+i.Cause)
	}
}

func showStatus(i *provider.Instance, s *order.Status) {
	if i.Cause = s.Remark(); s.Address != "" {
		i.Address = s.Address
	}
}
