package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/berth-project/berth/internal/cli/view"
	"github.com/berth-project/berth/provider"
)

// requestCall is a method of the provider that takes a request.
type requestCall func(provider.Provider, context.Context, provider.Request) (*provider.Plan, error)

// requestCommand sets cmd up to read a file, call the provider, and show the result.
func (a *app) requestCommand(cmd *cobra.Command, call requestCall, show func(context.Context, *provider.Plan) error) *cobra.Command {
	var flags requestFlags
	flags.add(cmd)
	cmd.RunE = a.withProvider(func(ctx context.Context, p provider.Provider, args []string) error {
		request, err := a.readRequest(ctx, p, args[0], &flags)
		if err != nil {
			return err
		}
		plan, err := call(p, ctx, request)
		if err != nil {
			return err
		}
		// A saved plan's operations count as the operator's own, so they are not to be the provider's copy.
		if plan.Runbook != nil && len(plan.Runbook.Nodes) > 0 {
			plan.Runbook = request.Runbook
		}
		return show(ctx, plan)
	})
	return cmd
}

func (a *app) needsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "needs FILE",
		Short:   "List the hosts, containers and units that a bundle asks for",
		Example: "  berth needs bundle.yaml --overlay ha.yaml",
	}
	cmd.PreRun = func(*cobra.Command, []string) { a.steps.off = true }
	return a.requestCommand(cmd, provider.Provider.Needs, func(_ context.Context, plan *provider.Plan) error {
		return a.printPlan(plan, (*view.Printer).Needs)
	})
}

func (a *app) planCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan FILE",
		Short: "Show where a bundle's units would go, and change nothing",
		Long: "Show which machine each unit would get, or why none will do, and change nothing.\n" +
			"FILE is a Juju bundle, a juju-deployer file or a TOSCA template or CSAR; - is standard input.\n" +
			"For a template with operations, it also lists the steps that berth apply would run, and where.",
		Example: "  berth plan bundle.yaml --fleet machines.json --zones az1,az2,az3\n" +
			"  berth plan bundle.yaml --out plan.json && berth reserve plan.json",
	}
	a.addFleetFlag(cmd)
	out := cmd.Flags().StringP("out", "o", "", "also save the plan in `FILE`, for reserve to carry out exactly")
	a.steps.addOffFlag(cmd)
	return a.requestCommand(cmd, provider.Provider.Plan, func(ctx context.Context, plan *provider.Plan) error {
		if *out != "" {
			if err := a.savePlan(*out, plan); err != nil || *out == "-" {
				return err
			}
		}
		return a.steps.printPreview(ctx, plan, (*view.Printer).Plan)
	})
}

func (a *app) diffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "diff FILE",
		Short:   "Show what reserving a bundle would change, and what it would leave different",
		Example: "  berth diff bundle.yaml --model prod\n  berth diff bundle.yaml --model prod --check",
	}
	a.addFleetFlag(cmd)
	check := cmd.Flags().Bool("check", false, "exit with 5 if reserving would change anything")
	a.steps.addOffFlag(cmd)
	return a.requestCommand(cmd, provider.Provider.Diff, func(ctx context.Context, plan *provider.Plan) error {
		if err := a.steps.printPreview(ctx, plan, (*view.Printer).Diff); err != nil {
			return err
		}
		if *check && len(plan.Changes) > 0 {
			return fmt.Errorf("%w: reserving would make %s in model %s", errCheckFailed, view.Count(len(plan.Changes), "change"), plan.Name)
		}
		return nil
	})
}
