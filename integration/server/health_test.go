//go:build integration && linux

package server_test

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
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
		reply, err := monitorClient.Get("http://" + s.Monitor + "/healthz")
		ok(t, err)
		ok(t, reply.Body.Close())
		return reply.StatusCode == want
	})
}

func mountDisk(t *testing.T, dir, options string) {
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, options); err != nil {
		rig.Missing(t, "the right to mount a tmpfs")
	}
	t.Cleanup(func() { ok(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
}

// checkHealthFollowsRoom fills a disk of up to 24 MiB, and frees it again.
func checkHealthFollowsRoom(t *testing.T, s *rig.Server, disk string) {
	filler := filepath.Join(disk, "filler")
	if os.WriteFile(filler, make([]byte, 24<<20), 0o600) == nil {
		t.Fatal("the disk is not full")
	}
	awaitHealth(t, s, http.StatusServiceUnavailable)
	ok(t, os.Remove(filler))
	awaitHealth(t, s, http.StatusOK)
}

func TestHealthFailsOnAFullDisk(t *testing.T) {
	t.Parallel()
	disk := t.TempDir()
	mountDisk(t, disk, "size=8m")
	checkHealthFollowsRoom(t, serveMonitored(t, filepath.Join(disk, "state")), disk)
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

// PostgreSQL goes on taking small writes, in pages and in a log that it has already, when no table can grow.
func TestHealthFailsOnAFullDatabase(t *testing.T) {
	t.Parallel()
	server := rig.Postgres(t)
	address, err := url.Parse(server)
	ok(t, err)
	home := address.Query().Get("host")
	info, err := os.Stat(home)
	ok(t, err)
	disk := filepath.Join(home, "disk")
	ok(t, os.Mkdir(disk, 0o700))
	mountDisk(t, disk, fmt.Sprintf("size=24m,mode=0700,uid=%d", info.Sys().(*syscall.Stat_t).Uid))
	storetest.Exec(t, server, `CREATE TABLESPACE small LOCATION '`+disk+`'`, `CREATE DATABASE state TABLESPACE small`)
	address.Path = "/state"
	s := serveMonitored(t, address.String())
	checkHealthFollowsRoom(t, s, disk)

	// A limit on temporary files says nothing of the disk.
	storetest.Exec(t, server, `ALTER DATABASE state SET temp_file_limit = 0`)
	serveMonitored(t, address.String())
}

func TestMetricsAreOffUnlessAskedAndWarnWhenOpen(t *testing.T) {
	t.Parallel()
	for address, wantWarning := range map[string]bool{"": false, "127.0.0.1:0": false, ":0": true} {
		var options rig.ServerOptions
		if address != "" {
			options.Flags = []string{"--monitor", address}
		}
		s := rig.Serve(t, options)
		s.Stop(syscall.SIGTERM)
		warned := strings.Contains(s.Log(), "anyone who can reach the monitor")
		if warned != wantWarning || (s.Monitor == "") != (address == "") {
			t.Errorf("with --monitor %q, the server logs %s", address, s.Log())
		}
	}
}
