//go:build linux

package rig

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"
	"testing"
)

// NetworkAddress is where the hosts of a Network reach a program that runs in it.
const NetworkAddress = "192.0.2.1"

// Network is a network namespace with no way out, whose bridge joins its hosts.
type Network struct {
	// Under is the command that runs another in the network.
	Under []string
	t     testing.TB
	pid   string
	dir   string
	hosts int
}

// NewNetwork makes a network, which goes when the test ends.
func NewNetwork(t testing.TB) *Network {
	t.Helper()
	if os.Geteuid() != 0 {
		Missing(t, "root, to make namespaces")
	}
	for _, program := range []string{"/usr/sbin/sshd", "ssh", "ssh-keygen", "sudo", "ip", "nsenter"} {
		if _, err := exec.LookPath(program); err != nil {
			Missing(t, program+" (apt-get install openssh-server openssh-client sudo iproute2)")
		}
	}
	pid := hold(t, syscall.CLONE_NEWNET, nil, `ip link set lo up
		ip link add lan address 02:00:00:00:00:01 type bridge; ip address add `+NetworkAddress+`/24 dev lan; ip link set lan up`)
	return &Network{Under: []string{"nsenter", "--target", pid, "--net"}, t: t, pid: pid, dir: t.TempDir()}
}

// hold runs a script in new namespaces, and returns the pid of a process that keeps them, and reaps orphans, until the test ends.
func hold(t testing.TB, namespaces uintptr, env []string, script string) string {
	t.Helper()
	holder := exec.Command("sh", "-ec", script+"\necho ready; exec >&- 2>&-; sleep infinity & wait")
	holder.SysProcAttr = &syscall.SysProcAttr{Cloneflags: namespaces | syscall.CLONE_NEWPID, Pdeathsig: syscall.SIGKILL}
	holder.Env, holder.Stderr = append([]string{"PATH=" + systemPath}, env...), t.Output()
	out, err := holder.StdoutPipe()
	if err == nil {
		err = holder.Start()
	}
	if err != nil {
		t.Fatalf("cannot make namespaces: %v", err)
	}
	t.Cleanup(func() {
		_ = holder.Process.Kill()
		_ = holder.Wait()
	})
	if _, err := fmt.Fscanln(out, new(string)); err != nil {
		t.Fatalf("cannot set up namespaces: %v", err)
	}
	return strconv.Itoa(holder.Process.Pid)
}

const systemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// Command prepares a program to run in the network, with none of the settings, keys or agent of whoever runs the tests.
func (n *Network) Command(argv ...string) *exec.Cmd {
	cmd := exec.CommandContext(n.t.Context(), n.Under[0], slices.Concat(n.Under[1:], argv)...)
	cmd.Dir, cmd.Env = n.dir, []string{"PATH=" + systemPath, "HOME=" + n.dir}
	return cmd
}

// Run runs a program in the network to its end.
func (n *Network) Run(argv ...string) Result {
	n.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := n.Command(argv...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		n.t.Fatalf("cannot run %s: %v", argv[0], err)
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Must is Run for a program that has to succeed.
func (n *Network) Must(argv ...string) string {
	n.t.Helper()
	got := n.Run(argv...)
	if got.Code != 0 {
		n.t.Fatalf("%q: %+v", argv, got)
	}
	return got.Stdout
}

// Namespace is the path of the network's namespace, for setns.
func (n *Network) Namespace() string { return "/proc/" + n.pid + "/ns/net" }
