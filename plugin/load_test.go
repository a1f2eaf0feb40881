package plugin

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestLoadRefusesWhatIsNoPlugin(t *testing.T) {
	for role, words := range map[string]string{
		"newer":   "Plugin version: 2",
		"noisy":   "hello, world",
		"failing": "it said: no such option",
	} {
		t.Run(role, func(t *testing.T) {
			_, err := Load(t.Context(), os.Args[0], WithEnv(roleVariable+"="+role))
			wantError(t, err, ErrHandshake, os.Args[0], "protocol version 1", words)
		})
	}
	_, err := Load(t.Context(), filepath.Join(t.TempDir(), "absent"))
	wantError(t, err, fs.ErrNotExist, "absent")
}

func TestLoadStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	_, err := Load(ctx, os.Args[0], WithEnv(roleVariable+"=silent"))
	wantError(t, err, context.DeadlineExceeded)
}

func TestPluginOutlivesLoadsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	p, err := Load(ctx, os.Args[0], WithEnv(roleVariable+"=plugin"))
	cancel()
	if err != nil {
		t.Fatal(err)
	}
	command(t, p, "pid")
	if err := p.Close(); err != nil {
		t.Error(err)
	}
}

func TestChecksum(t *testing.T) {
	binary, err := os.ReadFile(os.Args[0])
	if err != nil {
		t.Fatal(err)
	}
	sum := fmt.Sprintf("%x", sha256.Sum256(binary))
	option := WithSHA256(strings.ToUpper(sum) + "\r\n")
	for range 2 {
		command(t, load(t, option), "pid")
	}
	_, err = Load(t.Context(), os.Args[0], WithSHA256(strings.Repeat("0", 64)), WithEnv(roleVariable+"=plugin"))
	wantError(t, err, ErrChecksum, sum)
	_, err = Load(t.Context(), os.Args[0], WithSHA256(""), WithEnv(roleVariable+"=plugin"))
	wantError(t, err, nil, "64 hexadecimal digits")
}

func TestEnvironmentIsNotInherited(t *testing.T) {
	t.Setenv("CLOUD_PASSWORD", "secret")
	t.Setenv("PGUSER", "berth")
	t.Setenv("PGDATABASE", "host's")
	env := command(t, load(t, WithEnv("EXTRA=1", "PGDATABASE=given")), "environment")
	for entry, want := range map[string]bool{
		"CLOUD_PASSWORD=secret": false, "PGDATABASE=host's": false,
		"PGUSER=berth": true, "PGDATABASE=given": true, "EXTRA=1": true,
	} {
		if slices.Contains(env, entry) != want {
			t.Errorf("the plugin has %s: %v, want %v", entry, !want, want)
		}
	}
}

func TestCancellationReachesTheProvider(t *testing.T) {
	var log logBuffer
	p := load(t, WithLog(&log))
	ctx, cancel := context.WithCancel(t.Context())
	ended := startCall(ctx, t, p, &log, "wait")
	cancel()
	wantError(t, <-ended, context.Canceled)
	log.await(t, "cancelled")

	ctx, cancel = context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	_, err := p.Status(ctx, "wait")
	wantError(t, err, context.DeadlineExceeded)
	command(t, p, "pid")
}

func TestPanicInACallIsExplained(t *testing.T) {
	p := load(t)
	_, err := p.Status(t.Context(), "panic")
	wantError(t, err, nil, "panicked", "Status", "out of range", "main_test.go")
	command(t, p, "pid")
}

func TestCrashIsExplained(t *testing.T) {
	p := load(t)
	for _, what := range []string{"crash", "pid"} {
		_, err := p.Status(t.Context(), what)
		wantError(t, err, ErrStopped, "exit status 2", "panic: out of luck")
	}
	wantError(t, p.Close(), ErrStopped, "out of luck")
}

func TestSlowCallIsNotTakenForFrozen(t *testing.T) {
	t.Parallel()
	command(t, load(t, WithPatience(time.Second)), "slow")
}

func TestCloseLetsCallsFinish(t *testing.T) {
	t.Parallel()
	var log logBuffer
	p := load(t, WithLog(&log))
	ended := startCall(t.Context(), t, p, &log, "slow")
	for range 2 {
		if err := p.Close(); err != nil {
			t.Error(err)
		}
	}
	if err := <-ended; err != nil {
		t.Errorf("the running call failed: %v", err)
	}
	_, err := p.Status(t.Context(), "pid")
	wantError(t, err, ErrStopped, "closed")
}

func TestCloseAbortsAnEndlessCall(t *testing.T) {
	t.Parallel()
	var log logBuffer
	p := load(t, WithLog(&log), WithPatience(time.Second))
	ended := startCall(t.Context(), t, p, &log, "wait")
	wantError(t, p.Close(), ErrStopped, "still running")
	wantError(t, <-ended, ErrStopped, "still running")
}

func TestCloseReportsTheProvidersError(t *testing.T) {
	p := load(t)
	command(t, p, "fail to close")
	wantError(t, p.Close(), ErrStopped, "cannot close the provider: disk full")
}
