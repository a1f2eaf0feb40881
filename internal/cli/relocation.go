package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/berth-project/berth/internal/cli/view"
	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/provider"
)

const movesHelp = "It shows the moves, in waves that keep within the allowances, and asks. An instance in an LXD cluster then moves with its\n" +
	"data. Any other host gets a new machine, for 'berth apply' or Juju to bring up. Nothing is erased.\n" +
	"If it is interrupted, run it again."

func (a *app) drainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drain SELECTOR...",
		Short: "Cordon machines, and move every host off them",
		Long: "Cordon machines, and move the hosts of every model off them and their guests, all or none. Each keeps its constraints\n" +
			"and policies, and where it can its zone and size.\n\n" + movesHelp + "\n\n" + selectorHelp,
		Example: "  berth drain node07 --dry-run\n  berth drain rack=az1/r2 --reason 'new switch'\n  berth drain tags=gen1 --yes",
	}
	var request provider.DrainRequest
	cmd.Flags().StringVar(&request.Reason, "reason", "", "the `TEXT` that listings show until they are uncordoned (default: drained)")
	options := addMoveFlags(cmd)
	cmd.RunE = a.withProvider(func(ctx context.Context, p provider.Provider, selectors []string) error {
		request.Selectors = selectors
		return a.confirmAndMove(ctx, *options, view.Drain, func(o provider.MoveOptions) (*provider.Relocation, error) {
			request.MoveOptions = o
			return withProgress(a, func(operator provider.Operator) (*provider.Relocation, error) {
				return p.Drain(ctx, request, operator)
			})
		})
	})
	return cmd
}

func (a *app) rebalanceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rebalance",
		Short: "Even out a model with the fewest moves",
		Long: "Make the fewest moves, onto free machines, that meet the model's hard policies and leave the rest as even as they can\n" +
			"be, as after a zone is added. The machines that hosts leave are cordoned.\n\n" + movesHelp,
		Example: "  berth rebalance --dry-run\n  berth rebalance --model ceph",
	}
	options := addMoveFlags(cmd)
	cmd.RunE = a.withProvider(func(ctx context.Context, p provider.Provider, _ []string) error {
		return a.confirmAndMove(ctx, *options, view.Rebalance, func(o provider.MoveOptions) (*provider.Relocation, error) {
			return withProgress(a, func(operator provider.Operator) (*provider.Relocation, error) {
				return p.Rebalance(ctx, provider.RebalanceRequest{Model: a.model, MoveOptions: o}, operator)
			})
		})
	})
	return cmd
}

func addMoveFlags(cmd *cobra.Command) *provider.MoveOptions {
	var o provider.MoveOptions
	cmd.Flags().BoolVar(&o.DryRun, "dry-run", false, "show the moves, and change nothing")
	cmd.Flags().Int64Var(&o.SearchLimit, "search-limit", 0, "give up after `N` steps of search (default: a billion, some seconds)")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if o.SearchLimit < 0 {
			return command.Usage("--search-limit cannot be negative")
		}
		return nil
	}
	return &o
}

// confirmAndMove previews moves, asks unless --yes is given, and makes exactly those.
func (a *app) confirmAndMove(ctx context.Context, o provider.MoveOptions, kind view.MoveKind, move func(provider.MoveOptions) (*provider.Relocation, error)) error {
	draw := (*view.Printer).Moved
	if o.DryRun {
		draw = (*view.Printer).Moves
	}
	if !o.DryRun && !a.yes {
		shown, err := move(provider.MoveOptions{DryRun: true, SearchLimit: o.SearchLimit})
		if err != nil {
			return err
		}
		o.Expected = shown
		if len(shown.Moves)+len(shown.Cordoned) > 0 {
			draw = (*view.Printer).MovedSummary // the list is on the screen already
			// No move is left out, since they are not listed again.
			view.Fit(a.Err, command.ScreenOf(a.Err), true, func(printer *view.Printer) { printer.Moves(shown, kind) })
			a.notify(shown.Notices...)
			if err := a.confirm(ctx, view.MoveQuestion(shown)); err != nil {
				return err
			}
		}
	}
	result, err := move(o)
	if err != nil && ctx.Err() != nil {
		return errors.New("interrupted; an instance may be left stopped until you run the same command again, which goes on from there")
	}
	if err != nil {
		return err
	}
	if shown := o.Expected; shown != nil && len(shown.Moves)+len(shown.Cordoned) > 0 {
		a.notify(slices.DeleteFunc(slices.Clone(result.Notices), func(notice string) bool { return slices.Contains(shown.Notices, notice) })...)
	} else {
		a.notify(result.Notices...)
	}
	return a.print(result, func(printer *view.Printer) { draw(printer, result, kind) })
}
