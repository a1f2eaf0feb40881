package store

import (
	"cmp"
	"encoding/json/v2"
	"fmt"
	"maps"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

// Record is a machine as its sources report it, and what the operator has set on it.
type Record struct {
	Reported inventory.Machine
	// Reports holds each source's own word, unless Reported is just that of one.
	Reports   []inventory.Machine
	Overrides inventory.Overrides
}

const noOverrides, noReports = "{}", "[]"

var machineColumns = []string{"name", "overrides", "reported", "reports"}

// storedRecord is a row of the machines table.
type storedRecord struct{ overrides, reported string }

func (s storedRecord) decode(reported *inventory.Machine) (inventory.Overrides, error) {
	if err := json.Unmarshal([]byte(s.reported), reported); err != nil || s.overrides == noOverrides {
		return inventory.Overrides{}, err
	}
	var overrides inventory.Overrides
	err := json.Unmarshal([]byte(s.overrides), &overrides)
	return overrides, err
}

// Machines returns every machine with its overrides applied, in the byte order of their names.
func (tx *Tx) Machines() ([]inventory.Machine, error) {
	var count int
	if err := tx.sql.QueryRowContext(tx.ctx, `SELECT count(*) FROM machines`).Scan(&count); err != nil {
		return nil, fmt.Errorf("cannot read the machines: %w", tx.note(err))
	}
	machines, stored := make([]inventory.Machine, count), make([]storedRecord, 0, count)

	// Decoding costs more than reading, so it runs beside it, on every core.
	var decoders errgroup.Group
	decoders.SetLimit(runtime.GOMAXPROCS(0))
	done := 0
	decodeRest := func() {
		from, into := stored[done:], machines[done:]
		done = len(stored)
		decoders.Go(func() error {
			defer clear(from)
			for i, s := range from {
				overrides, err := s.decode(&into[i])
				if err != nil {
					return err
				}
				into[i] = overrides.Apply(into[i])
			}
			return nil
		})
	}
	query := `SELECT overrides, reported FROM machines ORDER BY name` + tx.dialect.byteOrder + ` LIMIT ?`
	err := tx.each(query, []any{count}, func(row []string) error {
		if stored = append(stored, storedRecord{row[0], row[1]}); len(stored)-done == batchRows {
			decodeRest()
		}
		return nil
	})
	decodeRest()
	if err := cmp.Or(err, decoders.Wait()); err != nil {
		return nil, fmt.Errorf("cannot read the machines: %w", err)
	}
	return machines[:done], nil
}

// Records returns the named machines as they are stored. Unknown names are left out.
func (tx *Tx) Records(names []string) (map[string]Record, error) {
	var found, reports []string
	var stored []storedRecord
	err := tx.eachNamed(`SELECT name, overrides, reported, reports FROM machines WHERE name IN `, storable(names), func(row []string) error {
		found, stored, reports = append(found, row[0]), append(stored, storedRecord{row[1], row[2]}), append(reports, row[3])
		return nil
	})
	decoded := make([]Record, len(stored))
	if err == nil {
		err = inParallel(len(stored), func(i int) (err error) {
			decoded[i].Overrides, err = stored[i].decode(&decoded[i].Reported)
			if err != nil || reports[i] == noReports {
				return err
			}
			return json.Unmarshal([]byte(reports[i]), &decoded[i].Reports)
		})
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the machines: %w", err)
	}
	records := make(map[string]Record, len(found))
	for i, name := range found {
		records[name] = decoded[i]
	}
	return records, nil
}

// PutRecords adds or replaces machines. Of two records with one name, the later is kept.
func (tx *Tx) PutRecords(records []Record) error {
	if len(records) == 0 {
		return nil
	}
	// PostgreSQL refuses a statement that writes one row twice.
	latest := make(map[string]*Record, len(records))
	for i := range records {
		latest[records[i].Reported.Name] = &records[i]
	}
	names := slices.Sorted(maps.Keys(latest))
	width := len(machineColumns)
	values := make([]string, len(names)*width)
	err := inParallel(len(names), func(i int) error {
		record := latest[names[i]]
		overrides, overridesErr := encode(&record.Overrides)
		reported, reportedErr := encode(&record.Reported)
		reports, reportsErr := encode(record.Reports)
		if err := cmp.Or(checkName(names[i]), overridesErr, reportedErr, reportsErr); err != nil {
			return fmt.Errorf("cannot store machine %q: %w", names[i], err)
		}
		copy(values[i*width:], []string{names[i], overrides, reported, reports})
		return nil
	})
	if err != nil {
		return err
	}
	_, err = tx.insert("machines", machineColumns, values,
		`ON CONFLICT (name) DO UPDATE SET overrides = excluded.overrides, reported = excluded.reported, reports = excluded.reports`)
	if err != nil {
		return fmt.Errorf("cannot store the machines: %w", err)
	}
	tx.revisions.Inventory = newRevision()
	return nil
}

// DeleteMachines removes the named machines, and ignores unknown names. If a
// model holds any of them, it removes none and returns provider.ErrHeld.
func (tx *Tx) DeleteMachines(names []string) error {
	names = storable(names)
	holders, err := tx.holdersOf(names)
	if err != nil {
		return err
	}
	for _, name := range names {
		if model, held := holders[name]; held {
			return fmt.Errorf("cannot remove machine %q: %w (%s)", name, provider.ErrHeld, model)
		}
	}
	deleted, err := tx.deleteNamed("machines", "name", names)
	if err != nil {
		return fmt.Errorf("cannot remove the machines: %w", err)
	}
	if deleted > 0 {
		tx.revisions.Inventory = newRevision()
	}
	return tx.DeleteAgents(names)
}
