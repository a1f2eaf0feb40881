// Package provider defines what a deploy tool can ask of berth, and the types
// of those questions and their answers.
package provider

import (
	"context"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/constraints"
)

// Provider chooses and reserves machines. It is the same in process and
// through the plugin, and is safe for concurrent use.
//
// Bad input is a document.Mistakes, a request that no placement meets is a
// *Refusal, and other failures match one of this package's Err values where one fits.
// A model's name may be empty, for DefaultModel.
type Provider interface {
	Inventory
	Planner
	Models
	Maintenance
	Relocator
	LXDProfiles
	Handover
	Sources
	Provisioner
	Operations

	// Configure says where state is kept, and which machines to plan on. It
	// replaces any earlier configuration.
	Configure(ctx context.Context, config Config) error
	// Close lets go of the state, and of the plugin's process if there is one.
	Close() error
}

// Inventory lists and changes machines.
type Inventory interface {
	// Machines lists the machines that match, free or not, by name.
	Machines(ctx context.Context, query MachineQuery) (*MachineList, error)
	// AddMachines adds machines, or updates what is known of them. A machine may be listed once for each source.
	AddMachines(ctx context.Context, machines []inventory.Machine) ([]Change, error)
	// EditMachines sets what the operator knows better than a source does.
	EditMachines(ctx context.Context, edit MachineEdit) ([]Change, error)
	// RemoveMachines forgets machines that no model holds.
	RemoveMachines(ctx context.Context, names []string) ([]Change, error)
}

// Planner turns requests into placements.
type Planner interface {
	// Needs lists the hosts, containers and units that the model would have. It chooses no machines.
	Needs(ctx context.Context, request Request) (*Plan, error)
	// Plan places a request and changes nothing.
	Plan(ctx context.Context, request Request) (*Plan, error)
	// Diff is Plan, and also lists where the model differs in ways that reserving would leave.
	Diff(ctx context.Context, request Request) (*Plan, error)
	// Reserve plans and records the result, all or nothing. It is safe to repeat.
	Reserve(ctx context.Context, request Request) (*Plan, error)
	// Commit records exactly the plan that Plan, Diff or a dry run returned, or fails
	// with ErrStale. It is safe to repeat.
	Commit(ctx context.Context, plan *Plan) (*Plan, error)
}

// Models reads and changes what has been reserved.
type Models interface {
	// Models lists the models by name.
	Models(ctx context.Context) ([]ModelSummary, error)
	// Status returns a model, with its spread over zones and its risks.
	Status(ctx context.Context, model string) (*Plan, error)
	// AddHosts reserves hosts ahead of any bundle.
	AddHosts(ctx context.Context, request HostRequest) (*Plan, error)
	// Release gives up units, hosts or a whole model. It returns once their sources
	// have the machines that berth took there, as Commit does for its dry run.
	Release(ctx context.Context, request ReleaseRequest) (*Plan, error)
	// Replace cordons a host's machine and moves the host to another.
	Replace(ctx context.Context, request ReplaceRequest) (*Plan, error)
}

// DefaultModel is the model meant when none is named.
const DefaultModel = "default"

// OtherModel stands for the name of any model that the caller's credentials lack. No model can have it.
const OtherModel = "(other)"

// Config is a provider's configuration.
type Config struct {
	// State is a folder or a postgres:// URL. Reading never creates it. Without
	// one the provider can plan, but not reserve.
	State string
	// Fleet, unless nil, is planned on instead of the stored inventory, which still has its say on the machines that it knows.
	// Reserving from it adds the chosen machines to the inventory.
	Fleet []inventory.Machine
	// Server, in place of State, is a berth server's address, or several with commas
	// between them. Credentials is the file that 'berth credentials issue' wrote.
	Server, Credentials string
}

// MachineQuery selects machines. The zero query selects them all.
type MachineQuery struct {
	Names       []string // ErrNotFound if one is missing
	Constraints constraints.Value
	FreeOnly    bool
}

// MachineList is a fleet file's content.
type MachineList struct {
	Machines []inventory.Machine `json:"machines"`
	Notices  []string            `json:"-"`
}

// MachineEdit changes some machines alike.
type MachineEdit struct {
	// Names are selectors, as inventory.Select reads them. One that matches nothing is an ErrNotFound.
	Names []string
	Set   inventory.Overrides
	// Reset names overrides, by their keys in JSON, to hand back to the source.
	Reset []string
}

// HostRequest asks for empty hosts.
type HostRequest struct {
	Model       string
	Settings    SettingsChange
	Count       int      // hosts for berth to choose machines for
	Machines    []string // and one host on each of these
	Constraints constraints.Value
	Base        inventory.Base
	DryRun      bool
	// ChangesOnly is as in a Request. A dry run ignores it.
	ChangesOnly bool
}

// ReleaseRequest names what to give up. A host takes its units and containers
// with it; a unit leaves its host in the model.
type ReleaseRequest struct {
	Model  string
	All    bool // the model itself
	Hosts  []string
	Units  []string
	DryRun bool
	// Abandon names machines, or whole sources, to leave as they are: one that is stuck, or gone for good. The changes name what is left.
	Abandon []string
	// HandedOver also gives back the machines that berth took and a deploy tool may still run. Without it, the model goes on holding them.
	HandedOver bool
	// Erase is for the machines that go back to MAAS. A release that is finished later keeps it.
	Erase Erase
	// SkipTeardown releases though stop or delete operations have yet to run. Without it, that is an ErrTeardownPending.
	SkipTeardown bool
	// ChangesOnly is as in a Request. A dry run ignores it.
	ChangesOnly bool
}

// ReplaceRequest names a host whose machine has died.
type ReplaceRequest struct {
	Model  string
	Host   string
	With   string // the machine to take; berth chooses if empty
	DryRun bool
	// ChangesOnly is as in a Request. A dry run ignores it.
	ChangesOnly bool
}
