package juju

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/layout"
)

// pendingUnits returns the units that Juju is yet to put on a machine, in the order of their numbers.
func (e *exporter) pendingUnits() []*provider.Unit {
	var pending []*provider.Unit
	for i := range e.Units {
		if u := &e.Units[i]; !u.Confirmed && u.Host != "" {
			pending = append(pending, u)
		}
	}
	slices.SortStableFunc(pending, func(a, b *provider.Unit) int {
		return cmp.Or(cmp.Compare(a.Application(), b.Application()), cmp.Compare(a.Number(), b.Number()))
	})
	return pending
}

// listUnits writes the place of every unit. The script adds units from this list, and compares Juju's model with it.
//
// A bundle cannot do that work. On a mapped machine, Juju puts a unit that is meant for another's container on the
// bare host. It also completes a partly deployed application by count, which can put a unit on a new machine.
func (s *script) listUnits(vacated []provider.DeployedMachine) {
	pending := s.pendingUnits()
	firstNew := map[string]int{} // by application: no unit that was imported has this number, or a higher one
	for _, u := range slices.Backward(pending) {
		firstNew[u.Application()] = u.Number()
	}
	for _, u := range s.Units {
		if !u.Confirmed || u.Host == "" {
			continue
		}
		if first, grows := firstNew[u.Application()]; grows {
			firstNew[u.Application()] = max(first, u.Number()+1)
		}
		if !isLost(s.hosts[u.Host]) {
			s.line("imported_unit", u.Name, cmp.Or(u.Container, u.Host))
		}
	}
	places := map[string]string{"": "host"}
	for i := range s.Containers {
		places[s.Containers[i].ID] = placeOf(&s.Containers[i])
	}
	for _, u := range pending {
		s.step("new_unit", u.Application(), s.routes[u.Host].instanceID, places[u.Container])
	}
	for _, name := range layout.SortedKeys(firstNew) {
		if s.isNew(name) {
			firstNew[name] = 0
		}
		s.line("no_others", name, strconv.Itoa(firstNew[name]))
	}
	for _, m := range vacated {
		s.line("vacated", m.KnownAs)
	}
}

// placeOf is how the script's plan names a container: by its id if Juju has it, and otherwise by a label.
func placeOf(c *provider.Container) string {
	if c.State == provider.Confirmed {
		return c.ID
	}
	return string(c.Type) + ":" + c.ID
}

// isLost reports whether a host may be removed from Juju at any moment, so that the script cannot rely on it.
func isLost(h *provider.Host) bool { return h == nil || h.Down != "" || h.Taken != "" }

// scale grows the running applications of a Kubernetes model.
func (s *script) scale() {
	counts, grows := map[string]int{}, map[string]bool{}
	for _, u := range s.Units {
		counts[u.Application()]++
		if !u.Confirmed && !s.isNew(u.Application()) {
			grows[u.Application()] = true
		}
	}
	for _, name := range layout.SortedKeys(grows) {
		s.step("run scale-application", name, strconv.Itoa(counts[name]))
	}
}
