package juju

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/layout/jujumodel"
)

// Source is the source of machines that berth knows only from Juju's status.
const Source = inventory.JujuSource

// Provisioned reports whether Juju knows which computer the machine is.
func (m *StatusMachine) Provisioned() bool { return m.name() != "" }

func (m *StatusMachine) name() string {
	return cmp.Or(m.DisplayName, inventory.ManualHost(m.InstanceID), m.Hostname, m.instanceID())
}

func (m *StatusMachine) whyNoInstance() string {
	return cmp.Or(m.Error, m.Instance.Message, m.Instance.Current, m.Agent.Current, "unknown")
}

// downStatus is the status by which Juju shows a machine or container to be down, or empty.
//
// Juju calls an agent down when it has no connection, but never one that is pending or stopped.
// So a machine that failed to deploy shows only in its instance's status, which says nothing once the agent runs.
func (m *StatusMachine) downStatus() string {
	switch agent := m.Agent.Current; {
	case agent == "down", agent == "lost", agent == "stopped":
		return agent
	case agent != "started" && m.Instance.Current == "provisioning error":
		return m.Instance.Current
	}
	return ""
}

// lost reports whether Juju has no connection to the unit's agent. One that is in error or has failed still answers.
func (u *StatusUnit) lost() bool { return u.Agent.Current == "lost" }

// instanceID returns "" for the placeholders that many machines share: "pending", and a manual controller's "manual:".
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
		machine, unknowns := m.Inventory()
		s.markInUse(&machine, m.ID, units[m.ID])
		machines = append(machines, machine)
		at = append(at, m.At)
		notices = append(notices, unknowns...)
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

func (s *Status) markInUse(machine *inventory.Machine, id string, units []string) {
	const maxListed = 3
	contents := cmp.Or(spelling.Some(units, maxListed, maxListed), "a Juju agent")
	machine.InUse = fmt.Sprintf("machine %s of Juju model %s, with %s", id, s.Model.Name, contents)
	machine.Uses = []inventory.Use{{Kind: inventory.UseJuju, Model: s.Model.Name, Host: id, Text: machine.InUse}}
}

// Inventory converts a provisioned machine, except for InUse, which needs
// the whole status. The notices name the fields that could not be parsed.
func (m *StatusMachine) Inventory() (machine inventory.Machine, notices []string) {
	machine = inventory.Machine{
		Name:       m.name(),
		Spaces:     slices.DeleteFunc(slices.Clone(m.Spaces), func(space string) bool { return space == jujumodel.DefaultSpace }),
		Address:    cmp.Or(inventory.ManualHost(m.InstanceID), m.DNSName),
		Source:     Source,
		InstanceID: m.instanceID(),
	}
	if machine.Address == "" && len(m.IPAddresses) > 0 {
		machine.Address = m.IPAddresses[0]
	}
	if down := m.downStatus(); down != "" {
		machine.Outage, machine.Unavailable = inventory.JujuDown, "Juju status "+down
	} else if m.Agent.Current != "started" {
		machine.Unavailable = "Juju status " + cmp.Or(m.Agent.Current, "unknown")
	}
	noticeUnknown := func(what string, err error) {
		if err != nil {
			notices = append(notices, fmt.Sprintf("machine %q: %.20s is left unknown: %v", machine.Name, what, err))
		}
	}
	if m.Base != "" {
		var err error
		machine.Base, err = inventory.ParseBase(m.Base)
		noticeUnknown("base", err)
	}
	for word := range strings.FieldsSeq(m.Hardware) {
		if key, value, _ := strings.Cut(word, "="); value != "" {
			noticeUnknown(key, setHardware(&machine, key, value))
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
			m.Cores = 0
			err = fmt.Errorf("%.40q is not a whole number", value)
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
