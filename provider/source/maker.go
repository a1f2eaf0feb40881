package source

import (
	"context"

	"github.com/berth-project/berth/profiles/order"
)

// Maker is the driver of a source whose machines are LXD instances.
type Maker interface {
	Driver
	// Recognize gives, before List, the instances that this state's models hold, each with its model's
	// mark. The inventory has them already, so List neither visits them nor counts them as taking room.
	Recognize(owners map[string]string)
	// Keep repairs profiles and attaches them. It also looks for the addresses of the named instances.
	Keep(ctx context.Context, o order.Order, addressless map[string]bool) (*order.Outcome, error)
}
