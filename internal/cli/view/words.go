package view

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/berth-project/berth/document/spelling"
)

// lists joins names. Unless full is set it shortens long lists, and notes that it has.
type lists struct{ full, cut bool }

// and joins names as a sentence does.
func (l *lists) and(names []string) string {
	if len(names) < 2 {
		return spelling.And(names)
	}
	last := len(names) - 1
	if l.full {
		return strings.Join(names[:last], ", ") + " and " + names[last]
	}
	l.cut = l.cut || len(names) > spelling.AndLimit
	return spelling.And(names)
}

// some joins names with commas. Of a list that is longer than shown by more than one, it counts the rest.
func (l *lists) some(names []string, shown int) string {
	if l.full {
		return strings.Join(names, ", ")
	}
	l.cut = l.cut || len(names) > shown+1
	return spelling.Some(names, shown, shown+1)
}

// limit is how many of n lines to show, if there is room for most.
func (l *lists) limit(n, most int) int {
	if l.full || n <= most {
		return n
	}
	l.cut = true
	return most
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
