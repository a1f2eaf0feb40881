package state

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/control/access"
	"github.com/berth-project/berth/provider/placement"
)

// guard holds a transaction to its caller's grant. Every fleet is read through it, and every model and machine is
// written through it, so that no feature has a way round a limit.
type guard struct {
	access.Grant
	// before is the inventory as it was before the transaction wrote to it, so that no write can justify a later one.
	before *placement.Fleet
	// vmsOn names its VMs, by the inventory.NameKey of their host. It is nil until it is needed.
	vmsOn map[string][]string
}

func guardFor(ctx context.Context) guard { return guard{Grant: access.CallerOf(ctx).Grant} }

// Grant is the caller's.
func (tx *Tx) Grant() access.Grant { return tx.guard.Grant }

// Unlimited is the same transaction with no limit, for a verdict that counts every model. Its user conceals what it reads.
func (tx *Tx) Unlimited() *Tx {
	unlimited := *tx
	unlimited.guard = guard{Role: access.Admin}
	return &unlimited
}

// limit passes on a fleet as the caller has it.
func (g *guard) limit(fleet *placement.Fleet, err error) (*placement.Fleet, error) {
	if err != nil || !g.IsLimited() {
		return fleet, err
	}
	var pools []string
	if len(g.Pools) > 0 {
		pools = g.Pools
	}
	if len(g.Models) == 0 {
		return fleet.Limited(pools, nil), nil
	}
	return fleet.Limited(pools, g.HasModel), nil
}

// checkGivenFleet refuses to record anything on a fleet of an operator's own, whose pools would be only its word.
func (tx *Tx) checkGivenFleet() error {
	if tx.given == nil {
		return nil
	}
	return tx.guard.Need(access.Admin, "recording a change on a fleet file, which adds to the inventory,")
}

// PutRecords stores machines, if they are the caller's to change.
func (tx *Tx) PutRecords(records []inventory.Record) error {
	for i := 0; tx.guard.IsLimited() && i < len(records); i++ {
		if err := tx.checkRecord(&records[i]); err != nil {
			return err
		}
	}
	return tx.Tx.PutRecords(records)
}

// DeleteMachines removes machines, if they are the caller's to change.
func (tx *Tx) DeleteMachines(names []string) error {
	if err := tx.CheckMachines(names...); err != nil {
		return err
	}
	return tx.Tx.DeleteMachines(names)
}

func (tx *Tx) checkRecord(record *inventory.Record) error {
	before, err := tx.inventoryBefore()
	if err != nil {
		return err
	}
	was, known := before.Machine(record.Name())
	if move := record.Marks.Migration; move != nil && (was.Migration == nil || was.Migration.To != move.To) {
		member, _ := before.Machine(move.To)
		if err := tx.guard.NeedPool(move.To, member.Pool); err != nil {
			return err
		}
	}
	if known {
		return tx.CheckMachines(record.Name())
	}
	added := record.Reconcile()
	if added.Member != "" {
		added, _ = before.Machine(added.Member)
	}
	err = tx.guard.NeedPool(added.Name, added.Pool)
	if err != nil && !before.Has(added.Name) {
		return fmt.Errorf("%w: the inventory lacks %s, and the credentials are for the pools %s: have an admin add it to one of those, "+
			"with berth machines add and berth machines set --pool", provider.ErrForbidden, record.Name(), strings.Join(tx.guard.Pools, ","))
	}
	if err != nil || before.Has(added.Name) {
		return err
	}
	return tx.checkNewVMHost(before, record.Name())
}

// checkNewVMHost refuses a new machine that VMs name as their host, unless they are the caller's to change: they would be down when it is.
func (tx *Tx) checkNewVMHost(before *placement.Fleet, name string) error {
	if tx.guard.vmsOn == nil {
		tx.guard.vmsOn = map[string][]string{}
		for m := range before.All() {
			if m.HasVMHost() {
				host := inventory.NameKey(m.Domains[inventory.KindMachine])
				tx.guard.vmsOn[host] = append(tx.guard.vmsOn[host], m.Name)
			}
		}
	}
	err := tx.CheckMachines(tx.guard.vmsOn[inventory.NameKey(name)]...)
	if errors.Is(err, provider.ErrForbidden) {
		return fmt.Errorf("%w: the inventory lacks %s, which runs VMs of a model or a pool that the credentials lack: have an admin add it, "+
			"with berth machines add", provider.ErrForbidden, name)
	}
	return err
}

// CheckMachines refuses the known machines that are not the caller's to change: it may change those that its models hold,
// and those in its pools that no model holds.
func (tx *Tx) CheckMachines(names ...string) error {
	if !tx.guard.IsLimited() || len(names) == 0 {
		return nil
	}
	before, err := tx.inventoryBefore()
	for i := 0; err == nil && i < len(names); i++ {
		switch m, known := before.Machine(names[i]); {
		case m.Model == provider.OtherModel && m.Member != "":
			err = fmt.Errorf("%w: %s runs an instance of a model that the credentials lack: leave it out, or ask an admin", provider.ErrForbidden, m.Member)
		case m.Model == provider.OtherModel:
			err = fmt.Errorf("%w: %s is held by a model that the credentials lack: leave it out, or ask an admin", provider.ErrForbidden, m.Name)
		case known && m.Model == "":
			err = tx.guard.NeedPool(m.Name, m.Pool)
		}
	}
	return err
}

// checkModel refuses to write a model that is not the caller's, or that gains a machine which is not.
// holders maps the machines that it gains to its name.
func (tx *Tx) checkModel(name string, holders map[string]string) error {
	if err := tx.guard.Need(access.Operator, "changing a model"); err != nil || !tx.guard.IsLimited() {
		return err
	}
	if err := tx.guard.NeedModel(name); err != nil {
		return err
	}
	var gained []string
	for machine, holder := range holders {
		if holder != "" {
			gained = append(gained, machine)
		}
	}
	slices.Sort(gained)
	// A machine that was unknown has been checked as it was added.
	return tx.CheckMachines(gained...)
}

func (tx *Tx) inventoryBefore() (_ *placement.Fleet, err error) {
	if tx.guard.before == nil {
		tx.guard.before, err = tx.Inventory()
	}
	return tx.guard.before, err
}
