package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-project/berth/internal/cli/view"
	"github.com/berth-project/berth/provider"
)

func (a *app) releaseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "release [HOST|UNIT...]",
		Short: "Give up hosts, units or, with no names, the whole model",
		Long: "Give up hosts, units or, with no names, the whole model. It shows what would go, and asks.\n" +
			"A host takes its units and containers with it. A unit leaves its host in the model, to be filled again.\n" +
			"A machine that berth allocated goes back to its source, which may erase it; the command waits for that.",
		Example: "  berth release ceph-osd/4\n  berth release 7 8\n  berth release --model staging",
	}
	var request provider.ReleaseRequest
	cmd.Flags().StringArrayVar(&request.Hosts, "host", nil, "release the host with this `ID`, or on the machine of that name (repeatable)")
	cmd.Flags().StringArrayVar(&request.Units, "unit", nil, "release the unit called `NAME` (repeatable)")
	addReleaseFlags(cmd, &request)
	cmd.RunE = a.withProvider(func(ctx context.Context, p provider.Provider, args []string) error {
		for _, name := range args {
			if strings.Contains(name, "/") {
				request.Units = append(request.Units, name)
			} else {
				request.Hosts = append(request.Hosts, name)
			}
		}
		request.All = len(request.Hosts)+len(request.Units) == 0
		return a.release(ctx, p, request)
	})
	return cmd
}

func addReleaseFlags(cmd *cobra.Command, request *provider.ReleaseRequest) {
	cmd.Flags().BoolVar(&request.HandedOver, "handed-over", false, "also give back the machines that berth took and handed over, though Juju may still run them")
	cmd.Flags().StringSliceVar(&request.Abandon, "abandon", nil, "leave what berth took in these `SOURCES` as it is there, and list it: for a source that is gone for good")
}

func (a *app) release(ctx context.Context, p provider.Provider, request provider.ReleaseRequest) error {
	request.Model = a.model
	return a.carryOut(ctx, p, "Release these?", func(dryRun bool) (*provider.Plan, error) {
		request.DryRun = dryRun
		return p.Release(ctx, request)
	})
}

func (a *app) replaceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replace HOST",
		Short: "Move a host from its dead machine to another",
		Long: "Cordon a host's machine, and move the host with its units and containers to another that keeps\n" +
			"every constraint and zone policy. Nothing on the old machine is erased. It shows the move, and asks.",
		Example: "  berth replace 3\n  berth replace 3 --with node42",
	}
	with := cmd.Flags().String("with", "", "move to this `MACHINE`, if it fits")
	cmd.RunE = a.withProvider(func(ctx context.Context, p provider.Provider, args []string) error {
		return a.carryOut(ctx, p, "Move the host?", func(dryRun bool) (*provider.Plan, error) {
			return p.Replace(ctx, provider.ReplaceRequest{Model: a.model, Host: args[0], With: *with, DryRun: dryRun})
		})
	})
	return cmd
}

// carryOut shows a destructive change and asks, unless --yes. What it then does is just what it showed.
func (a *app) carryOut(ctx context.Context, p provider.Provider, question string, change func(dryRun bool) (*provider.Plan, error)) error {
	plan, err := change(true)
	err = a.hintAtModels(ctx, p, err)
	draw := (*view.Page).Changed
	if err == nil && !a.yes && len(plan.Changes) > 0 {
		// The list is on the screen already.
		draw = func(page *view.Page, done *provider.Plan) { page.Summary(done.Changes) }
		a.notify(plan.Notices...)
		plan.Notices = nil
		page := view.NewPage(a.Err)
		page.Line("In model %s:", plan.Name)
		page.Changes(plan.Changes)
		if plan.Destroys() {
			page.Line("Disks may be erased, and what is on the released machines lost.")
		}
		err = a.confirm(ctx, question)
	}
	if err == nil && len(plan.Changes) > 0 {
		if plan.Destroys() {
			plan, err = a.giveBack(ctx, p, plan)
		} else {
			plan, err = p.Commit(ctx, plan)
		}
		// Nothing was shown, so nothing binds.
		if a.yes && errors.Is(err, provider.ErrStale) {
			plan, err = change(false)
		}
	}
	if err != nil {
		return err
	}
	return a.printPlan(plan, draw)
}
