package inventory

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func recordOf(reports ...Machine) (r Record) {
	for _, report := range reports {
		report.MarkProbed()
		r = r.WithReport("node", report)
	}
	return r
}

func edited(t *testing.T, r Record, set Overrides, reset ...string) Record {
	t.Helper()
	r, _, err := r.Edit(set, reset)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func inJuju(model string) Machine {
	text := "in " + model
	return Machine{Source: JujuSource, InUse: text, Uses: []Use{{Kind: UseJuju, Model: model, Host: "0", Text: text}}}
}

func TestAProbeAddsToAFleetFilesEntry(t *testing.T) {
	entry := Machine{Cores: 2, Zone: "az1", Tags: []string{"nvme"}, Features: []string{"sriov", "kvm"}, InUse: "the build farm", Cordoned: true}
	probe := Machine{Cores: 8, Zone: "cloud", MemSource: "smbios", Features: []string{"openvswitch"}}
	for _, r := range []Record{recordOf(entry, probe), recordOf(probe, entry), recordOf(entry, probe, probe, entry)} {
		equal(t, r.Reconcile(), Machine{
			Name: "node", Cores: 8, MemSource: "smbios", Zone: "az1", Tags: []string{"nvme"}, Features: []string{"openvswitch", "sriov"}, Cordoned: true,
			InUse: entry.InUse, Uses: []Use{{Kind: UseDeclared, Text: entry.InUse}}, ReportedBy: []string{ProbeSource, ManualSource},
		})
	}
	equal(t, recordOf(probe, Machine{MemSource: "memmap"}).Reconcile(), Machine{Name: "node", MemSource: "memmap", Zone: "cloud"})
}

func TestAProbeStoredAsAFleetFileIsTakenForAProbe(t *testing.T) {
	old := Record{Reports: []Machine{{Name: "node", Cores: 8, MemSource: "smbios", InUse: DetectedJuju}}}
	equal(t, old.WithReport("node", Machine{Zone: "az1"}).Reconcile().Cores, 8)
	equal(t, old.WithReport("node", Machine{Source: ProbeSource}).Reconcile().InUse, "")
	equal(t, old.Reports[0].Source, "")
}

func TestAnEditedProbeIsAFleetFile(t *testing.T) {
	for _, m := range []Machine{{Tags: []string{"a"}}, {InUse: "mine"}, {Cordoned: true}, {Address: "a"}, {Spaces: []string{}}, {Pool: "a"}} {
		m.MemSource = "smbios"
		m.MarkProbed()
		equal(t, m.Source, "")
	}
}

func TestCombine(t *testing.T) {
	agent := Machine{Source: AgentSource, Cores: 8, RootDisk: 60, Address: "10.0.2.15", Tags: []string{"a"}}
	silent := Machine{Source: AgentSource, Cores: 8, Outage: AgentSilent}
	maas := Machine{Source: "maas", InstanceID: "abc", Cores: 4, RootDisk: 64, Address: "192.0.2.1", Tags: []string{"b", "a"}}
	deployed := Machine{Source: "maas", Base: "ubuntu@24.04"}
	for name, c := range map[string]struct{ a, b, want Machine }{
		"the agent measures, and MAAS controls": {agent, maas, Machine{Source: "maas", InstanceID: "abc", Cores: 8, RootDisk: 64, Address: "192.0.2.1", Tags: []string{"a", "b"}}},
		"a wiped machine has no agent":          {silent, maas, maas},
		"a deployed one is down without it":     {silent, deployed, Machine{Source: "maas", Base: "ubuntu@24.04", Cores: 8, Outage: AgentSilent, Unavailable: "stale: its agent is silent"}},
		"a fleet file's unavailable is down":    {Machine{Unavailable: "no power"}, deployed, Machine{Source: "maas", Base: "ubuntu@24.04", Outage: Declared, Unavailable: "no power"}},
		"a source's may be only busy":           {Machine{}, Machine{Source: "maas", Unavailable: "Allocated"}, Machine{Source: "maas", Unavailable: "Allocated"}},
	} {
		t.Run(name, func(t *testing.T) {
			equal(t, Combine(c.a, c.b), c.want)
			equal(t, Combine(c.b, c.a), c.want)
		})
	}
}

func TestLinkMembers(t *testing.T) {
	daemon := &LXD{ID: "1"}
	machines := []Machine{
		{Name: "host", LXD: daemon, Features: []string{"kvm"}},
		{Name: "member", Source: "lab", Zone: "az1", LXD: daemon, Capacity: &Capacity{}, Outage: Unreachable, Unavailable: "offline"},
		{Name: "guest", Source: "lab", Member: "member"},
		{Name: "other", LXD: &LXD{ID: "2"}},
	}
	LinkMembers(machines)
	equal(t, machines[0].WhyNotFree(), []string{"in use: it is member of LXD source lab"})
	equal(t, machines[1].Features, []string{"kvm"})
	equal(t, []string{machines[2].Zone, machines[2].Down()}, []string{"az1", "its member member is down: offline"})
	equal(t, machines[3].Free(), true)
	equal(t, KeepLinks(Machine{}, &machines[0]).InUse, machines[0].InUse)
}

func TestAGivenEntryLiftsNothing(t *testing.T) {
	stored := Machine{Source: "lab", InstanceID: "abc", Cores: 4, Cordoned: true, InUse: "x", Outage: Broken, Unavailable: "Broken", Allocation: &Allocation{User: "u"}}
	r := recordOf(stored).WithGiven("node", Machine{Source: "maas", InstanceID: "abc", Cores: 8, InUse: "y"})
	m := r.Reconcile()
	equal(t, m.WhyNotFree(), []string{"cordoned", "down: Broken", "in use: x; y"})
	equal(t, []any{len(r.Reports), m.Source, m.Cores, m.Allocation}, []any{1, "lab", 8, stored.Allocation})
}

func TestAmendedListsFollowTheirSource(t *testing.T) {
	r := edited(t, recordOf(Machine{Tags: []string{"nvme", "gpu"}}), Overrides{Add: &Labels{Tags: []string{"spare"}}, Remove: &Labels{Tags: []string{"GPU"}, Spaces: []string{"oam"}}})
	r = r.WithReport("node", Machine{Tags: []string{"ssd", "gpu"}})
	equal(t, r.Reconcile(), Machine{Name: "node", Tags: []string{"ssd", "spare"}, Overridden: []string{"tags", "spaces"}})
	equal(t, edited(t, r, Overrides{Add: &Labels{Tags: []string{"gpu"}}}).Reconcile().Tags, []string{"ssd", "gpu", "spare"})
	equal(t, edited(t, r, Overrides{Tags: &[]string{"gpu"}}).Reconcile().Tags, []string{"gpu"})
	equal(t, edited(t, r, Overrides{}, "tags", "spaces").Edited(), false)
}

func TestDifference(t *testing.T) {
	entry := Machine{Zone: "az1", Mem: GiB, Tags: []string{"nvme", "gpu"}, InUse: "the build farm", Cordoned: true}
	probe := Machine{Mem: 2 * GiB, Cores: 2, MemSource: "smbios"}
	smaller := entry
	smaller.Mem = 512
	for want, records := range map[string][2]Record{
		"": {recordOf(entry), recordOf(entry)},
		"no longer cordoned; no longer in use: the build farm; zone: az1 -> none; tags: dropped nvme,gpu, added spare; mem: 1G -> none": {
			recordOf(entry), recordOf(Machine{Tags: []string{"spare"}}),
		},
		"mem: 1G -> 2G; now known: cores, mem-source":                                 {recordOf(entry), recordOf(entry, probe)},
		"no effect, since something outweighs the report of manual (mem: 1G -> 512M)": {recordOf(entry, probe), recordOf(smaller, probe)},
	} {
		equal(t, Difference(records[0], records[1]), want)
	}
}

// The oracle is each source's present use, and whether the operator has freed the machine since that use began.
func TestAUseAfterTheLastFreeAlwaysCounts(t *testing.T) {
	type standing struct {
		use   string
		freed bool
	}
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		r, uses := recordOf(Machine{}), map[string]standing{}
		var steps []string
		for range 30 {
			who := []string{ManualSource, ProbeSource, AgentSource, JujuSource, "lab", "operator", "berth", "free"}[random.IntN(8)]
			use := []string{"", who + " a", who + " b"}[random.IntN(3)]
			report := Machine{Source: who, InUse: use}
			switch {
			case who == "free" || who == "operator" && use == "":
				who = "free"
				r = edited(t, r, Overrides{InUse: new("")})
				for key, s := range uses {
					uses[key] = standing{s.use, true}
				}
				delete(uses, "operator")
				delete(uses, "berth")
			case who == "operator":
				r = edited(t, r, Overrides{InUse: &use})
			case who == "berth":
				use = "marked"
				r = r.WithMark(UseHandedOver, "prod")
			case who == JujuSource && use != "":
				r = r.WithReport("node", inJuju(use))
			default:
				r = r.WithReport("node", report)
			}
			if who != "free" && uses[who].use != use {
				uses[who] = standing{use: use}
			}
			steps = append(steps, fmt.Sprintf("%s %q", who, use))
			used := slices.ContainsFunc(slices.Collect(maps.Values(uses)), func(s standing) bool { return s.use != "" && !s.freed })
			if m := r.Reconcile(); m.Free() == used || m.Free() != (len(m.WhyNotFree()) == 0) {
				t.Fatalf("seed %d: free is %v, for the reasons %q, after %v", seed, m.Free(), m.WhyNotFree(), steps)
			}
		}
	}
}
