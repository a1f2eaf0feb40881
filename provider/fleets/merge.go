package fleets

import (
	"fmt"
	"slices"

	"github.com/berth-project/berth/inventory"
)

// entry is one file's word on a machine.
type entry struct {
	*inventory.Machine
	file *file
}

// merge gives each machine once, where the files first name it.
func merge(files []*file, total int) (machines []inventory.Machine, notices []string) {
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
	machines = make([]inventory.Machine, 0, total-len(later))
	for i, e := range entries {
		if sets[i] == i {
			machine, conflicts := combine(e, later[i])
			machines, notices = append(machines, machine), append(notices, conflicts...)
		}
	}
	return machines, notices
}

// sameMachines joins the entries of different files that share a name or an instance id.
// A host that Juju enlisted is named for its SSH address, so it also matches by that and by host name.
func sameMachines(entries []entry) disjointSets {
	sets := make(disjointSets, len(entries))
	names, ids, enlisted := make(map[string]int, len(entries)), map[string]int{}, map[string]int{}
	join := func(i int, firsts map[string]int, key string) {
		if first, found := firsts[key]; found && entries[first].file != entries[i].file {
			sets.join(first, i)
		}
	}
	claim := func(i int, firsts map[string]int, key string) {
		if _, found := firsts[key]; found {
			join(i, firsts, key)
		} else if key != "" {
			firsts[key] = i
		}
	}
	for i, e := range entries {
		sets[i] = i
		claim(i, names, inventory.NameKey(e.Name))
		claim(i, ids, e.InstanceID)
		claim(i, enlisted, inventory.NameKey(inventory.ManualHost(e.InstanceID)))
	}
	for i, e := range entries {
		join(i, enlisted, inventory.NameKey(e.Address))
		join(i, names, inventory.NameKey(e.file.hostnames[e.InstanceID]))
	}
	return sets
}

// disjointSets leads from each index towards the lowest one of its set.
type disjointSets []int

func (s disjointSets) find(i int) int {
	for s[i] != i {
		s[i] = s[s[i]]
		i = s[i]
	}
	return i
}

func (s disjointSets) join(a, b int) {
	a, b = s.find(a), s.find(b)
	s[max(a, b)] = min(a, b)
}

// combine makes one machine of its entries, and says where they disagree.
func combine(first entry, others []entry) (machine inventory.Machine, notices []string) {
	if len(others) == 0 {
		return *first.Machine, nil
	}
	entries := append([]entry{first}, others...)
	reports := make([]inventory.Machine, len(entries))
	for i, e := range entries {
		reports[i] = *e.Machine
	}
	machine = inventory.Combine(reports...)
	for _, e := range entries {
		disagree := func(key, kept, dropped string) {
			if dropped != "" && inventory.NameKey(dropped) != inventory.NameKey(kept) {
				notices = append(notices, fmt.Sprintf("%s: machine %q has the %s %q here, but %q is used", e.file.name, machine.Name, key, dropped, kept))
			}
		}
		disagree("name", machine.Name, e.Name)
		disagree("zone", machine.Zone, e.Zone)
		disagree("arch", string(machine.Arch), string(e.Arch))
		if inventory.ManualHost(e.InstanceID) == "" {
			disagree("instance-id", machine.InstanceID, e.InstanceID)
		}
	}
	slices.Sort(notices)
	return machine, notices
}
