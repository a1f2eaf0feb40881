package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-project/berth/internal/cli/view"
	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/control/access"
)

func (a *app) tokenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "token",
		Short: "Print a token with which a machine can join",
		Long: "Print a token for 'berth-agent join'. It holds the servers' addresses, pins their certificate authority, " +
			"and is a secret until it is used or expires.",
		Example: "  berth token --zone az1 | ssh node01 sudo berth-agent join\n  berth token --uses 40 --ttl 8h --domain rack=r7 > token",
	}
	var request access.TokenRequest
	flags := cmd.Flags()
	flags.DurationVar(&request.TTL, "ttl", access.DefaultTokenLife, "let the token last for this `DURATION`")
	flags.IntVar(&request.Uses, "uses", 1, "let `N` machines join with it")
	flags.StringVar(&request.Zone, "zone", "", "put them in this `ZONE`")
	addDomainFlag(flags, &request.Domains, false)
	tags := flags.StringArray("tags", nil, "give them these `TAGS`, separated by commas")
	flags.StringVar(&request.Machine, "machine", "", "make the host that joins this `MACHINE`, in place of any agent that it has")
	flags.BoolVar(&request.Adopt, "adopt", false, "let a host become the machine that it looks like, even if a model holds that or a source controls it")
	flags.StringSliceVar(&request.Servers, "advertise", nil, "hold these `ADDRESSES`, not those that the servers advertise")
	cmd.RunE = command.Work(func(cmd *cobra.Command, _ []string) error {
		if request.TTL <= 0 || request.Uses <= 0 {
			return command.Usage("--ttl and --uses must be above 0")
		}
		request.Zone, request.Machine = strings.TrimSpace(request.Zone), strings.TrimSpace(request.Machine)
		request.Tags = provider.SplitList(strings.Join(*tags, ","))
		grant, err := a.mintToken(cmd, request)
		if err != nil {
			return err
		}
		if !grant.CutShort.IsZero() {
			a.notify(fmt.Sprintf("the token expires at %s, with your credentials", view.Timestamp(grant.CutShort)))
		}
		return a.print(map[string]string{"id": grant.ID, "token": string(grant.Text)}, func(printer *view.Printer) { printer.Line("%s", string(grant.Text)) })
	})
	cmd.AddCommand(
		listCommand(a, "tokens", access.Control.Tokens, (*view.Printer).Tokens),
		a.revokeTokenCommand(),
	)
	return cmd
}

func listCommand[T any](a *app, what string, list func(access.Control, context.Context) ([]T, error), draw func(*view.Printer, []T)) *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the " + what,
		RunE: a.controlling(func(ctx context.Context, c access.Control, _ []string) error {
			items, err := list(c, ctx)
			if err != nil {
				return err
			}
			return a.print(map[string][]T{what: items}, func(printer *view.Printer) { draw(printer, items) })
		}),
	}
}

func (a *app) revokeTokenCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "revoke ID...",
		Short:   "End tokens; the machines that have joined with them stay",
		Example: "  berth token revoke c3d7981c2ea8",
		RunE: a.controlling(func(ctx context.Context, c access.Control, ids []string) error {
			for _, id := range ids {
				if err := c.RevokeToken(ctx, id); err != nil {
					return err
				}
				fmt.Fprintf(a.Err, "Revoked %s.\n", command.Plain(id))
			}
			return nil
		}),
	}
}

func (a *app) logCommand() *cobra.Command {
	var limit int
	latest := func(c access.Control, ctx context.Context) ([]access.Entry, error) { return c.Log(ctx, limit) }
	cmd := listCommand(a, "changes", latest, (*view.Printer).Log)
	cmd.Use, cmd.Short = "log", "Show who changed what"
	cmd.Example = "  berth log -n 10"
	cmd.Flags().IntVarP(&limit, "limit", "n", 50, "show the last `N` changes")
	return cmd
}
