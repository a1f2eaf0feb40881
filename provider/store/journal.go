package store

import (
	"fmt"
	"slices"
)

const (
	// keptTransactions is how far a reader may fall behind before it must read everything again.
	keptTransactions = 5000
	// journalledNames is how many names of one kind an entry of the journal holds.
	journalledNames = 1000
)

// Touched names the machines that some transactions may have changed.
type Touched struct {
	Records      Names `json:"records,omitzero"`
	Reservations Names `json:"reservations,omitzero"`
	// Agents have come or gone on these machines.
	Agents Names `json:"agents,omitzero"`
}

// Names are some machines, perhaps with repeats, or all of them.
type Names struct {
	All  bool     `json:"all,omitzero"`
	List []string `json:"list,omitempty"`
}

// Any reports whether there is one.
func (n Names) Any() bool { return n.All || len(n.List) > 0 }

// Distinct lists each once.
func (n Names) Distinct() []string { return slices.Compact(slices.Sorted(slices.Values(n.List))) }

func (n *Names) add(names ...string) { n.List = append(n.List, names...) }

func (t *Touched) kinds() [3]*Names { return [3]*Names{&t.Records, &t.Reservations, &t.Agents} }

func (t *Touched) add(other Touched) {
	for i, names := range other.kinds() {
		t.kinds()[i].All = t.kinds()[i].All || names.All
		t.kinds()[i].add(names.List...)
	}
}

var touchedAll = Touched{Names{All: true}, Names{All: true}, Names{All: true}}

// Mark is a moment in a transaction, which may never be committed.
type Mark struct {
	Revisions
	journal *txJournal
	// written is what the transaction had touched by then.
	written Touched
}

// txJournal is a transaction's own entry.
type txJournal struct {
	base    Revisions
	touched Touched
}

// Mark returns the present moment.
func (tx *Tx) Mark() Mark { return Mark{tx.revisions, tx.journal, tx.journal.touched} }

// TouchedSince names all that may differ between a mark and what the transaction now reads. found is false, and
// everything is named, if the mark is too old for the journal or later than the transaction's snapshot.
func (tx *Tx) TouchedSince(mark Mark) (touched Touched, found bool, err error) {
	if mark.Revisions == tx.revisions {
		return touched, true, nil
	}
	if mark.journal == tx.journal {
		touched.add(tx.journal.touched)
		for i, names := range touched.kinds() {
			names.List = names.List[len(mark.written.kinds()[i].List):]
		}
		return touched, true, nil
	}
	if mark.journal.base != tx.journal.base {
		entries, err := decodeRows[Touched](tx, `SELECT document FROM journal WHERE id >= (SELECT id FROM journal WHERE base = ?)`, mark.journal.base.text())
		if err != nil {
			return touched, false, fmt.Errorf("cannot read the journal: %w", err)
		}
		if len(entries) == 0 {
			return touchedAll, false, nil
		}
		for _, entry := range entries {
			touched.add(entry)
		}
	}
	touched.add(mark.written)
	touched.add(tx.journal.touched)
	return touched, true, nil
}

func (r Revisions) text() string { return fmt.Sprint(r.Inventory, "/", r.Models) }

// writeJournal must go with every commit that changes the revisions, so that the entries form a chain.
func (tx *Tx) writeJournal() error {
	entry := tx.journal.touched
	for _, names := range entry.kinds() {
		if len(names.List) > journalledNames {
			*names = Names{All: true}
		}
	}
	document, err := encode(entry)
	if err != nil {
		return err
	}
	var id int64
	err = tx.sql.QueryRowContext(tx.ctx, tx.dialect.bind(`INSERT INTO journal (id, base, document)
		VALUES ((SELECT coalesce(max(id), 0) + 1 FROM journal), ?, ?) RETURNING id`), tx.journal.base.text(), document).Scan(&id)
	// Old entries go in batches, which spares most commits a statement.
	if tx.noteFailure(err) != nil || id%100 != 0 {
		return err
	}
	return tx.execUnlogged(`DELETE FROM journal WHERE id <= ?`, id-keptTransactions)
}
