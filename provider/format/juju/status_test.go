package juju

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/berth-project/berth/inventory"
)

const sampleStatus = `model: {name: prod, type: iaas}
machines:
  "10":
    juju-status: {current: down}
    instance-id: manual:192.0.2.7
    hostname: lpar7
    series: focal
    hardware: arch=s390x cores=0 mem=lots
  "2":
    juju-status: {current: started}
    instance-id: abc123
    display-name: node02
    hostname: other
    dns-name: 192.0.2.2
    base: {name: ubuntu, channel: 22.10/stable}
    hardware: arch=amd64 cores=8 mem=4096M root-disk=40960M tags=a,B availability-zone=AZ1 virt-type=virtual-machine
    network-interfaces: {eth0: {space: oam}, eth1: {space: alpha}, br0: {space: oam}, lxdbr0: {}}
    containers:
      2/lxd/0: {instance-id: juju-2-lxd-0}
  "11": {instance-id: pending, machine-status: {current: provisioning error, message: no match}}
  "12": {status-error: lost}
applications:
  db:
    charm-rev: 7
    exposed: true
    endpoint-bindings: {"": oam}
    relations: {old: [web], new: [{related-application: web, interface: sql, scope: global}]}
    units:
      db/10: {machine: 2/lxd/0, subordinates: {nrpe/0: {leader: true}}}
      db/9: {machine: "2"}
`

func loadStatus(t *testing.T, text string) (*Status, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "status")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return LoadStatus(path)
}

func TestStatusInventory(t *testing.T) {
	status, err := loadStatus(t, sampleStatus)
	if err != nil {
		t.Fatal(err)
	}
	got, at, notices := status.Inventory()
	want := []inventory.Machine{{
		Name: "node02", Arch: inventory.AMD64, Cores: 8, Mem: 4096, RootDisk: 40960, Zone: "AZ1", Tags: []string{"a", "B"},
		Spaces: []string{"oam"}, Base: "ubuntu@22.10", Address: "192.0.2.2", Platform: inventory.VM,
		Source: "juju", InstanceID: "abc123", InUse: "machine 2 of Juju model prod, with db/9, db/10",
		Uses: []inventory.Use{{Kind: inventory.UseJuju, Model: "prod", Host: "2", Text: "machine 2 of Juju model prod, with db/9, db/10"}},
	}, {
		Name: "192.0.2.7", Arch: inventory.S390X, Base: "ubuntu@20.04", Address: "192.0.2.7",
		Source: "juju", InstanceID: "manual:192.0.2.7", InUse: "machine 10 of Juju model prod, with a Juju agent",
		Uses:   []inventory.Use{{Kind: inventory.UseJuju, Model: "prod", Host: "10", Text: "machine 10 of Juju model prod, with a Juju agent"}},
		Outage: inventory.JujuDown, Unavailable: "Juju status down",
	}}
	if !reflect.DeepEqual(got, want) || at[0].Line != 9 {
		t.Errorf("got  %+v at %v\nwant %+v", got, at, want)
	}
	if len(notices) != 3 {
		t.Fatalf("got the notices %q, want 3", notices)
	}
	for i, want := range []string{"mem is left unknown", "no match", "lost"} {
		if !strings.Contains(notices[i], want) {
			t.Errorf("notice %q lacks %q", notices[i], want)
		}
	}
}

func TestStatusApplications(t *testing.T) {
	status, err := loadStatus(t, sampleStatus)
	if err != nil {
		t.Fatal(err)
	}
	db := status.Applications[0]
	relations := []StatusRelation{{Endpoint: "old", Application: "web"}, {"new", "web", "sql"}}
	if db.CharmRev != "7" || !db.Exposed || db.Bindings[""] != "oam" || !reflect.DeepEqual(db.Relations, relations) {
		t.Errorf("got %+v", db)
	}
	if db.Units[1].Machine != "2/lxd/0" || status.Machines[0].Containers[0].ID != "2/lxd/0" {
		t.Errorf("got %+v", status)
	}
}

func TestStatusMistakes(t *testing.T) {
	for text, want := range map[string]string{
		"Model  Controller  Cloud/Region\n":                   "--format json or yaml",
		"machines: []":                                        "not the output of one juju status",
		"model: {name: m}\nmachines:\n  0: {hardware: [a]}\n": ":3: hardware must be a single value",
	} {
		if _, err := loadStatus(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
