package store

import (
	"errors"
	"fmt"
	"time"

	"github.com/berth-project/berth/provider/control/access"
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
	// Former is set for an operator's key.
	Former *Lineage `json:"former,omitzero"`
}

// Lineage says whose a key is or was, and who issued it.
type Lineage struct {
	Name   string        `json:"name"`
	Key    string        `json:"key"`
	Issuer access.Issuer `json:"issuer,omitzero"`
}

func lineageOf(c access.Credentials) Lineage { return Lineage{c.Name, c.Key, c.Issuer} }

var revocations = Table[revocation]{"revocations"}

// NoteRevoked records that some things have been locked out or replaced, for a later restore to honour.
func (tx *Tx) NoteRevoked(kind Revocable, ids ...string) error {
	rows := make(map[string]revocation, len(ids))
	for _, id := range ids {
		rows[kind.rowName(id)] = revocation{Time: time.Now().UTC()}
	}
	return tx.putRevocations(rows)
}

// NoteEnded is NoteRevoked for credentials. It keeps their issuer, who would otherwise lose the link to what they issued.
func (tx *Tx) NoteEnded(c access.Credentials) error {
	return tx.putRevocations(map[string]revocation{OperatorKey.rowName(c.Key): {time.Now().UTC(), new(lineageOf(c))}})
}

// Lineages lists every operator's key, with those that have been revoked or replaced.
func (tx *Tx) Lineages() ([]Lineage, error) {
	present, presentErr := Credentials.All(tx)
	ended, endedErr := revocations.read(tx, ` WHERE name LIKE ?`, OperatorKey.rowName("%"))
	var all []Lineage
	for _, c := range present {
		all = append(all, lineageOf(c))
	}
	for _, r := range ended {
		if r.Former != nil {
			all = append(all, *r.Former)
		}
	}
	return all, errors.Join(presentErr, endedErr)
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
	_, err := tx.insertUnlogged(revocations.table, documentColumns, values, `ON CONFLICT (name) DO UPDATE SET document = excluded.document`)
	if err != nil {
		return fmt.Errorf("cannot record a revocation: %w", err)
	}
	return nil
}
