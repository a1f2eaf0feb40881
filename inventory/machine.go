// Package inventory defines a machine, and validates it.
package inventory

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// DefaultPool is where MAAS keeps the machines that nobody has set aside. A machine with no pool counts as in it.
const DefaultPool = "default"

// PoolName treats no pool as the default one.
func (m *Machine) PoolName() string { return cmp.Or(m.Pool, DefaultPool) }

// Machine is one computer, real or virtual. Only Name is required. A zero value
// or a nil list means unknown, and an empty list means none; Tags are always known.
//
// Each field declares its own rules, from which validation, SelfReported, the reader
// of fleet files and the probe's table are derived. A field without both tags panics
// as the program starts.
//   - from is "self" if the machine's own agent or probe may report it, "source" if only
//     a source or an operator may, and "berth" if berth works it out and no report holds it.
//   - check says how it is validated. ruleFor lists the choices.
type Machine struct {
	Name     string   `json:"name" from:"self" check:"name"`
	Arch     Arch     `json:"arch,omitzero" from:"self" check:"arch"`
	Cores    int      `json:"cores,omitzero" from:"self" check:"cpus"` // logical CPUs, as MAAS counts them
	Mem      Size     `json:"mem,omitzero" from:"self" check:"memory"` // installed, not usable
	RootDisk Size     `json:"root-disk,omitzero" from:"self" check:"disk"`
	Disks    []Size   `json:"disks,omitzero" from:"self" check:"disk"` // the spare ones; SpareDisks adds their details
	Zone     string   `json:"zone,omitzero" from:"self" check:"zone"`
	Pool     string   `json:"pool,omitzero" from:"source" check:"name"`
	Tags     []string `json:"tags,omitempty" from:"self" check:"word"`
	Spaces   []string `json:"spaces,omitzero" from:"source" check:"word"`
	Features []string `json:"features,omitzero" from:"self" check:"word"`
	Base     Base     `json:"base,omitzero" from:"self" check:"base"` // what it runs now
	Address  string   `json:"address,omitzero" from:"self" check:"ssh-argument"`
	SSHUser  string   `json:"ssh-user,omitzero" from:"source" check:"ssh-argument"`

	// Domains holds its failure domains other than its zone. Under KindMachine it names the VM host that runs it, if one does.
	Domains Domains `json:"domains,omitempty" from:"source" check:"domains"`
	// VMHostID is the InstanceID of that VM host, if its source has it as a machine too.
	VMHostID string `json:"vm-host-id,omitzero" from:"source" check:"name"`
	// OuterVM names the guest that runs a VM, if that is not directly on its physical machine.
	OuterVM string `json:"outer-vm,omitzero" from:"berth" check:"name"`

	Platform      Platform `json:"platform,omitzero" from:"self" check:"platform"`
	Hypervisor    string   `json:"hypervisor,omitzero" from:"self" check:"name"`
	PhysicalCores int      `json:"physical-cores,omitzero" from:"self" check:"cpus"`
	Sockets       int      `json:"sockets,omitzero" from:"self" check:"cpus"`
	MemUsableKiB  uint64   `json:"mem-usable-kib,omitzero" from:"self" check:"memory-kib"`
	MemSource     string   `json:"mem-source,omitzero" from:"self" check:"name"` // where the probe read Mem
	NICs          []NIC    `json:"nics,omitempty" from:"self" check:"nic"`
	GPUs          []GPU    `json:"gpus,omitempty" from:"self" check:"gpu"`
	Warnings      []string `json:"warnings,omitempty" from:"self" check:"note"` // what the probe could not read

	// Hardware is nil if none of it is known.
	Hardware *Hardware `json:"hardware,omitzero" from:"self" check:"hardware"`

	// Source names where the machine comes from; empty is ManualSource.
	Source string `json:"source,omitzero" from:"source" check:"name"`
	// InstanceID is its id there, such as a MAAS system id.
	InstanceID string `json:"instance-id,omitzero" from:"source" check:"name"`
	// InUse says what else runs on the machine. The operator can overrule it.
	InUse string `json:"in-use,omitzero" from:"self" check:"reason"`
	// Uses lists all that InUse stands for. A report needs it only to tell uses apart better than their words do.
	Uses []Use `json:"uses,omitempty" from:"source" check:"use"`
	// Allocation is set if someone has the machine in its source, be it berth.
	Allocation *Allocation `json:"allocation,omitzero" from:"source" check:"allocation"`
	// Custody says whether that is on behalf of its model.
	Custody Custody `json:"custody,omitzero" from:"berth" check:"name"`
	// Unavailable says why its source will not give the machine out.
	Unavailable string `json:"unavailable,omitzero" from:"source" check:"reason"`
	// Install is set while its source has the machine ready, if the source knows anything of installing it.
	Install *Install `json:"install,omitzero" from:"source" check:"install"`
	// Outage is set if the machine is known to be down. Unavailable then has the same in words.
	Outage Outage `json:"outage,omitzero" from:"source" check:"name"`
	// Cordoned machines keep what they carry and take nothing new.
	Cordoned bool `json:"cordoned,omitzero" from:"source" check:"none"`
	// CordonReason says why, if the operator did.
	CordonReason string `json:"cordon-reason,omitzero" from:"source" check:"reason"`
	// Model holds the machine. The provider fills it in when it lists machines.
	Model string `json:"model,omitzero" from:"berth" check:"name"`
	// Taken says who has a held machine in its model's place. The provider fills it in when it lists machines.
	Taken string `json:"taken,omitzero" from:"berth" check:"note"`
	// ReportedBy lists the sources that tell of the machine, if there are several.
	ReportedBy []string `json:"reported-by,omitempty" from:"berth" check:"word"`
	// Overridden lists the keys that the operator has set, and Freed the reported uses that the operator has cleared.
	Overridden []string `json:"overridden,omitempty" from:"berth" check:"word"`
	Freed      []Use    `json:"freed,omitempty" from:"berth" check:"use"`

	// LXD is set if the machine is known to run LXD.
	LXD *LXD `json:"lxd,omitzero" from:"self" check:"lxd"`
	// Capacity is set on a machine that is never given out whole, but runs instances.
	Capacity *Capacity `json:"capacity,omitzero" from:"source" check:"none"`
	// Member is set on an instance that berth made or will make, and names the machine whose Capacity it takes.
	Member string `json:"member,omitzero" from:"source" check:"name"`
	// StoragePool is set on such an instance if its constraints or profiles name the pool for its root disk.
	StoragePool string `json:"storage-pool,omitzero" from:"source" check:"name"`
	// Migration is set on such an instance while it is to move to another member, where it takes room too.
	Migration *Migration `json:"migration,omitzero" from:"berth" check:"none"`
}

// Capacity is the room on a machine for berth's instances, after subtracting the instances that others made.
type Capacity struct {
	Cores int  `json:"cores" check:"none"` // with any overcommit
	Mem   Size `json:"mem" check:"none"`
	Disk  Size `json:"disk" check:"none"`         // in the default pool
	VMs   bool `json:"vms,omitzero" check:"none"` // it can run VMs as well as containers
	// Pool names the storage pool of the project's default profile, and Pools are the others.
	Pool  string     `json:"pool,omitzero" check:"none"`
	Pools []PoolRoom `json:"pools,omitempty" check:"none"`
	// GroupOnly is set if it takes only the instances that ask for it, or for one of its cluster groups.
	GroupOnly bool `json:"group-only,omitzero" check:"none"`
	// Project is nil if nothing is known of it.
	Project *Project `json:"project,omitzero" check:"none"`
}

// NIC is a physical or paravirtual network interface.
type NIC struct {
	Name      string `json:"name" check:"name"`
	MAC       string `json:"mac,omitzero" check:"name"`
	SpeedMbps int    `json:"speed-mbps,omitzero" check:"mbps"`
	MaxVFs    int    `json:"max-vfs,omitzero" check:"cpus"` // the SR-IOV virtual functions that it can have
}

// GPU is a graphics or compute card. Management and emulated displays are not GPUs.
type GPU struct {
	Address    string `json:"address,omitzero" check:"name"` // on the PCI bus
	Vendor     string `json:"vendor,omitzero" check:"name"`  // PCI ids, in hexadecimal
	Device     string `json:"device,omitzero" check:"name"`
	VendorName string `json:"vendor-name,omitzero" check:"name"` // such as NVIDIA
	Model      string `json:"model,omitzero" check:"name"`       // such as GA100 [A100 PCIe 40GB]
}

const (
	// ManualSource is the source of machines that no API controls.
	ManualSource = "manual"
	// DefaultZone is where MAAS keeps machines that nobody gave a zone.
	DefaultZone = "default"
)

// The features that the probe reports.
const (
	FeatureKVM         = "kvm"
	FeatureOpenVSwitch = "openvswitch"
)

// SourceName is the machine's source, with the default spelt out.
func (m *Machine) SourceName() string {
	if m.Source == "" {
		return ManualSource
	}
	return m.Source
}

// Platform is what an operating system runs on. Empty means unknown.
type Platform string

// The platforms.
const (
	Metal     Platform = "metal"
	LPAR      Platform = "lpar"
	VM        Platform = "vm"
	Container Platform = "container"
)

// ParsePlatform reads a platform's name.
func ParsePlatform(text string) (Platform, error) {
	platform := Platform(strings.ToLower(strings.TrimSpace(text)))
	if !slices.Contains([]Platform{Metal, LPAR, VM, Container}, platform) {
		return "", fmt.Errorf("%q is not a platform: use metal, lpar, vm or container", text)
	}
	return platform, nil
}
