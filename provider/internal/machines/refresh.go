package machines

import (
	"maps"
	"slices"
	"strings"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/internal/state"
)

// OfSource lists a source's machines by name, with the models that hold them.
func OfSource(tx *state.Tx, source string) ([]inventory.Machine, error) {
	fleet, err := tx.Inventory()
	if err != nil {
		return nil, err
	}
	var machines []inventory.Machine
	for m := range fleet.All() {
		if m.Source == source {
			withHolder, _ := fleet.Machine(m.Name)
			machines = append(machines, withHolder)
		}
	}
	slices.SortFunc(machines, func(a, b inventory.Machine) int { return strings.Compare(a.Name, b.Name) })
	return machines, nil
}

// AdoptDump gives a source the machines that were known only from a file of its output. isStored says whether a source has an API.
func AdoptDump(tx *state.Tx, source string, reports []inventory.Machine, isStored func(source string) bool) error {
	fleet, err := tx.Inventory()
	if err != nil {
		return err
	}
	listed := make(map[string]bool, len(reports))
	for i := range reports {
		listed[reports[i].InstanceID] = true
	}
	dumpOf := map[string]string{}
	for m := range fleet.All() {
		if m.Controlled() && listed[m.InstanceID] && !isStored(m.Source) {
			dumpOf[m.Name] = m.Source
		}
	}
	_, err = EditRecords(tx, slices.Sorted(maps.Keys(dumpOf)), func(name string, r inventory.Record) inventory.Record {
		return changeReport(r, dumpOf[name], func(m *inventory.Machine) { m.Source = source })
	})
	return err
}

// Refresh makes the inventory agree with all that a source lists, and with what it showed of the held machines.
func Refresh(tx *state.Tx, source string, reports []inventory.Machine, observed map[string]Observation) ([]provider.Change, error) {
	stored, err := OfSource(tx, source)
	if err != nil {
		return nil, err
	}
	hosts, err := hostsOn(tx, stored)
	if err != nil {
		return nil, err
	}
	listed := make(map[string]*inventory.Machine, len(reports))
	for i := range reports {
		listed[reports[i].InstanceID] = &reports[i]
	}
	var unlisted []string
	current, idByName := map[string]Observation{}, map[string]string{}
	for _, m := range stored {
		report, h := listed[m.InstanceID], hosts[m.Name]
		observation, seen := observed[m.Name]
		switch {
		case seen && h != nil && observation.Current(h):
			// One of berth's instances is listed only if it is someone else's by now.
			if observation.Status.Machine == nil && !observation.Status.Hidden && !observation.Status.Gone && h.Guest == nil {
				observation.Status.Machine = report
			}
			current[m.Name] = observation
			delete(listed, m.InstanceID)
		case h != nil && (seen || h.Owned || h.Guest != nil):
			// Whatever has changed the host since the source was read has stored something newer.
			delete(listed, m.InstanceID)
		case report == nil:
			unlisted = append(unlisted, m.Name)
		default:
			report.Name = m.Name
		}
		idByName[inventory.NameKey(m.Name)] = m.InstanceID
	}
	dropped, err := EditRecords(tx, unlisted, func(name string, r inventory.Record) inventory.Record {
		// MAAS hides a machine while another user has it. A cordon must be there when it comes
		// back, and what a fleet file or an agent says of it must not make it look free meanwhile.
		if hosts[name] != nil || r.Edited() || len(r.Reports) > 1 {
			return changeReport(r, source, markUnlisted)
		}
		delete(idByName, inventory.NameKey(name))
		return inventory.Record{}
	})
	if err != nil {
		return nil, err
	}
	held, err := RecordObservations(tx, current)
	if err != nil {
		return nil, err
	}
	reports = slices.DeleteFunc(slices.Clone(reports), func(m inventory.Machine) bool { return listed[m.InstanceID] == nil })
	for i := range reports {
		// A machine keeps the name that it was first stored under, so the source may give that name to another.
		if id, taken := idByName[inventory.NameKey(reports[i].Name)]; taken && id != reports[i].InstanceID {
			reports[i].Name += "." + reports[i].InstanceID
		}
	}
	added, err := Add(tx, reports)
	return slices.Concat(dropped, held, added), err
}

// hostsOn finds the hosts, former ones too, that are on some machines.
func hostsOn(tx *state.Tx, machines []inventory.Machine) (map[string]*provider.Host, error) {
	hosts, read := map[string]*provider.Host{}, map[string]bool{}
	for _, m := range machines {
		if m.Model == "" || read[m.Model] {
			continue
		}
		read[m.Model] = true
		model, _, err := tx.Model(m.Model)
		if err != nil {
			return nil, err
		}
		holding := model.Holding()
		for i := range holding {
			hosts[holding[i].Machine] = &holding[i]
		}
	}
	return hosts, nil
}
