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
)

// format is the value of --format.
type format string

const (
	table format = "table"
	json  format = "json"
	yaml  format = "yaml"
	html  format = "html"
)

func (f *format) String() string { return string(*f) }
func (f *format) Type() string   { return "FORMAT" }

func (f *format) Set(text string) error {
	if *f = format(strings.ToLower(text)); !slices.Contains([]format{table, json, yaml, html}, *f) {
		return errors.New("use table, json, yaml or html")
	}
	return nil
}

// print writes a result to standard output: as data, or for people as draw does.
func (a *app) print(data any, draw func(*view.Page)) error {
	out := bufio.NewWriterSize(a.Out, 64<<10)
	var err error
	switch a.format {
	case json:
		err = document.WriteJSON(out, data)
	case yaml:
		err = document.WriteYAML(out, data)
	case html:
		a.result = data
	default:
		draw(view.NewPage(out))
	}
	return errors.Join(err, out.Flush())
}

// printPlan leaves out what is kept only for export, since options can hold passwords.
func (a *app) printPlan(plan *provider.Plan, draw func(*view.Page, *provider.Plan)) error {
	a.notify(plan.Notices...)
	shown := *plan
	shown.Model, shown.Basis = *plan.Clone(), provider.Basis{}
	shown.Kept, shown.Retired, shown.Deployment = nil, nil, provider.Deployment{}
	for i := range shown.Applications {
		shown.Applications[i].Kept = nil
	}
	for i := range shown.Hosts {
		shown.Hosts[i].Kept = nil
	}
	return a.print(&shown, func(page *view.Page) { draw(page, &shown) })
}

func (a *app) printChanges(changes []provider.Change) error {
	return a.print(map[string][]provider.Change{"changes": changes}, func(page *view.Page) { page.Changes(changes) })
}

// explain reports the failures that have more to say than one line, or an exit code of their own.
func (a *app) explain(err error) int {
	var refusal *provider.Refusal
	var mistakes document.Mistakes
	page := view.NewPage(a.Err)
	switch {
	case errors.As(err, &refusal):
		a.notify(refusal.Notices...)
		page.Refusal(refusal)
		if a.print(map[string]*provider.Refusal{"refusal": refusal}, func(*view.Page) {}) != nil {
			return command.ExitFailure
		}
		return exitNoPlacement
	case errors.As(err, &mistakes) && len(mistakes) > 1:
		page.Line("berth: %d mistakes:\n%s", len(mistakes), mistakes)
		return command.ExitFailure
	case errors.Is(err, provider.ErrSearchLimit):
		page.Line("berth: %v.\nA placement may still exist: raise --search-limit, or tie some machines to zones.", err)
		return exitSearchLimit
	case errors.Is(err, provider.ErrStale):
		page.Line("berth: %v.\nNothing was changed: plan again.", err)
		return command.ExitFailure
	}
	return 0
}

// changing makes the RunE of a command that prints what it changed.
func (a *app) changing(change func(context.Context, provider.Provider, []string) ([]provider.Change, error)) func(*cobra.Command, []string) error {
	return a.withProvider(func(ctx context.Context, p provider.Provider, args []string) error {
		changes, err := change(ctx, p, args)
		if err != nil {
			return err
		}
		return a.printChanges(changes)
	})
}
