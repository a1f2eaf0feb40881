package cli

import (
	"strings"

	"github.com/spf13/cobra"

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
