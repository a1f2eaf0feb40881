package provider

import (
	"encoding/json/jsontext"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/constraints"
)

// The limits of one model.
const (
	MaxUnits        = 100_000
	MaxHosts        = 100_000
	MaxApplications = 5_000
	MaxBindings     = 1_000 // of one application
)

// Request is a deployment to add to a model, in no particular file format.
// The order of its entries never decides whether a placement is found.
type Request struct {
	Model    string
	Settings SettingsChange

	Applications []ApplicationRequest
	Hosts        []HostSpec // a bundle's machines
	// Base is for the applications and hosts that name none.
	Base inventory.Base
	// Deployer, if set, is that of a model that this request starts, unless Settings names one.
	Deployer Deployer
	// Kubernetes units need no hosts.
	Kubernetes bool
	Relations  []Relation
	Kept       Kept
	// Runbook, unless nil, is stored with the model, for a client to run.
	Runbook *Runbook

	// MapMachines says which model hosts or inventory machines the Hosts are.
	MapMachines MachineMap
	// MapSpaces renames the request's spaces to the fleet's.
	MapSpaces map[string]string
	// Free names machines to treat as free though something else uses them. * and ? match as in a shell.
	Free []string
	// SearchLimit is how many steps the search may take; 0 is the default.
	SearchLimit int64
	// Revision, unless nil, is that of the model that the request is meant for, as in a plan's Basis: 0 for one that does not exist.
	// If the model has another, the call is ErrStale.
	Revision *int64

	// Prune makes the request the whole of the model. What the model has beyond it is released: applications, units,
	// relations, options, constraints and policies, and the hosts that are left empty and that it does not declare.
	// No unit moves, and Settings still changes only those that it sets. A request that has none of the model's
	// running applications is refused, unless it has a Revision.
	Prune bool
	// Lost, unless nil, names the units that Prune takes as lost, and so releases first, in place of those that are.
	// A caller that plans now and reserves later gives both the same list, and a failure in between changes nothing.
	Lost *[]string
	// Erase is for the machines that Prune gives back to MAAS.
	Erase Erase

	// ChangesOnly has Reserve return only the changes, the notices on them, and the hosts, containers, units and applications
	// that they add or change, with the places of those. That spares the time to judge and send the rest of a large model.
	// Such a plan cannot be committed or exported. The calls that record nothing, and Apply, still return the whole model.
	ChangesOnly bool
}

// ApplicationRequest asks for an application to have some units.
type ApplicationRequest struct {
	Application
	// Units is how many it should have. Only Prune removes any: without it, 0 leaves the application as it is.
	Units int
	// To places units, by position.
	To []Target
	// Principal says that its charm is no subordinate, though a well-known one has the same name.
	Principal bool
	At        document.Position
}

// Application is what a model remembers of an application.
type Application struct {
	Name        string            `json:"name"`
	Constraints constraints.Value `json:"constraints,omitzero"`
	Base        inventory.Base    `json:"base,omitzero"`
	// Bindings maps endpoints to spaces; the endpoint "" is the default.
	Bindings map[string]string  `json:"bindings,omitempty"`
	Storage  map[string]Storage `json:"storage,omitempty"`
	// Spread is its spread over zones, and Spreads holds those over other kinds of domain. SpreadOver reads both.
	Spread  Spread                          `json:"zone-spread,omitzero"`
	Spreads map[inventory.DomainKind]Spread `json:"spreads,omitempty"`
	// ApartFrom binds the applications that it names too.
	ApartFrom []Separation `json:"apart-from,omitempty"`
	// ContainersOn names the application on whose hosts berth puts the units that nothing else places, each in an LXD container.
	ContainersOn string `json:"containers-on,omitzero"`
	// MaxUnavailable is how much of it may be down at once. It has no say in placement.
	MaxUnavailable Allowance `json:"max-unavailable,omitzero"`
	// Multiple, if above 1, must divide each zone's count of units.
	Multiple int      `json:"zone-multiple,omitzero"`
	Profiles []string `json:"lxd-profiles,omitempty"`
	Kept     Kept     `json:"kept,omitempty"`
}

// HostSpec declares a host that units can be placed on by its key.
type HostSpec struct {
	Key         string
	Constraints constraints.Value
	Base        inventory.Base
	Profiles    []string
	Kept        Kept
	At          document.Position
}

// Relation joins two endpoints, each written application or application:endpoint.
type Relation [2]string

// Kept holds the keys of a bundle that are not berth's to judge, such as charm
// and options, as JSON, for export. It may hold secrets.
type Kept map[string]jsontext.Value
