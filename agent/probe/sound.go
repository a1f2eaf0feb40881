package probe

import (
	"slices"

	"github.com/berth-project/berth/inventory"
)

// unsound reports, with a warning, whether a server would refuse the whole report for one part of it.
// Linux lets a host, an interface or a folder have any bytes for a name, and firmware says what it likes.
func (r *reader) unsound(what string, part inventory.Machine) bool {
	part.Name = "probed"
	if inventory.Validate([]inventory.Machine{part}) == nil {
		return false
	}
	r.warn("%s is left out: what the system says of it is not valid", what)
	return true
}

// soundText holds a name to the strictest rule, which is a zone's.
func (r *reader) soundText(what, text string) string {
	if r.unsound(what, inventory.Machine{Zone: text}) {
		return ""
	}
	return text
}

func (r *reader) dropUnsound(m *inventory.Machine) {
	m.NICs = slices.DeleteFunc(m.NICs, func(nic inventory.NIC) bool {
		return r.unsound("a NIC", inventory.Machine{NICs: []inventory.NIC{nic}})
	})
	m.GPUs = slices.DeleteFunc(m.GPUs, func(gpu inventory.GPU) bool {
		return r.unsound("a GPU", inventory.Machine{GPUs: []inventory.GPU{gpu}})
	})
	m.Hypervisor = r.soundText("the hypervisor", m.Hypervisor)
	m.Base = inventory.Base(r.soundText("the base", string(m.Base)))
	if r.unsound("the name of the Juju agent", inventory.Machine{InUse: m.InUse}) {
		m.InUse = "Juju agent"
	}
}
