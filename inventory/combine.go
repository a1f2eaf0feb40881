package inventory

import (
	"reflect"
	"slices"
	"strings"
)

// The sources that only tell of machines, besides ManualSource. Any other also controls them, through an API.
const (
	// AgentSource marks what a machine's own agent reports.
	AgentSource = "agent"
	// ProbeSource marks what the probe found on a machine that has no agent. No source with an API can have this name.
	ProbeSource = "agent probe"
	// JujuSource marks what Juju's status says.
	JujuSource = "juju"
)

// Controls reports whether a source, by its name, has an API that gives out its machines.
func Controls(source string) bool {
	return !slices.Contains([]string{"", ManualSource, AgentSource, ProbeSource, JujuSource}, source)
}

// Controlled reports whether the machine's source has an API that gives it out.
func (m *Machine) Controlled() bool { return Controls(m.Source) }

// ManualHost gives the HOST of an instance id that reads manual:HOST, as Juju's for an enlisted machine does.
func ManualHost(instanceID string) string {
	host, found := strings.CutPrefix(instanceID, "manual:")
	if !found {
		return ""
	}
	return host
}

// sourcePriority orders reports, lowest first: what was measured on the machine leads, and Juju, which knows least, is last.
func sourcePriority(m *Machine) int {
	switch m.SourceName() {
	case AgentSource:
		return 0
	case ProbeSource:
		return 1
	case ManualSource:
		return 2
	case JujuSource:
		return 4
	}
	return 3
}

// Combine makes one machine of what several sources report of it. Each field comes from the first
// report that knows it, by their sources' priority and then in their order, so the machine is in use,
// down or cordoned if any says so. Tags and uses add up, and each kind of domain is a field of its own.
func Combine(reports ...Machine) Machine {
	if len(reports) == 0 {
		return Machine{}
	}
	if len(reports) == 1 {
		return standalone(reports[0])
	}
	reports = slices.Clone(reports)
	// Where MAAS has wiped a machine, its agent went with the system that it told of.
	if slices.ContainsFunc(reports, func(m Machine) bool { return m.wiped() }) {
		reports = slices.DeleteFunc(reports, func(m Machine) bool { return m.Source == AgentSource && m.Stale() })
	}
	slices.SortStableFunc(reports, func(a, b Machine) int { return sourcePriority(&a) - sourcePriority(&b) })
	yieldToOthers(reports)
	machine := standalone(reports[0])
	source := machine.Source
	machine.Tags, machine.Uses = nil, nil
	var tags []string
	var uses []Use
	for i := range reports {
		report := &reports[i]
		machine.Domains = machine.Domains.Over(report.Domains)
		fillUnknown(&machine, report)
		for _, tag := range report.Tags {
			if !slices.Contains(tags, tag) {
				tags = append(tags, tag)
			}
		}
		uses = joinUses(uses, report.reportedUses())
	}
	machine.Source, machine.Tags, machine.Uses = source, tags, uses
	machine.Features = withUnprobedFeatures(machine.Features, reports)
	if at := slices.IndexFunc(reports, func(m Machine) bool { return m.Down() != "" }); at >= 0 {
		machine.Outage, machine.Unavailable = reports[at].outage(), reports[at].Down()
	}
	if at := slices.IndexFunc(reports, func(m Machine) bool { return m.Controlled() }); at >= 0 {
		api := &reports[at]
		machine.Source, machine.InstanceID = api.Source, api.InstanceID
		// MAAS counts disks in decimal GB, and a machine must go on meeting what it was chosen for.
		machine.RootDisk = max(machine.RootDisk, api.RootDisk)
		if api.Disks != nil {
			machine.Disks = api.Disks
		}
	}
	combineHardware(&machine, reports)
	return machine
}

// wiped reports whether a source shows the machine with no system. One that it holds for a model may have a system that
// it cannot name: MAAS forgets the image when it marks a machine fixed.
func (m *Machine) wiped() bool {
	return m.Controlled() && m.Base == "" && m.Member == "" && m.Custody != CustodyModel
}

// withUnprobedFeatures adds to measured features those that only another report can tell of.
func withUnprobedFeatures(features []string, reports []Machine) []string {
	if !reports[0].measured() {
		return features
	}
	for i := range reports {
		features = amend(features, amend(reports[i].Features, nil, probedFeatures), nil)
	}
	return features
}

// measured reports whether a report comes from the machine itself.
func (m *Machine) measured() bool { return m.Source == AgentSource || m.Source == ProbeSource }

// standalone is the machine of which there is just one report.
func standalone(m Machine) Machine {
	m.Uses = m.reportedUses()
	if m.Outage != "" {
		m.Unavailable = m.Down()
	}
	if m.measured() {
		m.Source = ""
	}
	return m
}

// yieldToOthers clears what a machine says of itself but others know better. An agent knows only the address
// by which it reaches the server, which may not be the one to reach it by. A probe adds to a fleet file's entry.
func yieldToOthers(reports []Machine) {
	for i := range reports {
		own := &reports[i]
		if !own.measured() {
			return
		}
		for _, other := range reports[i+1:] {
			if other.Address != "" && other.Source != JujuSource {
				own.Address = ""
			}
			if own.Source != ProbeSource || other.SourceName() != ManualSource {
				continue
			}
			if other.Zone != "" {
				own.Zone = ""
			}
			own.Domains = own.Domains.Without(other.Domains.Kinds()...)
			if other.InstanceID != "" {
				own.InstanceID = ""
			}
		}
	}
}

func fillUnknown(machine, report *Machine) {
	to, from := reflect.ValueOf(machine).Elem(), reflect.ValueOf(report).Elem()
	for i := range to.NumField() {
		if to.Field(i).IsZero() {
			to.Field(i).Set(from.Field(i))
		}
	}
}
