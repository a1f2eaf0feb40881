package provider

import "github.com/berth-project/berth/inventory"

// Verdict is what Status finds of a whole model. The hosts, containers and units that it names carry the reasons.
type Verdict struct {
	// OK is set if no report shows anything down, taken or unfit, and every hard policy is met. Evidence says how good the reports are.
	OK bool `json:"ok"`
	// Down, Taken and Unfit hold the ids of hosts. Down also holds containers that are down on a host that is not.
	Down  []string `json:"down,omitempty"`
	Taken []string `json:"taken,omitempty"`
	Unfit []string `json:"unfit,omitempty"`
	// Degraded lists the applications that have lost units, worst first.
	Degraded []Degraded `json:"degraded,omitempty"`
	// Unmet names the applications whose units do not lie as a hard policy asks, be it on zones or one in Plan.Unmet.
	Unmet    []string   `json:"unmet,omitempty"`
	Evidence []Evidence `json:"evidence,omitempty"`
	// Unknown lists the kinds of domain for which there may be more risks than the plan has.
	Unknown []UnknownDomains `json:"unknown-domains,omitempty"`
	// NoSpare has the hosts that could not be replaced now. That has no bearing on OK.
	NoSpare []MissingSpare `json:"no-spare,omitempty"`
	// Awaited names the units that have left a dead machine, and are not known to run on its replacement yet.
	// OK and the risks are those of the model once they do.
	Awaited []string `json:"awaited,omitempty"`
}

// UnknownDomains names the hosts that carry units which are up, and whose domain of one kind is unknown.
type UnknownDomains struct {
	Kind  inventory.DomainKind `json:"kind"`
	Hosts []string             `json:"hosts"`
}

// Unreadable lists the evidence that berth could not bring up to date. While there is any, OK only says what was last known.
func (v *Verdict) Unreadable() []Evidence {
	var list []Evidence
	for _, e := range v.Evidence {
		if e.Failure != "" {
			list = append(list, e)
		}
	}
	return list
}

// AllClear reports whether nothing is wrong, no lost unit awaits its replacement, and berth could read all its evidence.
func (v *Verdict) AllClear() bool {
	return v.OK && len(v.Awaited) == 0 && len(v.Unreadable()) == 0
}

// Degraded is an application that has lost units.
type Degraded struct {
	Application string   `json:"application"`
	Units       int      `json:"units"`
	Down        []string `json:"down"`
	// Loses is what it has lost already. It is empty while a majority is up.
	Loses Loss `json:"loses,omitzero"`
}

// Evidence says how old one source's knowledge of a model's hosts is.
type Evidence struct {
	// Source is a source's name, agent, juju, or manual for hosts that are known only from a file.
	Source string `json:"source"`
	Hosts  int    `json:"hosts"`
	// Hidden counts those of the hosts whose machines the source does not show to berth's key, so that it would not see them fail.
	Hidden int `json:"hidden,omitzero"`
	// Read is when it was last read, imported or, for agents, heard by a server. It is zero if that is not known.
	Read Time `json:"read,omitzero"`
	// Failure says why it cannot be read now, if that is known.
	Failure string `json:"failure,omitzero"`
}
