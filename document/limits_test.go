package document

import (
	"errors"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"
)

func TestNestedListsCountAsValues(t *testing.T) {
	_, mistakes := parsed(strings.Repeat(strings.Repeat("- ", 50)+"1\n", MaxValues/50+1))
	if !strings.Contains(mistakes.Error(), "lines or values") {
		t.Errorf("the mistakes are %q, want the limit", mistakes)
	}
}

func TestValuesAreEstimatedClosely(t *testing.T) {
	var exact func(n *Node) int
	exact = func(n *Node) int {
		values := 1 + len(n.Fields)
		for _, item := range n.Items {
			values += exact(item)
		}
		for _, field := range n.Fields {
			values += exact(field.Value)
		}
		return values
	}
	const entries = 100
	for _, text := range []string{
		strings.Repeat("- {name: n1, mac: 'aa:bb:cc', tags: [a, b]}\n", entries),
		strings.Repeat("- name: n1\r\n  tags:\r\n  - a\r\n", entries),
		"[" + strings.Repeat("{a},", entries) + "]",
		"[" + strings.Repeat("1,", entries) + "]",
		"[" + strings.Repeat(`{"a":1,"b":["http://c","d"]},`, entries) + "1]",
		"[" + strings.Repeat(`{"a": 1, "b": {"c": 2}},`, entries) + "1]",
	} {
		var mistakes Mistakes
		documents, _ := Parse("", []byte(text), &mistakes)
		if got, want := estimateValues([]byte(text)), exact(documents[0]); 10*got < 9*want || 10*got > 11*want {
			t.Errorf("%.50q has %d keys and values, and is estimated at %d", text, want, got)
		}
	}
}

func TestAHugeNumberStaysText(t *testing.T) {
	digits := "0x" + strings.Repeat("f", 2000)
	if got, _ := parsed("!!int " + digits); got != `"`+digits+`"` {
		t.Errorf("it is read as %.40s", got)
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestRefusingAnEndlessStreamTakesOnlyItsLimit(t *testing.T) {
	const limit = 32 << 20
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := ReadAll(endless{}, limit)
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, tooLarge(limit)) || allocated > limit*5/4 {
		t.Errorf("got %v after allocating %d MiB", err, allocated>>20)
	}
}

func TestReadSizedWithAWrongSize(t *testing.T) {
	text := strings.Repeat("0123456789", 500)
	for _, size := range []int64{0, 100, 5000, 1 << 40} {
		if got, err := ReadSized(iotest.DataErrReader(strings.NewReader(text)), size, 5000); string(got) != text || err != nil {
			t.Errorf("size %d: got %d bytes, %v", size, len(got), err)
		}
		if _, err := ReadSized(iotest.DataErrReader(strings.NewReader(text)), size, 4999); !errors.Is(err, tooLarge(4999)) {
			t.Errorf("size %d, one byte over the limit: got %v", size, err)
		}
	}
}
