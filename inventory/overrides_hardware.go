package inventory

import "slices"

// HardwareOverrides correct what is reported of a machine's hardware. A nil field leaves the source's value.
type HardwareOverrides struct {
	Arch      *Arch        `json:"arch,omitzero"`
	Platform  *Platform    `json:"platform,omitzero"`
	Cores     *int         `json:"cores,omitzero"`
	Mem       *Size        `json:"mem,omitzero"`
	RootDisk  *Size        `json:"root-disk,omitzero"`
	Disks     *[]Disk      `json:"disks,omitzero"`
	GPUs      *[]GPU       `json:"gpus,omitzero"`
	CPUModel  *string      `json:"cpu-model,omitzero"`
	CPUFlags  *CPUFlags    `json:"cpu-flags,omitzero"`
	NUMANodes *int         `json:"numa-nodes,omitzero"`
	HugePages *[]HugePages `json:"huge-pages,omitzero"`
	Serial    *string      `json:"serial,omitzero"`
	// NICs replace the speed and virtual functions of the NICs of their names, or are added.
	// The other NICs, and all MAC addresses, stay as reported: they identify the machine.
	NICs *[]NIC `json:"nics,omitzero"`
}

// OrNil is nil if nothing is set, as Overrides.Hardware then is.
func (o HardwareOverrides) OrNil() *HardwareOverrides {
	if o == (HardwareOverrides{}) {
		return nil
	}
	return &o
}

func (o *HardwareOverrides) orZero() HardwareOverrides {
	if o == nil {
		return HardwareOverrides{}
	}
	return *o
}

func (o *HardwareOverrides) apply(m *Machine) {
	if o == nil {
		return
	}
	override(&m.Arch, o.Arch)
	override(&m.Platform, o.Platform)
	override(&m.Cores, o.Cores)
	override(&m.Mem, o.Mem)
	override(&m.RootDisk, o.RootDisk)
	override(&m.GPUs, o.GPUs)
	m.EditHardware(func(h *Hardware) {
		override(&h.CPUModel, o.CPUModel)
		override(&h.CPUFlags, o.CPUFlags)
		override(&h.NUMANodes, o.NUMANodes)
		override(&h.HugePages, o.HugePages)
		override(&h.Serial, o.Serial)
	})
	if o.Disks != nil {
		m.SetSpareDisks(*o.Disks)
	}
	if o.NICs != nil {
		m.NICs = correctNICs(m.NICs, *o.NICs)
	}
}

func correctNICs(reported, corrections []NIC) []NIC {
	nics := slices.Clone(reported)
	for _, nic := range corrections {
		if at := slices.IndexFunc(nics, func(other NIC) bool { return other.Name == nic.Name }); at >= 0 {
			nics[at].SpeedMbps = nic.SpeedMbps
			nics[at].MaxVFs = nic.MaxVFs
		} else {
			nics = append(nics, nic)
		}
	}
	return nics
}
