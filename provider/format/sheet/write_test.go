package sheet_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/internal/fuzztest"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/format/sheet"
)

// awkwardTexts each mean something else to a spreadsheet, or to the reader.
var awkwardTexts = []string{
	"=1+1", "+1", "-", "?", "@a", "n/a", "'", "'a", "a;'b", "a;=1", "a;b", "a|b", `"`, `="007"`, "007", "1.10", "1,5", "1.5E+10", "0", "no", "none", "None",
	"#", "#REF!", "```", "two words", "total", "Sum:", "name", "Name", "GB", "sep=;", "[a]", "{a: b}", "a: [", "192.0.2.1/24", "e\u0301", "\ufeffa", "a\u00a0b", "2x4T",
}

func TestEveryTextReadsBackInEveryKindOfColumn(t *testing.T) {
	for _, text := range awkwardTexts {
		for _, m := range []inventory.Machine{
			{Name: text},
			{Name: text, Cores: 1},
			{Name: "a", Pool: text, InUse: text, Address: text},
			{Name: "a", Domains: inventory.Domains{"rack": text, "status": text, "name": text}},
			{Name: "a", Tags: []string{strings.ReplaceAll(text, ",", "")}},
			{Name: "a", Spaces: []string{strings.ReplaceAll(text, ",", ""), "b"}},
			{Name: "a", Warnings: []string{text}, GPUs: []inventory.GPU{{Model: text}}},
			{Name: "a", Hardware: &inventory.Hardware{Serial: text, CPUModel: text}},
		} {
			machines := []inventory.Machine{m}
			var written strings.Builder
			if err := sheet.Write(&written, machines); err != nil {
				t.Fatal(err)
			}
			decoded, _ := document.Decode([]byte(written.String()))
			var mistakes document.Mistakes
			read := sheet.Read(sheet.Find("f", decoded), &mistakes)
			if got, want := fuzztest.JSON(t, read.Machines), fuzztest.JSON(t, machines); got != want || len(mistakes)+len(read.Notices) > 0 {
				t.Errorf("%s is read back as %s, with %q and %q", want, got, mistakes, read.Notices)
			}
		}
	}
}

func TestSizesReadBackExactly(t *testing.T) {
	var machines []inventory.Machine
	for size := inventory.MiB; size < inventory.PiB; size += 1 + size/300 {
		rounded, _ := inventory.ParseSize(fmt.Sprintf("%.2fT", float64(len(machines))/100))
		machines = append(machines, inventory.Machine{Name: "a", Mem: size, Disks: []inventory.Size{size, size, rounded}})
	}
	var written strings.Builder
	if err := sheet.Write(&written, machines); err != nil {
		t.Fatal(err)
	}
	var mistakes document.Mistakes
	read := sheet.Read(sheet.Find("f", []byte(written.String())), &mistakes)
	if fuzztest.JSON(t, read.Machines) != fuzztest.JSON(t, machines) || len(mistakes) > 0 {
		t.Errorf("the sizes differ (%.200s)", mistakes)
	}
}
