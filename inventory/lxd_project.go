package inventory

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Project is the LXD project that berth's instances are made in. Every member of a source has the same.
type Project struct {
	Name   string  `json:"name" check:"none"`
	Quotas []Quota `json:"quotas,omitempty" check:"none"`
	Images []Image `json:"images,omitempty" check:"none"`
	// ChoosesMember is set if LXD decides which member runs a new instance, and berth may not.
	ChoosesMember bool `json:"chooses-member,omitzero" check:"none"`
	// Fault says why LXD refuses every new instance, if it does.
	Fault string `json:"fault,omitzero" check:"none"`
}

// Restrictions are the restricted.* settings of an LXD project that has restricted=true.
type Restrictions struct {
	Project  string            `json:"project" check:"none"`
	Settings map[string]string `json:"settings,omitempty" check:"none"`
}

// PoolRoom is the room in a storage pool.
type PoolRoom struct {
	Name string `json:"name" check:"none"`
	Disk Size   `json:"disk" check:"none"`
}

// Image is one of a project's local images.
type Image struct {
	Fingerprint string   `json:"fingerprint" check:"none"`
	Aliases     []string `json:"aliases,omitempty" check:"none"`
	VM          bool     `json:"vm,omitzero" check:"none"`
	Arch        Arch     `json:"arch,omitzero" check:"none"`
}

// narrowArchs gives the 32-bit architecture that a 64-bit one can also run in a container.
var narrowArchs = map[Arch]Arch{AMD64: I386, ARM64: ARMHF}

// RunsOn is false if the image is known not to run on an architecture.
func (i *Image) RunsOn(host Arch) bool {
	return i.Arch == "" || host == "" || i.Arch == host || !i.VM && i.Arch == narrowArchs[host]
}

// FindImage finds an image as LXD does: by alias, else by the start of its fingerprint. It returns nil for none.
func (p *Project) FindImage(name string) *Image {
	at := slices.IndexFunc(p.Images, func(image Image) bool { return slices.Contains(image.Aliases, name) })
	if at < 0 {
		at = slices.IndexFunc(p.Images, func(image Image) bool { return strings.HasPrefix(image.Fingerprint, name) })
	}
	if at < 0 {
		return nil
	}
	return &p.Images[at]
}

// The keys of a project's quotas. QuotaPoolPrefix is followed by the name of a storage pool.
const (
	QuotaInstances  = "limits.instances"
	QuotaContainers = "limits.containers"
	QuotaVMs        = "limits.virtual-machines"
	QuotaCPU        = "limits.cpu"
	QuotaMemory     = "limits.memory"
	QuotaProcesses  = "limits.processes"
	QuotaDisk       = "limits.disk"
	QuotaPoolPrefix = "limits.disk.pool."
)

// Quota is a limit on the sum over a project's instances, on whichever members they are. Sizes are in bytes.
type Quota struct {
	Key   string `json:"key" check:"none"`
	Limit int64  `json:"limit" check:"none"`
	// Used leaves out, in a source's project, the instances that the inventory lists as berth's.
	Used int64 `json:"used" check:"none"`
	// Default is what the default profile gives each instance. It counts for one that sets no such limit itself.
	Default int64 `json:"default,omitzero" check:"none"`
}

// IsSize reports whether the quota counts bytes.
func (q *Quota) IsSize() bool { return q.Key == QuotaMemory || strings.HasPrefix(q.Key, QuotaDisk) }

// Check returns an error if the quota, with used taken already, lacks room for what new instances need.
func (q *Quota) Check(project string, used, need int64) error {
	if need == 0 || used+need <= q.Limit {
		return nil
	}
	format := func(amount int64) string {
		if q.IsSize() && amount > 0 {
			return Size(amount >> 20).String()
		}
		return strconv.FormatInt(amount, 10)
	}
	return fmt.Errorf("project %s has %s=%s, with %s in use, and the new instances need %s", project, q.Key, format(q.Limit), format(used), format(need))
}

// InstanceLimits are the limits of one instance, which is what quotas count. Sizes are in bytes, and 0 is no limit.
type InstanceLimits struct {
	VM                          bool
	Cores, Processes, Mem, Disk int64
	Pool                        string // of the root disk
}

// vmStateSize is the volume that LXD adds to a VM's root disk, and counts against disk quotas.
const vmStateSize = 100 << 20

// Of is how much of a quota the instance takes.
func (l InstanceLimits) Of(q *Quota) int64 {
	switch q.Key {
	case QuotaInstances:
		return 1
	case QuotaContainers, QuotaVMs:
		if l.VM == (q.Key == QuotaVMs) {
			return 1
		}
	case QuotaCPU:
		return cmp.Or(l.Cores, q.Default)
	case QuotaMemory:
		return cmp.Or(l.Mem, q.Default)
	case QuotaProcesses:
		return cmp.Or(l.Processes, q.Default)
	case QuotaDisk, QuotaPoolPrefix + l.Pool:
		disk := cmp.Or(l.Disk, q.Default)
		if l.VM && disk > 0 {
			return disk + vmStateSize
		}
		return disk
	}
	return 0
}

// CheckSet returns an error if the instance lacks the limit that a quota adds up. LXD refuses such an instance.
func (l InstanceLimits) CheckSet(project string, q *Quota) error {
	remedy := map[string]string{
		QuotaCPU: "ask for cores=", QuotaMemory: "ask for mem=", QuotaDisk: "ask for root-disk=", QuotaPoolPrefix + l.Pool: "ask for root-disk=",
		QuotaProcesses: "set it in a profile",
	}[q.Key]
	if remedy == "" || l.Of(q) > 0 {
		return nil
	}
	return fmt.Errorf("project %s has %s, so each instance must have such a limit: %s", project, q.Key, remedy)
}
