//go:build vm

// Package vm tests the agent's snap in a VM that has systemd, snapd, LXD and a whole kernel.
package vm

import (
	"encoding/json/v2"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/inventory"
)

func TestMain(m *testing.M) { rig.Main(m) }

const agent = "snap run berth-agent "

// site is a server, and a guest whose snap each step takes on from the last.
type site struct {
	*guest
	server *rig.Server
	snap   string
}

func TestSnap(t *testing.T) {
	if os.Geteuid() != 0 || runtime.GOARCH != "amd64" {
		t.Fatal("this test needs root on amd64")
	}
	for _, program := range []string{"debootstrap", "qemu-system-x86_64", "mke2fs", "snap", "mksquashfs", "ssh", "systemctl"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Fatalf("missing: %s (apt-get install debootstrap qemu-system-x86 e2fsprogs snapd squashfs-tools openssh-client)", program)
		}
	}
	s := &site{snap: buildSnap(t), server: rig.Serve(t, rig.ServerOptions{Flags: []string{"--advertise", serverAddress}})}
	s.guest = boot(t, s.server)
	for _, standIn := range []string{"snapd", "bare", "lxd"} {
		s.install(t, filepath.Join(s.dir, standIn+".snap"))
	}
	t.Log(s.run(t, `echo Linux $(uname -r), $(snap version | grep snapd), $(snap debug confinement) confinement`))

	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"install", s.installs}, {"bad options", s.refusesBadOptions}, {"join", s.joins}, {"refresh", s.refreshes},
		{"openvswitch", s.makesABridge}, {"leave", s.leaves}, {"enlist", s.enlists},
	} {
		if !t.Run(step.name, step.run) {
			t.Fatal(s.run(t, "snap logs -n 20 berth-agent; dmesg | grep DENIED | tail -20"))
		}
	}
}

func buildSnap(t *testing.T) string {
	t.Helper()
	dist := t.TempDir()
	out, err := exec.CommandContext(t.Context(), "make", "-C", rig.Root(), "snap", "ARCHES=amd64", "DIST="+dist).CombinedOutput()
	made, _ := filepath.Glob(dist + "/*.snap")
	if err != nil || len(made) != 1 {
		t.Fatalf("cannot make the snap: %v\n%s", err, out)
	}
	return made[0]
}

func machines(t *testing.T, fleet string) []inventory.Machine {
	t.Helper()
	var file struct {
		Machines []inventory.Machine `json:"machines"`
	}
	if err := json.Unmarshal([]byte(fleet), &file); err != nil {
		t.Fatal(err)
	}
	return file.Machines
}

// reported waits until the server has one machine, in a zone.
func (s *site) reported(t *testing.T, zone string) (m inventory.Machine) {
	t.Helper()
	rig.Eventually(t, "the server has one machine, in zone "+zone, func() bool {
		all := machines(t, s.server.Berth(t, "machines", "--format", "json"))
		if len(all) == 1 {
			m = all[0]
		}
		return m.Zone == zone
	})
	return m
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s = %+v, want %+v", what, got, want)
	}
}

// installs connects only what the agent asks for.
func (s *site) installs(t *testing.T) {
	s.install(t, s.snap)
	m := machines(t, s.run(t, agent+"probe"))[0]
	equal(t, "mem without plugs", m.Mem, 0)
	equal(t, "root-disk without plugs", m.RootDisk, 0)
	equal(t, "disks without plugs", m.Disks, nil)
	var lines []string
	for _, warning := range m.Warnings {
		if _, line, found := strings.Cut(strings.TrimSuffix(warning, ")"), "(try: "); found && !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	t.Logf("with no plugs it gives no memory or disks, and asks for: %s", strings.Join(lines, "; "))
	s.run(t, strings.Join(lines, " && "))
	equal(t, "warnings once they are connected", machines(t, s.run(t, agent+"probe"))[0].Warnings, nil)
}

func (s *site) refusesBadOptions(t *testing.T) {
	for _, c := range [][2]string{{"token=oops", "this is not a token"}, {"zone=a,b", "has a comma"}, {"zoen=az1", "no such option"}} {
		_, err := s.try(t, nil, "snap set berth-agent "+c[0])
		if err == nil {
			t.Fatalf("%s was accepted", c[0])
		}
		_, reason, _ := strings.Cut(err.Error(), "berth-agent: ")
		t.Logf("%s: %s", c[0], strings.TrimSuffix(reason, ")"))
		if !strings.Contains(reason, c[1]) {
			t.Errorf("want %q in: %v", c[1], err)
		}
	}
	equal(t, "options", s.options(t), map[string]string{})
}

func (s *site) options(t *testing.T) (options map[string]string) {
	t.Helper()
	if err := json.Unmarshal([]byte(s.run(t, "snap get -d berth-agent")), &options); err != nil {
		t.Fatal(err)
	}
	return options
}

func (s *site) joins(t *testing.T) {
	s.run(t, "snap set berth-agent zone=az1 tags=nvme,fast token="+s.server.Token(t))
	equal(t, "options", s.options(t), map[string]string{"zone": "az1", "tags": "nvme,fast"})
	m := s.reported(t, "az1")
	equal(t, "platform", m.Platform, inventory.VM)
	equal(t, "cores", m.Cores, 2)
	equal(t, "mem", m.Mem, 2048)
	equal(t, "root-disk", m.RootDisk, 4*inventory.GiB)
	equal(t, "disks", m.Disks, []inventory.Size{inventory.GiB})
	equal(t, "has openvswitch", slices.Contains(m.Features, inventory.FeatureOpenVSwitch), true)
	t.Logf("the server has %s: %s, %d MiB (MemTotal %d kB), root-disk %v, disks %v, %v; snap get has no token",
		m.Name, m.Platform, uint64(m.Mem), m.MemUsableKiB, m.RootDisk, m.Disks, m.Features)

	// Only the daemon can carry this to the server.
	s.run(t, "snap set berth-agent zone=az2")
	s.reported(t, "az2")
}

func (s *site) refreshes(t *testing.T) {
	const key = `grep '"key"' /var/snap/berth-agent/common/identity/identity.json | sha256sum`
	s.run(t, agent+"set --zone az3")
	status, digest := s.run(t, agent+"status"), s.run(t, key)
	s.install(t, s.snap)
	equal(t, "revision", s.run(t, "readlink /snap/berth-agent/current"), "x2")
	equal(t, "status", s.run(t, agent+"status"), status)
	equal(t, "key", s.run(t, key), digest)
	s.run(t, "snap set berth-agent zone=az4 tags!")
	m := s.reported(t, "az4")
	equal(t, "tags", m.Tags, nil)
	t.Logf("revision x2 keeps the key, the certificate and the settings, and reports as %s", m.Name)
}

func (s *site) makesABridge(t *testing.T) {
	const loaded = "grep -c '^openvswitch ' /proc/modules || true"
	s.feed(t, "testdata/lxd.sh", "sh")
	s.run(t, "snap connect berth-agent:lxd lxd:lxd")
	t.Log(strings.ReplaceAll(s.run(t, agent+"profile openvswitch switch"), "\n", "; "))
	equal(t, "modules before the start", s.run(t, loaded), "0")
	s.run(t, "lxc start switch")
	equal(t, "modules after it", s.run(t, loaded), "1")
	datapaths := s.feed(t, "testdata/bridge.sh", "lxc exec switch -- /bin/sh")
	if !strings.Contains(datapaths, "system@ovs-system") || !strings.Contains(datapaths, "br-test") {
		t.Fatalf("the container has no bridge in the kernel:\n%s", datapaths)
	}
	t.Log("the container's start loaded the module, and it made the bridge br-test in system@ovs-system")
}

func (s *site) leaves(t *testing.T) {
	s.run(t, agent+"leave")
	equal(t, "machines", len(machines(t, s.server.Berth(t, "machines", "--format", "json"))), 0)
	equal(t, "exit code of status", s.run(t, agent+"status >/dev/null; echo $?"), "3")

	s.feed(t, rig.File(t, s.server.Token(t)), agent+"join --zone az5")
	equal(t, "options", s.options(t), map[string]string{"zone": "az5"})
	s.run(t, "snap set berth-agent zone=az6")
	s.reported(t, "az6")
	s.run(t, agent+"leave && snap remove --purge berth-agent")
	t.Log("it left, joined again with a token on standard input, and the daemon reported by itself")
}

func (s *site) enlists(t *testing.T) {
	enlist := func(flags ...string) {
		s.server.Berth(t, append([]string{"enlist", "node1", "--ssh-config", s.sshConfig}, flags...)...)
	}
	enlist("--agent", filepath.Dir(s.snap), "--zone", "az7")
	m := s.reported(t, "az7")
	equal(t, "mem", m.Mem, 2048)
	equal(t, "warnings", m.Warnings, nil)
	equal(t, "plugs without a slot", s.run(t, `snap connections berth-agent | awk '$3 == "-"'`), "")
	rig.Eventually(t, "the daemon connects", func() bool {
		return strings.Contains(s.run(t, "snap logs -n 1 berth-agent"), "msg=connected")
	})
	t.Logf("berth enlist installed the snap over SSH and connected every plug; %s reports from %s", m.Name, m.Zone)

	enlist("--undo")
	equal(t, "snaps called berth-agent", s.run(t, "snap list | grep -c berth-agent || true"), "0")
}
