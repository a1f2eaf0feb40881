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
	root := &cobra.Command{Use: "berth-agent", Short: "Describe this machine to berth"}
	root.AddCommand(probeCommand(), joinCommand(), runCommand(), statusCommand(), setCommand(), leaveCommand(), profileCommand())
	return command.Run(ctx, root, args, command.Streams{In: stdin, Out: stdout, Err: stderr}, explain)
}
