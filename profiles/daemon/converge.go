package daemon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/profiles/lxdstate"
)

// Converge brings the project to a desired state. A failure of one profile or instance is reported in its status,
// and does not stop the others. If nothing differs, nothing is written. A profile that was created only for
// instances that then failed is deleted again. Converge does not wait for addresses:
// FindAddresses does.
func (d *Daemon) Converge(ctx context.Context, desired lxdstate.Desired) (*lxdstate.Observed, error) {
	observed := &lxdstate.Observed{
		Profiles:  make([]lxdstate.ProfileStatus, len(desired.Profiles)),
		Instances: make([]lxdstate.InstanceStatus, len(desired.Instances)),
	}
	d.newProfiles.begin()
	defer d.rollBackProfiles(ctx, desired, observed)
	snap, err := d.snapshotWhenIdle(ctx, namesOf(desired.Instances))
	if err != nil {
		return nil, err
	}
	failed := map[string]error{}
	for i := range desired.Profiles {
		p := &desired.Profiles[i]
		change, err := d.ensureProfile(ctx, snap, p, desired.Instances)
		observed.Profiles[i] = lxdstate.ProfileStatus{Name: p.Name, Change: change}
		if err != nil {
			observed.Profiles[i].Error = err.Error()
			failed[p.Name] = err
		}
	}
	var group errgroup.Group
	group.SetLimit(Concurrency)
	for i := range desired.Instances {
		group.Go(func() error {
			want := &desired.Instances[i]
			required, err := profilesOf(want, desired.Profiles, failed)
			status := snap.status(want)
			if err == nil {
				status, err = d.convergeInstance(ctx, snap, want, required)
			}
			if err != nil {
				status.Error = err.Error()
			}
			observed.Instances[i] = status
			return nil
		})
	}
	_ = group.Wait()
	return observed, ctx.Err()
}

// profilesOf returns an instance's profiles, or why it cannot have them.
func profilesOf(want *lxdstate.InstanceSpec, all []profiles.Profile, failed map[string]error) ([]profiles.Profile, error) {
	if want.Goal == lxdstate.Delete {
		return nil, nil
	}
	for _, name := range want.Profiles {
		if failed[name] != nil {
			return nil, failed[name]
		}
	}
	return profiles.Find(all, want.Profiles...)
}

// snapshotWhenIdle reads the project once no operation is running on the named instances. An operation outlives
// the client that started it, so a killed run may have left some.
func (d *Daemon) snapshotWhenIdle(ctx context.Context, names []string) (*snapshot, error) {
	for {
		snap, err := d.readSnapshot(ctx, names...)
		if err != nil || !slices.ContainsFunc(names, func(name string) bool { return snap.busy[name] != nil }) {
			return snap, err
		}
		for _, name := range names {
			if operation := snap.busy[name]; operation != nil {
				// The next snapshot shows the operation's result. If the wait itself failed, sleep to avoid a busy loop.
				if d.wait(ctx, operation) != nil {
					sleep(ctx, 100*time.Millisecond)
				}
			}
		}
	}
}

// convergeInstance brings one instance to its goal. If a step fails and the instance's phase has changed
// meanwhile, another run is working on it too, so it retries from the new phase.
func (d *Daemon) convergeInstance(ctx context.Context, snap *snapshot, want *lxdstate.InstanceSpec, required []profiles.Profile) (lxdstate.InstanceStatus, error) {
	const attempts = 3
	for attempt := 1; ; attempt++ {
		status, err := d.advance(ctx, snap, want, required)
		if err == nil && status.Change != lxdstate.Attached {
			return status, nil
		}
		now, readErr := d.snapshotWhenIdle(ctx, []string{want.Name})
		if readErr != nil {
			status.Phase = lxdstate.Unknown // a request that failed may have been carried out
			return status, errors.Join(err, readErr)
		}
		current := now.status(want)
		if want.Goal == lxdstate.Delete && status.Phase != lxdstate.Absent && current.Phase == lxdstate.Absent {
			current.Change = lxdstate.Deleted // only the answer was lost
			return current, nil
		}
		if err == nil || current.Phase == status.Phase || attempt == attempts {
			current.Change = status.Change
			return current, err
		}
		snap = now
	}
}

// advance makes every change that the snapshot shows to be needed. The status says how far it got.
func (d *Daemon) advance(ctx context.Context, snap *snapshot, want *lxdstate.InstanceSpec, required []profiles.Profile) (lxdstate.InstanceStatus, error) {
	s := snap.status(want)
	switch {
	case want.Goal != lxdstate.Keep && want.Owner == "":
		return s, fmt.Errorf("cannot %s instance %s: it is not berth's", want.Goal, want.Name)
	case want.Goal == lxdstate.Delete && s.Phase.Unmade():
		return lxdstate.InstanceStatus{Name: s.Name, Phase: s.Phase}, nil
	case want.Goal == lxdstate.Delete && !Unreachable(snap.instances[want.Name]):
		if err := d.delete(ctx, want); err != nil {
			return s, err
		}
		return lxdstate.InstanceStatus{Name: s.Name, Phase: lxdstate.Absent, Change: lxdstate.Deleted}, nil
	case s.Error != "":
		return s, nil
	case s.Phase == lxdstate.Absent && want.Goal == lxdstate.Keep:
		return s, fmt.Errorf("LXD has no instance called %s in project %s", want.Name, d.Project)
	case s.Phase == lxdstate.Absent:
		member, err := d.create(ctx, snap, want, required)
		if err != nil {
			return s, err
		}
		s.Phase, s.Change, s.Member = lxdstate.Unstarted, lxdstate.Created, member
	case want.Goal != lxdstate.Keep && halfCreated(snap.instances[want.Name]):
		if err := d.recreate(ctx, want, required); err != nil {
			return s, err
		}
		s.Change = lxdstate.Created
	default:
		attached, err := d.attach(ctx, snap, want, required)
		if err != nil {
			return s, err
		}
		if attached {
			s.Change = lxdstate.Attached
		}
	}
	if want.Goal == lxdstate.Run && s.Phase != lxdstate.Running {
		if err := d.start(ctx, want); err != nil {
			return s, err
		}
		s.Phase = lxdstate.Running
		if s.Change == "" {
			s.Change = lxdstate.Started
		}
	}
	return s, nil
}

// sleep returns early if ctx ends. The next request then reports that.
func sleep(ctx context.Context, duration time.Duration) {
	select {
	case <-time.After(duration):
	case <-ctx.Done():
	}
}
