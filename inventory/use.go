package inventory

import (
	"cmp"
	"slices"
	"strings"
)

// Use is something other than a model that has a machine.
type Use struct {
	Kind UseKind `json:"kind" check:"name"`
	// Model is Juju's model for UseJuju and UseImported, and berth's for UseHandedOver and UseAbandoned.
	Model string `json:"model,omitzero" check:"note"`
	// Host is the machine's number in Juju, for UseJuju.
	Host string `json:"host,omitzero" check:"name"`
	// Text is the use in words. It tells one use from another only where there is no Model.
	Text string `json:"text,omitzero" check:"note"`
	// Accepted is set if the operator knew of the use, and reserved the machine all the same.
	Accepted bool `json:"accepted,omitzero" check:"none"`
}

// UseKind says how berth knows of a use.
type UseKind string

// The kinds.
const (
	UseJuju       UseKind = "juju"        // a status of Juju lists the machine
	UseDetected   UseKind = "detected"    // its own agent or probe found a Juju agent on it
	UseDeclared   UseKind = "declared"    // a fleet file or its source says so
	UseOperator   UseKind = "operator"    // machines set --in-use
	UseImported   UseKind = "imported"    // an import found it in Juju
	UseHandedOver UseKind = "handed-over" // an export gave it to Juju
	UseAbandoned  UseKind = "abandoned"   // a model left it in its source
	UseLXDMember  UseKind = "lxd-member"  // it is a member of an LXD source
)

// Words is the use's text or, for one that has none, its kind and model.
func (u Use) Words() string {
	return cmp.Or(u.Text, strings.TrimSpace(string(u.Kind)+" "+u.Model))
}

func (u Use) same(other Use) bool {
	return u.Kind == other.Kind && u.Model == other.Model && u.Host == other.Host && (u.Model != "" || u.Text == other.Text)
}

func (u Use) among(uses []Use) bool { return slices.ContainsFunc(uses, u.same) }

// joinUses lists each use of two lists once, and changes neither.
func joinUses(uses, more []Use) []Use {
	uses = slices.Clip(uses)
	for _, use := range more {
		if !use.among(uses) {
			uses = append(uses, use)
		}
	}
	return uses
}

func unaccepted(uses []Use) (plain []Use) {
	for _, u := range uses {
		u.Accepted = false
		plain = append(plain, u)
	}
	return plain
}

// HasOtherUser reports whether something outside berth's models runs on the machine, other than an LXD that is a source.
func (m *Machine) HasOtherUser() bool {
	isUsed := slices.ContainsFunc(m.Uses, func(use Use) bool { return use.Kind != UseLXDMember })
	return m.Model == "" && (isUsed || m.Allocation != nil)
}

// markWords start the text of a use that berth records itself.
var markWords = map[UseKind]string{
	UseImported:   "in Juju model ",
	UseHandedOver: "handed over to Juju from model ",
	UseAbandoned:  "abandoned by model ",
}

// reportedUses lists the uses in one report. InUse decides whether there are any, so that a person can edit just that.
func (m *Machine) reportedUses() []Use {
	switch {
	case m.InUse == "":
		return nil
	case len(m.Uses) > 0:
		return m.Uses
	case m.measured():
		return []Use{{Kind: UseDetected, Text: m.InUse}}
	}
	return []Use{{Kind: UseDeclared, Text: m.InUse}}
}

// Allocation is who has a machine in its source.
type Allocation struct {
	// User is empty if the source hides the machine, as MAAS does another user's.
	User string `json:"user,omitzero" check:"name"`
	// SameUser is set if that is the user of berth's own key.
	SameUser bool `json:"same-user,omitzero" check:"none"`
	// Workload is the deploy tool's own mark on the machine, if it has left one.
	Workload string `json:"workload,omitzero" check:"name"`
}

// Custody is whether a source has a machine down as its model's. It has a meaning only
// once berth has taken the machine there, or handed it to a deploy tool.
type Custody string

// The custodies.
const (
	CustodyModel     Custody = "model"     // berth's mark is on it, or the deploy tool has taken it as planned
	CustodyReleased  Custody = "released"  // it is back with the source
	CustodyTaken     Custody = "taken"     // someone else has it
	CustodyUnproven  Custody = "unproven"  // another user has it since a hand-over, and nothing shows yet that this is the deploy tool
	CustodyPreempted Custody = "preempted" // someone else has it since a hand-over, before the deploy tool has come for it
	CustodyUnseen    Custody = "unseen"    // it was the model's, and the source now hides it from berth's key
)
