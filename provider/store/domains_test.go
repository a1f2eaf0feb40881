package store_test

import (
	"reflect"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/store"
	"github.com/berth-project/berth/provider/store/storetest"
)

func TestMachinesWithLikeDomainsShareAMap(t *testing.T) {
	s, err := store.Open(t.Context(), t.TempDir())
	storetest.Check(t, err)
	defer s.Close()
	var records []inventory.Record
	for _, name := range []string{"a", "b", "c", "d"} {
		records = append(records, inventory.Record{Reports: []inventory.Machine{{Name: name, Domains: inventory.Domains{"rack": "r1"}}}})
	}
	records[2].Overrides.Domains, records[3].Overrides.Domains = &inventory.Domains{"power": "a"}, &inventory.Domains{"power": "a"}
	storetest.Check(t, s.Update(t.Context(), func(tx *store.Tx) error {
		storetest.Check(t, tx.PutRecords(records))
		machines, err := tx.Machines()
		address := func(i int) uintptr { return reflect.ValueOf(machines[i].Domains).Pointer() }
		storetest.Equal(t, []bool{address(0) == address(1), address(2) == address(3)}, []bool{true, true})
		storetest.Equal(t, []string{machines[1].Domains.String(), machines[2].Domains.String()}, []string{"rack=r1", "rack=r1,power=a"})
		return err
	}))
}
