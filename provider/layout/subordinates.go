package layout

import (
	"github.com/berth-project/berth/provider/charms"
	"github.com/berth-project/berth/provider/constraints"
)

// checkSubordinates refuses what Juju refuses of a subordinate: units of its own, and constraints. Units that the
// model already has are let be, so that it can still be changed.
func (e *expansion) checkSubordinates() {
	if e.request.Kubernetes {
		return
	}
	for i := range e.Model.Applications {
		merged := &e.Model.Applications[i]
		app := e.apps[merged.Name]
		r := app.request
		if r == nil || r.Principal || !charms.IsSubordinateIn(e.Model, merged) {
			continue
		}
		refuse := func(what, keys string) {
			e.mistakes.Add(r.At, "application %s: %s is a subordinate charm, which runs beside its principal's units, and Juju refuses %s for it: remove its %s",
				r.Name, charms.Name(charms.URL(merged)), what, keys)
		}
		switch {
		case r.Units > len(app.present) && len(r.To) > 0:
			refuse("units", "num_units and to")
		case r.Units > len(app.present):
			refuse("units", "num_units")
		case len(app.present) == 0 && !r.Constraints.Without(constraints.Arch).IsZero():
			// An arch alone is let through: it also says which build of the charm to fetch.
			refuse("constraints", "constraints")
		}
	}
}
