package inventory

import "cmp"

// Outage is the kind of reason why a machine is down.
type Outage string

// The outages.
const (
	AgentSilent Outage = "agent-silent"
	AgentLeft   Outage = "agent-left"
	JujuDown    Outage = "juju-down"   // Juju has lost its agent there
	Broken      Outage = "broken"      // its source has it out of service, as MAAS's Broken or Rescue mode
	Missing     Outage = "missing"     // its source no longer has it
	Stopped     Outage = "stopped"     // an instance that does not run
	Unreachable Outage = "unreachable" // an LXD member that does not answer, or a guest of a machine that is down
	Declared    Outage = "declared"    // a fleet file calls it unavailable
)

// outageWords are for a report that has none of its own in Unavailable.
var outageWords = map[Outage]string{
	AgentSilent: "stale: its agent is silent",
	AgentLeft:   "stale: its agent has left",
	JujuDown:    "Juju status down",
	Missing:     "its source no longer has it",
}

// Stale reports whether the machine's agent is no longer heard.
func (m *Machine) Stale() bool { return m.Outage == AgentSilent || m.Outage == AgentLeft }

// Down says why the machine is down, or is empty if no report says that it is. Cordoned is not down.
func (m *Machine) Down() string {
	outage := m.outage()
	if outage == "" {
		return ""
	}
	return cmp.Or(m.Unavailable, outageWords[outage], string(outage))
}

// outage also counts a manual machine's Unavailable. From any other source, that may only mean that it is busy.
func (m *Machine) outage() Outage {
	if m.Outage == "" && m.Unavailable != "" && m.SourceName() == ManualSource {
		return Declared
	}
	return m.Outage
}
