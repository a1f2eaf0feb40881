package store_test

import (
	"os"
	"strings"
	"testing"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/store/storetest"
)

func TestMain(m *testing.M) {
	storetest.Work()
	m.Run()
}

func TestSQLite(t *testing.T) { storetest.Run(t, storetest.Folder) }

func BenchmarkSQLite(b *testing.B) { storetest.Benchmark(b, storetest.Folder) }

func TestNoStateGiven(t *testing.T) {
	for _, err := range storetest.Refusals(t, " ") {
		storetest.Is(t, err, provider.ErrNoState)
	}
}

func TestBadURLsMakeNoFolderAndShowNoPassword(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	// Every URL points at a socket folder of our own, where nothing listens.
	t.Setenv("PGHOST", dir)
	for state, says := range map[string]string{
		"postgress://u:hunter2@/db":                     "must be a folder",
		"postgres:/u:hunter2@/db":                       "must be a folder",
		"postgres//u:hunter2@/db":                       "must be a folder",
		"postgresql:u:hunter2@/db":                      "must be a folder",
		"user:hunter2@/db":                              "must be a folder",
		"sqlite:///state":                               "must be a folder",
		"user=u password=hunter2":                       "must be a folder",
		"postgres://u:1/hunter2@/db":                    "ambiguous",
		"postgres://u:x@hunter2@/db":                    "ambiguous",
		"postgres://u:1?hunter2@/db":                    "ambiguous",
		"postgres://u:%hunter2@/db":                     "cannot read",
		"postgres://u:hunter2@/db?connect_timeout=soon": "cannot read",
		"postgres://u:hunter2@/db":                      `database "db"`,
		" PostgreSQL://u@/db?password=hunter2\r\n":      `database "db"`,
	} {
		for _, err := range storetest.Refusals(t, state) {
			storetest.Says(t, err, says)
			if strings.Contains(err.Error(), "hunter2") {
				t.Errorf("the password shows: %v", err)
			}
		}
	}
	made, err := os.ReadDir(dir)
	storetest.Check(t, err)
	storetest.Equal(t, len(made), 0)
}
