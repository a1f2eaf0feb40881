package layout

import (
	"slices"
	"strings"

	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/provider"
)

// slot is where a request wants one unit: on a declared host, beside another
// unit, on some host of another application, or else on a new host.
type slot struct {
	container provider.ContainerType // if set, the unit gets a new container there
	key       string                 // the declared host, also when the other unit leads to one
	beside    *application
	position  int // of the other unit, in beside.placed
	zone      string
	carrier   string // the application that containers-on names, also when the other unit is placed by that
}

func (s slot) onNewHost() bool { return s.key == "" && s.beside == nil }

type visit int

const (
	unvisited visit = iota
	visiting
	visited
)

// resolveTargets gives each application its slots. It returns the applications in topological order, found by
// depth-first search: each comes after those that it is placed beside.
func (e *expansion) resolveTargets() []string {
	const maxCycleShown = 10
	var order, path []string
	depth := map[string]int{}
	var resolve func(name string)
	resolve = func(name string) {
		app := e.apps[name]
		if app.visit != unvisited {
			return
		}
		app.visit = visiting
		depth[name] = len(path)
		path = append(path, name)
		if app.request != nil {
			app.slots = e.slotsOf(app.request, func(t provider.Target) bool {
				if e.apps[t.Name].visit == visiting {
					cycle := path[depth[t.Name]:]
					if len(cycle) > maxCycleShown {
						cycle = append(cycle[:maxCycleShown-2:maxCycleShown-2], "...", name)
					}
					e.mistakes.Add(t.At, "placements go round in a circle: %s to %s", strings.Join(cycle, " to "), t.Name)
					return false
				}
				resolve(t.Name)
				return true
			})
		}
		app.visit = visited
		path = path[:len(path)-1]
		order = append(order, name)
	}
	for _, name := range SortedKeys(e.apps) {
		resolve(name)
	}
	return order
}

// slotsOf turns an application's to into slots. resolve resolves the application that a target names, and returns
// false on a cycle.
func (e *expansion) slotsOf(r *provider.ApplicationRequest, resolve func(provider.Target) bool) []slot {
	slots := make([]slot, max(r.Units, min(len(r.To), e.staying(e.apps[r.Name]))))
	if e.request.Kubernetes {
		return slots
	}
	placedByTo := max(len(slots), len(r.To))
	if carrier := e.apps[r.Name].merged.ContainersOn; carrier != "" {
		placedByTo = len(r.To)
		for i := placedByTo; i < len(slots); i++ {
			slots[i] = slot{container: provider.LXD, carrier: carrier}
		}
	}
	if len(r.To) == 0 {
		return slots
	}
	taken := map[string]int{} // how many units of each other application have been used in order
	for i := range placedByTo {
		t := r.To[min(i, len(r.To)-1)]
		isHost := e.namesHost(r.Name, t)
		if i >= len(r.To) && (isHost || t.HasUnit) {
			e.notice("application %s has more units than to entries: as in Juju, each of the last %d gets a new host", r.Name, len(slots)-i)
			break
		}
		s := slot{container: t.Container, zone: t.Zone}
		switch {
		case t.Container != "" && !isType(t.Container):
			e.mistakes.Add(t.At, "application %s: %q is not a container type: use lxd or kvm", r.Name, t.Container)
		case t.Name == "":
		case isHost:
			s.key = t.Name
		case e.apps[t.Name] == nil:
			e.reportUnknownTarget(r.Name, t)
		case !resolve(t):
		case t.HasUnit:
			s = e.besideUnit(r.Name, t)
		default:
			s = e.besideNext(r.Name, t, taken)
		}
		if i < len(slots) {
			slots[i] = s
		}
	}
	return slots
}

// namesHost reports whether a target is a host's key. A key need not be
// declared if the model has that host or the operator maps it.
func (e *expansion) namesHost(from string, t provider.Target) bool {
	if t.Name == "" || t.HasUnit {
		return false
	}
	// An application cannot be placed beside itself, so its own name can only mean a host.
	isApplication := e.apps[t.Name] != nil && t.Name != from
	if e.specs[t.Name] != nil {
		if isApplication {
			e.mistakes.Add(t.At, "application %s: %s is both a machine and an application; rename the machine, or write %s/0 for the unit", from, t.Name, t.Name)
		}
		return true
	}
	_, inModel := e.hosts.Find(t.Name)
	_, mapped := e.request.MapMachines.Pairs[t.Name]
	if isApplication || !inModel && !mapped {
		return false
	}
	e.specs[t.Name] = &provider.HostSpec{Key: t.Name, At: t.At}
	e.undeclared[t.Name] = true
	e.avoidHostID(t.Name)
	if !mapped {
		e.hostOf[t.Name] = t.Name
	}
	return true
}

func (e *expansion) reportUnknownTarget(from string, t provider.Target) {
	switch {
	case t.Name == string(provider.LXD) || t.Name == string(provider.KVM):
		e.mistakes.Add(t.At, "application %s: %s alone names an application; write %s:new for a guest on a new host", from, t.Name, t.Name)
	case leadingDigits(t.Name) == len(t.Name):
		e.mistakes.Add(t.At, "application %s: machine %s is not declared under machines%s", from, t.Name, e.overlayHint(len(e.request.Hosts) == 0))
	case len(e.mistakes) < maxHints:
		hint := spelling.Hint(t.Name, append(SortedKeys(e.apps), SortedKeys(e.specs)...))
		e.mistakes.Add(t.At, "application %s: there is no machine or application %s%s%s", from, t.Name, hint, e.overlayHint(hint == ""))
	default:
		e.mistakes.Add(t.At, "application %s: there is no machine or application %s", from, t.Name)
	}
}

// overlayHint returns a suffix for the first message that suggests an overlay was given without its bundle.
func (e *expansion) overlayHint(likely bool) string {
	if !likely || e.hintedOverlay || e.oldHosts > 0 {
		return ""
	}
	e.hintedOverlay = true
	return "; if this file is an overlay, give its bundle first and this file with --overlay"
}

// maxHints limits how many mistakes get a spelling hint, since each hint compares against every name.
const maxHints = 50

func besidePosition(other *application, position int, container provider.ContainerType) slot {
	s := slot{container: container, beside: other, position: position}
	if 0 <= position && position < len(other.slots) {
		s.key, s.carrier = other.slots[position].key, other.slots[position].carrier
	}
	return s
}

// besideUnit resolves APP/N: the request's Nth unit, else the model's by name, else by position.
func (e *expansion) besideUnit(from string, t provider.Target) slot {
	other := e.apps[t.Name]
	if 0 <= t.Unit && t.Unit < len(other.slots) {
		return besidePosition(other, t.Unit, t.Container)
	}
	at, found := slices.BinarySearchFunc(other.present, t.Unit, func(u, number int) int { return e.Model.Units[u].Number() - number })
	switch {
	case found && !e.request.Prune:
	case 0 <= t.Unit && t.Unit < e.staying(other):
		at = t.Unit
		e.notice("application %s: the model has no %s/%d, so that is taken by position, as %s", from, t.Name, t.Unit, e.Model.Units[other.present[at]].Name)
	default:
		e.mistakes.Add(t.At, "application %s: there is no unit %s/%d; %s has %d, counted from 0",
			from, t.Name, t.Unit, t.Name, e.units(other))
		return slot{}
	}
	// A placeholder application with only that unit keeps the reference exact, however the real one's units are
	// matched to slots.
	return besidePosition(&application{placed: other.present[at : at+1]}, 0, t.Container)
}

// besideNext resolves a bare APP: its units in order, and then bare new hosts, as Juju does.
func (e *expansion) besideNext(from string, t provider.Target, taken map[string]int) slot {
	other := e.apps[t.Name]
	position := taken[t.Name]
	units := e.units(other)
	taken[t.Name]++
	if position == units {
		e.notice("application %s outnumbers the %d of %s that it is placed with: as in Juju, each further unit gets a new host and no container", from, units, t.Name)
	}
	if position >= units {
		return slot{}
	}
	return besidePosition(other, position, t.Container)
}
