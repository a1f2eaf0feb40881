//go:build integration && linux

package terraform_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/integration/terraform/standin/world"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/store/storetest"
)

var (
	threeZones = []string{"az1", "az2", "az3"}
	jujuModule = filepath.Join(rig.Root(), "terraform/modules/juju")
)

func (j *jujuSite) useExample(name string) {
	text, err := os.ReadFile(filepath.Join(rig.Root(), "examples/terraform", name, "main.tf"))
	storetest.Check(j, err)
	j.tf.Write("main.tf", strings.Replace(string(text), "../../../terraform/modules/juju", jujuModule, 1))
	j.tf.Must("init")
}

// applyInJuju applies a plan, and checks what it does to Juju's resources.
func (j *jujuSite) applyInJuju(want map[string]string, flags ...string) {
	j.Helper()
	actions := map[string]string{}
	for address, action := range planActions(j, j.tf, flags...) {
		if name, isJujus := strings.CutPrefix(address, "module.juju.juju_"); isJujus {
			actions[strings.ReplaceAll(name, `"`, "")] = action
		}
	}
	storetest.Equal(j, actions, want)
	j.tf.Must("apply", "saved")
}

func TestModuleAndExamplesAreFormatted(t *testing.T) {
	t.Parallel()
	rig.NewTofu(t, t.TempDir()).Must("fmt", "-check", "-diff", "-recursive", jujuModule, filepath.Join(rig.Root(), "examples/terraform"))
}

func TestModuleThroughAModelsLife(t *testing.T) {
	t.Parallel()
	s := localSite(t)
	j := s.withJuju(&world.World{Subordinates: []string{"ntp"}, Hardware: s.stockMAAS(9, threeZones, "disks: [1T]")})
	j.useExample("juju")
	asPlanned := func() *provider.Plan {
		t.Helper()
		status := s.status("ceph")
		j.runsAsPlanned(&status.Model, nil)
		return &status
	}
	j.settle("-var=osds=3")
	asPlanned()
	storetest.Equal(t, len(j.world().Relations), 2)

	j.applyInJuju(map[string]string{"machine.host[3]": "create", "application.this[ceph-osd]": "update"}, "-var=osds=4")
	units := asPlanned().Units
	host := units[0].Host // of ceph-mon/0
	osd := units[slices.IndexFunc(units, func(u provider.Unit) bool { return u.Application() == "ceph-osd" && u.Host == host })].Name

	// Whatever would destroy a unit is refused before berth or Juju is changed.
	j.refused([]string{"-var=osds=3"}, "would destroy running units", `allow_destroy = ["ceph-osd/3"]`)
	j.refused([]string{"-var=osds=4", `-replace=module.juju.juju_application.this["ceph-mon"]`}, `["ceph-mon/0", "ceph-mon/1", "ceph-mon/2"]`)
	j.refused([]string{"-var=osds=4", "-destroy"}, `first apply allow_destroy = ["*"]`)
	s.berth("", "replace", host, "--model", "ceph", "--yes")
	j.refused([]string{"-var=osds=4", fmt.Sprintf("-var=allow_destroy=[%q]", osd)}, "ceph-mon/0 on host "+host, `allow_destroy = ["ceph-mon/0"]`)
	storetest.Equal(t, len(j.world().Destroyed), 0)

	j.applyInJuju(map[string]string{
		"machine.host[" + host + "]": "replace", "machine.container[ceph-mon/0]": "replace", "application.this[ceph-osd]": "update", "application.this[ceph-mon]": "update",
	}, "-var=osds=4", fmt.Sprintf("-var=allow_destroy=[%q]", host))
	asPlanned()
	storetest.Equal(t, len(j.world().Destroyed), 4)

	j.applyInJuju(map[string]string{"machine.host[3]": "delete", "application.this[ceph-osd]": "update"}, "-var=osds=3", `-var=allow_destroy=["ceph-osd/3"]`)
	asPlanned()

	all := []string{"-var=osds=3", `-var=allow_destroy=["*"]`}
	j.applyInJuju(map[string]string{}, all...)
	j.tf.Must(append([]string{"destroy", "-auto-approve"}, all...)...)
	storetest.Equal(t, len(j.world().Machines)+len(j.world().Applications), 0)
	s.hasNoModels()
}

const moduleOnABundle = `
terraform {
  required_providers {
    berth = { source = "berth-project/berth" }
  }
}
resource "berth_model" "m" {
  name   = "m"
  bundle = file("bundle.yaml")
}
module "juju" {
  source     = %q
  model      = berth_model.m
  model_uuid = %q
  ssh_keys   = { public_key_file = "key.pub", private_key_file = "key" }
  offers     = { logs = "admin/cos.loki" }
}
`

func (j *jujuSite) useModule(bundle string) {
	j.tf.Write("main.tf", fmt.Sprintf(moduleOnABundle, jujuModule, modelUUID))
	j.tf.Write("bundle.yaml", bundle)
	j.tf.Must("init")
}

const mixedBundle = `
machines: {a: {constraints: tags=manual}}
saas: {logs: {url: admin/cos.loki}}
applications:
  db:
    charm: ch:postgresql
    channel: "14"
    revision: 7
    num_units: 1
    to: [a]
    trust: true
    expose: true
    constraints: %s
    storage: {pgdata: "rootfs,1G"}
    bindings: {"": front, db: front, replicas: back}
    options: {motd: '${x} %%{y}'}
  vm: {charm: ubuntu, channel: edge, num_units: 1, to: ["kvm:a"]}
  web: {charm: haproxy, num_units: 1, to: ["lxd:a"], bindings: {website: front}}
  cache: {charm: memcached, num_units: 1, to: [web/0]}
relations: [[db, web], [web:logging, logs]]
`

func TestModuleOnAManualMachine(t *testing.T) {
	t.Parallel()
	s := localSite(t)
	s.berth("machines: [{name: box, arch: arm64, mem: 8G, address: 192.0.2.7, tags: [manual], features: [kvm], spaces: [front, back, alpha]}]", "machines", "add", "-")
	j := s.withJuju(&world.World{Hardware: map[string]world.Hardware{"192.0.2.7": {Arch: "arm64", Base: "ubuntu@22.04"}}})
	j.useModule(fmt.Sprintf(mixedBundle, "mem=2G"))
	j.settle()
	status := s.status("m")
	j.runsAsPlanned(&status.Model, nil)
	w := j.world()
	storetest.Equal(t, *w.Applications["db"], world.Application{
		Charm: "postgresql", Channel: "14/stable", Revision: 7, Base: "ubuntu@22.04", Constraints: "arch=arm64 mem=2048M", Trust: true, Exposure: &[3]string{},
		Config: map[string]string{"motd": "${x} %{y}"}, Bindings: map[string]string{"": "front", "replicas": "back"}, Units: map[string]string{"db/0": "0"},
	})
	storetest.Equal(t, w.Machines[w.Applications["vm"].Units["vm/0"]].Constraints, "arch=arm64 virt-type=virtual-machine")
	storetest.Equal(t, w.Machines[w.Applications["web"].Units["web/0"]].Constraints, "arch=arm64 spaces=front")
	storetest.Equal(t, slices.Collect(maps.Values(w.Remotes)), []string{"admin/cos.loki"})

	// Neither of these may rebuild anything, as both would if they reached the provider.
	s.berth("", "machines", "set", "box", "--address", "192.0.2.8")
	j.tf.Write("bundle.yaml", fmt.Sprintf(mixedBundle, "mem=4G"))
	j.applyInJuju(map[string]string{})

	j.tf.Write("bundle.yaml", strings.NewReplacer("num_units: 1\n    to: [a]", "num_units: 2\n    to: [a, a]", "charm: ubuntu", "charm: cs:ubuntu-3").Replace(fmt.Sprintf(mixedBundle, "mem=4G")))
	j.refused(nil, "db has two units on one machine", "vm needs a charm, by its name in Charmhub")
}

func TestModuleGivesAMAASMachineItsImage(t *testing.T) {
	t.Parallel()
	s := localSite(t)
	j := s.withJuju(&world.World{Hardware: s.stockMAAS(3, threeZones, "disks: [1T]")})
	j.useModule(`default-base: ubuntu@24.04
machines: {0: {constraints: image-id=ours}, 1: {}}
applications:
  a: {charm: a, num_units: 2, to: [0, new], constraints: image-id=mine}
  b: {charm: b, num_units: 1, to: [1]}
  c: {charm: c, num_units: 1, to: [lxd:1], constraints: image-id=small}
`)
	j.settle()
	w := j.world()
	var got []string
	for _, app := range []string{"a", "b"} {
		for _, machine := range w.Applications[app].Units {
			got = append(got, app+": "+w.Machines[machine].Constraints)
		}
	}
	slices.Sort(got)
	storetest.Equal(t, got, []string{"a: arch=amd64 image-id=mine", "a: arch=amd64 image-id=ours", "b: arch=amd64"})
}

func TestModuleOnKubernetes(t *testing.T) {
	t.Parallel()
	j := localSite(t).withJuju(&world.World{Kubernetes: true})
	j.useModule("bundle: kubernetes\napplications: {web: {charm: nginx, scale: 2}}")
	j.settle()
	storetest.Equal(t, len(j.world().Applications["web"].Units), 2)
}

func TestMAASExample(t *testing.T) {
	t.Parallel()
	s := localSite(t)
	s.stockMAAS(6, threeZones, "")
	j := s.withJuju(&world.World{})
	j.useExample("maas")
	j.settle()
	for _, h := range s.status("etcd").Hosts {
		mentions(t, j.tf.Must("state", "show", fmt.Sprintf("maas_instance.host[%q]", h.ID)), fmt.Sprintf("system_id = %q", h.InstanceID))
	}
	applyExactly(t, j.tf, map[string]string{"berth_model.etcd": "update", "berth_guard.units": "update", `maas_instance.host["3"]`: "create"}, "-var=nodes=4")
	s.berth("", "replace", "1", "--model", "etcd", "--yes")
	j.refused([]string{"-var=nodes=4"}, "etcd/1 on host 1")
}
