package lxd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/canonical/lxd/shared/api"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/profiles/daemon"
	"github.com/berth-project/berth/profiles/lxdstate"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/source"
)

// driver is an open source. It serves one run, so it caches the members, its listing and Validate's snapshot.
type driver struct {
	config provider.Source
	daemon *daemon.Daemon
	owners map[string]string // the owning model's mark, by instance name

	mu        sync.Mutex
	validator *daemon.Validator
	members   []api.ClusterMember
	listed    map[string]inventory.Machine // the instances that others made, as of the last List
}

var _ source.InstanceDriver = (*driver)(nil)

func open(ctx context.Context, config provider.Source) (source.Driver, error) {
	d, err := dial(ctx, config)
	if err != nil {
		return nil, err
	}
	return &driver{config: config, daemon: d}, nil
}

// Close has nothing to do: LXD's client keeps no connection open.
func (d *driver) Close() {}

func (d *driver) SetOwners(owners map[string]string) { d.owners = owners }

// member finds a cluster's member by its name in the inventory, which gets a suffix if another machine had it first.
func (d *driver) member(ctx context.Context, rules *daemon.Rules, name string) (found api.ClusterMember, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.members == nil {
		d.members, err = d.daemon.Client(ctx).GetClusterMembers()
		if err != nil {
			return found, fmt.Errorf("cannot list LXD's members: %w", err)
		}
	}
	for _, m := range d.members {
		if strings.HasPrefix(strings.ToLower(name)+".", strings.ToLower(m.ServerName)+".") && len(m.ServerName) > len(found.ServerName) {
			found = m
		}
	}
	if found.ServerName == "" {
		return found, fmt.Errorf("the cluster no longer has a member %s: berth replace moves a host", name)
	}
	if why := unavailableReason(rules, &found); why != "" {
		return found, fmt.Errorf("%s cannot take it, since %s: berth replace moves a host", name, why)
	}
	return found, nil
}

// instanceSpec returns a request's instance with a goal and, in a cluster, the member that is to run it. An
// instance that berth did not create keeps the goal that it came with.
func (d *driver) instanceSpec(ctx context.Context, request source.Request, goal lxdstate.Goal) (lxdstate.InstanceSpec, error) {
	want := request.Instance
	if request.Host.Guest == nil {
		return want, nil
	}
	want.Goal = goal
	want.UserData = request.UserData.Reveal()
	if goal != lxdstate.Make || !d.daemon.Server.Environment.ServerClustered {
		return want, nil
	}
	rules, err := d.daemon.Rules(ctx)
	if err != nil {
		return want, err
	}
	member, err := d.member(ctx, rules, request.Host.Guest.Member)
	want.Member = member.ServerName
	return want, err
}

func (d *driver) Validate(ctx context.Context, request source.Request) error {
	if strings.HasPrefix(request.Host.InstanceID, memberPrefix) {
		return fmt.Errorf("%s is an LXD server, not an instance", request.Host.Machine)
	}
	want, err := d.instanceSpec(ctx, request, lxdstate.Make)
	if err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.validator == nil {
		d.validator, err = d.daemon.NewValidator(ctx)
		if err != nil {
			return err
		}
	}
	return d.validator.Validate(ctx, &want, request.Profiles)
}

func (d *driver) Observe(ctx context.Context, requests []source.Request) ([]source.Status, error) {
	wanted := make([]lxdstate.InstanceSpec, len(requests))
	for i, request := range requests {
		wanted[i] = request.Instance
	}
	statuses, err := d.daemon.Observe(ctx, wanted)
	if err != nil {
		return nil, err
	}
	d.daemon.FindAddresses(ctx, statuses, func(i int) bool {
		return requests[i].Host.State != provider.Ready && requests[i].Host.State != provider.Releasing
	})
	result := make([]source.Status, len(requests))
	for i, request := range requests {
		result[i] = toStatus(request, statuses[i])
		if request.Host.Guest != nil || result[i].Gone || statuses[i].MemberDown {
			continue
		}
		result[i].Machine, err = d.describeMapped(ctx, request.Instance.Name)
		if err != nil {
			return nil, err
		}
	}
	return result, ctx.Err()
}

// describeMapped returns an instance that berth did not create as List shows it, or nil. Its zone, tags and features
// are its member's, so they change when it moves.
func (d *driver) describeMapped(ctx context.Context, name string) (*inventory.Machine, error) {
	d.mu.Lock()
	listed := d.listed
	d.mu.Unlock()
	if listed == nil {
		if _, err := d.List(ctx, func(inventory.Machine) {}); err != nil {
			return nil, err
		}
		return d.describeMapped(ctx, name)
	}
	m, found := listed[name]
	if !found {
		return nil, nil
	}
	m.Outage, m.Unavailable = "", "" // the status is newer
	return &m, nil
}

func toStatus(request source.Request, s lxdstate.InstanceStatus) source.Status {
	status := source.Status{Detail: s.Warning(), InstanceID: s.Name, Address: s.Address, Member: s.Member}
	ours := request.Host.Guest != nil
	switch {
	case s.Phase == lxdstate.Absent:
		status.Outage, status.Detail = inventory.Missing, "LXD has no instance "+s.Name
		if !ours {
			status.Phase, status.Gone = source.Lost, true
		}
	case s.Phase == lxdstate.Foreign:
		status.Phase, status.Member = source.Lost, ""
	case s.Phase == lxdstate.Running:
		status.Phase = source.Running
	case s.MemberDown:
		status.Phase, status.Outage = source.Stuck, inventory.Unreachable
	case s.Phase == lxdstate.Unknown:
		status.Phase, status.Outage = source.Stuck, inventory.Stopped
	case ours:
		status.Phase, status.Outage, status.Detail = source.Held, inventory.Stopped, stoppedReason(s.Name)
	default:
		status.Phase, status.Outage, status.Detail = source.Stuck, inventory.Stopped, stoppedReason(s.Name)+", and berth starts only its own"
	}
	return status
}

func stoppedReason(instance string) string { return "instance " + instance + " is stopped" }

func (d *driver) converge(ctx context.Context, request source.Request, goal lxdstate.Goal) (source.Status, error) {
	want, err := d.instanceSpec(ctx, request, goal)
	if err != nil {
		return source.Status{}, err
	}
	desired := lxdstate.Desired{Instances: []lxdstate.InstanceSpec{want}}
	if goal != lxdstate.Delete {
		desired.Profiles, err = profiles.Find(request.Profiles, want.Profiles...)
		if err != nil {
			return source.Status{}, err
		}
	}
	observed, err := d.daemon.Converge(ctx, desired)
	if err != nil {
		return source.Status{}, err
	}
	s := observed.Instances[0]
	if s.Error != "" && s.Phase != lxdstate.Foreign {
		return source.Status{}, errors.New(s.Error)
	}
	return toStatus(request, s), nil
}

func (d *driver) Acquire(ctx context.Context, request source.Request) (source.Status, error) {
	return d.converge(ctx, request, lxdstate.Make)
}

// Start does not wait for an address, which would delay other starts. Observe does.
func (d *driver) Start(ctx context.Context, request source.Request) (source.Status, error) {
	status, err := d.converge(ctx, request, lxdstate.Run)
	if status.Phase == source.Running {
		status.Phase, status.Detail = source.Starting, "waiting for its address"
	}
	return status, err
}

func (d *driver) Release(ctx context.Context, request source.Request) (source.Status, error) {
	return d.converge(ctx, request, lxdstate.Delete)
}

func (d *driver) Converge(ctx context.Context, desired lxdstate.Desired, needAddress map[string]bool) (*lxdstate.Observed, error) {
	observed, err := d.daemon.Converge(ctx, desired)
	if err != nil {
		return nil, err
	}
	d.daemon.FindAddresses(ctx, observed.Instances, func(i int) bool { return needAddress[desired.Instances[i].Name] })
	return observed, nil
}

// unavailableReason says why a member cannot take instances, or returns "".
func unavailableReason(rules *daemon.Rules, m *api.ClusterMember) string {
	if m.Status != "Online" {
		return "LXD shows it as " + strings.ToLower(cmp.Or(m.Status, "unknown"))
	}
	return exclusionReason(rules, m)
}
