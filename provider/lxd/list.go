package lxd

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	lxd "github.com/canonical/lxd/client"
	"github.com/canonical/lxd/shared/api"
	"golang.org/x/sync/errgroup"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/profiles/daemon"
)

// memberPrefix starts the instance id of a server. No instance's name has a colon.
const memberPrefix = "lxd:"

// server is a member of a cluster, or a lone server, with what it runs.
type server struct {
	member    *api.ClusterMember // nil for a lone one
	instances []*api.InstanceFull
	machine   inventory.Machine
	usage     usage
}

// List visits each server, and then the instances in the project that others made.
func (d *driver) List(ctx context.Context, visit func(inventory.Machine)) (notices []string, err error) {
	client := d.daemon.Client(ctx)
	servers, err := d.servers(client)
	if err != nil {
		return nil, err
	}
	pools, pool, err := rootPool(client)
	if err != nil {
		return nil, err
	}
	if pool == nil {
		notices = append(notices, fmt.Sprintf("source %s has no room: the default profile of LXD's project %s has no root disk", d.config.Name, d.daemon.Project))
	}
	var group errgroup.Group
	group.SetLimit(daemon.AtOnce)
	for _, s := range servers {
		group.Go(func() error { return d.measure(client, s, pools, pool) })
	}
	if err := cmp.Or(group.Wait(), ctx.Err()); err != nil {
		return nil, err
	}
	d.share(servers, pool)
	for _, s := range servers {
		if visit(s.machine); s.machine.Features == nil && s.machine.Unavailable == "" {
			notices = append(notices, fmt.Sprintf("LXD does not tell which kernel modules %s has: for the kvm and openvswitch profiles, "+
				"run berth-agent there, or berth machines set %[1]s --features kvm,openvswitch", s.machine.Name))
		}
	}
	for _, s := range servers {
		for _, instance := range s.instances {
			if d.inProject(instance) && !d.ours(instance) && !daemon.Unreachable(&instance.Instance) {
				visit(s.describe(instance))
			}
		}
	}
	return notices, nil
}

func (d *driver) inProject(instance *api.InstanceFull) bool {
	return cmp.Or(instance.Project, d.daemon.Project) == d.daemon.Project
}

// ours reports whether the inventory counts an instance already.
func (d *driver) ours(instance *api.InstanceFull) bool {
	owner := d.owners[instance.Name]
	return d.inProject(instance) && owner != "" && owner == daemon.Owner(&instance.Instance)
}

func (d *driver) servers(client lxd.InstanceServer) ([]*server, error) {
	servers := []*server{{}}
	if d.daemon.Server.Environment.ServerClustered {
		members, err := client.GetClusterMembers()
		if err != nil {
			return nil, fmt.Errorf("cannot list LXD's members: %w", err)
		}
		slices.SortFunc(members, func(a, b api.ClusterMember) int { return strings.Compare(a.ServerName, b.ServerName) })
		servers = nil
		for i := range members {
			servers = append(servers, &server{member: &members[i]})
		}
	}
	instances, err := client.UseProject("").GetInstancesFull(lxd.GetInstancesFullArgs{AllProjects: true})
	if err != nil {
		// A certificate may be for some projects only. The others' instances then count for what they use.
		if instances, err = client.GetInstancesFull(lxd.GetInstancesFullArgs{}); err != nil {
			return nil, fmt.Errorf("cannot list LXD's instances: %w", err)
		}
	}
	for i := range instances {
		at := slices.IndexFunc(servers, func(s *server) bool { return s.member == nil || s.member.ServerName == instances[i].Location })
		if at >= 0 {
			servers[at].instances = append(servers[at].instances, &instances[i])
		}
	}
	return servers, nil
}

// rootPool lists the storage pools, and finds the one that new instances go to. That is nil if there is none.
func rootPool(client lxd.InstanceServer) (names []string, root *api.StoragePool, _ error) {
	profile, _, err := client.GetProfile("default")
	if err != nil {
		return nil, nil, fmt.Errorf("cannot read LXD's default profile: %w", err)
	}
	pools, err := client.GetStoragePools()
	if err != nil {
		return nil, nil, fmt.Errorf("cannot list LXD's storage pools: %w", err)
	}
	_, disk := daemon.RootDisk(profile.Devices)
	for i := range pools {
		if names = append(names, pools[i].Name); pools[i].Name == disk["pool"] {
			root = &pools[i]
		}
	}
	return names, root, nil
}

// measure describes a server. A member that does not answer is unavailable, and fails nothing.
func (d *driver) measure(client lxd.InstanceServer, s *server, pools []string, pool *api.StoragePool) error {
	m, info := &s.machine, d.daemon.Server
	m.Name, m.Capacity = info.Environment.ServerName, &inventory.Capacity{}
	m.LXD = daemon.Description(info, s.member, pools)
	arch := info.Environment.KernelArchitecture
	if s.member != nil {
		m.Name, arch, m.Unavailable, client = s.member.ServerName, s.member.Architecture, unavailable(s.member), client.UseTarget(s.member.ServerName)
		m.Tags = slices.DeleteFunc(slices.Sorted(slices.Values(s.member.Groups)), func(group string) bool { return group == "default" })
	}
	m.Zone, m.InstanceID = cmp.Or(m.LXD.FailureDomain, m.Name), memberPrefix+m.LXD.ID+"/"+d.daemon.Project
	m.Arch, _ = inventory.ParseArch(arch) // one that berth does not know stays unknown
	if m.Unavailable != "" {
		return nil
	}
	info, resources, err := read(client, s, pool)
	switch {
	case err != nil && s.member == nil:
		return fmt.Errorf("cannot read LXD's resources: %w", err)
	case err != nil:
		m.Unavailable = fmt.Sprintf("it does not answer: %.300v", err)
		return nil
	}
	m.LXD = daemon.Description(info, s.member, pools)
	m.Cores, m.Mem, m.Capacity.VMs = int(resources.CPU.Total), inventory.Size(resources.Memory.Total/mib), m.LXD.VMs
	if m.Name == d.daemon.Server.Environment.ServerName {
		m.Features = localFeatures(d.config.URL, info)
	}
	if m.Features == nil && m.LXD.VMs {
		m.Features = []string{inventory.FeatureKVM}
	}
	return nil
}

func read(client lxd.InstanceServer, s *server, pool *api.StoragePool) (*api.Server, *api.Resources, error) {
	// GetServer changes the client, so it gets a copy.
	info, _, err := client.UseProject("").GetServer()
	if err != nil {
		return nil, nil, err
	}
	resources, err := client.GetServerResources()
	if err != nil {
		return nil, nil, err
	}
	s.usage.mem = amount{int64(resources.Memory.Total), int64(resources.Memory.Used)}
	if pool == nil {
		return info, resources, nil
	}
	storage, err := client.GetStoragePoolResources(pool.Name)
	if err == nil {
		s.usage.disk = amount{int64(storage.Space.Total), int64(storage.Space.Used)}
	}
	return info, resources, err
}

// describe gives an instance that others made as a machine, which a host can be mapped to.
func (s *server) describe(instance *api.InstanceFull) inventory.Machine {
	claim := s.claimOf(instance)
	m := inventory.Machine{
		Name: instance.Name, InstanceID: instance.Name, Zone: s.machine.Zone, Tags: s.machine.Tags, Platform: inventory.VM,
		Cores: cmp.Or(claim.cores, s.machine.Cores), Mem: cmp.Or(inventory.Size(claim.mem/mib), s.machine.Mem), RootDisk: inventory.Size(claim.disk / mib),
		InUse: "an instance that berth did not create", Address: daemon.Address(&instance.Instance, instance.State),
	}
	if instance.Type == string(api.InstanceTypeContainer) {
		m.Platform, m.Features = inventory.Container, s.machine.Features
	}
	m.Arch, _ = inventory.ParseArch(instance.Architecture)
	// Ubuntu's images give a version, and others only a release.
	if release := cmp.Or(instance.Config["image.version"], instance.Config["image.release"]); strings.EqualFold(instance.Config["image.os"], "ubuntu") {
		m.Base, _ = inventory.ParseBase("ubuntu@" + release)
	}
	return m
}

func (d *driver) overcommit() float64 {
	factor, _ := strconv.ParseFloat(cmp.Or(d.config.Options[OvercommitOption], defaultOvercommit), 64) // connect checked it
	return factor
}
