//go:build integration && linux

package terraform_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/provider/store/storetest"
)

// cephModel has a resource for each host and container, which is rebuilt when that moves, as a juju_machine would be.
const cephModel = `
variable "osds" { default = 3 }
variable "mons" { default = 2 }
resource "terraform_data" "password" { input = "hunter2" }
resource "berth_model" "ceph" {
  name  = "ceph"
  zones = ["az1", "az2", "az3"]
  applications = {
    osd = { units = var.osds, constraints = "mem=64G", annotations = { zone-spread = "even" } }
    mon = {
      units       = var.mons
      annotations = { containers-on = "osd", zone-spread = "distinct" }
      options     = { password = "${terraform_data.password.output}-secret" }
    }
  }
}
resource "terraform_data" "host" {
  for_each         = berth_model.ceph.hosts
  triggers_replace = [each.value.machine, each.value.base, each.value.arch, each.value.address]
}
resource "terraform_data" "container" {
  for_each         = berth_model.ceph.containers
  triggers_replace = [terraform_data.host[each.value.host].id, each.value.constraints]
}
output "machines" { value = { for id, host in berth_model.ceph.hosts : id => host.machine } }
`

func each(action, resource string, keys ...string) map[string]string {
	actions := map[string]string{}
	for _, key := range keys {
		actions[fmt.Sprintf("terraform_data.%s[%q]", resource, key)] = action
	}
	return actions
}

func merged(modelAction string, others ...map[string]string) map[string]string {
	actions := map[string]string{}
	if modelAction != "" {
		actions["berth_model.ceph"] = modelAction
	}
	for _, other := range others {
		maps.Copy(actions, other)
	}
	return actions
}

func TestAModelsLife(t *testing.T) {
	bothWays(t, func(s *site) {
		s.stock(3)
		tf := s.configure(cephModel)
		applyExactly(s, tf, merged("create", each("create", "host", "0", "1", "2"), each("create", "container", "mon/0", "mon/1"),
			map[string]string{"terraform_data.password": "create"}))
		planIsEmpty(tf)
		first := s.machinesOf("ceph")
		var shown map[string]string
		tf.Output("machines", &shown)
		storetest.Equal(s, shown, first)
		if state := tf.Must("state", "show", "berth_model.ceph"); strings.Contains(state, "-secret") {
			s.Errorf("an option is shown:\n%s", state)
		}

		large := []string{"-var=osds=6", "-var=mons=3"}
		applyExactly(s, tf, merged("update", each("create", "host", "3", "4", "5"), each("create", "container", "mon/2")), large...)

		moved := s.status("ceph").Containers[0].Host
		var carried []string
		for _, u := range s.status("ceph").Units {
			if u.Host == moved && u.Container != "" {
				carried = append(carried, u.Name)
			}
		}
		s.berth("", "replace", moved, "--model=ceph", "--yes")
		replaced := s.machinesOf("ceph")
		applyExactly(s, tf, merged("", each("replace", "host", moved), each("replace", "container", carried...)), large...)
		storetest.Equal(s, s.machinesOf("ceph"), replaced)

		// The hosts that carry a monitor are the ones to stay.
		actions := planActions(s, tf, "-var=mons=3")
		storetest.Equal(s, sortedValues(actions), []string{"delete", "delete", "delete", "update"})
		tf.Must("apply", "saved")
		status := s.status("ceph")
		for _, h := range status.Hosts {
			storetest.Equal(s, h.Machine, replaced[h.ID])
		}
		if len(status.Hosts) != 3 || !status.Verdict.OK {
			s.Errorf("after shrinking: %d hosts, and %+v", len(status.Hosts), status.Verdict)
		}

		tf.Must("state", "rm", "berth_model.ceph")
		tf.Must("import", "-var=mons=3", "berth_model.ceph", "ceph")
		planIsEmpty(tf, "-var=mons=3")
		tf.Must("destroy", "-auto-approve")
		s.hasNoModels()
	})
}

func webModels(units int, names ...string) string {
	return fmt.Sprintf(`
resource "berth_model" "web" {
  for_each     = toset(["%s"])
  name         = each.key
  applications = { web = { units = %d } }
}
output "machines" { value = flatten([for model in berth_model.web : [for host in model.hosts : host.machine]]) }
`, strings.Join(names, `", "`), units)
}

func TestNoMachineIsGivenTwice(t *testing.T) {
	bothWays(t, func(s *site) {
		s.stock(4)
		workspaces := []*rig.Tofu{s.configure(webModels(3, "a", "b")), s.configure(webModels(3, "c", "d"))}
		// All four plans see the same free machines.
		for _, tf := range workspaces {
			tf.Must("plan", "-out=saved")
		}
		var applies sync.WaitGroup
		for _, tf := range workspaces {
			applies.Go(func() {
				if got := tf.Run("apply", "saved"); got.Code != 0 {
					s.Errorf("%+v", got)
				}
			})
		}
		applies.Wait()
		var shown, held []string
		for _, tf := range workspaces {
			var machines []string
			tf.Output("machines", &machines)
			shown = append(shown, machines...)
		}
		for _, model := range []string{"a", "b", "c", "d"} {
			held = append(held, sortedValues(s.machinesOf(model))...)
		}
		slices.Sort(shown)
		slices.Sort(held)
		storetest.Equal(s, shown, held)
		storetest.Equal(s, len(slices.Compact(held)), 12)
	})
}

func TestAnotherWorkspacesModelIsLeftAlone(t *testing.T) {
	t.Parallel()
	s := localSite(t)
	s.stock(2)
	ours, theirs := s.configure(webModels(2, "web")), s.configure(webModels(2, "web"))
	ours.Must("plan", "-out=saved")
	theirs.Must("apply", "-auto-approve")
	machines := s.machinesOf("web")
	mentions(t, ours.Run("apply", "saved").Stderr, "Model web exists already", "tofu import")
	ours.Must("destroy", "-auto-approve", "-refresh=false")
	storetest.Equal(t, s.machinesOf("web"), machines)
}

func TestARefusalFailsThePlan(t *testing.T) {
	t.Parallel()
	s := localSite(t)
	s.stock(1)
	got := s.configure(cephModel).Run("plan", "-var=osds=4")
	// An option is unknown, so that one only warns.
	mentions(t, got.Stdout, "Model ceph cannot be placed yet")
	got = s.configure(strings.Replace(cephModel, "terraform_data.password.output", "var.osds", 1)).Run("plan", "-var=osds=4")
	mentions(t, got.Stderr, "Error: No placement exists for model ceph", `osd = { units = var.osds`, `In applications["osd"].units:`, "1 machine short")
	storetest.Equal(t, got.Code, 1)
	s.hasNoModels()
}

func TestMachinesAndTheirModelInOneApply(t *testing.T) {
	t.Parallel()
	s := localSite(t)
	tf := s.configure(`
resource "terraform_data" "vm" {
  count = 2
  input = "192.0.2.${count.index + 1}"
}
resource "berth_machine" "vm" {
  count   = 2
  name    = "vm${count.index}"
  mem     = "8192M"
  address = terraform_data.vm[count.index].output
}
resource "berth_model" "web" {
  name       = "web"
  bundle     = file("bundle.yaml")
  depends_on = [berth_machine.vm]
  timeouts { create = "1m" }
}
resource "terraform_data" "host" {
  for_each = berth_model.web.hosts
  input    = each.value.address
}
data "berth_model" "web" { name = berth_model.web.name }
data "berth_machines" "held" {
  constraints = "mem=8G"
  depends_on  = [berth_model.web]
}
data "berth_plan" "smaller" {
  name         = berth_model.web.name
  applications = { web = { units = 1, charm = "nginx" } }
}
output "facts" {
  value = concat([for host in terraform_data.host : host.output], data.berth_machines.held.names, [data.berth_model.web.ok], data.berth_plan.smaller.changes[*].action)
}
`)
	tf.Write("bundle.yaml", "applications: {web: {charm: nginx, num_units: 2}}\n")
	tf.Must("apply", "-auto-approve")
	var facts []any
	tf.Output("facts", &facts)
	storetest.Equal(t, fmt.Sprint(facts), "[192.0.2.1 192.0.2.2 vm0 vm1 true remove-host remove-unit]")
	planIsEmpty(tf)
	tf.Must("apply", "-auto-approve", "-replace=berth_model.web")
	tf.Must("destroy", "-auto-approve")
	mentions(t, s.berth("", "machines"), "No machines")
}
