package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/berth-project/berth/internal/cli/view"
	"github.com/berth-project/berth/provider/control/access"
)

func (a *app) authorityCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "authority",
		Short:   "Show the certificate authority, and who has yet to follow its rotation",
		Example: "  berth authority rotate\n  berth authority\n  berth authority retire",
		RunE: a.controlling(func(ctx context.Context, c access.Control, _ []string) error {
			return a.printAuthority(c.Authority(ctx))
		}),
	}
	cmd.AddCommand(a.rotateCommand(), a.retireCommand())
	return cmd
}

func (a *app) printAuthority(authority *access.Authority, err error) error {
	if err != nil {
		return err
	}
	return a.print(authority, func(printer *view.Printer) { printer.Authority(authority) })
}

func (a *app) rotateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rotate",
		Short: "Replace the certificate authority, and delete its key",
		Long: "Replace the certificate authority, and delete its key. Servers take up the new one within a second, and agents when they are next heard. " +
			"No agent need join again, and credentials and tokens keep working.",
		Example: "  berth authority rotate",
	}
	var request access.RotateRequest
	cmd.Flags().BoolVar(&request.Force, "force", false, "go on even if that cuts off agents of the first release until they are upgraded")
	cmd.RunE = a.controlling(func(ctx context.Context, c access.Control, _ []string) error {
		if err := a.confirm(ctx, "Replace the certificate authority? There is no way back."); err != nil {
			return err
		}
		authority, err := c.RotateAuthority(ctx, request)
		if err == nil {
			a.notify("take a new backup: a state that is restored from an earlier one alone has the former authority, which agents and operators will no longer trust")
		}
		return a.printAuthority(authority, err)
	})
	return cmd
}

func (a *app) retireCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "retire",
		Short: "Stop accepting what the former authorities signed",
		Long: "Revoke the tokens that pin a former authority, and refuse its operators' certificates for all but 'berth credentials renew'. " +
			"An agent that is still off gets a new certificate when it returns, since the state knows its key.",
		Example: "  berth authority retire",
		RunE: a.controlling(func(ctx context.Context, c access.Control, _ []string) error {
			now, err := c.Authority(ctx)
			if err != nil {
				return err
			}
			if affected := (access.Holders{Operators: now.Behind.Operators, Tokens: now.Behind.Tokens}); !affected.Empty() {
				view.NewPrinter(a.Err).Holders("These operators will be refused until they run 'berth credentials renew', and these tokens revoked:", affected)
				if err := a.confirm(ctx, "Retire the former authority?"); err != nil {
					return err
				}
			}
			return a.printAuthority(c.RetireAuthority(ctx))
		}),
	}
}
