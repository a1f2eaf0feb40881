package profiles

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// harmlessDevices are the character devices that a host gives to its ordinary users.
var harmlessDevices = []string{
	kvmDevice, "/dev/net/tun", "/dev/fuse", "/dev/vhost-net", "/dev/vhost-vsock",
	"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom",
}

// Privileges lists the parts of the profile that give an instance power over its host.
func (p *Profile) Privileges() []string {
	var found []string
	for _, key := range slices.Sorted(maps.Keys(p.Config)) {
		switch value := p.Config[key]; {
		case inNamespace(key, "raw", "security.idmap.base") && value != "":
			found = append(found, key)
		case inNamespace(key, "security.privileged", "security.syscalls.intercept.mount", "security.syscalls.intercept.bpf",
			"security.delegate_bpf", "security.devlxd.management") && !isFalse(value):
			found = append(found, key)
		case key == "security.syscalls.deny_default" && value != "" && !isTrue(value), key == "security.syscalls.allow" && value != "":
			found = append(found, key) // either one lifts LXD's own filter
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.Devices)) {
		if what := devicePrivilege(p.Devices[name]); what != "" {
			found = append(found, fmt.Sprintf("device %s (%s)", name, what))
		}
	}
	return found
}

// devicePrivilege names what a device hands over. A type is harmless only if it is known to be.
func devicePrivilege(device Device) string {
	switch kind, source := device["type"], device["source"]; kind {
	case "none", "tpm", "gpu":
		return ""
	case "nic":
		if device["nictype"] == "physical" {
			return "the host's interface " + device["parent"]
		}
		return ""
	case "disk":
		if source == "" || source == "cloud-init:config" || device["pool"] != "" && !strings.HasPrefix(source, "/") {
			return ""
		}
		return "the host's " + source
	case "unix-char", "unix-block":
		switch {
		case device["major"] != "" || device["minor"] != "":
			return "the host's device " + device["major"] + ":" + device["minor"]
		case kind == "unix-char" && slices.Contains(harmlessDevices, hostPath(device)):
			return ""
		}
		return "the host's " + hostPath(device)
	case "proxy":
		return "the host's sockets"
	default:
		return "the host's " + kind + " hardware"
	}
}

// CheckPrivileges is the error for a profile that has privileges, which the operator has not allowed.
func (p *Profile) CheckPrivileges() error {
	if found := p.Privileges(); len(found) > 0 {
		return fmt.Errorf("profile %s can give an instance root on its host, through %s: give --allow-privileged to accept that",
			p.Name, strings.Join(found, ", "))
	}
	return nil
}
