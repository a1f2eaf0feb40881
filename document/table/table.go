// Package table reads and writes CSV as spreadsheets save and open it.
package table

import (
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"iter"
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/document/lazy"
)

// The limits of a table.
const (
	// MaxRowBytes bounds memory use: the parser keeps some 40 bytes for each cell of a row.
	MaxRowBytes = 1 << 20
	// MaxHeaderRow is the last row, not counting blank lines, that can be the header.
	MaxHeaderRow = 30
	// headBytes is how much of a text is searched for the header.
	headBytes = 64 << 10
)

// separators are those that spreadsheets and NetBox offer.
const separators = ",;\t|"

// Table is a text whose header has been found.
type Table struct {
	Header []string
	At     document.Position // of the header
	// Titles counts the rows above the header that are not empty. Excel's sep= line is not one.
	Titles int

	text      []byte
	separator rune
	start     int64 // the offset of the header, once line ends are normalized
}

// yamlStart matches a line that opens a list or a mapping, below which nothing is a header.
var yamlStart = lazy.Regexp(`(?m)^[ \t]*(?:[{\[]|- |["']?[\w-]+["']?[ \t]*:[ \t]*(?:$|[\[{&#!|>]))`)

// Find takes as the header the first row with the highest score, and with it the separator that gave that score.
// It returns nil if no row scores above 0. name is the File of the table's positions.
func Find(name string, text []byte, score func(cells []string) int) *Table {
	head := normalizeLineEnds(text[:min(len(text), headBytes)])
	if at := yamlStart().FindIndex(head); at != nil {
		head = head[:at[0]]
	}
	var best *Table
	bestScore := 0
	for _, separator := range separators {
		reader := newReader(bytes.NewReader(head), separator)
		titles := 0
		for range MaxHeaderRow {
			start := reader.InputOffset()
			cells, err := reader.Read()
			if errors.Is(err, io.EOF) {
				break
			}
			if err != nil {
				titles++
				continue
			}
			trim(cells)
			if points := score(cells); points > bestScore && !yamlLine().MatchString(cells[0]) {
				line, _ := reader.FieldPos(0)
				best = &Table{slices.Clone(cells), document.Position{File: name, Line: line}, titles, text, separator, start}
				bestScore = points
			}
			if strings.Trim(strings.Join(cells, ""), separators) != "" && !strings.HasPrefix(strings.ToLower(cells[0]), "sep=") {
				titles++
			}
		}
	}
	return best
}

// yamlLine matches the start of a comment, or of a key with its value. A bare # heads a column of row numbers.
var yamlLine = lazy.Regexp(`^(?:#.|[\w-]+: )`)

// normalizeLineEnds is for the bare CR of Excel's "CSV (Macintosh)", which the parser does not know,
// and for the byte order mark that joining two files leaves after a line end.
func normalizeLineEnds(text []byte) []byte {
	for _, end := range []string{"\r\n", "\r", "\n\ufeff"} {
		if bytes.Contains(text, []byte(end)) {
			text = bytes.ReplaceAll(text, []byte(end), []byte("\n"))
		}
	}
	return text
}

func newReader(text io.Reader, separator rune) *csv.Reader {
	reader := csv.NewReader(text)
	reader.Comma = separator
	reader.FieldsPerRecord = -1
	reader.ReuseRecord = true
	reader.TrimLeadingSpace = separator != '\t' // it would take the tab after an empty cell
	return reader
}

func trim(cells []string) {
	for i, cell := range cells {
		cells[i] = strings.TrimSpace(cell)
	}
}

// MaxRows is an upper bound on the number of rows.
func (t *Table) MaxRows() int {
	return max(bytes.Count(t.text, []byte("\n")), bytes.Count(t.text, []byte("\r")))
}

// Rows yields the rows below the header, without empty ones and repeats of the header. A row may have fewer
// cells than the header, and the next row overwrites them. A row that cannot be parsed is a mistake, and ends the table.
func (t *Table) Rows(mistakes *document.Mistakes) iter.Seq2[document.Position, []string] {
	return func(yield func(document.Position, []string) bool) {
		text := normalizeLineEnds(t.text)
		linesAbove := bytes.Count(text[:t.start], []byte("\n"))
		source := &io.LimitedReader{R: bytes.NewReader(text[t.start:])}
		reader := newReader(source, t.separator)
		for at := t.At; ; {
			source.N = 2 * MaxRowBytes // the parser reads ahead
			start := reader.InputOffset()
			cells, err := reader.Read()
			syntax, broken := errors.AsType[*csv.ParseError](err)
			if broken {
				at.Line = linesAbove + syntax.StartLine
			} else if err == nil {
				line, _ := reader.FieldPos(0)
				at.Line = linesAbove + line
			}
			trim(cells)
			switch {
			case reader.InputOffset()-start > MaxRowBytes:
				mistakes.Add(at, "a row is over the limit of %d MiB: is a quote left open?", MaxRowBytes>>20)
				return
			case broken:
				mistakes.Add(at, `a quote is out of place or left open: put the whole cell in quotes, and write each " inside it as ""`)
				return
			case err != nil:
				return
			case isEmpty(cells) || slices.Equal(cells, t.Header):
			case len(cells) > len(t.Header) && !isEmpty(cells[len(t.Header):]):
				mistakes.Add(at, "the row has %d cells and the header %d: put a cell that holds %q in quotes", len(cells), len(t.Header), t.separator)
				if len(*mistakes) > document.MaxMistakes {
					return
				}
			case !yield(at, cells[:min(len(cells), len(t.Header))]):
				return
			}
		}
	}
}

func isEmpty(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return !IsBlank(cell) })
}

// IsWorkbook reports whether data is a spreadsheet's own file: a zip archive, as .xlsx and .ods are, or an .xls.
func IsWorkbook(data []byte) bool {
	head := data[:min(len(data), headBytes)]
	if bytes.HasPrefix(head, []byte("PK\x03\x04")) {
		return bytes.Contains(head, []byte("xl/")) || bytes.Contains(head, []byte("opendocument.spreadsheet"))
	}
	return bytes.HasPrefix(head, []byte("\xd0\xcf\x11\xe0"))
}

// Write writes rows as CSV with commas. Pass each cell that holds text through Protect first.
// It quotes every cell, which csv.Writer cannot: otherwise Gnumeric may take the apostrophe for the separator.
func Write(w io.Writer, rows iter.Seq[[]string]) error {
	var text bytes.Buffer
	for row := range rows {
		for i, cell := range row {
			if i > 0 {
				text.WriteByte(',')
			}
			if cell != "" {
				text.WriteString(`"` + strings.ReplaceAll(cell, `"`, `""`) + `"`)
			}
		}
		text.WriteByte('\n')
	}
	// Without a byte order mark, Excel reads the file in the local code page.
	if bytes.ContainsFunc(text.Bytes(), func(r rune) bool { return r > '~' }) {
		if _, err := io.WriteString(w, "\ufeff"); err != nil {
			return err
		}
	}
	_, err := text.WriteTo(w)
	return err
}
