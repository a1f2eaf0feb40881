package profiles

import "slices"

// Builtin lists the profiles that every berth has, by name.
func Builtin() []Profile {
	return []Profile{{
		Name:        "kvm",
		Description: "Run virtual machines inside the container",
		// A host that has the device has loaded the module. The mode is the usual one
		// for /dev/kvm, and spares knowing the id of the container's kvm group.
		Devices: map[string]Device{
			"kvm": {"type": "unix-char", "path": kvmDevice, "mode": "0666"},
			// QEMU is only slower without this one. LXD adds an optional device whenever the host has it.
			// The name leaves "vhost-net" to charms' profiles, with which it would clash.
			"kvm-vhost-net": {"type": "unix-char", "path": "/dev/vhost-net", "mode": "0666", "required": "false"},
		},
	}, {
		Name:        "nesting",
		Description: "Run containers inside the container",
		Config:      map[string]string{"security.nesting": "true"},
	}, {
		Name:        "openvswitch",
		Description: "Run Open vSwitch or OVN inside the container",
		// Open vSwitch's charms load the other two as well, which a container cannot do itself.
		Config: map[string]string{ModulesKey: "openvswitch,ip_tables,ip6_tables"},
	}}
}

// IsBuiltin reports whether a name is that of a built-in profile.
func IsBuiltin(name string) bool {
	return slices.ContainsFunc(Builtin(), func(p Profile) bool { return p.Name == name })
}

// Names lists the built-in profiles.
func Names() (names []string) {
	for _, p := range Builtin() {
		names = append(names, p.Name)
	}
	return names
}

// Features lists what a host must have for a built-in profile to work there.
func Features(name string) []string {
	if found, err := Find(Builtin(), name); err == nil {
		return found[0].Features()
	}
	return nil
}

// ForNested lists the profiles that a container needs in order to hold another that has the given ones. It can pass
// on only the devices and modules that it has itself.
func ForNested(inner []string) []string {
	return append(slices.DeleteFunc(slices.Clone(inner), func(name string) bool { return !IsBuiltin(name) }), "nesting")
}
