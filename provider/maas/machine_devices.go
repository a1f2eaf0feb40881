package maas

import (
	"slices"

	"github.com/berth-project/berth/inventory"
)

// BlockDevice is a disk, or a device built from disks.
type BlockDevice struct {
	ID             int         `json:"id"`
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

// disks sorts the devices as MAAS's storage constraint does: the root disk is the
// one that holds /, and the spare ones have no file system and no partition table.
func (m *Machine) disks() (root inventory.Size, spare []inventory.Size) {
	devices := slices.Concat(m.PhysicalDisks, m.VirtualDisks)
	if i := slices.IndexFunc(devices, BlockDevice.holdsRoot); i >= 0 {
		root = devices[i].size()
	} else if m.BootDisk != nil {
		root = m.BootDisk.size()
	}
	if len(m.PhysicalDisks) == 0 {
		return root, nil // not commissioned
	}
	spare = []inventory.Size{}
	for _, disk := range m.PhysicalDisks {
		if disk.unused() && disk.size() > 0 && (m.BootDisk == nil || disk.ID != m.BootDisk.ID) {
			spare = append(spare, disk.size())
		}
	}
	return root, spare
}

// Interface is a NIC, bond, bridge or VLAN interface.
type Interface struct {
	Name      string  `json:"name"`
	Type      string  `json:"type"`
	MAC       string  `json:"mac_address"`
	SpeedMbps int     `json:"link_speed"`
	VLAN      Network `json:"vlan"`
	Links     []Link  `json:"links"`
}

// Link joins an interface to a subnet.
type Link struct {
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
			nics = append(nics, inventory.NIC{Name: iface.Name, MAC: iface.MAC, SpeedMbps: iface.SpeedMbps})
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
