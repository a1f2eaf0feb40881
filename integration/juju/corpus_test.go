//go:build integration

package juju

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth-project/berth/integration/juju/standin/cloud"
	"github.com/berth-project/berth/integration/rig"
)

func TestRealStatusesImport(t *testing.T) {
	files, err := filepath.Glob(filepath.Join(rig.Corpus(t, "juju/status"), "*-*"))
	if err != nil || len(files) == 0 {
		t.Fatalf("found no status: %v", err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			t.Parallel()
			s := emptySite(t)
			s.wantEqual("units were imported", len(s.model("import", file).Units) > 0, true)
			again := s.model("import", file, "--plugin", rig.Binary("berth-provider"))
			s.wantEqual("changes and differences on a repeat", len(again.Changes)+len(again.Differences), 0)
			s.wantEqual("changes by its own bundle", s.model("plan", s.write("own.yaml", s.berth("export", "--as", "bundle").Stdout)).Changes, "[]")
			s.wantContains(s.export().Stdout, "nothing to do")
			_, err := new(cloud.Model).ReadBundle(s.path(out + "/bundle.yaml"))
			s.ok(err)
		})
	}
}

func TestRealCloud(t *testing.T) {
	t.Parallel()
	s := emptySite(t)
	status := rig.Corpus(t, "juju/status/maas-openstack-2.9.json")
	before := s.model("import", status)
	s.wantEqual("hosts and containers", []int{len(before.Hosts), len(before.Containers)}, []int{45, 74})
	s.wantContains(s.berth("status").Stdout, "glance-simplestreams-sync", "can lose their majority or all their units")
	s.wantContains(s.berth("status", "--full").Stdout, "lose all if its host or zone fails: cos-proxy-lite, easyrsa, glance-simplestreams-sync")

	fleet := "machines:\n"
	for i := range 6 {
		fleet += fmt.Sprintf("- {name: new%d, source: maas, instance-id: newid%[1]d, arch: amd64, zone: AZ%d, tags: [foundation-nodes], spaces: "+
			"[admin-space, ceph-access-space, ceph-replica-space, internal-space, oam-space, overlay-space, public-space]}\n", i, 1+i%3)
	}
	s.berth("machines", "add", s.write("fleet.yaml", fleet))
	const osd = "ceph-osd-hdd"
	units := 3
	for _, u := range before.Units {
		if u.Application() == osd {
			units++
		}
	}
	zones := map[string]int{}
	for _, u := range s.model("reserve", s.write("more.yaml", fmt.Sprintf("applications: {%s: {num_units: %d}}", osd, units))).Units {
		if strings.HasPrefix(u.Machine, "new") {
			zones[u.Zone]++
		}
	}
	s.wantEqual("new units by zone", zones, "map[AZ1:1 AZ2:1 AZ3:1]")

	s.berth("replace", "3", "--yes")
	after := s.model("import", status)
	s.wantEqual("hosts", len(after.Hosts), 48)
	s.wantEqual("host 3", []string{after.Hosts[3].ID, after.Hosts[3].Machine, after.Hosts[3].Zone}, "[3 new3 AZ1]")
	s.export()
	s.shellcheck()
	script := s.read(out + "/deploy.sh")
	s.wantEqual("machines, units and bundles in the script",
		[]int{strings.Count(script, "\nadd_machine '"), strings.Count(script, "\nnew_unit '"), strings.Count(script, "\ndeploy '")}, []int{4, 3 + 15, 0})
}
