// Package fuzztest holds what the fuzz targets share. None needs its own timeout:
// Go's fuzzer fails any input that takes 10 seconds.
package fuzztest

import (
	"encoding/json/v2"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/berth-project/berth/document"
)

// File saves text in a folder of its own, and returns its path.
func File(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "input")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// HasMistakes reports whether err is not nil. It fails the test unless err is document.Mistakes, each with a file and a message.
func HasMistakes(t *testing.T, err error) bool {
	t.Helper()
	mistakes, _ := errors.AsType[document.Mistakes](err)
	if err != nil && len(mistakes) == 0 {
		t.Fatalf("the error is no list of mistakes: %v", err)
	}
	for _, m := range mistakes {
		if m.File == "" || m.Line < 0 || m.Message == "" {
			t.Fatalf("a mistake has no place or no message: %#v", m)
		}
	}
	return err != nil
}

// JSON is a value as it would be stored.
func JSON(t testing.TB, value any) string {
	t.Helper()
	text, err := json.Marshal(value, json.Deterministic(true))
	if err != nil {
		t.Fatalf("cannot write %+v: %v", value, err)
	}
	return string(text)
}

// RoundTrip fuzzes a parser of short texts: what it accepts must be read back the same once it is written.
func RoundTrip[T any](f *testing.F, parse func(string) (T, error), write func(T) string, seeds ...string) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		value, err := parse(text)
		if err != nil {
			return
		}
		if again, err := parse(write(value)); err != nil || !reflect.DeepEqual(again, value) {
			t.Fatalf("%q is %#v, but is written %q, which is %#v (%v)", text, value, write(value), again, err)
		}
	})
}
