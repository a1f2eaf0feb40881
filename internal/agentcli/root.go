// Package agentcli is the command line of berth-agent.
package agentcli

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/berth-project/berth/internal/command"
)

// Run runs berth-agent with the arguments that follow its name, and returns its exit code.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := Command()
	if command.IsCompleting(args) {
		command.Complete(root, map[string]command.Completer{
			"--format": command.Words("json", "yaml"), "probe --format": command.Words("json", "yaml", "table"),
			"--log-level": command.LogLevels, "--log-format": command.LogFormats,
		})
	}
	return command.Run(ctx, root, args, command.Streams{In: stdin, Out: stdout, Err: stderr}, exitCode)
}

// Command is the tree of commands.
func Command() *cobra.Command {
	root := &cobra.Command{
		Use:   "berth-agent",
		Short: "Describe this machine to berth",
		Long: "berth-agent describes this machine to berth: once, as a fleet file, or to a server for as long as it runs.\n\n" +
			"Exit codes: 0 done, 1 bad input or a failure, 2 usage, 3 not joined (from status).",
		Example: "  berth-agent probe --format table\n  berth-agent join --token-file token\n  berth-agent run",
	}
	root.AddCommand(probeCommand(), joinCommand(), runCommand(), statusCommand(), setCommand(), leaveCommand(), profileCommand())
	root.AddCommand(snapConfigureCommand())
	command.AddVersion(root)
	command.RefuseEmpty(root, "dir", "root")
	return root
}
