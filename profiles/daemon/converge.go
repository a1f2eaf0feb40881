package daemon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/profiles/order"
)

// Converge carries out an order. What fails for one profile or instance is in
// the outcome, and holds up no other. If all is as ordered, nothing is written.
// It does not wait for addresses: FindAddresses does that.
func (d *Daemon) Converge(ctx context.Context, o order.Order) (*order.Outcome, error) {
	v, err := d.settled(ctx, namesOf(o.Instances))
	if err != nil {
		return nil, err
	}
	outcome := &order.Outcome{Profiles: make([]order.ProfileStatus, len(o.Profiles)), Instances: make([]order.Status, len(o.Instances))}
	failed := map[string]error{}
	for i := range o.Profiles {
		p := &o.Profiles[i]
		outcome.Profiles[i].Name = p.Name
		if outcome.Profiles[i].Change, err = d.keepProfile(ctx, v, p, o.Instances); err != nil {
			outcome.Profiles[i].Error, failed[p.Name] = err.Error(), err
		}
	}
	var group errgroup.Group
	group.SetLimit(AtOnce)
	for i := range o.Instances {
		group.Go(func() error {
			want := &o.Instances[i]
			own, err := profilesOf(want, o.Profiles, failed)
			status := v.status(want)
			if err == nil {
				status, err = d.reach(ctx, v, want, own)
			}
			if err != nil {
				status.Error = err.Error()
			}
			outcome.Instances[i] = status
			return nil
		})
	}
	_ = group.Wait()
	return outcome, ctx.Err()
}

// profilesOf returns an instance's profiles, or why it cannot have them.
func profilesOf(want *order.Instance, all []profiles.Profile, failed map[string]error) ([]profiles.Profile, error) {
	if want.Goal == order.Delete {
		return nil, nil
	}
	for _, name := range want.Profiles {
		if failed[name] != nil {
			return nil, failed[name]
		}
	}
	return profiles.Find(all, want.Profiles...)
}

// settled looks at the project once LXD has finished with some instances. An
// operation outlives the client that asked for it, so a killed run may have left some.
func (d *Daemon) settled(ctx context.Context, names []string) (*view, error) {
	for {
		v, err := d.look(ctx, names...)
		if err != nil || !slices.ContainsFunc(names, func(name string) bool { return v.busy[name] != nil }) {
			return v, err
		}
		for _, name := range names {
			if operation := v.busy[name]; operation != nil {
				// The next look shows what came of it. The pause is for one that cannot be waited for.
				if d.wait(ctx, operation) != nil {
					pause(ctx, 100*time.Millisecond)
				}
			}
		}
	}
}

// reach brings one instance to its goal. If a step fails and the instance has
// moved on meanwhile, another run is at work too, and it goes on from there.
func (d *Daemon) reach(ctx context.Context, v *view, want *order.Instance, own []profiles.Profile) (order.Status, error) {
	const attempts = 3
	for attempt := 1; ; attempt++ {
		status, err := d.step(ctx, v, want, own)
		if err == nil && status.Change != order.Attached {
			return status, nil
		}
		now, lookErr := d.settled(ctx, []string{want.Name})
		if lookErr != nil {
			return status, errors.Join(err, lookErr)
		}
		seen := now.status(want)
		if err == nil || seen.State == status.State || attempt == attempts {
			seen.Change = status.Change
			return seen, err
		}
		v = now
	}
}

// step does all that a view shows to be missing. The status says how far it came.
func (d *Daemon) step(ctx context.Context, v *view, want *order.Instance, own []profiles.Profile) (order.Status, error) {
	s := v.status(want)
	switch {
	case want.Goal != order.Keep && want.Owner == "":
		return s, fmt.Errorf("cannot %s instance %s: it is not berth's", want.Goal, want.Name)
	case want.Goal == order.Delete && (s.State == order.Absent || s.State == order.Foreign):
		return order.Status{Name: s.Name, State: s.State}, nil
	case want.Goal == order.Delete && !Unreachable(v.instances[want.Name]):
		if err := d.delete(ctx, v.instances[want.Name]); err != nil {
			return s, err
		}
		return order.Status{Name: s.Name, State: order.Absent, Change: order.Deleted}, nil
	case s.Error != "":
		return s, nil
	case s.State == order.Absent && want.Goal == order.Keep:
		return s, fmt.Errorf("LXD has no instance called %s in project %s", want.Name, d.Project)
	case s.State == order.Absent:
		if err := d.create(ctx, v, want, own); err != nil {
			return s, err
		}
		s.State, s.Change = order.Unstarted, order.Created
	default:
		attached, err := d.attach(ctx, v, want, own)
		if err != nil {
			return s, err
		}
		if attached {
			s.Change = order.Attached
		}
	}
	if want.Goal == order.Run && s.State != order.Running {
		if err := d.start(ctx, want.Name, v.instances[want.Name]); err != nil {
			return s, err
		}
		if s.State = order.Running; s.Change == "" {
			s.Change = order.Started
		}
	}
	return s, nil
}

// pause waits, unless ctx ends first: the next request then reports that.
func pause(ctx context.Context, length time.Duration) {
	select {
	case <-time.After(length):
	case <-ctx.Done():
	}
}
