package view

import (
	"bytes"
	"slices"
	"strings"
	"text/tabwriter"
	"unicode/utf8"

	"github.com/berth-project/berth/internal/command"
)

const columnGap = 2

// leastRows is how many rows that matter a table shows, however full the screen is.
const leastRows = 3

// row is a line of a table. One with a style needs attention, and comes first in a table that is cut.
type row struct {
	cells []string
	style command.Style
}

func plainRows(cells [][]string) []row {
	rows := make([]row, len(cells))
	for i := range cells {
		rows[i].cells = cells[i]
	}
	return rows
}

// part is some rows of a table that are cut together.
type part struct {
	rows []row
	// noun is what one row stands for, and about follows it in the count of those left out.
	noun, about string
	// least is how many rows to show in any case. Rows with a style count too, up to leastRows.
	least int
	// minor is set if the rows without a style are to get only the room that other tables leave.
	minor bool
}

// shown chooses the rows to show under a limit.
func (pt *part) shown(limit int) []row {
	limit = max(limit, pt.least)
	// The count of the rest takes a line too.
	if len(pt.rows) <= limit || limit > 0 && len(pt.rows) == limit+1 {
		return pt.rows
	}
	var rows []row
	take := func(style command.Style, most int) {
		for i := 0; i < len(pt.rows) && len(rows) < most; i++ {
			if pt.rows[i].style == style {
				rows = append(rows, pt.rows[i])
			}
		}
	}
	for _, style := range []command.Style{command.Bad, command.Warning, command.Good} {
		take(style, max(limit, leastRows))
	}
	take(command.Normal, limit)
	return rows
}

// table is rows under headings. A column with nothing in it is left out.
type table struct {
	// title is written above it, with its own line ends.
	title    string
	headings []string
	parts    []part
}

// optionalColumns are those to leave out, in this order, if that keeps a table from being wider than the terminal.
var optionalColumns = []string{"SOURCE", "FEATURES", "DOMAINS", "TAGS", "PROFILES", "ROOT-DISK", "DISKS", "ARCH", "ON"}

// render shows about limit rows of each part, and reports whether that leaves any out. With no row to show it is empty.
func (t *table) render(screen command.Screen, limit int) (text string, cut bool) {
	var rows []row
	if t.headings != nil {
		rows = append(rows, row{t.headings, command.Strong})
	}
	first := len(rows)
	rest := map[int]string{} // by the row that it follows
	for i := range t.parts {
		pt := &t.parts[i]
		shown := pt.shown(limit)
		if pt.minor {
			shown = pt.shown(max(0, limit-screen.Rows))
		}
		rows = append(rows, shown...)
		if more := len(pt.rows) - len(shown); more > 0 {
			rest[len(rows)-1] = "... and " + Count(more, "more "+pt.noun) + pt.about
		}
	}
	if len(rows) == first {
		return "", len(rest) > 0
	}
	columns, widest := usedColumns(rows, first)
	cut = len(rest) > 0
	if len(columns) == 0 {
		return "", cut
	}
	if limit != noLimit && screen.Columns > 0 {
		narrowed := t.narrow(columns, widest, screen.Columns)
		columns, cut = narrowed, cut || len(narrowed) < len(columns)
	}
	var out strings.Builder
	out.WriteString(command.Plain(t.title))
	align(rows, columns, widest, func(i int, line string) {
		out.WriteString(screen.Paint(rows[i].style, line))
		out.WriteByte('\n')
		if more, found := rest[i]; found {
			out.WriteString(screen.Paint(command.Faint, more) + "\n")
		}
	})
	return out.String(), cut
}

// usedColumns lists the columns that have anything from the row first on, and gives each column's longest cell.
func usedColumns(rows []row, first int) (columns []int, widest []string) {
	widest = make([]string, len(rows[0].cells))
	widths, used := make([]int, len(widest)), make([]bool, len(widest))
	for i, r := range rows {
		for column, cell := range r.cells {
			used[column] = used[column] || i >= first && cell != ""
			if width := utf8.RuneCountInString(cell); width > widths[column] {
				widths[column], widest[column] = width, cell
			}
		}
	}
	for column := range used {
		if used[column] {
			columns = append(columns, column)
		}
	}
	return columns, widest
}

// narrow leaves out optional columns until the others fit a width. If they never do, it keeps them all.
func (t *table) narrow(columns []int, widest []string, width int) []int {
	fits := func(columns []int) bool {
		total := -columnGap
		for _, column := range columns {
			total += utf8.RuneCountInString(widest[column]) + columnGap
		}
		return total <= width
	}
	kept := slices.Clone(columns)
	for _, heading := range optionalColumns {
		if at := slices.Index(t.headings, heading); !fits(kept) {
			kept = slices.DeleteFunc(kept, func(column int) bool { return column == at })
		}
	}
	if fits(kept) {
		return kept
	}
	return columns
}

// align calls write with each row's line. tabwriter keeps all its input, so the rows
// go through it in batches, each led by the widest cells to make them line up.
func align(rows []row, columns []int, widest []string, write func(i int, line string)) {
	const batchRows = 256
	var out bytes.Buffer
	w := tabwriter.NewWriter(&out, 0, 0, columnGap, ' ', 0)
	var text []byte
	add := func(cells []string) {
		for _, column := range columns {
			text = append(append(text, strings.Map(unbroken, cells[column])...), '\t')
		}
		text[len(text)-1] = '\n'
	}
	next := 0
	for batch := range slices.Chunk(rows, batchRows) {
		text = text[:0]
		add(widest)
		for _, r := range batch {
			add(r.cells)
		}
		out.Reset()
		_, _ = w.Write(text)
		_ = w.Flush()
		_, lines, _ := strings.Cut(out.String(), "\n")
		for line := range strings.Lines(lines) {
			write(next, strings.TrimRight(line, " \n"))
			next++
		}
	}
}

// unbroken keeps a cell's text from starting another cell or row, or using tabwriter's escape byte, which is no UTF-8.
func unbroken(r rune) rune {
	switch r {
	case '\t', '\n', '\v', '\f':
		return ' '
	}
	return r
}

// show writes a table, which Fit may cut.
func (p *Printer) show(t table) {
	if p.held != nil && !p.full {
		p.write(block{table: &t})
	} else {
		p.showWhole(t)
	}
}

func (p *Printer) showWhole(t table) {
	text, _ := t.render(p.screen, noLimit)
	p.write(block{text: text, whole: true})
}

// Table writes every row, under headings.
func (p *Printer) Table(headings []string, rows [][]string) {
	p.showWhole(table{headings: headings, parts: []part{{rows: plainRows(rows)}}})
}

// wholeSection is a Table after a blank line, or nothing if there are no rows.
func (p *Printer) wholeSection(headings []string, rows [][]string) {
	p.showWhole(table{"\n", headings, []part{{rows: plainRows(rows)}}})
}

// section is a wholeSection that may be cut. noun is what one row stands for.
func (p *Printer) section(noun string, headings []string, rows [][]string) {
	p.show(table{"\n", headings, []part{{rows: plainRows(rows), noun: noun, least: leastRows}}})
}

// bullets writes indented lines under a title. They may be cut.
func (p *Printer) bullets(title, noun string, lines []string) {
	rows := make([]row, len(lines))
	for i, line := range lines {
		rows[i].cells = []string{"  " + line}
	}
	p.show(table{title: "\n" + title + "\n", parts: []part{{rows: rows, noun: noun, least: leastRows}}})
}

// listing writes a table whose rows are the answer. It is cut only on a terminal, so that grep and scripts get every row.
func (p *Printer) listing(t table) {
	if p.screen.Terminal {
		p.show(t)
	} else {
		p.showWhole(t)
	}
}

// list prints a row for each item, or says that there are none.
func list[T any](p *Printer, what string, items []T, headings []string, row func(T) []string) {
	if len(items) == 0 {
		p.Line("No %s.", what)
		return
	}
	rows := make([][]string, len(items))
	for i, item := range items {
		rows[i] = row(item)
	}
	p.Table(headings, rows)
}
