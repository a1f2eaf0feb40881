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
