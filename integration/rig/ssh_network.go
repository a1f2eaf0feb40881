//go:build linux

package rig

import (
	"os"
	"os/exec"
	"slices"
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

// Command prepares a program to run in the network, with none of the settings, keys or agent of whoever runs the tests.
func (n *Network) Command(argv ...string) *exec.Cmd {
	cmd := Command(n.t, n.Under[0], slices.Concat(n.Under[1:], argv)...)
	cmd.Dir, cmd.Env = n.dir, []string{"PATH=" + systemPath, "HOME=" + n.dir}
	return cmd
}

// Run runs a program in the network to its end.
func (n *Network) Run(argv ...string) Result {
	n.t.Helper()
	return Finish(n.t, n.Command(argv...))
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
