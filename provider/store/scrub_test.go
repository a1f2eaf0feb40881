package store_test

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/store"
	"github.com/berth-project/berth/provider/store/storetest"
)

var secretPattern = regexp.MustCompile(`SECRET-\d{6}`)

// secretsIn lists the secrets that can be read in the bytes of a state's files.
func secretsIn(t *testing.T, dir string) (found []string) {
	for _, content := range files(t, dir) {
		found = append(found, secretPattern.FindAllString(content, -1)...)
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// Rows of mixed sizes move between pages as they come and go, which is what leaves copies behind.
func TestRemovedSecretsLeaveTheFiles(t *testing.T) {
	dir := t.TempDir()
	storetest.Open(t, dir) // as a server would keep it open
	random := rand.New(rand.NewPCG(1, 2))
	live, serial := map[string]string{}, 0
	for range 5 {
		s := storetest.Open(t, dir)
		storetest.Check(t, s.Update(t.Context(), func(tx *store.Tx) error {
			for range 1000 {
				name := fmt.Sprint("source", random.IntN(200))
				if random.IntN(4) == 0 {
					delete(live, name)
					storetest.Check(t, tx.DeleteSource(name))
					continue
				}
				serial++
				live[name] = fmt.Sprintf("SECRET-%06d", serial)
				key := live[name] + strings.Repeat(".", random.IntN(1<<random.IntN(14)))
				storetest.Check(t, tx.PutSource(provider.Source{Name: name, Key: provider.Secret(key)}))
			}
			return nil
		}))
		storetest.Check(t, s.Close())
		storetest.Equal(t, secretsIn(t, dir), slices.Sorted(maps.Values(live)))
	}
	var verdict string
	storetest.Check(t, storetest.Raw(t, dir).QueryRowContext(t.Context(), `PRAGMA integrity_check`).Scan(&verdict))
	storetest.Equal(t, verdict, "ok")
}

func TestRemovedPasswordLeavesAStateThatStaysOpen(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := storetest.Open(t, dir)
	for _, password := range []string{"SECRET-000001", "SECRET-000002"} {
		model := &provider.Model{Name: "m", Applications: []provider.Application{{Name: "db"}}}
		model.Applications[0].Kept = provider.Kept{"options": []byte(`{"password":"` + password + `"}`)}
		storetest.Check(t, s.Update(t.Context(), func(tx *store.Tx) error { return tx.PutModel(model) }))
	}
	for deadline := time.Now().Add(30 * time.Second); len(secretsIn(t, dir)) > 1 && time.Now().Before(deadline); {
		time.Sleep(50 * time.Millisecond)
	}
	storetest.Equal(t, secretsIn(t, dir), []string{"SECRET-000002"})
}

// A transaction that outgrows SQLite's cache reaches the log, whether or not it is committed.
func TestARestoreThatIsNotKeptLeavesNoSecret(t *testing.T) {
	t.Parallel()
	from, dir := storetest.Open(t, t.TempDir()), t.TempDir()
	storetest.Check(t, from.Update(t.Context(), func(tx *store.Tx) error {
		for i := range 32 {
			key := fmt.Sprintf("SECRET-%06d", i) + strings.Repeat(".", 1<<20)
			storetest.Check(t, tx.PutSource(provider.Source{Name: fmt.Sprint("source", i), Key: provider.Secret(key)}))
		}
		return nil
	}))
	var backup bytes.Buffer
	storetest.Check(t, from.Backup(t.Context(), &backup))

	storetest.Open(t, dir) // as a server would keep it open
	s := storetest.Open(t, dir)
	_, err := s.RestoreWith(t.Context(), &backup, store.RestoreOptions{DryRun: true})
	storetest.Check(t, err)
	storetest.Check(t, s.Close())
	if found := secretsIn(t, dir); len(found) > 0 {
		t.Errorf("the files hold %v", found)
	}
}
