package profiles

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

// containerKeys are the settings that LXD has for containers only.
var containerKeys = []string{
	"linux", "nvidia", "raw.lxc", "raw.seccomp", "migration.incremental",
	"security.nesting", "security.privileged", "security.idmap", "security.syscalls", "security.delegate_bpf", "security.protection.shift",
	"limits.cpu.allowance", "limits.cpu.priority", "limits.hugepages", "limits.kernel", "limits.memory.enforce", "limits.memory.swap", "limits.processes",
}

// ContainerOnly lists the parts of the profile that do nothing for a VM.
func (p *Profile) ContainerOnly() []string {
	var found []string
	for key, value := range p.Config {
		if inNamespace(key, containerKeys...) && !isFalse(value) {
			found = append(found, key)
		}
	}
	for name, device := range p.Devices {
		if strings.HasPrefix(device["type"], "unix-") {
			found = append(found, device["type"]+" device "+name)
		}
	}
	slices.Sort(found)
	return found
}

// Conflicts lists the reasons why some profiles cannot all go on one instance. LXD would silently let the last one
// win, or ignore them on a VM. Lists of kernel modules do not conflict, since berth merges them.
func Conflicts(together []Profile, vm bool) []string {
	var found []string
	for i := range together {
		p := &together[i]
		if parts := p.ContainerOnly(); vm && len(parts) > 0 {
			found = append(found, fmt.Sprintf("profile %s does not suit a VM: only a container can have %s", p.Name, strings.Join(parts, ", ")))
		}
		for j := range i {
			if parts := clashes(&together[j], p); len(parts) > 0 {
				found = append(found, fmt.Sprintf("profiles %s and %s clash: they differ in %s", together[j].Name, p.Name, strings.Join(parts, ", ")))
			}
		}
	}
	return found
}

func clashes(a, b *Profile) []string {
	var found []string
	for key, value := range a.Config {
		other, both := b.Config[key]
		same := value == other || inNamespace(key, "security", "boot.autostart") && (isTrue(value) && isTrue(other) || isFalse(value) && isFalse(other))
		if both && !same && key != ModulesKey {
			found = append(found, key)
		}
	}
	mounted := map[string]string{}
	for name, device := range b.Devices {
		if device["type"] == "disk" {
			mounted[path.Join("/", device["path"])] = name
		}
	}
	for name, device := range a.Devices {
		other, both := b.Devices[name]
		at := path.Join("/", device["path"])
		switch {
		case both && !sameDevice(device, other):
			found = append(found, "device "+name)
		case !both && device["type"] == "disk" && device["path"] != "" && mounted[at] != "":
			found = append(found, "the disk at "+at)
		}
	}
	slices.Sort(found)
	return found
}

// sameDevice lets one profile leave a device's mode to the other, as charms' kvm profiles do.
func sameDevice(a, b Device) bool {
	if a["mode"] == "" || b["mode"] == "" {
		a, b = maps.Clone(a), maps.Clone(b)
		delete(a, "mode")
		delete(b, "mode")
	}
	return maps.Equal(a, b)
}
