package store

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"

	"github.com/berth-project/berth/provider"
)

// Model returns a model and its revision, or provider.ErrNotFound. Each write
// of the model gives it a revision that it has not had before, and never 0.
func (tx *Tx) Model(name string) (*provider.Model, int64, error) {
	if checkName(name) != nil {
		return nil, 0, noModel(name)
	}
	var revision int64
	var document []byte
	err := tx.sql.QueryRowContext(tx.ctx, tx.dialect.bind(`SELECT revision, document FROM models WHERE name = ?`), name).Scan(&revision, &document)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, 0, noModel(name)
	}
	model := new(provider.Model)
	if tx.noteFailure(err) == nil {
		err = decode(document, model)
	}
	if err != nil {
		return nil, 0, fmt.Errorf("cannot read model %q: %w", name, err)
	}
	return model, revision, nil
}

func noModel(name string) error { return fmt.Errorf("model %q: %w", name, provider.ErrNotFound) }

// PutModel adds or replaces a model, and makes its reservations equal its hosts'
// machines. It returns provider.ErrHeld if a machine would be held twice.
func (tx *Tx) PutModel(m *provider.Model) error {
	if err := tx.putModel(m); err != nil {
		return fmt.Errorf("cannot store model %q: %w", m.Name, err)
	}
	return nil
}

func (tx *Tx) putModel(m *provider.Model) error {
	document, documentErr := encode(m)
	summary, summaryErr := encode(provider.ModelSummary{
		Name: m.Name, Settings: m.Settings,
		Applications: len(m.Applications), Hosts: len(m.Hosts), Containers: len(m.Containers), Units: len(m.Units),
	})
	if err := cmp.Or(checkName(m.Name), documentErr, summaryErr); err != nil {
		return err
	}
	if err := tx.reserve(m); err != nil {
		return err
	}
	revision := newRevision()
	err := tx.exec(`INSERT INTO models (name, revision, summary, document) VALUES (?, ?, ?, ?)
		ON CONFLICT (name) DO UPDATE SET revision = excluded.revision, summary = excluded.summary, document = excluded.document`,
		m.Name, revision, summary, document)
	if err == nil {
		tx.revisions.Models = revision
	}
	return err
}

// DeleteModel removes a model and frees its machines, or returns provider.ErrNotFound.
func (tx *Tx) DeleteModel(name string) error {
	names := validNames([]string{name})
	deleted, err := tx.deleteNamed("models", "name", names)
	if err == nil {
		_, err = tx.deleteNamed("reservations", "model", names)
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
