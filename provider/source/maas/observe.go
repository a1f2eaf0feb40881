package maas

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/source"
)

// maxIDs keeps a request's first line within the 4 KB that web servers allow.
const maxIDs = 300

// survey is what MAAS shows of one model's machines. Each map is by system id.
type survey struct {
	*driver
	owner       string
	found       map[string]*Machine
	ours        map[string]bool
	hidden      map[string]bool
	controllers map[string]*Machine
}

// Observe finds out which machines are ours by filtering on agent_name, which MAAS does not show in a machine. If
// all are ours, that one list is all that it reads.
func (d *driver) Observe(ctx context.Context, requests []source.Request) ([]source.Status, error) {
	user, _, err := d.User(ctx)
	if err != nil {
		return nil, err
	}
	s := survey{
		driver: d, owner: requests[0].Owner,
		found: map[string]*Machine{}, ours: map[string]bool{}, hidden: map[string]bool{}, controllers: map[string]*Machine{},
	}
	if err := s.read(ctx, requests); err != nil {
		return nil, err
	}
	s.reinspect(ctx, requests)
	statuses := make([]source.Status, len(requests))
	anyLost := false
	for i := range requests {
		h := &requests[i].Host
		switch id := h.InstanceID; {
		case s.controllers[id] != nil:
			statuses[i] = controllerStatus(&requests[i], s.controllers[id])
		case s.found[id] != nil:
			statuses[i] = d.statusOf(ctx, &requests[i], s.found[id], user, s.ours[id])
		case s.hidden[id]:
			statuses[i] = source.Status{Phase: source.Lost, Hidden: true, Detail: "another user has it"}
		default:
			statuses[i] = source.Status{Phase: source.Lost, Gone: true, Detail: "MAAS no longer has it"}
		}
		anyLost = anyLost || h.Owned && statuses[i].Phase == source.Lost
	}
	if anyLost && !requests[0].ReadOnly {
		return statuses, d.releaseComposedVMs(ctx, requests[0])
	}
	return statuses, nil
}

// read asks the cheap questions first, and each later one only of the machines that are still in doubt.
func (s *survey) read(ctx context.Context, requests []source.Request) error {
	idsWhere := func(wanted func(h *provider.Host, m *Machine) bool) (ids []string) {
		for i := range requests {
			if h := &requests[i].Host; wanted(h, s.found[h.InstanceID]) {
				ids = append(ids, h.InstanceID)
			}
		}
		return ids
	}
	notFound := func(_ *provider.Host, m *Machine) bool { return m == nil }
	inDoubt := func(h *provider.Host, m *Machine) bool {
		return m != nil && m.Owner != "" && !s.ours[m.SystemID] && !awaitsRelease(h, m)
	}
	s.reuseListing(requests)
	if err := s.listByAgent(ctx, idsWhere(func(h *provider.Host, _ *Machine) bool { return h.Owned })); err != nil {
		return err
	}
	for ids := range slices.Chunk(idsWhere(notFound), maxIDs) {
		if err := s.list(ctx, Filter{IDs: ids}, func(m *Machine) { s.found[m.SystemID] = m }); err != nil {
			return err
		}
	}
	if err := s.readEach(ctx, idsWhere(notFound)); err != nil {
		return err
	}
	// Ask again even of those that were asked about above: an allocation whose answer was lost may have taken effect since.
	if err := s.listByAgent(ctx, idsWhere(inDoubt)); err != nil {
		return err
	}
	for _, id := range idsWhere(func(h *provider.Host, m *Machine) bool { return h.Owned && inDoubt(h, m) }) {
		ours, err := s.provedByLog(ctx, s.found[id], s.owner)
		if err != nil {
			return err
		}
		s.ours[id] = ours
	}
	return nil
}

// reuseListing spares a refresh from reading twice the machines that a deploy tool has, which may be most of a fleet.
func (s *survey) reuseListing(requests []source.Request) {
	allocated := s.allocated.Load()
	for i := range requests {
		if h := &requests[i].Host; allocated != nil && requests[i].ReadOnly && h.State.WithTool() && !h.Owned {
			s.found[h.InstanceID] = (*allocated)[h.InstanceID]
		}
	}
}

// listByAgent finds those of some machines whose agent name is the model's mark.
func (s *survey) listByAgent(ctx context.Context, ids []string) error {
	if s.owner == "" || len(ids) == 0 {
		return nil
	}
	if len(ids) > maxIDs {
		ids = nil
	}
	return s.list(ctx, Filter{Agent: s.owner, IDs: ids}, func(m *Machine) {
		s.found[m.SystemID] = m
		// Marking a machine broken while it is rescued or erased drops its owner, and leaves its agent name.
		s.ours[m.SystemID] = m.Owner != ""
	})
}

// readEach finds out whether machines that a list left out are hidden or deleted, or have become controllers.
func (s *survey) readEach(ctx context.Context, ids []string) error {
	machines, failures := make([]Machine, len(ids)), make([]error, len(ids))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrency)
	for i, id := range ids {
		group.Go(func() error {
			failures[i] = s.retry(ctx, func(bool) (err error) {
				machines[i], err = s.api.Machine(ctx, id)
				if hasStatus(err, http.StatusNotFound) {
					machines[i], err = s.api.Node(ctx, id)
				}
				return err
			})
			if hasStatus(failures[i], http.StatusForbidden) || hasStatus(failures[i], http.StatusNotFound) {
				return nil
			}
			return failures[i]
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for i, id := range ids {
		s.hidden[id] = hasStatus(failures[i], http.StatusForbidden)
		switch {
		case failures[i] != nil:
		case machines[i].NodeType != 0:
			s.controllers[id] = &machines[i]
		default:
			s.found[id] = &machines[i]
		}
	}
	return nil
}

// releaseComposedVMs releases the VMs that MAAS before 3.3 composes when the machine asked for has just been taken.
func (d *driver) releaseComposedVMs(ctx context.Context, request source.Request) error {
	wanted := map[string]bool{}
	for _, h := range request.Stored.Holding() {
		wanted[h.InstanceID] = true
	}
	var composed []*Machine
	err := d.list(ctx, Filter{Agent: request.Owner}, func(m *Machine) {
		if !wanted[m.SystemID] && m.Pod != nil && m.Status == StatusAllocated {
			composed = append(composed, m)
		}
	})
	for _, m := range composed {
		err = errors.Join(err, d.releaseUnrequested(ctx, m, request.Owner))
	}
	return err
}

var phases = map[Status]source.Phase{
	StatusAllocated: source.Held, StatusDeploying: source.Starting, StatusDeployed: source.Running,
	StatusFailedDeployment: source.Failed, StatusFailedReleasing: source.Failed, StatusFailedDiskErasing: source.Failed,
	StatusReleasing: source.Releasing, StatusDiskErasing: source.Releasing,
}

// awaitsRelease reports whether a host is only waiting for MAAS to end a release. Waiting needs no proof of whose it is.
func awaitsRelease(h *provider.Host, m *Machine) bool {
	return h.State == provider.Releasing && phases[m.Status] == source.Releasing
}

// onTheWayUp are the statuses that a machine passes through until it runs what was deployed on it.
var onTheWayUp = []Status{StatusReady, StatusAllocated, StatusDeploying, StatusDeployed}

// statusOf returns the status of a host's machine, as the key of a user sees it.
func (d *driver) statusOf(ctx context.Context, request *source.Request, m *Machine, user string, ours bool) source.Status {
	h := &request.Host
	machine, _ := d.toInventory(ctx, m, user)
	if (h.State == provider.Ready || h.State.WithTool()) && !slices.Contains(onTheWayUp, m.Status) {
		machine.Outage = inventory.Broken
	}
	status := source.Status{Machine: &machine, Address: machine.Address, SSHUser: machine.SSHUser, Detail: "MAAS status " + m.StatusName}
	phase, known := phases[m.Status]
	available := machine.ForDeployment(request.Stored != nil && request.Stored.Settings.Ephemeral).Unavailable == ""
	switch {
	case ours && known, awaitsRelease(h, m):
		status.Phase = phase
	case ours:
		status.Phase = source.Stuck
	case available && len(d.pools) > 0 && !slices.Contains(d.pools, machine.Pool):
		machine.Withhold(fmt.Sprintf("it is now in pool %s, which the source leaves out", machine.Pool))
		status.Phase, status.Detail = source.Lost, machine.Unavailable
	case !available:
		status.Phase, status.Detail = source.Lost, machine.Unavailable
	}
	if status.Phase.Ours() && m.StatusMessage != "" && m.StatusMessage != m.StatusName {
		status.Detail += ": " + m.StatusMessage
	}
	// Not even an admin may annotate another's machine, or a locked one.
	if ours && m.Owner == user && !m.Locked {
		status.Annotations = map[string]string{}
		maps.Copy(status.Annotations, m.OwnerData)
		maps.Copy(status.Annotations, m.Annotations)
	}
	if ours && m.manualPower() && (m.Status == StatusDeploying || m.Status == StatusDiskErasing) {
		status.Detail += "; MAAS cannot control its power, so power it on by hand, to boot from the network"
	}
	status.Detail = oneLine(status.Detail)
	return status
}
