package view

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/inventory"
)

// Machines lists machines, one to a line.
func (p *Page) Machines(machines []inventory.Machine) {
	headings := []string{"MACHINE", "ZONE", "ARCH", "CORES", "MEM", "ROOT-DISK", "DISKS", "TAGS", "FEATURES", "SOURCE", "STATE"}
	list(p, "machines", machines, headings, func(m inventory.Machine) []string {
		return []string{
			m.Name, m.Zone, string(m.Arch), unlessZero(m.Cores), unlessZero(m.Mem), unlessZero(m.RootDisk), unlessZero(len(m.Disks)),
			strings.Join(m.Tags, ","), strings.Join(m.Features, ","), m.Source, MachineState(&m),
		}
	})
}

// MachineState says whether a machine is free and, if not, why.
func MachineState(m *inventory.Machine) string {
	var states []string
	if m.Model != "" {
		states = append(states, "held by model "+m.Model)
	}
	if m.Cordoned {
		states = append(states, "cordoned")
	}
	if m.Unavailable != "" {
		states = append(states, m.Unavailable)
	}
	if m.InUse != "" && m.Model == "" {
		states = append(states, "in use: "+m.InUse)
	}
	if c := m.Capacity; c != nil && len(states) == 0 {
		return fmt.Sprintf("offers instances %d cores, %s memory and %s disk in all", c.Cores, c.Mem, c.Disk)
	}
	return cmp.Or(strings.Join(states, "; "), "free")
}

// MachineDetails shows every known field of some machines.
func (p *Page) MachineDetails(machines []inventory.Machine) {
	for i := range machines {
		if i > 0 {
			p.Line("")
		}
		var text strings.Builder
		if err := document.WriteYAML(&text, &machines[i]); err != nil {
			p.Line("%s: %v", machines[i].Name, err)
		}
		p.Line("%sstate: %s", text.String(), MachineState(&machines[i]))
	}
}
