package layout

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
)

// NamedProfiles lists, sorted, every profile that any part of a model names.
func NamedProfiles(m *provider.Model) []string {
	named := map[string]bool{}
	add := func(names []string) {
		for _, name := range names {
			named[name] = true
		}
	}
	add(m.Settings.Profiles)
	for i := range m.Applications {
		add(m.Applications[i].Profiles)
	}
	for i := range m.Hosts {
		add(m.Hosts[i].Profiles)
	}
	for i := range m.Containers {
		add(m.Containers[i].Profiles)
	}
	return slices.Sorted(maps.Keys(named))
}

// profileCheck gathers what is wrong with the instances' profiles, once for each set of them.
type profileCheck struct {
	known    []profiles.Profile
	seen     map[string]bool
	mistakes document.Mistakes
	notices  []string
}

// CheckProfiles refuses profiles that are unknown, clash or do not suit a VM, on the instances that are new or
// gain a profile. The notices name the kernel modules that placement cannot check.
func CheckProfiles(before, after *provider.Model, known []profiles.Profile) (notices []string, err error) {
	c := profileCheck{known: known, seen: map[string]bool{}}
	Zip(before.Hosts, after.Hosts, CompareHosts, func(was, now *provider.Host) {
		if now != nil && len(now.Profiles) > 0 && (was == nil || was.Machine != now.Machine || !slices.Equal(was.Profiles, now.Profiles)) {
			c.check("host "+now.ID, now.Profiles, now.Guest != nil && now.Guest.Type == provider.KVM)
		}
	})
	var asked map[string]constraints.Value
	Zip(before.Containers, after.Containers, CompareContainers, func(was, now *provider.Container) {
		if now != nil && len(now.Profiles) > 0 && (was == nil || !slices.Equal(was.Profiles, now.Profiles)) {
			if asked == nil {
				asked = after.ContainerConstraints()
			}
			c.check("container "+now.ID, now.Profiles, now.IsVM(asked[now.ID]))
		}
	})
	slices.Sort(c.notices)
	return slices.Compact(c.notices), c.mistakes.Err()
}

func (c *profileCheck) check(instance string, names []string, vm bool) {
	key := fmt.Sprint(vm, names)
	if c.seen[key] {
		return
	}
	c.seen[key] = true
	together, err := profiles.Find(c.known, names...)
	c.mistakes.AddError(document.Position{}, err)
	for _, misfit := range profiles.Conflicts(together, vm) {
		c.mistakes.Add(document.Position{}, "%s: %s", instance, misfit)
	}
	for _, p := range together {
		if modules := p.UncheckedModules(); len(modules) > 0 {
			c.notices = append(c.notices, fmt.Sprintf("profile %s loads kernel modules that berth cannot check for (%s): on a host without one, LXD will refuse the container",
				p.Name, strings.Join(modules, ", ")))
		}
	}
}
