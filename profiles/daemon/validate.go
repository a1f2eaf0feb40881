package daemon

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/canonical/lxd/shared/api"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/profiles/lxdstate"
)

// Validator checks instance specs against one snapshot of a project, and changes nothing.
type Validator struct {
	daemon   *Daemon
	snapshot *snapshot
	quotas   []inventory.Quota
	fault    error // why the project takes no new instance
	// admitted holds the new instances that have passed, by name. They share the quotas with the next.
	admitted map[string]inventory.InstanceLimits
}

// NewValidator takes the snapshot.
func (d *Daemon) NewValidator(ctx context.Context) (*Validator, error) {
	snap, err := d.readSnapshot(ctx)
	if err != nil {
		return nil, err
	}
	rules, err := d.Rules(ctx)
	if err != nil {
		return nil, err
	}
	var all []api.Profile
	for _, name := range slices.Sorted(maps.Keys(snap.profiles)) {
		all = append(all, *snap.profiles[name])
	}
	quotas, err := d.Quotas(ctx)
	if err != nil {
		return nil, err
	}
	return &Validator{daemon: d, snapshot: snap, quotas: quotas, fault: rules.CheckProfiles(all), admitted: map[string]inventory.InstanceLimits{}}, nil
}

// Validate returns every reason why Converge would refuse an instance or its profiles, which it looks up in all.
func (v *Validator) Validate(ctx context.Context, want *lxdstate.InstanceSpec, all []profiles.Profile) error {
	required, err := profiles.Find(all, want.Profiles...)
	errs := []error{err}
	for i := range required {
		errs = append(errs, checkOverwrite(v.snapshot.profiles[required[i].Name], &required[i], nil), v.daemon.checkProfile(ctx, &required[i]))
	}
	switch s := v.snapshot.status(want); {
	case s.Error != "":
		errs = append(errs, errors.New(s.Error))
	case s.Phase == lxdstate.Absent && want.Goal != lxdstate.Keep:
		errs = append(errs, v.fault, v.admit(ctx, want, required))
	}
	return errors.Join(errs...)
}

// admit checks that a new instance could be created, as well as those before it.
func (v *Validator) admit(ctx context.Context, want *lxdstate.InstanceSpec, required []profiles.Profile) error {
	post, err := v.daemon.createRequest(ctx, v.snapshot, want, required)
	if err != nil || len(v.quotas) == 0 {
		return err
	}
	v.admitted[want.Name] = v.snapshot.limitsOfNew(&post, required)
	err = v.daemon.checkQuotas(v.quotas, slices.Collect(maps.Values(v.admitted))...)
	if err != nil {
		delete(v.admitted, want.Name)
	}
	return err
}
