package rig

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

const (
	// commandTimeout is far more than any command takes on a loaded machine, and well within a package's time.
	commandTimeout = 5 * time.Minute
	// stopTimeout is how long a program has to end after a signal, and its children to close its output.
	stopTimeout = time.Minute
)

// Command prepares a program that should end by itself. If it hangs it fails only its own test, and a Go program
// prints its goroutines. A benchmark's may take any time.
func Command(t testing.TB, program string, args ...string) *exec.Cmd {
	if _, isBenchmark := t.(*testing.B); isBenchmark {
		return exec.CommandContext(t.Context(), program, args...)
	}
	return commandWithin(t, commandTimeout, program, args...)
}

func commandWithin(t testing.TB, timeout time.Duration, program string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.WaitDelay = stopTimeout
	cmd.Cancel = func() error {
		if !errors.Is(ctx.Err(), context.DeadlineExceeded) {
			return cmd.Process.Kill()
		}
		t.Errorf("%s has not ended after %s", cmd, timeout)
		return cmd.Process.Signal(syscall.SIGQUIT)
	}
	return cmd
}

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Finish runs a command to its end. It ends the test only if the command cannot be run.
func Finish(t testing.TB, cmd *exec.Cmd) Result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatalf("cannot run %s: %v\n%s", cmd, err, &stderr)
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Run runs a built command to its end, with the given standard input.
func Run(t testing.TB, stdin, name string, args ...string) Result {
	t.Helper()
	return RunProgram(t, stdin, Binary(name), args...)
}

// RunProgram is Run for the program at a path.
func RunProgram(t testing.TB, stdin, path string, args ...string) Result {
	t.Helper()
	cmd := Command(t, path, args...)
	cmd.Stdin = strings.NewReader(stdin)
	// The state of whoever runs the tests is not ours to read.
	cmd.Env = append(os.Environ(), "BERTH_SERVER=", "BERTH_STATE="+filepath.Join(t.TempDir(), "state"))
	return Finish(t, cmd)
}
