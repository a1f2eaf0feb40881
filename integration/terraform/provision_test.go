//go:build integration && linux

package terraform_test

import (
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/source/maas/maastest"
	"github.com/berth-project/berth/provider/store/storetest"
)

const deployedModel = `
variable "units" { default = 2 }
variable "timeout" { default = "1m" }
resource "berth_model" "web" {
  name         = "web"
  deployer     = "berth"
  provision    = true
  user_data    = "#cloud-config\n"
  erase        = "quick"
  applications = { web = { units = var.units } }
  timeouts {
    create = var.timeout
    update = "1m"
    delete = "1m"
  }
}
output "hosts" { value = [for host in berth_model.web.hosts : "${host.source_type} ${host.system_id} ${host.state}"] }
`

func (s *site) addMAAS() *maastest.Server {
	fake := maastest.New(s, maastest.Fleet(5)...)
	s.berth(maastest.Key, "sources", "add", "dc1", "--type=maas", "--url", fake.URL, "--key-file=-")
	return fake
}

// checkDeployed checks that MAAS has deployed the model's machines and holds no others, and that the outputs say so.
func checkDeployed(s *site, tf *rig.Tofu, fake *maastest.Server, hosts int) {
	s.Helper()
	var want, shown []string
	for _, h := range s.status("web").Hosts {
		want = append(want, "maas "+h.InstanceID+" ready")
	}
	tf.Output("hosts", &shown)
	storetest.Equal(s, shown, want)
	storetest.Equal(s, []int{len(want), len(fake.Held("berth"))}, []int{hosts, hosts})
}

// killAt runs an apply, and kills tofu and its provider as MAAS gets a call.
func killAt(s *site, tf *rig.Tofu, fake *maastest.Server, op string, flags ...string) {
	s.Helper()
	apply := tf.Command(append([]string{"apply", "-auto-approve"}, flags...)...)
	apply.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	var group atomic.Int64
	fake.Set(maastest.Options{After: func(call maastest.Call) {
		if pid := group.Load(); call.Op == op && pid != 0 {
			_ = syscall.Kill(-int(pid), syscall.SIGKILL) // a second call finds it gone
		}
	}})
	storetest.Check(s, apply.Start())
	group.Store(int64(apply.Process.Pid))
	if err := apply.Wait(); apply.ProcessState.ExitCode() != -1 {
		s.Fatalf("the apply was not killed: %v", err)
	}
	fake.Set(maastest.Options{})
}

func TestAKillDuringApply(t *testing.T) {
	bothWays(t, func(s *site) {
		fake := s.addMAAS()
		tf := s.configure(deployedModel)
		killAt(s, tf, fake, "deploy")
		reserved := s.machinesOf("web")
		mentions(s, tf.Must("apply", "-auto-approve"), "Model web is left from an earlier apply")
		storetest.Equal(s, s.machinesOf("web"), reserved)
		checkDeployed(s, tf, fake, 2)

		killAt(s, tf, fake, "allocate", "-var=units=4")
		tf.Must("apply", "-auto-approve", "-var=units=4")
		checkDeployed(s, tf, fake, 4)

		killAt(s, tf, fake, "release", "-var=units=1")
		tf.Must("apply", "-auto-approve", "-var=units=1")
		checkDeployed(s, tf, fake, 1)
		planIsEmpty(tf, "-var=units=1")

		killAt(s, tf, fake, "release", "-destroy")
		tf.Must("destroy", "-auto-approve")
		s.hasNoModels()
		storetest.Equal(s, len(fake.Held("berth")), 0)
	})
}

func TestATimeoutLosesNothing(t *testing.T) {
	t.Parallel()
	s := localSite(t)
	fake := s.addMAAS()
	fake.Set(maastest.Options{Reads: 1_000_000})
	tf := s.configure(deployedModel)
	got := tf.Run("apply", "-auto-approve", "-var=timeout=2s")
	mentions(t, got.Stdout+got.Stderr, "It took longer than its timeout", "tofu untaint")
	fake.Set(maastest.Options{})
	for _, m := range fake.Machines() {
		fake.Edit(m.SystemID, (*maastest.Machine).Finish)
	}
	reserved := s.machinesOf("web")
	tf.Must("untaint", "berth_model.web")
	tf.Must("apply", "-auto-approve")
	storetest.Equal(t, s.machinesOf("web"), reserved)
	checkDeployed(s, tf, fake, 2)
}

func TestInstancesOnLXD(t *testing.T) {
	t.Parallel()
	lxd := rig.NewLXDHost(t).Start()

	for _, s := range []*site{localSite(t), servedSite(t)} {
		s.berth("", "sources", "add", "lab", "--type=lxd", "--url=unix://"+lxd.Socket)
		tf := s.configure(fmt.Sprintf(`
variable "units" { default = 2 }
resource "berth_model" "web" {
  name         = "web"
  provision    = true
  constraints  = "image-id=%s mem=128M root-disk=1G"
  applications = { web = { units = var.units } }
}
output "running" { value = sort([for host in berth_model.web.hosts : host.machine if host.state == "ready" && host.source_type == "lxd" && host.arch != null]) }
`, rig.LXDImage))
		running := func(want int) (names []string) {
			t.Helper()
			instances := lxd.Instances("default")
			maps.DeleteFunc(instances, func(_ string, i rig.LXDInstance) bool { return i.Status != "Running" })
			tf.Output("running", &names)
			storetest.Equal(t, names, slices.Sorted(maps.Keys(instances)))
			storetest.Equal(t, len(names), want)
			return names
		}
		tf.Must("apply", "-auto-approve")
		first := running(2)[0]

		lxd.LXC("stop", "--force", first)
		mentions(t, planIsEmpty(tf), "Model web is NOT OK", first+" is down")

		// The unit that is lost is the one to go.
		mentions(t, tf.Must("apply", "-auto-approve", "-var=units=1"), "Machines of model web go back to their sources", string(provider.ReleaseMachine))
		running(1)
		storetest.Equal(t, len(lxd.Instances("default")), 1)
		tf.Must("destroy", "-auto-approve")
		storetest.Equal(t, len(lxd.Instances("default")), 0)
	}
}

func TestContainersThroughAnAgent(t *testing.T) {
	t.Parallel()
	lxd := rig.NewLXDHost(t).Start()
	lxd.AddBridge()
	s := servedSite(t)
	agent := []string{"LXD_SOCKET=" + lxd.Socket, "BERTH_AGENT_DIR=" + t.TempDir(), rig.Binary("berth-agent")}
	if got := rig.RunProgram(t, s.berth("", "token"), "env", append(agent, "join", "--name=node1")...); got.Code != 0 {
		t.Fatalf("cannot join: %+v", got)
	}
	rig.Start(t, slices.Concat([]string{"env"}, agent, []string{"run"})...)
	tf := s.configure(fmt.Sprintf(`
variable "units" { default = 2 }
resource "berth_model" "web" {
  name      = "web"
  deployer  = "berth"
  provision = true
  applications = {
    node = { units = 1 }
    web  = { units = var.units, constraints = "image-id=%s mem=128M", annotations = { containers-on = "node" } }
  }
  timeouts { create = "2m" }
}
output "running" { value = sort([for c in berth_model.web.containers : c.instance_id if c.state == "ready" && c.address != null]) }
`, rig.LXDImage))
	for _, units := range []int{2, 1} {
		flag := fmt.Sprint("-var=units=", units)
		tf.Must("apply", "-auto-approve", flag)
		var running []string
		tf.Output("running", &running)
		storetest.Equal(t, running, slices.Sorted(maps.Keys(lxd.Instances("default"))))
		storetest.Equal(t, len(running), units)
		planIsEmpty(tf, flag)
	}
	tf.Must("destroy", "-auto-approve", "-var=units=1")
	storetest.Equal(t, len(lxd.Instances("default")), 0)
}
