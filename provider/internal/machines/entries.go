package machines

import (
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/internal/state"
)

// Entries are the machines that a caller has passed in to be stored, checked.
type Entries struct {
	// machines has each once: its only report, or the whole that its reports make.
	machines []inventory.Machine
	// several holds the reports of those that have more than one, by index.
	several map[int][]inventory.Machine
}

// NewEntries checks reports. Those of one name, from different sources, are of one machine.
func NewEntries(reports []inventory.Machine) (*Entries, error) {
	e := &Entries{machines: make([]inventory.Machine, 0, len(reports)), several: map[int][]inventory.Machine{}}
	byName := make(map[string]int, len(reports))
	for _, report := range reports {
		report.ClearDerived()
		report.MarkProbed()
		key := inventory.NameKey(report.Name)
		at, seen := byName[key]
		if !seen || !e.addReport(at, report) {
			// Validating refuses a name that is there twice.
			byName[key] = len(e.machines)
			e.machines = append(e.machines, report)
		}
	}
	if err := normalize(e.machines); err != nil {
		return nil, err
	}
	for at, reports := range e.several {
		for i := range reports {
			if err := normalize(reports[i : i+1]); err != nil {
				return nil, err
			}
		}
		e.machines[at] = inventory.Combine(reports...)
	}
	return e, checkTwins(e.machines)
}

// addReport gives a machine one more report, unless it has one of that source.
func (e *Entries) addReport(at int, report inventory.Machine) bool {
	earlier := e.several[at]
	if earlier == nil {
		earlier = []inventory.Machine{e.machines[at]}
	}
	if slices.ContainsFunc(earlier, func(m inventory.Machine) bool { return m.SourceName() == report.SourceName() }) {
		return false
	}
	e.several[at] = append(earlier, report)
	return true
}

// checkTwins refuses one machine under two names, since it could then be given out twice.
func checkTwins(machines []inventory.Machine) error {
	var mistakes document.Mistakes
	for _, twin := range inventory.FindTwins(inventory.Pointers(machines)) {
		mistakes.Add(document.Position{}, "%s", twin.Mistake(machines))
	}
	return mistakes.Err()
}

// Add stores the entries. A report replaces its own source's last one, and leaves the other sources' alone.
func (e *Entries) Add(tx *state.Tx) ([]provider.Change, error) {
	fleet, err := tx.Inventory()
	if err != nil {
		return nil, err
	}
	names, err := identifyEach(tx, fleet, e.machines)
	if err != nil {
		return nil, err
	}
	changes, err := putReports(tx, fleet, names, func(i int, r inventory.Record) inventory.Record {
		if e.several[i] == nil {
			return r.WithReport(names[i], e.machines[i])
		}
		for _, report := range e.several[i] {
			r = r.WithReport(names[i], report)
		}
		return r
	})
	e.noteOtherNames(changes, names)
	return changes, err
}

// noteOtherNames says which entry a change comes from, where the inventory has another name for its machine.
func (e *Entries) noteOtherNames(changes []provider.Change, names []string) {
	listedAs := map[string]string{}
	for i, name := range names {
		if !strings.EqualFold(name, e.machines[i].Name) {
			listedAs[name] = e.machines[i].Name
		}
	}
	for i := range changes {
		if c := &changes[i]; c.Action == provider.ChangeMachine && listedAs[c.Name] != "" {
			c.Detail = "listed as " + listedAs[c.Name] + "; " + c.Detail
		}
	}
}
