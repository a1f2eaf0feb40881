package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/internal/cli/view"
	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/control/access"
	"github.com/berth-project/berth/trust"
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
		return a.print(map[string]string{"id": grant.ID, "token": string(grant.Text)}, func(printer *view.Printer) { printer.Line("%s", string(grant.Text)) })
	})
	cmd.AddCommand(
		listCommand(a, "tokens", access.Control.Tokens, (*view.Printer).Tokens),
		a.revokeCommand("ID", "End tokens; the machines that have joined with them stay", "  berth token revoke c3d7981c2ea8", access.Control.RevokeToken),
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

func (a *app) revokeCommand(argument, short, example string, revoke func(access.Control, context.Context, string) error) *cobra.Command {
	return &cobra.Command{
		Use:     "revoke " + argument + "...",
		Short:   short,
		Example: example,
		RunE: a.controlling(func(ctx context.Context, c access.Control, names []string) error {
			for _, name := range names {
				if err := revoke(c, ctx, name); err != nil {
					return err
				}
				fmt.Fprintf(a.Err, "Revoked %s.\n", command.Plain(name))
			}
			return nil
		}),
	}
}

func (a *app) credentialsCommand() *cobra.Command {
	issue := &cobra.Command{
		Use:     "issue NAME --out FILE",
		Short:   "Write a file with which an operator can use the server",
		Example: "  berth credentials issue ops --out ops.json\n  berth --server berth.example --credentials ops.json machines",
	}
	output := issue.Flags().StringP("out", "o", "", "write the credentials to `FILE`, or - for standard output")
	ttl := issue.Flags().Duration("ttl", access.DefaultCredentialsLife, "let them last for this `DURATION`")
	readGrant := addGrantFlags(issue)
	issue.RunE = a.controlling(func(ctx context.Context, c access.Control, args []string) error {
		grant, err := readGrant()
		switch {
		case err != nil:
			return err
		case *output == "":
			return command.Usage("give --out, with the file to write")
		case *ttl <= 0:
			return command.Usage("--ttl must be above 0")
		}
		// Issue inside writeFile, so that the name is not used up if the file cannot be created.
		return a.writeFile(*output, func(w io.Writer) error {
			identity, err := issueCredentials(ctx, c, access.CredentialsRequest{Name: args[0], TTL: *ttl, Grant: grant})
			if err != nil {
				return err
			}
			return document.WriteJSON(w, identity)
		})
	})
	list := func() *cobra.Command {
		return listCommand(a, "operators", access.Control.Credentials, (*view.Printer).Operators)
	}
	cmd := list()
	cmd.Use, cmd.Short = "credentials", "List, issue and revoke operators' credentials"
	cmd.AddCommand(issue, list(), a.revokeCommand("NAME", "Lock operators out of the server", "  berth credentials revoke ops", access.Control.RevokeCredentials))
	return cmd
}

// issueCredentials makes the key here, so that it never crosses the network.
func issueCredentials(ctx context.Context, c access.Control, request access.CredentialsRequest) (trust.Identity, error) {
	identity, err := trust.NewIdentity()
	if err == nil {
		request.Request, err = identity.Request()
	}
	if err != nil {
		return identity, err
	}
	certified, err := c.IssueCredentials(ctx, request)
	if err == nil {
		identity.Certificate, identity.Authority = certified.Certificate, certified.Authority
	}
	return identity, err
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
