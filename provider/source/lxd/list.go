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

// server is a cluster member or a single server, with its instances.
type server struct {
	member    *api.ClusterMember // nil for a single server
	instances []*api.InstanceFull
	machine   inventory.Machine
	usage     usage
	excluded  bool                  // see exclusionReason
	anonymous map[instanceKey]int64 // see readAnonymousMemory
}

// List visits each server, and then the instances in the project that others made.
func (d *driver) List(ctx context.Context, visit func(inventory.Machine)) (notices []string, err error) {
	client := d.daemon.Client(ctx)
	servers, err := d.servers(client)
	if err != nil {
		return nil, err
	}
	rules, err := d.daemon.Rules(ctx)
	if err != nil {
		return nil, err
	}
	servers, notices = d.dropForbidden(rules, servers)
	common, err := d.readCommon(ctx, rules, servers)
	if err != nil {
		return nil, err
	}
	if common.rootPool == "" {
		notices = append(notices, fmt.Sprintf("source %s has no room: the default profile of LXD's project %s has no root disk", d.config.Name, d.daemon.Project))
	}
	var group errgroup.Group
	group.SetLimit(daemon.Concurrency)
	for _, s := range servers {
		group.Go(func() error { return d.describeServer(client, s, common) })
	}
	if err := cmp.Or(group.Wait(), ctx.Err()); err != nil {
		return nil, err
	}
	d.assignCapacity(servers, common.pools)
	notices = append(notices, d.addDomains(servers, rules.ChoosesMember)...)
	if rules.ChoosesMember {
		notices = append(notices, d.leaveChoiceToLXD(servers)...)
	}
	for _, s := range servers {
		visit(s.machine)
		if s.machine.Features == nil && s.machine.Unavailable == "" {
			notices = append(notices, fmt.Sprintf("LXD does not tell which kernel modules %s has: for the kvm and openvswitch profiles, "+
				"run berth-agent there, or berth machines set %[1]s --features kvm,openvswitch", s.machine.Name))
		}
	}
	listed := map[string]inventory.Machine{}
	for _, s := range servers {
		for _, instance := range s.instances {
			if d.inProject(instance) && !d.ours(instance) && !daemon.Unreachable(&instance.Instance) {
				listed[instance.Name] = s.describeInstance(instance)
				visit(listed[instance.Name])
			}
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.listed = listed
	return notices, nil
}

func (d *driver) inProject(instance *api.InstanceFull) bool {
	return cmp.Or(instance.Project, d.daemon.Project) == d.daemon.Project
}

// ours reports whether an instance belongs to one of this state's models, so that the inventory counts it already.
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
		// A restricted certificate may not list all projects. Instances in the others then count only for their current
		// use.
		instances, err = client.GetInstancesFull(lxd.GetInstancesFullArgs{})
		if err != nil {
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

// common is what all of a source's servers share.
type common struct {
	rules   *daemon.Rules
	project *inventory.Project
	pools   []api.StoragePool
	// rootPool is the pool of the default profile's root disk, or "" if it has none.
	rootPool string
}

func (d *driver) readCommon(ctx context.Context, rules *daemon.Rules, servers []*server) (*common, error) {
	client := d.daemon.Client(ctx)
	all, err := client.GetProfiles()
	if err != nil {
		return nil, fmt.Errorf("cannot read LXD's profiles: %w", err)
	}
	pools, err := client.GetStoragePools()
	if err != nil {
		return nil, fmt.Errorf("cannot list LXD's storage pools: %w", err)
	}
	slices.SortFunc(pools, func(a, b api.StoragePool) int { return strings.Compare(a.Name, b.Name) })
	project, err := d.describeProject(ctx, servers, all)
	return &common{rules: rules, project: project, pools: pools, rootPool: daemon.RootPool(all)}, err
}

// describeServer fills in a server's machine. A member that does not answer is down, and is not an error.
func (d *driver) describeServer(client lxd.InstanceServer, s *server, common *common) error {
	var pools []string
	for _, pool := range common.pools {
		pools = append(pools, pool.Name)
	}
	m := &s.machine
	info := d.daemon.Server
	m.Name = info.Environment.ServerName
	m.Capacity = &inventory.Capacity{Pool: common.rootPool, Project: common.project}
	m.LXD = daemon.Description(info, s.member, pools, common.rules)
	arch := info.Environment.KernelArchitecture
	if s.member != nil {
		client = client.UseTarget(s.member.ServerName)
		arch = s.member.Architecture
		m.Name = s.member.ServerName
		m.Unavailable = unavailableReason(common.rules, s.member)
		m.Capacity.GroupOnly = s.member.Config["scheduler.instance"] == "group"
		s.excluded = exclusionReason(common.rules, s.member) != ""
		m.Tags = slices.DeleteFunc(slices.Sorted(slices.Values(s.member.Groups)), func(group string) bool { return group == "default" })
	}
	m.Zone = cmp.Or(m.LXD.FailureDomain, m.Name)
	m.InstanceID = memberPrefix + m.LXD.ID + "/" + d.daemon.Project
	m.Arch, _ = inventory.ParseArch(arch) // one that berth does not know stays unknown
	if s.member != nil && s.member.Status == "Offline" {
		m.Outage = inventory.Unreachable
		return nil
	}
	// GetServer changes the client, so it gets a copy.
	info, _, err := client.UseProject("").GetServer()
	answers := err == nil
	var resources *api.Resources
	if answers {
		resources, err = readResources(client, s, common)
	}
	switch {
	case err != nil && s.member == nil:
		return fmt.Errorf("cannot read LXD's resources: %w", err)
	case !answers:
		// The cluster calls a member offline only after some missed heartbeats, and never one that is evacuated.
		m.Outage, m.Unavailable = inventory.Unreachable, fmt.Sprintf("it does not answer: %.300v", err)
		return nil
	case err != nil:
		m.Unavailable = cmp.Or(m.Unavailable, fmt.Sprintf("cannot read its resources: %.300v", err))
		return nil
	}
	m.LXD = daemon.Description(info, s.member, pools, common.rules)
	m.Cores = int(resources.CPU.Total)
	m.Mem = inventory.Size(resources.Memory.Total / mib)
	m.Capacity.VMs = m.LXD.VMs
	if m.Name == d.daemon.Server.Environment.ServerName {
		m.Features = localFeatures(d.config.URL, info)
	}
	if m.Features == nil && m.LXD.VMs {
		m.Features = []string{inventory.FeatureKVM}
	}
	return nil
}

func readResources(client lxd.InstanceServer, s *server, common *common) (*api.Resources, error) {
	resources, err := client.GetServerResources()
	if err != nil {
		return nil, err
	}
	s.usage.mem = amount{int64(resources.Memory.Total), int64(resources.Memory.Used)}
	s.anonymous = readAnonymousMemory(client, s.instances)
	s.usage.disk = map[string]amount{}
	for _, pool := range common.pools {
		// Another pool that cannot be read, as one that is pending cannot, has no room and spoils nothing else.
		storage, err := client.GetStoragePoolResources(pool.Name)
		if err == nil {
			s.usage.disk[pool.Name] = amount{int64(storage.Space.Total), int64(storage.Space.Used)}
		} else if pool.Name == common.rootPool {
			return nil, err
		}
	}
	return resources, nil
}

// describeInstance returns an instance that berth did not create as a machine, so that a host can be mapped to it.
func (s *server) describeInstance(instance *api.InstanceFull) inventory.Machine {
	limits := s.limitsOf(instance)
	m := inventory.Machine{
		Name: instance.Name, InstanceID: instance.Name, Zone: s.machine.Zone, Tags: s.machine.Tags, Platform: inventory.VM,
		Cores: cmp.Or(limits.cores, s.machine.Cores), Mem: cmp.Or(inventory.Size(limits.mem/mib), s.machine.Mem), RootDisk: inventory.Size(limits.disk / mib),
		InUse: "an instance that berth did not create", Address: daemon.Address(&instance.Instance, instance.State),
		Domains: inventory.Domains{inventory.KindMachine: s.machine.Name}, VMHostID: s.machine.InstanceID,
	}
	if !daemon.Running(&instance.Instance) {
		m.Outage, m.Unavailable = inventory.Stopped, stoppedReason(instance.Name)
	}
	if instance.Type == string(api.InstanceTypeContainer) {
		m.Platform, m.Features = inventory.Container, s.machine.Features
	}
	m.Arch, _ = inventory.ParseArch(instance.Architecture)
	// Ubuntu's images give a version, and others only a release.
	release := cmp.Or(instance.Config["image.version"], instance.Config["image.release"])
	if strings.EqualFold(instance.Config["image.os"], "ubuntu") {
		m.Base, _ = inventory.ParseBase("ubuntu@" + release)
	}
	return m
}

func (d *driver) overcommit() float64 {
	factor, _ := strconv.ParseFloat(cmp.Or(d.config.Options[OvercommitOption], defaultOvercommit), 64) // connect checked it
	return factor
}
