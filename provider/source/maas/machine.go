// Package maas is MAAS as a source: its machines, a client of its API, and the driver on that.
package maas

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-project/berth/document/lazy"
	"github.com/berth-project/berth/inventory"
)

// Source is the source of machines that were read from the output of MAAS's command line.
const Source = "maas"

// Status is where a machine is in MAAS's life cycle. The numbers are the same in every version.
type Status int

// The statuses that berth tells apart.
const (
	StatusNew                  Status = 0
	StatusCommissioning        Status = 1
	StatusFailedCommissioning  Status = 2
	StatusMissing              Status = 3
	StatusReady                Status = 4
	StatusDeployed             Status = 6
	StatusRetired              Status = 7
	StatusBroken               Status = 8
	StatusDeploying            Status = 9
	StatusAllocated            Status = 10
	StatusFailedDeployment     Status = 11
	StatusReleasing            Status = 12
	StatusFailedReleasing      Status = 13
	StatusDiskErasing          Status = 14
	StatusFailedDiskErasing    Status = 15
	StatusRescue               Status = 16
	StatusEnteringRescue       Status = 17
	StatusFailedEnteringRescue Status = 18
	StatusExitingRescue        Status = 19
	StatusFailedExitingRescue  Status = 20
	StatusFailedTesting        Status = 22
)

// outOfService are the statuses in which a machine stays until a person has seen to it.
var outOfService = []Status{
	StatusFailedCommissioning, StatusMissing, StatusRetired, StatusBroken, StatusFailedTesting,
	StatusRescue, StatusEnteringRescue, StatusFailedEnteringRescue, StatusExitingRescue, StatusFailedExitingRescue,
}

// Machine is the part of MAAS's machine object that berth reads. A null is a zero value.
type Machine struct {
	SystemID      string            `json:"system_id"`
	Hostname      string            `json:"hostname"`
	NodeType      int               `json:"node_type"` // 0 for a machine, and not a controller or a device
	NodeTypeName  string            `json:"node_type_name"`
	Status        Status            `json:"status"`
	StatusName    string            `json:"status_name"`
	StatusMessage string            `json:"status_message"`
	Owner         string            `json:"owner"`
	Locked        bool              `json:"locked"`
	Annotations   map[string]string `json:"workload_annotations"`
	OwnerData     map[string]string `json:"owner_data"` // the same, and all that MAAS 2.9 has

	Architecture string   `json:"architecture"`
	CPUCount     int      `json:"cpu_count"`
	MemoryMiB    uint64   `json:"memory"`
	Zone         Named    `json:"zone"`
	Pool         Named    `json:"pool"`
	Pod          *Named   `json:"pod"` // the VM host that made it
	PowerType    string   `json:"power_type"`
	PowerState   string   `json:"power_state"`
	IsDPU        bool     `json:"is_dpu"` // from 3.7
	BootMethod   string   `json:"bios_boot_method"`
	MinKernel    string   `json:"min_hwe_kernel"`
	Tags         []string `json:"tag_names"`
	OS           string   `json:"osystem"`
	Series       string   `json:"distro_series"`

	CommissioningID int    `json:"current_commissioning_result_id"`
	LastSync        string `json:"last_sync"` // of its hardware, from 3.2

	BootDisk      *BlockDevice  `json:"boot_disk"`
	PhysicalDisks []BlockDevice `json:"physicalblockdevice_set"`
	VirtualDisks  []BlockDevice `json:"virtualblockdevice_set"` // RAID, LVM and bcache
	RAIDs         []DeviceGroup `json:"raids"`
	Bcaches       []DeviceGroup `json:"bcaches"`
	NUMANodes     []NUMANode    `json:"numanode_set"`
	HardwareInfo  HardwareInfo  `json:"hardware_info"`
	BootInterface Interface     `json:"boot_interface"`
	Interfaces    []Interface   `json:"interface_set"`
	IPAddresses   []string      `json:"ip_addresses"`

	// Line is where Machines found the object.
	Line int `json:"-"`
}

// Named is a zone, a pool or a VM host.
type Named struct {
	Name string `json:"name"`
}

// Inventory gives the machine in berth's terms. The notices name what it had to leave unknown.
func (m *Machine) Inventory() (machine inventory.Machine, notices []string) {
	machine = inventory.Machine{
		Name:        cmp.Or(m.Hostname, m.SystemID),
		Cores:       m.CPUCount,
		Mem:         inventory.Size(m.MemoryMiB),
		Zone:        m.Zone.Name,
		Domains:     m.domains(),
		Pool:        m.Pool.Name,
		Spaces:      m.spaces(),
		Address:     m.address(),
		Platform:    m.platform(),
		NICs:        m.nics(),
		Source:      Source,
		InstanceID:  m.SystemID,
		Unavailable: m.unavailable(),
		Install:     m.install(nil),
	}
	m.addHardware(&machine)
	if m.Owner != "" {
		machine.Allocation = &inventory.Allocation{User: m.Owner, Workload: m.jujuModel()}
	}
	if slices.Contains(outOfService, m.Status) {
		machine.Outage = inventory.Broken
	}
	if len(m.Tags) > 0 {
		machine.Tags = m.Tags
	}
	var err error
	if m.Architecture != "" {
		machine.Arch, err = inventory.ParseArch(m.Architecture)
		if err != nil {
			notices = append(notices, fmt.Sprintf("machine %q: berth does not know the architecture %q", machine.Name, m.Architecture))
		}
	}
	// In any other status these fields hold what was asked for, not what runs.
	if m.Status == StatusDeployed && m.Series != "" {
		machine.Base, err = baseOf(m.OS, m.Series)
		if err != nil {
			notices = append(notices, fmt.Sprintf("machine %q: berth does not know the image %q", machine.Name, m.OS+"/"+m.Series))
		}
	}
	return machine, notices
}

// sshUser is the user that MAAS gives its owner's keys, if that is known.
func (m *Machine) sshUser() string {
	if m.Status == StatusDeployed && m.OS == "ubuntu" {
		return "ubuntu"
	}
	return ""
}

func (m *Machine) annotation(key string) string { return cmp.Or(m.Annotations[key], m.OwnerData[key]) }

var uuidPattern = lazy.Regexp(`^[\w-]{1,64}$`)

// jujuModel is the UUID of the model for which Juju has deployed the machine, if it has.
func (m *Machine) jujuModel() string {
	return uuidPattern().FindString(m.annotation("juju-model-uuid"))
}

func (m *Machine) unavailable() string {
	if m.NodeType != 0 {
		return m.notAMachine()
	}
	if m.ready() {
		if obstacles := m.obstacles(); len(obstacles) > 0 {
			return "not deployable: " + strings.Join(obstacles, "; ")
		}
		return ""
	}
	reason := "MAAS status " + cmp.Or(m.StatusName, fmt.Sprint(m.Status))
	if m.Owner != "" {
		reason += ", owner " + m.Owner
	}
	if m.Locked {
		reason += ", locked"
	}
	return reason
}

func (m *Machine) platform() inventory.Platform {
	switch {
	case m.PowerType == "hmc" || m.PowerType == "hmcz":
		return inventory.LPAR
	// Commissioning gives this tag to every VM, whether or not MAAS made it.
	case m.Pod != nil || slices.Contains(m.Tags, "virtual"):
		return inventory.VM
	case m.CPUCount > 0:
		return inventory.Metal
	}
	return ""
}
