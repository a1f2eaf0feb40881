// Package machines keeps the inventory: which stored machine a report is about, what each
// source has reported of it, and what the operator has set on it.
package machines

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/health"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/placement"
	"github.com/berth-project/berth/provider/store"
)

// Validated returns a normalized and checked copy of machines that a caller has passed in.
func Validated(machines []inventory.Machine) ([]inventory.Machine, error) {
	machines = slices.Clone(machines)
	return machines, normalize(machines)
}

// normalize makes plain reports of machines, in place, and checks them.
func normalize(machines []inventory.Machine) error {
	var mistakes document.Mistakes
	var domains inventory.DomainsPool
	for i := range machines {
		machines[i].ClearDerived()
		if err := machines[i].Normalize(); err != nil {
			mistakes.Add(document.Position{}, "%s: %v", machines[i].Label(i), err)
		}
		machines[i].Domains = domains.Share(machines[i].Domains)
	}
	if err := mistakes.Err(); err != nil {
		return err
	}
	return inventory.Validate(machines)
}

// List answers a query.
func List(tx *state.Tx, query provider.MachineQuery) (*provider.MachineList, error) {
	fleet, err := fleetFor(tx, query)
	if err != nil {
		return nil, err
	}
	if _, err := spelledAsIn(fleet, query.Names); err != nil {
		return nil, err
	}
	machines, notices := fleet.Match(query)
	return &provider.MachineList{Machines: machines, Notices: notices}, markTaken(tx, machines)
}

func fleetFor(tx *state.Tx, query provider.MachineQuery) (*placement.Fleet, error) {
	if len(query.Names) == 0 {
		return tx.Fleet()
	}
	return tx.FleetWith(query.Names, 0)
}

// markTaken fills in Taken. It reads only the models that hold a machine which something else may have.
func markTaken(tx *state.Tx, machines []inventory.Machine) error {
	doubtful := map[string]map[string]*inventory.Machine{} // by model and name
	for i := range machines {
		m := &machines[i]
		if m.Model == "" || m.Model == provider.OtherModel || m.InUse == "" && m.Allocation == nil && m.Custody == "" {
			continue
		}
		if doubtful[m.Model] == nil {
			doubtful[m.Model] = map[string]*inventory.Machine{}
		}
		doubtful[m.Model][m.Name] = m
	}
	for name, byName := range doubtful {
		model, _, err := tx.Model(name)
		if err != nil {
			return err
		}
		for i := range model.Hosts {
			if m := byName[model.Hosts[i].Machine]; m != nil {
				m.Taken = health.OfHost(model, &model.Hosts[i], m).Taken
			}
		}
	}
	return nil
}

// spelledAsIn spells each of some names as the fleet does, once.
func spelledAsIn(fleet *placement.Fleet, names []string) ([]string, error) {
	stored := map[string]bool{}
	for _, name := range names {
		m, known := fleet.Machine(name)
		if !known || fleet.Hides(name) {
			return nil, fmt.Errorf("machine %q: %w", name, provider.ErrNotFound)
		}
		stored[m.Name] = true
	}
	return slices.Sorted(maps.Keys(stored)), nil
}

func storedNames(tx *state.Tx, names []string) ([]string, error) {
	// Names are nearly always typed as they are stored, which spares reading the whole inventory.
	if records, err := tx.Records(names); err != nil || len(records) == len(names) {
		return names, err
	}
	fleet, err := tx.Inventory()
	if err != nil {
		return nil, err
	}
	return spelledAsIn(fleet, names)
}

// Add records what a source lists, known or new. A report
// replaces its own source's last one, and leaves the other sources' alone.
func Add(tx *state.Tx, reports []inventory.Machine) ([]provider.Change, error) {
	fleet, err := tx.Inventory()
	if err != nil {
		return nil, err
	}
	names, err := Identify(tx, fleet, reports)
	if err != nil {
		return nil, err
	}
	return putReports(tx, fleet, names, func(i int, r inventory.Record) inventory.Record { return r.WithReport(names[i], reports[i]) })
}

// putReports stores the record that report gives for each of some machines, known or new, by its index in names.
func putReports(tx *state.Tx, fleet *placement.Fleet, names []string, report func(int, inventory.Record) inventory.Record) ([]provider.Change, error) {
	var written []inventory.Record
	var changes []provider.Change
	total, latest := fleet.Len(), map[string]int{} // by name, into written
	// Most stored records stay as they are, so only a batch of them is in memory at once.
	for start := 0; start < len(names); start += store.RecordsPerBatch {
		batch := names[start:min(start+store.RecordsPerBatch, len(names))]
		records, err := tx.Records(slices.DeleteFunc(slices.Clone(batch), func(name string) bool { return !fleet.Has(name) }))
		if err != nil {
			return nil, err
		}
		for i, name := range batch {
			was, known := records[name]
			if at, rewritten := latest[name]; rewritten {
				was = written[at]
			}
			now := report(start+i, was)
			switch {
			case !known:
				changes = append(changes, provider.Change{Action: provider.AddMachine, Name: name})
				total++
			case reflect.DeepEqual(now, was):
				continue
			default:
				changes, latest[name] = appendChange(changes, was, now), len(written)
			}
			written = append(written, now)
		}
	}
	if err := CheckCount(total); err != nil {
		return nil, err
	}
	return changes, tx.PutRecords(written)
}

// appendChange lists a change to a stored machine, unless nobody could see it.
func appendChange(changes []provider.Change, was, now inventory.Record) []provider.Change {
	detail := inventory.Difference(was, now)
	if detail == "" {
		return changes
	}
	return append(changes, provider.Change{Action: provider.ChangeMachine, Name: now.Name(), Detail: detail})
}

// CheckCount refuses an inventory that would be too large.
func CheckCount(machines int) error {
	if machines > inventory.MaxMachines {
		return document.Mistakes{{Message: inventory.ErrTooManyMachines.Error()}}
	}
	return nil
}

// Edit changes the operator's overrides on some machines.
func Edit(tx *state.Tx, edit provider.MachineEdit) ([]provider.Change, error) {
	if err := checkEdit(tx.Grant(), edit); err != nil {
		return nil, err
	}
	// Selectors are nearly always names as they are stored, which spares reading the whole inventory.
	records, err := tx.Records(edit.Names)
	if err != nil {
		return nil, err
	}
	if len(records) < len(edit.Names) {
		selection, err := Select(tx, edit.Names)
		if err != nil {
			return nil, err
		}
		edit.Names = selection.Names
	}
	return editStored(tx, edit)
}

// Cordon cordons those of some machines that the inventory has.
func Cordon(tx *state.Tx, names []string) error {
	_, err := editStored(tx, provider.MachineEdit{Names: names, Set: inventory.Overrides{Cordoned: new(true)}})
	return err
}

// CordonFor cordons those of some machines that the inventory has, with a reason.
func CordonFor(tx *state.Tx, names []string, reason string) error {
	_, err := editStored(tx, provider.MachineEdit{Names: names, Set: inventory.Overrides{Cordoned: new(true), CordonReason: &reason}})
	return err
}

// withoutInherited leaves the amending of an LXD instance's lists to its member, which must be among the edited machines.
// An instance with a list of its own would no longer have its member's.
func withoutInherited(set inventory.Overrides, record inventory.Record, edited map[string]inventory.Record) (inventory.Overrides, error) {
	if set.Add == nil && set.Remove == nil {
		return set, nil
	}
	member := record.Reconcile().Member
	if member == "" {
		return set, nil
	}
	if _, found := edited[member]; !found {
		return set, document.Mistakes{{Message: fmt.Sprintf("%s is an LXD instance, and has the tags, spaces and features of its member %s: "+
			"add to or remove from the member's, or give the instance a whole list of its own", record.Name(), member)}}
	}
	set.Add, set.Remove = nil, nil
	return set, nil
}

func editStored(tx *state.Tx, edit provider.MachineEdit) ([]provider.Change, error) {
	records, err := tx.Records(edit.Names)
	if err != nil {
		return nil, err
	}
	var edited []inventory.Record
	var changes []provider.Change
	for _, name := range edit.Names {
		record, known := records[name]
		if !known {
			continue
		}
		if frees(edit) {
			if err := checkFree(tx, record); err != nil {
				return nil, err
			}
		}
		set, err := withoutInherited(edit.Set, record, records)
		if err != nil {
			return nil, err
		}
		now, changed, err := record.Edit(set, edit.Reset)
		if err != nil {
			return nil, document.Mistakes{{Message: err.Error()}}
		}
		if err := inventory.Validate([]inventory.Machine{now.Reconcile()}); err != nil {
			return nil, err
		}
		if len(changed) > 0 {
			edited = append(edited, now)
			detail := cmp.Or(inventory.Difference(record, now), strings.Join(changed, ", ")+": the value stays the same")
			if frees(edit) && len(tx.Grant().Models) > 0 {
				// The uses that have ended may name another's Juju model.
				detail = strings.Join(changed, ", ") + " changed"
			}
			changes = append(changes, provider.Change{Action: provider.ChangeMachine, Name: name, Detail: detail})
		}
	}
	return changes, tx.PutRecords(edited)
}

// Remove forgets machines that no model holds.
func Remove(tx *state.Tx, names []string) ([]provider.Change, error) {
	names, err := storedNames(tx, names)
	if err != nil {
		return nil, err
	}
	var changes []provider.Change
	for _, name := range names {
		changes = append(changes, provider.Change{Action: provider.RemoveMachine, Name: name})
	}
	return changes, tx.DeleteMachines(names)
}
