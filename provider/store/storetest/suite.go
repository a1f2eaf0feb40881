// Package storetest is the one suite of tests and benchmarks that the store
// passes on each of its databases.
package storetest

import (
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/store"
)

// NewState returns a place where there is no state yet.
type NewState func(testing.TB) string

// Folder is the NewState of SQLite.
func Folder(t testing.TB) string { return filepath.Join(t.TempDir(), "state") }

// Run runs the suite. The package's TestMain must call Work first.
func Run(t *testing.T, newState NewState) {
	for _, test := range []struct {
		name string
		run  func(*testing.T, string)
	}{
		{"Machines", testMachines},
		{"OddNames", testOddNames},
		{"Models", testModels},
		{"ModelsReadBackAsWritten", testModelsReadBack},
		{"NoMachineIsHeldTwice", testHeld},
		{"Runbooks", testRunbooks},
		{"AgentTasksOfAModel", testAgentTasksOfAModel},
		{"Revisions", testRevisions},
		{"AllOrNothing", testAllOrNothing},
		{"Snapshot", testSnapshot},
		{"WritersWait", testWritersWait},
		{"OpenExisting", testOpenExisting},
		{"NewerSchema", testNewerSchema},
		{"ForeignDatabase", testForeignDatabase},
		{"InterruptedCreation", testInterruptedCreation},
		{"BackupAndRestore", testBackupAndRestore},
		{"BadBackups", testBadBackups},
		{"ManyProcesses", testManyProcesses},
		{"KilledWriter", testKilledWriter},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, newState(t)) })
	}
}

// Open opens a state until the test ends.
func Open(t testing.TB, state string) *store.Store {
	t.Helper()
	s, err := store.Open(t.Context(), state)
	Check(t, err)
	t.Cleanup(func() { Check(t, s.Close()) })
	return s
}

// Raw connects to a state's database, past the store.
func Raw(t testing.TB, state string) *sql.DB {
	t.Helper()
	driver := "pgx"
	if !strings.HasPrefix(state, "postgres://") {
		driver, state = "sqlite", filepath.Join(state, "berth.db")
	}
	db, err := sql.Open(driver, state)
	Check(t, err)
	t.Cleanup(func() { Check(t, db.Close()) })
	return db
}

// Exec runs statements on a state's database, past the store.
func Exec(t testing.TB, state string, statements ...string) {
	t.Helper()
	db := Raw(t, state)
	defer db.Close()
	for _, statement := range statements {
		_, err := db.ExecContext(t.Context(), statement)
		Check(t, err)
	}
}

// Contents is all that can be read from a state, but for its revisions.
type Contents struct {
	Machines  []inventory.Machine
	Records   map[string]inventory.Record
	Summaries []provider.ModelSummary
	Models    []*provider.Model
	Holders   map[string]string
}

// Read returns the contents of a state.
func Read(t testing.TB, s *store.Store) (c Contents) {
	t.Helper()
	Check(t, s.View(t.Context(), func(tx *store.Tx) error {
		c = contents(t, tx)
		return nil
	}))
	return c
}

func contents(t testing.TB, tx *store.Tx) (c Contents) {
	t.Helper()
	var errs [4]error
	c.Machines, errs[0] = tx.Machines()
	c.Records, errs[1] = tx.Records(namesOf(c.Machines))
	c.Summaries, errs[2] = tx.Models()
	c.Holders, errs[3] = tx.Holders()
	Check(t, errors.Join(errs[:]...))
	for _, summary := range c.Summaries {
		model, _, err := tx.Model(summary.Name)
		Check(t, err)
		c.Models = append(c.Models, model)
	}
	return c
}

// Fill stores n machines, and a model called cloud on the first half of them.
func Fill(t testing.TB, s *store.Store, n int) {
	t.Helper()
	records := fleet(n)
	records[0].Overrides = inventory.Overrides{Zone: new("moved"), Tags: &[]string{}}
	update(t, s, func(tx *store.Tx) error {
		return errors.Join(tx.PutRecords(records), tx.PutModel(model("cloud", nodes(0, n/2)...)))
	})
}

func update(t testing.TB, s *store.Store, write func(*store.Tx) error) {
	t.Helper()
	Check(t, s.Update(t.Context(), write))
}

func put(t testing.TB, s *store.Store, m *provider.Model) {
	t.Helper()
	update(t, s, func(tx *store.Tx) error { return tx.PutModel(m) })
}

func nodes(from, to int) []string {
	var names []string
	for i := from; i < to; i++ {
		names = append(names, fmt.Sprintf("node%06d", i))
	}
	return names
}

func namesOf(machines []inventory.Machine) []string {
	var names []string
	for i := range machines {
		names = append(names, machines[i].Name)
	}
	return names
}

func fleet(n int) []inventory.Record {
	records := make([]inventory.Record, n)
	for i, name := range nodes(0, n) {
		records[i].Reports = []inventory.Machine{{
			Name: name, Arch: inventory.AMD64, Cores: 8 << (i % 4), Mem: 32 * inventory.GiB << (i % 5),
			RootDisk: 500 * inventory.GiB, Disks: []inventory.Size{4 * inventory.TiB, 4 * inventory.TiB},
			Zone: "az" + strconv.Itoa(i%3), Tags: []string{"nvme", "rack" + strconv.Itoa(i/40)},
			Spaces: []string{"oam", "storage"}, Address: name + ".example",
		}}
	}
	return records
}

// model has one host and one unit on each machine.
func model(name string, machines ...string) *provider.Model {
	m := &provider.Model{
		Name: name, Hosts: []provider.Host{}, Containers: []provider.Container{}, Units: []provider.Unit{},
		Applications: []provider.Application{{Name: "osd"}},
	}
	for i, machine := range machines {
		id := strconv.Itoa(i)
		m.Hosts = append(m.Hosts, provider.Host{ID: id, Machine: machine, Zone: "az1", State: provider.Reserved})
		m.Units = append(m.Units, provider.Unit{Name: "osd/" + id, Host: id, Machine: machine, Zone: "az1"})
	}
	return m
}

// Check ends the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal ends the test unless the values are deeply equal.
func Equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got  %.2000s\nwant %.2000s", fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
	}
}

// Is ends the test unless the error matches the target.
func Is(t testing.TB, err, target error) {
	t.Helper()
	if !errors.Is(err, target) {
		t.Fatalf("got error %v, want %v", err, target)
	}
}

// Says ends the test unless there is an error that includes the text.
func Says(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want one that says %q", err, text)
	}
}
