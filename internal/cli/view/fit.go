package view

import (
	"io"
	"math"
	"sort"
	"strings"
	"unicode/utf8"

	"github.com/berth-project/berth/document/lazy"
	"github.com/berth-project/berth/internal/command"
)

// FullFlag is the flag that asks for a text with nothing cut.
const FullFlag = "--full"

// CutNote ends a text that has been cut, unless the view has better advice.
const CutNote = "Cut short: " + FullFlag + " shows everything."

const noLimit = math.MaxInt - 1

// block is a piece of output: a text, or a table that can still be cut.
type block struct {
	text  string
	table *table
	// whole marks a table that is never cut. It takes no room from the others.
	whole bool
}

// Fit writes what draw prints, with its tables cut as little as lets it fit the screen, and reports whether anything was cut.
// With full set, nothing is.
func Fit(w io.Writer, screen command.Screen, full bool, draw func(*Printer)) (cut bool) {
	var blocks []block
	p := &Printer{full: full, screen: screen, held: &blocks, footer: CutNote}
	draw(p)
	tooLong := func(limit int) bool {
		texts, _ := p.render(blocks, limit)
		rows := 0
		for i, text := range texts {
			if i == len(blocks) || !blocks[i].whole {
				rows += heightOf(text, screen.Columns)
			}
		}
		return rows > screen.Rows
	}
	// Minor rows appear only above a limit of screen.Rows.
	limit := 2 * screen.Rows
	if !full && tooLong(limit) {
		limit = max(0, sort.Search(limit, tooLong)-1)
	}
	texts, cut := p.render(blocks, limit)
	for _, text := range texts {
		_, _ = io.WriteString(w, text)
	}
	return cut
}

// render gives the text of each block with about limit rows in each part of a table, and then the footer if anything is cut.
func (p *Printer) render(blocks []block, limit int) (texts []string, cut bool) {
	cut = p.cut
	for _, b := range blocks {
		text, isCut := b.text, false
		if b.table != nil {
			text, isCut = b.table.render(p.screen, limit)
		}
		texts, cut = append(texts, text), cut || isCut
	}
	if cut {
		texts = append(texts, "\n"+p.screen.Paint(command.Faint, p.footer)+"\n")
	}
	return texts, cut
}

// heightOf counts the rows that a text takes on a screen that wraps at some column, or at none for 0.
func heightOf(text string, columns int) (rows int) {
	for line := range strings.Lines(text) {
		rows++
		if columns > 0 {
			width := utf8.RuneCountInString(colourCodes().ReplaceAllString(strings.TrimSuffix(line, "\n"), ""))
			rows += max(0, width-1) / columns
		}
	}
	return rows
}

var colourCodes = lazy.Regexp("\x1b\\[[0-9;]*m")
