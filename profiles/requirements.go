package profiles

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/berth-project/berth/inventory"
)

// ModulesKey lists the kernel modules that LXD loads before it starts a container.
const ModulesKey = "linux.kernel_modules"

const kvmDevice = "/dev/kvm"

// probed are the modules that the probe reports, each as a feature of the same name.
var probed = []string{inventory.FeatureKVM, inventory.FeatureOpenVSwitch}

// Modules lists the kernel modules that some settings load between them, sorted.
func Modules(configs ...map[string]string) []string {
	var modules []string
	for _, config := range configs {
		modules = append(modules, strings.Fields(strings.ReplaceAll(config[ModulesKey], ",", " "))...)
	}
	slices.Sort(modules)
	return slices.Compact(modules)
}

// Features lists what a host must have for the profile to work there.
func (p *Profile) Features() []string {
	features := slices.DeleteFunc(Modules(p.Config), func(module string) bool { return !slices.Contains(probed, module) })
	for _, device := range p.Devices {
		optional := device["required"] != "" && isFalse(device["required"])
		if device["type"] == "unix-char" && hostPath(device) == kvmDevice && !optional {
			features = append(features, inventory.FeatureKVM)
		}
	}
	slices.Sort(features)
	return slices.Compact(features)
}

// UncheckedModules lists the profile's modules that no probe reports. A host
// that lacks one shows it only when LXD refuses the container.
func (p *Profile) UncheckedModules() []string {
	return slices.DeleteFunc(Modules(p.Config), func(module string) bool { return slices.Contains(probed, module) })
}

// hostPath is the host's file behind a unix-char or unix-block device.
func hostPath(device Device) string { return path.Join("/", cmp.Or(device["source"], device["path"])) }

// RestartKeys lists the profile's settings that a running instance takes only at its next start.
func (p *Profile) RestartKeys() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p.Config)), func(key string) bool { return p.Config[key] == "" || !NeedsRestart(key) })
}

// NeedsRestart reports whether a running instance takes a change of a key only at its next start.
func NeedsRestart(key string) bool {
	live := inNamespace(key, "raw.apparmor", "security.nesting", "security.protection", "security.devlxd.images")
	return !live && inNamespace(key, "raw", "security", "nvidia", "agent", "linux.sysctl", "limits.kernel", "limits.memory.hugepages", "migration.stateful")
}
