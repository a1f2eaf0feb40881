package agent

import (
	"cmp"
	"encoding/json/jsontext"
	"io/fs"
	"slices"
	"strings"

	"github.com/berth-project/berth/agent/api"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/trust"
)

// fingerprint tells the host that joined from a clone of its disk. It never identifies
// a machine, since any part of it can be missing or shared: only the key does.
type fingerprint struct {
	// Firmware and MachineID are digests.
	Firmware  string   `json:"firmware,omitzero"`
	MachineID string   `json:"machine-id,omitzero"`
	MACs      []string `json:"macs,omitempty"`
	// Unknown holds the fields that a newer agent wrote, so that saving keeps them.
	Unknown jsontext.Value `json:",embed"`
}

// placeholderUUIDs are what firmware reports when its maker gave it no UUID.
var placeholderUUIDs = []string{"03000200-0400-0500-0006-000700080009", "00020003-0004-0005-0006-000700080009"}

// fingerprint reads that of this host, of which m is the probe's result.
func (a *Agent) fingerprint(m *inventory.Machine) fingerprint {
	found := fingerprint{MachineID: digestOfID(a.readID("etc/machine-id"))}
	// A container shows its host's firmware, and may move to another host.
	if m.Platform != inventory.Container && m.Platform != "" {
		found.Firmware = digestOfID(a.firmwareUUID())
	}
	for _, nic := range m.NICs {
		if nic.MAC != "" {
			found.MACs = append(found.MACs, nic.MAC)
		}
	}
	return found
}

// host is what a server is told of this host, whose fingerprint is given.
func (a *Agent) host(current fingerprint) api.Host {
	return api.Host{Firmware: current.Firmware, MachineID: current.MachineID, Boot: digestOfID(a.readID("proc/sys/kernel/random/boot_id"))}
}

// firmwareUUID joins the places where DMI, POWER and s390x keep it.
func (a *Agent) firmwareUUID() string {
	dmi := a.readID("sys/class/dmi/id/product_uuid")
	power := a.readID("proc/device-tree/ibm,partition-uuid") + a.readID("proc/device-tree/vm,uuid")
	_, rest, _ := strings.Cut(a.readID("proc/sysinfo"), "vm00 uuid:")
	s390x, _, _ := strings.Cut(rest, "\n")
	return dmi + power + strings.TrimSpace(s390x)
}

func (a *Agent) readID(name string) string {
	text, _ := fs.ReadFile(a.System.Root, name) // an id that cannot be read is unknown
	return strings.ToLower(strings.TrimSpace(string(text)))
}

// digestOfID is empty for an id that is unset: all zeros, all ones, or a known placeholder.
func digestOfID(id string) string {
	if strings.Trim(id, "0f-") == "" || id == "uninitialized" || slices.Contains(placeholderUUIDs, id) {
		return ""
	}
	return trust.Digest([]byte(id))[:32]
}

// mismatch says what shows that other is from a different host, or is empty if nothing does.
func (f *fingerprint) mismatch(other fingerprint) string {
	// Where both have a firmware UUID, it alone decides.
	if f.Firmware != "" && other.Firmware != "" {
		if f.Firmware != other.Firmware {
			return "another firmware UUID"
		}
		return ""
	}
	if f.MachineID != "" && other.MachineID != "" && f.MachineID != other.MachineID {
		return "another machine-id"
	}
	sharesMAC := slices.ContainsFunc(f.MACs, func(mac string) bool { return slices.Contains(other.MACs, mac) })
	if len(f.MACs) > 0 && len(other.MACs) > 0 && !sharesMAC {
		return "other network cards"
	}
	return ""
}

// replace takes all the parts that this version knows from current.
func (f *fingerprint) replace(current fingerprint) {
	current.Unknown = f.Unknown
	*f = current
}

// update follows a host whose parts are changed one by one. It keeps the parts that cannot be read now.
func (f *fingerprint) update(current fingerprint) {
	f.Firmware = cmp.Or(current.Firmware, f.Firmware)
	f.MachineID = cmp.Or(current.MachineID, f.MachineID)
	if current.MACs != nil {
		f.MACs = current.MACs
	}
}
