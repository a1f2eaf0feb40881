//go:build vm

package vm

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/berth-project/berth/integration/rig"
)

// serverAddress is where the guest finds the server. It can reach nothing else.
const serverAddress = "10.0.2.100:7441"

// guest is a running VM with two CPUs, 2048 MiB, a root disk of 4 GiB and a spare one of 1 GiB.
type guest struct {
	dir       string // holds what testdata/disk.sh makes
	sshConfig string // calls it node1
}

func boot(t *testing.T, server *rig.Server) *guest {
	t.Helper()
	cache, err := os.UserCacheDir()
	if err != nil {
		t.Fatal(err)
	}
	g := &guest{dir: t.TempDir()}
	if out, err := exec.CommandContext(t.Context(), "sh", "testdata/disk.sh", filepath.Join(cache, "berth-vm"), g.dir).CombinedOutput(); err != nil {
		t.Fatalf("cannot make the guest: %v\n%s", err, out)
	}

	port := freePort(t)
	g.sshConfig = rig.File(t, fmt.Sprintf(`Host node1
	HostName 127.0.0.1
	Port %d
	User root
	IdentityFile %[2]s/key
	IdentitiesOnly yes
	HostKeyAlias node1
	UserKnownHostsFile %[2]s/known_hosts
	BatchMode yes
	ConnectTimeout 30
	ControlMaster auto
	ControlPath %[2]s/ssh
	ControlPersist 600
`, port, g.dir))
	// Emulation works where KVM does not, as in most VMs.
	rig.Start(t, "qemu-system-x86_64", "-accel", "tcg", "-smp", "2", "-m", "2048", "-nodefaults", "-display", "none", "-serial", "stdio",
		"-kernel", g.dir+"/vmlinuz", "-initrd", g.dir+"/initrd.img", "-append", "root=/dev/vda rw console=ttyS0 quiet mitigations=off",
		"-drive", "if=virtio,format=raw,cache=unsafe,file="+g.dir+"/root.img", "-drive", "if=virtio,format=raw,file="+g.dir+"/spare.img",
		"-device", "virtio-rng-pci", "-nic", fmt.Sprintf("user,model=virtio-net-pci,restrict=on,hostfwd=tcp:127.0.0.1:%d-:22,guestfwd=tcp:%s-cmd:%s/busybox nc %s",
			port, serverAddress, g.dir, strings.Replace(server.Address, ":", " ", 1)))

	for deadline := time.Now().Add(10 * time.Minute); ; time.Sleep(2 * time.Second) {
		if _, err = g.try(t, nil, "true"); err == nil {
			return g
		}
		if time.Now().After(deadline) {
			t.Fatalf("the guest did not come up: %v", err)
		}
	}
}

func freePort(t *testing.T) int {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

// try runs a shell command in the guest. Its error holds the command's standard error.
func (g *guest) try(t *testing.T, stdin io.Reader, command string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "ssh", "-F", g.sshConfig, "node1", command)
	cmd.Stdin, cmd.Stderr = stdin, &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%w: %s", err, bytes.TrimSpace(stderr.Bytes()))
	}
	return strings.TrimSpace(string(out)), err
}

func (g *guest) run(t *testing.T, command string) string {
	t.Helper()
	return g.feed(t, os.DevNull, command)
}

// feed runs a command with one of our files as its standard input.
func (g *guest) feed(t *testing.T, path, command string) string {
	t.Helper()
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	out, err := g.try(t, file, command)
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, out)
	}
	return out
}

// install installs a snap from one of our files.
func (g *guest) install(t *testing.T, path string) {
	t.Helper()
	g.feed(t, path, "cat >/tmp/new.snap && snap install --dangerous /tmp/new.snap")
}
