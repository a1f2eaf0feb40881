package lxd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/canonical/lxd/shared/api"

	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/profiles/daemon"
	"github.com/berth-project/berth/profiles/order"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/source"
)

// driver is an open source. It serves one run, and reads what Vet needs only once.
type driver struct {
	config provider.Source
	daemon *daemon.Daemon
	owners map[string]string // by instance

	reading sync.Mutex
	vetter  *daemon.Vetter
	cluster []api.ClusterMember
}

var _ source.Maker = (*driver)(nil)

func open(ctx context.Context, config provider.Source) (source.Driver, error) {
	d, err := reach(ctx, config)
	if err != nil {
		return nil, err
	}
	return &driver{config: config, daemon: d}, nil
}

// Close has nothing to do: LXD's client keeps no connection open.
func (d *driver) Close() {}

func (d *driver) Recognize(owners map[string]string) { d.owners = owners }

// member finds a cluster's member by its name in the inventory, which gets a suffix if another machine had it first.
func (d *driver) member(ctx context.Context, name string) (found api.ClusterMember, err error) {
	d.reading.Lock()
	defer d.reading.Unlock()
	if d.cluster == nil {
		if d.cluster, err = d.daemon.Client(ctx).GetClusterMembers(); err != nil {
			return found, fmt.Errorf("cannot list LXD's members: %w", err)
		}
	}
	for _, m := range d.cluster {
		if strings.HasPrefix(strings.ToLower(name)+".", strings.ToLower(m.ServerName)+".") && len(m.ServerName) > len(found.ServerName) {
			found = m
		}
	}
	if found.ServerName == "" {
		return found, fmt.Errorf("the cluster no longer has a member %s: berth replace moves a host", name)
	}
	if why := unavailable(&found); why != "" {
		return found, fmt.Errorf("%s cannot take it, since %s: berth replace moves a host", name, why)
	}
	return found, nil
}

// aimed returns the instance of an order, with a goal and, in a cluster, the member that is to run it.
func (d *driver) aimed(ctx context.Context, o source.Order, goal order.Goal) (order.Instance, error) {
	want := o.Instance
	if o.Host.Guest == nil {
		return want, nil
	}
	if want.Goal, want.UserData = goal, o.UserData.Reveal(); goal != order.Make || !d.daemon.Server.Environment.ServerClustered {
		return want, nil
	}
	member, err := d.member(ctx, o.Host.Guest.Member)
	want.Member = member.ServerName
	return want, err
}

func (d *driver) Vet(ctx context.Context, o source.Order) error {
	if strings.HasPrefix(o.Host.InstanceID, memberPrefix) {
		return fmt.Errorf("%s is an LXD server, not an instance", o.Host.Machine)
	}
	want, err := d.aimed(ctx, o, order.Make)
	if err != nil {
		return err
	}
	d.reading.Lock()
	defer d.reading.Unlock()
	if d.vetter == nil {
		if d.vetter, err = d.daemon.Vetter(ctx); err != nil {
			return err
		}
	}
	return d.vetter.Vet(ctx, &want, o.Profiles)
}

func (d *driver) Observe(ctx context.Context, orders []source.Order) ([]source.Sighting, error) {
	wanted := make([]order.Instance, len(orders))
	for i, o := range orders {
		wanted[i] = o.Instance
	}
	statuses, err := d.daemon.Observe(ctx, wanted)
	if err != nil {
		return nil, err
	}
	d.daemon.FindAddresses(ctx, statuses, func(i int) bool {
		return orders[i].Host.State != provider.Ready && orders[i].Host.State != provider.Releasing
	})
	sightings := make([]source.Sighting, len(orders))
	for i, o := range orders {
		sightings[i] = sighting(o, statuses[i])
	}
	return sightings, ctx.Err()
}

func sighting(o source.Order, s order.Status) source.Sighting {
	seen, ours := source.Sighting{Detail: s.Remark(), InstanceID: s.Name, Address: s.Address}, o.Host.Guest != nil
	switch {
	case s.State == order.Absent:
		if seen.Detail = "LXD has no instance " + s.Name; !ours {
			seen.Phase, seen.Gone = source.Lost, true
		}
	case s.State == order.Foreign:
		seen.Phase = source.Lost
	case s.State == order.Running:
		seen.Phase = source.Running
	case s.State == order.Unknown:
		seen.Phase = source.Stuck
	case ours:
		seen.Phase = source.Held
	default:
		seen.Phase, seen.Detail = source.Stuck, "instance "+s.Name+" is stopped, and berth starts only its own"
	}
	return seen
}

func (d *driver) converge(ctx context.Context, o source.Order, goal order.Goal) (source.Sighting, error) {
	want, err := d.aimed(ctx, o, goal)
	if err != nil {
		return source.Sighting{}, err
	}
	one := order.Order{Instances: []order.Instance{want}}
	if goal != order.Delete {
		if one.Profiles, err = profiles.Find(o.Profiles, want.Profiles...); err != nil {
			return source.Sighting{}, err
		}
	}
	outcome, err := d.daemon.Converge(ctx, one)
	if err != nil {
		return source.Sighting{}, err
	}
	s := outcome.Instances[0]
	if s.Error != "" && s.State != order.Foreign {
		return source.Sighting{}, errors.New(s.Error)
	}
	return sighting(o, s), nil
}

func (d *driver) Acquire(ctx context.Context, o source.Order) (source.Sighting, error) {
	return d.converge(ctx, o, order.Make)
}

// Start leaves the wait for an address to Observe, so that it holds up no other start.
func (d *driver) Start(ctx context.Context, o source.Order) (source.Sighting, error) {
	seen, err := d.converge(ctx, o, order.Run)
	if seen.Phase == source.Running {
		seen.Phase, seen.Detail = source.Starting, "waiting for its address"
	}
	return seen, err
}

func (d *driver) Release(ctx context.Context, o source.Order) (source.Sighting, error) {
	return d.converge(ctx, o, order.Delete)
}

func (d *driver) Keep(ctx context.Context, o order.Order, addressless map[string]bool) (*order.Outcome, error) {
	outcome, err := d.daemon.Converge(ctx, o)
	if err != nil {
		return nil, err
	}
	d.daemon.FindAddresses(ctx, outcome.Instances, func(i int) bool { return addressless[o.Instances[i].Name] })
	return outcome, nil
}

// unavailable says why a member takes no instances, if it takes none.
func unavailable(m *api.ClusterMember) string {
	switch {
	case m.Status != "Online":
		return "LXD shows it as " + strings.ToLower(cmp.Or(m.Status, "unknown"))
	case m.Config["scheduler.instance"] == "manual":
		return "its scheduler.instance is manual"
	}
	return ""
}
