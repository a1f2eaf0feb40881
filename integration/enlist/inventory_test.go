//go:build integration && linux

package enlist_test

import (
	"fmt"
	"testing"

	"github.com/berth-project/berth/provider/store/storetest"
)

func TestHostsOfAnAnsibleInventory(t *testing.T) {
	s := newSite(t)
	s.serve()
	one, two := s.host("node1"), s.host("node2")
	inventory := s.write("ansible/hosts", fmt.Sprintf(
		"[agents]\nfirst ansible_host=%s berth_zone=az1\n[probed]\n%s ansible_user=root berth_tags=edge\n[all:vars]\nansible_user=ubuntu\n", one.Address, two.Address))
	s.write("ansible/group_vars/probed.yml", "berth_zone: az2\nberth_domains: {rack: r2}\n")

	s.enlist("enlisted", "--inventory", inventory, "--only", "agents", "--domain", "rack=r1")
	s.enlist("enlisted", "--inventory", inventory, "--only", "!agents", "--no-agent")
	described := map[string]string{}
	for name, m := range s.machines() {
		described[name] = fmt.Sprintf("%s %s %s %s", m.SSHUser, m.Zone, m.Domains, m.Tags)
	}
	storetest.Equal(t, described, map[string]string{"node1": "ubuntu az1 rack=r1 []", "node2": "root az2 rack=r2 [edge]"})

	s.enlist("removed removed", "--undo", "--inventory", inventory)
	storetest.Equal(t, len(s.machines()), 0)
}
