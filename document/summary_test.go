package document

import (
	"strings"
	"testing"
)

func TestSummary(t *testing.T) {
	var mistakes Mistakes
	for line := 1; line <= 300; line++ {
		at := Position{"f", line}
		mistakes.Add(at, `machine "n%d": unknown key "owner"`, line)
		mistakes.Add(at, `application a%d: unknown key num_unit`, line)
		mistakes.Add(at, `machine number %d: "%[1]d" has no unit`, line)
	}
	mistakes.Add(Position{"f", 301}, `machine "last": unknown key "colour"`)
	const want = `f:1: machine "n1": unknown key "owner" [and 299 more like it, down to line 300]
f:1: application a1: unknown key num_unit [and 299 more like it, down to line 300]
f:1: machine number 1: "1" has no unit [and 299 more like it, down to line 300]
f:301: machine "last": unknown key "colour"`
	if got, complete := mistakes.Summary(); got != want || complete {
		t.Errorf("got (complete: %v)\n%s", complete, got)
	}
	if got, complete := mistakes[:6].Summary(); got != mistakes[:6].Error() || !complete {
		t.Errorf("a few mistakes are shortened to\n%s", got)
	}
}

func TestSummaryOfUnlikeMistakesFitsAScreen(t *testing.T) {
	var mistakes Mistakes
	for line := 1; line <= 100; line++ {
		mistakes.Add(Position{"f", line}, "%s", strings.Repeat("x", line))
	}
	if got, _ := mistakes.Summary(); strings.Count(got, "\n") != maxSummaryLines || !strings.HasSuffix(got, "\nand 84 more") {
		t.Errorf("got\n%s", got)
	}
}
