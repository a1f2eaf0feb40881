package layout

import (
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/provider"
)

// Surplus is the choice that a request with Prune leaves open: which units go from the applications that have too many.
type Surplus struct {
	// Model has the request's applications and policies, and the units that those have now.
	Model *provider.Model
	// Cuts has an entry for each such application. One that is placed with another comes before it.
	Cuts []Cut
	// Beside maps an application to those that its to places it with.
	Beside map[string][]string
}

// Cut is what one application gives up.
type Cut struct {
	Application string
	Remove      int
	// Pinned holds the names of the units that stay because to names their hosts.
	Pinned map[string]bool
	// InZone is how many of the others stay in each zone, in lower case, because to names it.
	InZone map[string]int
}

// Chooser names the units to remove.
type Chooser func(Surplus) ([]string, error)

// checkWhole refuses a request that is unlikely to be meant as the whole of a model.
func (e *expansion) checkWhole() {
	if e.request.Revision != nil {
		return // its caller has read this very model
	}
	var running []string
	for _, name := range SortedKeys(e.apps) {
		if app := e.apps[name]; len(app.present) > 0 && app.request != nil {
			return
		} else if len(app.present) > 0 {
			running = append(running, name)
		}
	}
	const wayOut = "if that is meant, release the model first: berth release --model %s --all"
	switch {
	case len(running) > 0:
		e.mistakes.Add(document.Position{}, "the request has none of the applications that run in model %s (%s), so pruning would release every unit; "+wayOut,
			e.Model.Name, spelling.Some(running, 3, 4), e.Model.Name)
	case len(e.request.Applications)+len(e.request.Hosts) == 0 && len(e.Model.Applications)+len(e.Model.Hosts) > 0:
		e.mistakes.Add(document.Position{}, "the request is empty, so pruning would release all of model %s; "+wayOut, e.Model.Name, e.Model.Name)
	}
}

// dropUnrequested forgets the applications and relations that the request lacks, so that nothing in it can name them.
// Their units stay in the model's list until releaseLeaving, since the expansion knows units by their places in it.
func (e *expansion) dropUnrequested() {
	for name, app := range e.apps {
		if app.request != nil {
			continue
		}
		for _, u := range app.present {
			e.leaving[e.Model.Units[u].Name] = true
			e.vacated[e.Model.Units[u].Host] = true
		}
		delete(e.apps, name)
	}
	e.Model.Applications = slices.DeleteFunc(e.Model.Applications, func(a provider.Application) bool { return e.apps[a.Name] == nil })
	dropped := map[provider.Relation]bool{}
	for _, relation := range MissingRelations(e.request.Relations, e.Model.Relations) {
		dropped[relation] = true
	}
	e.Model.Relations = slices.DeleteFunc(e.Model.Relations, func(r provider.Relation) bool { return dropped[r] })
	e.Model.Kept = nil
}

// clearApplication removes from the model's application all that a request can say of it, ahead of the merge.
func (e *expansion) clearApplication(old *provider.Application, r *provider.ApplicationRequest) {
	// An endpoint that the request leaves out falls to its default space, if it has one.
	if _, hasDefault := r.Bindings[""]; hasDefault {
		e.checkBindings(old, r, SortedKeys(Overlay(old.Bindings, r.Bindings)))
	} else {
		e.checkBindings(old, r, SortedKeys(r.Bindings))
	}
	cleared := provider.Application{Name: old.Name, Base: old.Base, Bindings: r.Bindings}
	if e.request.Base != "" {
		cleared.Base = e.request.Base
	}
	if !r.Constraints.IsZero() {
		cleared.Constraints = old.Constraints // so that the merge can tell whether they are new
	}
	*old = cleared
}

// cutSurplus has the surplus units chosen, and takes them from their applications. order is that of resolveTargets.
func (e *expansion) cutSurplus(order []string, choose Chooser) error {
	surplus := Surplus{Beside: map[string][]string{}}
	for _, name := range slices.Backward(order) {
		if app := e.apps[name]; app.merged.ContainersOn != "" || len(app.request.To) > 0 {
			surplus.Cuts = e.appendCut(surplus.Cuts, name)
			surplus.Beside[name] = besideNames(app)
		}
	}
	for _, name := range order {
		if _, listed := surplus.Beside[name]; !listed {
			surplus.Cuts = e.appendCut(surplus.Cuts, name)
		}
	}
	if len(surplus.Cuts) == 0 {
		return nil
	}
	if e.request.Kubernetes {
		e.leaveNewest(surplus.Cuts)
	} else {
		surplus.Model = e.withoutLeaving()
		chosen, err := choose(surplus)
		if err != nil {
			return err
		}
		for _, name := range chosen {
			e.leaving[name] = true
		}
	}
	for _, cut := range surplus.Cuts {
		app := e.apps[cut.Application]
		app.present = slices.DeleteFunc(app.present, func(u int) bool { return e.leaving[e.Model.Units[u].Name] })
	}
	return nil
}

func (e *expansion) leaveNewest(cuts []Cut) {
	for _, cut := range cuts {
		present := e.apps[cut.Application].present
		for _, u := range present[len(present)-cut.Remove:] {
			e.leaving[e.Model.Units[u].Name] = true
		}
	}
}

// besideNames lists the applications that an application's slots are beside, other than by way of a declared host.
func besideNames(app *application) []string {
	names := map[string]bool{}
	for _, s := range app.slots {
		if s.beside != nil && s.key == "" {
			names[s.beside.merged.Name] = true
		}
	}
	return SortedKeys(names)
}

// appendCut adds an application's cut, if it has more units than slots.
func (e *expansion) appendCut(cuts []Cut, name string) []Cut {
	app := e.apps[name]
	if len(app.present) <= len(app.slots) {
		return cuts
	}
	cut := Cut{Application: name, Remove: len(app.present) - len(app.slots), Pinned: map[string]bool{}, InZone: map[string]int{}}
	type place struct {
		host      string
		container bool
	}
	// Each list has the oldest first.
	unitsAt := map[place][]string{}
	for _, u := range app.present {
		unit := &e.Model.Units[u]
		at := place{unit.Host, unit.Container != ""}
		unitsAt[at] = append(unitsAt[at], unit.Name)
	}
	pin := func(at place) bool {
		units := unitsAt[at]
		if len(units) > 0 {
			cut.Pinned[units[0]], unitsAt[at] = true, units[1:]
		}
		return len(units) > 0
	}
	// A slot takes a unit that is contained as it asks if there is one, and else any other on its host.
	var unmatched []place
	for _, s := range app.slots {
		if at := (place{e.hostOf[s.key], s.container != ""}); at.host != "" && !pin(at) {
			unmatched = append(unmatched, at)
		}
		if s.zone != "" {
			cut.InZone[strings.ToLower(s.zone)]++
		}
	}
	for _, at := range unmatched {
		pin(place{at.host, !at.container})
	}
	return append(cuts, cut)
}

func (e *expansion) withoutLeaving() *provider.Model {
	model := e.Model.Clone()
	model.Units = slices.DeleteFunc(model.Units, func(u provider.Unit) bool { return e.leaving[u.Name] })
	Sort(model)
	return model
}

// releaseLeaving removes the units that go, the containers that this empties, and the hosts that have nothing and that the request does not declare.
func (e *expansion) releaseLeaving() {
	m := e.Model
	remove(m, nil, e.leaving)
	empty := make(map[string]bool, len(m.Hosts))
	for i := range m.Hosts {
		empty[m.Hosts[i].ID] = true
	}
	for _, id := range e.hostOf {
		delete(empty, id)
	}
	for i := range m.Units {
		delete(empty, m.Units[i].Host)
	}
	for i := range m.Containers {
		delete(empty, m.Containers[i].Host)
	}
	remove(m, empty, nil)
}
