package store_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/store"
	"github.com/berth-project/berth/provider/store/storetest"
)

func TestFolderIsPrivateWhateverItsName(t *testing.T) {
	for _, name := range []string{"what?mode=memory", "#1", "100%", "%41", "two words", ":memory:", "a/b/c"} {
		t.Chdir(t.TempDir())
		storetest.Fill(t, storetest.Open(t, name), 2)
		modes := map[string]fs.FileMode{}
		storetest.Check(t, filepath.Walk(name, func(_ string, info fs.FileInfo, err error) error {
			if err == nil {
				modes[info.Name()] = info.Mode().Perm()
			}
			return err
		}))
		storetest.Equal(t, modes, map[string]fs.FileMode{
			filepath.Base(name): 0o700, "berth.db": 0o600, "berth.db-wal": 0o600, "berth.db-shm": 0o600, "migrate.lock": 0o600,
		})
	}
}

func TestOpenExistingCreatesNothing(t *testing.T) {
	dir := t.TempDir()
	for _, state := range []string{dir, filepath.Join(dir, "missing")} {
		_, err := store.OpenExisting(t.Context(), state)
		storetest.Is(t, err, provider.ErrNoState)
	}
	storetest.Equal(t, files(t, dir), map[string]string{})
}

// files leaves out the shared memory, which is an index that any reader rebuilds.
func files(t *testing.T, dir string) map[string]string {
	entries, err := os.ReadDir(dir)
	storetest.Check(t, err)
	found := map[string]string{}
	for _, entry := range entries {
		if entry.Name() != "berth.db-shm" {
			content, err := os.ReadFile(filepath.Join(dir, entry.Name()))
			storetest.Check(t, err)
			found[entry.Name()] = string(content)
		}
	}
	return found
}

func TestRefusedStateKeepsEveryByte(t *testing.T) {
	newer, crashed, foreign, junk := t.TempDir(), t.TempDir(), t.TempDir(), t.TempDir()
	s := storetest.Open(t, newer)
	storetest.Fill(t, s, 4)
	storetest.Exec(t, newer, storetest.Upgrade)
	storetest.Check(t, os.CopyFS(crashed, os.DirFS(newer))) // with its log not yet folded in
	storetest.Check(t, s.Close())
	storetest.Exec(t, foreign, `CREATE TABLE invoices (id INTEGER)`)
	storetest.Check(t, os.WriteFile(filepath.Join(junk, "berth.db"), []byte("not what its name says"), 0o600))

	for dir, says := range map[string]string{newer: "newer berth", crashed: "newer berth", foreign: "not berth's", junk: "not a database"} {
		before := files(t, dir)
		for _, err := range storetest.Refusals(t, dir) {
			storetest.Says(t, err, says)
		}
		storetest.Equal(t, files(t, dir), before)
	}
}

func TestStateRemovedWhileOpen(t *testing.T) {
	state := storetest.Folder(t)
	old := storetest.Open(t, state)
	storetest.Fill(t, old, 2)
	storetest.Check(t, os.RemoveAll(state))
	storetest.Fill(t, storetest.Open(t, state), 6)
	storetest.Says(t, old.Update(t.Context(), func(*store.Tx) error { return nil }), "removed or replaced")
	storetest.Check(t, old.Close())
	storetest.Equal(t, len(storetest.Read(t, storetest.Open(t, state)).Machines), 6)
}
