package provision_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/profiles/daemon/lxdtest"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/store/storetest"
)

func TestAnInstanceIsInItsMembersPresentDomains(t *testing.T) {
	t.Parallel()
	l := newLab(t, lxdtest.NewCluster(t,
		lxdtest.Member{FailureDomain: "az1", Groups: []string{"rack-r1", "first"}},
		lxdtest.Member{FailureDomain: "az1", Groups: []string{"rack-r2"}}))
	l.lxd.Launch(lxdtest.Instance{Name: "foreign"})
	source := provider.Source{Name: "lab", Type: "lxd", URL: l.lxd.URL, DomainTags: inventory.DomainTags{"rack": "rack-", "row": "row-"}}
	refresh, err := l.e.AddSource(l.Context(), source, provider.Operator{})
	storetest.Check(t, err)
	l.mentions(strings.Join(refresh.Notices, "\n"), `no machine has its row from a tag that starts with "row-"`)
	l.equal(l.machine("foreign").Domains.String(), "machine=m1,rack=r1")

	applied := l.mustApply(l.request("applications: {db: {charm: db, num_units: 3, constraints: tags=first}}", provider.DeployerJuju))
	l.equal(applied.Hosts[0].Domains.String(), "rack=r1")
	l.equal(applied.DomainSpreads[0].Domains, []provider.DomainCount{{Name: "m1", Units: 3}})
	l.equal(l.status().DomainRisks[0].Domain, inventory.Domain{Kind: inventory.KindMachine, Name: "m1"})

	l.lxd.Move(applied.Hosts[0].Machine, "m2")
	l.refresh()
	_, err = l.e.EditMachines(l.Context(), provider.MachineEdit{Names: []string{"m2"}, Set: inventory.Overrides{Domains: &inventory.Domains{"power": "b"}}})
	storetest.Check(t, err)
	l.equal(l.status().Hosts[0].Domains.String(), "rack=r2,power=b")
	l.equal(l.status().Hosts[1].Domains.String(), "rack=r1")
}

func TestAddingATagLeavesAnInstanceItsMembersTags(t *testing.T) {
	t.Parallel()
	l := newLab(t, lxdtest.NewCluster(t, lxdtest.Member{FailureDomain: "az1", Groups: []string{"fast"}}))
	_, err := l.e.AddSource(l.Context(), provider.Source{Name: "lab", Type: "lxd", URL: l.lxd.URL}, provider.Operator{})
	storetest.Check(t, err)
	instance := l.mustApply(l.request("applications: {db: {charm: db, num_units: 1, constraints: tags=fast}}", provider.DeployerJuju)).Hosts[0].Machine
	addTag := func(selector string) error {
		_, err := l.e.EditMachines(l.Context(), provider.MachineEdit{Names: []string{selector}, Set: inventory.Overrides{Add: &inventory.Labels{Tags: []string{"old"}}}})
		return err
	}
	l.mentions(fmt.Sprint(addTag(instance)), "its member m1")
	storetest.Check(t, addTag("zone=az1"))
	l.mentions(strings.Join(l.machine(instance).Tags, " "), "fast", "old")
	l.equal(len(l.status().Problems), 0)
}
