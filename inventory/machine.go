// Package inventory says what a machine is.
package inventory

import (
	"fmt"
	"slices"
	"strings"
)

// Machine is one computer, real or virtual. Only Name is required. A zero value
// or a nil list means unknown, and an empty list means none; Tags are always known.
type Machine struct {
	Name     string   `json:"name"`
	Arch     Arch     `json:"arch,omitzero"`
	Cores    int      `json:"cores,omitzero"` // logical CPUs, as MAAS counts them
	Mem      Size     `json:"mem,omitzero"`   // installed, not usable
	RootDisk Size     `json:"root-disk,omitzero"`
	Disks    []Size   `json:"disks,omitzero"` // the spare ones
	Zone     string   `json:"zone,omitzero"`
	Pool     string   `json:"pool,omitzero"`
	Tags     []string `json:"tags,omitempty"`
	Spaces   []string `json:"spaces,omitzero"`
	Features []string `json:"features,omitzero"`
	Base     Base     `json:"base,omitzero"` // what it runs now
	Address  string   `json:"address,omitzero"`
	SSHUser  string   `json:"ssh-user,omitzero"`

	Platform      Platform `json:"platform,omitzero"`
	Hypervisor    string   `json:"hypervisor,omitzero"`
	PhysicalCores int      `json:"physical-cores,omitzero"`
	Sockets       int      `json:"sockets,omitzero"`
	MemUsableKiB  uint64   `json:"mem-usable-kib,omitzero"`
	MemSource     string   `json:"mem-source,omitzero"` // where the probe read Mem
	NICs          []NIC    `json:"nics,omitempty"`
	GPUs          []GPU    `json:"gpus,omitempty"`
	Warnings      []string `json:"warnings,omitempty"` // what the probe could not read

	// Source names where the machine comes from; empty is ManualSource.
	Source string `json:"source,omitzero"`
	// InstanceID is its id there, such as a MAAS system id.
	InstanceID string `json:"instance-id,omitzero"`
	// InUse says what else runs on the machine. The operator can overrule it.
	InUse string `json:"in-use,omitzero"`
	// Unavailable says why its source will not give the machine out.
	Unavailable string `json:"unavailable,omitzero"`
	// Cordoned machines keep what they carry and take nothing new.
	Cordoned bool `json:"cordoned,omitzero"`
	// Model holds the machine. The provider fills it in when it lists machines.
	Model string `json:"model,omitzero"`

	// LXD is set if the machine is known to run LXD.
	LXD *LXD `json:"lxd,omitzero"`
	// Capacity is set on a machine that is never given out whole, but runs instances.
	Capacity *Capacity `json:"capacity,omitzero"`
	// Member is set on an instance that berth made or will make, and names the machine whose Capacity it takes.
	Member string `json:"member,omitzero"`
}

// Capacity is the room on a machine for berth's instances, once those that others made have had theirs.
type Capacity struct {
	Cores int  `json:"cores"` // with any overcommit
	Mem   Size `json:"mem"`
	Disk  Size `json:"disk"`
	VMs   bool `json:"vms,omitzero"` // it can run VMs as well as containers
}

// NIC is a physical or paravirtual network interface.
type NIC struct {
	Name      string `json:"name"`
	MAC       string `json:"mac,omitzero"`
	SpeedMbps int    `json:"speed-mbps,omitzero"`
}

// GPU is a graphics or compute card. Management and emulated displays are not GPUs.
type GPU struct {
	Address string `json:"address,omitzero"` // on the PCI bus
	Vendor  string `json:"vendor,omitzero"`  // PCI ids, in hexadecimal
	Device  string `json:"device,omitzero"`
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
