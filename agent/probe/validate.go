package probe

import (
	"slices"

	"github.com/berth-project/berth/inventory"
)

// rejects reports whether one part would make a server refuse the whole report, and then leaves a warning.
// Linux allows any bytes in the name of a host, an interface or a folder, and firmware is no stricter.
func (r *reader) rejects(what string, part inventory.Machine) bool {
	part.Name = "probed"
	if inventory.Validate([]inventory.Machine{part}) == nil {
		return false
	}
	r.warn("%s is left out: what the system says of it is not valid", what)
	return true
}

// validText returns the text, or nothing if it fails the strictest check of a name, which is a zone's.
func (r *reader) validText(what, text string) string {
	if r.rejects(what, inventory.Machine{Zone: text}) {
		return ""
	}
	return text
}

// validName is like validText, but allows commas.
func (r *reader) validName(what, text string) string {
	if text == "" || r.rejects(what, inventory.Machine{Hypervisor: text}) {
		return ""
	}
	return text
}

func (r *reader) dropInvalid(m *inventory.Machine) {
	m.NICs = slices.DeleteFunc(m.NICs, func(nic inventory.NIC) bool {
		return r.rejects("a NIC", inventory.Machine{NICs: []inventory.NIC{nic}})
	})
	m.GPUs = slices.DeleteFunc(m.GPUs, func(gpu inventory.GPU) bool {
		return r.rejects("a GPU", inventory.Machine{GPUs: []inventory.GPU{gpu}})
	})
	m.Hypervisor = r.validText("the hypervisor", m.Hypervisor)
	m.Base = inventory.Base(r.validText("the base", string(m.Base)))
	if r.rejects("the name of the Juju agent", inventory.Machine{InUse: m.InUse}) {
		m.InUse = inventory.DetectedJuju
	}
}
