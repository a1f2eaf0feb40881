package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/berth-project/berth/internal/cli/view"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/operations"
)

func (a *app) operationsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "operations",
		Short: "List a model's steps, how each ended, and its outputs",
		Long: "List the steps of a model's lifecycle operations in the order in which they run, with how far each has come.\n" +
			"Then show the end of each failed step's output or, once all are done, the template's outputs. It runs nothing.",
		Example: "  berth operations --model shop\n  berth operations --format json",
	}
	show := cmd.Flags().Bool("show", false, "also print the files of the stored operations")
	cmd.RunE = a.withProvider(func(ctx context.Context, p provider.Provider, _ []string) error {
		v, err := operations.Load(ctx, p, a.model)
		if err != nil {
			return err
		}
		graph, err := v.Setup()
		if err != nil {
			return err
		}
		a.steps.noteObstacles(problemsOf(v.Book))
		steps := append(graph.Steps(), v.TeardownBegun()...)
		report := newStepReport(steps)
		if len(graph.Pending()) == 0 {
			report = a.steps.report(v, steps)
		}
		failed := slices.DeleteFunc(slices.Clone(steps), func(step provider.Step) bool { return step.Status != provider.StepFailed })
		return a.print(report, func(printer *view.Printer) {
			if *show {
				printer.RunbookFiles(v.Book)
			}
			printer.Steps(steps)
			printer.StepFailures(failed, len(failed))
			printer.Outputs(report.Outputs)
		})
	})
	return cmd
}
