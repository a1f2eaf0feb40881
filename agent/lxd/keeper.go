package lxd

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/berth-project/berth/agent/api"
	"github.com/berth-project/berth/profiles/order"
)

// passTimeout leaves time to fetch an image over a slow link.
const passTimeout = 30 * time.Minute

// Keeper holds the machine's LXD to one set of orders.
type Keeper struct {
	find      Finder
	log       *slog.Logger
	orders    api.LXDOrders
	addresses map[string]string
}

// NewKeeper returns a keeper that has done nothing yet.
func NewKeeper(find Finder, orders api.LXDOrders, log *slog.Logger) *Keeper {
	orders.Order.Instances = slices.Clone(orders.Order.Instances)
	return &Keeper{find: find, log: log, orders: orders, addresses: map[string]string{}}
}

// Pass carries out the orders, or repairs what has drifted since the last pass.
func (k *Keeper) Pass(ctx context.Context) *api.LXDOutcome {
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	outcome := &api.LXDOutcome{Serial: k.orders.Serial}
	result, err := k.converge(ctx)
	switch {
	case errors.Is(err, errMissing):
		outcome.Missing = true
	case err != nil:
		outcome.Error = err.Error()
	default:
		outcome.Result = result
	}
	return outcome
}

func (k *Keeper) converge(ctx context.Context) (*order.Outcome, error) {
	d, err := k.find.connect(ctx)
	if err != nil {
		return nil, err
	}
	result, err := d.Converge(ctx, k.orders.Order)
	if err != nil {
		return nil, err
	}
	for _, p := range result.Profiles {
		if p.Change != "" {
			k.log.Info("profile "+string(p.Change), "profile", p.Name)
		}
	}
	wanted := k.orders.Order.Instances
	for i := range result.Instances {
		if s := &result.Instances[i]; s.State == order.Running {
			s.Address = k.addresses[s.Name]
		}
	}
	d.FindAddresses(ctx, result.Instances, func(i int) bool { return wanted[i].Owner != "" && result.Instances[i].Address == "" })
	for i, s := range result.Instances {
		if k.addresses[s.Name] = s.Address; s.Change != "" {
			k.log.Info("instance "+string(s.Change), "instance", s.Name)
		}
		// Whoever stops or deletes it from here on means to.
		if wanted[i].Goal == order.Run && s.State == order.Running {
			wanted[i].Goal = order.Keep
		}
	}
	return result, nil
}
