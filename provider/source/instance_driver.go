package source

import (
	"context"

	"github.com/berth-project/berth/profiles/lxdstate"
)

// InstanceDriver is the driver of a source whose machines are LXD instances.
type InstanceDriver interface {
	Driver
	// SetOwners is called before List with the instances that this state's models hold, each mapped to its model's
	// mark. The inventory has them already, so List neither visits them nor subtracts them from the capacity.
	SetOwners(owners map[string]string)
	// Converge repairs and attaches profiles. It also looks up the addresses of the instances in needAddress.
	Converge(ctx context.Context, desired lxdstate.Desired, needAddress map[string]bool) (*lxdstate.Observed, error)
}
