package sheet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/document/lazy"
	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/document/table"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/inventory/fleetfile"
)

// Fleet is the machines of a table, which the caller validates.
type Fleet struct {
	Machines  []inventory.Machine
	Positions []document.Position // of the machines
	Notices   []string
}

// Read reads the machines of a table that Find has returned.
func Read(t *table.Table, mistakes *document.Mistakes) Fleet {
	r := NewReader(t.Header, t.At, t.MaxRows(), mistakes)
	for at, cells := range t.Rows(mistakes) {
		if !r.Add(at, cells) {
			break
		}
	}
	return r.Fleet()
}

// Reader makes machines of rows.
type Reader struct {
	columns  []column
	decoder  *fleetfile.Decoder
	mistakes *document.Mistakes
	fleet    Fleet
	entries  int            // in all the lists so far
	remarks  []string       // the lines of the totals and notes that were left out
	withheld map[string]int // how many machines each status keeps from being free
}

// NewReader reads a header, which is at a position and has at most so many rows below it.
func NewReader(header []string, at document.Position, rows int, mistakes *document.Mistakes) *Reader {
	r := &Reader{decoder: fleetfile.NewDecoder(), mistakes: mistakes, withheld: map[string]int{}}
	// Growing a list of large values would copy it many times over.
	r.fleet.Machines = make([]inventory.Machine, 0, min(rows, inventory.MaxMachines))
	best := map[field]int{}
	for i, heading := range header {
		c := columnOf(heading)
		r.columns = append(r.columns, c)
		earlier, taken := best[c.field]
		switch {
		case c.key == "":
		case !taken:
			best[c.field] = i
		case c.rank < r.columns[earlier].rank:
			r.columns[earlier].field = field{}
			best[c.field] = i
		default:
			if c.rank == r.columns[earlier].rank {
				mistakes.Add(at, "the columns %d and %d are both %s: remove one", earlier+1, i+1, c.key)
			}
			r.columns[i].field = field{}
		}
	}
	return r
}

// Add reads a row, which has no more cells than the header. It returns false once a limit or a mistake makes further rows pointless.
func (r *Reader) Add(at document.Position, cells []string) bool {
	if r.isRemark(cells) {
		r.remarks = append(r.remarks, strconv.Itoa(at.Line))
		return true
	}
	index := len(r.fleet.Machines)
	if index == 0 && r.takeUnits(cells) {
		return true
	}
	if index == inventory.MaxMachines {
		r.mistakes.AddError(at, inventory.ErrTooManyMachines)
		return false
	}
	row := row{at: at, entries: &r.entries}
	for i, cell := range cells {
		if c := &r.columns[i]; !table.IsBlank(cell) {
			if c.is(keyName) && cell == keyName {
				r.mistakes.Add(at, "a second header, with other columns, starts here: give each table as a file of its own")
				return false
			}
			c.used = true
			row.add(c, cell)
		}
	}
	if r.entries > MaxEntries {
		r.mistakes.Add(at, "the table is over the limit of %d entries in all its lists", MaxEntries)
		return false
	}
	m := r.decoder.Machine(row.node(), index, r.mistakes)
	for _, problem := range row.problems {
		r.mistakes.Add(at, "%s: %s", m.Label(index), problem)
	}
	if withhold(&m, row.status) {
		r.withheld[row.status]++
	}
	r.fleet.Machines = append(r.fleet.Machines, m)
	r.fleet.Positions = append(r.fleet.Positions, at)
	return len(*r.mistakes) <= document.MaxMistakes
}

var unitCell = lazy.Regexp(`(?i)^[(\[]?([MGTP])i?B[)\]]?$`)

// takeUnits reads a row of units below the header, and reports whether it is one: it has no name, and only units for sizes.
func (r *Reader) takeUnits(cells []string) bool {
	units := map[int]string{}
	for i, cell := range cells {
		c := &r.columns[i]
		if cell == "" || c.kind != sizeCell && c.kind != disksCell && !c.is(keyName) {
			continue
		}
		parts := unitCell().FindStringSubmatch(cell)
		if parts == nil || c.is(keyName) {
			return false
		}
		units[i] = strings.ToUpper(parts[1])
	}
	for i, unit := range units {
		r.columns[i].unit = cmp.Or(r.columns[i].unit, unit)
	}
	return len(units) > 0
}

var totalLabel = lazy.Regexp(`(?i)^(?:(?:grand |sub-?)?totals?|sum|summe|gesamt):?$`)

// isRemark reports whether a row is a total, or a heading or a footnote by itself.
func (r *Reader) isRemark(cells []string) bool {
	filled := func(cell string) bool { return cell != "" }
	first := slices.IndexFunc(cells, filled)
	if first < 0 || table.IsLiteral(cells[first]) {
		return false
	}
	named := false
	for i, cell := range cells {
		if r.columns[i].is(keyName) && cell != "" {
			named = true
			if totalLabel().MatchString(cell) {
				return true
			}
		}
	}
	if !named && totalLabel().MatchString(cells[first]) {
		return true
	}
	return isNote(cells[first]) && !slices.ContainsFunc(cells[first+1:], filled)
}

// isNote reports whether a text is unlike a host's name: several words, a comment or a Markdown fence.
func isNote(text string) bool { return strings.ContainsAny(text, " #`") }

// The statuses, in lower case, that leave a machine free and that mean it is down. Any other cordons it.
var (
	freeStatuses = []string{"active", "ready", "free", "available", "ok", "online", "up", "spare"}
	downStatuses = []string{"offline", "failed", "broken", "down", "dead"}
)

// IsFree reports whether a cell of the column status leaves its machine free.
func IsFree(status string) bool {
	return table.IsBlank(status) || slices.Contains(freeStatuses, strings.ToLower(status))
}

// withhold keeps a machine out of plans unless its status says that it is free, and reports whether it did.
func withhold(m *inventory.Machine, status string) bool {
	switch {
	case IsFree(status):
		return false
	case slices.Contains(downStatuses, strings.ToLower(status)):
		m.Unavailable = cmp.Or(m.Unavailable, "status "+status)
	default:
		m.Cordoned = true
		m.CordonReason = cmp.Or(m.CordonReason, "status "+status)
	}
	return true
}

// Fleet returns the machines, with a notice of everything that was not read.
func (r *Reader) Fleet() Fleet {
	fleet := r.fleet
	if unread := r.unreadColumns(); len(unread) > 0 {
		fleet.Notices = append(fleet.Notices, "columns that are not read: "+spelling.Some(unread, 10, 12))
	}
	if len(r.remarks) > 0 {
		fleet.Notices = append(fleet.Notices, "lines that are left out as totals or notes: "+spelling.And(r.remarks))
	}
	if len(r.withheld) > 0 {
		fleet.Notices = append(fleet.Notices, "machines that are not free because of their status: "+Tally(r.withheld))
	}
	return fleet
}

// Tally lists counts by name, as in `2 "Offline" and 1 "Planned"`.
func Tally(counts map[string]int) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d %.40q", counts[name], name))
	}
	return spelling.And(parts)
}

// unreadColumns lists those with a hint first, since a long list is cut short.
func (r *Reader) unreadColumns() []string {
	var lacking, hinted, others []string
	for _, f := range fields {
		if !f.derived && !slices.ContainsFunc(r.columns, func(c column) bool { return c.field == f }) {
			lacking = append(lacking, f.key)
		}
	}
	for i, c := range r.columns {
		if c.key != "" || !c.used || strings.HasPrefix(strings.ToLower(c.heading), "x-") {
			continue
		}
		name := fmt.Sprintf("%.40q", c.heading)
		if c.heading == "" {
			name = fmt.Sprintf("number %d, which has no heading", i+1)
		}
		if advice := hint(c.heading, lacking); advice != "" {
			hinted = append(hinted, name+advice)
		} else {
			others = append(others, name)
		}
	}
	return append(hinted, others...)
}
