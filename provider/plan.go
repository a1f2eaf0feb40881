package provider

import "github.com/berth-project/berth/inventory"

// Plan is a whole model as a call leaves it, or would leave it.
type Plan struct {
	Model
	// Changes is what the call did or would do. It is empty on a repeat.
	Changes []Change `json:"changes"`

	// Arch is the architecture taken for the new hosts that asked for none.
	Arch    inventory.Arch `json:"arch,omitzero"`
	Spreads []ZoneSpread   `json:"spread,omitempty"`
	// DomainSpreads has an entry for each application and each other kind of domain that the hosts are in, or that it has a spread for.
	DomainSpreads []DomainSpread `json:"domain-spread,omitempty"`
	// Unmet lists the hard policies that the units break, other than those on zones, which Spreads shows.
	Unmet   []Policy `json:"unmet,omitempty"`
	Notices []string `json:"notices,omitempty"`

	// Verdict, Risks and Problems are filled in by Status and Import, and Differences by Diff.
	Verdict *Verdict `json:"verdict,omitzero"`
	Risks   []Risk   `json:"risks,omitempty"`
	// DomainRisks are those of domains other than zones, so that each of Risks has a Zone or a Host.
	DomainRisks []Risk       `json:"domain-risks,omitempty"`
	Problems    []Problem    `json:"problems,omitempty"`
	Differences []Difference `json:"differences,omitempty"`

	// Basis is what Commit checks that the plan still rests on.
	Basis Basis `json:"basis,omitzero"`
	// Intent is what Commit is to do besides storing the model. Changes only describe: Commit does not read them.
	Intent Intent `json:"intent,omitzero"`
	// Runbook is the request's, if the model does not have it yet. It may hold secrets.
	Runbook *Runbook `json:"runbook,omitzero"`
	// Redacted is set in a reader's copy, which lacks the options and all else that may be secret. Nothing can be deployed from it.
	Redacted bool `json:"redacted,omitzero"`
}

// Intent is the part of a release that the model after it cannot show.
type Intent struct {
	RemoveModel bool `json:"remove-model,omitzero"`
	// Release names the machines to give back to their sources, and Abandon those to leave there as they are.
	Release []string `json:"release,omitempty"`
	Abandon []string `json:"abandon,omitempty"`
	// Erase is how to erase the machines that are given back.
	Erase Erase `json:"erase,omitzero"`
	// SkipTeardown is as in a ReleaseRequest. A client may set it on any plan that removes something.
	SkipTeardown bool `json:"skip-teardown,omitzero"`
}

// Basis is what a plan was made from.
type Basis struct {
	// Revision is that of the stored model, or 0 if there was none.
	Revision int64 `json:"revision,omitzero"`
	// Freed lists the chosen machines that something else uses, and that the operator gave up.
	Freed []string `json:"freed,omitempty"`
}

// Action is the kind of a change.
type Action string

// The actions.
const (
	AddHost           Action = "add-host"
	AddContainer      Action = "add-container"
	AddUnit           Action = "add-unit"
	AddApplication    Action = "add-application"
	AddRelation       Action = "add-relation"
	ChangeHost        Action = "change-host"
	ChangeContainer   Action = "change-container"
	ChangeApplication Action = "change-application"
	ChangeModel       Action = "change-model"
	MoveHost          Action = "move-host"
	RemoveHost        Action = "remove-host"
	RemoveContainer   Action = "remove-container"
	RemoveUnit        Action = "remove-unit"
	RemoveModel       Action = "remove-model"
	AddMachine        Action = "add-machine"
	ChangeMachine     Action = "change-machine"
	CordonMachine     Action = "cordon-machine"
	RemoveMachine     Action = "remove-machine"
)

// Change is one step from what was to what is.
type Change struct {
	Action Action `json:"action"`
	// Name is that of the host, container, unit, application, model or machine.
	Name    string `json:"name"`
	Machine string `json:"machine,omitzero"`
	// Detail says what changed, where the action leaves that open. It holds no option's value.
	Detail string `json:"detail,omitzero"`
}

// ZoneSpread is how an application's units lie over its zones.
type ZoneSpread struct {
	Application string `json:"application"`
	Spread      Spread `json:"zone-spread"`
	Multiple    int    `json:"zone-multiple,omitzero"`
	// Zones are the application's zones, with or without units.
	Zones []ZoneCount `json:"zones"`
	// Outside counts its units in other zones.
	Outside []ZoneCount `json:"outside,omitempty"`
	// Uneven is why the units fall short of the policy; empty if they do not.
	Uneven Cause `json:"uneven,omitzero"`
	// Short names the zones that have too few units.
	Short []string `json:"short,omitempty"`
}

// ZoneCount is a number of units in a zone.
type ZoneCount struct {
	Zone string `json:"zone"`
	// Units are those that are up, or not yet started, and Down those that are lost.
	Units int `json:"units"`
	Down  int `json:"down,omitzero"`
}

// DomainSpread is how an application's units lie over the domains of one kind other than zone.
type DomainSpread struct {
	Application string               `json:"application"`
	Kind        inventory.DomainKind `json:"kind"`
	Spread      Spread               `json:"spread"`
	// Domains are those that have any of its units. A last one with no name counts the units whose domain is unknown.
	Domains []DomainCount `json:"domains"`
}

// DomainCount is a number of units in a domain. Its Zone is set for a rack.
type DomainCount struct {
	Name string `json:"name"`
	Zone string `json:"zone,omitzero"`
	// Units and Down are as in ZoneCount.
	Units int `json:"units"`
	Down  int `json:"down,omitzero"`
}

// Cause is why an application is less even than its policy asks.
type Cause string

// The causes.
const (
	CauseMachines Cause = "too-few-machines" // the short zones have no more free machines that fit
	CauseHosts    Cause = "pinned-hosts"     // its units share hosts, or are on hosts tied to a zone
	CausePolicies Cause = "other-policies"   // it shares hosts with applications that pull the other way
	CauseMultiple Cause = "zone-multiple"    // its own multiple allows nothing more even
	CauseExisting Cause = "existing-units"   // units are never moved
	CauseLimit    Cause = "search-limit"     // a more even plan may exist
)

// Risk is a single failure that would take down an application or its majority. An application that
// has lost its majority already always has one; Lost equals Down if the failure adds nothing.
type Risk struct {
	Application string `json:"application"`
	// One of Zone, Host and Domain is what fails.
	Zone   string           `json:"zone,omitzero"`
	Host   string           `json:"host,omitzero"`
	Domain inventory.Domain `json:"domain,omitzero"`
	Loses  Loss             `json:"loses"`
	// Lost counts the units that are Down already, and those that the failure would add. The verdict names the former.
	Lost  int `json:"lost"`
	Units int `json:"units"`
	Down  int `json:"down,omitzero"`
}

// Loss is how much of an application a failure takes.
type Loss string

// The losses.
const (
	LossAll      Loss = "all"
	LossMajority Loss = "majority" // half or more, so those left are no majority
	// LossAllowance is more than the application's allowance. Status judges by it, in place of the majority, one that has max-unavailable.
	LossAllowance Loss = "allowance"
)

// Problem is something wrong with a host's machine since it was reserved.
type Problem struct {
	Host    string `json:"host"`
	Machine string `json:"machine"`
	Miss
}

// Difference is a way in which a model differs from a request, and that reserving would leave.
type Difference struct {
	Application string `json:"application"`
	Detail      string `json:"detail"`
}
