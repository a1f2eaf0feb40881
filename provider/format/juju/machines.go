package juju

import (
	"maps"
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/layout/jujumodel"
)

// SystemID is the id in MAAS of a host's machine, or "" if it is not one of MAAS's.
func SystemID(h *provider.Host, m *inventory.Machine) string {
	if h.Guest == nil && jujumodel.IsSystemID(h.InstanceID, h.Address, m) {
		return h.InstanceID
	}
	return ""
}

// ContainerConstraints gives, by ID, the constraints with which to ask Juju for each container. One that is made
// before its units gets no network from their bindings, so those spaces are among its constraints.
func ContainerConstraints(model *provider.Model) map[string]constraints.Value {
	asked := WithBoundSpaces(model, model.ContainerConstraints(), func(u *provider.Unit) string { return u.Container })
	for id, v := range asked {
		asked[id] = forJuju(v, "")
	}
	return asked
}

// WithBoundSpaces adds to the constraints of hosts or containers, by ID, the spaces that their units need. It changes asked, and returns it.
func WithBoundSpaces(model *provider.Model, asked map[string]constraints.Value, idOf func(*provider.Unit) string) map[string]constraints.Value {
	apps := jujumodel.ByName(model.Applications)
	spaces := map[string][]string{}
	for i := range model.Units {
		u := &model.Units[i]
		if app := apps[u.Application()]; app != nil && idOf(u) != "" {
			spaces[idOf(u)] = slices.Concat(spaces[idOf(u)], slices.Collect(maps.Values(app.Bindings)), app.Constraints.Words(constraints.Spaces))
		}
	}
	for id, v := range asked {
		words := slices.DeleteFunc(slices.Concat(spaces[id], v.Words(constraints.Spaces)), func(space string) bool { return space == "" })
		if len(words) > 0 {
			slices.Sort(words)
			v = v.With(constraints.Term{Key: constraints.Spaces, Words: slices.Compact(words)})
		}
		asked[id] = v
	}
	return asked
}
