package bundle

import (
	"cmp"
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

// modelLayout holds the machine keys, to entries and bases with which a bundle describes a model.
type modelLayout struct {
	keys  map[string]string           // by host ID
	units map[string][]*provider.Unit // by application, as are the rest
	to    map[string][]provider.Target
	// baseDiffers holds the applications with a unit directly on a host of another base. Such a base can only
	// come from the bundle's default-base: stating it on the application would conflict with the host's.
	baseDiffers map[string]bool
	defaultBase inventory.Base
}

// Placement is where one application's units are, for the writers of other formats.
type Placement struct {
	// To has a target for each unit: a host by its id, or the unit whose container it shares.
	To []provider.Target
	// Base is the application's, unless that would clash with the base of one of its hosts.
	Base inventory.Base
}

// Placements says where a model's units are, by application.
func Placements(model *provider.Model) map[string]Placement {
	p := layoutOf(model)
	all := make(map[string]Placement, len(model.Applications))
	for _, app := range model.Applications {
		if p.baseDiffers[app.Name] {
			app.Base = ""
		}
		all[app.Name] = Placement{p.to[app.Name], app.Base}
	}
	return all
}

// entries returns the entries of an application's to.
func (p *modelLayout) entries(name string) []string {
	entries := make([]string, len(p.to[name]))
	for i, target := range p.to[name] {
		if !target.HasUnit {
			target.Name = p.keys[target.Name]
		}
		entries[i] = target.String()
	}
	return entries
}

func layoutOf(model *provider.Model) *modelLayout {
	p := &modelLayout{units: map[string][]*provider.Unit{}, to: map[string][]provider.Target{}, baseDiffers: map[string]bool{}}
	for i := range model.Units {
		unit := &model.Units[i]
		p.units[unit.Application()] = append(p.units[unit.Application()], unit)
	}
	p.nameHosts(model)
	p.compareBases(model)
	p.placeUnits(model)
	return p
}

func applicationNames(model *provider.Model) map[string]bool {
	names := make(map[string]bool, len(model.Applications))
	for i := range model.Applications {
		names[model.Applications[i].Name] = true
	}
	return names
}

// nameHosts uses each host's id as its key, unless a to entry would confuse it with an application of that name.
func (p *modelLayout) nameHosts(model *provider.Model) {
	p.keys = make(map[string]string, len(model.Hosts))
	for _, host := range model.Hosts {
		p.keys[host.ID] = host.ID
	}
	isApplication := applicationNames(model)
	for _, unit := range model.Units {
		if id := unit.Host; isApplication[id] && id != unit.Application() {
			key := id
			for isApplication[key] || p.keys[key] != "" {
				key += "-host"
			}
			p.keys[id] = key
		}
	}
}

func (p *modelLayout) compareBases(model *provider.Model) {
	bases := make(map[string]inventory.Base, len(model.Hosts))
	allKnown := model.Kept[keySeries] == nil
	for _, host := range model.Hosts {
		bases[host.ID] = host.Base
		allKnown = allKnown && host.Base != ""
	}
	for _, app := range model.Applications {
		allKnown = allKnown && app.Base != ""
		if slices.ContainsFunc(p.units[app.Name], func(u *provider.Unit) bool { return u.Container == "" && bases[u.Host] != app.Base }) {
			p.baseDiffers[app.Name] = true
			p.defaultBase = cmp.Or(p.defaultBase, app.Base)
		}
	}
	if !allKnown {
		p.defaultBase = "" // a default would also apply to the hosts and applications that have no base
	}
}

// placeUnits builds each application's to. The first unit in a container creates it, and the
// others refer to that unit. An application refers only to earlier ones, so there is no cycle.
func (p *modelLayout) placeUnits(model *provider.Model) {
	types := make(map[string]provider.ContainerType, len(model.Containers))
	for _, c := range model.Containers {
		types[c.ID] = c.Type
	}
	creators := map[string]provider.Target{} // by container
	// An application cannot refer to itself, so one with two units in a container waits for another to create it.
	mustWait := func(name string) bool {
		seen := map[string]bool{}
		return slices.ContainsFunc(p.units[name], func(u *provider.Unit) bool {
			twice := seen[u.Container]
			seen[u.Container] = true
			return twice && u.Container != "" && !creators[u.Container].HasUnit
		})
	}
	var waiting []string
	for _, app := range model.Applications {
		waiting = append(waiting, app.Name)
	}
	for len(waiting) > 0 {
		// If all must wait, a bundle cannot express the layout, and the first gets a container for each unit.
		next := max(0, slices.IndexFunc(waiting, func(name string) bool { return !mustWait(name) }))
		name := waiting[next]
		waiting = slices.Delete(waiting, next, next+1)
		for position, unit := range p.units[name] {
			target, created := creators[unit.Container]
			if !created || target.Name == name {
				target = provider.Target{Container: types[unit.Container], Name: unit.Host}
			}
			if !created && unit.Container != "" {
				creators[unit.Container] = provider.Target{Name: name, Unit: position, HasUnit: true}
			}
			p.to[name] = append(p.to[name], target)
		}
	}
}
