package probe

import (
	"cmp"
	"slices"
	"strings"

	"github.com/berth-project/berth/document/lazy"
	"github.com/berth-project/berth/inventory"
)

// hwlocInfo is where a capture made by hwloc-gather-topology records uname.
const hwlocInfo = "proc/hwloc-nofile-info"

func hostname(r *reader) string {
	for line := range strings.Lines(r.text("proc/sys/kernel/hostname", "etc/hostname")) {
		if name := strings.TrimSpace(line); name != "" && name != "(none)" && name[0] != '#' {
			return name
		}
	}
	return field(r.text(hwlocInfo), "HostName", ":")
}

// arch finds the architecture without a call to uname.
func arch(r *reader) inventory.Arch {
	if machine := cmp.Or(r.text("proc/sys/kernel/arch"), field(r.text(hwlocInfo), "Architecture", ":")); machine != "" {
		arch, err := inventory.ParseArch(machine)
		if err != nil {
			r.warn("%v", err)
		}
		return arch
	}
	cpuinfo := firstCPU(r)
	switch {
	case slices.Contains(cpuFlags(cpuinfo), "lm"):
		return inventory.AMD64
	case field(cpuinfo, "vendor_id", ":") == "IBM/S390":
		return inventory.S390X
	case strings.HasPrefix(field(cpuinfo, "isa", ":"), "rv64"):
		return inventory.RISCV64
	case slices.Contains([]string{"8", "AArch64"}, field(cpuinfo, "CPU architecture", ":")):
		return inventory.ARM64
	case strings.HasPrefix(strings.ToUpper(field(cpuinfo, "cpu", ":")), "POWER"):
		return powerArch(r, field(cpuinfo, "cpu", ":"))
	}
	return ""
}

func isPOWER(arch inventory.Arch) bool { return arch == inventory.PPC64 || arch == inventory.PPC64EL }

// Little-endian Linux needs POWER8 or later.
var bigEndianPOWER = lazy.Regexp(`^POWER[4-7]\b`)

func powerArch(r *reader, cpu string) inventory.Arch {
	order := r.text("sys/kernel/cpu_byteorder")
	switch {
	case order == "big" || bigEndianPOWER().MatchString(cpu):
		return inventory.PPC64
	case order == "little" || containsAny(r.text("proc/version"), "ppc64le", "ppc64el", "powerpc64le"):
		return inventory.PPC64EL
	}
	r.warn("cannot tell this POWER machine's byte order, so its architecture is left out")
	return ""
}

func base(r *reader) inventory.Base {
	var id, version string
	if r.snap != "" {
		id, version = snapRelease(r)
	} else {
		release := r.text("etc/os-release", "usr/lib/os-release")
		id, version = releaseValue(release, "ID"), releaseValue(release, "VERSION_ID")
	}
	if id == "" || version == "" {
		return ""
	}
	base, err := inventory.ParseBase(id + "@" + version)
	if err != nil {
		r.warn("cannot use os-release: %v", err)
	}
	return base
}

// kernelOption returns the value of an option on the kernel's command line.
func kernelOption(r *reader, name string) string {
	return field(strings.ReplaceAll(r.text("proc/cmdline"), " ", "\n"), name, "=")
}

func releaseValue(release, key string) string { return strings.Trim(field(release, key, "="), `"'`) }

// jujuAgent says which Juju machine agent is installed, if any.
func jujuAgent(r *reader) string {
	if r.snap != "" {
		return snapJujuAgent(r)
	}
	for _, place := range []struct{ dir, prefix string }{
		{"etc/systemd/system", "jujud-machine-"},
		{"var/lib/juju/agents", "machine-"},
	} {
		for _, name := range r.list(place.dir) {
			if id, ok := strings.CutPrefix(name, place.prefix); ok {
				id, _, _ = strings.Cut(id, ".")
				id = strings.TrimSuffix(id, "-exec-start")
				return inventory.DetectedJuju + " of machine " + strings.ReplaceAll(id, "-", "/")
			}
		}
	}
	return ""
}
