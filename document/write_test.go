package document_test

import (
	"bytes"
	"reflect"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/berth-project/berth/document"
)

func TestLongListsReadBack(t *testing.T) {
	for _, length := range []int{0, 1, 31, 32, 33, 64, 100} {
		want := map[string][]string{"list": {}, "odd: key\n": {"a", "b"}, "z": {"last"}}
		for range length {
			// A string with trailing blank lines is the hardest value to end a batch with.
			want["list"] = append(want["list"], "two\nlines\n\n")
		}
		var text bytes.Buffer
		var got map[string][]string
		if err := document.WriteYAML(&text, want); err != nil {
			t.Fatal(err)
		}
		if err := yaml.Unmarshal(text.Bytes(), &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%d items: got %q, %v from\n%s", length, got, err, &text)
		}
	}
}
