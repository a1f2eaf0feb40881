package engine

import (
	"reflect"
	"slices"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/placement"
	"github.com/berth-project/berth/provider/store"
)

// addMachines records what sources report of machines, known or new. A report
// replaces its own source's last one, and leaves the other sources' alone.
func (s *session) addMachines(reports []inventory.Machine) ([]provider.Change, error) {
	fleet, err := s.inventory()
	if err != nil {
		return nil, err
	}
	names, err := s.identify(fleet, reports)
	if err != nil {
		return nil, err
	}
	records, err := s.tx.Records(slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !fleet.Has(name) }))
	if err != nil {
		return nil, err
	}
	written := make([]store.Record, 0, len(reports)-len(records))
	var changes []provider.Change
	total := fleet.Len()
	for i, name := range names {
		was, known := records[name]
		record, action := withReport(was, name, reports[i]), provider.ChangeMachine
		switch {
		case !known:
			action, total = provider.AddMachine, total+1
		case reflect.DeepEqual(record, was):
			continue
		default:
			records[name] = record
		}
		written, changes = append(written, record), append(changes, provider.Change{Action: action, Name: name})
	}
	if total > inventory.MaxMachines {
		return nil, document.Mistakes{{Message: inventory.ErrTooManyMachines.Error()}}
	}
	return changes, s.tx.PutRecords(written)
}

// reportsOf lists what each source has said of a machine.
func reportsOf(r store.Record) []inventory.Machine {
	if r.Reports == nil && r.Reported.Name != "" {
		return []inventory.Machine{r.Reported}
	}
	return slices.Clone(r.Reports)
}

// withReport returns a record with one source's word on the machine renewed.
func withReport(r store.Record, name string, report inventory.Machine) store.Record {
	if report.Name = name; len(report.Tags) == 0 {
		report.Tags = nil // as it will be read back
	}
	reports := reportsOf(r)
	if at := slices.IndexFunc(reports, func(m inventory.Machine) bool { return m.SourceName() == report.SourceName() }); at >= 0 {
		reports[at] = report
	} else {
		reports = slices.Insert(reports, 0, report)
	}
	return withReports(r, reports)
}

func withReports(r store.Record, reports []inventory.Machine) store.Record {
	if r.Reported, r.Reports = inventory.Combine(reports...), reports; len(reports) == 1 && r.Reported.Source == reports[0].Source {
		r.Reports = nil
	}
	return r
}

// identify gives the name under which each reported machine is, or will be,
// stored. Machines match by instance id, then by the HOST of manual:HOST, then by name.
func identify(fleet *placement.Fleet, reports []inventory.Machine) []string {
	var byID, byAddress map[string]string
	names := make([]string, len(reports))
	for i := range reports {
		report := &reports[i]
		namesake, known := fleet.Machine(report.Name)
		if known && namesake.InstanceID == report.InstanceID {
			names[i] = namesake.Name
			continue
		}
		if byID == nil {
			byID, byAddress = identities(fleet)
		}
		host := inventory.ManualHost(report.InstanceID)
		switch enlisted, isName := fleet.Machine(host); {
		case byID[report.InstanceID] != "":
			names[i] = byID[report.InstanceID]
		case isName:
			names[i] = enlisted.Name
		case byAddress[inventory.NameKey(host)] != "":
			names[i] = byAddress[inventory.NameKey(host)]
		case !known && byID["manual:"+report.Address] != "":
			names[i] = byID["manual:"+report.Address]
		case !known:
			names[i] = report.Name
		case namesake.Controlled() && report.Controlled() && namesake.Source != report.Source:
			// Two sources can each have a node01.
			names[i] = report.Name + "." + report.Source
		default:
			names[i] = namesake.Name
		}
	}
	return names
}

func identities(fleet *placement.Fleet) (byID, byAddress map[string]string) {
	byID, byAddress = map[string]string{}, map[string]string{}
	for m := range fleet.All() {
		if m.InstanceID != "" {
			byID[m.InstanceID] = m.Name
		}
		if m.Address != "" {
			byAddress[inventory.NameKey(m.Address)] = m.Name
		}
	}
	return byID, byAddress
}
