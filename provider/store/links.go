package store

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-project/berth/inventory"
)

// Census counts the machines as they are before inventory.Link.
func (tx *Tx) Census() (inventory.Census, error) {
	census := inventory.Census{}
	err := tx.each(`SELECT traits, machines FROM census`, nil, func(row []string) error {
		var traits inventory.Traits
		machines, err := strconv.Atoi(row[1])
		err = cmp.Or(err, decode([]byte(row[0]), &traits))
		census.Add(traits, machines)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot count the machines: %w", err)
	}
	return census, nil
}

// MachinesLinkedBy returns the machines that have any of some keys, and all that are linked to those. They are as Machines gives them.
func (tx *Tx) MachinesLinkedBy(keys []inventory.LinkKey) ([]inventory.Machine, error) {
	var machines []inventory.Machine
	followed, read := map[inventory.LinkKey]bool{}, map[string]bool{}
	for len(keys) > 0 {
		var links, names []string
		want := func(name string) {
			if !read[name] {
				read[name], names = true, append(names, name)
			}
		}
		for _, key := range keys {
			// PostgreSQL refuses a NUL, which no stored key has.
			if followed[key] || strings.ContainsRune(string(key), 0) {
				continue
			}
			followed[key], links = true, append(links, string(key))
			if name, isName := key.Name(); isName {
				want(name)
			}
		}
		err := tx.eachNamed(`SELECT machine FROM machine_links WHERE link IN `, links, func(row []string) error {
			want(row[0])
			return nil
		})
		if err != nil {
			return nil, fmt.Errorf("cannot read the machines: %w", err)
		}
		records, err := tx.Records(names)
		if err != nil {
			return nil, err
		}
		keys = nil
		for _, record := range records {
			machines = append(machines, record.Reconcile())
			keys = append(keys, machines[len(machines)-1].LinkKeys()...)
		}
	}
	slices.SortFunc(machines, func(a, b inventory.Machine) int { return strings.Compare(a.Name, b.Name) })
	return machines, nil
}

// UnheldAfter names the next few machines after one, in the database's order, that no model holds.
func (tx *Tx) UnheldAfter(name string, limit int) (names []string, err error) {
	query := `SELECT name FROM machines WHERE name > ? AND NOT EXISTS (SELECT 1 FROM reservations WHERE machine = name) ORDER BY name LIMIT ?`
	err = tx.each(query, []any{name, limit}, func(row []string) error {
		names = append(names, row[0])
		return nil
	})
	return names, err
}

// derivedChange is a change to the two tables that follow from the machines. Its maps hold gains.
type derivedChange struct {
	census inventory.Census
	links  map[linkRow]int
}

type linkRow struct{ link, machine string }

func newDerivedChange() derivedChange { return derivedChange{inventory.Census{}, map[linkRow]int{}} }

func (c derivedChange) count(m *inventory.Machine, gain int) {
	c.census.Add(m.Traits(), gain)
	for _, key := range m.LinkKeys() {
		// The machines' own key finds a name that is in lower case.
		if name, _ := key.Name(); name != m.Name {
			c.links[linkRow{string(key), m.Name}] += gain
		}
	}
}

// uncountStored starts a change that replaces or removes some machines.
func (tx *Tx) uncountStored(names []string) (derivedChange, error) {
	change := newDerivedChange()
	for batch := range slices.Chunk(slices.Compact(slices.Sorted(slices.Values(names))), RecordsPerBatch) {
		records, err := tx.Records(batch)
		if err != nil {
			return change, err
		}
		for _, record := range records {
			change.count(new(record.Reconcile()), -1)
		}
	}
	return change, nil
}

func (tx *Tx) writeDerived(c derivedChange) error {
	var gained, lost, counts []string
	rows := slices.SortedFunc(maps.Keys(c.links), func(a, b linkRow) int {
		return cmp.Or(strings.Compare(a.link, b.link), strings.Compare(a.machine, b.machine))
	})
	for _, row := range rows {
		if gain := c.links[row]; gain > 0 {
			gained = append(gained, row.link, row.machine)
		} else if gain < 0 {
			lost = append(lost, row.link, row.machine)
		}
	}
	for traits, gain := range c.census {
		text, err := encode(traits)
		if err != nil {
			return err
		}
		if gain != 0 {
			counts = append(counts, text, strconv.Itoa(gain))
		}
	}
	// SQLite would scan the table for a list of pairs after IN.
	_, lostErr := tx.execBatches(func(rows int) string {
		return `DELETE FROM machine_links WHERE link = ? AND machine = ?` + strings.Repeat(` OR link = ? AND machine = ?`, rows-1)
	}, 2, lost)
	_, gainedErr := tx.insertUnlogged("machine_links", []string{"link", "machine"}, gained, "")
	_, err := tx.insertUnlogged("census", []string{"traits", "machines"}, counts, `ON CONFLICT (traits) DO UPDATE SET machines = census.machines + excluded.machines`)
	if err == nil && len(counts) > 0 {
		err = tx.execUnlogged(`DELETE FROM census WHERE machines = 0`)
	}
	return cmp.Or(lostErr, gainedErr, err)
}

// deriveFromMachines fills those tables afresh, which also shows that every machine can be read.
func (tx *Tx) deriveFromMachines() error {
	machines, err := tx.Machines()
	if err != nil {
		return err
	}
	change := newDerivedChange()
	for i := range machines {
		change.count(&machines[i], 1)
	}
	if err := cmp.Or(tx.execUnlogged(`DELETE FROM machine_links`), tx.execUnlogged(`DELETE FROM census`)); err != nil {
		return err
	}
	return cmp.Or(tx.writeDerived(change), tx.analyzeAfter(len(machines)))
}
