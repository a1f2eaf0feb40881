package provider

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/constraints"
)

// Refusal is the error for a request that no placement can meet. It is data:
// at least one of its lists says why.
type Refusal struct {
	Clashes   []Clash    `json:"clashes,omitempty"`
	Unfit     []Unfit    `json:"unfit,omitempty"`
	Shortages []Shortage `json:"shortages,omitempty"`
	Conflict  *Conflict  `json:"conflict,omitzero"`
	Notices   []string   `json:"notices,omitempty"`

	// EmptyFleet is set if there are no machines at all. The shortages are then a list of what to buy.
	EmptyFleet bool      `json:"empty-fleet,omitzero"`
	Absent     []Absence `json:"absent,omitempty"`
	// Suggestions are alternatives.
	Suggestions []Suggestion `json:"suggestions,omitempty"`
}

// Clash is a host that no machine could fill, since what is asked of it cannot all hold.
type Clash struct {
	// Model is set where a call is about several.
	Model string   `json:"model,omitzero"`
	Hosts []string `json:"hosts"`
	Asks  []Ask    `json:"asks"`
}

// Ask is a requirement and who made it.
type Ask struct {
	Constraint string `json:"constraint"`
	By         string `json:"by"`
}

// TheFleet is the By of an Ask that states what there is, not what is wanted.
const TheFleet = "the fleet"

// Unfit is a mapped or existing host whose machine cannot take what is asked of it.
type Unfit struct {
	// Model is set where a call is about several.
	Model string `json:"model,omitzero"`
	Host  string `json:"host"`
	NearMiss
}

// Shortage is a set of hosts that compete for too few machines.
type Shortage struct {
	// Model is set where a call is about several.
	Model string `json:"model,omitzero"`
	// Zones are where they compete. Empty means the whole fleet.
	Zones []string `json:"zones,omitempty"`
	// Domains narrow that down, if policies on other kinds of domain keep the hosts in only some.
	Domains []inventory.Domain `json:"domains,omitempty"`
	// Missing is how many more machines they need there.
	Missing int `json:"missing"`
	// Machines is how many free machines there fit any of them.
	Machines int      `json:"machines"`
	Demands  []Demand `json:"demands"`
	// Policies are what keeps them from going elsewhere.
	Policies []Policy `json:"policies,omitempty"`
	// Remedies are additions that together would end this shortage.
	Remedies []Remedy `json:"remedies"`
}

// Demand is a set of hosts that ask the same of a machine.
type Demand struct {
	Constraints string   `json:"constraints"`
	Hosts       []string `json:"hosts"`
	Units       []string `json:"units"`
}

// Remedy is some machines that the fleet lacks, and why those that it has will not do.
type Remedy struct {
	Count       int    `json:"count"`
	Constraints string `json:"constraints"`
	// Zone is where to add them. Empty means any zone.
	Zone string `json:"zone,omitzero"`
	// Domains are the other domains that they must be in.
	Domains []inventory.Domain `json:"domains,omitempty"`
	// Room is set if Count is a number of instances that there is no room for, and not of whole machines.
	Room bool `json:"room,omitzero"`
	// UpperBound is set if the refusal's remedies are enough, but were not shown to be the fewest that would do.
	UpperBound bool       `json:"upper-bound,omitzero"`
	RuledOut   []RuledOut `json:"ruled-out,omitempty"`
	Nearest    []NearMiss `json:"nearest,omitempty"`
}

// RuledOut counts the machines that fail one constraint.
type RuledOut struct {
	Constraint string `json:"constraint"`
	Machines   int    `json:"machines"`
	// Unknown is how many of those have no known value for it.
	Unknown int `json:"unknown,omitzero"`
}

// NearMiss is a machine and everything that it fails.
type NearMiss struct {
	Machine string `json:"machine"`
	Misses  []Miss `json:"misses"`
}

// Values of Miss.Constraint that are not constraints in a request.
const (
	Reporting = "reporting" // the machine's agent has stopped reporting
	Up        = "up"        // the machine is down for another reason
	Ours      = "ours"      // someone else has taken the machine
	Free      = "free"      // the machine is not free
	Room      = "room"      // the machine has too little room for instances
	Allowed   = "allowed"   // the machine's LXD would refuse an instance
)

// Miss is one way in which a machine falls short.
type Miss struct {
	Constraint string `json:"constraint"`
	// Has is what the machine has instead or, for Free, why it is not.
	Has     string `json:"has,omitzero"`
	Unknown bool   `json:"unknown,omitzero"`
}

// Conflict is a set of policies that cannot hold together. It is as small as a bounded search could make it.
type Conflict struct {
	// Model is set where a call is about several.
	Model    string   `json:"model,omitzero"`
	Policies []Policy `json:"policies"`
	// Pinned are the hosts of those applications that are not free to be in any of their zones.
	Pinned []Pin `json:"pinned,omitempty"`
	// NeedsMachines is set if the conflict was shown only for this fleet's machines, so that more might end it.
	NeedsMachines bool `json:"needs-machines,omitzero"`
	// Pruning is set if the policies hold now, and no choice of the units to release keeps them. Their Units are those that would stay.
	Pruning bool `json:"pruning,omitzero"`
}

// Pin is a host that can only be in some zones.
type Pin struct {
	Host  string   `json:"host"`
	Zones []string `json:"zones"`
}

// Is makes a Refusal match ErrNoPlacement.
func (r *Refusal) Is(target error) bool { return target == ErrNoPlacement }

// Error gives the first reason in one line, for logs.
func (r *Refusal) Error() string {
	var reason string
	switch {
	case len(r.Clashes) > 0:
		reason = fmt.Sprintf("what is asked of host %s clashes", r.Clashes[0].Hosts[0])
	case len(r.Unfit) > 0:
		reason = fmt.Sprintf("machine %s does not fit host %s", r.Unfit[0].Machine, r.Unfit[0].Host)
	case len(r.Shortages) > 0:
		reason = r.Shortages[0].Remedies[0].String()
	case r.Conflict != nil:
		reason = "policies cannot hold: " + strings.Trim(fmt.Sprint(r.Conflict.Policies), "[]")
	}
	return ErrNoPlacement.Error() + ": " + reason
}

// Where names the place that is short, such as "az1", "rack r2 of az1" or "az1 on power feed-a".
func (r Remedy) Where() string {
	var parts []string
	if r.Zone != "" && (len(r.Domains) == 0 || r.Domains[0].Kind != inventory.KindRack && r.Domains[0].Kind != inventory.KindMachine) {
		parts = append(parts, r.Zone)
	}
	for _, domain := range r.Domains {
		parts = append(parts, domain.String())
	}
	return cmp.Or(strings.Join(parts, " on "), TheFleet)
}

func (r Remedy) String() string {
	count, machines := strconv.Itoa(r.Count), "machines"
	if r.UpperBound {
		count = "up to " + count
	}
	if r.Count == 1 {
		machines = "machine"
	}
	text := fmt.Sprintf("%s is %s %s short", r.Where(), count, machines)
	if r.Room {
		text = fmt.Sprintf("%s lacks room for %s %s", r.Where(), count, strings.Replace(machines, "machine", "instance", 1))
	}
	if r.Constraints != "" {
		text += " of " + r.Constraints
	}
	return text
}

// String completes a sentence that starts with the machine's name.
func (m Miss) String() string {
	key, _, _ := strings.Cut(m.Constraint, "=")
	switch {
	case m.Constraint == Reporting:
		return "is " + m.Has
	case m.Constraint == Up:
		return "is down (" + m.Has + ")"
	case m.Constraint == Ours:
		return "is taken (" + m.Has + ")"
	case m.Constraint == Free:
		return "is not free (" + m.Has + ")"
	case m.Constraint == Allowed:
		return "would refuse it (" + m.Has + ")"
	case m.Constraint == Room:
		return "has room for " + m.Has + " in all"
	case m.Unknown:
		return "has unknown " + string(constraints.Key(key).Subject()) + ", against " + m.Constraint
	case m.Has == "":
		return m.hasNone()
	}
	return "has " + m.Has + ", against " + m.Constraint
}

// hasNone is for a machine that has nothing of what a constraint is about.
func (m Miss) hasNone() string {
	key, _, _ := strings.Cut(m.Constraint, "=")
	// Where a machine has none, any number is too many, and the constraint adds nothing.
	switch constraints.Key(key) {
	case "spare-disks", constraints.Disks:
		return "has no spare disk"
	case constraints.GPUs:
		return "has no GPU"
	case constraints.SRIOV:
		return "has no SR-IOV"
	case constraints.HugePages:
		return "has no huge pages"
	case constraints.Tags, constraints.Spaces, constraints.Features:
		return "lacks " + m.Constraint
	}
	return "has no " + key + ", against " + m.Constraint
}
