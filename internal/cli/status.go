package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth-project/berth/internal/cli/view"
	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/provider"
)

func (a *app) statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [APP|UNIT|HOST|SELECTOR...]",
		Short: "Say what is wrong with a model, and what one more failure would cost it",
		Long: "Say what is down, taken or unfit in a model, which units are lost, and how old that knowledge is.\n" +
			"Then show the model, and what the failure of one zone, rack, other domain or host would cost it.\n\n" +
			"Arguments show a part: the applications and units that they name or match, on the hosts, containers and machines that they select.\n" +
			"The verdict and --check still cover the whole model, and counts and risks the whole of each application.\n\n" +
			"With --check, the exit code is 5 if something is wrong. It is 1 if nothing is known to be, but berth cannot see:\n" +
			"the last attempt to read one of the model's sources failed, or no server watches its agents.\n\n" + selectorHelp,
		Example: "  berth status --model prod\n  berth status 'ceph-*' zone=az1\n  berth status --model prod --refresh --check\n  berth status --format html > model.html",
	}
	refresh := cmd.Flags().Bool("refresh", false, "read the model's sources first; if one cannot be read, show what was last known and exit with 1")
	check := cmd.Flags().Bool("check", false, "exit with 5 if anything is down, taken, unfit or lost, or a hard policy is unmet")
	maxAge := cmd.Flags().Duration("max-age", 0, "with --check, exit with 1 if a source was last read, or Juju's status imported, over this `DURATION` ago")
	cmd.RunE = a.withProvider(func(ctx context.Context, p provider.Provider, args []string) error {
		if cmd.Flags().Changed("max-age") && (!*check || *maxAge <= 0) {
			return command.Usage("--max-age needs --check, and must be above 0")
		}
		plan, err := p.Status(ctx, a.model)
		var refreshErr error
		if err == nil && *refresh {
			refreshErr = a.refreshSourcesOf(ctx, p, plan)
			plan, err = p.Status(ctx, a.model)
		}
		if err != nil {
			return err
		}
		if err := a.printStatus(ctx, p, plan, args); err != nil {
			return err
		}
		if !*check {
			return refreshErr
		}
		checkErr := checkVerdict(plan, *maxAge)
		if refreshErr != nil && !errors.Is(checkErr, errCheckFailed) {
			return refreshErr
		}
		return errors.Join(checkErr, refreshErr)
	})
	return cmd
}

// printStatus prints a model, or the part of it that some arguments choose.
func (a *app) printStatus(ctx context.Context, p provider.Provider, whole *provider.Plan, args []string) error {
	if len(args) == 0 {
		return a.printPlan(whole, (*view.Printer).Status)
	}
	filter, err := readStatusFilter(ctx, p, whole, args)
	if err != nil {
		return err
	}
	if a.format == formatHTML {
		a.notify("a page has the whole model: use its search to find " + filter.String())
		return a.printPlan(whole, nil)
	}
	return a.printPlan(filter.apply(whole), func(printer *view.Printer, part *provider.Plan) { printer.StatusPart(whole, part, filter.String()) })
}

// refreshSourcesOf reads again the sources that a model's hosts come from, and no others.
func (a *app) refreshSourcesOf(ctx context.Context, p provider.Provider, plan *provider.Plan) error {
	sources, err := p.Sources(ctx)
	if err != nil {
		return err
	}
	hosts := plan.Holding()
	var names []string
	for _, source := range sources {
		if slices.ContainsFunc(hosts, func(h provider.Host) bool { return h.Source == source.Name }) {
			names = append(names, source.Name)
		}
	}
	if len(names) == 0 {
		a.notify("nothing was refreshed: no host of model " + plan.Name + " comes from a source that berth can read")
		return nil
	}
	refresh, err := withProgress(a, func(operator provider.Operator) (*provider.Refresh, error) {
		return p.RefreshSources(ctx, names, operator)
	})
	if err != nil {
		return err
	}
	a.notify(refresh.Notices...)
	return nil
}

// checkVerdict returns nil only if nothing is wrong with a model, and berth is in a position to know. A maxAge of 0 allows any age.
func checkVerdict(plan *provider.Plan, maxAge time.Duration) error {
	verdict := plan.Verdict
	if verdict == nil {
		return fmt.Errorf("cannot check model %s: the server or plugin gives no verdict: %w", plan.Name, provider.ErrUnsupported)
	}
	if !verdict.OK || len(verdict.Awaited) > 0 {
		return fmt.Errorf("%w in model %s", errCheckFailed, plan.Name)
	}
	var doubts []error
	for _, e := range verdict.Evidence {
		tooOld := maxAge > 0 && e.Read != 0 && time.Since(e.Read.Std()) > maxAge
		if e.Failure != "" || tooOld {
			doubts = append(doubts, fmt.Errorf("cannot tell whether model %s is well: %s", plan.Name, view.DescribeEvidence(e, view.Ago)))
		}
	}
	return errors.Join(doubts...)
}
