package machines

import (
	"maps"
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/internal/state"
)

// SetMigrations marks some instances as moving or, with nil, as not.
func SetMigrations(tx *state.Tx, migrations map[string]*inventory.Migration) error {
	_, err := EditRecords(tx, slices.Sorted(maps.Keys(migrations)), func(name string, r inventory.Record) inventory.Record {
		r.Marks.Migration = migrations[name]
		return r
	})
	return err
}

// SetMember gives another member to an instance that its source does not have.
func SetMember(tx *state.Tx, instance, source, member string) error {
	_, err := EditRecords(tx, []string{instance}, func(_ string, r inventory.Record) inventory.Record {
		return changeReport(r, source, func(report *inventory.Machine) { report.Member = member })
	})
	return err
}
