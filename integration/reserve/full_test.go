//go:build integration && linux

package reserve_test

import (
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/provider/store/storetest"
)

// smallDisk mounts a tmpfs that any user can write to.
func smallDisk(t *testing.T, size string) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "berth-disk")
	storetest.Check(t, err)
	t.Cleanup(func() { _ = os.Remove(dir) })
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size="+size); err != nil {
		rig.Missing(t, "the right to mount a tmpfs: "+err.Error())
	}
	t.Cleanup(func() { storetest.Check(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	return dir
}

// leaveRoom fills a disk with one file, but for so many bytes.
func leaveRoom(t *testing.T, disk string, room int64) {
	t.Helper()
	ballast, err := os.OpenFile(filepath.Join(disk, "ballast"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	storetest.Check(t, err)
	defer ballast.Close()
	_, err = io.Copy(ballast, rand.NewChaCha8([32]byte{}))
	storetest.Is(t, err, syscall.ENOSPC)
	info, err := ballast.Stat()
	storetest.Check(t, err)
	storetest.Check(t, ballast.Truncate(max(0, info.Size()-room)))
}

func TestFullDisk(t *testing.T) {
	t.Run("sqlite", func(t *testing.T) {
		disk := smallDisk(t, "8m")
		reserveAsRoomGrows(t, state(filepath.Join(disk, "state")), disk)
	})
	t.Run("postgres", func(t *testing.T) {
		s, disk := postgresOnSmallDisk(t)
		// The checkpoint keeps the finished WAL segments for reuse, so that only the tables run out of room.
		s.execute(t, "SELECT pg_switch_wal()", "CREATE TABLE t ()", "SELECT pg_switch_wal()", "DROP TABLE t", "CHECKPOINT")
		reserveAsRoomGrows(t, s, disk)
	})
}

// PostgreSQL panics when it cannot make its next WAL segment, and drops the connection after saying why.
func TestNoRoomForPostgresWAL(t *testing.T) {
	s, disk := postgresOnSmallDisk(t)
	s.run(t, "machines", "add", rig.Fleet(t, 3))
	leaveRoom(t, disk, 1<<20)
	s.execute(t, "SELECT pg_switch_wal()")
	result := s.try(t, "reserve", rig.Bundle(t, "web", 1, 1, ""))
	if result.Code != 1 || result.Stdout != "" || !regexp.MustCompile(`pg_wal.*No space left`).MatchString(result.Stderr) {
		t.Errorf("got %+v, want a failure that names the full disk", result)
	}
}

func postgresOnSmallDisk(t *testing.T) (s state, disk string) {
	t.Helper()
	disk = smallDisk(t, "96m")
	t.TempDir() // settles the test's own folders, so that only the server's goes on the disk
	t.Setenv("TMPDIR", disk)
	return state(rig.Postgres(t)), disk
}

// execute runs statements on a state in PostgreSQL, each in a transaction of its own.
func (s state) execute(t *testing.T, statements ...string) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), string(s))
	storetest.Check(t, err)
	defer conn.Close(t.Context())
	for _, statement := range statements {
		_, err := conn.Exec(t.Context(), statement)
		storetest.Check(t, err)
	}
}

// reserveAsRoomGrows starts with no room at all, so that the disk fills at a later write each time.
func reserveAsRoomGrows(t *testing.T, s state, disk string) {
	const units, step = 1500, 32 << 10
	bundle := rig.Bundle(t, "web", 1, units, "")
	s.run(t, "machines", "add", rig.Fleet(t, units+3))
	s.run(t, "reserve", rig.Bundle(t, "db", 1, 3, ""), "--model", "bystander")
	saysWhy := regexp.MustCompile(`disk is full|No space left`)

	for room := int64(0); room < 100*step; room += step {
		leaveRoom(t, disk, room)
		result := s.try(t, "reserve", bundle)
		if result.Code != 0 && (result.Code != 1 || result.Stdout != "" || !saysWhy.MatchString(result.Stderr)) {
			t.Errorf("with %d bytes free: %+v", room, result)
		}
		leaveRoom(t, disk, 1<<20)
		want := map[string]int{"bystander": 3}
		if result.Code == 0 {
			want["default"] = units
		}
		storetest.Equal(t, s.audit(t), want)
		if result.Code == 0 {
			t.Logf("it failed %d times, then fitted", room/step)
			if room < 2*step {
				t.Errorf("%d bytes were enough, so the disk never filled during a write", room)
			}
			return
		}
	}
	t.Error("the reservation never fitted")
}
