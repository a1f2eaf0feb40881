package maas_test

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/source/maas"
	"github.com/berth-project/berth/provider/source/maas/maastest"
)

func TestDomainsComeFromTagsAndVMHosts(t *testing.T) {
	machine := func(name, pod string, tags ...string) maastest.Machine {
		m := maastest.Ready(name, "az1", 4, 8192)
		m.Tags = tags
		if pod != "" {
			m.Pod = &maas.Named{Name: pod}
		}
		return m
	}
	host := func(name, systemID string) (h maas.VMHost) {
		h.Name, h.Host.SystemID = name, systemID
		return h
	}
	fake := maastest.New(t,
		machine("kvm1", "", "rack-r1"), machine("torn", "", "rack-r1", "rack-r2"),
		machine("vm1", "project-a"), machine("vm2", "project-b"), machine("vm3", "outside"), machine("vm4", "on-rackd-b"))
	fake.Set(maastest.Options{VMHosts: []maas.VMHost{
		host("project-a", "id-kvm1"), host("project-b", "id-kvm1"), host("other", ""), host("outside", ""), host("on-rackd-a", "rackd"), host("on-rackd-b", "rackd"),
	}})
	list := func() (domains map[string]string, notices string) {
		driver, err := maas.Type.Open(t.Context(), provider.Source{URL: fake.URL, Key: maastest.Key, DomainTags: inventory.DomainTags{"rack": "rack-"}})
		if err != nil {
			t.Fatal(err)
		}
		defer driver.Close()
		var machines []inventory.Machine
		lines, err := driver.List(t.Context(), func(m inventory.Machine) { machines = append(machines, m) })
		if err != nil {
			t.Fatal(err)
		}
		inventory.LinkVMHosts(machines, nil)
		domains = map[string]string{}
		for _, m := range machines {
			domains[m.Name] = m.Domains.String()
		}
		return domains, strings.Join(lines, "\n")
	}
	want := map[string]string{
		"kvm1": "rack=r1", "torn": "", "vm1": "machine=kvm1,rack=r1", "vm2": "machine=kvm1,rack=r1", "vm3": "machine=outside", "vm4": "machine=on-rackd-a",
	}
	if got, notices := list(); !maps.Equal(got, want) || notices != `machine "torn": its rack is unknown, since its tags name r1 and r2` {
		t.Errorf("got %q and %q", got, notices)
	}
	if calls := slices.DeleteFunc(fake.Calls(), func(c maastest.Call) bool { return c.Op != "pods" }); len(calls) != 1 {
		t.Errorf("the VM hosts were listed %d times", len(calls))
	}

	fake.Inject("pods", maastest.Fault{Status: http.StatusForbidden})
	if got, notices := list(); got["vm1"] != "machine=project-a" || strings.Count(notices, "cannot list MAAS's VM hosts") != 1 {
		t.Errorf("without the VM hosts, got %q and %q", got, notices)
	}
}
