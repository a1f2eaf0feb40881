package store

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"

	"github.com/berth-project/berth/provider"
)

// maxName keeps a pair of names within what PostgreSQL can index.
const maxName = 1000

func encode(value any) (string, error) {
	text, err := json.Marshal(value, json.Deterministic(true))
	return string(text), err
}

var rejectUnknown = json.RejectUnknownMembers(true)

// decode refuses a document with a field that this berth does not know, since writing it back would drop the field.
func decode(document []byte, value any) error { return decodeWith(document, value, rejectUnknown) }

// decodeWith is decode with options, which must include rejectUnknown.
func decodeWith(document []byte, value any, options json.Options) error {
	err := json.Unmarshal(document, value, options)
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok && errors.Is(err, json.ErrUnknownName) {
		return unknownField(string(semantic.JSONPointer))
	}
	return err
}

func unknownField(pointer string) error {
	return fmt.Errorf("%w (this one does not know the field %s)", provider.ErrNewerState, pointer)
}

// checkName refuses on both databases what either of them would.
func checkName(name string) error {
	if name == "" || len(name) > maxName || !utf8.ValidString(name) || strings.ContainsRune(name, 0) {
		return fmt.Errorf("a name must be 1 to %d bytes of UTF-8 text", maxName)
	}
	return nil
}

// validNames leaves out the names that no row can have.
func validNames(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return checkName(name) != nil })
}

// inParallel calls work for 0 to n-1, on every core.
func inParallel(n int, work func(i int) error) error {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for start := 0; start < n; start += batchRows {
		group.Go(func() error {
			for i := start; i < min(n, start+batchRows); i++ {
				if err := work(i); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}
