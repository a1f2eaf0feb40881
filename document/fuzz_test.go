package document_test

import (
	"bytes"
	"encoding/json/v2"
	"io"
	"reflect"
	"testing"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/internal/fuzztest"
)

var fuzzSeeds = []string{
	"a: &x {b: [1, 0x1f, 1_000, .5, 1e3, no, ~]}\r\nc:\r\n  <<: *x\r\n  d: |\r\n    text\r\n---\n- !!binary aGk=\n- 2001-02-03\n",
	`{"a": ["\/", "yes", " x\n", "1:30", -1.5E+3, null, {}], "<<": {"": "\u2028"}}`,
	"a: 1\na: [\n\t{{ b }}",
}

func FuzzParse(f *testing.F) {
	fuzztest.Documents(f, fuzzSeeds, func(t *testing.T, text string) {
		var mistakes document.Mistakes
		documents, ok := document.Parse("f", []byte(text), &mistakes)
		if hasMistakes := fuzztest.HasMistakes(t, mistakes.Err()); !ok && (!hasMistakes || len(documents) > 0) {
			t.Fatalf("it is refused with %d documents and the mistakes %q", len(documents), mistakes)
		}
		for _, root := range documents {
			if root.At.File != "f" || root.At.Line < 1 || !root.JSON().IsValid() {
				t.Fatalf("the document at %q is %s", root.At, root.JSON())
			}
		}
	})
}

func FuzzWriteThenRead(f *testing.F) {
	for _, seed := range []string{"text", "no", "22.10", " a\n\tb\n", "- a: #b", "2001-02-03", "0o17", "<<"} {
		f.Add(seed, seed, 1e21)
	}
	f.Fuzz(func(t *testing.T, key, text string, number float64) {
		want := map[string]any{key: []any{text, number, map[string]any{text: key}}, key + "2": text}
		if _, err := json.Marshal(want); err != nil {
			t.Skip("JSON cannot hold it")
		}
		for _, write := range []func(io.Writer, any) error{document.WriteJSON, document.WriteYAML} {
			var out bytes.Buffer
			var mistakes document.Mistakes
			mistakes.AddError(document.Position{}, write(&out, want))
			documents, _ := document.Parse("f", out.Bytes(), &mistakes)
			if len(mistakes) > 0 || len(documents) != 1 {
				t.Fatalf("%q has %d documents: %v", &out, len(documents), mistakes)
			}
			var got map[string]any
			if err := json.Unmarshal(documents[0].JSON(), &got); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("%q is read as %#v (%v), want %#v", &out, got, err, want)
			}
		}
	})
}
