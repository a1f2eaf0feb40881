package store

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

const selectHolders = `SELECT machine, model FROM reservations`

// Holders maps each reserved machine to the model that holds it.
func (tx *Tx) Holders() (map[string]string, error) {
	return collectHolders(func(visit func([]string) error) error { return tx.each(selectHolders, nil, visit) })
}

// HoldersOf is Holders, for some machines.
func (tx *Tx) HoldersOf(machines []string) (map[string]string, error) {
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

// ReservedDomains gives the domains that some machines were in when they were reserved. It leaves out those that had none.
func (tx *Tx) ReservedDomains(machines []string) (map[string]inventory.Domains, error) {
	reserved := map[string]inventory.Domains{}
	err := tx.eachNamed(`SELECT machine, domains FROM reservations WHERE domains <> '' AND machine IN `, machines, func(row []string) error {
		var domains inventory.Domains
		err := decode([]byte(row[1]), &domains)
		reserved[row[0]] = domains
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot read the reservations: %w", err)
	}
	return reserved, nil
}

// reserve makes a model's reservations follow a change to it. gains says how many more of its hosts have each machine.
func (tx *Tx) reserve(m *provider.Model, gains map[string]int) error {
	var wanted, freed []string
	for _, machine := range slices.Sorted(maps.Keys(gains)) {
		switch err := checkName(machine); {
		case err != nil:
			return fmt.Errorf("machine %q: %w", machine, err)
		case gains[machine] > 1:
			return heldTwice(m, machine)
		case gains[machine] == 1:
			wanted = append(wanted, machine)
		default:
			freed = append(freed, machine)
		}
	}
	if err := tx.claim(m, wanted); err != nil {
		return err
	}
	tx.journal.touched.Reservations.add(slices.Concat(wanted, freed)...)
	_, err := tx.deleteNamed("reservations", "machine", freed)
	return err
}

// claim reserves all of the machines or none. Writers take turns, so none is taken between the read and the write.
func (tx *Tx) claim(m *provider.Model, machines []string) error {
	holders, err := tx.HoldersOf(machines)
	if err != nil {
		return err
	}
	domains, err := encodeDomains(m, machines)
	if err != nil {
		return err
	}
	values := make([]string, 0, 3*len(machines))
	for _, machine := range machines {
		switch holder, held := holders[machine]; {
		case holder == m.Name:
			return heldTwice(m, machine)
		case held:
			return fmt.Errorf("cannot reserve machine %q: %w (%s)", machine, provider.ErrHeld, holder)
		}
		values = append(values, machine, m.Name, domains[machine])
	}
	_, err = tx.insert("reservations", []string{"machine", "model", "domains"}, values, "")
	return err
}

// encodeDomains gives the domains of a model's hosts on some machines, which are sorted. It leaves out those that have none.
func encodeDomains(m *provider.Model, machines []string) (encoded map[string]string, err error) {
	encoded = map[string]string{}
	for i := 0; err == nil && i < len(m.Hosts); i++ {
		h := &m.Hosts[i]
		if len(h.Domains) == 0 {
			continue
		}
		if _, wanted := slices.BinarySearch(machines, h.Machine); wanted {
			encoded[h.Machine], err = encode(h.Domains)
		}
	}
	return encoded, err
}

// freeAll frees every machine of some models.
func (tx *Tx) freeAll(models []string) error {
	err := tx.eachNamed(`SELECT machine FROM reservations WHERE model IN `, models, func(row []string) error {
		tx.journal.touched.Reservations.add(row[0])
		return nil
	})
	if err != nil {
		return err
	}
	_, err = tx.deleteNamed("reservations", "model", models)
	return err
}

func heldTwice(m *provider.Model, machine string) error {
	var hosts []string
	for _, h := range m.Holding() {
		if h.Machine == machine {
			hosts = append(hosts, h.ID)
		}
	}
	return fmt.Errorf("machine %q is given to hosts %s: %w", machine, strings.Join(hosts, " and "), provider.ErrHeld)
}
