package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-project/berth/internal/cli/page"
	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

// pages lists the commands that have a page and, for those that print a plan, how it is drawn.
var pages = map[string]func(*provider.Plan, []inventory.Machine) *page.Page{
	"plan": page.Plan, "diff": page.Plan, "reserve": page.Done, "apply": page.Done, "status": page.Status,
	"machines": nil, "machines list": nil, "machines show": nil,
}

func commandName(cmd *cobra.Command) string {
	return strings.TrimPrefix(cmd.CommandPath(), cmd.Root().Name()+" ")
}

// checkFormat stops a command that could not show its result, before it changes anything.
func (a *app) checkFormat(cmd *cobra.Command, _ []string) error {
	if _, drawn := pages[commandName(cmd)]; a.format == html && !drawn {
		return command.Usage("%s has no page: --format html is for plan, diff, reserve, apply, status and machines", commandName(cmd))
	}
	return nil
}

// writePage draws the result that a command left, or its refusal. A page shows
// more than either holds, so it is drawn while the provider is still open.
func (a *app) writePage(cmd *cobra.Command, p provider.Provider, failure error) error {
	if refusal, refused := errors.AsType[*provider.Refusal](failure); refused {
		a.result = refusal
	}
	if a.format != html || a.result == nil {
		return failure
	}
	drawn, err := a.drawResult(cmd, p)
	if err == nil {
		err = drawn.Write(a.Out)
	}
	if err != nil {
		return fmt.Errorf("cannot draw the result: %w", err)
	}
	return failure
}

func (a *app) drawResult(cmd *cobra.Command, p provider.Provider) (*page.Page, error) {
	if list, ok := a.result.(*provider.MachineList); ok {
		models, err := holders(cmd.Context(), p, list.Machines)
		return page.Machines(list, models), err
	}
	fleet, err := p.Machines(cmd.Context(), provider.MachineQuery{})
	if err != nil {
		return nil, err
	}
	switch result := a.result.(type) {
	case *provider.Refusal:
		return page.Refusal(result, fleet.Machines), nil
	case *provider.Plan:
		return pages[commandName(cmd)](result, fleet.Machines), nil
	}
	return nil, fmt.Errorf("a %T has no page", a.result)
}

// holders reads the models that hold any of some machines.
func holders(ctx context.Context, p provider.Provider, machines []inventory.Machine) ([]*provider.Plan, error) {
	var models []*provider.Plan
	seen := map[string]bool{"": true}
	for i := range machines {
		if name := machines[i].Model; !seen[name] {
			model, err := p.Status(ctx, name)
			if err != nil {
				return nil, err
			}
			seen[name], models = true, append(models, model)
		}
	}
	return models, nil
}
