package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/berth-project/berth/internal/cli/view"
	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/provider"
)

// input is what a command carries out: a bundle with its flags, or a saved plan.
type input struct {
	cmd   *cobra.Command
	flags requestFlags
	// bundleOnly holds the flags that cannot be used with a saved plan.
	bundleOnly []*pflag.Flag
	plan       string
}

// addInput adds the input flags. Call it first: it treats every flag that cmd already has as bundleOnly.
func (a *app) addInput(cmd *cobra.Command) *input {
	in := &input{cmd: cmd}
	in.flags.add(cmd)
	cmd.Flags().VisitAll(func(f *pflag.Flag) { in.bundleOnly = append(in.bundleOnly, f) })
	cmd.Flags().StringVar(&in.plan, "plan", "", "carry out the plan saved in `FILE`, in place of a bundle")
	a.addFleetFlag(cmd)
	a.steps.addOffFlag(cmd)
	a.steps.addRunFlags(cmd)
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if in.plan != "" && len(args) == 0 {
			return nil
		}
		return command.Arguments(cmd, args)
	}
	return in
}

// readInput returns a saved plan, or else a request.
func (a *app) readInput(ctx context.Context, p provider.Provider, in *input, args []string) (*provider.Plan, provider.Request, error) {
	path := in.plan
	switch {
	case (path == "") == (len(args) == 0):
		return nil, provider.Request{}, command.Usage("give one FILE: a bundle, or a saved plan")
	case path != "":
	case isSavedPlan(args[0]):
		path = args[0]
	default:
		request, err := a.readRequest(ctx, p, args[0], &in.flags)
		return nil, request, err
	}
	for _, flag := range in.bundleOnly {
		if flag.Changed {
			return nil, provider.Request{}, command.Usage("--%s cannot change a saved plan: give it to berth plan", flag.Name)
		}
	}
	plan, err := loadPlan(path)
	if err == nil && cmp.Or(a.model, plan.Name) != plan.Name {
		err = command.Usage("%s is a plan for model %s, not %s", path, plan.Name, a.model)
	}
	if err == nil {
		a.steps.adoptPlan(plan)
	}
	return plan, provider.Request{}, err
}

func (a *app) reserveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reserve FILE",
		Short: "Plan a bundle and hold its machines for the model",
		Long: "Plan a bundle, and record the plan and its machines in the model, all or nothing.\n" +
			"It adds what is missing, never moves or removes a unit, and touches no machine.\n" +
			"With --prune it also releases what the bundle lacks, as berth release does, after it has shown that and asked.\n" +
			"FILE may also be a plan saved by berth plan --out, which is carried out exactly or refused as stale.",
		Example: "  berth reserve bundle.yaml --model prod --zones az1,az2,az3\n  berth reserve bundle.yaml --model prod --prune",
	}
	in := a.addInput(cmd)
	cmd.RunE = a.withProvider(func(ctx context.Context, p provider.Provider, args []string) error {
		plan, request, err := a.readInput(ctx, p, in, args)
		if err != nil {
			return err
		}
		commit := func(plan *provider.Plan) (*provider.Plan, error) { return a.commit(ctx, p, plan) }
		switch {
		case plan != nil:
			plan, err = a.commitConfirmed(ctx, plan, commit)
		case request.Prune:
			plan, err = a.prune(ctx, p, request, commit)
		default:
			plan, err = p.Reserve(ctx, request)
		}
		if err != nil {
			return err
		}
		a.steps.remember()
		a.steps.noteObstacles(problemsOf(cmp.Or(request.Runbook, plan.Runbook)))
		return a.printPlan(plan, (*view.Printer).Done)
	})
	return cmd
}
