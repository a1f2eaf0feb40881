package bundle

import (
	"cmp"
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

// placement is where a model's units are, in a bundle's words.
type placement struct {
	keys  map[string]string           // by host ID
	units map[string][]*provider.Unit // by application, as are the rest
	to    map[string][]provider.Target
	// offBase applications sit directly on a host of another base. They have
	// theirs from a bundle's default, and to state it for them would be a clash.
	offBase     map[string]bool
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
	p, all := placementOf(model), make(map[string]Placement, len(model.Applications))
	for _, app := range model.Applications {
		if p.offBase[app.Name] {
			app.Base = ""
		}
		all[app.Name] = Placement{p.to[app.Name], app.Base}
	}
	return all
}

// entries is an application's to.
func (p *placement) entries(name string) []string {
	entries := make([]string, len(p.to[name]))
	for i, target := range p.to[name] {
		if !target.HasUnit {
			target.Name = p.keys[target.Name]
		}
		entries[i] = target.String()
	}
	return entries
}

func placementOf(model *provider.Model) *placement {
	p := &placement{units: map[string][]*provider.Unit{}, to: map[string][]provider.Target{}, offBase: map[string]bool{}}
	for i := range model.Units {
		unit := &model.Units[i]
		p.units[unit.Application()] = append(p.units[unit.Application()], unit)
	}
	p.nameHosts(model)
	p.compareBases(model)
	p.placeUnits(model)
	return p
}

// nameHosts keys each host by its id, unless in a to that would also be another application.
func (p *placement) nameHosts(model *provider.Model) {
	p.keys = make(map[string]string, len(model.Hosts))
	for _, host := range model.Hosts {
		p.keys[host.ID] = host.ID
	}
	isApplication := map[string]bool{}
	for _, app := range model.Applications {
		isApplication[app.Name] = true
	}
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

func (p *placement) compareBases(model *provider.Model) {
	bases, allKnown := make(map[string]inventory.Base, len(model.Hosts)), model.Kept[keySeries] == nil
	for _, host := range model.Hosts {
		bases[host.ID], allKnown = host.Base, allKnown && host.Base != ""
	}
	for _, app := range model.Applications {
		allKnown = allKnown && app.Base != ""
		if slices.ContainsFunc(p.units[app.Name], func(u *provider.Unit) bool { return u.Container == "" && bases[u.Host] != app.Base }) {
			p.offBase[app.Name], p.defaultBase = true, cmp.Or(p.defaultBase, app.Base)
		}
	}
	if !allKnown {
		p.defaultBase = "" // it would also reach those that have none
	}
}

// placeUnits writes each application's to. The first unit to reach a container
// makes it, and the others join that unit. Since an application joins only
// earlier ones, there is no cycle.
func (p *placement) placeUnits(model *provider.Model) {
	types := make(map[string]provider.ContainerType, len(model.Containers))
	for _, c := range model.Containers {
		types[c.ID] = c.Type
	}
	makers := map[string]provider.Target{} // by container
	// An application cannot join itself, so one with two units in a container waits for another to make it.
	mustWait := func(name string) bool {
		seen := map[string]bool{}
		return slices.ContainsFunc(p.units[name], func(u *provider.Unit) bool {
			twice := seen[u.Container]
			seen[u.Container] = true
			return twice && u.Container != "" && !makers[u.Container].HasUnit
		})
	}
	var waiting []string
	for _, app := range model.Applications {
		waiting = append(waiting, app.Name)
	}
	for len(waiting) > 0 {
		// If all must wait, no bundle can say it, and the first gets a container for each unit.
		next := max(0, slices.IndexFunc(waiting, func(name string) bool { return !mustWait(name) }))
		name := waiting[next]
		waiting = slices.Delete(waiting, next, next+1)
		for position, unit := range p.units[name] {
			target, made := makers[unit.Container]
			if !made || target.Name == name {
				target = provider.Target{Container: types[unit.Container], Name: unit.Host}
			}
			if !made && unit.Container != "" {
				makers[unit.Container] = provider.Target{Name: name, Unit: position, HasUnit: true}
			}
			p.to[name] = append(p.to[name], target)
		}
	}
}
