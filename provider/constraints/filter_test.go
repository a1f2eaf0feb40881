package constraints

import (
	"strings"
	"testing"

	"github.com/berth-project/berth/inventory"
)

func TestFilters(t *testing.T) {
	machine := &inventory.Machine{Arch: inventory.ARM64, Cores: 4, Mem: 8 * inventory.GiB, RootDisk: inventory.TiB, Base: "ubuntu@20.10"}
	for text, want := range map[string]bool{
		"max-cores=4": true, "max-cores=3": false,
		"max-mem=8G": true, "max-mem=8191": false,
		"max-root-disk=1T": true, "max-root-disk=1023G": false,
		"cores-in=2,4": true, "cores-in=2,8": false,
		"mem-in=4G,8192": true, "mem-in=4G,16G": false,
		"root-disk-in=1024G": true, "root-disk-in=2T": false,
		"arch-in=x86_64,aarch64": true, "arch-in=amd64,s390x": false,
		"os=Debian,Ubuntu": true, "os=rhel": false,
		"os-version=20.10.0": true, "os-version=20.1": false,
		"os-version=20.04..20.10": true, "os-version=..20.9": false,
		"os-version=9..": true, "os-version=20.10..,^20.10": false,
		"os-version=^22.04": true, "os-version=18.04,22.04": false,
	} {
		term := MustParse(text).Terms()[0]
		if holds, known := term.Filter()(machine); holds != want || !known {
			t.Errorf("%s: holds = %v and known = %v, want %v and true", text, holds, known, want)
		}
		if _, known := term.Filter()(&inventory.Machine{}); known {
			t.Errorf("%s is decided on a machine of which nothing is known", text)
		}
		if again := MustParse(term.String()).Terms()[0]; again.String() != term.String() {
			t.Errorf("%s reads back as %s", term, again)
		}
		if term.Key.InJuju() || !term.Key.Chooses() {
			t.Errorf("%s must choose machines, and be kept from Juju", term.Key)
		}
	}
}

func TestBadFilters(t *testing.T) {
	for text, want := range map[string]string{
		"max-cores=1.5":   "whole number",
		"cores-in=2,^4":   "whole number",
		"mem-in=4G,big":   "not a size",
		"arch-in=vax":     "not an architecture",
		"os=ubuntu@24.04": "not the name of a distribution",
		"os-version=..":   "not a version",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
