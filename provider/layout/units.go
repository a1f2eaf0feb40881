package layout

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
)

// vacant marks a slot that has no unit yet.
const vacant = -1

// makeRoom grows the model's lists once, since their entries are large.
func (e *expansion) makeRoom() {
	var units, containers, hosts int
	for _, app := range e.apps {
		missing := max(0, len(app.slots)-len(app.present))
		units += missing
		for _, s := range app.slots[len(app.slots)-min(missing, len(app.slots)):] {
			if s.container != "" || app.merged != nil && app.merged.ContainersOn != "" {
				containers++
			}
			if s.onNewHost() {
				hosts++
			}
		}
	}
	m := e.Model
	m.Hosts, m.Containers, m.Units = slices.Grow(m.Hosts, hosts+len(e.specs)), slices.Grow(m.Containers, containers), slices.Grow(m.Units, units)
}

// addUnits gives an application the units that it lacks.
func (e *expansion) addUnits(name string) {
	app := e.apps[name]
	e.matchUnitsToSlots(name, app)
	missing := len(app.slots) - len(app.present)
	if r := app.request; r != nil && 0 < r.Units && r.Units < len(app.present) {
		e.addDifference(name, "has %d units in the model, and %d in the request", len(app.present), r.Units)
		e.notice("application %s keeps its %d units, though num_units is %d: release units, or prune, to remove them", name, len(app.present), r.Units)
	}
	if missing <= 0 {
		return
	}
	number := e.Model.Retired[name]
	if len(app.present) > 0 {
		number = max(number, e.Model.Units[app.present[len(app.present)-1]].Number()+1)
	}
	e.Model.Units = slices.Grow(e.Model.Units, missing)
	for i, s := range app.slots {
		if app.placed[i] != vacant {
			continue
		}
		unit := provider.Unit{Name: name + "/" + strconv.Itoa(number)}
		if !e.request.Kubernetes {
			e.placeUnit(&unit, s, app.request, app.merged.Base)
		}
		app.placed[i] = len(e.Model.Units)
		number++
		e.Model.Units = append(e.Model.Units, unit)
	}
}

// placeUnit finds or creates the host and container of a new unit. base is the one that the model has for its
// application.
func (e *expansion) placeUnit(unit *provider.Unit, s slot, r *provider.ApplicationRequest, base inventory.Base) {
	switch {
	case s.beside != nil:
		other := &e.Model.Units[s.beside.placed[s.position]]
		unit.Host, unit.Container = other.Host, other.Container
	case s.carrier != "":
		unit.Host = e.addFloatingHost(s.carrier)
	case s.key != "":
		unit.Host = e.hostFor(s.key)
		e.askBase(&e.Model.Hosts[e.hosts.Position(unit.Host)], e.specs[s.key].Base, "machine "+s.key)
	default:
		host := e.addHost(e.generateID())
		unit.Host = host.ID
		unit.OwnsHost = s.container != ""
		if s.zone != "" {
			host.Constraints = host.Constraints.With(constraints.Term{Key: constraints.Zones, Words: []string{s.zone}})
		}
		if s.container == "" {
			host.Base = cmp.Or(base, host.Base)
		}
	}
	if s.container != "" {
		unit.Container = e.addContainer(unit.Host, s.container, base)
	}
	if unit.Container == "" && r.Base != "" {
		e.askBase(&e.Model.Hosts[e.hosts.Position(unit.Host)], r.Base, "application "+r.Name)
	}
}

// matchUnitsToSlots matches an application's existing units with its slots, by where they are and not by their
// numbers. The slots that new units must fill are left vacant.
func (e *expansion) matchUnitsToSlots(name string, app *application) {
	app.placed = slices.Repeat([]int{vacant}, len(app.slots))
	if len(app.present) == 0 {
		return
	}
	unpaired := slices.Clone(app.present)
	// match pairs each vacant slot with an unpaired unit that has the same non-empty trait.
	match := func(ofSlot func(slot) string, ofUnit func(*provider.Unit) string) {
		if len(unpaired) == 0 {
			return
		}
		waiting := map[string][]int{} // the vacant slots, by trait
		for i := range app.slots {
			if app.placed[i] != vacant {
				continue
			}
			if trait := ofSlot(app.slots[i]); trait != "" {
				waiting[trait] = append(waiting[trait], i)
			}
		}
		if len(waiting) == 0 {
			return
		}
		unpaired = slices.DeleteFunc(unpaired, func(u int) bool {
			trait := ofUnit(&e.Model.Units[u])
			slots := waiting[trait]
			if len(slots) > 0 {
				app.placed[slots[0]], waiting[trait] = u, slots[1:]
			}
			return len(slots) > 0
		})
	}
	anywhere := func(s slot) bool { return s.onNewHost() && s.zone == "" }
	ifAnywhere := func(s slot, trait string) string {
		if anywhere(s) {
			return trait
		}
		return ""
	}
	containment := func(host string, inContainer bool) string {
		if host == "" {
			return ""
		}
		return host + " " + strconv.FormatBool(inContainer)
	}
	// The passes go from the most to the least specific: host and containment, host, and zone; then, for slots on a
	// new host, unit number and container type, container type, and anything.
	match(func(s slot) string { return containment(e.hostWanted(s), s.container != "") },
		func(u *provider.Unit) string { return containment(u.Host, u.Container != "") })
	match(e.hostWanted, func(u *provider.Unit) string { return u.Host })
	match(func(s slot) string { return strings.ToLower(s.zone) }, func(u *provider.Unit) string { return strings.ToLower(u.Zone) })
	unpaired = slices.DeleteFunc(unpaired, func(u int) bool {
		unit := &e.Model.Units[u]
		i := unit.Number()
		fits := 0 <= i && i < len(app.slots) && app.placed[i] == vacant && anywhere(app.slots[i]) && string(app.slots[i].container) == e.containerType(unit)
		if fits {
			app.placed[i] = u
		}
		return fits
	})
	match(func(s slot) string { return ifAnywhere(s, "in "+string(s.container)) }, func(u *provider.Unit) string { return "in " + e.containerType(u) })
	match(func(s slot) string { return ifAnywhere(s, "any") }, func(*provider.Unit) string { return "any" })

	// Units on hosts that the request does not name still count, and fill its first vacant slots.
	open := 0
	for _, u := range unpaired {
		for open < len(app.slots) && app.placed[open] != vacant {
			open++
		}
		if open == len(app.slots) {
			app.placed = append(app.placed, u)
			continue
		}
		app.placed[open] = u
		e.addDifference(name, "has %s on host %s, which its to does not name", e.Model.Units[u].Name, e.Model.Units[u].Host)
	}
}

// containerType is empty for a unit that is directly on its host.
func (e *expansion) containerType(u *provider.Unit) string {
	if at, inContainer := e.containers[u.Container]; inContainer {
		return string(e.Model.Containers[at].Type)
	}
	return ""
}

// hostWanted is the ID of the host that a slot names, or "" if there is none yet.
func (e *expansion) hostWanted(s slot) string {
	if s.beside != nil {
		return e.Model.Units[s.beside.placed[s.position]].Host
	}
	return e.hostOf[s.key]
}
