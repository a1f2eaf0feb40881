package daemon

import (
	"context"
	"fmt"
	"slices"

	"github.com/canonical/lxd/shared/api"

	"github.com/berth-project/berth/inventory"
)

// Describe says what the server that answers is.
func (d *Daemon) Describe(ctx context.Context) (*inventory.LXD, error) {
	client := d.Client(ctx)
	pools, err := client.GetStoragePoolNames()
	var member *api.ClusterMember
	if err == nil && d.Server.Environment.ServerClustered {
		member, _, err = client.GetClusterMember(d.Server.Environment.ServerName)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read LXD: %w", cause(err))
	}
	return Description(d.Server, member, pools), nil
}

// Description is what the inventory keeps of a server. member is nil unless it is in a cluster.
func Description(server *api.Server, member *api.ClusterMember, pools []string) *inventory.LXD {
	l := &inventory.LXD{
		ID: fmt.Sprintf("%.12s", server.Environment.CertificateFingerprint), Version: server.Environment.ServerVersion,
		Pools: slices.Sorted(slices.Values(pools)), VMs: RunsVMs(server),
	}
	if member != nil {
		// The members of a cluster share one certificate, and one without a failure domain is in default.
		if l.ID, l.Member = l.ID+"/"+member.ServerName, member.ServerName; member.FailureDomain != "default" {
			l.FailureDomain = member.FailureDomain
		}
	}
	return l
}
