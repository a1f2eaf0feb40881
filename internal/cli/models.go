package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/berth-project/berth/internal/cli/view"
	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

// wholeStatus is status for an export, which would be wrong without the model's options.
func (a *app) wholeStatus(ctx context.Context, p provider.Provider) (*provider.Plan, error) {
	plan, err := p.Status(ctx, a.model)
	if err == nil && plan.Redacted {
		return nil, fmt.Errorf("%w: an export needs the role operator, since a reader is not shown the model's options", provider.ErrForbidden)
	}
	return plan, err
}

func (a *app) addMachineCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "add-machine [MACHINE...]",
		Short:   "Add empty hosts to a model, ahead of any bundle",
		Long:    "Add an empty host on each named machine or, with no names, on machines that berth chooses.",
		Example: "  berth add-machine node03\n  berth add-machine -n 2 --constraints 'mem=64G zones=az1'",
	}
	var settings settingsFlags
	var wanted []string
	settings.add(cmd)
	flags := cmd.Flags()
	flags.StringArrayVar(&wanted, "constraints", nil, "`CONSTRAINTS` for these hosts")
	count := flags.IntP("count", "n", 1, "choose `N` machines")
	base := flags.String("base", "", "the hosts' `BASE`, such as ubuntu@24.04")
	cmd.RunE = a.withProvider(func(ctx context.Context, p provider.Provider, args []string) (err error) {
		request := provider.HostRequest{Model: a.model, Settings: settings.change, Count: *count, Machines: args, Base: inventory.Base(*base)}
		if len(args) > 0 && !flags.Changed("count") {
			request.Count = 0
		}
		if request.Constraints, err = parseConstraints(wanted); err != nil {
			return err
		}
		plan, err := p.AddHosts(ctx, request)
		if err != nil {
			return err
		}
		return a.printPlan(plan, (*view.Printer).Changed)
	})
	return cmd
}

func (a *app) modelsCommand() *cobra.Command {
	list := a.withProvider(func(ctx context.Context, p provider.Provider, _ []string) error {
		models, err := p.Models(ctx)
		if err != nil {
			return err
		}
		return a.print(map[string][]provider.ModelSummary{"models": models}, func(printer *view.Printer) { printer.Models(models) })
	})
	cmd := &cobra.Command{Use: "models", Short: "List, change and destroy models", RunE: list}
	cmd.AddCommand(
		&cobra.Command{Use: "list", Short: "List the models", RunE: list},
		a.setModelCommand(),
		a.destroyModelCommand(),
	)
	return cmd
}

func (a *app) destroyModelCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "destroy NAME", Short: "Release all of a model's machines, and forget it", Example: "  berth models destroy staging"}
	request := provider.ReleaseRequest{All: true}
	a.addReleaseFlags(cmd, &request)
	cmd.RunE = a.withProvider(func(ctx context.Context, p provider.Provider, args []string) error {
		a.model = args[0]
		return a.release(ctx, p, request)
	})
	return cmd
}

func (a *app) setModelCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "set [NAME]",
		Short:   "Change what a model remembers; its units stay where they are",
		Example: "  berth models set prod --zones az1,az2,az3,az4\n  berth models set prod --constraints ''",
	}
	var settings settingsFlags
	settings.addWithConstraints(cmd)
	cmd.RunE = a.withProvider(func(ctx context.Context, p provider.Provider, args []string) error {
		change, err := settings.read()
		if err != nil {
			return err
		}
		if change == (provider.SettingsChange{}) {
			return command.Usage("give a setting to change, such as --zones")
		}
		if len(args) > 0 {
			a.model = args[0]
		}
		// A misspelt name must not start a new model.
		if _, err := p.Status(ctx, a.model); err != nil {
			return err
		}
		plan, err := p.Reserve(ctx, provider.Request{Model: a.model, Settings: change})
		if err != nil {
			return err
		}
		return a.printPlan(plan, (*view.Printer).Changed)
	})
	return cmd
}
