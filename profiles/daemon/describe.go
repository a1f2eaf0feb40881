package daemon

import (
	"context"
	"fmt"
	"slices"

	"github.com/canonical/lxd/shared/api"

	"github.com/berth-project/berth/inventory"
)

// Describe returns the inventory's description of the server that the client is connected to.
func (d *Daemon) Describe(ctx context.Context) (*inventory.LXD, error) {
	client := d.Client(ctx)
	pools, err := client.GetStoragePoolNames()
	var member *api.ClusterMember
	if err == nil && d.Server.Environment.ServerClustered {
		member, _, err = client.GetClusterMember(d.Server.Environment.ServerName)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read LXD: %w", explain(err))
	}
	rules, err := d.readRules(ctx)
	if err != nil {
		return nil, err
	}
	return Description(d.Server, member, pools, rules), nil
}

// Description is what the inventory keeps of a server. member is nil unless it is in a cluster.
func Description(server *api.Server, member *api.ClusterMember, pools []string, rules *Rules) *inventory.LXD {
	l := &inventory.LXD{
		ID: fmt.Sprintf("%.12s", server.Environment.CertificateFingerprint), Version: server.Environment.ServerVersion,
		Pools: slices.Sorted(slices.Values(pools)), VMs: RunsVMs(server), Restrictions: rules.Restrictions,
	}
	if member != nil {
		// The members of a cluster share one certificate, so the ID needs the name too.
		l.ID += "/" + member.ServerName
		l.Member = member.ServerName
		if member.FailureDomain != "default" { // which LXD shows for a member that has none
			l.FailureDomain = member.FailureDomain
		}
	}
	return l
}

// DescribeImage is what the inventory keeps of an image. It returns nil for nil.
func DescribeImage(image *api.Image) *inventory.Image {
	if image == nil {
		return nil
	}
	described := &inventory.Image{Fingerprint: image.Fingerprint, VM: image.Type == string(api.InstanceTypeVM)}
	for _, alias := range image.Aliases {
		described.Aliases = append(described.Aliases, alias.Name)
	}
	slices.Sort(described.Aliases)
	return described
}
