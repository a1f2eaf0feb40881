package storetest

import (
	"compress/gzip"
	"strings"
	"testing"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/store"
)

// Backup returns a backup of the state.
func Backup(t testing.TB, s *store.Store) string {
	t.Helper()
	var saved strings.Builder
	Check(t, s.Backup(t.Context(), &saved))
	return saved.String()
}

func zipped(t *testing.T, lines ...string) string {
	var out strings.Builder
	w := gzip.NewWriter(&out)
	_, err := w.Write([]byte(strings.Join(lines, "\n")))
	Check(t, err)
	Check(t, w.Close())
	return out.String()
}

// The first format, spelt out: it must stay readable.
const (
	header          = `{"format":"berth-backup","version":1,"schema":1,"tables":2}`
	machinesHeading = `{"table":"machines","columns":["name","overrides","reported"]}`
	machineRow      = `["a","{\"zone\":\"az2\"}","{\"name\":\"a\",\"zone\":\"az1\"}"]`
	modelsHeading   = `{"table":"models","columns":["name","document"]}`
	onMachineA      = `"{\"hosts\":[{\"id\":\"0\",\"machine\":\"a\"}]}"`
)

// The same, since models have been stored by rows.
const (
	rowsHeader  = `{"format":"berth-backup","version":1,"schema":10,"tables":2}`
	rowsHeading = `{"table":"model_rows","columns":["model","list","id","previous","document"]}`
)

func testBackupAndRestore(t *testing.T, state string) {
	s := Open(t, state)
	empty, emptySaved := Read(t, s), Backup(t, s)
	Fill(t, s, 600)
	full, fullSaved := Read(t, s), Backup(t, s)

	Fill(t, s, 610)
	put(t, s, model("later", "x"))
	Check(t, s.Restore(t.Context(), strings.NewReader(fullSaved)))
	Equal(t, Read(t, s), full)
	Equal(t, Backup(t, s) == fullSaved, true)

	Check(t, s.Restore(t.Context(), strings.NewReader(emptySaved)))
	Equal(t, Read(t, s), empty)

	Check(t, s.Restore(t.Context(), strings.NewReader(zipped(t, header, machinesHeading, machineRow, modelsHeading, `["m",`+onMachineA+`]`))))
	got := Read(t, s)
	Equal(t, got.Machines[0].Zone, "az2")
	Equal(t, got.Holders, map[string]string{"a": "m"})
}

func testBadBackups(t *testing.T, state string) {
	s := Open(t, state)
	Fill(t, s, 4)
	saved := Backup(t, s)
	Fill(t, s, 6)
	before, revisionsBefore := Read(t, s), revisions(t, s)
	restore := func(backup string) error { return s.Restore(t.Context(), strings.NewReader(backup)) }

	// Counting from the end takes in the whole trailer; the first ten bytes are gzip's own header.
	for at := len(saved) - 1; at >= 10; at -= 1 + (len(saved)-at)/12 {
		Says(t, restore(saved[:at]), "damaged or incomplete")
		flipped := []byte(saved)
		flipped[at] ^= 0xff
		Says(t, restore(string(flipped)), "backup")
	}
	for _, bad := range []struct{ backup, says string }{
		{"", "not a berth backup"},
		{"machines: [{name: a}]", "not a berth backup"},
		{zipped(t, "machines: []"), "not a berth backup"},
		{saved + saved, "goes on after"},
		{zipped(t, header, machinesHeading, machineRow), "incomplete"},
		{zipped(t, header, machinesHeading, machineRow, machineRow, modelsHeading), "appears twice"},
		{zipped(t, header, machinesHeading, `["a"]`, modelsHeading), "1 values for 3 columns"},
		{zipped(t, header, machinesHeading, `["a","{}","{"]`, modelsHeading), "cannot read the machines"},
		{zipped(t, header, machinesHeading, modelsHeading, `["m","{"]`), `cannot read model "m"`},
		{zipped(t, header, machinesHeading, modelsHeading, `["m",`+onMachineA+`]`, `["n",`+onMachineA+`]`), "a model holds it"},
		{zipped(t, rowsHeader, modelsHeading, rowsHeading, `["m","hosts","1","0","{}"]`), `parts of a model "m"`},
		{zipped(t, rowsHeader, modelsHeading, `["m","{}"]`, rowsHeading, `["m","hosts","2","1","{}"]`), "its hosts are damaged"},
		{zipped(t, rowsHeader, modelsHeading, `["m","{}"]`, rowsHeading, `["m","racks","1","0","{}"]`), "does not know the field /racks"},
		{zipped(t, rowsHeader, modelsHeading, `["m","{}"]`, rowsHeading, `["m","units","1","0","{\"rack\":1}"]`), "does not know the field /rack"},
		{zipped(t, header, `{"table":"revisions","columns":["id"]}`), "no table"},
		{zipped(t, header, `{"table":"models","columns":["name) --"]}`), "no table"},
	} {
		Says(t, restore(bad.backup), bad.says)
	}
	Is(t, restore(zipped(t, `{"format":"berth-backup","version":2,"tables":["another","shape"]}`)), provider.ErrNewerState)
	Is(t, restore(zipped(t, `{"format":"berth-backup","version":1,"schema":9999}`)), provider.ErrNewerState)

	Equal(t, Read(t, s), before)
	Equal(t, revisions(t, s), revisionsBefore)
}
