package lxdtest

import (
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/canonical/lxd/shared"
	"github.com/canonical/lxd/shared/api"
	"github.com/canonical/lxd/shared/units"
)

// Configure sets keys of the project's configuration. The fake enforces limits.*, the restrictions on clusters, and
// those on nesting, privilege, kernel modules, raw.* and host devices. With features.profiles=false, the project has
// the default one's profiles from then on.
func (p *Project) Configure(config map[string]string) {
	p.server.mu.Lock()
	defer p.server.mu.Unlock()
	maps.Copy(p.config, config)
	if p.config["features.profiles"] == "false" {
		p.profiles = p.server.profiles
	}
}

func (p *Project) render() api.Project {
	return api.Project{Name: p.name, Config: cloneConfig(p.config)}
}

func (s *Server) listProjects(r *request) reply {
	var visible []api.Project
	for _, name := range slices.Sorted(maps.Keys(s.projects)) {
		if r.client.mayUse(name) {
			visible = append(visible, s.projects[name].render())
		}
	}
	return list(r, visible, func(p api.Project) string { return "/1.0/projects/" + p.Name })
}

func (s *Server) getProjectState(r *request) reply {
	p, err := s.findProject(r, r.name)
	if err != nil {
		return failure(err)
	}
	state := api.ProjectState{Resources: map[string]api.ProjectStateResource{}}
	for resource, used := range usage(p.sortedInstances()) {
		state.Resources[resource] = api.ProjectStateResource{Usage: used, Limit: p.limit(resource)}
	}
	return success(state)
}

// limit is -1 for a resource that has none.
func (p *Project) limit(resource string) int64 {
	value := p.config["limits."+strings.Replace(resource, "disk.", "disk.pool.", 1)]
	if value == "" {
		return -1
	}
	limit, _ := units.ParseByteSizeString(value)
	return limit
}

// usage adds up the limits of some instances, by the names that a project's state has for them.
func usage(instances []*instance) map[string]int64 {
	used := map[string]int64{}
	for _, i := range instances {
		config, all := i.expand()
		used["instances"]++
		used[string(i.kind)+"s"]++
		for _, resource := range []string{"cpu", "memory", "processes"} {
			amount, _ := units.ParseByteSizeString(config["limits."+resource])
			used[resource] += amount
		}
		for _, device := range all {
			if device["path"] != "/" {
				continue
			}
			size, _ := units.ParseByteSizeString(device["size"])
			if size > 0 && i.kind == api.InstanceTypeVM {
				size += 100 << 20
			}
			used["disk"] += size
			used["disk."+device["pool"]] += size
		}
	}
	return used
}

// blocks reports whether a restriction that blocks by default is in force.
func (p *Project) blocks(restriction string) bool {
	return shared.IsTrue(p.config["restricted"]) && p.config["restricted."+restriction] != "allow"
}

func (p *Project) mayUseMember(m *member) bool {
	groups := p.config["restricted.cluster.groups"]
	return !shared.IsTrue(p.config["restricted"]) || groups == "" ||
		slices.ContainsFunc(m.render().Groups, func(group string) bool { return slices.Contains(strings.Split(groups, ","), group) })
}

func (p *Project) checkTarget(r *request, m *member) error {
	switch {
	case r.URL.Query().Get("target") == "":
	case p.blocks("cluster.target") && !r.client.isAdmin():
		return api.StatusErrorf(http.StatusForbidden, "This project doesn't allow cluster member targeting")
	case !p.mayUseMember(m):
		return api.StatusErrorf(http.StatusForbidden, "Project isn't allowed to use this cluster member")
	}
	return nil
}

func (p *Project) checkRestrictions(profile string, put api.ProfilePut) error {
	for key, value := range put.Config {
		if key == "security.nesting" && shared.IsTrue(value) && p.blocks("containers.nesting") ||
			key == "security.privileged" && shared.IsTrue(value) && p.blocks("containers.privilege") ||
			(key == "linux.kernel_modules" || strings.HasPrefix(key, "raw.")) && p.blocks("containers.lowlevel") {
			return internalError("Use of config %q on profile %q of project %q is forbidden", key, profile, p.name)
		}
	}
	for name, device := range put.Devices {
		if !slices.Contains([]string{"disk", "nic", "none", "tpm"}, device["type"]) && p.blocks("devices."+device["type"]) {
			return internalError("Invalid device %q on profile %q of project %q", name, profile, p.name)
		}
	}
	return nil
}

// allowCreation checks a request as LXD does: against every profile of the project, used or not, and against the
// instances that are recorded by now. Those that are still being created do not count.
func (p *Project) allowCreation(post *api.InstancesPost) error {
	for name, put := range p.profiles {
		if err := p.checkRestrictions(name, put); err != nil {
			return err
		}
	}
	used := usage(p.sortedInstances())
	for resource, need := range usage([]*instance{{InstancePut: post.InstancePut, project: p, kind: post.Type}}) {
		switch limit := p.limit(resource); {
		case limit < 0:
		case need == 0:
			return internalError("Instance %q in project %q has no %q config, either directly or via a profile", post.Name, p.name, "limits."+resource)
		case used[resource]+need > limit:
			return internalError("Reached maximum aggregate value %s for %q in project %q", strconv.FormatInt(limit, 10), "limits."+resource, p.name)
		}
	}
	return nil
}
