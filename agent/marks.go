package agent

import (
	"cmp"
	"io/fs"
	"slices"
	"strings"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/trust"
)

// marks tell the host that joined from a copy of its disk. They never identify a
// machine, since any of them can be missing or shared: only the key does.
type marks struct {
	// Firmware and MachineID are digests.
	Firmware  string   `json:"firmware,omitzero"`
	MachineID string   `json:"machine-id,omitzero"`
	MACs      []string `json:"macs,omitempty"`
}

// placeholderUUIDs are what firmware says when its maker gave it no UUID.
var placeholderUUIDs = []string{"03000200-0400-0500-0006-000700080009", "00020003-0004-0005-0006-000700080009"}

func (a *Agent) marks(m *inventory.Machine) marks {
	read := func(name string) string {
		text, _ := fs.ReadFile(a.System.Root, name) // a mark that cannot be read is unknown
		return strings.ToLower(strings.TrimSpace(string(text)))
	}
	digest := func(text string) string {
		if strings.Trim(text, "0f-") == "" || text == "uninitialized" || slices.Contains(placeholderUUIDs, text) {
			return ""
		}
		return trust.Digest([]byte(text))[:32]
	}
	found := marks{MachineID: digest(read("etc/machine-id"))}
	// A container shows its host's firmware, and may move to another host.
	if m.Platform != inventory.Container && m.Platform != "" {
		firmware := read("sys/class/dmi/id/product_uuid") + read("proc/device-tree/ibm,partition-uuid") + read("proc/device-tree/vm,uuid")
		_, guest, _ := strings.Cut(read("proc/sysinfo"), "vm00 uuid:")
		guest, _, _ = strings.Cut(guest, "\n")
		found.Firmware = digest(firmware + strings.TrimSpace(guest))
	}
	for _, nic := range m.NICs {
		if nic.MAC != "" {
			found.MACs = append(found.MACs, nic.MAC)
		}
	}
	return found
}

// differ says how another host's marks show that it is not this one, or is empty if they do not.
func (m marks) differ(other marks) string {
	switch {
	case m.Firmware != "" && other.Firmware != "":
		if m.Firmware != other.Firmware {
			return "another firmware UUID"
		}
	case m.MachineID != "" && other.MachineID != "" && m.MachineID != other.MachineID:
		return "another machine-id"
	case len(m.MACs) > 0 && len(other.MACs) > 0 && !slices.ContainsFunc(m.MACs, func(mac string) bool { return slices.Contains(other.MACs, mac) }):
		return "other network cards"
	}
	return ""
}

// renewed follows a host whose parts are changed one by one, and keeps the marks that cannot be read now.
func (m marks) renewed(now marks) marks {
	if now.MACs == nil {
		now.MACs = m.MACs
	}
	return marks{cmp.Or(now.Firmware, m.Firmware), cmp.Or(now.MachineID, m.MachineID), now.MACs}
}
