//go:build integration && linux

package server_test

import (
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/provider/store"
	"github.com/berth-project/berth/provider/store/storetest"
)

func serveMonitored(t *testing.T, state string) *rig.Server {
	s := rig.Serve(t, rig.ServerOptions{State: state, Flags: []string{"--monitor", "127.0.0.1:0"}})
	awaitHealth(t, s, http.StatusOK)
	return s
}

func awaitHealth(t *testing.T, s *rig.Server, want int) {
	t.Helper()
	rig.Eventually(t, "/healthz says "+http.StatusText(want), func() bool {
		reply, err := http.Get("http://" + s.Monitor + "/healthz")
		ok(t, err)
		ok(t, reply.Body.Close())
		return reply.StatusCode == want
	})
}

func TestHealthFailsOnAFullDisk(t *testing.T) {
	t.Parallel()
	disk := t.TempDir()
	if err := syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=8m"); err != nil {
		rig.Missing(t, "the right to mount a tmpfs")
	}
	t.Cleanup(func() { ok(t, syscall.Unmount(disk, syscall.MNT_DETACH)) })
	s := serveMonitored(t, filepath.Join(disk, "state"))
	filler := filepath.Join(disk, "filler")
	if os.WriteFile(filler, make([]byte, 8<<20), 0o600) == nil {
		t.Fatal("the disk is not full")
	}
	awaitHealth(t, s, http.StatusServiceUnavailable)
	ok(t, os.Remove(filler))
	awaitHealth(t, s, http.StatusOK)
}

func TestHealthFailsOnAReadOnlyDatabase(t *testing.T) {
	t.Parallel()
	state := rig.Postgres(t)
	s := serveMonitored(t, state)
	storetest.Exec(t, state, `ALTER SYSTEM SET default_transaction_read_only = on`, `SELECT pg_reload_conf()`)
	awaitHealth(t, s, http.StatusServiceUnavailable)
	storetest.Exec(t, state, `ALTER SYSTEM RESET default_transaction_read_only`, `SELECT pg_reload_conf()`)
	awaitHealth(t, s, http.StatusOK)
}

func TestHealthFailsBehindAStuckWriter(t *testing.T) {
	t.Parallel()
	s := serveMonitored(t, "")
	ok(t, storetest.Open(t, s.State).Update(t.Context(), func(*store.Tx) error {
		awaitHealth(t, s, http.StatusServiceUnavailable)
		return nil
	}))
	awaitHealth(t, s, http.StatusOK)
}
