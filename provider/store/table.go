package store

import (
	"fmt"
)

// Table is a table of documents by name.
type Table[T any] struct{ table string }

var documentColumns = []string{"name", "document"}

// All returns every document.
func (s Table[T]) All(tx *Tx) (map[string]T, error) { return s.read(tx, "") }

// Get returns one document, if it is there.
func (s Table[T]) Get(tx *Tx, name string) (document T, found bool, err error) {
	if len(validNames([]string{name})) == 0 {
		return document, false, nil
	}
	documents, err := s.read(tx, ` WHERE name = ?`, name)
	document, found = documents[name]
	return document, found, err
}

func (s Table[T]) read(tx *Tx, where string, args ...any) (map[string]T, error) {
	documents := map[string]T{}
	err := tx.each(`SELECT name, document FROM `+s.table+where, args, func(row []string) error {
		var document T
		err := decode([]byte(row[1]), &document)
		documents[row[0]] = document
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot read the %s: %w", s.table, err)
	}
	return documents, nil
}

// Put adds or replaces a document.
func (s Table[T]) Put(tx *Tx, name string, document T) error {
	text, err := encode(document)
	if err == nil {
		_, err = tx.insert(s.table, documentColumns, []string{name, text}, `ON CONFLICT (name) DO UPDATE SET document = excluded.document`)
	}
	if err != nil {
		return fmt.Errorf("cannot store the %s: %w", s.table, err)
	}
	return nil
}

// Delete removes documents, and ignores unknown names.
func (s Table[T]) Delete(tx *Tx, names ...string) error {
	_, err := tx.deleteNamed(s.table, "name", validNames(names))
	return err
}
