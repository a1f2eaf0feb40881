package daemon

import (
	"context"
	"fmt"
	"slices"
	"strings"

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
	rules, err := d.Rules(ctx)
	if err != nil {
		return nil, err
	}
	all, err := client.GetProfiles()
	if err != nil {
		return nil, fmt.Errorf("cannot read LXD's profiles: %w", explain(err))
	}
	l := Description(d.Server, member, pools, rules)
	l.RootPool = RootPool(all)
	l.Project, err = d.DescribeProject(ctx, all)
	return l, err
}

// DescribeProject reads what a plan needs to know of the project, besides its restrictions. all are its profiles.
func (d *Daemon) DescribeProject(ctx context.Context, all []api.Profile) (*inventory.Project, error) {
	rules, err := d.Rules(ctx)
	if err != nil {
		return nil, err
	}
	quotas, err := d.Quotas(ctx)
	if err != nil {
		return nil, err
	}
	base := findDefault(all)
	defaults := Limits(api.InstanceTypeAny, base.Config, base.Devices)
	for i := range quotas {
		if q := &quotas[i]; q.IsSize() || q.Key == inventory.QuotaCPU || q.Key == inventory.QuotaProcesses {
			// A root disk in another pool keeps the default profile's size.
			defaults.Pool = strings.TrimPrefix(q.Key, inventory.QuotaPoolPrefix)
			q.Default = defaults.Of(q)
		}
	}
	project := &inventory.Project{Name: d.Project, Quotas: quotas, ChoosesMember: rules.ChoosesMember}
	if err := rules.CheckProfiles(all); err != nil {
		project.Fault = err.Error()
	}
	images, err := d.Client(ctx).GetImages()
	if err != nil {
		return nil, fmt.Errorf("cannot list LXD's images: %w", explain(err))
	}
	for i := range images {
		project.Images = append(project.Images, *describeImage(&images[i]))
	}
	slices.SortFunc(project.Images, func(a, b inventory.Image) int { return strings.Compare(a.Fingerprint, b.Fingerprint) })
	return project, nil
}

// RootPool is the pool of the default profile's root disk, or "" if it has none.
func RootPool(all []api.Profile) string {
	_, root := RootDisk(findDefault(all).Devices)
	return root["pool"]
}

func findDefault(all []api.Profile) api.Profile {
	if at := slices.IndexFunc(all, func(p api.Profile) bool { return p.Name == defaultProfile }); at >= 0 {
		return all[at]
	}
	return api.Profile{}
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

// describeImage is what the inventory keeps of an image. It returns nil for nil.
func describeImage(image *api.Image) *inventory.Image {
	if image == nil {
		return nil
	}
	described := &inventory.Image{Fingerprint: image.Fingerprint, VM: image.Type == string(api.InstanceTypeVM)}
	described.Arch, _ = inventory.ParseArch(image.Architecture) // one that berth does not know stays unknown
	for _, alias := range image.Aliases {
		described.Aliases = append(described.Aliases, alias.Name)
	}
	slices.Sort(described.Aliases)
	return described
}
