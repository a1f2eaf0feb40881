package lxd

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/profiles/daemon"
)

// describeProject leaves berth's own instances out of the use of the project's quotas, since the inventory counts them.
func (d *driver) describeProject(ctx context.Context, servers []*server, all []api.Profile) (*inventory.Project, error) {
	project, err := d.daemon.DescribeProject(ctx, all)
	if err != nil {
		return nil, err
	}
	for i := range project.Quotas {
		q := &project.Quotas[i]
		for _, s := range servers {
			for _, instance := range s.instances {
				if d.ours(instance) {
					q.Used -= daemon.Limits(api.InstanceType(instance.Type), instance.ExpandedConfig, instance.ExpandedDevices).Of(q)
				}
			}
		}
		q.Used = max(0, q.Used)
	}
	return project, nil
}

// dropForbidden leaves out the members that the project may not use, so that their zones do not count in a spread.
// One that still has instances of the project stays, for their sake.
func (d *driver) dropForbidden(rules *daemon.Rules, servers []*server) (kept []*server, notices []string) {
	var dropped []string
	for _, s := range servers {
		if s.member == nil || rules.AllowsMember(s.member) || slices.ContainsFunc(s.instances, d.inProject) {
			kept = append(kept, s)
		} else {
			dropped = append(dropped, s.member.ServerName)
		}
	}
	if dropped != nil {
		notices = []string{fmt.Sprintf("source %s leaves out %s: the restricted.cluster.groups of LXD's project %s do not allow it",
			d.config.Name, strings.Join(dropped, ", "), d.daemon.Project)}
	}
	return kept, notices
}

// leaveChoiceToLXD makes the members promise only what holds on whichever of them LXD chooses.
func (d *driver) leaveChoiceToLXD(servers []*server) (notices []string) {
	var zones []string
	for _, s := range servers {
		// One that is offline or evacuated may be back before an instance is created.
		if !s.excluded {
			zones = append(zones, s.machine.Zone)
		}
	}
	zones = slices.Compact(zones)
	for _, s := range servers {
		if len(zones) != 1 || s.machine.Zone != zones[0] {
			s.machine.Zone = ""
		}
	}
	if len(zones) < 2 {
		return nil
	}
	return []string{fmt.Sprintf("source %s has no zones, since LXD chooses each instance's member: "+
		"an administrator can run lxc project set %s restricted.cluster.target=allow", d.config.Name, d.daemon.Project)}
}

// exclusionReason says why a member's or the project's configuration keeps berth's instances off it, or returns "".
func exclusionReason(rules *daemon.Rules, m *api.ClusterMember) string {
	switch scheduler := m.Config["scheduler.instance"]; {
	case !rules.AllowsMember(m):
		return "it is in none of the project's restricted.cluster.groups"
	case scheduler == "manual":
		return "its scheduler.instance is manual"
	case scheduler == "group" && rules.ChoosesMember:
		return "its scheduler.instance is group, and the project's restricted.cluster.target lets berth name none"
	}
	return ""
}
