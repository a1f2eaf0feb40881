// Package cli is the command line of berth. Its commands read flags and files,
// call the provider, and hand the answer to package view.
package cli

import (
	"cmp"
	"context"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/internal/command"
)

// app is one run of the command line.
type app struct {
	command.Streams
	state, plugin, model string
	server, credentials  string
	format               outputFormat
	fleetFiles           []string
	yes, full            bool
	// inputs are the files that the command has read.
	inputs *document.ReadLog
	// result is what the command printed, kept for writePage.
	result any
	steps  *stepper
}

// Run runs berth with the arguments that follow its name, and returns its exit code.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{In: stdin, Out: stdout, Err: stderr, format: formatTable, inputs: document.StartReadLog()}
	defer a.inputs.Stop()
	root := a.rootCommand()
	if command.IsCompleting(args) {
		command.Complete(root, a.completers(ctx))
	}
	return command.Run(ctx, root, args, a.Streams, a.reportError)
}

// Command is the tree of commands, for making man pages and completions.
func Command() *cobra.Command { return (&app{format: formatTable}).rootCommand() }

func (a *app) rootCommand() *cobra.Command {
	a.steps = &stepper{app: a, own: map[string]bool{}, shown: map[string]bool{}}
	root := &cobra.Command{
		Use:   "berth",
		Short: "Place a deployment on machines, across zones",
		Long: "berth says which machine each unit of a deployment gets, or exactly why none will do.\n\n" +
			"Exit codes: 0 done, 1 bad input or a failure, 2 usage, 3 no placement exists, 4 search limit reached, 5 a check found a problem.",
		Example: "  berth machines add fleet.yaml\n  berth plan bundle.yaml\n  berth reserve bundle.yaml\n  berth status",
	}
	root.PersistentPreRunE = func(cmd *cobra.Command, args []string) error {
		return cmp.Or(checkArguments(cmd, args), a.checkFormat(cmd), a.checkCSV(cmd))
	}
	flags := root.PersistentFlags()
	flags.StringVar(&a.state, "state", "", "keep state in `DIR`, or at a postgres:// URL (default: $BERTH_STATE, else ~/.local/state/berth)")
	flags.StringVar(&a.server, "server", "", "use the server at `URL`, or any of several separated by commas, not a state (default: $BERTH_SERVER)")
	flags.StringVar(&a.credentials, "credentials", "", "show the server the credentials in `FILE` (default: $BERTH_CREDENTIALS, else ~/.config/berth/credentials.json)")
	flags.StringVar(&a.plugin, "plugin", "", "go through the provider plugin at `PATH`")
	flags.StringVarP(&a.model, "model", "m", os.Getenv("BERTH_MODEL"), "work on the model called `NAME` (default: $BERTH_MODEL, else default)")
	flags.Var(&a.format, "format", "print results in this `FORMAT`: table, json, yaml, html or csv")
	flags.BoolVar(&a.full, "full", false, "print every row, name and reason, even if that takes more than a screen")
	flags.BoolVarP(&a.yes, "yes", "y", false, "do not ask before anything destructive")

	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, c := range commands {
			c.GroupID = title
			root.AddCommand(c)
		}
	}
	group("Plan a deployment",
		a.needsCommand(),
		a.planCommand(),
		a.diffCommand(),
		a.reserveCommand(),
		a.applyCommand(),
	)
	group("Work on a model",
		a.statusCommand(),
		a.operationsCommand(),
		a.addMachineCommand(),
		a.replaceCommand(),
		a.releaseCommand(),
		a.importCommand(),
		a.exportCommand(),
		a.modelsCommand(),
	)
	group("Plan maintenance",
		a.whatIfCommand(),
		a.wavesCommand(),
		a.drainCommand(),
		a.rebalanceCommand(),
		a.capacityCommand(),
	)
	group("Keep the inventory",
		a.machinesCommand(),
		a.enlistCommand(),
		a.sourcesCommand(),
		a.profilesCommand(),
		a.backupCommand(),
		a.restoreCommand(),
	)
	group("Run a server",
		a.serveCommand(),
		a.tokenCommand(),
		a.credentialsCommand(),
		a.authorityCommand(),
		a.logCommand(),
	)
	command.AddVersion(root)
	command.RefuseEmpty(root, neverEmpty...)
	return root
}
