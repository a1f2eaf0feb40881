package lxd

import (
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

func TestIfLXDChoosesOnlySharedDomainsAreKept(t *testing.T) {
	d := &driver{config: provider.Source{Name: "lab", DomainTags: inventory.DomainTags{"rack": "rack-", "room": "room-"}}}
	servers := []*server{
		{machine: inventory.Machine{Tags: []string{"rack-r1", "room-a"}}},
		{machine: inventory.Machine{Tags: []string{"rack-r2", "room-A"}}},
		{machine: inventory.Machine{Tags: []string{"room-b"}}, excluded: true},
	}
	equal(t, d.addDomains(servers, true), []string{"source lab has no rack domains, since LXD chooses each instance's member"})
	equal(t, servers[0].machine.Domains.String(), "room=a")
}
