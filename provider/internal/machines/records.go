package machines

import (
	"errors"
	"maps"
	"reflect"
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/store"
)

// RecordEdit changes one machine's record. A machine left with no report is removed.
type RecordEdit func(name string, r inventory.Record) inventory.Record

// EditRecords stores the records that edit changes, and lists the changes. It gives edit an empty one for an unknown name.
func EditRecords(tx *state.Tx, names []string, edit RecordEdit) (changes []provider.Change, _ error) {
	for batch := range slices.Chunk(names, store.RecordsPerBatch) {
		more, err := editBatch(tx, batch, edit)
		if err != nil {
			return nil, err
		}
		changes = append(changes, more...)
	}
	return changes, nil
}

func editBatch(tx *state.Tx, names []string, edit RecordEdit) ([]provider.Change, error) {
	records, err := tx.Records(names)
	if err != nil {
		return nil, err
	}
	var changes []provider.Change
	var written []inventory.Record
	var removed []string
	for _, name := range names {
		was, known := records[name]
		switch now := edit(name, was); {
		case len(now.Reports) == 0 && known:
			removed = append(removed, name)
			changes = append(changes, provider.Change{Action: provider.RemoveMachine, Name: name})
		case len(now.Reports) == 0 || reflect.DeepEqual(now, was):
		case known:
			written = append(written, now)
			changes = appendChange(changes, was, now)
		default:
			written = append(written, now)
			changes = append(changes, provider.Change{Action: provider.AddMachine, Name: name})
		}
	}
	return changes, errors.Join(tx.PutRecords(written), tx.DeleteMachines(removed))
}

// Mark records on some machines a use of berth's own making.
func Mark(tx *state.Tx, names []string, kind inventory.UseKind, model string) error {
	_, err := EditRecords(tx, names, func(_ string, r inventory.Record) inventory.Record { return r.WithMark(kind, model) })
	return err
}

// WithCustodyOpen is for a machine that a deploy tool is about to take, or has just been seen to run:
// whoever its source next shows to have it is that tool.
func WithCustodyOpen(r inventory.Record) inventory.Record {
	reports := slices.Clone(r.Reports)
	for i := range reports {
		reports[i].Custody = ""
	}
	return r.WithReports(reports)
}

// DropReports forgets what one source has said of some machines.
func DropReports(tx *state.Tx, source string, names []string) ([]provider.Change, error) {
	return EditRecords(tx, names, func(_ string, r inventory.Record) inventory.Record {
		return r.WithReports(slices.DeleteFunc(slices.Clone(r.Reports), func(m inventory.Machine) bool { return m.Source == source }))
	})
}

// changeReport edits one source's report, if there is one.
func changeReport(r inventory.Record, source string, change func(*inventory.Machine)) inventory.Record {
	reports := slices.Clone(r.Reports)
	if at := slices.IndexFunc(reports, func(m inventory.Machine) bool { return m.Source == source }); at >= 0 {
		change(&reports[at])
	}
	return r.WithReports(reports)
}

// ForgetAgents locks out the agents of machines that their sources have wiped, and drops their reports and tasks.
func ForgetAgents(tx *state.Tx, machines []string) error {
	if len(machines) == 0 {
		return nil
	}
	agents, err := tx.AgentsOf(machines)
	if err != nil {
		return err
	}
	machines = slices.Sorted(maps.Keys(agents))
	for _, machine := range machines {
		if err := tx.PutAgentTask(machine, store.AgentTask{}); err != nil {
			return err
		}
	}
	_, err = EditRecords(tx, machines, func(_ string, r inventory.Record) inventory.Record { return r.WithoutReport(inventory.AgentSource) })
	if err != nil {
		return err
	}
	return tx.DeleteAgents(machines)
}
