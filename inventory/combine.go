package inventory

import (
	"reflect"
	"slices"
	"strings"
)

// The sources that only tell of machines. Any other also controls them, through an API.
const (
	// AgentSource marks what a machine's own agent reports.
	AgentSource = "agent"
	// JujuSource marks what Juju's status says.
	JujuSource = "juju"
)

// Controlled reports whether the machine's source has an API that gives it out.
func (m *Machine) Controlled() bool {
	return !slices.Contains([]string{ManualSource, AgentSource, JujuSource}, m.SourceName())
}

// StalePrefix starts Unavailable on a machine whose agent is no longer heard.
const StalePrefix = "stale: "

// Stale reports whether the machine's agent is no longer heard.
func (m *Machine) Stale() bool { return strings.HasPrefix(m.Unavailable, StalePrefix) }

// ManualHost gives the HOST of an instance id that reads manual:HOST, as Juju's for an enlisted machine does.
func ManualHost(instanceID string) string {
	host, found := strings.CutPrefix(instanceID, "manual:")
	if !found {
		return ""
	}
	return host
}

// distrust is lowest for the machine's own word, and highest for Juju, which knows least.
func distrust(m *Machine) int {
	if m.Controlled() {
		return 2
	}
	return map[string]int{AgentSource: 0, ManualSource: 1, JujuSource: 3}[m.SourceName()]
}

// Combine makes one machine of what several sources report of it. Each field
// comes from the most trusted report that knows it, or the earliest of equals,
// so the machine is in use, unavailable or cordoned if any says so. Tags add up.
func Combine(reports ...Machine) Machine {
	if len(reports) == 1 && reports[0].Source != AgentSource {
		return reports[0]
	}
	reports = slices.Clone(reports)
	// Where MAAS has wiped a machine, its agent went with the system that it told of.
	if slices.ContainsFunc(reports, func(m Machine) bool { return m.Controlled() && m.Base == "" && m.Member == "" }) {
		reports = slices.DeleteFunc(reports, func(m Machine) bool { return m.Source == AgentSource && m.Stale() })
	}
	slices.SortStableFunc(reports, func(a, b Machine) int { return distrust(&a) - distrust(&b) })
	machine := reports[0]
	if machine.Source == AgentSource {
		machine.Source = ""
		// An agent knows only the address by which it reaches the server, which may not be the one to reach it by.
		if slices.ContainsFunc(reports[1:], func(m Machine) bool { return m.Address != "" && m.Source != JujuSource }) {
			machine.Address, reports[0].Address = "", ""
		}
	}
	source, merged := machine.Source, reflect.ValueOf(&machine).Elem()
	var tags []string
	for _, report := range reports {
		for i, value := 0, reflect.ValueOf(report); i < merged.NumField(); i++ {
			if merged.Field(i).IsZero() {
				merged.Field(i).Set(value.Field(i))
			}
		}
		for _, tag := range report.Tags {
			if !slices.Contains(tags, tag) {
				tags = append(tags, tag)
			}
		}
	}
	machine.Source, machine.Tags = source, tags
	if at := slices.IndexFunc(reports, func(m Machine) bool { return m.Controlled() }); at >= 0 {
		api := reports[at]
		machine.Source, machine.InstanceID = api.Source, api.InstanceID
		// MAAS counts disks in decimal GB, and a machine must go on meeting what it was chosen for.
		machine.RootDisk = max(machine.RootDisk, api.RootDisk)
		if api.Disks != nil {
			machine.Disks = api.Disks
		}
	}
	return machine
}
