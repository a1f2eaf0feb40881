package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/internal/cli/view"
	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/provider"
)

func (a *app) capacityCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "capacity [SELECTOR...]",
		Short: "Say what is free and held, or how far an application can grow",
		Long: "Count the machines, CPUs, memory and disks that are free, held by any model, or neither, by zone and by shape.\n" +
			"The room on LXD members is counted apart from whole machines.\n\n" +
			"With --grow, say how many units an application can gain under its policies, and what stops the next.\n\n" + selectorHelp,
		Example: "  berth capacity\n  berth capacity zone=az1 --by rack\n  berth capacity --grow ceph-osd --model ceph",
	}
	var grow provider.GrowthRequest
	by := cmd.Flags().String("by", "", "list every domain of this `KIND`, or every shape")
	cmd.Flags().StringVar(&grow.Application, "grow", "", "find the most units that `APP` can gain")
	cmd.Flags().StringVar(&grow.ContainersOn, "containers-on", "", "with --grow, put the new units in containers on the hosts of `APP`")
	cmd.Flags().Int64Var(&grow.SearchLimit, "search-limit", 0, "with --grow, take at most `N` steps to find the most (default: 1 billion)")
	cmd.PreRunE = func(cmd *cobra.Command, selectors []string) error {
		switch {
		case grow.SearchLimit < 0:
			return command.Usage("--search-limit cannot be negative")
		case grow.Application == "" && (grow.ContainersOn != "" || grow.SearchLimit != 0):
			return command.Usage("--containers-on and --search-limit need --grow")
		case grow.Application != "" && len(selectors) > 0:
			return command.Usage("--grow takes no selectors: the application's constraints choose its machines")
		}
		return command.NotBoth(cmd, "by", "grow")
	}
	cmd.RunE = a.withProvider(func(ctx context.Context, p provider.Provider, selectors []string) error {
		if grow.Application == "" {
			return a.printCapacity(ctx, p, selectors, strings.ToLower(*by))
		}
		grow.Model = a.model
		growth, err := p.Growth(ctx, grow)
		if err != nil {
			return err
		}
		a.notify(growth.Notices...)
		return a.print(growth, func(printer *view.Printer) { printer.Growth(growth) })
	})
	return cmd
}

func (a *app) printCapacity(ctx context.Context, p provider.Provider, selectors []string, by string) error {
	report, err := p.Capacity(ctx, provider.CapacityRequest{Selectors: selectors})
	if err != nil {
		return err
	}
	if choices := view.CapacityLists(report); by != "" && len(report.Domains) > 0 && !slices.Contains(choices, by) {
		return fmt.Errorf("--by %.80q: these machines can be listed by %s", by, spelling.And(choices))
	}
	a.notify(report.Notices...)
	return a.print(report, func(printer *view.Printer) { printer.Capacity(report, by) })
}
