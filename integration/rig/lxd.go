//go:build linux

package rig

import (
	"bytes"
	"encoding/json/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// LXDHost is a set of namespaces in which LXD daemons run: a network with no way
// out, and mounts and processes that all go when the test ends.
type LXDHost struct {
	t   testing.TB
	dir string
	pid string // of the process that holds the namespaces
}

// NewLXDHost makes the namespaces, and starts lxcfs in them.
func NewLXDHost(t testing.TB) *LXDHost {
	t.Helper()
	if os.Geteuid() != 0 {
		Missing(t, "root, to run LXD")
	}
	for _, program := range []string{"lxd", "lxc", "lxcfs", "busybox", "dnsmasq", "nft", "ip", "nsenter"} {
		if _, err := exec.LookPath(program); err != nil {
			Missing(t, program+" (apt-get install lxd lxd-client lxcfs uidmap busybox-static dnsmasq-base nftables iproute2)")
		}
	}
	// A test's own folder is closed to containers' users, and may be too long for a socket's name.
	dir, err := os.MkdirTemp("", "berth-lxd")
	if err == nil {
		err = os.Chmod(dir, 0o711)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })

	pid := hold(t, syscall.CLONE_NEWNET|syscall.CLONE_NEWNS, []string{"PATH=" + os.Getenv("PATH")}, `mount --make-rprivate /; mount -t proc proc /proc
		mount --rbind /sys/fs/cgroup /mnt; mount -t sysfs sysfs /sys; mount --move /mnt /sys/fs/cgroup
		mount -t tmpfs run /run; ip link set lo up; lxcfs -p /run/lxcfs.pid /var/lib/lxcfs >/dev/null 2>&1 &
		until [ -e /var/lib/lxcfs/proc/meminfo ]; do kill -0 $!; sleep 0.02; done`)
	return &LXDHost{t: t, dir: dir, pid: pid}
}

// Under is the command line that runs a program in the host's network, where it reaches the daemons' ports.
func (h *LXDHost) Under(argv ...string) []string {
	return append([]string{"nsenter", "--target", h.pid, "--net"}, argv...)
}

// Command prepares a program to run to its end in the host's network.
func (h *LXDHost) Command(argv ...string) *exec.Cmd {
	argv = h.Under(argv...)
	cmd := Command(h.t, argv[0], argv[1:]...)
	cmd.Env = h.env(h.dir)
	return cmd
}

func (h *LXDHost) env(lxdDir string) []string {
	return []string{"PATH=" + os.Getenv("PATH"), "HOME=" + h.dir, "LXD_DIR=" + lxdDir}
}

// LXD is a running daemon.
type LXD struct {
	*LXDHost
	// Dir is its state folder, and Socket its API.
	Dir, Socket string
	// Name and Address are set for a member of a cluster.
	Name, Address string
	ended         chan struct{}
}

// Start starts a daemon that has a dir pool, a root disk in its default profile, and LXDImage.
func (h *LXDHost) Start() *LXD {
	h.t.Helper()
	d := h.start()
	d.Query("POST", "/1.0/storage-pools", `{"name": "default", "driver": "dir"}`)
	d.Query("PATCH", "/1.0/profiles/default", `{"devices": {"root": {"type": "disk", "path": "/", "pool": "default"}}}`)
	d.importImage()
	return d
}

func (h *LXDHost) start() *LXD {
	h.t.Helper()
	dir, err := os.MkdirTemp(h.dir, "")
	if err == nil {
		err = os.Chmod(dir, 0o711)
	}
	if err != nil {
		h.t.Fatal(err)
	}
	d := &LXD{LXDHost: h, Dir: dir, Socket: filepath.Join(dir, "unix.socket")}
	h.t.Cleanup(d.cleanUp)
	d.Launch()
	return d
}

// Launch starts the daemon, as is needed again after Kill, and waits until it is ready.
func (d *LXD) Launch() {
	d.t.Helper()
	log := filepath.Join(d.Dir, "log")
	daemon := d.inside("lxd", "--logfile", log)
	if err := daemon.Start(); err != nil {
		d.t.Fatalf("cannot start LXD: %v", err)
	}
	ended := make(chan struct{})
	d.ended = ended
	go func() {
		_ = daemon.Wait()
		close(ended)
	}()
	for deadline := time.Now().Add(time.Minute); d.client("lxc", "query", "/internal/ready").Run() != nil; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			text, _ := os.ReadFile(log)
			d.t.Fatalf("LXD did not come up:\n%s", text)
		}
	}
}

// cleanUp has LXD stop the containers, since only it removes their cgroups.
func (d *LXD) cleanUp() {
	select {
	case <-d.ended:
		return
	default:
	}
	out, _ := d.client("lxc", "project", "list", "--format", "csv").Output()
	for line := range strings.Lines(string(out)) {
		project := strings.FieldsFunc(line, func(r rune) bool { return r == ',' || r == ' ' })[0]
		_ = d.client("lxc", "stop", "--all", "--force", "--project", project).Run()
	}
}

// inside prepares a program to run in all of the host's namespaces, aimed at this daemon. Unlike a Command, it still
// works while the test is cleaned up.
func (d *LXD) inside(program string, args ...string) *exec.Cmd {
	argv := d.Under(append([]string{"--mount", "--pid", program}, args...)...)
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = d.env(d.Dir)
	return cmd
}

// client is inside for a program that should end soon. One that hangs is made to print its goroutines and fail,
// so that it does not use up the time of the whole package.
func (d *LXD) client(program string, args ...string) *exec.Cmd {
	return d.inside("timeout", append([]string{"--verbose", "--signal=QUIT", "--kill-after=5s", "2m", program}, args...)...)
}

func (d *LXD) run(stdin, program string, args ...string) string {
	d.t.Helper()
	var stderr bytes.Buffer
	cmd := d.client(program, args...)
	cmd.Stderr = &stderr
	if stdin != "" {
		cmd.Stdin = strings.NewReader(stdin)
	}
	out, err := cmd.Output()
	if err != nil {
		d.t.Fatalf("%s %s: %v\n%s", program, strings.Join(args, " "), err, &stderr)
	}
	return strings.TrimSpace(string(out))
}

// LXC runs lxc on the daemon and returns its output. A failure ends the test.
func (d *LXD) LXC(args ...string) string {
	d.t.Helper()
	return d.run("", "lxc", args...)
}

// Query sends a request to the daemon and waits for its outcome.
func (d *LXD) Query(method, path, body string) {
	d.t.Helper()
	d.LXC("query", "--wait", "--request", method, "--data", body, path)
}

// LXDInstance is what tests check of an instance.
type LXDInstance struct {
	Name     string            `json:"name"`
	Status   string            `json:"status"`
	Location string            `json:"location"`
	Started  string            `json:"last_used_at"`
	Profiles []string          `json:"profiles"`
	Config   map[string]string `json:"expanded_config"`
}

// Instances lists a project's instances by name.
func (d *LXD) Instances(project string) map[string]LXDInstance {
	d.t.Helper()
	var list []LXDInstance
	if err := json.Unmarshal([]byte(d.LXC("query", "/1.0/instances?recursion=1&project="+project)), &list); err != nil {
		d.t.Fatal(err)
	}
	byName := map[string]LXDInstance{}
	for _, instance := range list {
		byName[instance.Name] = instance
	}
	return byName
}

// AddBridge gives the default profile a network on which LXDImage gets an address in 10.77.0.0/24.
func (d *LXD) AddBridge() {
	d.t.Helper()
	d.LXC("network", "create", "br0", "ipv4.address=10.77.0.1/24", "ipv6.address=none", "raw.dnsmasq=no-ping\nno-resolv")
	d.LXC("profile", "device", "add", "default", "eth0", "nic", "network=br0", "name=eth0")
}

// ownPID is the daemon's, inside the host's namespaces.
func (d *LXD) ownPID() string {
	d.t.Helper()
	var server struct {
		Environment struct {
			PID int `json:"server_pid"`
		} `json:"environment"`
	}
	if err := json.Unmarshal([]byte(d.LXC("query", "/1.0")), &server); err != nil {
		d.t.Fatal(err)
	}
	return strconv.Itoa(server.Environment.PID)
}

// Kill ends the daemon as a power cut would.
func (d *LXD) Kill() {
	d.t.Helper()
	d.run("", "sh", "-c", "kill -9 "+d.ownPID())
	<-d.ended
}

// CPU is the processor time that the daemon and the programs that it waited for have used.
func (d *LXD) CPU() (used time.Duration) {
	d.t.Helper()
	for _, field := range strings.Fields(d.run("", "cat", "/proc/"+d.ownPID()+"/stat"))[13:17] {
		ticks, _ := strconv.Atoi(field)
		used += time.Duration(ticks) * 10 * time.Millisecond
	}
	return used
}
