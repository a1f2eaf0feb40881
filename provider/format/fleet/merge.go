package fleet

import (
	"fmt"
	"slices"

	"github.com/berth-project/berth/inventory"
)

// entry is one file's description of a machine.
type entry struct {
	*inventory.Machine
	file *file
}

// sharedMachine gives what stands for a machine that several files list, from their entries and the whole that those make.
type sharedMachine func(whole inventory.Machine, entries []inventory.Machine) []inventory.Machine

// merge lists the machines in order of first appearance.
func merge(files []*file, total int, shared sharedMachine) (machines []inventory.Machine, notices []string, err error) {
	entries := make([]entry, 0, total)
	for _, f := range files {
		for i := range f.machines {
			entries = append(entries, entry{&f.machines[i], f})
		}
	}
	sets := sameMachines(entries)
	later := map[int][]entry{}
	for i, e := range entries {
		if first := sets.find(i); first != i {
			later[first] = append(later[first], e)
		}
	}
	wholes := make([]inventory.Machine, 0, total-len(later))
	machines = make([]inventory.Machine, 0, total-len(later))
	for i, e := range entries {
		switch {
		case sets[i] != i:
		case len(later[i]) == 0:
			wholes, machines = append(wholes, *e.Machine), append(machines, *e.Machine)
		default:
			whole, reports, conflicts := combine(append([]entry{e}, later[i]...))
			wholes, machines = append(wholes, whole), append(machines, shared(whole, reports)...)
			notices = append(notices, conflicts...)
		}
	}
	return machines, notices, inventory.Validate(wholes)
}

// bySource gives one report for each source among a machine's entries, under the machine's name.
func bySource(whole inventory.Machine, entries []inventory.Machine) (reports []inventory.Machine) {
	done := map[string]bool{}
	for _, e := range entries {
		if done[e.SourceName()] {
			continue
		}
		done[e.SourceName()] = true
		report := e
		if alike := slices.DeleteFunc(slices.Clone(entries), func(m inventory.Machine) bool { return m.SourceName() != e.SourceName() }); len(alike) > 1 {
			report = inventory.Combine(alike...)
		}
		report.Name = whole.Name
		// The provider tells a probe's output by itself, and an older one would take the word for a source's name.
		if report.Source == inventory.ProbeSource {
			report.Source = ""
		}
		reports = append(reports, report)
	}
	return reports
}

// sameMachines joins the entries of different files that share a name or an instance id, or are twins.
// A host that Juju enlisted is named for its SSH address, so it also matches by that and by host name.
func sameMachines(entries []entry) disjointSets {
	sets := make(disjointSets, len(entries))
	names, ids, enlisted := make(map[string]int, len(entries)), map[string]int{}, map[string]int{}
	join := func(i int, firstByKey map[string]int, key string) {
		if first, found := firstByKey[key]; found && entries[first].file != entries[i].file {
			sets.union(first, i)
		}
	}
	register := func(i int, firstByKey map[string]int, key string) {
		if _, found := firstByKey[key]; found {
			join(i, firstByKey, key)
		} else if key != "" {
			firstByKey[key] = i
		}
	}
	for i, e := range entries {
		sets[i] = i
		register(i, names, inventory.NameKey(e.Name))
		register(i, ids, e.InstanceID)
		register(i, enlisted, inventory.NameKey(inventory.ManualHost(e.InstanceID)))
	}
	for i, e := range entries {
		join(i, enlisted, inventory.NameKey(e.Address))
		join(i, names, inventory.NameKey(e.file.hostnames[e.InstanceID]))
	}
	machines := make([]*inventory.Machine, len(entries))
	for i, e := range entries {
		report := e.Machine
		if len(report.NICs) > 0 {
			report = new(*report)
			report.MarkProbed()
		}
		machines[i] = report
	}
	for _, twin := range inventory.FindTwins(machines) {
		sets.union(twin.Earlier, twin.Later)
	}
	return sets
}

// disjointSets is a union-find structure. Each element holds its parent, and a set's root is its lowest index.
type disjointSets []int

func (s disjointSets) find(i int) int {
	for s[i] != i {
		s[i] = s[s[i]]
		i = s[i]
	}
	return i
}

func (s disjointSets) union(a, b int) {
	a, b = s.find(a), s.find(b)
	s[max(a, b)] = min(a, b)
}

// combine makes one machine of its entries, and says where they disagree.
func combine(entries []entry) (machine inventory.Machine, reports []inventory.Machine, notices []string) {
	for _, e := range entries {
		report := *e.Machine
		report.MarkProbed()
		reports = append(reports, report)
	}
	machine = inventory.Combine(reports...)
	// A probe gives the host's own name, and the operator's for it comes first.
	unprobed := slices.DeleteFunc(slices.Clone(reports), func(m inventory.Machine) bool { return m.Source == inventory.ProbeSource })
	if named := inventory.Combine(unprobed...); named.Name != "" && named.Source != inventory.JujuSource {
		machine.Name = named.Name
	}
	for _, e := range entries {
		noteConflict := func(key, kept, dropped string) {
			if dropped != "" && inventory.NameKey(dropped) != inventory.NameKey(kept) {
				notices = append(notices, fmt.Sprintf("%s: machine %q has the %s %q here, but %q is used", e.file.name, machine.Name, key, dropped, kept))
			}
		}
		noteConflict("name", machine.Name, e.Name)
		noteConflict("zone", machine.Zone, e.Zone)
		for _, kind := range e.Domains.Kinds() {
			noteConflict(string(kind), machine.Domains[kind], e.Domains[kind])
		}
		noteConflict("arch", string(machine.Arch), string(e.Arch))
		if inventory.ManualHost(e.InstanceID) == "" {
			noteConflict("instance-id", machine.InstanceID, e.InstanceID)
		}
	}
	slices.Sort(notices)
	return machine, reports, notices
}
