package trust_test

import (
	"strings"
	"testing"

	"github.com/berth-project/berth/trust"
)

func TestParseCredentials(t *testing.T) {
	got, err := trust.ParseCredentials([]byte("\ufeff" + `{"key": "k", "certificate": "c", "authority": "a"}`))
	if want := (trust.Identity{Key: "k", Certificate: "c", Authority: "a"}); err != nil || got != want {
		t.Errorf("got %v, %v", got, err)
	}
	for text, want := range map[string]string{
		`{"key": "s3cret", "key-cipher": "s3cret"}`: `has the field "key-cipher"`,
		`{"machines": []}`:                          "is not a file that",
		`{"key": ["s3cret"]}`:                       "is not a file that",
		`{"key": "s3cret`:                           "is not a file that",
	} {
		_, err := trust.ParseCredentials([]byte(text))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s: got %v, want %q and no secret", text, err, want)
		}
	}
}
