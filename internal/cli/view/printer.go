// Package view turns the provider's answers into text for people.
package view

import (
	"fmt"
	"io"
	"strconv"
	"unicode/utf8"

	"github.com/berth-project/berth/internal/command"
)

// Printer writes text for a terminal, with control characters replaced so that user input cannot inject escapes.
// It ignores write errors: give it a bufio.Writer, and check Flush.
type Printer struct {
	w io.Writer
}

// NewPrinter returns a printer that writes to w.
func NewPrinter(w io.Writer) *Printer { return &Printer{w} }

// Line writes a line.
func (p *Printer) Line(format string, args ...any) {
	fmt.Fprintln(p.w, command.Plain(fmt.Sprintf(format, args...)))
}

// Table writes rows under headings. A column with nothing in it is left out.
func (p *Printer) Table(headings []string, rows [][]string) {
	widths := make([]int, len(headings))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	for i, heading := range headings {
		if widths[i] > 0 {
			widths[i] = max(widths[i], len(heading))
		}
	}
	var line []byte
	write := func(row []string) {
		line = line[:0]
		padding := 0
		for i, cell := range row {
			if widths[i] == 0 {
				continue
			}
			for ; padding > 0 && cell != ""; padding-- {
				line = append(line, ' ')
			}
			line = append(line, command.Plain(cell)...)
			padding += widths[i] - utf8.RuneCountInString(cell) + 2
		}
		line = append(line, '\n')
		_, _ = p.w.Write(line)
	}
	write(headings)
	for _, row := range rows {
		write(row)
	}
}

// Count formats a number and a noun, adding an s for the plural.
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// plural returns one if n is 1, and otherwise many.
func plural(n int, one, many string) string {
	if n == 1 {
		return one
	}
	return many
}

// unlessZero formats a value, or returns "" for zero, which means unknown.
func unlessZero[T comparable](value T) string {
	var zero T
	if value == zero {
		return ""
	}
	return fmt.Sprint(value)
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
