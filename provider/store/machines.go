package store

import (
	"cmp"
	"encoding/json/v2"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

const emptyObject = "{}"

var machineColumns = []string{"name", "overrides", "marks", "reports"}

// machineRow is the documents in a row of the machines table.
type machineRow struct{ overrides, marks, reports string }

// decode reuses the record's list of reports.
func (row machineRow) decode(record *inventory.Record, options json.Options) error {
	*record = inventory.Record{Reports: record.Reports[:0]}
	err := decodeWith([]byte(row.reports), &record.Reports, options)
	if err == nil && len(record.Reports) == 0 {
		err = errors.New("a machine has no report")
	}
	if err == nil && row.overrides != emptyObject {
		err = decode([]byte(row.overrides), &record.Overrides)
	}
	if err == nil && row.marks != emptyObject {
		err = decode([]byte(row.marks), &record.Marks)
	}
	return err
}

// Machines returns every machine, reconciled, in the byte order of their names.
func (tx *Tx) Machines() ([]inventory.Machine, error) {
	var count int
	if err := tx.sql.QueryRowContext(tx.ctx, `SELECT count(*) FROM machines`).Scan(&count); err != nil {
		return nil, fmt.Errorf("cannot read the machines: %w", tx.noteFailure(err))
	}
	machines, rows := make([]inventory.Machine, count), make([]machineRow, 0, count)

	// Decoding costs more than reading, so it runs beside it, on every core.
	var decoders errgroup.Group
	decoders.SetLimit(runtime.GOMAXPROCS(0))
	var domains inventory.DomainsPool
	sharingDomains := json.JoinOptions(rejectUnknown, json.WithUnmarshalers(domains.Unmarshalers()))
	done := 0
	decodeRest := func() {
		from, into := rows[done:], machines[done:]
		done = len(rows)
		decoders.Go(func() error {
			defer clear(from)
			var record inventory.Record
			for i, row := range from {
				// Any unmarshaler slows the decoding of every field, so only a row that can gain gets one.
				options := rejectUnknown
				if strings.Contains(row.reports, `"domains":`) {
					options = sharingDomains
				}
				if err := row.decode(&record, options); err != nil {
					return err
				}
				into[i] = record.Reconcile()
				if len(record.Reports) > 1 || record.Edited() {
					into[i].Domains = domains.Share(into[i].Domains)
				}
			}
			return nil
		})
	}
	query := `SELECT overrides, marks, reports FROM machines ORDER BY name` + tx.dialect.byteOrder + ` LIMIT ?`
	err := tx.each(query, []any{count}, func(row []string) error {
		rows = append(rows, machineRow{row[0], row[1], row[2]})
		if len(rows)-done == batchRows {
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

// RecordsPerBatch is how many records to ask for at once, of a list that may be the whole inventory.
const RecordsPerBatch = 5000

// Records returns the named machines as they are stored. Unknown names are left out.
func (tx *Tx) Records(names []string) (map[string]inventory.Record, error) {
	var found []string
	var rows []machineRow
	err := tx.eachNamed(`SELECT name, overrides, marks, reports FROM machines WHERE name IN `, validNames(names), func(row []string) error {
		found = append(found, row[0])
		rows = append(rows, machineRow{row[1], row[2], row[3]})
		return nil
	})
	decoded := make([]inventory.Record, len(rows))
	if err == nil {
		err = inParallel(len(rows), func(i int) error { return rows[i].decode(&decoded[i], rejectUnknown) })
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the machines: %w", err)
	}
	records := make(map[string]inventory.Record, len(found))
	for i, name := range found {
		records[name] = decoded[i]
	}
	return records, nil
}

// PutRecords adds or replaces machines. Of two records with one name, the later is kept.
func (tx *Tx) PutRecords(records []inventory.Record) error {
	if len(records) == 0 {
		return nil
	}
	// PostgreSQL refuses a statement that writes one row twice.
	latest := make(map[string]*inventory.Record, len(records))
	for i := range records {
		latest[records[i].Name()] = &records[i]
	}
	names := slices.Sorted(maps.Keys(latest))
	width := len(machineColumns)
	values := make([]string, len(names)*width)
	err := inParallel(len(names), func(i int) error {
		record := latest[names[i]]
		overrides, marks := emptyObject, emptyObject
		var overridesErr, marksErr error
		if record.Edited() {
			overrides, overridesErr = encode(&record.Overrides)
			marks, marksErr = encode(&record.Marks)
		}
		reports, reportsErr := encode(&record.Reports)
		if err := cmp.Or(checkName(names[i]), overridesErr, marksErr, reportsErr); err != nil {
			return fmt.Errorf("cannot store machine %q: %w", names[i], err)
		}
		copy(values[i*width:], []string{names[i], overrides, marks, reports})
		return nil
	})
	if err != nil {
		return err
	}
	derived, err := tx.uncountStored(names)
	if err != nil {
		return err
	}
	for _, record := range latest {
		derived.count(new(record.Reconcile()), 1)
	}
	_, err = tx.insert("machines", machineColumns, values,
		`ON CONFLICT (name) DO UPDATE SET overrides = excluded.overrides, marks = excluded.marks, reports = excluded.reports`)
	if err := cmp.Or(err, tx.writeDerived(derived), tx.analyzeAfter(len(names))); err != nil {
		return fmt.Errorf("cannot store the machines: %w", err)
	}
	tx.journal.touched.Records.add(names...)
	tx.revisions.Inventory = newRevision()
	return nil
}

// analyzeAfter keeps lookups quick after a large load, until autovacuum comes to the tables.
func (tx *Tx) analyzeAfter(written int) error {
	const large = 10_000
	if written < large || tx.dialect.analyzeMachines == "" {
		return nil
	}
	return tx.execUnlogged(tx.dialect.analyzeMachines)
}

// DeleteMachines removes the named machines, and ignores unknown names. If a
// model holds any of them, it removes none and returns provider.ErrHeld.
func (tx *Tx) DeleteMachines(names []string) error {
	names = validNames(names)
	holders, err := tx.HoldersOf(names)
	if err != nil {
		return err
	}
	for _, name := range names {
		if model, held := holders[name]; held {
			return fmt.Errorf("cannot remove machine %q: %w (%s)", name, provider.ErrHeld, model)
		}
	}
	derived, err := tx.uncountStored(names)
	if err != nil {
		return err
	}
	deleted, err := tx.deleteNamed("machines", "name", names)
	if err := cmp.Or(err, tx.writeDerived(derived)); err != nil {
		return fmt.Errorf("cannot remove the machines: %w", err)
	}
	if deleted > 0 {
		tx.journal.touched.Records.add(names...)
		tx.revisions.Inventory = newRevision()
	}
	return tx.DeleteAgents(names)
}
