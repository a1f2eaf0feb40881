package table_test

import (
	"encoding/csv"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/document/table"
)

func hasName(cells []string) int {
	if slices.Contains(cells, "name") {
		return len(cells)
	}
	return 0
}

// rows gives each row as its line and cells, and then the mistakes.
func rows(text string) string {
	t := table.Find("f", []byte(text), hasName)
	if t == nil {
		return "no table"
	}
	var mistakes document.Mistakes
	var lines []string
	for at, cells := range t.Rows(&mistakes) {
		lines = append(lines, fmt.Sprintf("%d%q", at.Line, cells))
	}
	return strings.Join(lines, " ") + mistakes.Error()
}

func TestRows(t *testing.T) {
	for text, want := range map[string]string{
		"name,b\r\n1, \"x,y\"\r\n":               `2["1" "x,y"]`,
		"name,b\r1,2\r3,4":                       `2["1" "2"] 3["3" "4"]`,
		"sep=;\nname;b\n1,5;2\n":                 `3["1,5" "2"]`,
		"name\tb\tc\n1\t\t3\n":                   `2["1" "" "3"]`,
		"| name |\n|---|\n| 1 |\n":               `3["" "1" ""]`,
		"Fleet, 19\" racks\n,,\n\nname,b\n1,2\n": `5["1" "2"]`,
		"name,\"b\nc\"\n,\n \n\"1\n2\",3\n4,,,":  `5["1\n2" "3"] 7["4" ""]`,
		"#,name\n1,a\n\ufeff\"#\",name\n2,b":     `2["1" "a"] 4["2" "b"]`,
		"name,b\n1,2,3\n4,5":                     `3["4" "5"]f:2: the row has 3 cells and the header 2: put a cell that holds ',' in quotes`,
		"\nname,b\n1,\"2\n3,4\n":                 `f:3: a quote is out of place or left open: put the whole cell in quotes, and write each " inside it as ""`,
		"name\n" + strings.Repeat(",", 8<<20):    "f:2: a row is over the limit of 1 MiB: is a quote left open?",
		"machines:\n  - tags: a, name, b\n":      "no table",
		"x-keys: zone, name, arch\nmachines: []": "no table",
		"# zone, name, arch\nmachines: []":       "no table",
		"[\n\"name\"\n]":                         "no table",
	} {
		if got := rows(text); got != want {
			t.Errorf("%.80q: got %s, want %s", text, got, want)
		}
	}
}

func TestNumber(t *testing.T) {
	for text, want := range map[string]float64{
		"64": 64, "64.0": 64, "1,5": 1.5, "0,125": 0.125, "1024,125": 1024.125, "1.6E+01": 16,
		"1\u00a0024": 1024, "1'024.5": 1024.5, "1,234.5": 1234.5, "1.234,5": 1234.5, "1.048.576": 1048576,
	} {
		if got, err := table.Number(text); got != want || err != nil {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"1,024", "1.024", "", "-1", "NaN", "inf", "0x10", "1_0", "1,2,3", "4 4", "1e999"} {
		if got, err := table.Number(text); err == nil {
			t.Errorf("%q is read as %v", text, got)
		}
	}
}

func TestProtect(t *testing.T) {
	for _, text := range []string{"=1+1", "+a", "-a", "@a", " =a", "'a", "007", "1.10", "1e5", "1-2", "10:30", "MAR1", "12345678901234", "true", "192.168.100.200", "n/a"} {
		if got := table.Protect(text); got != "'"+text {
			t.Errorf("%q is written %q", text, got)
		}
	}
	for _, text := range []string{"node01", "12", "192.0.2.1", "2001:db8::1", "ubuntu@24.04", "marvin", "a; b", "4T"} {
		if got := table.Protect(text); got != text {
			t.Errorf("%q is written %q", text, got)
		}
	}
}

// FuzzProtect opens each cell with both of the separators that a spreadsheet may expect.
func FuzzProtect(f *testing.F) {
	for _, seed := range []string{"=1+1", "a;=1+1", `a;"=1`, "a;'b", "a;;-", `="007"`, "#REF!", "e\u0301", "\ufeffa"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) || text != strings.TrimSpace(text) || text == "" {
			t.Skip("no machine has such a text")
		}
		var written strings.Builder
		if err := table.Write(&written, slices.Values([][]string{{"name", "b"}, {"x", table.Protect(text)}})); err != nil {
			t.Fatal(err)
		}
		var mistakes document.Mistakes
		read := ""
		decoded, _ := document.Decode([]byte(written.String()))
		for _, cells := range table.Find("f", decoded, hasName).Rows(&mistakes) {
			read, _ = table.Text(cells[1])
		}
		if read != text {
			t.Fatalf("%q is read back as %q (%v)", text, read, mistakes)
		}
		for _, separator := range ",;" {
			reader := csv.NewReader(strings.NewReader(written.String()))
			reader.Comma, reader.LazyQuotes, reader.FieldsPerRecord = separator, true, -1
			records, _ := reader.ReadAll()
			for _, cell := range slices.Concat(records...) {
				if strings.IndexAny(strings.TrimSpace(cell), "=+-@") == 0 {
					t.Fatalf("%q gives the formula %q", text, cell)
				}
			}
		}
	})
}
