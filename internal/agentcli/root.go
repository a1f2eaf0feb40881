// Package agentcli is the command line of berth-agent.
package agentcli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

// failure is an error from a command's work. Every other error is one of usage.
type failure struct{ error }

// work makes a command's RunE, once its flags and arguments have been accepted.
func work(run func(*cobra.Command) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		if err := run(cmd); err != nil {
			return failure{err}
		}
		return nil
	}
}

// Run runs berth-agent with the arguments that follow its name, and returns its exit code.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:           "berth-agent",
		Short:         "Describe this machine to berth",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(probeCommand())
	// Given nil, cobra would read the process's own arguments.
	root.SetArgs(append([]string{}, args...))
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	fmt.Fprintf(stderr, "berth-agent: %v\n", err)
	if errors.As(err, new(failure)) {
		return exitFailure
	}
	fmt.Fprintf(stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
	return exitUsage
}
