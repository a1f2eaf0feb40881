package store

import (
	"errors"
	"strings"
	"testing"

	"github.com/berth-project/berth/provider"
)

func TestAFieldFromANewerBerthIsRefusedByName(t *testing.T) {
	for table, c := range map[string]struct {
		columns, row string
		read         func(*Tx) error
	}{
		"models": {"name, document", `'m', '{"hosts":[{"id":"0","rack":"r1"}]}'`, func(tx *Tx) error {
			_, _, err := tx.Model("m")
			return err
		}},
		"machines": {"name, overrides, reports", `'a', '{"rack":"r1"}', '[{"name":"a"}]'`, func(tx *Tx) error { return errorOf(tx.Records([]string{"a"})) }},
		"sources":  {"name, document, secret", `'s', '{"rack":"r1"}', ''`, func(tx *Tx) error { return errorOf(tx.Sources()) }},
		"profiles": {"name, document", `'p', '{"rack":"r1"}'`, func(tx *Tx) error { return errorOf(tx.Profiles()) }},
		"agents":   {"machine, id, stale, document", `'a', 'k', '', '{"rack":"r1"}'`, func(tx *Tx) error { return errorOf(tx.Agents([]string{"k"})) }},
		"tokens":   {"name, document", `'t', '{"rack":"r1"}'`, func(tx *Tx) error { return errorOf(Tokens.All(tx)) }},
	} {
		s := openTemporary(t)
		if _, err := s.db.ExecContext(t.Context(), `INSERT INTO `+table+` (`+c.columns+`) VALUES (`+c.row+`)`); err != nil {
			t.Fatal(err)
		}
		if err := s.View(t.Context(), c.read); !errors.Is(err, provider.ErrNewerState) || !strings.Contains(err.Error(), "/rack") {
			t.Errorf("%s: got %v", table, err)
		}
	}
}

func errorOf[T any](_ T, err error) error { return err }
