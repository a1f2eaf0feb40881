package engine

import (
	"errors"
	"maps"
	"reflect"
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/store"
)

// withoutReport drops one source's word on a machine, unless there is no other.
func withoutReport(r store.Record, source string) store.Record {
	others := slices.DeleteFunc(reportsOf(r), func(m inventory.Machine) bool { return m.Source == source })
	if len(others) == 0 {
		return r
	}
	return withReports(r, others)
}

// markInUse writes an override, which no source's report can undo and only the operator can.
func markInUse(r store.Record, why string) store.Record {
	if r.Reported.Name != "" {
		r.Overrides.InUse = &why
	}
	return r
}

// editRecords stores the records that edit changes. It gives edit an empty one for an unknown name.
func (s *session) editRecords(names []string, edit func(name string, r store.Record) store.Record) error {
	records, err := s.tx.Records(names)
	if err != nil {
		return err
	}
	var written []store.Record
	for _, name := range names {
		if r := edit(name, records[name]); !reflect.DeepEqual(r, records[name]) {
			written = append(written, r)
		}
	}
	return s.tx.PutRecords(written)
}

// edit changes the reports on one machine. A machine left with none is removed.
type edit func([]inventory.Machine) []inventory.Machine

func (s *session) editReports(edits map[string]edit) (changes []provider.Change, _ error) {
	names := slices.Sorted(maps.Keys(edits))
	records, err := s.tx.Records(names)
	if err != nil {
		return nil, err
	}
	var written []store.Record
	var removed []string
	for _, name := range names {
		was, known := records[name]
		if !known {
			continue
		}
		if reports := edits[name](reportsOf(was)); len(reports) == 0 {
			removed, changes = append(removed, name), append(changes, provider.Change{Action: provider.RemoveMachine, Name: name})
		} else if record := withReports(was, reports); !reflect.DeepEqual(record, was) {
			written, changes = append(written, record), append(changes, provider.Change{Action: provider.ChangeMachine, Name: name})
		}
	}
	return changes, errors.Join(s.tx.PutRecords(written), s.tx.DeleteMachines(removed))
}

func (s *session) dropReports(source string, machines []inventory.Machine) ([]provider.Change, error) {
	edits := make(map[string]edit, len(machines))
	for _, m := range machines {
		edits[m.Name] = func(reports []inventory.Machine) []inventory.Machine {
			return slices.DeleteFunc(reports, func(m inventory.Machine) bool { return m.Source == source })
		}
	}
	return s.editReports(edits)
}

func changeReport(source string, change func(*inventory.Machine)) edit {
	return func(reports []inventory.Machine) []inventory.Machine {
		if at := slices.IndexFunc(reports, func(m inventory.Machine) bool { return m.Source == source }); at >= 0 {
			change(&reports[at])
		}
		return reports
	}
}

func markGone(source string) edit {
	return changeReport(source, func(m *inventory.Machine) { m.Unavailable = "source " + source + " no longer lists it" })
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
