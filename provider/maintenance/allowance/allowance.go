// Package allowance says how much of each application may be down at once. It is pure, and reads models whose lost
// units package health has marked.
package allowance

import (
	"cmp"
	"slices"
	"sync"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

// Group is the units that count against one allowance: an application's, or those of all the OSDs of one Ceph.
type Group struct {
	Applications []Application
	Limit        provider.Limit
	// Up and Lost are the units of all the applications.
	Up, Lost []*provider.Unit
	// Monitor is set for OSDs, to the name by which their model knows it.
	Monitor string

	hostOf    func(*provider.Unit) *provider.Host
	byMachine bool
	// lostMachines have a lost unit. It is kept only if machines are counted.
	lostMachines map[machineKey]bool
}

// Application is a member of a group.
type Application struct {
	Model     string
	Name      string
	Allowance provider.Allowance
	Units     []*provider.Unit
}

// Groups divides the applications of a model that have units, in the model's order.
func Groups(model *provider.Model) (groups []*Group) {
	// Only an allowance that names a kind of domain needs the hosts.
	hosts := sync.OnceValue(func() map[string]*provider.Host {
		byID := make(map[string]*provider.Host, len(model.Hosts))
		for i := range model.Hosts {
			byID[model.Hosts[i].ID] = &model.Hosts[i]
		}
		return byID
	})
	hostOf := func(u *provider.Unit) *provider.Host { return hosts()[u.Host] }
	units := make(map[string][]*provider.Unit, len(model.Applications))
	for i := range model.Units {
		name := model.Units[i].Application()
		units[name] = append(units[name], &model.Units[i])
	}
	monitorOf, ofMonitor := cephMonitors(model), map[string]*Group{}
	for i := range model.Applications {
		app := &model.Applications[i]
		if len(units[app.Name]) == 0 {
			continue
		}
		monitor, isOSD := monitorOf[app.Name]
		g := ofMonitor[monitor]
		if g == nil {
			g = &Group{Monitor: monitor, hostOf: hostOf, byMachine: isOSD}
			groups = append(groups, g)
		}
		if isOSD {
			ofMonitor[monitor] = g
		}
		g.add(Application{model.Name, app.Name, app.MaxUnavailable, units[app.Name]})
	}
	for _, g := range groups {
		g.setLimit()
	}
	return groups
}

// Join returns the group of the OSDs of two others, which are of one Ceph.
func (g *Group) Join(other *Group) *Group {
	hosts := map[*provider.Unit]*provider.Host{}
	joined := &Group{Monitor: g.Monitor, byMachine: true, hostOf: func(u *provider.Unit) *provider.Host { return hosts[u] }}
	for _, part := range []*Group{g, other} {
		for _, app := range part.Applications {
			joined.add(app)
			for _, u := range app.Units {
				hosts[u] = part.hostOf(u)
			}
		}
	}
	joined.setLimit()
	return joined
}

// Qualified gives the name of a member, or of its unit, with the member's model if the group spans several.
func (g *Group) Qualified(app Application, name string) string {
	if slices.ContainsFunc(g.Applications, func(other Application) bool { return other.Model != app.Model }) {
		return app.Model + ":" + name
	}
	return name
}

func (g *Group) add(app Application) {
	g.Applications = append(g.Applications, app)
	for _, u := range app.Units {
		if u.Down == "" {
			g.Up = append(g.Up, u)
		} else {
			g.Lost = append(g.Lost, u)
		}
	}
	if g.byMachine {
		g.lostMachines = machinesOf(g.Lost)
	}
}

// machineKey tells apart the hosts of any models.
type machineKey struct{ machine, host string }

// machinesOf does not merge the guests of one physical machine: Ceph takes each for a host, and may keep copies on both.
func machinesOf(units []*provider.Unit) map[machineKey]bool {
	machines := make(map[machineKey]bool, len(units))
	for _, u := range units {
		machines[machineKey{u.Machine, cmp.Or(u.Host, u.Name)}] = true
	}
	return machines
}

// deployed leaves out the units that are only planned, if the deploy tool is known to run others. They may count as
// down, since it may have added them by now, but they cannot stand in for one that is.
func deployed(units []*provider.Unit) []*provider.Unit {
	isPlanned := func(u *provider.Unit) bool { return !u.Confirmed }
	if confirmed := slices.DeleteFunc(slices.Clone(units), isPlanned); len(confirmed) > 0 {
		return confirmed
	}
	return units
}

// setLimit takes the strictest of the allowances. A count and a kind cannot be compared, so then both hold.
func (g *Group) setLimit() {
	var limit provider.Limit
	var least *int
	for _, app := range g.Applications {
		units := deployed(app.Units)
		size := len(units)
		if g.byMachine {
			size = len(machinesOf(units))
		}
		if count, limited := app.Allowance.Count(size); limited && (least == nil || count < *least) {
			least, limit.Default = &count, app.Allowance == ""
		}
		if kind := app.Allowance.Kind(); kind != "" && !slices.Contains(limit.Within, kind) {
			limit.Within = append(limit.Within, kind)
		}
		if len(g.Applications) > 1 {
			limit.SharedBy = append(limit.SharedBy, g.Qualified(app, app.Name))
		}
	}
	if g.byMachine {
		limit.Machines = least
	} else {
		limit.Units = least
	}
	g.Limit = limit
}

// With returns the group as it would be if each of its applications had another allowance.
func (g *Group) With(allowance provider.Allowance) *Group {
	other := *g
	other.Applications = slices.Clone(g.Applications)
	for i := range other.Applications {
		other.Applications[i].Allowance = allowance
	}
	other.setLimit()
	return &other
}

// Room is the weight that may still go down. It is negative if too much is lost already.
func (g *Group) Room() (room int, limited bool) {
	switch {
	case g.Limit.Machines != nil:
		return *g.Limit.Machines - len(g.lostMachines), true
	case g.Limit.Units != nil:
		return *g.Limit.Units - len(g.Lost), true
	}
	return 0, false
}

// Weight is how much of the room some units that are up would take.
func (g *Group) Weight(units []*provider.Unit) (weight int) {
	if !g.byMachine {
		return len(units)
	}
	for machine := range machinesOf(units) {
		if !g.lostMachines[machine] {
			weight++
		}
	}
	return weight
}

// Domain gives the key of the one domain of a kind that some units lie in. There must be at least one unit.
func (g *Group) Domain(kind inventory.DomainKind, units []*provider.Unit) (domain inventory.Domain, shared bool) {
	domain = g.domainOf(kind, units[0])
	return domain, !slices.ContainsFunc(units[1:], func(u *provider.Unit) bool { return g.domainOf(kind, u) != domain })
}

// domainOf makes a machine of unknown domain a domain of its own, and so too a unit that has no host.
func (g *Group) domainOf(kind inventory.DomainKind, u *provider.Unit) inventory.Domain {
	h := g.hostOf(u)
	if h == nil {
		return inventory.Domain{Name: u.Name}
	}
	if domain := h.Domain(kind); domain.Known() {
		return domain.Key()
	}
	return h.Domain(inventory.KindMachine).Key()
}

// Bears reports whether some units that are up may go down, beside those that are lost.
func (g *Group) Bears(more []*provider.Unit) bool {
	if room, limited := g.Room(); limited && g.Weight(more) > room {
		return false
	}
	if len(g.Limit.Within) == 0 || len(more)+len(g.Lost) == 0 {
		return true
	}
	down := slices.Concat(more, g.Lost)
	for _, kind := range g.Limit.Within {
		if _, shared := g.Domain(kind, down); !shared {
			return false
		}
	}
	return true
}
