//go:build integration

package lxd_test

import (
	"encoding/json/v2"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

// small keeps a test's instances within any machine's room.
const small = "--constraints=image-id=" + rig.LXDImage + " mem=128M root-disk=1G"

// operator runs berth on one state, in the network of some daemons.
type operator struct {
	t     testing.TB
	host  *rig.LXDHost
	state string
}

func newOperator(t testing.TB, host *rig.LXDHost) *operator {
	return &operator{t, host, filepath.Join(t.TempDir(), "state")}
}

// localSource starts a daemon, and adds it as a source.
func localSource(t testing.TB) (*rig.LXD, *operator) {
	lxd := rig.NewLXDHost(t).Start()
	o := newOperator(t, lxd.LXDHost)
	o.run(0, "sources", "add", "lab", "--type", "lxd", "--url", "unix://"+lxd.Socket)
	return lxd, o
}

func (o *operator) command(args ...string) *exec.Cmd {
	return o.host.Command(append([]string{rig.Binary("berth"), "--state", o.state}, args...)...)
}

func (o *operator) run(code int, args ...string) rig.Result {
	o.t.Helper()
	got := rig.Finish(o.t, o.command(args...))
	if got.Code != code {
		o.t.Fatalf("berth %s: exit status %d, want %d\n%s%s", strings.Join(args, " "), got.Code, code, got.Stdout, got.Stderr)
	}
	return got
}

func decode[T any](t testing.TB, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return value
}

func (o *operator) plan(args ...string) provider.Plan {
	o.t.Helper()
	return decode[provider.Plan](o.t, o.run(0, append(args, "--format=json")...).Stdout)
}

func (o *operator) machines() []inventory.Machine {
	o.t.Helper()
	return decode[provider.MachineList](o.t, o.run(0, "machines", "--format=json").Stdout).Machines
}

// member is the machine that has a source's capacity.
func (o *operator) member() inventory.Machine {
	all := o.machines()
	return all[slices.IndexFunc(all, func(m inventory.Machine) bool { return m.Capacity != nil })]
}

// bundle asks for one application, with more of its keys.
func bundle(t testing.TB, units int, more string) string {
	return write(t, "bundle.yaml", fmt.Sprintf("applications:\n  web: {charm: web, num_units: %d, %s}\n", units, more))
}

// checkInstances checks that a project has a plan's hosts running, and only some other instances.
func checkInstances(t testing.TB, instances map[string]rig.LXDInstance, plan provider.Plan, others ...string) {
	t.Helper()
	for _, h := range plan.Hosts {
		others = append(others, h.Machine)
		if instances[h.Machine].Status != "Running" || h.State != provider.Ready {
			t.Errorf("host %s is %s (%s), and its instance %+v", h.ID, h.State, h.Cause, instances[h.Machine])
		}
	}
	if got := slices.Sorted(maps.Keys(instances)); !slices.Equal(got, slices.Sorted(slices.Values(others))) {
		t.Errorf("LXD has %q, want %q", got, others)
	}
}

// checkApplyOnlyReads applies a bundle again, and checks that nothing is planned or written.
func checkApplyOnlyReads(t testing.TB, lxd *rig.LXD, o *operator, file string) {
	t.Helper()
	var again provider.Plan
	writes := lxd.Writes(func() { again = o.plan("apply", file) })
	if len(again.Changes) > 0 || len(writes) > 0 {
		t.Errorf("a repeat changed %+v, and sent %q", again.Changes, writes)
	}
}

func TestKVMContainer(t *testing.T) {
	t.Parallel()
	needKVM(t)
	lxd, o := localSource(t)
	lxd.AddBridge()
	const key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA me"
	file := bundle(t, 1, "constraints: cores=1 mem=256M, annotations: {lxd-profiles: kvm}")
	mentions(t, o.run(3, "apply", file, "--constraints=image-id=nope").Stderr, "has no image nope")
	o.run(0, "reserve", file, small)
	mentions(t, o.run(0, "status").Stdout, "berth apply makes it")

	h := o.plan("apply", file, "--ssh-key", write(t, "key.pub", key+"\r\n")).Hosts[0]
	if !strings.HasPrefix(h.Address, "10.77.0.") || h.SSHUser != "ubuntu" {
		t.Errorf("the host is %+v", h)
	}
	mentions(t, lxd.Instances("default")[h.Machine].Config["user.meta-data"], key)
	lxd.LXC("exec", h.Machine, "--", "test", "-c", "/dev/kvm")
	lxd.LXC("file", "push", rig.Binary("berth-agent"), h.Machine+"/bin/")
	inside := decode[provider.MachineList](t, lxd.LXC("exec", h.Machine, "--", "/bin/berth-agent", "probe")).Machines[0]
	if inside.Platform != inventory.Container || inside.Cores != 1 || inside.Mem != 256 || !slices.Contains(inside.Features, "kvm") {
		t.Errorf("the agent inside reports %+v", inside)
	}

	t.Log("with nothing to do, apply only reads")
	checkApplyOnlyReads(t, lxd, o, file)

	t.Log("drift is repaired, and a restart only reported")
	lxd.LXC("profile", "device", "remove", "kvm", "kvm")
	lxd.LXC("profile", "set", "kvm", "linux.sysctl.net.ipv4.ip_forward=1")
	started := lxd.Instances("default")[h.Machine].Started
	writes := lxd.Writes(func() { mentions(t, o.run(0, "apply", "--format=yaml").Stdout, "put-profile", "repaired") })
	if len(writes) != 1 {
		t.Errorf("the repair sent %q", writes)
	}
	lxd.LXC("exec", h.Machine, "--", "test", "-c", "/dev/kvm")
	mentions(t, o.run(0, "status").Stdout, "lxc restart "+h.Machine)
	if lxd.Instances("default")[h.Machine].Started != started {
		t.Error("the container was restarted")
	}

	dir := t.TempDir()
	o.run(0, "export", "--as", "juju", "--out", dir)
	var exported []byte
	files, _ := filepath.Glob(filepath.Join(dir, "*"))
	for _, file := range files {
		text, _ := os.ReadFile(file)
		exported = append(exported, text...)
	}
	mentions(t, string(exported), "ssh:ubuntu@"+h.Address)

	t.Log("Juju never deletes a host that it got by ssh, so the instance stays berth's")
	o.run(0, "import", write(t, "status.yaml", "model: {name: default, type: iaas}\nmachines: {'0': {instance-id: 'manual:"+h.Address+"'}}\n"+
		"applications: {web: {charm: web, units: {web/0: {machine: '0'}}}}"))
	o.run(0, "sources", "refresh")
	if got := o.plan("apply").Hosts; len(got) != 1 || got[0].Machine != h.Machine || got[0].State != provider.Confirmed {
		t.Errorf("the hosts are %+v", got)
	}
	mentions(t, o.run(0, "release", "--all", "--yes").Stderr, "berth release --model default --handed-over "+h.Machine)
	o.run(0, "release", "--handed-over", h.Machine, "--yes")
	checkInstances(t, lxd.Instances("default"), provider.Plan{})
	if len(o.machines()) != 1 {
		t.Errorf("the inventory has %+v", o.machines())
	}
}

func TestOpenStackSurvivesKills(t *testing.T) {
	t.Parallel()
	needKVM(t)
	apply := []string{"apply", rig.Corpus(t, "juju/bundles/openstack-on-lxd-2016.yaml"), "--lxd-profiles", "kvm", small}
	lxd, o := localSource(t)
	lxd.LXC("init", rig.LXDImage, "theirs")
	for _, pattern := range []string{"containers/*", "logs/*/console.log"} { // files that show LXD creating, and then starting
		cmd := o.command(apply...)
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
			if found, _ := filepath.Glob(filepath.Join(lxd.Dir, pattern)); len(found) > 3 {
				break
			}
		}
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		if cmd.ProcessState.Exited() {
			t.Fatalf("apply ended by itself: %s", cmd.ProcessState)
		}
	}
	plan, instances := o.plan(apply...), lxd.Instances("default")
	checkInstances(t, instances, plan, "theirs")
	if len(plan.Hosts) != 16 {
		t.Errorf("there are %d hosts", len(plan.Hosts))
	}
	for _, h := range plan.Hosts {
		if !slices.Contains(instances[h.Machine].Profiles, "kvm") {
			t.Errorf("%s has the profiles %q", h.Machine, instances[h.Machine].Profiles)
		}
	}
	mentions(t, o.run(1, "release").Stderr, "with its data", "nothing was changed")
	checkInstances(t, lxd.Instances("default"), plan, "theirs")
	o.run(0, "release", "--all", "--yes")
	checkInstances(t, lxd.Instances("default"), provider.Plan{}, "theirs")
	if left := o.machines(); slices.ContainsFunc(left, func(m inventory.Machine) bool { return m.Member != "" }) {
		t.Errorf("the inventory still has %+v", left)
	}
}

func TestSharingADaemon(t *testing.T) {
	t.Parallel()
	lxd, o := localSource(t)
	before := o.member()
	if !slices.Contains(before.Features, "openvswitch") {
		r := o.run(3, "plan", bundle(t, 1, "annotations: {lxd-profiles: openvswitch}"))
		mentions(t, r.Stderr, "openvswitch")
	}
	if !before.Capacity.VMs {
		o.run(3, "plan", bundle(t, 1, "constraints: virt-type=virtual-machine"))
	}

	t.Log("others' instances take room, in any project, and apply sees them without a refresh")
	lxd.LXC("project", "create", "other", "-c", "features.profiles=false", "-c", "features.images=false")
	lxd.LXC("init", rig.LXDImage, "hog", "--project", "other", "-c", "limits.memory=70%", "-c", "limits.cpu=0-0")
	o.run(3, "apply", bundle(t, 2, fmt.Sprint("constraints: mem=", before.Mem/5)), small)
	if after := o.member(); after.Capacity.Cores != 16*after.Cores-1 || len(lxd.Instances("default")) > 0 {
		t.Errorf("the room is %+v, and LXD has %+v", after.Capacity, lxd.Instances("default"))
	}
	lxd.LXC("delete", "hog", "--project", "other")

	t.Log("a profile and an instance that have berth's names are left alone")
	file := bundle(t, 1, "annotations: {lxd-profiles: nesting}")
	name := o.plan("reserve", file, small).Hosts[0].Machine
	lxd.LXC("profile", "create", "nesting")
	lxd.LXC("launch", rig.LXDImage, name)
	writes := lxd.Writes(func() {
		mentions(t, o.run(1, "apply").Stderr, "profile called nesting that berth did not create", "instance called "+name+" that this model did not create")
		o.run(0, "release", "--all", "--yes")
	})
	if len(writes) > 0 {
		t.Errorf("berth sent %q", writes)
	}

	t.Log("an instance can be mapped: it gains the profile, and outlives the model")
	lxd.LXC("profile", "delete", "nesting")
	o.run(0, "sources", "refresh")
	mapped := write(t, "mapped.yaml", "machines: {0: {}}\napplications: {web: {charm: web, num_units: 2, to: ['0', new]}}")
	plan := o.plan("apply", mapped, "--map-machines", "0="+name, "--free", name, "--lxd-profiles", "nesting", small, "--plugin", rig.Binary("berth-provider"))
	checkInstances(t, lxd.Instances("default"), plan)
	o.run(0, "release", "--all", "--yes")
	if left := lxd.Instances("default"); len(left) != 1 || left[name].Status != "Running" || !slices.Contains(left[name].Profiles, "nesting") {
		t.Errorf("LXD is left with %+v", left)
	}
}
