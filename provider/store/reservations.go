package store

import (
	"fmt"
	"maps"
	"slices"

	"github.com/berth-project/berth/provider"
)

const selectHolders = `SELECT machine, model FROM reservations`

// Holders maps each reserved machine to the model that holds it.
func (tx *Tx) Holders() (map[string]string, error) {
	return collectHolders(func(visit func([]string) error) error { return tx.each(selectHolders, nil, visit) })
}

func (tx *Tx) holdersOf(machines []string) (map[string]string, error) {
	return collectHolders(func(visit func([]string) error) error {
		return tx.eachNamed(selectHolders+` WHERE machine IN `, machines, visit)
	})
}

func collectHolders(query func(visit func(row []string) error) error) (map[string]string, error) {
	holders := map[string]string{}
	err := query(func(row []string) error {
		holders[row[0]] = row[1]
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("cannot read the reservations: %w", err)
	}
	return holders, nil
}

// reserve makes a model's reservations equal its hosts' machines, and writes only the difference.
func (tx *Tx) reserve(m *provider.Model) error {
	wanted := make(map[string]string, len(m.Hosts))
	for _, host := range m.Holding() {
		if host.Machine == "" {
			continue
		}
		if err := checkName(host.Machine); err != nil {
			return fmt.Errorf("machine %q: %w", host.Machine, err)
		}
		if other, twice := wanted[host.Machine]; twice {
			return fmt.Errorf("machine %q is given to hosts %s and %s: %w", host.Machine, other, host.ID, provider.ErrHeld)
		}
		wanted[host.Machine] = host.ID
	}
	var freed []string
	err := tx.each(`SELECT machine FROM reservations WHERE model = ?`, []any{m.Name}, func(row []string) error {
		if _, kept := wanted[row[0]]; !kept {
			freed = append(freed, row[0])
		}
		delete(wanted, row[0])
		return nil
	})
	if err != nil {
		return err
	}
	if err := tx.claim(m.Name, slices.Sorted(maps.Keys(wanted))); err != nil {
		return err
	}
	_, err = tx.deleteNamed("reservations", "machine", freed)
	return err
}

// claim reserves all of the machines or none. The primary key decides.
func (tx *Tx) claim(model string, machines []string) error {
	values := make([]string, 0, 2*len(machines))
	for _, machine := range machines {
		values = append(values, machine, model)
	}
	claimed, err := tx.insert("reservations", []string{"machine", "model"}, values, `ON CONFLICT DO NOTHING`)
	if err != nil || claimed == len(machines) {
		return err
	}
	holders, err := tx.holdersOf(machines)
	if err != nil {
		return err
	}
	taken := func(machine string) bool { return holders[machine] != model }
	first := machines[slices.IndexFunc(machines, taken)]
	if _, err := tx.deleteNamed("reservations", "machine", slices.DeleteFunc(machines, taken)); err != nil {
		return err
	}
	return fmt.Errorf("cannot reserve machine %q: %w (%s)", first, provider.ErrHeld, holders[first])
}
