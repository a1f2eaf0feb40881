package profiles

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-project/berth/inventory"
)

// CheckAllowed returns an error if the restrictions of one of some LXD projects forbid the profile. While a project
// has such a profile, even unused, LXD refuses every new instance in it.
//
// The rules are those that LXD 5.0 and its successors share. A daemon may have more.
func (p *Profile) CheckAllowed(projects []inventory.Restrictions) error {
	for _, project := range projects {
		forbidden := func(what, restriction string) error {
			return fmt.Errorf("the restricted project %q forbids %s of profile %s: see its restricted.%s", project.Project, what, p.Name, restriction)
		}
		rules := restrictions(project.Settings)
		for _, key := range slices.Sorted(maps.Keys(p.Config)) {
			if restriction := rules.againstSetting(key, p.Config[key]); restriction != "" {
				return forbidden(key, restriction)
			}
		}
		for _, name := range slices.Sorted(maps.Keys(p.Devices)) {
			if restriction := rules.againstDevice(p.Devices[name]); restriction != "" {
				return forbidden("device "+name, restriction)
			}
		}
	}
	return nil
}

// restrictions are a project's settings. Its methods name them without the prefix "restricted.".
type restrictions map[string]string

func (r restrictions) get(name string) string { return r["restricted."+name] }

// unlessAllowed returns the first of some restrictions that is not lifted, or "".
func (r restrictions) unlessAllowed(names ...string) string {
	for _, name := range names {
		if r.get(name) != "allow" {
			return name
		}
	}
	return ""
}

// againstSetting returns the restriction that forbids a setting, or "". A profile answers to the rules for both
// containers and VMs.
func (r restrictions) againstSetting(key, value string) string {
	const containers, vms = "containers.lowlevel", "virtual-machines.lowlevel"
	if call, intercepts := strings.CutPrefix(key, "security.syscalls.intercept."); intercepts {
		if !slices.Contains([]string{"bpf", "bpf.devices", "mknod", "mount", "mount.fuse", "setxattr", "sysinfo"}, call) {
			return r.unlessAllowed(containers)
		}
		if !isFalse(value) {
			return r.unlessAllowed("containers.interception")
		}
	}
	switch key {
	case "security.nesting":
		if isTrue(value) {
			return r.unlessAllowed("containers.nesting")
		}
	case "security.privileged":
		if isTrue(value) {
			return r.unlessAllowed("containers.privilege")
		}
	case "security.idmap.isolated":
		if isFalse(value) && r.get("containers.privilege") == "isolated" {
			return "containers.privilege"
		}
	case "raw.idmap":
		if !r.coversIDMap(value) {
			return r.unlessAllowed(containers, vms)
		}
	case "boot.host_shutdown_timeout":
		return r.unlessAllowed(containers, vms)
	case "limits.memory.hugepages", "raw.qemu":
		return r.unlessAllowed(vms)
	case ModulesKey, "linux.kernel_modules.load", "raw.apparmor", "raw.lxc", "raw.seccomp", "security.devlxd.images", "security.idmap.base", "security.idmap.size":
		return r.unlessAllowed(containers)
	}
	if strings.HasPrefix(key, "security.delegate_bpf") {
		return r.unlessAllowed(containers)
	}
	return ""
}

// coversIDMap reports whether the project lets each host ID in a raw.idmap be mapped. A line is like "both 1000-1009 0-9".
func (r restrictions) coversIDMap(idmap string) bool {
	for line := range strings.Lines(idmap) {
		words := strings.Fields(line)
		if len(words) < 2 {
			continue
		}
		first, last := idRange(words[1])
		covers := func(allowed string) bool {
			from, to := idRange(allowed)
			return from <= first && last <= to
		}
		for _, kind := range []string{"uid", "gid"} {
			if (words[0] == kind || words[0] == "both") && !slices.ContainsFunc(inventory.SplitList(r.get("idmap."+kind)), covers) {
				return false
			}
		}
	}
	return true
}

// idRange reads "1000" or "1000-1009". LXD itself refuses what is neither.
func idRange(text string) (first, last uint64) {
	from, to, _ := strings.Cut(text, "-")
	first, _ = strconv.ParseUint(from, 10, 32)
	last, _ = strconv.ParseUint(cmp.Or(to, from), 10, 32)
	return first, last
}

// againstDevice returns the restriction that forbids a device, or "".
func (r restrictions) againstDevice(device Device) string {
	name := "devices." + device["type"]
	level := cmp.Or(r.get(name), "managed")
	switch device["type"] {
	case "unix-char", "unix-block", "unix-hotplug", "infiniband", "gpu", "usb", "pci", "proxy":
		return r.unlessAllowed(name)
	case "nic":
		network, allowed := cmp.Or(device["network"], device["parent"]), inventory.SplitList(r.get("networks.access"))
		switch {
		case level == "block", level == "managed" && device["network"] == "":
			return name
		case network != "" && allowed != nil && !slices.Contains(allowed, network):
			return "networks.access"
		}
	case "disk":
		allowed := inventory.SplitList(r.get("devices.disk.paths"))
		holdsSource := func(dir string) bool {
			return strings.HasPrefix(path.Clean(device["source"])+"/", strings.TrimSuffix(path.Clean(dir), "/")+"/")
		}
		switch {
		case device["path"] == "/", device["source"] == "cloud-init:config":
		case level == "block", level == "managed" && device["pool"] == "":
			return name
		case device["pool"] == "" && allowed != nil && !slices.ContainsFunc(allowed, holdsSource):
			return "devices.disk.paths"
		}
	}
	return ""
}
