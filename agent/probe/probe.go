// Package probe describes a Linux machine from its files: /proc, /sys and a
// few under /etc and /run. It runs no program and makes no network call.
//
// It does not use gopsutil, which lacks most of what placement needs. On the 15 captured
// machines of integration/probe, gopsutil v3.24.5:
//
//   - gives no platform or hypervisor for any, since it reads neither DMI, the hypervisor
//     flag, /proc/sysinfo nor the device tree;
//   - gives no sockets on arm64, POWER, riscv64 or the three older s390x kernels;
//   - counts physical cores correctly on 14, but gives 0 and no error on a 128-core Arm server;
//   - knows only MemTotal, by which 8 GiB fails mem=8G, and gives 0 and no error if the file is missing;
//   - knows nothing of cpusets, spare disks, GPUs or SR-IOV.
//
// It also opens paths itself, and cannot read from an fs.FS. The probe needs one to keep the
// live machine out of --root, and to tell a missing file from a denied one.
package probe

import (
	"cmp"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"github.com/berth-project/berth/inventory"
)

// System is a machine to probe. Only Root is required.
type System struct {
	// Root holds the machine's files, live or captured.
	Root fs.FS
	// Name, Zone and Arch, where set, overrule what the files say.
	Name, Zone string
	Arch       inventory.Arch
	// DefaultName is the name of a machine whose files give none.
	DefaultName string
	// OpenKVM tries /dev/kvm. Where it is nil, the files decide.
	OpenKVM func() error
	// Snap names the snap that confines the probe, so that a warning can say which plug to connect.
	Snap string
	// LinkSpeeds, where set, carries the speed of each NIC from one probe to the next.
	LinkSpeeds *LinkSpeeds
}

// Live is the machine that this process runs on.
func Live() System {
	system := System{Root: os.DirFS("/"), OpenKVM: openKVM, Snap: OwnSnap(), LinkSpeeds: &LinkSpeeds{}}
	var uname unix.Utsname
	if unix.Uname(&uname) == nil {
		system.DefaultName = unix.ByteSliceToString(uname.Nodename[:])
		// An architecture that berth does not know is left to the files, and so to a warning.
		system.Arch, _ = inventory.ParseArch(unix.ByteSliceToString(uname.Machine[:]))
	}
	return system
}

// Probe describes the machine. It leaves out what it cannot tell, and lists
// the reads that failed in the machine's warnings.
func (s System) Probe() inventory.Machine {
	r := &reader{root: s.Root, snap: s.Snap}
	m := inventory.Machine{Name: s.Name, Zone: s.Zone, Arch: s.Arch}
	if m.Name == "" {
		m.Name = cmp.Or(r.validText("the host name", hostname(r)), s.DefaultName, "localhost")
	}
	if m.Zone == "" {
		m.Zone = r.validText("the zone", cloudZone(r))
	}
	if m.Arch == "" {
		m.Arch = arch(r)
	}
	m.Base = base(r)
	m.InUse = jujuAgent(r)

	mounts := readMounts(r)
	if s.Snap != "" {
		mounts = mounts.outsideSnap()
	}
	online := onlineCPUs(r)
	usable := memTotal(r)
	// A container shows its host's firmware, memory and disks, so those are
	// read only on a machine that is known not to be one.
	contained := inContainer(r, mounts)
	switch contained {
	case yes:
		m.Platform = inventory.Container
		m.Disks = []inventory.Size{}
		m.Cores, m.PhysicalCores, m.Sockets = containerCPUs(r, mounts, online)
		usable, m.MemSource = containerMemory(r, mounts, usable)
		m.Mem = inventory.Size(usable / mib)
	case no:
		m.Platform, m.Hypervisor = platform(r, m.Arch)
		m.Cores = len(online)
		m.PhysicalCores, m.Sockets = topology(r, online)
		m.Mem, m.MemSource = installedMemory(r, m.Arch, m.Platform, usable)
		root, spare := disks(r, mounts)
		m.RootDisk = root
		m.SetSpareDisks(spare)
	case unknown:
		usable = 0
		r.warn("cannot tell whether this is a container, so CPUs, memory and disks are left out")
	}
	if hidesSockets(r, m.Arch, online) {
		m.Sockets = 0
	}
	m.MemUsableKiB = usable / kib
	m.EditHardware(func(h *inventory.Hardware) {
		h.CPUModel, h.CPUFlags = describeCPU(r, m.Arch)
		if contained == no {
			h.NUMANodes = numaNodes(r)
			h.HugePages = hugePages(r)
			h.Serial = serial(r, m.Platform)
		}
	})
	m.NICs = nics(r, contained == yes)
	s.LinkSpeeds.fill(m.NICs)
	m.GPUs = gpus(r, contained != no)
	m.Features = features(r, s.OpenKVM, contained != no)
	r.dropInvalid(&m)
	m.Warnings = r.warnings
	return m
}

// tristate is a yes or no that the files may leave unknown.
type tristate int

const (
	unknown tristate = iota
	no
	yes
)
