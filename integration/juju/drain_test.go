//go:build integration

package juju

import (
	"cmp"
	"encoding/json/v2"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/berth-project/berth/integration/juju/standin/cloud"
	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/layout/jujumodel"
)

// standInFor is a Juju model with the machines and units that an import has found.
func standInFor(name string, imported *provider.Plan) *cloud.Model {
	m := &cloud.Model{Name: name, Nodes: map[string]string{}, Machines: map[string]*cloud.Machine{}, Applications: map[string]*cloud.Application{}, Sequence: map[string]int{}}
	passes := func(sequence, id string) {
		_, number := jujumodel.SplitNumber(id)
		m.Sequence[sequence] = max(m.Sequence[sequence], number+1)
	}
	for _, h := range imported.Hosts {
		m.Machines[h.ID], m.Nodes[h.KnownAs] = &cloud.Machine{InstanceID: h.KnownAs, Base: string(h.Base)}, h.Machine
		passes("machine", h.ID)
	}
	for _, c := range imported.Containers {
		m.Machines[c.ID] = &cloud.Machine{InstanceID: c.InstanceID, Base: string(c.Base)}
	}
	for _, app := range imported.Applications {
		m.Applications[app.Name] = &cloud.Application{Charm: app.Name, Base: string(app.Base), Units: map[string]string{}}
	}
	for _, u := range imported.Units {
		m.Applications[u.Application()].Units[u.Name] = cmp.Or(u.Container, u.Host)
		passes(u.Application(), u.Name)
	}
	return m
}

func TestDrainOfARealCloud(t *testing.T) {
	t.Parallel()
	s := emptySite(t)
	before := s.model("import", rig.Corpus(t, "juju/status/maas-openstack-2.9.json"))
	juju := standInFor("openstack", before)
	old := []string{"ps5-ra1-n4", "ps5-ra1-n1", "ps5-ra3-n7"}
	drain := append([]string{"drain", "--yes", "--format", "json"}, old...)
	s.wantExit(3, s.tryBerth(drain...), "AZ1 is 1 machine short", "tags=foundation-nodes")

	fleet := "machines:\n"
	for i, zone := range []string{"AZ2", "AZ1", "AZ1", "AZ3"} {
		juju.Nodes[fmt.Sprint("newid", i)] = fmt.Sprint("new", i)
		fleet += fmt.Sprintf("- {name: new%d, source: maas, instance-id: newid%[1]d, arch: amd64, cores: 128, mem: 2T, zone: %s, tags: [foundation-nodes], spaces: "+
			"[admin-space, ceph-access-space, ceph-replica-space, internal-space, oam-space, overlay-space, public-space]}\n", i, zone)
	}
	s.save(juju)
	s.berth("machines", "add", s.write("fleet.yaml", fleet))
	var drained provider.Relocation
	s.ok(json.Unmarshal([]byte(s.berth(drain...).Stdout), &drained))
	units := 0
	for i, move := range drained.Moves {
		s.wantEqual("the wave of "+move.From+", and what differs", []any{move.Wave, move.Differs}, []any{i + 1, []string{}})
		units += len(move.Units)
	}
	s.wantEqual("moves and units", []int{len(drained.Moves), units}, []int{3, 32})
	s.wantExit(5, s.tryBerth("what-if", old[0]), "glance-simplestreams-sync")

	s.export()
	s.shellcheck()
	said := s.wantExit(0, s.script("openstack"), "juju remove-unit").Stderr
	s.wantEqual("units added, and things removed", []int{strings.Count(fmt.Sprint(s.cloud().Log), "add-unit"), strings.Count(fmt.Sprint(s.cloud().Log), "remove")}, []int{units, 0})
	removals := regexp.MustCompile(`juju remove-machine -m openstack (\d+)`).FindAllStringSubmatch(said, -1)
	for i, move := range drained.Moves {
		s.wantEqual("the machine to remove in wave", removals[i][1], move.Host)
		s.wantExit(0, s.run(rig.Binary("juju"), "remove-machine", "-m", "openstack", move.Host))
	}

	status := s.write("status.json", s.wantExit(0, s.run(rig.Binary("juju"), "status", "-m", "openstack", "--format", "json")).Stdout)
	after := s.model("import", status, "--yes")
	s.wantEqual("hosts and units", []int{len(after.Hosts), len(after.Units)}, []int{len(before.Hosts), len(before.Units)})
	onNew := 0
	for _, u := range after.Units {
		s.wantEqual("confirmed "+u.Name, u.Confirmed, true)
		if strings.HasPrefix(u.Machine, "new") {
			onNew++
		}
	}
	s.wantEqual("units on the new machines", onNew, units)
	s.berth(append([]string{"what-if"}, old...)...)
}
