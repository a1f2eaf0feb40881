package lxdtest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/canonical/lxd/shared/api"
)

// Project holds profiles and instances. Its methods do what another user of LXD might,
// and fail the test if LXD would not let them.
type Project struct {
	server    *Server
	name      string
	config    map[string]string
	profiles  map[string]api.ProfilePut
	instances map[string]*instance
}

// AddProject adds a project whose default profile has a root disk and a NIC.
func (s *Server) AddProject(name string) *Project {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := &Project{server: s, name: name, config: map[string]string{"features.profiles": "true"}, instances: map[string]*instance{}}
	p.profiles = map[string]api.ProfilePut{"default": {Devices: devices{
		"root": {"type": "disk", "path": "/", "pool": Pool},
		"eth0": {"type": "nic", "name": "eth0", "network": "br0"},
	}}}
	s.projects[name] = p
	return p
}

func (s *Server) findProject(r *request, name string) (*Project, error) {
	switch p := s.projects[name]; {
	case !r.client.mayUse(name):
		return nil, errForbidden
	case p == nil:
		return nil, notFound("Project")
	default:
		return p, nil
	}
}

func (s *Server) getProject(r *request) reply {
	p, err := s.findProject(r, r.name)
	if err != nil {
		return failure(err)
	}
	return success(p.render())
}

// inProject makes a handler of a method of the request's project.
func (s *Server) inProject(handle func(*Project, *request) reply) handler {
	return func(r *request) reply {
		p, err := s.findProject(r, r.projectName())
		if err != nil {
			return failure(err)
		}
		return handle(p, r)
	}
}

func (p *Project) link(kind, name string) string {
	return api.NewURL().Path("1.0", kind, name).Project(p.name).String()
}

func (p *Project) sortedInstances() []*instance {
	return slices.SortedFunc(maps.Values(p.instances), func(a, b *instance) int { return cmp.Compare(a.name, b.name) })
}

// Instances returns a copy of each instance by name, as it really is: also if its member is offline.
func (p *Project) Instances() map[string]*api.InstanceFull {
	p.server.mu.Lock()
	defer p.server.mu.Unlock()
	all := map[string]*api.InstanceFull{}
	for name, i := range p.instances {
		all[name] = &api.InstanceFull{Instance: i.render(), State: i.state()}
	}
	return all
}

// Instance returns one of Instances, or nil.
func (p *Project) Instance(name string) *api.InstanceFull { return p.Instances()[name] }

// Instance describes one for Launch. Only Name is required.
type Instance struct {
	Name string
	// Member defaults to the one with the fewest instances.
	Member string
	VM     bool
	// Profiles defaults to the default profile.
	Profiles []string
	Config   map[string]string
	// Stopped leaves it as lxc init does, never started.
	Stopped bool
}

// Launch creates an instance and starts it.
func (p *Project) Launch(spec Instance) {
	s := p.server
	s.t.Helper()
	s.locked(func() (err error) {
		m := s.findMember(spec.Member)
		if spec.Member == "" {
			m, err = p.schedule()
		}
		if m == nil {
			return cmp.Or(err, fmt.Errorf("there is no member %s", spec.Member))
		}
		post := api.InstancesPost{Name: spec.Name, Type: api.InstanceTypeContainer, Profiles: spec.Profiles, Config: spec.Config}
		if spec.VM {
			post.Type = api.InstanceTypeVM
		}
		err = p.addInstance(&post, &api.Image{Type: string(post.Type)}, m)
		if err != nil || spec.Stopped {
			return err
		}
		return p.instances[spec.Name].start()
	})
}

func (p *Project) withInstance(name string, change func(*instance) error) {
	p.server.t.Helper()
	p.server.locked(func() error {
		i := p.instances[name]
		if i == nil {
			return fmt.Errorf("project %s has no instance %s", p.name, name)
		}
		return change(i)
	})
}

// Start starts a stopped instance.
func (p *Project) Start(name string) {
	p.server.t.Helper()
	p.withInstance(name, (*instance).start)
}

// Stop stops an instance.
func (p *Project) Stop(name string) {
	p.server.t.Helper()
	p.withInstance(name, (*instance).stop)
}

// SetStatus puts an instance in any status, such as api.Frozen or api.Error.
func (p *Project) SetStatus(name string, status api.StatusCode) {
	p.server.t.Helper()
	p.withInstance(name, func(i *instance) error {
		i.status = status
		return nil
	})
}

// Delete deletes an instance, even one that runs.
func (p *Project) Delete(name string) {
	p.server.t.Helper()
	p.withInstance(name, (*instance).remove)
}

// Move moves an instance to another member, and restarts it there if it was running.
func (p *Project) Move(name, member string) {
	p.server.t.Helper()
	p.withInstance(name, func(i *instance) error {
		m := p.server.findMember(member)
		if m == nil {
			return fmt.Errorf("there is no member %s", member)
		}
		i.moveTo(m)
		return nil
	})
}

// EditInstance changes an instance's own configuration, devices or list of profiles.
func (p *Project) EditInstance(name string, edit func(*api.InstancePut)) {
	p.server.t.Helper()
	p.withInstance(name, func(i *instance) error {
		put := cloneInstance(i.InstancePut)
		edit(&put)
		return i.replace(put)
	})
}

// Profile returns a copy of a profile, or nil.
func (p *Project) Profile(name string) *api.Profile {
	p.server.mu.Lock()
	defer p.server.mu.Unlock()
	return p.renderProfile(name)
}

// EditProfile changes a profile, which it first creates if it is missing.
func (p *Project) EditProfile(name string, edit func(*api.ProfilePut)) {
	p.server.t.Helper()
	p.server.locked(func() error {
		put := cloneProfile(p.profiles[name])
		edit(&put)
		return p.saveProfile(name, put)
	})
}

// DeleteProfile deletes a profile that no instance uses.
func (p *Project) DeleteProfile(name string) {
	p.server.t.Helper()
	p.server.locked(func() error {
		if len(p.usersOf(name)) > 0 {
			return fmt.Errorf("profile %s is in use", name)
		}
		delete(p.profiles, name)
		return nil
	})
}
