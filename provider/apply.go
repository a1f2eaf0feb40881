package provider

import (
	"context"
	"slices"
)

// Provisioner acts on machines.
type Provisioner interface {
	// Apply reserves, and then provisions all that the model lacks. What it cannot
	// provision it refuses first. It is safe to repeat, and to run twice at once:
	// a later call finishes what an earlier one left, and retries what failed.
	Apply(ctx context.Context, request ApplyRequest, operator Operator) (*Plan, error)
}

// ApplyRequest says what to provision.
type ApplyRequest struct {
	// Request is reserved first. One that only names a model finishes what that model has.
	Request Request
	// Plan, unless nil, is committed instead, and no host of it is planned again.
	Plan *Plan
	// UserData is for cloud-init, on each host that is started. The model remembers it until it is given again.
	UserData Secret
	// SSHKeys are public keys, as authorized_keys has them, for each LXD instance that this call makes.
	SSHKeys []string
	// ReleaseOnly provisions nothing: it only follows through what the model has given up.
	ReleaseOnly bool
	// Join adds to the user data of each machine that this call deploys a script that installs the agent and joins.
	Join bool
	// Servers, with Join, replaces the addresses that the servers advertise. Only here is a loopback address accepted.
	Servers []string
}

// Operator is whoever waits for a long call. Its functions are called one at
// a time, and never after the call has returned. Either may be nil.
type Operator struct {
	Progress func(Progress)
	// Confirm answers a question. Without it, the answer is no.
	Confirm func(context.Context, Question) bool
}

// Tell reports progress.
func (o Operator) Tell(p Progress) {
	if o.Progress != nil {
		o.Progress(p)
	}
}

// Ask reports whether the operator agrees.
func (o Operator) Ask(ctx context.Context, q Question) bool {
	return o.Confirm != nil && o.Confirm(ctx, q)
}

// Progress is news of a long call: of one host or container if ID is set, else of the whole.
type Progress struct {
	ID      string `json:"id,omitzero"`
	Machine string `json:"machine,omitzero"`
	State   State  `json:"state,omitzero"`
	Message string `json:"message,omitzero"`
}

// Question asks for permission to depart from the plan.
type Question struct {
	Reasons []string `json:"reasons"`
	Changes []Change `json:"changes"`
}

// The actions on a source's machines.
const (
	// ProvisionHost brings a host up in its source.
	ProvisionHost Action = "provision-host"
	// ReleaseMachine gives a machine back to its source, which may erase or delete it.
	ReleaseMachine Action = "release-machine"
	// AbandonMachine forgets a machine that berth took, and leaves it as it is in its source.
	AbandonMachine Action = "abandon-machine"
	// ForgetMachine lets go of a machine that was to go back, and that its source no longer shows as the model's. Nothing is done to it.
	ForgetMachine Action = "forget-machine"
)

// Destroys reports whether the plan gives a machine back or deletes an instance.
func (p *Plan) Destroys() bool {
	return slices.ContainsFunc(p.Changes, func(c Change) bool { return c.Action == ReleaseMachine || c.Action == DeleteInstance })
}
