package maas

import (
	"slices"
	"strings"

	"github.com/berth-project/berth/inventory"
)

// BlockDevice is a disk, or a device built from disks.
type BlockDevice struct {
	ID             int         `json:"id"`
	Name           string      `json:"name"`
	Tags           []string    `json:"tags"`
	Bytes          uint64      `json:"size"`
	PartitionTable string      `json:"partition_table_type"`
	Partitions     []Partition `json:"partitions"`
	Filesystem     *Filesystem `json:"filesystem"` // also set on a member of a RAID, volume group or bcache
}

// Partition is a part of a block device.
type Partition struct {
	Filesystem *Filesystem `json:"filesystem"`
}

// Filesystem is what a block device or a partition is formatted with.
type Filesystem struct {
	Type       string `json:"fstype"`
	MountPoint string `json:"mount_point"`
}

func (f *Filesystem) isRoot() bool { return f != nil && f.MountPoint == "/" }

func (d BlockDevice) holdsRoot() bool {
	return d.Filesystem.isRoot() || slices.ContainsFunc(d.Partitions, func(p Partition) bool { return p.Filesystem.isRoot() })
}

func (d BlockDevice) unused() bool {
	return d.Filesystem == nil && d.PartitionTable == "" && len(d.Partitions) == 0
}

// size counts each whole decimal GB as a GiB, because Juju passes the number in
// root-disk=64G to MAAS, which compares it with decimal GB.
func (d BlockDevice) size() inventory.Size {
	return inventory.Size(d.Bytes/1e9) * inventory.GiB
}

// kind goes by the tags that commissioning gives. It tags an NVMe disk only as ssd, so the kernel's name tells those apart.
func (d BlockDevice) kind() inventory.DiskKind {
	switch {
	case strings.HasPrefix(d.Name, "nvme"):
		return inventory.NVMe
	case slices.Contains(d.Tags, "rotary"):
		return inventory.HDD
	case slices.Contains(d.Tags, "ssd"):
		return inventory.SSD
	}
	return ""
}

// DeviceGroup is a RAID or a bcache.
type DeviceGroup struct {
	Device struct {
		ID int `json:"id"`
	} `json:"virtual_device"`
}

// virtualKind is unknown for a logical volume.
func (m *Machine) virtualKind(d BlockDevice) inventory.DiskKind {
	makes := func(group DeviceGroup) bool { return group.Device.ID == d.ID }
	switch {
	case slices.ContainsFunc(m.RAIDs, makes):
		return inventory.RAID
	case slices.ContainsFunc(m.Bcaches, makes):
		return inventory.Bcache
	}
	return ""
}

// disks sorts the devices as MAAS's storage constraint does: the root disk is the one that holds /,
// and the spare ones, physical or virtual, have no file system and no partition table.
func (m *Machine) disks() (root inventory.Size, spare []inventory.Disk) {
	devices := slices.Concat(m.PhysicalDisks, m.VirtualDisks)
	if i := slices.IndexFunc(devices, BlockDevice.holdsRoot); i >= 0 {
		root = devices[i].size()
	} else if m.BootDisk != nil {
		root = m.BootDisk.size()
	}
	// Commissioning finds CPUs even where it finds no disk.
	if m.PhysicalDisks == nil || len(m.PhysicalDisks) == 0 && m.CPUCount == 0 {
		return root, nil
	}
	spare = []inventory.Disk{}
	for i, device := range devices {
		if !device.unused() || device.size() == 0 || m.BootDisk != nil && device.ID == m.BootDisk.ID {
			continue
		}
		disk := inventory.Disk{Size: device.size(), Name: device.Name, Kind: device.kind()}
		if i >= len(m.PhysicalDisks) {
			disk.Kind = m.virtualKind(device)
		}
		if len(device.Tags) > 0 {
			disk.Tags = device.Tags
		}
		spare = append(spare, disk)
	}
	return root, spare
}

// HardwareInfo is what commissioning read from the firmware and the CPU.
type HardwareInfo struct {
	CPUModel string `json:"cpu_model"`
	Serial   string `json:"system_serial"`
}

// NUMANode is one node of a machine's memory.
type NUMANode struct {
	HugePages []struct {
		PageBytes  uint64 `json:"page_size"`
		TotalBytes uint64 `json:"total"`
	} `json:"hugepages_set"`
}

// addHardware gives a machine its disks and the rest of its hardware. GPUs and CPU flags take an inspection.
func (m *Machine) addHardware(machine *inventory.Machine) {
	var spare []inventory.Disk
	machine.RootDisk, spare = m.disks()
	machine.SetSpareDisks(spare)
	machine.EditHardware(func(h *inventory.Hardware) {
		h.CPUModel = printable(m.HardwareInfo.CPUModel)
		h.Serial = printable(m.HardwareInfo.Serial)
		// MAAS gives a machine one NUMA node before it knows anything of it.
		if m.CPUCount > 0 {
			h.NUMANodes = len(m.NUMANodes)
			h.HugePages = m.hugePages()
		}
	})
}

// printable is empty for a name that MAAS does not know, or that would fail validation and so lose its machine. Firmware
// pads its strings.
func printable(text string) string {
	text = strings.TrimSpace(text)
	if text == "Unknown" || len(text) > inventory.MaxNameLength || strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return ""
	}
	return text
}

// hugePages adds up the NUMA nodes. Where MAAS saw none, the deployed system may still have some, so they are unknown.
func (m *Machine) hugePages() (all []inventory.HugePages) {
	for _, node := range m.NUMANodes {
		for _, set := range node.HugePages {
			pages := inventory.HugePages{PageKiB: set.PageBytes >> 10, Total: inventory.Size(set.TotalBytes >> 20)}
			if at := slices.IndexFunc(all, func(p inventory.HugePages) bool { return p.PageKiB == pages.PageKiB }); at >= 0 {
				all[at].Total += pages.Total
			} else if pages.Total > 0 {
				all = append(all, pages)
			}
		}
	}
	return all
}

// Interface is a NIC, bond, bridge or VLAN interface.
type Interface struct {
	Name      string  `json:"name"`
	Type      string  `json:"type"`
	MAC       string  `json:"mac_address"`
	SpeedMbps int     `json:"link_speed"`
	MaxVFs    int     `json:"sriov_max_vf"`
	VLAN      Network `json:"vlan"`
	Links     []Link  `json:"links"`
}

// Link joins an interface to a subnet.
type Link struct {
	Mode      string  `json:"mode"`
	IPAddress string  `json:"ip_address"`
	Subnet    Network `json:"subnet"`
}

// Network is a VLAN or a subnet.
type Network struct {
	Space string `json:"space"`
}

// noSpace is how MAAS spells the space of a network that is in none.
const noSpace = "undefined"

func (m *Machine) spaces() []string {
	if len(m.Interfaces) == 0 {
		return nil
	}
	spaces := []string{}
	for _, iface := range m.Interfaces {
		spaces = append(spaces, iface.VLAN.Space)
		for _, link := range iface.Links {
			spaces = append(spaces, link.Subnet.Space)
		}
	}
	slices.Sort(spaces)
	return slices.DeleteFunc(slices.Compact(spaces), func(space string) bool { return space == "" || space == noSpace })
}

func (m *Machine) nics() []inventory.NIC {
	var nics []inventory.NIC
	for _, iface := range m.Interfaces {
		if iface.Type == "physical" {
			nics = append(nics, inventory.NIC{Name: iface.Name, MAC: iface.MAC, SpeedMbps: iface.SpeedMbps, MaxVFs: iface.MaxVFs})
		}
	}
	return nics
}

// address prefers the network that the machine boots from, which operators can reach.
func (m *Machine) address() string {
	for _, link := range m.BootInterface.Links {
		if link.IPAddress != "" {
			return link.IPAddress
		}
	}
	if len(m.IPAddresses) > 0 {
		return m.IPAddresses[0]
	}
	return ""
}
