package juju

import (
	"cmp"
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/layout/jujumodel"
)

// baseGroup is a set of applications and hosts that need one base. Juju gives an application
// a single base, and adds its units only to hosts and containers that run it.
type baseGroup struct {
	applications []*provider.Application
	hosts        []*provider.Host      // those with a new unit directly on them
	containers   []*provider.Container // those that Juju has, and that get a new unit
	base         inventory.Base        // empty if only the charms decide it
}

// groupByBase joins applications whose new units share a host or a container, with a union-find.
func (e *exporter) groupByBase() []*baseGroup {
	parents := map[string]string{}
	var root func(string) string
	root = func(application string) string {
		if parents[application] != application {
			parents[application] = root(parents[application])
		}
		return parents[application]
	}
	firstIn := map[string]string{} // an application, by the id of a host or container
	for _, u := range e.pendingUnits() {
		name, place := u.Application(), cmp.Or(u.Container, u.Host)
		parents[name] = cmp.Or(parents[name], name)
		firstIn[place] = cmp.Or(firstIn[place], name)
		parents[root(name)] = root(firstIn[place])
	}
	var groups []*baseGroup
	byRoot := map[string]*baseGroup{}
	for i := range e.Applications {
		app := &e.Applications[i]
		if parents[app.Name] == "" {
			continue
		}
		key := root(app.Name)
		if byRoot[key] == nil {
			byRoot[key] = &baseGroup{}
			groups = append(groups, byRoot[key])
		}
		byRoot[key].applications = append(byRoot[key].applications, app)
	}
	for i := range e.Hosts {
		if h := &e.Hosts[i]; firstIn[h.ID] != "" {
			group := byRoot[root(firstIn[h.ID])]
			group.hosts = append(group.hosts, h)
		}
	}
	for i := range e.Containers {
		if c := &e.Containers[i]; firstIn[c.ID] != "" && c.State == provider.Confirmed {
			group := byRoot[root(firstIn[c.ID])]
			group.containers = append(group.containers, c)
		}
	}
	return groups
}

// settleBase gives a group's base to each of its members. What a machine or a running application has
// cannot change, so it wins over the base of a new application, which may be only the bundle's default.
func (e *exporter) settleBase(g *baseGroup) {
	var bases []inventory.Base
	var examples []string
	add := func(base inventory.Base, owner string) {
		if base != "" && !slices.Contains(bases, base) {
			bases = append(bases, base)
			examples = append(examples, owner+" has "+string(base))
		}
	}
	for _, app := range g.applications {
		if running := e.running[app.Name]; running != nil {
			add(running.Base, "application "+app.Name)
		}
	}
	for _, h := range g.hosts {
		add(h.Base, "machine "+h.Machine)
	}
	for _, c := range g.containers {
		add(c.Base, "container "+c.ID)
	}
	if len(bases) == 0 {
		for _, app := range g.applications {
			add(app.Base, "application "+app.Name)
		}
	}
	if len(bases) > 1 {
		e.refuse("Juju needs one base for %s and the machines or containers of their units, but %s: state one base in the bundle, and reserve it anew",
			jujumodel.ListNames(g.names()), jujumodel.ListNames(examples))
	}
	if len(bases) != 1 {
		return
	}
	g.base = bases[0]
	for _, app := range g.applications {
		if app.Base != "" && app.Base != g.base && e.isNew(app.Name) {
			e.notice("%s is deployed for %s and not %s, since %s", app.Name, g.base, app.Base, examples[0])
		}
		app.Base = g.base
	}
	for _, h := range g.hosts {
		h.Base = g.base
	}
}

func (g *baseGroup) names() []string {
	names := make([]string, len(g.applications))
	for i, app := range g.applications {
		names[i] = app.Name
	}
	return names
}
