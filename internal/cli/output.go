package cli

import (
	"bufio"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/internal/cli/view"
	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/provider"
)

const (
	exitNoPlacement = 3
	exitSearchLimit = 4
	exitCheckFailed = 5
)

// errCheckFailed is the error of a command that has printed its result, and whose --check found a problem in it.
var errCheckFailed = errors.New("the check found a problem")

// outputFormat is the value of --format.
type outputFormat string

const (
	formatTable outputFormat = "table"
	formatJSON  outputFormat = "json"
	formatYAML  outputFormat = "yaml"
	formatHTML  outputFormat = "html"
)

func (f *outputFormat) String() string { return string(*f) }
func (f *outputFormat) Type() string   { return "FORMAT" }

func (f *outputFormat) Set(text string) error {
	*f = outputFormat(strings.ToLower(text))
	if !slices.Contains([]outputFormat{formatTable, formatJSON, formatYAML, formatHTML, formatCSV}, *f) {
		return errors.New("use table, json, yaml, html or csv")
	}
	return nil
}

// print writes a result to standard output in the chosen format. draw prints the table format.
func (a *app) print(data any, draw func(*view.Printer)) error {
	out := bufio.NewWriterSize(a.Out, 64<<10)
	var err error
	switch a.format {
	case formatJSON:
		err = document.WriteJSON(out, data)
	case formatYAML:
		err = document.WriteYAML(out, data)
	case formatCSV:
		err = writeCSV(out, data)
	case formatHTML:
		a.result = data
	default:
		screen := command.ScreenOf(a.Out)
		if view.Fit(out, screen, a.full, draw) && !screen.Terminal && command.ScreenOf(a.Err).Terminal {
			// A filter such as grep would hide the output's own note.
			defer a.notify("the output was cut short: " + view.FullFlag + " gives all of it")
		}
	}
	return errors.Join(err, out.Flush())
}

// showBeforeQuestion writes to standard error, and leaves room on the screen for the question and its warnings.
func (a *app) showBeforeQuestion(draw func(*view.Printer)) {
	const questionRows = 4
	screen := command.ScreenOf(a.Err)
	screen.Rows -= questionRows
	view.Fit(a.Err, screen, a.full, draw)
}

// printPlan leaves out what is kept only for export, and the runbook, since options and inputs can hold passwords.
func (a *app) printPlan(plan *provider.Plan, draw func(*view.Printer, *provider.Plan)) error {
	return a.printPlanWith(plan, nil, draw)
}

// printPlanWith adds to a plan's JSON what there is to say of its steps. steps may be nil.
func (a *app) printPlanWith(plan *provider.Plan, steps *stepReport, draw func(*view.Printer, *provider.Plan)) error {
	a.notify(plan.Notices...)
	if a.format == formatHTML {
		// A page shows no option, and needs the charms to tell which applications share an allowance.
		return a.print(plan, nil)
	}
	shown := *plan
	shown.Model = *plan.Clone()
	shown.Basis = provider.Basis{}
	shown.Kept = nil
	shown.Runbook = nil
	shown.Retired = nil
	shown.Deployment = provider.Deployment{}
	for i := range shown.Applications {
		shown.Applications[i].Kept = nil
	}
	for i := range shown.Hosts {
		shown.Hosts[i].Kept = nil
	}
	var data any = &shown
	if steps != nil && a.format != formatHTML {
		data = struct {
			*provider.Plan
			*stepReport
		}{&shown, steps}
	}
	return a.print(data, func(printer *view.Printer) { draw(printer, &shown) })
}

func (a *app) printChanges(changes []provider.Change) error {
	return a.print(map[string][]provider.Change{"changes": changes}, func(printer *view.Printer) { printer.Changes(changes, view.Did) })
}

// reportError prints the errors that need more than one line or their own exit code, and returns that code. For others it returns 0.
func (a *app) reportError(err error) int {
	var refusal *provider.Refusal
	var mistakes document.Mistakes
	printer := view.NewPrinter(a.Err)
	switch {
	case errors.Is(err, errCheckFailed):
		printer.Line("berth: %v", err)
		return exitCheckFailed
	case errors.As(err, &refusal):
		a.notify(refusal.Notices...)
		view.Fit(a.Err, command.ScreenOf(a.Err), a.full, func(printer *view.Printer) { printer.BriefRefusal(refusal) })
		if a.print(map[string]*provider.Refusal{"refusal": refusal}, func(*view.Printer) {}) != nil {
			return command.ExitFailure
		}
		return exitNoPlacement
	case errors.As(err, &mistakes) && len(mistakes) > 1:
		listed, complete := mistakes.Summary()
		if a.full {
			listed = mistakes.Error()
		} else if !complete {
			listed += "\nTo list each one, add --full."
		}
		printer.Line("berth: %d mistakes:\n%s", len(mistakes), listed)
		return command.ExitFailure
	case errors.Is(err, provider.ErrSearchLimit):
		printer.Line("berth: %v.\nA placement may still exist: raise --search-limit, or tie some machines to zones.", err)
		return exitSearchLimit
	case errors.Is(err, provider.ErrStale):
		printer.Line("berth: %v.\nNothing was changed: plan again.", err)
		return command.ExitFailure
	}
	return 0
}

// withChanges makes the RunE of a command that prints the changes it made.
func (a *app) withChanges(change func(context.Context, provider.Provider, []string) ([]provider.Change, error)) func(*cobra.Command, []string) error {
	return a.withProvider(func(ctx context.Context, p provider.Provider, args []string) error {
		changes, err := change(ctx, p, args)
		if err != nil {
			return err
		}
		return a.printChanges(changes)
	})
}
