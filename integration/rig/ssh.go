//go:build linux

package rig

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// SSHHost is a machine on a Network that runs Debian's sshd and no systemd. It has
// its own processes, host name and network card, and what it writes goes with it.
//
// Root, "ubuntu" (who may use sudo) and "guest" (who may not) log in with the network's Key.
type SSHHost struct {
	Name, Address string
	// Key is its public host key.
	Key     string
	network *Network
	pid     string
	port    string // on the bridge
}

// hostSetUp leaves the host nothing of this machine's but its programs.
const hostSetUp = `mount --make-rprivate /; mount -t proc proc /proc; mount -t sysfs sysfs /sys
mount -t tmpfs -o mode=755 run /run; mkdir -p /run/sshd /run/etc /run/etc.work
mount -t overlay -o lowerdir=/etc,upperdir=/run/etc,workdir=/run/etc.work etc /etc
for dir in /root /home /usr/local /var; do mount -t tmpfs -o mode=755 own $dir; done
mkdir -p /usr/local/bin /var/lib /var/log /var/tmp /etc/systemd/system
for dir in /tmp /var/tmp /dev/shm; do mount -t tmpfs own $dir; done
cd /; ip link set lo up; printf %s "$NAME" >/proc/sys/kernel/hostname
mkdir /run/systemd; echo lxc >/run/systemd/container
cd /etc; rm -f hosts resolv.conf machine-id passwd shadow sudoers; echo "127.0.0.1 localhost $NAME" >hosts
tr -d - </proc/sys/kernel/random/uuid >machine-id
printf '%s\n' root:x:0:0::/root:/bin/bash sshd:x:101:65534::/run/sshd:/bin/false \
	ubuntu:x:1000:100::/home/ubuntu:/bin/bash guest:x:1001:100::/home/guest:/bin/sh >passwd
printf '%s:*:19000::::::\n' root ubuntu guest >shadow
install -d -o 1000 /home/ubuntu; install -d -o 1001 /home/guest
printf '%s\n' "Defaults secure_path=$PATH" 'Defaults !fqdn' 'ubuntu ALL=(ALL) NOPASSWD: ALL' 'guest ALL=(ALL) ALL' >sudoers; chmod 440 sudoers
echo "$AUTHORIZED" >/etc/authorized_keys; ssh-keygen -q -t ed25519 -N '' -C '' -f /run/host_key
printf '%s\n' 'HostKey /run/host_key' 'AuthorizedKeysFile /etc/authorized_keys' 'PasswordAuthentication no' \
	'KbdInteractiveAuthentication no' 'KexAlgorithms curve25519-sha256' 'StrictModes no' >/run/sshd_config
/usr/sbin/sshd -f /run/sshd_config -E /run/sshd.log
until [ -s /run/sshd.pid ]; do sleep 0.01; done`

// Key is the path of the private key that the network's hosts accept.
func (n *Network) Key() string {
	n.t.Helper()
	path := filepath.Join(n.dir, "id")
	if _, err := os.Stat(path); err != nil {
		n.Must("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path)
	}
	return path
}

// AddHost starts a host, and plugs it in.
func (n *Network) AddHost(name string) *SSHHost {
	n.t.Helper()
	n.hosts++
	h := &SSHHost{Name: name, Address: fmt.Sprint("192.0.2.", 10+n.hosts), network: n, port: fmt.Sprint("port", n.hosts)}
	env := []string{"NAME=" + name, "AUTHORIZED=" + n.Must("cat", n.Key()+".pub")}
	h.pid = hold(n.t, syscall.CLONE_NEWNET|syscall.CLONE_NEWNS|syscall.CLONE_NEWUTS, env, hostSetUp)
	n.Must("sh", "-ec", `ip link add "$1" type veth peer name eth0 netns "$2"; ip link set "$1" master lan up`, "-", h.port, h.pid)
	h.Key = h.Sh("ip address add " + h.Address + "/24 dev eth0; ip link set eth0 up; cat /run/host_key.pub")
	return h
}

// Sh runs a script as root on the host, not through SSH, and returns its output, trimmed. Its arguments are $1 and on.
func (h *SSHHost) Sh(script string, args ...string) string {
	h.network.t.Helper()
	enter := []string{"nsenter", "--target", h.pid, "--net", "--mount", "--uts", "--pid", "sh", "-ec", script, "-"}
	return strings.TrimSpace(h.network.Must(append(enter, args...)...))
}

// Plug connects the host's cable, or pulls it.
func (h *SSHHost) Plug(in bool) {
	h.network.t.Helper()
	h.network.Must("ip", "link", "set", h.port, map[bool]string{true: "up", false: "down"}[in])
}
