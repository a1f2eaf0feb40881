package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/berth-project/berth/internal/cli/view"
	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/format/ansible"
)

func (a *app) whatIfCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "what-if SELECTOR...",
		Short: "Say whether some machines may be down together",
		Long: "Say whether some machines, with their guests, may be down together. They may not if that takes an application of any\n" +
			"model past its allowance: its max-unavailable or, without one, a single unit and never its majority. Lost units count.\n\n" +
			"The exit code is 5 if they may not. It is 1 if nothing is known to break, but berth cannot see all of a model.\n\n" + selectorHelp,
		Example: "  berth what-if node07\n  berth what-if rack=az1/r2 --format json\n  berth what-if node01 node04 --interrupt grafana",
	}
	var request provider.WhatIfRequest
	cmd.Flags().Func("interrupt", "let one machine alone take these `APPS` past their allowance, unless they have lost units; APP or MODEL:APP, with commas", func(text string) error {
		request.Interrupt = append(request.Interrupt, strings.FieldsFunc(text, func(c rune) bool { return c == ',' || unicode.IsSpace(c) })...)
		return nil
	})
	cmd.RunE = a.withProvider(func(ctx context.Context, p provider.Provider, selectors []string) error {
		request.Selectors = selectors
		impact, err := p.WhatIf(ctx, request)
		if err != nil {
			return err
		}
		a.notify(impact.Notices...)
		if err := a.print(impact, func(printer *view.Printer) { printer.Impact(impact) }); err != nil {
			return err
		}
		switch {
		case len(impact.Breaks) > 0:
			return fmt.Errorf("%w: %s would be past the allowance", errCheckFailed, view.Count(len(impact.Breaks), "application"))
		case !impact.Safe:
			return errors.New("cannot tell whether that is safe: more may be down than berth can see")
		}
		return nil
	})
	return cmd
}

func (a *app) wavesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "waves SELECTOR...",
		Short: "Divide machines into the fewest groups that may each be down together",
		Long: "Divide machines into the fewest groups that may each be down together, and say which applications set the count.\n" +
			"An application that one machine alone takes past its allowance is listed as interrupted, and loses no other unit with it.\n\n" +
			"The exit code is 5, with no waves, if such an application has lost units already.\n\n" + selectorHelp,
		Example: "  berth waves '*'\n  berth waves tags=ceph --format json\n  berth waves zone=az1 --as ansible --out waves.yaml",
	}
	var request provider.WavesRequest
	cmd.Flags().Int64Var(&request.SearchLimit, "search-limit", 0, "take at most `N` steps to look for fewer waves (default: 50 million)")
	as := cmd.Flags().String("as", "", "write the waves in this `FORM`: ansible, an inventory with a group for each")
	out := cmd.Flags().StringP("out", "o", "", "with --as, write to `PATH`, not to standard output")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		switch {
		case request.SearchLimit < 0:
			return command.Usage("--search-limit cannot be negative")
		case cmd.Flags().Changed("as") && !strings.EqualFold(*as, "ansible"):
			return command.Usage("--as %q: use ansible, or --format for json, yaml and html", *as)
		case *out != "" && *as == "":
			return command.Usage("--out needs --as ansible")
		case *as != "" && *out == "" && a.format != formatTable:
			return command.Usage("--as and --format both write to standard output: give --out too")
		}
		return nil
	}
	cmd.RunE = a.withProvider(func(ctx context.Context, p provider.Provider, selectors []string) error {
		request.Selectors = selectors
		schedule, err := p.Waves(ctx, request)
		if err != nil {
			return err
		}
		a.notify(schedule.Notices...)
		if *as != "" && *out == "" {
			view.NewPrinter(a.Err).ScheduleSummary(schedule)
		} else if err := a.print(schedule, func(printer *view.Printer) { printer.Schedule(schedule) }); err != nil {
			return err
		}
		switch {
		case len(schedule.Blocked) > 0:
			return fmt.Errorf("%w: lost units have used up the allowance of %s", errCheckFailed, view.Count(len(schedule.Blocked), "application"))
		case *as == "":
			return nil
		}
		list, err := p.Machines(ctx, provider.MachineQuery{Names: schedule.Machines})
		if err != nil {
			return err
		}
		return a.writeFile(*out, func(w io.Writer) error { return ansible.WriteWaves(w, schedule.Waves, list.Machines) })
	})
	return cmd
}
