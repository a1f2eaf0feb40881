package storetest

import (
	"encoding/json/jsontext"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/store"
)

func testMachines(t *testing.T, state string) {
	s := Open(t, state)
	records := fleet(777)                                                       // some full batches and a part of one
	records[1].Reports[0].Disks, records[1].Reports[0].Spaces = nil, []string{} // unknown, and none
	records[2].Reports[0].InUse = "a Juju agent"
	records[2].Overrides = inventory.Overrides{Zone: new("moved"), Spaces: &[]string{}, Cordoned: new(true)}
	records[2].Marks.Freed = []inventory.Use{{Kind: inventory.UseDeclared, Text: "a Juju agent"}}
	records[3].Reports[0].NICs = []inventory.NIC{{Name: "eno1", SpeedMbps: 25000}}
	replaced := inventory.Record{Reports: []inventory.Machine{{Name: records[4].Name()}}, Overrides: records[2].Overrides}
	given := append(slices.Clone(records), replaced)
	slices.Reverse(given)
	update(t, s, func(tx *store.Tx) error { return tx.PutRecords([]inventory.Record{replaced}) })
	update(t, s, func(tx *store.Tx) error { return tx.PutRecords(given) })

	got := Read(t, Open(t, state))
	Equal(t, len(got.Machines), len(records))
	for i, record := range records {
		Equal(t, got.Machines[i], record.Reconcile())
		Equal(t, got.Records[record.Name()], record)
	}

	update(t, s, func(tx *store.Tx) error {
		Check(t, tx.DeleteMachines(append(nodes(1, 777), "missing")))
		left, err := tx.Records(nodes(0, 3))
		Equal(t, left, map[string]inventory.Record{records[0].Name(): records[0]})
		return err
	})
	Equal(t, namesOf(Read(t, s).Machines), nodes(0, 1))
}

func testOddNames(t *testing.T, state string) {
	s := Open(t, state)
	names := []string{"$1", "007", "7", "?", "B", "_", "a", "a ", "it's; --", "é"}
	update(t, s, func(tx *store.Tx) error {
		for _, name := range slices.Backward(names) {
			Check(t, tx.PutRecords([]inventory.Record{{Reports: []inventory.Machine{{Name: name, Zone: "a\x00b"}}}}))
			Check(t, tx.PutModel(model(name, name)))
		}
		for _, name := range []string{"", "a\x00", "\xff", strings.Repeat("x", 1001)} {
			Says(t, tx.PutRecords([]inventory.Record{{Reports: []inventory.Machine{{Name: name}}}}), "a name must be")
			Says(t, tx.PutModel(model(name)), "a name must be")
			_, _, err := tx.Model(name)
			Is(t, err, provider.ErrNotFound)
			Is(t, tx.DeleteModel(name), provider.ErrNotFound)
			Check(t, tx.DeleteMachines([]string{name}))
		}
		return nil
	})
	got := Read(t, s)
	Equal(t, namesOf(got.Machines), names)
	for i, name := range names {
		Equal(t, got.Models[i], model(name, name))
		Equal(t, got.Holders[name], name)
	}
}

func testModels(t *testing.T, state string) {
	s := Open(t, state)
	asked, err := constraints.Parse("mem=8G tags=nvme,^slow")
	Check(t, err)
	m := model("cloud", "a", "b", "", "")
	m.Settings = provider.Settings{Zones: []string{"az1"}, Constraints: asked}
	m.Containers = []provider.Container{{ID: "0/lxd/0", Host: "0", Type: "lxd"}}
	m.Kept, m.Retired = provider.Kept{"id": jsontext.Value(`12345678901234567890`)}, map[string]int{"": 7}
	put(t, s, m)
	got := Read(t, Open(t, state))
	Equal(t, got.Models, []*provider.Model{m})
	Equal(t, got.Summaries, []provider.ModelSummary{{Name: "cloud", Settings: m.Settings, Applications: 1, Hosts: 4, Containers: 1, Units: 4}})
	Equal(t, got.Holders, map[string]string{"a": "cloud", "b": "cloud"})

	put(t, s, model("cloud", "c", "b"))
	put(t, s, model("lab", "a"))
	Equal(t, Read(t, s).Holders, map[string]string{"a": "lab", "b": "cloud", "c": "cloud"})

	update(t, s, func(tx *store.Tx) error {
		Check(t, tx.DeleteModel("cloud"))
		_, _, err := tx.Model("cloud")
		Is(t, err, provider.ErrNotFound)
		Is(t, tx.DeleteModel("cloud"), provider.ErrNotFound)
		return nil
	})
	Equal(t, Read(t, s).Holders, map[string]string{"a": "lab"})
}

func testHeld(t *testing.T, state string) {
	s := Open(t, state)
	Fill(t, s, 600)
	put(t, s, model("lab", "own"))
	before := Read(t, s)
	// The refusals are swallowed, to show that each undoes its own part.
	update(t, s, func(tx *store.Tx) error {
		for text, err := range map[string]error{
			`"node000299": a model holds it (cloud)`: tx.PutModel(model("lab", nodes(299, 600)...)),
			`given to hosts 0 and 1`:                 tx.PutModel(model("lab", "free", "free")),
			`cannot remove machine "node000299"`:     tx.DeleteMachines(nodes(299, 600)),
		} {
			Is(t, err, provider.ErrHeld)
			Says(t, err, text)
		}
		return nil
	})
	Equal(t, Read(t, s), before)
}

func revisions(t *testing.T, s *store.Store) (r store.Revisions) {
	t.Helper()
	Check(t, s.View(t.Context(), func(tx *store.Tx) error {
		r = tx.Revisions()
		return nil
	}))
	return r
}

func testRevisions(t *testing.T, state string) {
	s := Open(t, state)
	last := revisions(t, s)
	seen := map[int64]bool{0: true, last.Inventory: true, last.Models: true}
	Equal(t, len(seen), 3)
	step := func(inventoryMoves, modelsMove bool, now store.Revisions) {
		t.Helper()
		Equal(t, [2]bool{now.Inventory != last.Inventory, now.Models != last.Models}, [2]bool{inventoryMoves, modelsMove})
		Equal(t, [2]bool{!seen[now.Inventory], !seen[now.Models]}, [2]bool{inventoryMoves, modelsMove})
		last, seen[now.Inventory], seen[now.Models] = now, true, true
	}
	write := func(inventoryMoves, modelsMove bool, change func(*store.Tx) error) {
		t.Helper()
		update(t, s, func(tx *store.Tx) error {
			Check(t, change(tx))
			step(inventoryMoves, modelsMove, tx.Revisions())
			return nil
		})
		Equal(t, revisions(t, s), last)
	}
	modelSeen := map[int64]bool{0: true}
	modelIsNew := func(tx *store.Tx) error {
		_, revision, err := tx.Model("m")
		Equal(t, modelSeen[revision], false)
		modelSeen[revision] = true
		return err
	}
	putModel := func(tx *store.Tx) error { return errors.Join(tx.PutModel(model("m")), modelIsNew(tx)) }

	write(true, false, func(tx *store.Tx) error { return tx.PutRecords(fleet(2)) })
	write(true, false, func(tx *store.Tx) error { return tx.DeleteMachines(nodes(0, 1)) })
	write(false, false, func(tx *store.Tx) error { return errors.Join(tx.PutRecords(nil), tx.DeleteMachines(nil)) })
	write(false, true, putModel)
	write(false, true, func(tx *store.Tx) error { return tx.DeleteModel("m") })
	write(false, true, putModel)
	saved := Backup(t, s)
	write(false, true, putModel)
	Check(t, s.Restore(t.Context(), strings.NewReader(saved)))
	step(true, true, revisions(t, s))
	Check(t, s.View(t.Context(), modelIsNew))
}
