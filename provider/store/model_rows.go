package store

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"

	"github.com/berth-project/berth/provider"
)

// A row of model_rows is one entry of one of a model's lists. Its id means nothing outside that list. It names the
// row before it, or 0, so that the order is kept, and an entry that comes or goes changes only the row after it.
var modelRowColumns = []string{"model", "list", "id", "previous", "document"}

// modelRow is a row of a known list.
type modelRow struct {
	id, previous int64
	document     string
}

// modelList is a listOf any type.
type modelList interface {
	listName() string
	// decode makes the stored list of rows in any order.
	decode(rows []modelRow) (storedList, error)
	// clear takes the list out of a model.
	clear(m *provider.Model)
}

// storedList is a list as the database has it at one revision. It never changes.
type storedList interface {
	// copyTo gives a model copies of the entries.
	copyTo(m *provider.Model)
	// diff works out the writes that make the list equal to a model's. It counts in held the machines that come and go.
	diff(m *provider.Model, held map[string]int) (listDiff, error)
	// bytes is about how much memory it takes.
	bytes() int
}

// listDiff is the writes to one list, and the list after them.
type listDiff struct {
	put     []modelRow
	deleted []string // ids
	after   storedList
}

// listOf describes one of a model's lists.
type listOf[T any] struct {
	name string // its JSON pointer in the model, without the first slash
	in   func(*provider.Model) *[]T
	// key tells which stored entry a new one takes the place of. Two entries with one key cost only more writes.
	key func(*T) string
	// same is a quick test that two entries are stored alike. It may say no when they are.
	same func(a, b *T) bool
	// detach, unless nil, replaces what an entry points to with copies.
	detach func(*T)
	// strip, unless nil, clears the fields that are not stored.
	strip func(*T)
	// holds, unless nil, names the machine that an entry reserves.
	holds func(*T) string
}

func (l *listOf[T]) listName() string { return l.name }

func (l *listOf[T]) clear(m *provider.Model) { *l.in(m) = nil }

func (l *listOf[T]) encode(entry T) (string, error) {
	if l.strip != nil {
		l.strip(&entry)
	}
	return encode(&entry)
}

func (l *listOf[T]) decode(rows []modelRow) (storedList, error) {
	next := make(map[int64]*modelRow, len(rows))
	for i := range rows {
		next[rows[i].previous] = &rows[i]
	}
	s := &stored[T]{listOf: l, entries: make([]*T, len(rows)), rows: make([]rowInfo, len(rows))}
	documents, entries := make([]string, len(rows)), make([]T, len(rows))
	var id int64
	for i := range rows {
		row := next[id]
		if row == nil || row.id <= 0 {
			return nil, fmt.Errorf("its %s are damaged: no row follows row %d", l.name, id)
		}
		id, documents[i] = row.id, row.document
		s.entries[i], s.rows[i] = &entries[i], rowInfo{id, len(row.document)}
		s.lastID = max(s.lastID, id)
	}
	return s, inParallel(len(rows), func(i int) error {
		if err := decode([]byte(documents[i]), s.entries[i]); err != nil {
			return fmt.Errorf("in /%s/%d: %w", l.name, i, err)
		}
		return nil
	})
}

// stored is the storedList of a listOf.
type stored[T any] struct {
	*listOf[T]
	entries []*T      // so that the next revision shares those that stay
	rows    []rowInfo // one for each entry
	lastID  int64     // no row has a higher one
}

type rowInfo struct {
	id     int64
	length int // of its document
}

func (s *stored[T]) copyTo(m *provider.Model) {
	if len(s.entries) == 0 {
		return
	}
	entries := make([]T, len(s.entries))
	for i, entry := range s.entries {
		entries[i] = *entry
		if s.detach != nil {
			s.detach(&entries[i])
		}
	}
	*s.in(m) = entries
}

func (s *stored[T]) bytes() int {
	total := len(s.entries) * int(reflect.TypeFor[T]().Size()+reflect.TypeFor[rowInfo]().Size())
	for _, row := range s.rows {
		total += row.length
	}
	return total
}

// edit is an entry that may need a write.
type edit struct {
	now, was int // its index in the new list, and in the stored one or -1
	document string
	changed  bool // its document is not the stored one
}

// align calls visit for each entry of a new list in turn, with the index of the stored entry that it takes the
// place of, or -1. Those indexes ascend.
func (s *stored[T]) align(entries []T, visit func(now, was int)) {
	shorter := min(len(entries), len(s.entries))
	grown := len(entries) - len(s.entries)
	front, back := 0, 0
	for ; front < shorter && s.key(&entries[front]) == s.key(s.entries[front]); front++ {
		visit(front, front)
	}
	for front+back < shorter && s.key(&entries[len(entries)-1-back]) == s.key(s.entries[len(s.entries)-1-back]) {
		back++
	}
	between := make(map[string]int, len(s.entries)-front-back)
	for was := front; was < len(s.entries)-back; was++ {
		between[s.key(s.entries[was])] = was
	}
	last := -1
	for now := front; now < len(entries)-back; now++ {
		if was, found := between[s.key(&entries[now])]; found && was > last {
			last = was
			visit(now, was)
		} else {
			visit(now, -1)
		}
	}
	for now := len(entries) - back; now < len(entries); now++ {
		visit(now, now-grown)
	}
}

func (s *stored[T]) diff(m *provider.Model, held map[string]int) (listDiff, error) {
	entries := *s.in(m)
	count := func(entry *T, by int) {
		if s.holds != nil {
			held[s.holds(entry)] += by
		}
	}
	d := listDiff{after: s}
	var edits []edit
	unseen := 0 // the first stored entry that is neither matched nor deleted
	deleteUpTo := func(was int) {
		for ; unseen < was; unseen++ {
			d.deleted = append(d.deleted, strconv.FormatInt(s.rows[unseen].id, 10))
			count(s.entries[unseen], -1)
		}
	}
	afterNew := false
	s.align(entries, func(now, was int) {
		if was < 0 || afterNew || was != unseen || !s.same(s.entries[was], &entries[now]) {
			edits = append(edits, edit{now: now, was: was})
		}
		afterNew = was < 0
		if was >= 0 {
			deleteUpTo(was)
			unseen++
		}
	})
	deleteUpTo(len(s.entries))
	if len(edits)+len(d.deleted) == 0 {
		return d, nil
	}

	after, err := s.edited(entries, edits)
	if err != nil {
		return d, err
	}
	for _, e := range edits {
		if e.changed || after.previous(e.now) != s.previous(e.was) {
			d.put = append(d.put, modelRow{after.rows[e.now].id, after.previous(e.now), e.document})
		}
		count(&entries[e.now], 1)
		if e.was >= 0 {
			count(s.entries[e.was], -1)
		}
	}
	d.after = after
	return d, nil
}

// edited returns the list after some edits, and fills those in. An edited entry is decoded from
// its document, so it shares nothing with the caller's, and is just what another process would read.
func (s *stored[T]) edited(entries []T, edits []edit) (*stored[T], error) {
	after := &stored[T]{listOf: s.listOf, entries: make([]*T, len(entries)), rows: make([]rowInfo, len(entries)), lastID: s.lastID}
	// The entries between two edits are stored ones that follow each other, and the edit before them is a stored one too.
	now, was := 0, 0
	keepUpTo := func(end int) {
		copy(after.entries[now:end], s.entries[was:])
		copy(after.rows[now:end], s.rows[was:])
	}
	for _, e := range edits {
		keepUpTo(e.now)
		now = e.now + 1
		if e.was >= 0 {
			was = e.was + 1
			after.rows[e.now].id = s.rows[e.was].id
		} else {
			after.lastID++
			after.rows[e.now].id = after.lastID
		}
	}
	keepUpTo(len(entries))
	return after, inParallel(len(edits), func(i int) error {
		e := &edits[i]
		var before string
		var beforeErr, err error
		if e.was >= 0 {
			before, beforeErr = s.encode(*s.entries[e.was])
		}
		e.document, err = s.encode(entries[e.now])
		if err := errors.Join(beforeErr, err); err != nil {
			return err
		}
		e.changed = e.document != before
		after.rows[e.now].length = len(e.document)
		after.entries[e.now] = new(T)
		return decode([]byte(e.document), after.entries[e.now])
	})
}

// previous is the id of the row before an entry's.
func (s *stored[T]) previous(entry int) int64 {
	if entry == 0 {
		return 0
	}
	return s.rows[entry-1].id
}

// readLists reads a model's lists, in the order of modelLists.
func (tx *Tx) readLists(model string) ([]storedList, error) {
	rows := map[string][]modelRow{}
	err := tx.each(`SELECT list, id, previous, document FROM model_rows WHERE model = ?`, []any{model}, func(row []string) error {
		id, idErr := strconv.ParseInt(row[1], 10, 64)
		previous, previousErr := strconv.ParseInt(row[2], 10, 64)
		rows[row[0]] = append(rows[row[0]], modelRow{id, previous, row[3]})
		return errors.Join(idErr, previousErr)
	})
	if err != nil {
		return nil, err
	}
	return decodeLists(rows)
}

// decodeLists uses up the rows, which are by list.
func decodeLists(rows map[string][]modelRow) (lists []storedList, err error) {
	lists = make([]storedList, len(modelLists))
	for i, l := range modelLists {
		if lists[i], err = l.decode(rows[l.listName()]); err != nil {
			return nil, err
		}
		delete(rows, l.listName())
	}
	for name := range rows {
		return nil, unknownField("/" + name)
	}
	return lists, nil
}

// putRows adds or replaces rows. The log of changes names only the model.
func (tx *Tx) putRows(model, list string, rows []modelRow) error {
	values := make([]string, 0, len(rows)*len(modelRowColumns))
	for _, row := range rows {
		values = append(values, model, list, strconv.FormatInt(row.id, 10), strconv.FormatInt(row.previous, 10), row.document)
	}
	_, err := tx.insertUnlogged("model_rows", modelRowColumns, values,
		`ON CONFLICT (model, list, id) DO UPDATE SET previous = excluded.previous, document = excluded.document`)
	return err
}

func (tx *Tx) deleteRows(model, list string, ids []string) error {
	for batch := range slices.Chunk(ids, batchRows) {
		err := tx.execUnlogged(`DELETE FROM model_rows WHERE model = ? AND list = ? AND id IN `+tuple(len(batch)),
			append([]any{model, list}, arguments(batch)...)...)
		if err != nil {
			return err
		}
	}
	return nil
}
