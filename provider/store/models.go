package store

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"maps"

	"github.com/berth-project/berth/provider"
)

// Model returns a model and its revision, or provider.ErrNotFound. Each write
// of the model gives it a revision that it has not had before, and never 0.
// The caller may change any part of it.
func (tx *Tx) Model(name string) (*provider.Model, int64, error) {
	found, err := tx.readModel(name)
	model, err := decodeHead(name, found, err)
	if err != nil {
		return nil, 0, err
	}
	for _, l := range found.lists {
		l.copyTo(model)
	}
	return model, found.revision, nil
}

// ModelHead is Model without the hosts, units and other lists, and takes no longer for a large one.
func (tx *Tx) ModelHead(name string) (*provider.Model, error) {
	found, err := tx.readHead(name)
	return decodeHead(name, found, err)
}

// decodeHead takes the outcome of reading a model.
func decodeHead(name string, found *storedModel, err error) (*provider.Model, error) {
	if err == nil && found == nil {
		return nil, noModel(name)
	}
	model := new(provider.Model)
	if err == nil {
		err = decode([]byte(found.head), model)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read model %q: %w", name, err)
	}
	return model, nil
}

// storedModel is a model as the database has it.
type storedModel struct {
	revision int64
	head     string       // the model without its lists
	lists    []storedList // in the order of modelLists
}

// readHead returns nil if there is no such model.
func (tx *Tx) readHead(name string) (*storedModel, error) {
	if len(validNames([]string{name})) == 0 {
		return nil, nil
	}
	var m storedModel
	err := tx.sql.QueryRowContext(tx.ctx, tx.dialect.bind(`SELECT revision, document FROM models WHERE name = ?`), name).Scan(&m.revision, &m.head)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	if tx.noteFailure(err) != nil {
		return nil, err
	}
	return &m, nil
}

// readModel is readHead with the lists.
func (tx *Tx) readModel(name string) (*storedModel, error) {
	m, err := tx.readHead(name)
	if m == nil {
		return nil, err
	}
	m.lists = tx.models.get(name, m.revision)
	if m.lists == nil {
		if m.lists, err = tx.readLists(name); err != nil {
			return nil, err
		}
		tx.models.put(name, m.revision, m.lists)
	}
	return m, nil
}

// emptyModel stands for one that is not stored.
func emptyModel(name string) (*storedModel, error) {
	head, headErr := encodeHead(provider.Model{Name: name})
	lists, listsErr := decodeLists(nil)
	return &storedModel{head: head, lists: lists}, cmp.Or(headErr, listsErr)
}

func noModel(name string) error { return fmt.Errorf("model %q: %w", name, provider.ErrNotFound) }

// ModelDiff is the writes that store a model. It holds until that model is next written.
type ModelDiff struct {
	model         *provider.Model
	head, summary string
	lists         []listDiff     // in the order of modelLists
	held          map[string]int // by machine, how many more hosts have it
	changed       bool
	options       bool // a stored model's head or application has changed, either of which may hold passwords
}

// Changed reports whether the model differs from the stored one, or from an empty one if there is none.
func (d *ModelDiff) Changed() bool { return d.changed }

// Holders maps each machine that the model takes to its name, and each that it frees to "".
func (d *ModelDiff) Holders() map[string]string {
	holders := make(map[string]string, len(d.held))
	for machine, gain := range d.held {
		holders[machine] = ""
		if gain > 0 {
			holders[machine] = d.model.Name
		}
	}
	return holders
}

// DiffModel compares a model with the stored one. Its hosts' domains are never stored.
func (tx *Tx) DiffModel(m *provider.Model) (*ModelDiff, error) {
	d, err := tx.diffModel(m)
	return d, cannotStore(m, err)
}

func cannotStore(m *provider.Model, err error) error {
	if err != nil {
		return fmt.Errorf("cannot store model %q: %w", m.Name, err)
	}
	return nil
}

func (tx *Tx) diffModel(m *provider.Model) (*ModelDiff, error) {
	was, err := tx.readModel(m.Name)
	isNew := was == nil
	if err == nil && isNew {
		was, err = emptyModel(m.Name)
	}
	head, headErr := encodeHead(*m)
	summary, summaryErr := encode(provider.ModelSummary{
		Name: m.Name, Settings: m.Settings,
		Applications: len(m.Applications), Hosts: len(m.Hosts), Containers: len(m.Containers), Units: len(m.Units),
	})
	if err := cmp.Or(checkName(m.Name), err, headErr, summaryErr); err != nil {
		return nil, err
	}
	d := &ModelDiff{model: m, head: head, summary: summary, held: map[string]int{}, changed: !sameHead(was.head, head)}
	d.options = d.changed
	for i, l := range was.lists {
		diff, err := l.diff(m, d.held)
		if err != nil {
			return nil, err
		}
		d.lists = append(d.lists, diff)
		if len(diff.put)+len(diff.deleted) > 0 {
			_, applications := modelLists[i].(*listOf[provider.Application])
			d.changed, d.options = true, d.options || applications
		}
	}
	d.options = d.options && !isNew
	maps.DeleteFunc(d.held, func(machine string, gain int) bool { return machine == "" || gain == 0 })
	return d, nil
}

func encodeHead(m provider.Model) (string, error) {
	for _, l := range modelLists {
		l.clear(&m)
	}
	return encode(&m)
}

// sameHead allows for a stored head that a migration has spelt in another way.
func sameHead(stored, head string) bool {
	if stored == head {
		return true
	}
	var m provider.Model
	if decode([]byte(stored), &m) != nil {
		return false
	}
	respelt, err := encodeHead(m)
	return err == nil && respelt == head
}

// PutModel adds or replaces a model, and makes its reservations equal its hosts'
// machines. It returns provider.ErrHeld if a machine would be held twice.
func (tx *Tx) PutModel(m *provider.Model) error {
	d, err := tx.DiffModel(m)
	if err != nil {
		return err
	}
	return tx.WriteDiff(d)
}

// WriteDiff is PutModel, for a model that has been compared already.
func (tx *Tx) WriteDiff(d *ModelDiff) error { return cannotStore(d.model, tx.writeDiff(d)) }

func (tx *Tx) writeDiff(d *ModelDiff) error {
	name := d.model.Name
	if err := tx.reserve(d.model, d.held); err != nil {
		return err
	}
	after := make([]storedList, len(d.lists))
	for i, diff := range d.lists {
		list := modelLists[i].listName()
		if err := cmp.Or(tx.deleteRows(name, list, diff.deleted), tx.putRows(name, list, diff.put)); err != nil {
			return err
		}
		after[i] = diff.after
	}
	revision := newRevision()
	err := tx.exec(`INSERT INTO models (name, revision, summary, document) VALUES (?, ?, ?, ?)
		ON CONFLICT (name) DO UPDATE SET revision = excluded.revision, summary = excluded.summary, document = excluded.document`,
		name, revision, d.summary, d.head)
	if err == nil {
		tx.revisions.Models = revision
		tx.wroteOptions = tx.wroteOptions || d.options
		tx.models.put(name, revision, after)
	}
	return err
}

// rebuildModels shows that each restored model can be read, and makes its reservations, summary and revision.
func (tx *Tx) rebuildModels() error {
	err := tx.each(`SELECT model FROM model_rows WHERE model NOT IN (SELECT name FROM models) LIMIT 1`, nil, func(row []string) error {
		return fmt.Errorf("the backup has parts of a model %q, but not the model", row[0])
	})
	if err != nil {
		return err
	}
	names, err := tx.modelNames()
	if err != nil {
		return err
	}
	for _, name := range names {
		model, _, err := tx.Model(name)
		if err != nil {
			return err
		}
		model.Name = name
		d, err := tx.DiffModel(model)
		if err != nil {
			return err
		}
		d.held = map[string]int{}
		for _, h := range model.Holding() {
			d.held[h.Machine]++
		}
		delete(d.held, "")
		if err := tx.WriteDiff(d); err != nil {
			return err
		}
	}
	return nil
}

func (tx *Tx) modelNames() (names []string, err error) {
	err = tx.each(`SELECT name FROM models`, nil, func(row []string) error {
		names = append(names, row[0])
		return nil
	})
	return names, err
}

// DeleteModel removes a model and frees its machines, or returns provider.ErrNotFound.
func (tx *Tx) DeleteModel(name string) error {
	names := validNames([]string{name})
	deleted, err := tx.deleteNamed("models", "name", names)
	if err == nil && deleted > 0 {
		err = tx.execUnlogged(`DELETE FROM model_rows WHERE model = ?`, name)
	}
	if err == nil {
		err = tx.freeAll(names)
	}
	if err == nil {
		_, err = tx.deleteNamed("user_data", "model", names)
	}
	if err == nil {
		err = cmp.Or(Imports.Delete(tx, name), tx.DeleteRunbook(name))
	}
	if err != nil {
		return fmt.Errorf("cannot remove model %q: %w", name, err)
	}
	if deleted == 0 {
		return noModel(name)
	}
	tx.revisions.Models = newRevision()
	tx.models.forget(name)
	return nil
}

// Models lists the models in the byte order of their names.
func (tx *Tx) Models() ([]provider.ModelSummary, error) {
	summaries, err := decodeRows[provider.ModelSummary](tx, `SELECT summary FROM models ORDER BY name`+tx.dialect.byteOrder)
	if err != nil {
		return nil, fmt.Errorf("cannot list the models: %w", err)
	}
	return summaries, nil
}
