package document_test

import (
	"testing"

	"github.com/berth-project/berth/document"
)

func TestSlashIsEscapedOnlyBetweenDoubleQuotes(t *testing.T) {
	var mistakes document.Mistakes
	documents, ok := document.Parse("f", []byte(`- "a\/b \\/"`+"\n"+`- 'a\/b'`+"\n"+`- a\/b`), &mistakes)
	if !ok {
		t.Fatal(mistakes)
	}
	if got, want := string(documents[0].JSON()), `["a/b \\/","a\\/b","a\\/b"]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
