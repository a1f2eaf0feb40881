// Package view turns the provider's answers into text for people.
package view

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/berth-project/berth/internal/command"
)

// Page writes text in which nothing from a user's file can drive the terminal.
// It leaves errors to its writer, as a bufio.Writer keeps them.
type Page struct {
	w io.Writer
}

// NewPage returns a page on w.
func NewPage(w io.Writer) *Page { return &Page{w} }

// Line writes a line.
func (p *Page) Line(format string, args ...any) {
	fmt.Fprintln(p.w, command.Plain(fmt.Sprintf(format, args...)))
}

// Table writes rows under headings. A column with nothing in it is left out.
func (p *Page) Table(headings []string, rows [][]string) {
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

// Count writes a number with a noun that takes an s.
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// And joins words as a sentence does, and cuts a long list short.
func And(words []string) string {
	const most = 8
	last := len(words) - 1
	switch {
	case last < 1:
		return strings.Join(words, "")
	case last >= most:
		return fmt.Sprintf("%s and %d more", strings.Join(words[:most-1], ", "), last+2-most)
	}
	return strings.Join(words[:last], ", ") + " and " + words[last]
}

// agree picks the form of a verb that goes with a count.
func agree(n int, one, many string) string {
	if n == 1 {
		return one
	}
	return many
}

// unlessZero writes a number, or nothing for one that is unknown.
func unlessZero[T comparable](value T) string {
	var zero T
	if value == zero {
		return ""
	}
	return fmt.Sprint(value)
}

// list draws a row for each item, or says that there are none.
func list[T any](p *Page, what string, items []T, headings []string, row func(T) []string) {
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
