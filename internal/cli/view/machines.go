package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/inventory"
)

// Machines lists machines, one to a line.
func (p *Printer) Machines(machines []inventory.Machine) {
	headings := []string{"MACHINE", "ZONE", "RACK", "DOMAINS", "RUNS-ON", "ARCH", "CORES", "MEM", "ROOT-DISK", "DISKS", "TAGS", "FEATURES", "SOURCE", "POOL", "STATE"}
	pooled := slices.ContainsFunc(machines, func(m inventory.Machine) bool { return m.Pool != "" && m.Pool != inventory.DefaultPool })
	list(p, "machines", machines, headings, func(m inventory.Machine) []string {
		var pool string
		if pooled {
			pool = cmp.Or(m.Pool, inventory.DefaultPool)
		}
		return []string{
			m.Name, m.Zone, m.Domains[inventory.KindRack], otherDomains(m.Domains), runsOn(m.Domain(inventory.KindMachine), m.Name, m.Zone),
			string(m.Arch), unlessZero(m.Cores), unlessZero(m.Mem), unlessZero(m.RootDisk), unlessZero(len(m.Disks)),
			strings.Join(m.Tags, ","), strings.Join(m.Features, ","), m.Source, pool, MachineState(&m),
		}
	})
}

// MachineState says whether a machine is free and, if not, why.
func MachineState(m *inventory.Machine) string {
	if c := m.Capacity; c != nil {
		whole := *m
		whole.Capacity = nil
		if whole.Free() {
			return fmt.Sprintf("offers instances %d cores, %s memory and %s disk in all", c.Cores, c.Mem, c.Disk)
		}
	}
	return cmp.Or(strings.Join(m.WhyNotFree(), "; "), "free")
}

// MachineDetails shows every known field of some machines, and then what an operator has done to each.
func (p *Printer) MachineDetails(machines []inventory.Machine) {
	for i, m := range machines {
		if i > 0 {
			p.Line("")
		}
		fields := m
		// These are said in words below.
		fields.Uses, fields.Taken, fields.Overridden, fields.Freed = nil, "", nil, nil
		var text strings.Builder
		if err := document.WriteYAML(&text, &fields); err != nil {
			p.Line("%s: %v", m.Name, err)
		}
		p.Line("%sstate: %s", text.String(), MachineState(&m))
		if len(m.Overridden) > 0 {
			p.Line("set by an operator: %s (to undo: berth machines set %s --reset %s)",
				strings.Join(m.Overridden, ", "), m.Name, strings.Join(m.Overridden, ","))
		}
		for _, use := range m.Freed {
			p.Line("freed by an operator, though still reported: %s (to undo: berth machines set %s --reset in-use)", use.Words(), m.Name)
		}
	}
}
