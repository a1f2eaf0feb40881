package provider

import (
	"slices"

	"github.com/berth-project/berth/provider/constraints"
)

// ContainerConstraints gives, by ID, what each container's applications ask of it. Of two numbers the larger wins.
// The model's constraints fill in the rest, except virt-type and sizes: a size is a minimum for a host, but would
// be a limit for a container.
func (m *Model) ContainerConstraints() map[string]constraints.Value {
	inherited := m.Settings.Constraints.Without(constraints.Cores, constraints.Mem, constraints.RootDisk, constraints.VirtType)
	asked := m.unitConstraints(func(u *Unit) string { return u.Container })
	for i := range m.Containers {
		asked[m.Containers[i].ID] = asked[m.Containers[i].ID].Inherit(inherited)
	}
	return asked
}

// HostConstraints gives, by ID, each host's constraints, filled in by those of the applications directly on it and then the model's.
func (m *Model) HostConstraints() map[string]constraints.Value {
	asked := m.unitConstraints(func(u *Unit) string {
		if u.Container != "" {
			return ""
		}
		return u.Host
	})
	for i := range m.Hosts {
		h := &m.Hosts[i]
		asked[h.ID] = h.Constraints.Inherit(asked[h.ID]).Inherit(m.Settings.Constraints)
	}
	return asked
}

// unitConstraints merges the constraints of the units for which instanceOf returns the same ID. It skips those for
// which it returns "".
func (m *Model) unitConstraints(instanceOf func(*Unit) string) map[string]constraints.Value {
	byApplication := make(map[string]constraints.Value, len(m.Applications))
	for i := range m.Applications {
		byApplication[m.Applications[i].Name] = m.Applications[i].Constraints
	}
	asked := map[string]constraints.Value{}
	for i := range m.Units {
		id := instanceOf(&m.Units[i])
		for _, term := range byApplication[m.Units[i].Application()].Terms() {
			if old, set := asked[id].Get(term.Key); id != "" && (!set || term.Number > old.Number) {
				asked[id] = asked[id].With(term)
			}
		}
	}
	return asked
}

// IsVM reports whether a container with the given constraints is a VM.
func (c *Container) IsVM(asked constraints.Value) bool {
	return c.Type == KVM || slices.Contains(asked.Words(constraints.VirtType), constraints.VirtualMachine)
}
