package provider

import (
	"context"
	"slices"
)

// Relocator moves hosts that run. Each call records all of its moves or none, and erases nothing.
//
// A host that is an instance in an LXD cluster goes to another member with its data, and the call returns when it
// has. Any other host gets a new machine, as with Replace, which Apply or the deploy tool then brings up.
// Both calls are safe to repeat, and first finish the migrations that an earlier one had begun.
type Relocator interface {
	// Drain cordons some machines, and moves every host of every model off them.
	Drain(ctx context.Context, request DrainRequest, operator Operator) (*Relocation, error)
	// Rebalance makes the fewest moves that meet a model's hard policies, and leave the rest as even as they can be.
	Rebalance(ctx context.Context, request RebalanceRequest, operator Operator) (*Relocation, error)
}

// DrainRequest selects the machines to empty.
type DrainRequest struct {
	// Selectors are as inventory.Select reads them. One that matches nothing is an ErrNotFound.
	Selectors []string
	// Reason is the cordon's. Without one, a machine keeps the reason that it has.
	Reason string
	MoveOptions
}

// RebalanceRequest names the model to even out.
type RebalanceRequest struct {
	Model string
	MoveOptions
}

// MoveOptions are what Drain and Rebalance have in common.
type MoveOptions struct {
	DryRun bool
	// Expected, unless nil, is what a dry run returned. The call then does just that, or fails with ErrStale.
	Expected *Relocation
	// SearchLimit is how many steps the search may take; 0 is the default.
	SearchLimit int64
}

// Relocation is the moves that a call made, or would make.
type Relocation struct {
	// Moves are in the order of their waves.
	Moves []Move `json:"moves"`
	// Fewest is set by Rebalance if it was proved that no moves leave the model more even, and no fewer as even.
	Fewest bool `json:"fewest,omitzero"`
	// Cordoned names the machines that were not cordoned before.
	Cordoned []string `json:"cordoned,omitempty"`
	// Breaks are the applications that some one move takes past their allowance, the worst first.
	Breaks   []Effect        `json:"breaks,omitempty"`
	Evidence []ModelEvidence `json:"evidence,omitempty"`
	Notices  []string        `json:"notices,omitempty"`
}

// Move is one host's change of machine.
type Move struct {
	Model string `json:"model"`
	Host  string `json:"host"`
	// From and To are machines or, if Instance is set, the members between which that migrates.
	From     string `json:"from"`
	To       string `json:"to"`
	Instance string `json:"instance,omitzero"`
	// Member is set if To is a new instance there.
	Member string `json:"member,omitzero"`
	// Wave counts from 1. The hosts of one wave may be down together, once those of the earlier ones are up again.
	Wave  int      `json:"wave"`
	Units []string `json:"units,omitempty"`
	// Differs says in what the new machine is not like the old one: its zone, or less of something.
	Differs []string `json:"differs,omitempty"`
	// Deployer is who brings a new machine up.
	Deployer Deployer `json:"deployer,omitzero"`
	// Managed is set if a tool such as Terraform has its mark on the model, and so carries the move out at its next run.
	Managed bool `json:"managed,omitzero"`
	// Resumed is set on a migration that an earlier call had begun.
	Resumed bool `json:"resumed,omitzero"`
}

// Waves divides the moves by wave.
func (r *Relocation) Waves() (waves [][]Move) {
	for moves := r.Moves; len(moves) > 0; {
		end := slices.IndexFunc(moves, func(m Move) bool { return m.Wave != moves[0].Wave })
		if end < 0 {
			end = len(moves)
		}
		waves, moves = append(waves, moves[:end]), moves[end:]
	}
	return waves
}
