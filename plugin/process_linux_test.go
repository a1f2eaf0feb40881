package plugin

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/berth-project/berth/provider"
)

// state is a process's state letter. One that is gone counts as a zombie.
func state(pid int) byte {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 'Z'
	}
	return stat[strings.LastIndexByte(string(stat), ')')+2]
}

func freeze(t *testing.T, pid int) {
	t.Helper()
	if err := syscall.Kill(pid, syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	eventually(t, "the plugin is frozen", func() bool { return state(pid) == 'T' })
}

func loadFrozen(t *testing.T, options ...Option) provider.Provider {
	t.Helper()
	p := load(t, options...)
	pid, _ := strconv.Atoi(command(t, p, "pid")[0])
	freeze(t, pid)
	t.Cleanup(func() { awaitEnd(t, pid) })
	return p
}

func awaitEnd(t *testing.T, pid int) {
	t.Helper()
	eventually(t, "the plugin is gone", func() bool { return state(pid) == 'Z' })
}

func TestFrozenPluginEndsACallWithNoDeadline(t *testing.T) {
	t.Parallel()
	p := loadFrozen(t, WithPatience(time.Second))
	// More than the socket holds, so that it is the sending that blocks.
	wantError(t, p.Configure(context.Background(), provider.Config{Fleet: fleet(20_000)}), ErrStopped, "no sign of life for 1s")
}

func TestFrozenPluginKeepsDeadlinesAndCloses(t *testing.T) {
	t.Parallel()
	p := loadFrozen(t, WithPatience(time.Hour))
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := p.Status(ctx, "pid")
	wantError(t, err, context.DeadlineExceeded)
	wantError(t, p.Close(), ErrStopped, "did not exit")
}

func TestNoOrphanAfterTheHostIsKilled(t *testing.T) {
	for name, frozen := range map[string]bool{"running": false, "frozen": true} {
		t.Run(name, func(t *testing.T) {
			temp := shortTempDir(t)
			host := exec.CommandContext(t.Context(), os.Args[0])
			host.Env, host.Stderr = []string{roleVariable + "=host", "TMPDIR=" + temp}, os.Stderr
			stdout, err := host.StdoutPipe()
			if err != nil {
				t.Fatal(err)
			}
			if err := host.Start(); err != nil {
				t.Fatal(err)
			}
			defer host.Wait() //nolint:errcheck // it is killed
			var pid int
			if _, err := fmt.Fscan(stdout, &pid); err != nil {
				t.Fatal(err)
			}
			if frozen {
				freeze(t, pid)
			}
			if err := host.Process.Kill(); err != nil {
				t.Fatal(err)
			}
			awaitEnd(t, pid)
			if left, _ := os.ReadDir(temp); len(left) > 0 {
				t.Errorf("left behind: %v", left)
			}
		})
	}
}

// shortTempDir leaves room in a socket's path, which t.TempDir may not.
func shortTempDir(t *testing.T) string {
	dir, err := os.MkdirTemp("", "berth")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

func TestSocketFolderIsPrivate(t *testing.T) {
	temp := shortTempDir(t)
	t.Setenv("TMPDIR", temp)
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		// A plugin that never answers holds Load at the point where the folder exists.
		_, err := Load(ctx, os.Args[0], WithEnv(roleVariable+"=silent"))
		ended <- err
	}()
	var made []string
	eventually(t, "the folder is made", func() bool {
		made, _ = filepath.Glob(filepath.Join(temp, "*"))
		return len(made) > 0
	})
	if info, err := os.Stat(made[0]); err != nil || info.Mode() != fs.ModeDir|0o700 {
		t.Errorf("the folder is %v (%v), want it private", info, err)
	}
	cancel()
	wantError(t, <-ended, context.Canceled)
	_, err := os.Stat(made[0])
	wantError(t, err, fs.ErrNotExist)
}
