package inventory

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func domainsOf(t *testing.T, text string) Domains {
	t.Helper()
	domains, err := ParseDomains(text)
	if err != nil {
		t.Fatal(err)
	}
	return domains
}

func wantDomains(t *testing.T, m Machine, want string) {
	t.Helper()
	if got := m.Domains.String(); got != want {
		t.Errorf("%s is in %q, want %q", m.Name, got, want)
	}
}

func TestParseDomains(t *testing.T) {
	wantDomains(t, Machine{Domains: domainsOf(t, " Power_Feed = A , RACK=r1,rack=R1")}, "rack=r1,power-feed=A")
	for text, want := range map[string]string{
		"r1": "is not KIND=NAME", "=r1": "is not a kind", "zone=az1": "given by itself", "tags=a": "reserved", "pool=a": "reserved",
		"rack=a,rack=b": "given twice", "rack=az1/r1": "may not hold /", "rack=a=b": "may not hold /",
	} {
		if _, err := ParseDomains(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestAFleetHasFewKinds(t *testing.T) {
	var machines []Machine
	for i := range MaxDomainKinds + 1 {
		machines = append(machines, Machine{Name: fmt.Sprint("n", i), Domains: domainsOf(t, fmt.Sprintf("k%d=a", i))})
	}
	if Validate(machines[1:]) != nil || Validate(machines) == nil {
		t.Errorf("got %v at the limit, and %v over it", Validate(machines[1:]), Validate(machines))
	}
}

func TestReportsCombineKindByKind(t *testing.T) {
	r := Record{}.WithReport("n", Machine{Source: "maas", Domains: domainsOf(t, "rack=maas,machine=kvm1")})
	r = r.WithReport("n", Machine{Domains: domainsOf(t, "rack=file,power=file")})
	r = r.WithReport("n", Machine{Source: ProbeSource, Domains: domainsOf(t, "power=probe,row=probe")})
	r = r.WithReport("n", Machine{Source: ProbeSource, Cores: 4})
	wantDomains(t, r.Reconcile(), "machine=kvm1,rack=file,power=file,row=probe")
	wantDomains(t, r.WithReport("n", Machine{Source: AgentSource, Domains: domainsOf(t, "rack=token")}).Reconcile(), "machine=kvm1,rack=token,power=file,row=probe")
}

func TestEditDomains(t *testing.T) {
	r := Record{}.WithReport("n", Machine{Domains: domainsOf(t, "rack=r1,power=a")})
	for _, step := range []struct{ set, reset, changed, want string }{
		{"rack=r2,row=1", "", "domains.rack,domains.row", "rack=r2,power=a,row=1"},
		{"rack=r2", "", "", "rack=r2,power=a,row=1"},
		{"power=", "", "domains.power", "rack=r2,row=1"},
		{"", "domains.Rack", "domains.rack", "rack=r1,row=1"},
		{"", "domains", "domains.power,domains.row", "rack=r1,power=a"},
	} {
		var changed []string
		var err error
		r, changed, err = r.Edit(Overrides{Domains: new(domainsOf(t, step.set))}, SplitList(step.reset))
		if err != nil || strings.Join(changed, ",") != step.changed {
			t.Errorf("%+v: changed %q, %v", step, changed, err)
		}
		wantDomains(t, r.Reconcile(), step.want)
	}
	if r.Edited() {
		t.Errorf("%+v is left", r.Overrides)
	}
}

func TestDomainTags(t *testing.T) {
	tags, err := DomainTags{"Rack": "rack-", "pdu": " Rack-PDU-"}.Normalized()
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string][2]string{
		"nvme,RACK-r1,rack-pdu-7":    {"rack=r1,pdu=7", ""},
		"rack-r1,rack-R1,rack-":      {"rack=r1", ""},
		"rack-r2,rack-r1,rack-pdu-7": {"pdu=7", `machine "n": its rack is unknown, since its tags name r1 and r2`},
		"track-1":                    {"", ""},
	} {
		m := Machine{Name: "n", Tags: SplitList(text)}
		if notices := strings.Join(tags.Apply(&m), ""); notices != want[1] {
			t.Errorf("%s: got the notice %q", text, notices)
		}
		wantDomains(t, m, want[0])
	}
	for _, bad := range []DomainTags{{"rack": " "}, {"zone": "az-"}, {"rack": "r-", "row": "R-"}} {
		if _, err := bad.Normalized(); err == nil {
			t.Errorf("%v is accepted", bad)
		}
	}
}

func TestAVMIsInItsHostsDomains(t *testing.T) {
	fleet := []Machine{
		{Name: "kvm1", Zone: "az1", Source: "maas", InstanceID: "abc", Domains: domainsOf(t, "rack=r1,power=a")},
		{Name: "by-name", Zone: "az1", Domains: domainsOf(t, "machine=KVM1,power=own")},
		{Name: "by-id", Zone: "az1", Source: "maas", VMHostID: "abc", Domains: domainsOf(t, "machine=pod")},
		{Name: "nested", Zone: "az1", Domains: domainsOf(t, "machine=by-id")},
		{Name: "elsewhere", Zone: "az2", Domains: domainsOf(t, "machine=kvm1")},
		{Name: "unset", Zone: "az1", Domains: domainsOf(t, "machine=kvm1"), Overridden: []string{"domains.power"}},
		{Name: "stray", Source: "other", VMHostID: "abc", Domains: domainsOf(t, "machine=pod")},
		{Name: "circle", Domains: domainsOf(t, "machine=circle")},
	}
	want := map[string]string{
		"kvm1": "rack=r1,power=a", "by-name": "machine=kvm1,rack=r1,power=own", "by-id": "machine=kvm1,rack=r1,power=a",
		"nested": "machine=kvm1,rack=r1,power=a", "elsewhere": "machine=kvm1,power=a", "unset": "machine=kvm1,rack=r1",
		"stray": "machine=pod", "circle": "machine=circle",
	}
	for range 2 {
		linked := slices.Clone(fleet)
		LinkVMHosts(linked, nil)
		for _, m := range linked {
			wantDomains(t, m, want[m.Name])
		}
		slices.Reverse(fleet)
	}
}

func TestAVMIsDownWithItsHost(t *testing.T) {
	fleet := []Machine{
		{Name: "kvm1", Unavailable: "no power"},
		{Name: "vm", Domains: domainsOf(t, "machine=kvm1")},
		{Name: "nested", Domains: domainsOf(t, "machine=vm")},
		{Name: "broken", Source: "maas", Outage: Broken, Unavailable: "Broken", Domains: domainsOf(t, "machine=kvm1")},
		{Name: "kvm2", Source: "maas", Unavailable: "Deployed", Cordoned: true},
		{Name: "on-a-busy-host", Domains: domainsOf(t, "machine=kvm2")},
	}
	want := map[string]string{
		"kvm1": "no power", "vm": "its VM host kvm1 is down: no power", "nested": "its VM host kvm1 is down: no power", "broken": "Broken",
	}
	for range 2 {
		linked := slices.Clone(fleet)
		LinkVMHosts(linked, nil)
		for _, m := range linked {
			if got := m.Down(); got != want[m.Name] {
				t.Errorf("%s is down for %q, want %q", m.Name, got, want[m.Name])
			}
		}
		slices.Reverse(fleet)
	}
}

func TestAnAgentsMachineIsOneWithItsMember(t *testing.T) {
	fleet := []Machine{
		{Name: "node1", Zone: "az1", LXD: &LXD{ID: "x"}, Domains: domainsOf(t, "rack=r1,row=1")},
		{Name: "m1", Zone: "az1", Source: "lab", LXD: &LXD{ID: "x"}, Capacity: &Capacity{}, Domains: domainsOf(t, "rack=r1")},
		{Name: "guest", Source: "lab", Member: "m1"},
	}
	LinkMembers(fleet)
	wantDomains(t, fleet[1], "rack=r1")
	for _, m := range fleet {
		if got := fmt.Sprint(m.Domain(KindMachine), ", ", m.Domain(KindRack)); got != "machine m1, rack r1 of az1" {
			t.Errorf("%s is in %s", m.Name, got)
		}
	}
}

func TestAFileOfASourcesOutputKeepsItsDomains(t *testing.T) {
	r := Record{}.WithReport("vm", Machine{Source: "dc1", InstanceID: "x", VMHostID: "abc", Domains: domainsOf(t, "machine=first-pod,rack=r1")})
	m := r.WithGiven("vm", Machine{Source: "maas", InstanceID: "x", Domains: domainsOf(t, "machine=second-pod")}).Reconcile()
	wantDomains(t, m, "machine=first-pod,rack=r1")
}
