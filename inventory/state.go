package inventory

import "strings"

// Free reports whether a plan may take the machine whole.
func (m *Machine) Free() bool { return m.Usable() && m.Model == "" && m.InUse == "" }

// Usable reports whether the machine is Free once no model holds it and nothing else uses it.
func (m *Machine) Usable() bool {
	return !m.Cordoned && m.Unavailable == "" && m.Outage == "" && m.Capacity == nil
}

// WhyNotFree lists all that keeps a plan from taking a reconciled machine whole. It is empty just if the machine is Free.
func (m *Machine) WhyNotFree() (reasons []string) {
	if m.Model != "" {
		reasons = append(reasons, "held by model "+m.Model)
		if m.Taken != "" {
			reasons = append(reasons, "taken: "+m.Taken)
		} else if m.Custody == CustodyReleased {
			reasons = append(reasons, "released in source "+m.Source)
		}
	}
	if m.Migration != nil {
		reasons = append(reasons, "moving to "+m.Migration.To)
	}
	if m.Cordoned && m.CordonReason != "" {
		reasons = append(reasons, "cordoned: "+m.CordonReason)
	} else if m.Cordoned {
		reasons = append(reasons, "cordoned")
	}
	switch down := m.Down(); {
	case m.Stale():
		reasons = append(reasons, down) // which starts with "stale: "
	case down != "":
		reasons = append(reasons, "down: "+down)
	case m.Unavailable != "":
		reasons = append(reasons, m.Unavailable)
	}
	var uses []string
	for _, use := range m.reportedUses() {
		if m.Model == "" || !strings.HasSuffix(m.Taken, use.Words()) {
			uses = append(uses, use.Words())
		}
	}
	if len(uses) > 0 {
		reasons = append(reasons, "in use: "+strings.Join(uses, "; "))
	}
	if m.Capacity != nil && len(reasons) == 0 {
		reasons = append(reasons, "it runs the instances of source "+m.SourceName())
	}
	return reasons
}
