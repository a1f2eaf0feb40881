package juju_test

import (
	"strings"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/format/juju"
	"github.com/berth-project/berth/provider/format/juju/jujutest"
)

func TestOnlyContainersWithProfilesAreMadeEmptyFirst(t *testing.T) {
	script := func(nova string) string {
		model := jujutest.Reserve(t, &provider.Model{}, `{machines: {0: {}}, applications: {db: {charm: db, num_units: 1, to: ["lxd:0"]},
  nova: {charm: nova, num_units: 1, to: ["lxd:0"], constraints: mem=2G spaces=oam, bindings: {"": oam, migration: data}, annotations: {`+nova+`}}}}`, "sysid0")
		machines := []inventory.Machine{{Name: "sysid0", Source: "maas", InstanceID: "sysid0", Arch: "amd64"}}
		return string(jujutest.Must(juju.Render(model, machines)).Files[juju.ScriptFile])
	}
	with := script("lxd-profiles: kvm")
	jujutest.Contains(t, with, `'lxd:0/lxd/1') new_container '0/lxd/1' 'kvm' '--constraints' 'arch=amd64 mem=2G spaces=data,oam'`, "\nexpect_agents '")
	jujutest.Equal(t, strings.Count(with, "') new_container"), "1")
	jujutest.Equal(t, strings.Contains(script(""), "berth profiles attach"), "false")
}

func TestASharedContainerIsMadeForAllOfItsUnits(t *testing.T) {
	model := jujutest.Reserve(t, &provider.Model{}, `{machines: {0: {}}, applications: {agent: {charm: agent, num_units: 1, to: [nova/0], bindings: {"": oam}},
  nova: {charm: nova, num_units: 1, to: ["lxd:0"], constraints: mem=2G, bindings: {"": data}, annotations: {lxd-profiles: kvm}}}}`, "sysid0")
	export := jujutest.Must(juju.Render(model, []inventory.Machine{{Name: "sysid0", Source: "maas", InstanceID: "sysid0", Arch: "amd64"}}))
	_, plan, _ := strings.Cut(string(export.Files[juju.ScriptFile]), "'lxd:0/lxd/0') ")
	jujutest.Contains(t, plan, `new_container '0/lxd/0' 'kvm' '--constraints' 'arch=amd64 mem=2G spaces=data,oam'`)
}
