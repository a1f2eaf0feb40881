package juju

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/inventory"
)

// Source is the source of machines that berth knows only from Juju's status.
const Source = inventory.JujuSource

// defaultSpace holds every subnet that nobody gave a space.
const defaultSpace = "alpha"

// Provisioned reports whether Juju knows which computer the machine is.
func (m *StatusMachine) Provisioned() bool { return m.name() != "" }

func (m *StatusMachine) name() string {
	return cmp.Or(m.DisplayName, inventory.ManualHost(m.InstanceID), m.Hostname, m.instanceID())
}

func (m *StatusMachine) whyNoInstance() string {
	return cmp.Or(m.Error, m.Instance.Message, m.Instance.Current, m.Agent.Current, "unknown")
}

// instanceID leaves out the ids that many machines share. A manual controller's is a bare manual:.
func (m *StatusMachine) instanceID() string {
	if m.InstanceID == "pending" || m.InstanceID == "manual:" {
		return ""
	}
	return m.InstanceID
}

// Inventory gives the provisioned top-level machines, each marked as in use, and
// where each one is in the file. The notices name what was left out.
func (s *Status) Inventory() (machines []inventory.Machine, at []document.Position, notices []string) {
	units := s.UnitsByHost()
	for i := range s.Machines {
		m := &s.Machines[i]
		if !m.Provisioned() {
			notices = append(notices, fmt.Sprintf("Juju's machine %.20q is left out, as it has no instance: %.200q", m.ID, m.whyNoInstance()))
			continue
		}
		machine, doubts := m.Inventory()
		machine.InUse = s.describeUse(m.ID, units[m.ID])
		machines, at, notices = append(machines, machine), append(at, m.At), append(notices, doubts...)
	}
	return machines, at, notices
}

// UnitsByHost names the principal units on each top-level machine, those in its containers too.
func (s *Status) UnitsByHost() map[string][]string {
	units := map[string][]string{}
	for _, app := range s.Applications {
		for _, unit := range app.Units {
			if host, _, _ := strings.Cut(unit.Machine, "/"); host != "" {
				units[host] = append(units[host], unit.Name)
			}
		}
	}
	return units
}

func (s *Status) describeUse(id string, units []string) string {
	const mostNamed = 3
	carries := "a Juju agent"
	if len(units) > 0 {
		carries = strings.Join(units[:min(len(units), mostNamed)], ", ")
	}
	if len(units) > mostNamed {
		carries += fmt.Sprintf(" and %d more", len(units)-mostNamed)
	}
	return fmt.Sprintf("machine %s of Juju model %s, with %s", id, s.Model.Name, carries)
}

// Inventory gives a provisioned machine in berth's terms, all but InUse, which
// takes the whole status. The notices name what it had to leave unknown.
func (m *StatusMachine) Inventory() (machine inventory.Machine, notices []string) {
	machine = inventory.Machine{
		Name:       m.name(),
		Spaces:     slices.DeleteFunc(slices.Clone(m.Spaces), func(space string) bool { return space == defaultSpace }),
		Address:    cmp.Or(inventory.ManualHost(m.InstanceID), m.DNSName),
		Source:     Source,
		InstanceID: m.instanceID(),
	}
	if machine.Address == "" && len(m.IPAddresses) > 0 {
		machine.Address = m.IPAddresses[0]
	}
	if m.Agent.Current != "started" {
		machine.Unavailable = "Juju status " + cmp.Or(m.Agent.Current, "unknown")
	}
	doubt := func(what string, err error) {
		if err != nil {
			notices = append(notices, fmt.Sprintf("machine %q: %.20s is left unknown: %v", machine.Name, what, err))
		}
	}
	if m.Base != "" {
		var err error
		machine.Base, err = inventory.ParseBase(m.Base)
		doubt("base", err)
	}
	for word := range strings.FieldsSeq(m.Hardware) {
		if key, value, _ := strings.Cut(word, "="); value != "" {
			doubt(key, setHardware(&machine, key, value))
		}
	}
	return machine, notices
}

// setHardware reads one word of a hardware string. Juju's 0 means uncapped, which is unknown to berth.
func setHardware(m *inventory.Machine, key, value string) (err error) {
	switch key {
	case "arch":
		m.Arch, err = inventory.ParseArch(value)
	case "cores", "cpu-cores":
		if m.Cores, err = strconv.Atoi(value); err != nil {
			m.Cores, err = 0, fmt.Errorf("%.40q is not a whole number", value)
		}
	case "mem":
		m.Mem, err = inventory.ParseSize(value)
	case "root-disk":
		m.RootDisk, err = inventory.ParseSize(value)
	case "tags":
		m.Tags = strings.FieldsFunc(value, func(r rune) bool { return r == ',' })
	case "availability-zone":
		m.Zone = value
	case "virt-type":
		m.Platform = virtTypes[value]
	}
	return err
}

var virtTypes = map[string]inventory.Platform{"container": inventory.Container, "virtual-machine": inventory.VM}
