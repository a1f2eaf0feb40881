package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/provider"
)

// listedBy has, for the commands that take names, where to look one up. A command that is missing uses its parent's.
var listedBy = map[string]string{
	"machines":    "berth machines lists the machines.",
	"add-machine": "berth machines --free lists the machines that are free.",
	"what-if":     selectorAdvice,
	"waves":       selectorAdvice,
	"drain":       selectorAdvice,
	"capacity":    selectorAdvice,
	"sources":     "berth sources lists the sources.",
	"profiles":    "berth profiles lists the profiles.",
	"token":       "berth token list lists the tokens.",
	"credentials": "berth credentials list lists the operators.",
}

const selectorAdvice = "berth machines lists the machines, and berth status APP those of an application."

// onModel lists the commands whose model must exist.
var onModel = []string{"status", "operations", "apply", "export", "replace", "release", "rebalance", "models set", "models destroy", "profiles attach"}

// withNextStep adds to an error about a name the command to run next.
func (a *app) withNextStep(ctx context.Context, cmd *cobra.Command, p provider.Provider, failure error) error {
	name := commandName(cmd)
	switch {
	case errors.Is(failure, provider.ErrHeld) && (name == "machines remove" || name == "sources remove"):
		return advise(failure, "To give the machine up first: berth release --model MODEL MACHINE. To move its host: berth drain MACHINE.")
	case !errors.Is(failure, provider.ErrNotFound):
		return failure
	case !slices.Contains(onModel, name) && (name != "capacity" || !cmd.Flags().Changed("grow")):
		return withListing(cmd, failure)
	}
	models, err := p.Models(ctx)
	if err != nil {
		return failure
	}
	var names []string
	for _, m := range models {
		names = append(names, m.Name)
	}
	model := cmp.Or(a.model, provider.DefaultModel)
	switch {
	case slices.Contains(names, model) && cmd.Flags().Changed("with"):
		return advise(failure, "berth status --model "+model+" --full lists its hosts, and berth machines --free the machines that are free.")
	case slices.Contains(names, model):
		return adviseStatus(failure, model)
	case len(names) == 0:
		return fmt.Errorf("%w; berth reserve, berth import and berth add-machine start a model", failure)
	case name == "models set" || name == "models destroy":
		return fmt.Errorf("%w; the models are %s", failure, spelling.And(names))
	}
	meant, found := spelling.Nearest(model, names)
	if len(names) == 1 {
		meant = names[0]
	} else if !found {
		meant = "NAME"
	}
	return advise(fmt.Errorf("%w; the models are %s", failure, spelling.And(names)), "Give --model "+meant+", or set BERTH_MODEL.")
}

// withListing says which command lists the things of which one was not found.
func withListing(cmd *cobra.Command, failure error) error {
	for ; cmd.HasParent() && errors.Is(failure, provider.ErrNotFound); cmd = cmd.Parent() {
		if advice, found := listedBy[commandName(cmd)]; found {
			return advise(failure, advice)
		}
	}
	return failure
}

// advise puts a sentence on a line of its own after an error.
func advise(failure error, advice string) error { return fmt.Errorf("%w\n%s", failure, advice) }

func adviseStatus(failure error, model string) error {
	return advise(failure, "berth status --model "+model+" --full lists all that it has.")
}
