// Package command holds what berth's command lines share: running a command,
// help, and telling usage errors from failures.
package command

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
)

// The exit codes of every command.
const (
	ExitFailure = 1
	ExitUsage   = 2
)

// failure marks an error from a command's own code. Any other error is a usage error.
type failure struct{ error }

type usage struct{ error }

// Usage returns a usage error, for a misuse that cobra's own checks cannot detect.
func Usage(format string, args ...any) error { return usage{fmt.Errorf(format, args...)} }

// Work makes a command's RunE. Errors from run exit with ExitFailure, unless they come from Usage.
func Work(run func(cmd *cobra.Command, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		err := run(cmd, args)
		if err == nil || errors.As(err, new(usage)) {
			return err
		}
		return failure{err}
	}
}

// Streams are a command's standard input, output and error.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// Run runs a command with the arguments that follow its name, and returns its
// exit code. explain may report a failure itself and give its code, or else return 0.
func Run(ctx context.Context, root *cobra.Command, args []string, streams Streams, explain func(error) int) int {
	root.SilenceErrors, root.SilenceUsage = true, true
	// Given nil, cobra would read the process's own arguments.
	root.SetArgs(append([]string{}, args...))
	root.SetIn(streams.In)
	root.SetOut(streams.Out)
	root.SetErr(streams.Err)
	Prepare(root)

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	var failed failure
	if errors.As(err, &failed) && explain != nil {
		if code := explain(failed.error); code != 0 {
			return code
		}
	}
	fmt.Fprintf(streams.Err, "%s %s\n", ScreenOf(streams.Err).Paint(Bad, root.Name()+":"), Plain(err.Error()))
	if failed.error != nil {
		return ExitFailure
	}
	fmt.Fprintf(streams.Err, "Run '%s --help' for usage.\n", cmd.CommandPath())
	return ExitUsage
}

// Plain replaces control characters other than tab and newline, so that text cannot inject terminal escapes.
func Plain(text string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.Is(unicode.Bidi_Control, r)) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}
