package cli

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-project/berth/internal/cli/view"
	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/provider"
)

func (a *app) releaseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "release [HOST|UNIT...]",
		Short: "Give up hosts, units or the whole model",
		Long: "Give up hosts, units or, with --all, the whole model. It shows what would go, and asks.\n" +
			"With no names it offers the whole model, but --yes alone does not accept that.\n" +
			"A host takes its units and containers with it. A unit leaves its host in the model, to be filled again.\n" +
			"A unit with operations is torn down first: its stop and delete run from this machine.\n" +
			"A machine that berth allocated goes back to its source, which may erase it; the command waits for that.\n" +
			"With no other names, the machines and hosts given to --abandon are the only ones released.",
		Example: "  berth release ceph-osd/4\n  berth release 7 8\n  berth release --abandon node07\n  berth release --model staging --all --yes",
	}
	var request provider.ReleaseRequest
	cmd.Flags().BoolVar(&request.All, "all", false, "release the whole model")
	cmd.Flags().StringArrayVar(&request.Hosts, "host", nil, "release the host with this `ID`, or on the machine of that name (repeatable)")
	cmd.Flags().StringArrayVar(&request.Units, "unit", nil, "release the unit called `NAME` (repeatable)")
	a.addReleaseFlags(cmd, &request)
	cmd.RunE = a.withProvider(func(ctx context.Context, p provider.Provider, args []string) (err error) {
		if err := a.steps.checkSkip(args); err != nil {
			return err
		}
		for _, name := range args {
			if strings.Contains(name, "/") {
				request.Units = append(request.Units, name)
			} else {
				request.Hosts = append(request.Hosts, name)
			}
		}
		if model, set := os.LookupEnv("BERTH_MODEL"); set && model == "" && a.model == "" && a.yes {
			return command.Usage("BERTH_MODEL is set but empty: give --model, or unset it")
		}
		switch named := len(request.Hosts)+len(request.Units) > 0; {
		case named && request.All:
			return command.Usage("give --all or names, not both")
		case !named && !request.All:
			err = a.chooseUnnamed(ctx, p, &request)
		}
		if err != nil {
			return err
		}
		return a.release(ctx, p, request)
	})
	return cmd
}

// chooseUnnamed says what a release without names or --all is of: the hosts that it abandons or else, if the user will be asked, the whole model.
func (a *app) chooseUnnamed(ctx context.Context, p provider.Provider, request *provider.ReleaseRequest) error {
	if len(request.Abandon) > 0 {
		status, err := p.Status(ctx, a.model)
		if err != nil {
			return err
		}
		hosts := status.Holding()
		request.Hosts = slices.DeleteFunc(slices.Clone(request.Abandon), func(name string) bool { return namesOnlyASource(hosts, name) })
	}
	switch {
	case len(request.Hosts) > 0:
		return nil
	case a.yes:
		return command.Usage("name the hosts or units to release, or give --all for the whole model")
	}
	request.All = true
	a.notify("no host or unit is named, so this releases the whole model")
	return nil
}

func namesOnlyASource(hosts []provider.Host, name string) bool {
	isSource := slices.ContainsFunc(hosts, func(h provider.Host) bool { return strings.EqualFold(h.Source, name) })
	isHost := slices.ContainsFunc(hosts, func(h provider.Host) bool { return h.ID == name || strings.EqualFold(h.Machine, name) })
	return isSource && !isHost
}

func addEraseFlag(cmd *cobra.Command, erase *provider.Erase) {
	cmd.Flags().Func("erase", "have MAAS erase the disks of the machines that go back, in this `WAY`: quick, secure, full or none", func(text string) (err error) {
		*erase, err = provider.ParseErase(strings.ToLower(strings.TrimSpace(text)))
		return err
	})
}

func (a *app) addReleaseFlags(cmd *cobra.Command, request *provider.ReleaseRequest) {
	a.steps.addRunFlags(cmd)
	cmd.Flags().BoolVar(&request.HandedOver, "handed-over", false, "also give back the machines that berth took and handed over, though Juju may still run them")
	addEraseFlag(cmd, &request.Erase)
	cmd.Flags().StringSliceVar(&request.Abandon, "abandon", nil,
		"leave the machines, hosts or whole sources with these `NAMES` as they are in the source, and list them: for what is stuck, or gone for good")
}

func (a *app) release(ctx context.Context, p provider.Provider, request provider.ReleaseRequest) error {
	request.Model = a.model
	return a.confirmAndCommit(ctx, p, "Release these?", func(dryRun bool) (*provider.Plan, error) {
		request.DryRun = dryRun
		return p.Release(ctx, request)
	})
}

func (a *app) replaceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replace HOST",
		Short: "Move a host from its dead machine to another",
		Long: "Cordon a host's machine, and move the host with its units and containers to another that keeps\n" +
			"every constraint and policy. Nothing on the old machine is erased. It shows the move, and asks.",
		Example: "  berth replace 3\n  berth replace 3 --with node42",
	}
	with := cmd.Flags().String("with", "", "move to this `MACHINE`, if it fits")
	onlyShow := cmd.Flags().Bool("dry-run", false, "show the move, and change nothing")
	cmd.RunE = a.withProvider(func(ctx context.Context, p provider.Provider, args []string) error {
		replace := func(dryRun bool) (*provider.Plan, error) {
			return p.Replace(ctx, provider.ReplaceRequest{Model: a.model, Host: args[0], With: *with, DryRun: dryRun})
		}
		if !*onlyShow {
			return a.confirmAndCommit(ctx, p, "Move the host?", replace)
		}
		plan, err := replace(true)
		if err != nil {
			return err
		}
		return a.printPlan(plan, func(printer *view.Printer, plan *provider.Plan) { printer.Changes(plan.Changes, view.Would) })
	})
	return cmd
}

// confirmAndCommit previews a destructive change, asks unless --yes is given, and commits exactly the previewed plan.
func (a *app) confirmAndCommit(ctx context.Context, p provider.Provider, question string, change func(dryRun bool) (*provider.Plan, error)) error {
	plan, err := change(true)
	draw := (*view.Printer).Changed
	if err == nil && !a.yes && len(plan.Changes) > 0 {
		// The list is on the screen already.
		draw = func(printer *view.Printer, done *provider.Plan) { printer.Summary(done.Changes, view.Did) }
		err = a.confirmChanges(ctx, plan, question)
	}
	if err == nil && len(plan.Changes) > 0 {
		plan, err = a.commit(ctx, p, plan)
		// With --yes the user saw no preview, so a stale plan can simply be made again.
		if a.yes && errors.Is(err, provider.ErrStale) {
			plan, err = change(false)
		}
	}
	if err != nil {
		return err
	}
	return a.printPlan(plan, draw)
}

// confirmChanges shows a plan's changes and notices, and asks. It takes the notices from the plan, since they have been seen.
func (a *app) confirmChanges(ctx context.Context, plan *provider.Plan, question string) error {
	a.showBeforeQuestion(func(printer *view.Printer) { printer.Proposal(plan.Name, plan.Changes) })
	if err := a.steps.showWithChanges(ctx, plan); err != nil {
		return err
	}
	// They come last, so that a long list does not push them off the screen.
	a.notify(plan.Notices...)
	plan.Notices = nil
	printer := view.NewPrinter(a.Err)
	if plan.Destroys() && plan.Intent.Erase.Wanted() {
		printer.Warn("Disks will be erased, and what is on the released machines lost.")
	} else if plan.Destroys() {
		printer.Warn("Disks may be erased, and what is on the released machines lost.")
	}
	return a.confirm(ctx, question)
}

// commit records a plan, and shows progress if it gives anything back to a source.
func (a *app) commit(ctx context.Context, p provider.Provider, plan *provider.Plan) (*provider.Plan, error) {
	if err := a.steps.beforeCommit(ctx, plan); err != nil {
		return nil, err
	}
	if plan.Destroys() {
		return a.applyRelease(ctx, p, plan)
	}
	return p.Commit(ctx, plan)
}
