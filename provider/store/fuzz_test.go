package store_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/berth-project/berth/internal/fuzztest"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/store"
)

// FuzzBackup edits the text of a backup and zips it again, since the checksum would stop any other change.
func FuzzBackup(f *testing.F) {
	s, err := store.Open(f.Context(), f.TempDir())
	if err != nil {
		f.Fatal(err)
	}
	defer s.Close()
	err = s.Update(f.Context(), func(tx *store.Tx) error {
		return errors.Join(
			tx.PutRecords([]inventory.Record{{Reports: []inventory.Machine{{Name: "a", Cores: 2, Tags: []string{"x"}}}}, {Reports: []inventory.Machine{{Name: "b"}}}}),
			tx.PutSource(provider.Source{Name: "s"}), tx.PutProfile(profiles.Profile{Name: "p"}), store.Tokens.Put(tx, "t", store.Token{Digest: "d"}),
			tx.PutModel(&provider.Model{Name: "m", Hosts: []provider.Host{{ID: "0", Machine: "a"}}, Units: []provider.Unit{{Name: "u/0", Host: "0"}}}))
	})
	if err != nil {
		f.Fatal(err)
	}
	good := unzippedBackup(f, s)
	for line := range strings.Count(good, "\n") {
		f.Add(good, uint8(line), []byte{})
		f.Add(good, uint8(line), []byte{1})
	}
	f.Fuzz(func(t *testing.T, text string, line uint8, edits []byte) {
		lines := strings.Split(text, "\n")
		lines[int(line)%len(lines)] = fuzztest.Edit(lines[int(line)%len(lines)], edits)
		text = strings.Join(lines, "\n")
		if err := restoreText(t, s, good); err != nil {
			t.Fatal(err)
		}
		if err := restoreText(t, s, text); err != nil {
			if got := unzippedBackup(t, s); got != good {
				t.Fatalf("%s\nis refused, yet the state is now\n%s", text, got)
			}
			return
		}
		err := s.View(t.Context(), func(tx *store.Tx) error {
			return errors.Join(failure(tx.Machines()), failure(tx.Models()), failure(tx.Profiles()), failure(tx.Sources()),
				failure(tx.AgentTasks()), failure(store.Tokens.All(tx)))
		})
		restored := unzippedBackup(t, s)
		if err := errors.Join(err, restoreText(t, s, restored)); err != nil || unzippedBackup(t, s) != restored {
			t.Fatalf("%s\nis restored, but cannot be read, or backed up and restored again: %v", text, err)
		}
	})
}

func failure[T any](_ T, err error) error { return err }

func restoreText(t *testing.T, s *store.Store, text string) error {
	var zipped bytes.Buffer
	w, err := gzip.NewWriterLevel(&zipped, gzip.NoCompression)
	if err != nil {
		t.Fatal(err)
	}
	return errors.Join(failure(io.WriteString(w, text)), w.Close(), s.Restore(t.Context(), &zipped))
}

func unzippedBackup(t testing.TB, s *store.Store) string {
	var zipped, text bytes.Buffer
	err := s.Backup(t.Context(), &zipped)
	r, notZipped := gzip.NewReader(&zipped)
	if err = errors.Join(err, notZipped); err == nil {
		_, err = text.ReadFrom(r)
	}
	if err != nil {
		t.Fatal(err)
	}
	return text.String()
}
