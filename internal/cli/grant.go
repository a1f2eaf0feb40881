package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/control/access"
)

// addGrantFlags adds --role, --models and --pools, and returns what reads them. It leaves unsaid those that are not given.
func addGrantFlags(cmd *cobra.Command) func() (access.Grant, error) {
	flags := cmd.Flags()
	role := flags.String("role", string(access.DefaultRole), "give them this `ROLE`: reader, operator or admin")
	models := flags.StringArray("models", nil, "limit them to the models that match these `PATTERNS`, separated by commas")
	pools := flags.StringArray("pools", nil, "let them take only the machines in these `POOLS`, separated by commas")
	return func() (access.Grant, error) {
		grant := access.Grant{
			Models: provider.SplitList(strings.Join(*models, ",")),
			Pools:  provider.SplitList(strings.Join(*pools, ",")),
		}
		if flags.Changed("role") {
			var err error
			if grant.Role, err = access.ParseRole(*role); err != nil {
				return grant, command.Usage("%v", err)
			}
		}
		// An unset shell variable must not lift a limit.
		if len(*models) > 0 && len(grant.Models) == 0 || len(*pools) > 0 && len(grant.Pools) == 0 {
			return grant, command.Usage("--models and --pools cannot be empty: give '*' to set no limit")
		}
		if err := grant.Over(access.Grant{}).Validate(); err != nil {
			return grant, command.Usage("%v", err)
		}
		return grant, nil
	}
}

// noticeEmptyPools names those of some granted pools that no machine is in. That is no error, since the machines may come later.
func (a *app) noticeEmptyPools(ctx context.Context, machines provider.Inventory, pools []string) {
	if len(pools) == 0 || slices.Contains(pools, access.All) {
		return
	}
	list, err := machines.Machines(ctx, provider.MachineQuery{})
	if err != nil {
		a.notify(fmt.Sprintf("cannot check that the pools have machines: %v", err))
		return
	}
	inUse := map[string]bool{}
	for i := range list.Machines {
		inUse[list.Machines[i].PoolName()] = true
	}
	known := slices.Sorted(maps.Keys(inUse))
	for _, pool := range pools {
		if slices.ContainsFunc(known, func(name string) bool { return strings.EqualFold(name, pool) }) {
			continue
		}
		hint := spelling.Hint(pool, known)
		if hint == "" && len(known) > 0 {
			const maxListed = 5
			hint = " (the pools are " + spelling.Some(known, maxListed, maxListed) + ")"
		}
		a.notify(fmt.Sprintf("no machine is in pool %s%s: 'berth machines set --pool' puts one there, and --replace changes the credentials' pools", pool, hint))
	}
}
