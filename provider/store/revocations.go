package store

import (
	"fmt"
	"time"
)

// Revocable is a kind of thing that can be locked out.
type Revocable string

// The kinds, each with what names one.
const (
	OperatorKey  Revocable = "operator"  // the key's id
	AgentKey     Revocable = "agent"     // the key's id
	JoinToken    Revocable = "token"     // its id
	AuthorityKey Revocable = "authority" // its pin
)

func (k Revocable) rowName(id string) string { return string(k) + "/" + id }

type revocation struct {
	Time time.Time `json:"time"`
}

var revocations = Table[revocation]{"revocations"}

// NoteRevoked records that some things have been locked out or replaced, for a later restore to honour.
func (tx *Tx) NoteRevoked(kind Revocable, ids ...string) error {
	rows := make(map[string]revocation, len(ids))
	for _, id := range ids {
		rows[kind.rowName(id)] = revocation{time.Now().UTC()}
	}
	return tx.putRevocations(rows)
}

// putRevocations is left out of the log of changes, which names the things themselves.
func (tx *Tx) putRevocations(rows map[string]revocation) error {
	var values []string
	for name, row := range rows {
		document, err := encode(row)
		if err != nil {
			return err
		}
		values = append(values, name, document)
	}
	_, err := tx.execBatches(func(rows int) string {
		return `INSERT INTO revocations (name, document) VALUES ` + list(tuple(2), rows) + ` ON CONFLICT (name) DO UPDATE SET document = excluded.document`
	}, 2, values)
	if err != nil {
		return fmt.Errorf("cannot record a revocation: %w", err)
	}
	return nil
}
