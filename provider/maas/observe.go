package maas

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/source"
)

// maxIDs keeps a request's first line within the 4 KB that web servers allow.
const maxIDs = 300

// Observe needs one list while every machine is ours, since only a filter shows agent_name.
func (d *driver) Observe(ctx context.Context, orders []source.Order) ([]source.Sighting, error) {
	var all, missing, doubtful []string
	for _, order := range orders {
		all = append(all, order.Host.InstanceID)
	}
	owner, found, ours := orders[0].Owner, map[string]*Machine{}, map[string]bool{}
	listOurs := func(ids []string) error {
		if owner == "" || len(ids) == 0 {
			return nil
		}
		if len(ids) > maxIDs {
			ids = nil
		}
		return d.list(ctx, Filter{Agent: owner, IDs: ids}, func(m *Machine) { found[m.SystemID], ours[m.SystemID] = m, true })
	}
	// What has not been taken cannot be ours, and what is being released soon loses the name.
	named := slices.ContainsFunc(orders, func(o source.Order) bool { return o.Host.Owned && o.Host.State != provider.Releasing })
	if named {
		if err := listOurs(all); err != nil {
			return nil, err
		}
	}
	missing = slices.DeleteFunc(all, func(id string) bool { return ours[id] })
	for ids := range slices.Chunk(missing, maxIDs) {
		err := d.list(ctx, Filter{IDs: ids}, func(m *Machine) {
			found[m.SystemID] = m
			if ours[m.SystemID] = m.marked(owner); m.Owner != "" && !ours[m.SystemID] {
				doubtful = append(doubtful, m.SystemID)
			}
		})
		if err != nil {
			return nil, err
		}
	}
	// This comes last even if it also came first: an allocation whose answer was lost may have landed between.
	if err := listOurs(doubtful); err != nil {
		return nil, err
	}
	sightings, missed := make([]source.Sighting, len(orders)), false
	for i, order := range orders {
		sightings[i] = d.sight(order, found[order.Host.InstanceID], ours[order.Host.InstanceID])
		missed = missed || order.Host.Owned && sightings[i].Phase == source.Lost
	}
	if missed {
		return sightings, d.sweep(ctx, orders[0])
	}
	return sightings, nil
}

func (m *Machine) marked(owner string) bool {
	return owner != "" && m.Owner != "" && cmp.Or(m.Annotations[ownerKey], m.OwnerData[ownerKey]) == owner
}

// sweep releases the VMs that MAAS before 3.3 composes when the machine asked for has just been taken.
func (d *driver) sweep(ctx context.Context, order source.Order) error {
	wanted := map[string]bool{}
	for _, h := range order.Whole.Holding() {
		wanted[h.InstanceID] = true
	}
	var strays []*Machine
	err := d.list(ctx, Filter{Agent: order.Owner}, func(m *Machine) {
		if !wanted[m.SystemID] && m.Pod != nil && m.Status == StatusAllocated {
			strays = append(strays, m)
		}
	})
	for _, m := range strays {
		err = errors.Join(err, d.dismiss(ctx, m))
	}
	return err
}

var phases = map[Status]source.Phase{
	StatusAllocated: source.Held, StatusDeploying: source.Starting, StatusDeployed: source.Running,
	StatusFailedDeployment: source.Failed, StatusFailedReleasing: source.Failed, StatusFailedDiskErasing: source.Failed,
	StatusReleasing: source.Releasing, StatusDiskErasing: source.Releasing,
}

// sight says where a machine stands. m is nil if MAAS did not list it.
func (d *driver) sight(order source.Order, m *Machine, ours bool) source.Sighting {
	if m == nil {
		return source.Sighting{Phase: source.Lost, Gone: true, Detail: "another user has it, or MAAS no longer does"}
	}
	machine, _ := report(m)
	seen := source.Sighting{Machine: &machine, Address: machine.Address, SSHUser: machine.SSHUser, Detail: "MAAS status " + m.StatusName}
	phase, known := phases[m.Status]
	switch {
	case ours && known, phase == source.Releasing && order.Host.State == provider.Releasing:
		seen.Phase = phase
	case ours:
		seen.Phase = source.Stuck
	case machine.Unavailable == "" && len(d.pools) > 0 && !slices.Contains(d.pools, machine.Pool):
		machine.Unavailable = fmt.Sprintf("it is now in pool %s, which the source leaves out", machine.Pool)
		fallthrough
	case machine.Unavailable != "":
		seen.Phase, seen.Detail = source.Lost, machine.Unavailable
	}
	if seen.Phase.Ours() && m.StatusMessage != "" && m.StatusMessage != m.StatusName {
		seen.Detail += ": " + m.StatusMessage
	}
	seen.Detail = oneLine(seen.Detail)
	return seen
}
