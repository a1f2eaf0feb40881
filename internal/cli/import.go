package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/berth-project/berth/internal/cli/view"
	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/juju"
)

func (a *app) importCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import STATUS [BUNDLE]",
		Short: "Adopt a model that Juju runs, or catch up with it",
		Long: "Bring a model and the inventory into line with the output of juju status --format json or yaml.\n" +
			"The output of juju export-bundle, before or after it, adds options, constraints and exact relations.\n" +
			"The model takes Juju's numbers, and keeps what is planned but not in Juju yet.",
		Example: "  juju status -m prod --format json | berth import - --model prod\n  berth import status.json bundle.yaml --model prod",
	}
	exported := cmd.Flags().String("bundle", "", "read the output of juju export-bundle from `FILE`")
	dryRun := cmd.Flags().Bool("dry-run", false, "show what would change, and change nothing")
	cmd.RunE = a.withProvider(func(ctx context.Context, p provider.Provider, paths []string) error {
		if *exported != "" {
			paths = append(paths, *exported)
		}
		if len(paths) > 2 || len(paths) == 2 && paths[0] == paths[1] {
			return command.Usage("give one status, and at most one bundle")
		}
		request, notices, err := juju.ReadRunning(paths...)
		if a.notify(notices...); err != nil {
			return err
		}
		request.Model, request.DryRun = a.model, *dryRun
		plan, err := p.Import(ctx, request)
		if err != nil {
			return err
		}
		return a.printPlan(plan, func(page *view.Page, plan *provider.Plan) { page.Imported(plan, request.Running.Name, *dryRun) })
	})
	return cmd
}
