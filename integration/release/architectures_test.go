//go:build integration && dist

package release

import (
	"debug/elf"
	"encoding/json/v2"
	"fmt"
	"os/exec"
	"path/filepath"
	"reflect"
	"runtime"
	"testing"

	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/inventory"
)

var architectures = []struct {
	goarch, qemu string
	arch         inventory.Arch
}{
	{"amd64", "x86_64", inventory.AMD64},
	{"arm64", "aarch64", inventory.ARM64},
	{"ppc64le", "ppc64le", inventory.PPC64EL},
	{"riscv64", "riscv64", inventory.RISCV64},
	{"s390x", "s390x", inventory.S390X},
}

func TestEveryArchitecture(t *testing.T) {
	for _, program := range []string{"qemu-s390x-static", "snap", "unsquashfs"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Fatalf("missing: %s (apt-get install qemu-user-static snapd squashfs-tools)", program)
		}
	}
	source := clone(t)
	sh(t, source, "make dist; cd dist; sha256sum -c SHA256SUMS")
	native := "dist/berth-linux-" + runtime.GOARCH + " "
	here := probe(t, source, "dist/berth-agent-linux-"+runtime.GOARCH)
	jobs := []string{planCeph, "plan " + rig.Bundle(t, "b", 20, 9, "mem=32G") + " --fleet " + rig.Fleet(t, 600)}

	for _, a := range architectures {
		t.Run(a.goarch, func(t *testing.T) {
			emulated := func(program string) string {
				return fmt.Sprintf("qemu-%s-static dist/%s-linux-%s ", a.qemu, program, a.goarch)
			}
			for _, program := range programs {
				static(t, filepath.Join(source, "dist", program+"-linux-"+a.goarch))
				contains(t, sh(t, source, emulated(program)+"--version"), tagged)
			}

			m := probe(t, source, emulated("berth-agent"))
			if m.Arch != a.arch || m.Cores != here.Cores || m.MemUsableKiB != here.MemUsableKiB || !reflect.DeepEqual(m.Disks, here.Disks) {
				t.Errorf("the probe gives %+v, want %s and the figures of %+v", m, a.arch, here)
			}
			for _, job := range jobs {
				job += " --format json"
				if got, want := sh(t, source, emulated("berth")+job), sh(t, source, native+job); got != want {
					t.Errorf("%s gives\n%s\nwant\n%s", job, got, want)
				}
			}
			// The store has code of its own for each architecture.
			contains(t, sh(t, source, emulated("berth")+"machines add examples/ceph/fleet.yaml;"+
				emulated("berth")+"reserve examples/ceph/bundle.yaml >/dev/null;"+native+"status"), "ceph-mon/2")

			listed := sh(t, source, fmt.Sprintf("tar tf dist/berth_%s_%s.tar.gz", tagged, a.goarch))
			for _, other := range architectures {
				contains(t, listed, "/berth-agent-linux-"+other.goarch+"\n")
			}
			unpack := fmt.Sprintf("unsquashfs -cat dist/berth-agent_%s_%s.snap ", tagged, a.goarch)
			contains(t, sh(t, source, unpack+"meta/snap.yaml"), "- "+string(a.arch)+"\n", "confinement: strict", "version: "+tagged)
			sh(t, source, unpack+"bin/berth-agent | cmp - dist/berth-agent-linux-"+a.goarch)
			t.Logf("probed as %s, with %d CPUs and %d KiB", m.Arch, m.Cores, m.MemUsableKiB)
		})
	}
}

func TestACommitAlwaysGivesTheSameBytes(t *testing.T) {
	const build = "make dist ARCHES=s390x >&2; cat dist/SHA256SUMS"
	if first, second := sh(t, clone(t), build), sh(t, clone(t), "umask 077; export TZ=Asia/Tokyo; "+build); first != second {
		t.Errorf("one clone gives\n%s\nand another\n%s", first, second)
	}
}

func probe(t *testing.T, dir, agent string) inventory.Machine {
	t.Helper()
	var fleet struct {
		Machines [1]inventory.Machine `json:"machines"`
	}
	if err := json.Unmarshal([]byte(sh(t, dir, agent+" probe")), &fleet); err != nil {
		t.Fatal(err)
	}
	return fleet.Machines[0]
}

func static(t *testing.T, path string) {
	t.Helper()
	program, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer program.Close()
	for _, header := range program.Progs {
		if header.Type == elf.PT_INTERP {
			t.Errorf("%s needs a dynamic linker", path)
		}
	}
}
