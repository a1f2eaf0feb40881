package placement

import (
	"strings"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
)

func inDefaultPool(m *inventory.Machine) bool {
	return m.Pool == "" || strings.EqualFold(m.Pool, inventory.DefaultPool)
}

// missingPool is the clash of hosts that ask for a pool which holds no machine, or nil. An empty fleet has no clash,
// so that its refusal lists all that is needed.
func (pl *placer) missingPool(group *hostGroup) []provider.Ask {
	if group.pool == "" || len(group.pending) == 0 || pl.fleet.Len() == 0 {
		return nil
	}
	pools := pl.fleet.pools
	if containsFold(pools, group.pool) {
		return nil
	}
	has := "machines in no pool"
	if len(pools) > 0 {
		has = constraints.Term{Key: constraints.Pool, Words: pools}.String()
	}
	asked := constraints.Term{Key: constraints.Pool, Words: []string{group.pool}}
	return []provider.Ask{{Constraint: asked.String(), By: group.poolAsker}, {Constraint: has, By: provider.TheFleet}}
}
