package inventory

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unique"
)

// Hardware holds the facts about a machine that few requests ask for. As in Machine, a zero value or a nil list
// means unknown. Copies of a machine share it, so replace it rather than change it: see Machine.EditHardware.
type Hardware struct {
	CPUModel  string      `json:"cpu-model,omitzero" check:"name"`
	CPUFlags  CPUFlags    `json:"cpu-flags,omitzero" check:"note"`
	NUMANodes int         `json:"numa-nodes,omitzero" check:"cpus"`
	HugePages []HugePages `json:"huge-pages,omitzero" check:"huge-pages"`
	Serial    string      `json:"serial,omitzero" check:"name"`
	// DiskDetails has one entry for each of Machine.Disks, which alone says how many there are and how large.
	// Use Machine.SpareDisks and Machine.SetSpareDisks.
	DiskDetails []DiskDetail `json:"disk-details,omitempty" check:"disk-detail"`
	// Inspection names the examination by the machine's source, such as a commissioning, that its GPUs and CPUFlags are from.
	Inspection string `json:"inspection,omitzero" check:"name"`
}

// CPUFlags are the CPU's features as the kernel names them, separated by spaces.
// They are one string because there are hundreds, and a fleet has few distinct sets.
type CPUFlags string

// Has reports whether a flag is among them.
func (f CPUFlags) Has(flag string) bool {
	for own := range strings.FieldsSeq(string(f)) {
		if strings.EqualFold(own, flag) {
			return true
		}
	}
	return false
}

// UnmarshalText takes commas as well as spaces, and lets machines with the same flags share one string.
func (f *CPUFlags) UnmarshalText(text []byte) error {
	*f = CPUFlags(unique.Make(strings.ReplaceAll(string(text), ",", " ")).Value())
	return nil
}

// HugePages is the memory that the kernel has set aside in pages of one size.
type HugePages struct {
	PageKiB uint64 `json:"page-kib" check:"memory-kib"`
	Total   Size   `json:"total" check:"memory"`
}

// Disk is a spare disk.
type Disk struct {
	Size Size `json:"size"`
	DiskDetail
}

// DiskDetail is what may be known of a disk besides its size.
type DiskDetail struct {
	Name string   `json:"name,omitzero" check:"name"` // such as sdb
	Kind DiskKind `json:"kind,omitzero" check:"disk-kind"`
	Tags []string `json:"tags,omitempty" check:"word"`
}

// DiskKind is the sort of device that a disk is. Empty means unknown.
type DiskKind string

// The kinds of disk.
const (
	HDD    DiskKind = "hdd"
	SSD    DiskKind = "ssd"
	NVMe   DiskKind = "nvme"
	Bcache DiskKind = "bcache"
	RAID   DiskKind = "raid"
)

// ParseDiskKind reads the name of a kind of disk.
func ParseDiskKind(text string) (DiskKind, error) {
	kind := DiskKind(strings.ToLower(strings.TrimSpace(text)))
	if !slices.Contains([]DiskKind{HDD, SSD, NVMe, Bcache, RAID}, kind) {
		return "", fmt.Errorf("%q is not a kind of disk: use hdd, ssd, nvme, bcache or raid", text)
	}
	return kind, nil
}

// Is reports whether a word is the disk's kind or one of its tags, in any letter case.
// An NVMe disk is also an SSD, and an HDD is rotary, as MAAS tags it.
func (d DiskDetail) Is(word string) bool {
	same := func(own string) bool { return strings.EqualFold(own, word) }
	return same(string(d.Kind)) || d.Kind == NVMe && same(string(SSD)) || d.Kind == HDD && same("rotary") || slices.ContainsFunc(d.Tags, same)
}

// Known reports whether anything says what sort of disk it is.
func (d DiskDetail) Known() bool { return d.Kind != "" || len(d.Tags) > 0 }

// OrZero is the hardware, of which nothing is known if h is nil.
func (h *Hardware) OrZero() Hardware {
	if h == nil {
		return Hardware{}
	}
	return *h
}

// EditHardware changes a copy of the machine's Hardware. It leaves nil if nothing is known.
func (m *Machine) EditHardware(edit func(*Hardware)) {
	hardware := m.Hardware.OrZero()
	edit(&hardware)
	m.Hardware = &hardware
	if reflect.ValueOf(m.Hardware).Elem().IsZero() {
		m.Hardware = nil
	}
}

// Inspection is that of the machine's Hardware.
func (m *Machine) Inspection() string {
	if m.Hardware == nil {
		return ""
	}
	return m.Hardware.Inspection
}

// SetInspected gives a source's report the results of an inspection.
func (m *Machine) SetInspected(inspection string, gpus []GPU, flags CPUFlags) {
	m.GPUs = gpus
	m.EditHardware(func(h *Hardware) { h.Inspection, h.CPUFlags = inspection, flags })
}

// KeepInspected gives a source's report the results that its last one had, unless it has its own.
func (m *Machine) KeepInspected(last *Machine) {
	if last.Inspection() != "" && !m.KnowsGPUs() && m.InstanceID == last.InstanceID {
		m.SetInspected(last.Inspection(), last.GPUs, last.Hardware.CPUFlags)
	}
}

// SpareDisk is Disks[i] with its details.
func (m *Machine) SpareDisk(i int) Disk {
	disk := Disk{Size: m.Disks[i]}
	if m.Hardware != nil && len(m.Hardware.DiskDetails) == len(m.Disks) {
		disk.DiskDetail = m.Hardware.DiskDetails[i]
	}
	return disk
}

// SpareDisks is Disks with their details. It is nil if they are unknown.
func (m *Machine) SpareDisks() []Disk {
	if m.Disks == nil {
		return nil
	}
	disks := make([]Disk, len(m.Disks))
	for i := range disks {
		disks[i] = m.SpareDisk(i)
	}
	return disks
}

// SetSpareDisks replaces Disks and their details together. Nil makes them unknown.
func (m *Machine) SetSpareDisks(disks []Disk) {
	m.Disks = nil
	if disks != nil {
		m.Disks = make([]Size, len(disks))
	}
	detailed := slices.ContainsFunc(disks, func(d Disk) bool { return d.Known() || d.Name != "" })
	var details []DiskDetail
	for i, disk := range disks {
		m.Disks[i] = disk.Size
		if detailed {
			details = append(details, disk.DiskDetail)
		}
	}
	if detailed || m.Hardware != nil {
		m.EditHardware(func(h *Hardware) { h.DiskDetails = details })
	}
}

// combineHardware gives a machine each fact from the first report that knows it. Its disks are those of one report,
// whole: the source's that controls it, since that is what will hand them out.
func combineHardware(machine *Machine, reports []Machine) {
	if !slices.ContainsFunc(reports, func(m Machine) bool { return m.Hardware != nil }) {
		return
	}
	machine.EditHardware(func(h *Hardware) {
		for i := range reports {
			other := reports[i].Hardware.OrZero()
			h.CPUModel = cmp.Or(h.CPUModel, other.CPUModel)
			h.CPUFlags = cmp.Or(h.CPUFlags, other.CPUFlags)
			h.NUMANodes = cmp.Or(h.NUMANodes, other.NUMANodes)
			h.Inspection = cmp.Or(h.Inspection, other.Inspection)
			h.Serial = cmp.Or(h.Serial, other.Serial)
			if h.HugePages == nil {
				h.HugePages = other.HugePages
			}
		}
	})
	at := slices.IndexFunc(reports, func(m Machine) bool { return m.Controlled() && m.Disks != nil })
	if at < 0 {
		at = slices.IndexFunc(reports, func(m Machine) bool { return m.Disks != nil })
	}
	if at >= 0 {
		machine.SetSpareDisks(reports[at].SpareDisks())
	}
}
