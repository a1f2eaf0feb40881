package ansible_test

import (
	"strings"
	"testing"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/format/ansible"
)

func TestWrite(t *testing.T) {
	cases := map[string]struct {
		model provider.Model
		want  string
	}{
		"an empty model": {provider.Model{}, "all: {}\n"},
		"a container stands for its unit once it has an address": {
			provider.Model{
				Hosts: []provider.Host{{ID: "0", Machine: "node01", Zone: "az1", Address: "192.0.2.1", SSHUser: "ops"}},
				Containers: []provider.Container{
					{ID: "0/lxd/0", Host: "0"},
					{ID: "0/lxd/1", Host: "0", Address: "192.0.2.2"},
				},
				Units: []provider.Unit{{Name: "ceph-mon/0", Host: "0", Container: "0/lxd/0"}, {Name: "vault/0", Host: "0", Container: "0/lxd/1"}},
			}, `all:
  hosts:
    0-lxd-1:
      ansible_host: "192.0.2.2"
      berth_id: "0/lxd/1"
      berth_units:
        - "vault/0"
      berth_zone: "az1"
    node01:
      ansible_host: "192.0.2.1"
      ansible_user: "ops"
      berth_id: "0"
      berth_units:
        - "ceph-mon/0"
      berth_zone: "az1"
  children:
    ceph_mon:
      hosts:
        node01: {}
    vault:
      hosts:
        0-lxd-1: {}
    zone_az1:
      hosts:
        0-lxd-1: {}
        node01: {}
`},
		"what is down or taken is in no other group": {
			provider.Model{
				Hosts:      []provider.Host{{ID: "0", Machine: "a", Zone: "az1", Down: "no power"}, {ID: "1", Machine: "b", Taken: "bob has it"}},
				Containers: []provider.Container{{ID: "1/lxd/0", Host: "1", Address: "192.0.2.2", Down: "its host is taken"}},
				Units:      []provider.Unit{{Name: "db/0", Host: "0"}, {Name: "db/1", Host: "1", Container: "1/lxd/0"}},
			}, `all:
  hosts:
    1-lxd-0:
      ansible_host: "192.0.2.2"
      berth_id: "1/lxd/0"
      berth_reason: "bob has it"
      berth_units:
        - "db/1"
    a:
      ansible_host: "a"
      berth_id: "0"
      berth_reason: "no power"
      berth_units:
        - "db/0"
      berth_zone: "az1"
    b:
      ansible_host: "b"
      berth_id: "1"
      berth_reason: "bob has it"
  children:
    berth_down:
      hosts:
        a: {}
    berth_taken:
      hosts:
        1-lxd-0: {}
        b: {}
    db: {}
    zone_az1: {}
`},
		"names stay apart, and text is no range or template": {
			provider.Model{
				Hosts: []provider.Host{{ID: "0", Machine: "n[1:9]", Address: "{{ 1 + 1 }}"}},
				Units: []provider.Unit{{Name: "a-b/0", Host: "0"}, {Name: "a.b/0", Host: "0"}, {Name: "all/0", Host: "0"}, {Name: "pod/0"}},
			}, `all:
  hosts:
    n-1-9-:
      ansible_host: !unsafe "{{ 1 + 1 }}"
      berth_id: "0"
      berth_units:
        - "a-b/0"
        - "a.b/0"
        - "all/0"
  children:
    a_b:
      hosts:
        n-1-9-: {}
    a_b_:
      hosts:
        n-1-9-: {}
    all_:
      hosts:
        n-1-9-: {}
`},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			var got strings.Builder
			if err := ansible.Write(&got, &c.model); err != nil || got.String() != c.want {
				t.Errorf("got %v and\n%s\nwant\n%s", err, &got, c.want)
			}
		})
	}
}
