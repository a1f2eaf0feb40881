//go:build integration && linux

package docs_test

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/berth-project/berth/integration/juju/standin/cloud"
	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/provider/source/maas"
	"github.com/berth-project/berth/provider/source/maas/maastest"
	"github.com/berth-project/berth/provider/store/storetest"
)

// site is an operator's machine on a network with no way out. It has the examples, the files
// that pages call the reader's own, a fake MAAS, and a stand-in for juju with an empty model prod.
type site struct {
	*testing.T
	network *rig.Network
	home    string
	env     []string
	// lxdSocket takes the place of the snap's.
	lxdSocket string
}

const snapSocket = "/var/snap/lxd/common/lxd/unix.socket"

var ownFiles = map[string]string{
	"bundle.yaml":     "applications: {web: {charm: web, num_units: 1}}\n",
	"more.yaml":       "applications: {web: {charm: web, num_units: 2}}\n",
	"cloud-init.yaml": "#cloud-config\npackage_update: true\n",
	"maas.key":        maastest.Key + "\n",
}

var buildJuju = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("go", "build", "-tags", "integration", "-o", rig.Binary("juju"), "../juju/standin").CombinedOutput()
})

func newSite(t *testing.T, needs prerequisites) *site {
	s := &site{T: t, network: rig.NewNetwork(t), home: t.TempDir(), lxdSocket: snapSocket}
	s.ok(os.CopyFS(filepath.Join(s.home, "examples"), os.DirFS(filepath.Join(rig.Root(), "examples"))))
	for name, text := range ownFiles {
		s.write(name, text)
	}
	s.addHosts(strings.Fields(needs.hosts))
	s.addJuju(s.addMAAS())
	if needs.lxd {
		s.addLXD()
	}
	if needs.tofu {
		tofu := rig.NewTofu(t, rig.TofuMirror(t))
		s.env = append(s.env, tofu.Env...)
		// It may be installed in the user's home, which run hides.
		s.ok(exec.Command("cp", tofu.Program, rig.Binary("tofu")).Run())
	}
	return s
}

func (s *site) ok(err error) {
	s.Helper()
	storetest.Check(s.T, err)
}

func (s *site) write(name, text string) string {
	path := filepath.Join(s.home, name)
	s.ok(os.MkdirAll(filepath.Dir(path), 0o700))
	s.ok(os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (s *site) addHosts(names []string) {
	hosts, known := "127.0.0.1 localhost\n"+rig.NetworkAddress+" berth.example maas.example\n", ""
	for _, name := range names {
		h := s.network.AddHost(name)
		h.Sh(`echo "$1 berth.example" >>/etc/hosts; rm /etc/os-release; printf 'ID=ubuntu\nVERSION_ID=24.04\n' >/etc/os-release`, rig.NetworkAddress)
		hosts += h.Address + " " + name + "\n"
		known += name + " " + h.Key + "\n"
	}
	s.write("hosts", hosts)
	s.write(".ssh/known_hosts", known)
	s.write(".ssh/config", "User ubuntu\nIdentityFile "+s.network.Key()+"\n")
}

// addMAAS serves three zones, each with seven storage machines and two small ones. It returns their names by system id.
func (s *site) addMAAS() map[string]string {
	var machines []maastest.Machine
	names := map[string]string{}
	for i := range 27 {
		m := maastest.Ready(fmt.Sprintf("metal%02d", i+1), fmt.Sprint("az", 1+i/9), 4, 16<<10)
		if i%9 < 7 {
			m.CPUCount = 16
			m.MemoryMiB = 64 << 10
			m.Tags = []string{"nvme"}
			m.PhysicalDisks = append(m.PhysicalDisks, maas.BlockDevice{ID: 2, Name: "nvme1n1", Bytes: 4e12}, maas.BlockDevice{ID: 3, Name: "nvme2n1", Bytes: 4e12})
		}
		machines = append(machines, m)
		names[m.SystemID] = m.Hostname
	}
	fake := maastest.New(s, machines...)
	fake.Set(maastest.Options{Before: func(maastest.Call) { s.deployForJuju(fake) }})
	server := &http.Server{Handler: fake, ReadHeaderTimeout: time.Minute}
	listener := s.listen(":5240")
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) })
	s.Cleanup(func() {
		_ = server.Close()
		serving.Wait()
	})
	return names
}

// deployForJuju has MAAS show as deployed what the stand-in has taken. Juju would have asked MAAS for it; the stand-in only keeps a file.
func (s *site) deployForJuju(fake *maastest.Server) {
	var model cloud.Model
	text, err := os.ReadFile(filepath.Join(s.home, "juju.json"))
	if err == nil {
		err = json.Unmarshal(text, &model)
	}
	if err != nil {
		s.Errorf("cannot read the stand-in's model: %v", err)
	}
	for _, m := range model.Machines {
		if model.Nodes[m.InstanceID] != "" {
			fake.JujuDeploy(m.InstanceID, "berth", "0f0f0f0f-0000-4000-8000-000000000001")
		}
	}
}

// listen opens a port in the site's network. The thread must switch back and stay alive, since the hosts that it started would die with it.
func (s *site) listen(address string) net.Listener {
	runtime.LockOSThread()
	here, err := os.Open("/proc/thread-self/ns/net")
	s.ok(err)
	defer here.Close()
	there, err := os.Open(s.network.Namespace())
	s.ok(err)
	defer there.Close()
	s.ok(unix.Setns(int(there.Fd()), unix.CLONE_NEWNET))
	listener, err := net.Listen("tcp4", address)
	s.ok(errors.Join(err, unix.Setns(int(here.Fd()), unix.CLONE_NEWNET)))
	runtime.UnlockOSThread()
	return listener
}

func (s *site) addJuju(nodes map[string]string) {
	if out, err := buildJuju(); err != nil {
		s.Fatalf("cannot build the stand-in for juju: %v\n%s", err, out)
	}
	model, err := json.Marshal(&cloud.Model{Name: "prod", Nodes: nodes})
	s.ok(err)
	s.env = append(s.env, "STANDIN_STATE="+s.write("juju.json", string(model)), "BERTH_POLL=0", "BERTH_WAIT=20")
}

func (s *site) addLXD() {
	if _, err := os.Stat("/dev/kvm"); err != nil {
		rig.Missing(s, "/dev/kvm")
	}
	lxd := rig.NewLXDHost(s).Start()
	lxd.AddBridge()
	lxd.LXC("image", "alias", "rename", rig.LXDImage, "ubuntu@24.04")
	s.env = append(s.env, "LXD_DIR="+lxd.Dir)
	s.lxdSocket = lxd.Socket
}

// run runs a script as a reader would type it, who answers yes and lets a server start before going on.
// Whatever the script leaves running ends with it. ssh ignores HOME, so the site's is mounted over the user's own.
func (s *site) run(script string) string {
	me, err := user.Current()
	s.ok(err)
	script = strings.NewReplacer(snapSocket, s.lxdSocket,
		" &\n", " &\nuntil berth token --ttl 1s >/dev/null 2>&1; do kill -0 $!; sleep 0.05; done\n").Replace(script)
	cmd := s.network.Command("unshare", "--mount", "--pid", "--mount-proc", "--kill-child", "sh", "-ec",
		`mount --bind hosts /etc/hosts; mount --bind . "$1"; yes | timeout 120 bash -exo pipefail -c "$2"`, "-", me.HomeDir, script)
	cmd.Dir = s.home
	cmd.Env = append([]string{"HOME=" + s.home, "PATH=" + rig.Binary("") + ":" + os.Getenv("PATH")}, s.env...)
	output, err := cmd.CombinedOutput()
	if err != nil {
		s.Fatalf("%v:\n%s", err, output)
	}
	return string(output)
}
