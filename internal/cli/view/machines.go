package view

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

// Machines lists machines, one to a line.
func (p *Printer) Machines(machines []inventory.Machine) {
	if len(machines) == 0 {
		p.Line("No machines.")
		return
	}
	p.footer = "Cut short: " + FullFlag + " shows everything, and machines list SELECTOR shows a part."
	headings := []string{"MACHINE", "ZONE", "RACK", "DOMAINS", "RUNS-ON", "ARCH", "CORES", "MEM", "ROOT-DISK", "DISKS", "TAGS", "FEATURES", "SOURCE", "POOL", "STATE"}
	pooled := slices.ContainsFunc(machines, func(m inventory.Machine) bool { return m.Pool != "" && m.Pool != inventory.DefaultPool })
	rows := make([]row, len(machines))
	for i := range machines {
		m := &machines[i]
		var pool string
		if pooled {
			pool = cmp.Or(m.Pool, inventory.DefaultPool)
		}
		rows[i] = row{[]string{
			m.Name, m.Zone, m.Domains[inventory.KindRack], otherDomains(m.Domains), runsOn(m.Domain(inventory.KindMachine), m.Name, m.Zone),
			string(m.Arch), unlessZero(m.Cores), knownSize(m.Mem), knownSize(m.RootDisk), unlessZero(len(m.Disks)),
			p.tags(m.Tags), strings.Join(m.Features, ","), m.Source, pool, p.listedState(m),
		}, machineStyle(m)}
	}
	if p.screen.Terminal && p.isLong(len(machines)) {
		p.styled(command.Strong, "%s", countMachines(machines))
	}
	p.listing(table{headings: headings, parts: []part{{rows: rows, noun: "machine", least: leastRows}}})
}

func knownSize(size inventory.Size) string {
	if size == 0 {
		return ""
	}
	return ApproximateSize(size)
}

// tags shortens a long list on a terminal.
func (p *Printer) tags(tags []string) string {
	const named = 2
	if !p.screen.Terminal || len(tags) <= named+1 || p.limit(len(tags), named) == len(tags) {
		return strings.Join(tags, ",")
	}
	return fmt.Sprintf("%s +%d", strings.Join(tags[:named], ","), len(tags)-named)
}

// listedState leaves out, on a terminal, the uses of a machine that are its own model's.
func (p *Printer) listedState(m *inventory.Machine) string {
	if !p.screen.Terminal || p.full || m.Model == "" || m.Taken != "" || m.InUse == "" {
		return MachineState(m)
	}
	p.cut = true
	unused := *m
	unused.InUse, unused.Uses = "", nil
	return MachineState(&unused) + "; in use"
}

func machineStyle(m *inventory.Machine) command.Style {
	switch {
	case m.Taken != "" || m.Down() != "":
		return command.Bad
	case m.Cordoned:
		return command.Warning
	}
	return command.Normal
}

// countMachines sums up a long list. A machine may be in several of the counts.
func countMachines(machines []inventory.Machine) string {
	var parts []string
	count := func(state string, is func(*inventory.Machine) bool) {
		n := 0
		for i := range machines {
			if is(&machines[i]) {
				n++
			}
		}
		if n > 0 || parts == nil {
			parts = append(parts, fmt.Sprintf("%d %s", n, state))
		}
	}
	count("free", (*inventory.Machine).Free)
	count("held", func(m *inventory.Machine) bool { return m.Model != "" })
	count("cordoned", func(m *inventory.Machine) bool { return m.Cordoned })
	count("down", func(m *inventory.Machine) bool { return m.Down() != "" })
	count("taken", func(m *inventory.Machine) bool { return m.Taken != "" })
	return Count(len(machines), "machine") + ": " + strings.Join(parts, ", ") + "."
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

// MachineDetails shows the state of some machines and what they carry, then every known field, and then what an operator has done to each.
// models has the status of those that hold them, as far as the caller may see.
func (p *Printer) MachineDetails(machines []inventory.Machine, models []*provider.Plan) {
	hosts, units := map[string]string{}, map[string][]string{}
	for _, model := range models {
		eachRow(model, hostsOf(model), func(h *provider.Host, u *provider.Unit) {
			hosts[h.Machine] = h.ID
			if u.Container != "" {
				units[h.Machine] = append(units[h.Machine], u.Name+" ("+u.Container+")")
			} else if u.Name != "" {
				units[h.Machine] = append(units[h.Machine], u.Name)
			}
		})
	}
	for i, m := range machines {
		if i > 0 {
			p.Line("")
		}
		name, fields, err := p.describeFields(m)
		if err != nil {
			p.Line("%s: %v", m.Name, err)
		}
		p.styled(command.Strong, "%s", name)
		p.styled(machineStyle(&m), "state: %s", MachineState(&m))
		if host, held := hosts[m.Name]; held {
			p.Line("host: %s", host)
		}
		if carried := units[m.Name]; len(carried) > 0 {
			p.Line("units: %s", strings.Join(carried, ", "))
		}
		if fields != "" {
			p.Line("%s", fields)
		}
		if len(m.Overridden) > 0 {
			p.Line("set by an operator: %s (to undo: berth machines set %s --reset %s)",
				strings.Join(m.Overridden, ", "), m.Name, strings.Join(m.Overridden, ","))
		}
		for _, use := range m.Freed {
			p.Line("freed by an operator, though still reported: %s (to undo: berth machines set %s --reset in-use)", use.Words(), m.Name)
		}
	}
}

// describeFields writes a machine as compact YAML whose sizes have units, and gives the line of its name apart.
func (l *lists) describeFields(m inventory.Machine) (name, others string, err error) {
	// These are said in words.
	m.Uses, m.Taken, m.Overridden, m.Freed = nil, "", nil, nil
	m.EditHardware(func(h *inventory.Hardware) {
		const named = 8
		if flags := strings.Fields(string(h.CPUFlags)); l.limit(len(flags), 2*named) < len(flags) {
			h.CPUFlags = inventory.CPUFlags(fmt.Sprintf("%s and %d more", strings.Join(flags[:named], " "), len(flags)-named))
		}
	})
	withUnits := json.MarshalToFunc(func(out *jsontext.Encoder, size inventory.Size) error {
		return out.WriteToken(jsontext.String(size.String()))
	})
	data, err := json.Marshal(&m, json.WithMarshalers(withUnits), json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	var root yaml.Node
	if err == nil {
		// YAML refuses some control characters that JSON leaves as they are.
		err = yaml.Unmarshal([]byte(command.Plain(string(data))), &root)
	}
	var text strings.Builder
	if err == nil {
		compact(&root)
		encoder := yaml.NewEncoder(&text)
		encoder.SetIndent(2)
		err = errors.Join(encoder.Encode(&root), encoder.Close())
	}
	name, others, _ = strings.Cut(strings.TrimSuffix(text.String(), "\n"), "\n")
	usable := ApproximateSize(inventory.Size(m.MemUsableKiB / 1024))
	others = strings.Replace(others, fmt.Sprint("mem-usable-kib: ", m.MemUsableKiB), "mem-usable: "+usable, 1)
	return name, others, err
}

// compact gives one line to a list of words, and to each item of any other list.
func compact(node *yaml.Node) {
	node.Style = 0
	for _, child := range node.Content {
		compact(child)
		switch {
		case node.Kind != yaml.SequenceNode:
		case child.Kind == yaml.ScalarNode:
			node.Style = yaml.FlowStyle
		default:
			child.Style = yaml.FlowStyle
		}
	}
}
