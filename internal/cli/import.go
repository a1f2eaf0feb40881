package cli

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/internal/cli/view"
	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/format/juju"
)

func (a *app) importCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import STATUS [BUNDLE]",
		Short: "Adopt a model that Juju runs, or catch up with it",
		Long: "Bring a model and the inventory into line with the output of juju status --format json or yaml.\n" +
			"The output of juju export-bundle, before or after it, adds options, constraints and exact relations.\n" +
			"The model takes Juju's numbers, and keeps what is planned but not in Juju yet.\n" +
			"If it would remove anything, it shows what and asks. A later import restores what a filtered status left out.",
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
		a.notify(notices...)
		if err != nil {
			return err
		}
		request.Model, request.DryRun = a.model, *dryRun
		var plan *provider.Plan
		if a.yes || *dryRun {
			plan, err = p.Import(ctx, request)
		} else {
			plan, err = a.importIfConfirmed(ctx, p, request, slices.Contains(paths, document.Stdin))
		}
		if err != nil {
			return err
		}
		tense := view.Did
		if *dryRun {
			tense = view.Would
		}
		return a.printPlan(plan, func(printer *view.Printer, plan *provider.Plan) {
			printer.Imported(plan, request.Running.Name, tense)
		})
	})
	return cmd
}

// importIfConfirmed imports, unless that would remove anything. Then it asks, and does just what it showed.
func (a *app) importIfConfirmed(ctx context.Context, p provider.Provider, request provider.ImportRequest, piped bool) (*provider.Plan, error) {
	guarded := request
	guarded.PreviewRemovals = true
	plan, err := p.Import(ctx, guarded)
	if errors.Is(err, provider.ErrUnsupported) {
		plan, err = importOrPreview(ctx, p, request)
	}
	if err != nil || len(plan.Removals()) == 0 {
		return plan, err
	}
	request.Expected = &provider.Preview{Changes: plan.Changes}
	return a.confirmAndImport(ctx, p, request, plan, piped)
}

// importOrPreview does in two calls what PreviewRemovals does in one, for a provider that lacks it.
func importOrPreview(ctx context.Context, p provider.Provider, request provider.ImportRequest) (*provider.Plan, error) {
	dryRun := request
	dryRun.DryRun = true
	if preview, err := p.Import(ctx, dryRun); err != nil || len(preview.Removals()) > 0 {
		return preview, err
	}
	return p.Import(ctx, request)
}

func (a *app) confirmAndImport(ctx context.Context, p provider.Provider, request provider.ImportRequest, preview *provider.Plan, piped bool) (*provider.Plan, error) {
	a.notify(preview.Notices...)
	a.showBeforeQuestion(func(printer *view.Printer) { printer.Proposal(preview.Name, preview.Changes) })
	asker := a
	if piped {
		terminal, err := a.openTerminal()
		if err != nil {
			return nil, errors.New("nothing was changed: this import removes things, and there is no terminal to ask on; if the status is whole, give --yes")
		}
		defer terminal.Close()
		asker = new(*a)
		asker.In = terminal
	}
	if err := asker.confirm(ctx, "Is the status whole, and these to be removed?"); err != nil {
		return nil, err
	}
	plan, err := p.Import(ctx, request)
	if err != nil {
		return nil, err
	}
	plan.Notices = slices.DeleteFunc(plan.Notices, func(notice string) bool { return slices.Contains(preview.Notices, notice) })
	return plan, nil
}

// openTerminal opens the terminal on which a question would be seen, for when standard input holds a file.
func (a *app) openTerminal() (*os.File, error) {
	if screen, ok := a.Err.(*os.File); !ok || !term.IsTerminal(int(screen.Fd())) {
		return nil, errors.New("standard error is not a terminal")
	}
	return os.Open("/dev/tty")
}
