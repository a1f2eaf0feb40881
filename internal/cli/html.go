package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth-project/berth/internal/cli/page"
	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/provider"
)

// pages lists the commands that have a page and, for those that print a plan, how it is drawn.
var pages = map[string]func(page.Model) *page.Page{
	"plan": page.Plan, "diff": page.Plan, "reserve": page.Done, "apply": page.Done, "status": page.Status,
	"machines": nil, "machines list": nil, "machines show": nil, "what-if": nil, "waves": nil,
}

func commandName(cmd *cobra.Command) string {
	return strings.TrimPrefix(cmd.CommandPath(), cmd.Root().Name()+" ")
}

// checkFormat stops a command that could not show its result, before it changes anything.
func (a *app) checkFormat(cmd *cobra.Command) error {
	if _, drawn := pages[commandName(cmd)]; a.format == formatHTML && !drawn {
		return command.Usage("%s has no page: --format html is for plan, diff, reserve, apply, status, machines, what-if and waves", commandName(cmd))
	}
	return nil
}

// writePage writes a command's result, or its refusal, as HTML. A page also needs
// the machines, so this runs while the provider is still open.
func (a *app) writePage(cmd *cobra.Command, p provider.Provider, commandErr error) error {
	if refusal, refused := errors.AsType[*provider.Refusal](commandErr); refused {
		a.result = refusal
	}
	if a.format != formatHTML || a.result == nil {
		return commandErr
	}
	drawn, err := a.drawResult(cmd, p)
	if err == nil {
		err = drawn.Write(a.Out, commandName(cmd), time.Now())
	}
	if err != nil {
		return fmt.Errorf("cannot draw the result: %w", err)
	}
	return commandErr
}

func (a *app) drawResult(cmd *cobra.Command, p provider.Provider) (*page.Page, error) {
	all, err := p.Machines(cmd.Context(), provider.MachineQuery{})
	if err != nil {
		return nil, err
	}
	cloud := page.Cloud{Fleet: all.Machines}
	switch result := a.result.(type) {
	case *provider.Refusal:
		return page.Refusal(a.refusedModel(cmd), result, all.Machines), nil
	case *provider.MachineList:
		cloud.Models, err = statuses(cmd.Context(), p, "")
		return page.Machines(result, cloud), err
	case *provider.Impact:
		cloud.Models, err = statuses(cmd.Context(), p, "")
		return page.Impact(cmd.Flags().Args(), result, cloud), err
	case *provider.Schedule:
		cloud.Models, err = statuses(cmd.Context(), p, "")
		return page.Schedule(result, cloud), err
	case *provider.Plan:
		model := page.Model{Plan: result, Fleet: all.Machines}
		if result.Verdict == nil {
			model.Stored, err = p.Status(cmd.Context(), result.Name)
		}
		if err != nil && !errors.Is(err, provider.ErrNotFound) {
			return nil, err
		}
		model.Others, err = statuses(cmd.Context(), p, result.Name)
		return pages[commandName(cmd)](model), err
	}
	return nil, fmt.Errorf("a %T has no page", a.result)
}

// refusedModel names the model that a refusal is about, or nothing if it cannot tell. A saved plan names its own.
func (a *app) refusedModel(cmd *cobra.Command) string {
	planFlag, _ := cmd.Flags().GetString("plan") // not every command has it
	if path := cmp.Or(planFlag, cmd.Flags().Arg(0)); isSavedPlan(path) {
		if plan, err := loadPlan(path); err == nil {
			return plan.Name
		}
	}
	if planFlag != "" {
		return a.model
	}
	return cmp.Or(a.model, provider.DefaultModel)
}

// statuses returns the status of every model but one.
func statuses(ctx context.Context, p provider.Provider, except string) ([]*provider.Plan, error) {
	models, err := p.Models(ctx)
	if err != nil {
		return nil, err
	}
	var list []*provider.Plan
	for _, model := range models {
		if model.Name == except {
			continue
		}
		switch status, err := p.Status(ctx, model.Name); {
		case errors.Is(err, provider.ErrNotFound): // destroyed meanwhile
		case err != nil:
			return nil, err
		default:
			list = append(list, status)
		}
	}
	return list, nil
}
