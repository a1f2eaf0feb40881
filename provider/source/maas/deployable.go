package maas

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-project/berth/inventory"
)

// This file holds what MAAS checks only once it is asked to deploy, though a machine's record shows it beforehand.
// A file of MAAS's output may have been cut down by hand, so a field that is missing refuses nothing.

// ready reports whether MAAS would allocate the machine.
func (m *Machine) ready() bool {
	return m.NodeType == 0 && m.Status == StatusReady && m.Owner == "" && !m.Locked
}

// notAMachine describes a controller or a device, which has no status.
func (m *Machine) notAMachine() string {
	return "it is a MAAS " + strings.ToLower(cmp.Or(m.NodeTypeName, fmt.Sprint("node of type ", m.NodeType)))
}

// obstacles lists why a Ready machine cannot be deployed.
func (m *Machine) obstacles() (reasons []string) {
	if m.IsDPU {
		reasons = append(reasons, "it is a DPU")
	}
	if obstacle := m.storageObstacle(); obstacle != "" {
		reasons = append(reasons, obstacle)
	}
	if m.offNetwork() {
		reasons = append(reasons, "no interface is configured on a subnet")
	}
	if m.PowerState == "error" && !m.manualPower() {
		reasons = append(reasons, "its power state is error")
	}
	return reasons
}

func (m *Machine) storageObstacle() string {
	if m.PhysicalDisks != nil && len(m.PhysicalDisks)+len(m.VirtualDisks) == 0 && m.BootDisk == nil {
		return "it has no disk"
	}
	devices := slices.Concat(m.PhysicalDisks, m.VirtualDisks)
	if len(devices) == 0 || slices.ContainsFunc(m.PhysicalDisks, func(d BlockDevice) bool { return d.Partitions == nil }) {
		return ""
	}
	root := slices.IndexFunc(devices, BlockDevice.holdsRoot)
	switch {
	case root < 0:
		return "nothing is mounted at /"
	case m.hasFilesystem(func(f *Filesystem) bool { return f.MountPoint == "/boot" }):
		return ""
	case strings.HasPrefix(devices[root].Name, "bcache"):
		return "/ is on bcache, and nothing is mounted at /boot"
	case strings.HasPrefix(m.Architecture, "arm64/") && m.BootMethod != "" && m.BootMethod != "uefi":
		return "nothing is mounted at /boot, which arm64 needs without UEFI"
	}
	return ""
}

func (m *Machine) hasFilesystem(wanted func(*Filesystem) bool) bool {
	is := func(f *Filesystem) bool { return f != nil && wanted(f) }
	return slices.ContainsFunc(slices.Concat(m.PhysicalDisks, m.VirtualDisks), func(d BlockDevice) bool {
		return is(d.Filesystem) || slices.ContainsFunc(d.Partitions, func(p Partition) bool { return is(p.Filesystem) })
	})
}

// offNetwork reports whether the machine is known to get no address. A link in the mode link_up gives none.
func (m *Machine) offNetwork() bool {
	if len(m.Interfaces) == 0 {
		// Every whole record names its type.
		return m.Interfaces != nil && m.NodeTypeName != ""
	}
	addressed := func(link Link) bool { return link.Mode != "link_up" && link.Subnet.Space != "" }
	return !slices.ContainsFunc(m.Interfaces, func(i Interface) bool { return i.Links == nil || slices.ContainsFunc(i.Links, addressed) })
}

// manualPower reports whether MAAS cannot power the machine on. One with no power type still has a power state.
func (m *Machine) manualPower() bool {
	return m.PowerType == "manual" || m.PowerType == "" && m.PowerState != ""
}

// takes reports whether the machine's storage layout suits an operating system.
func (m *Machine) takes(system string) bool {
	if system != "centos" && system != "rhel" {
		return true
	}
	return !m.hasFilesystem(func(f *Filesystem) bool { return strings.HasPrefix(f.Type, "bcache") || f.Type == "zfsroot" })
}

// install is nil unless there is something to say of a Ready machine. images are its bases, if they are known.
func (m *Machine) install(images []string) *inventory.Install {
	if !m.ready() {
		return nil
	}
	ephemeralOnly := m.storageObstacle() != "" && len(m.obstacles()) == 1
	if len(images) == 0 && m.MinKernel == "" && !m.manualPower() && !ephemeralOnly {
		return nil
	}
	return &inventory.Install{Images: images, MinKernel: m.MinKernel, ManualPower: m.manualPower(), EphemeralOnly: ephemeralOnly}
}
