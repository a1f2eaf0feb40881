package lxdtest

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/berth-project/berth/inventory"
)

// Member is a single server or a member of a cluster. Every field may be left out.
type Member struct {
	// Name defaults to m1, m2 and so on.
	Name string
	// Architecture is the kernel's name for it. It defaults to x86_64.
	Architecture string
	// Cores, Mem and Disk, the size of each pool, default to 8, 32 GiB and 1 TiB.
	Cores     int
	Mem, Disk inventory.Size
	// PoolSizes holds the pools whose size is not Disk.
	PoolSizes map[string]inventory.Size
	// VMs is set if it can run virtual machines.
	VMs bool
	// MissingModules are the kernel modules that it cannot load.
	MissingModules []string

	// These matter only in a cluster. Every member is also in the group called default.
	FailureDomain string
	Groups        []string
	Config        map[string]string
}

type member struct {
	Member
	address            string
	offline, evacuated bool
}

// evacuationOrigin is the key under which LXD remembers where an evacuated instance came from.
const evacuationOrigin = "volatile.evacuate.origin"

var (
	errEvacuated   = api.StatusErrorf(http.StatusForbidden, "Cluster member is evacuated")
	errUnreachable = internalError("Missing event connection with target cluster member")
)

func newMember(index int, config Member) *member {
	config.Name = cmp.Or(config.Name, fmt.Sprint("m", index+1))
	config.Architecture = cmp.Or(config.Architecture, "x86_64")
	config.Cores = cmp.Or(config.Cores, 8)
	config.Mem = cmp.Or(config.Mem, 32*inventory.GiB)
	config.Disk = cmp.Or(config.Disk, 1024*inventory.GiB)
	return &member{Member: config}
}

func (m *member) render() api.ClusterMember {
	shown := api.ClusterMember{
		ServerName: m.Name, URL: "https://" + m.address, Architecture: m.Architecture, Status: "Online",
		FailureDomain: cmp.Or(m.FailureDomain, "default"), Groups: append([]string{"default"}, m.Groups...), Config: cloneConfig(m.Config),
	}
	switch {
	case m.evacuated:
		shown.Status = "Evacuated"
	case m.offline:
		shown.Status = "Offline"
	}
	return shown
}

func (s *Server) findMember(name string) *member {
	at := slices.IndexFunc(s.members, func(m *member) bool { return m.Name == name })
	if at < 0 {
		return nil
	}
	return s.members[at]
}

// target is the member that a request is for: the one that it names, else the one that received it.
func (s *Server) target(r *request) (*member, error) {
	name := r.URL.Query().Get("target")
	if name == "" {
		return r.member, nil
	}
	switch m := s.findMember(name); {
	case m == nil || !s.clustered:
		return nil, notFound("Cluster member")
	case m.offline:
		return nil, errUnreachable
	default:
		return m, nil
	}
}

// schedule chooses the available member with the fewest instances. A real cluster can choose otherwise, so tests should name one.
func (p *Project) schedule() (*member, error) {
	s := p.server
	var best *member
	for _, m := range s.members {
		if m.offline || m.evacuated || cmp.Or(m.Config["scheduler.instance"], "all") != "all" || !p.mayUseMember(m) {
			continue
		}
		if best == nil || len(s.instancesOn(m)) < len(s.instancesOn(best)) {
			best = m
		}
	}
	if best == nil {
		return nil, internalError("No suitable cluster member could be found")
	}
	return best, nil
}

// allInstances lists those of every project, by project and name.
func (s *Server) allInstances() []*instance {
	var all []*instance
	for _, name := range slices.Sorted(maps.Keys(s.projects)) {
		all = append(all, s.projects[name].sortedInstances()...)
	}
	return all
}

func (s *Server) instancesOn(m *member) []*instance {
	return slices.DeleteFunc(s.allInstances(), func(i *instance) bool { return i.member != m })
}

func (s *Server) listMembers(r *request) reply {
	var members []api.ClusterMember
	for _, m := range s.members {
		members = append(members, m.render())
	}
	return list(r, members, func(m api.ClusterMember) string { return "/1.0/cluster/members/" + m.ServerName })
}

func (s *Server) getMember(r *request) reply {
	m := s.findMember(r.name)
	if m == nil {
		return failure(notFound("Cluster member"))
	}
	return success(m.render())
}

func (s *Server) getResources(r *request) reply {
	m, err := s.target(r)
	if err != nil {
		return failure(err)
	}
	resources := api.Resources{
		CPU:    api.ResourcesCPU{Architecture: m.Architecture, Total: uint64(m.Cores)},
		Memory: api.ResourcesMemory{Total: uint64(m.Mem) << 20},
	}
	for _, i := range s.instancesOn(m) {
		if i.inHostMemory() {
			resources.Memory.Used += uint64(i.memory.Anonymous) << 20
		}
	}
	return success(resources)
}

// withMember runs a test's change to a member under the lock. The test fails if there is no such member.
func (s *Server) withMember(name string, change func(*member) error) {
	s.t.Helper()
	s.locked(func() error {
		m := s.findMember(name)
		if m == nil {
			return fmt.Errorf("there is no member %s", name)
		}
		return change(m)
	})
}

// locked runs a test's change under the lock, and fails the test if it cannot be made.
func (s *Server) locked(change func() error) {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := change(); err != nil {
		s.t.Errorf("lxdtest: %v", err)
	}
}

// MemberURL is where a member, or the single server, listens for TLS: https://HOST:PORT.
func (s *Server) MemberURL(name string) (url string) {
	s.t.Helper()
	s.withMember(name, func(m *member) error {
		url = m.render().URL
		return nil
	})
	return url
}

// EditMember changes a member's description.
func (s *Server) EditMember(name string, edit func(*Member)) {
	s.t.Helper()
	s.withMember(name, func(m *member) error {
		edit(&m.Member)
		return nil
	})
}

// SetOffline takes a member off the network, or brings it back. An offline member drops every
// request, also on the Unix socket if it is the first, and the others list its instances by name alone.
func (s *Server) SetOffline(name string, offline bool) {
	s.t.Helper()
	s.withMember(name, func(m *member) error {
		m.offline = offline
		return nil
	})
}

// Evacuate does what lxc cluster evacuate does: it moves the member's instances to
// others, stops those that cannot move, and keeps new ones from starting there.
func (s *Server) Evacuate(name string) {
	s.t.Helper()
	s.withMember(name, func(m *member) error {
		m.evacuated = true
		for _, i := range s.instancesOn(m) {
			destination, err := i.project.schedule()
			if err != nil || !i.canMigrate() {
				i.stoppedByEvacuation = i.status == api.Running
				i.status = api.Stopped
				continue
			}
			i.Config[evacuationOrigin] = m.Name
			i.moveTo(destination)
		}
		return nil
	})
}

// Restore undoes Evacuate.
func (s *Server) Restore(name string) {
	s.t.Helper()
	s.withMember(name, func(m *member) error {
		m.evacuated = false
		for _, i := range s.allInstances() {
			switch {
			case i.Config[evacuationOrigin] == m.Name:
				delete(i.Config, evacuationOrigin)
				i.moveTo(m)
			case i.member == m && i.stoppedByEvacuation:
				i.stoppedByEvacuation = false
				i.boot()
			}
		}
		return nil
	})
}

// canMigrate follows cluster.evacuate. By default, a device of the host's ties an instance to it.
func (i *instance) canMigrate() bool {
	config, devices := i.expand()
	if mode := cmp.Or(config["cluster.evacuate"], "auto"); mode != "auto" {
		return mode != "stop"
	}
	for _, device := range devices {
		portable := device["type"] == "none" || device["type"] == "nic" && device["network"] != "" ||
			device["type"] == "disk" && !strings.HasPrefix(device["source"], "/")
		if !portable {
			return false
		}
	}
	return true
}
