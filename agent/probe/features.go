package probe

import (
	"bytes"
	"errors"
	"io/fs"
	"os"

	"github.com/berth-project/berth/inventory"
)

const kvmDevice = "dev/kvm"

// features lists what the machine is known to support. The list is empty only if both are known to be missing.
func features(r *reader, openKVM func() error, contained bool) []string {
	var found []string
	hasKVM := kvm(r, openKVM, contained)
	hasSwitch := openVSwitch(r, contained)
	if hasKVM == yes {
		found = append(found, inventory.FeatureKVM)
	}
	if hasSwitch == yes {
		found = append(found, inventory.FeatureOpenVSwitch)
	}
	if hasKVM == no && hasSwitch == no {
		return []string{}
	}
	return found
}

func openKVM() error {
	file, err := os.OpenFile("/"+kvmDevice, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	return file.Close()
}

func kvm(r *reader, open func() error, contained bool) tristate {
	failed := r.trackFailures()
	// In a container this describes the host.
	registered := func() bool { return !contained && r.exists("sys/class/misc/kvm") }
	if open == nil {
		switch {
		case r.exists(kvmDevice) || registered():
			return yes
		case !failed() && (r.exists("dev/null") || r.exists("sys/class/misc")):
			return no
		}
		return unknown
	}
	switch err := open(); {
	case err == nil:
		return yes
	case !errors.Is(err, fs.ErrPermission): // no node, or no driver behind it
		return no
	case registered(): // closed to this user, but not to the services that run guests
		return yes
	default:
		r.check(kvmDevice, err)
		return unknown
	}
}

// openVSwitch says whether the kernel has the module, or can load it.
func openVSwitch(r *reader, contained bool) tristate {
	failed := r.trackFailures()
	if r.exists("sys/module/openvswitch") || field(r.text("proc/modules"), "openvswitch", " ") != "" {
		return yes
	}
	release := r.text("proc/sys/kernel/osrelease")
	if release == "" {
		return unknown
	}
	lists := func(file string) bool {
		return bytes.Contains(r.bytes("lib/modules/"+release+"/"+file), []byte("/openvswitch.ko"))
	}
	switch {
	case lists("modules.builtin"), !contained && lists("modules.dep"): // a container cannot load modules
		return yes
	case failed():
		return unknown
	}
	return no
}
