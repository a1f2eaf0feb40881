package charms_test

import (
	"encoding/json/jsontext"
	"strconv"
	"testing"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/charms"
)

func TestEverySpellingOfACharm(t *testing.T) {
	for want, urls := range map[bool][]string{
		true: {
			"ntp", "ch:ntp", "cs:ntp-41", "cs:xenial/ntp", "cs:~owner/focal/ntp-7", "ch:amd64/jammy/ntp-50", "local:trusty/ntp",
			"./ntp", "../charms/ntp/", "/srv/charm-ntp", "./ntp.charm", "./ntp_ubuntu-22.04-amd64.charm", "./ntp_r50.charm", "cs:xenial/lxd",
		},
		false: {"", "ubuntu", "ntp-server", "./ntp/principal", "ch:charm-ntp", "mysql-router-k8s", "lxd", "ch:lxd"},
	} {
		for _, url := range urls {
			if charms.IsSubordinate(url) != want {
				t.Errorf("%q: want subordinate to be %v", url, want)
			}
		}
	}
}

func TestDisksOf(t *testing.T) {
	osd := func(required bool, named int) charms.Disks {
		return charms.Disks{Option: "osd-devices", Required: required, Named: named}
	}
	for _, c := range []struct {
		charm, options, storage string
		want                    charms.Disks
	}{
		{"ch:ceph-osd", `{"osd-devices": "/dev/sdb /dev/nvme0n1  /dev/sdb"}`, "", osd(true, 2)},
		{"ceph-osd", `{"osd-devices": "/dev/disk/by-path/pci-0000:00:1f.2-ata-2"}`, "", osd(true, 1)},
		{"ceph-osd", `{"osd-devices": "to-be-set"}`, "", osd(true, 1)},
		{"ceph-osd", `{"osd-devices": "/dev/sdb /dev/sda3"}`, "", osd(false, 2)},
		{"ceph-osd", `{"osd-devices": "/dev/disk/by-dname/bcache1"}`, "", osd(false, 1)},
		{"ceph-osd", `{"osd-devices": null}`, "", osd(false, 0)},
		{"ceph-osd", `[]`, "", osd(false, 0)},
		{"ceph-osd", `{"osd-devices": "/dev/sdb /srv/osd"}`, "", charms.Disks{}},
		{"ceph-osd", `{"osd-devices": "/dev/sdb"}`, "osd-devices", charms.Disks{}},
		{"ceph-osd", `{"osd-devices": "/dev/sdb"}`, "osd-journals", osd(true, 1)},
		{"cs:ceph", `{"osd-devices": "/dev/sdb"}`, "", osd(false, 1)},
		{"cs:ceph", `{}`, "", charms.Disks{}},
		{"swift-storage", `{}`, "", charms.Disks{Option: "block-device", Required: true, Named: 1}},
		{"swift-storage", `{"block-device": "None"}`, "", charms.Disks{Option: "block-device"}},
		{"swift-storage", `{"block-device": "/etc/swift/disk.img|15G"}`, "", charms.Disks{}},
		{"ubuntu", `{"osd-devices": "/dev/sdb"}`, "", charms.Disks{}},
	} {
		app := provider.Application{
			Name:    "ceph-osd",
			Kept:    provider.Kept{"charm": jsontext.Value(strconv.Quote(c.charm)), "options": jsontext.Value(c.options)},
			Storage: map[string]provider.Storage{c.storage: {Pool: "loop", Count: 1}},
		}
		if got := charms.DisksOf(&app); got != c.want {
			t.Errorf("%s with %s and storage %q: got %+v, want %+v", c.charm, c.options, c.storage, got, c.want)
		}
	}
}
