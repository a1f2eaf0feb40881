package store

import (
	"context"
	"errors"
	"fmt"
	"unicode/utf8"
)

// OpenCurrent is like OpenExisting, but fails instead of migrating the state. It is for readers
// that the user has not asked for, such as a shell's completion: older programs refuse a migrated state.
func OpenCurrent(ctx context.Context, state string) (*Store, error) {
	s, err := connect(ctx, state, false)
	if err != nil {
		return nil, err
	}
	schema, err := s.schemaState(ctx)
	if err == nil && schema != current {
		err = errors.New("it has yet to be made or upgraded")
	}
	if err != nil {
		return nil, errors.Join(cannotOpen(s.database, err), s.Close())
	}
	return s, nil
}

// MachineNames lists the names that start with a prefix, in no order. It decodes no machine.
func (tx *Tx) MachineNames(prefix string) (names []string, err error) {
	err = tx.each(`SELECT name FROM machines WHERE substr(name, 1, ?) = ?`, []any{utf8.RuneCountInString(prefix), prefix}, func(row []string) error {
		names = append(names, row[0])
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("cannot list the machines: %w", err)
	}
	return names, nil
}
