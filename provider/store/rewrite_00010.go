package store

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
)

// splitModels moves the entries of each model's lists out of its document, into a row each.
// It makes their table too, so that both happen in one transaction. A restore has the table already.
func splitModels(tx *Tx) error {
	err := tx.execUnlogged(`CREATE TABLE IF NOT EXISTS model_rows (
		model    TEXT NOT NULL,
		list     TEXT NOT NULL,
		id       BIGINT NOT NULL,
		previous BIGINT NOT NULL,
		document TEXT NOT NULL,
		PRIMARY KEY (model, list, id))`)
	if err != nil {
		return err
	}
	names, err := tx.modelNames()
	for i := 0; err == nil && i < len(names); i++ {
		if err = splitModel(tx, names[i]); err != nil {
			err = fmt.Errorf("cannot read model %q: %w", names[i], err)
		}
	}
	return err
}

func splitModel(tx *Tx, name string) error {
	var model object
	err := tx.each(`SELECT document FROM models WHERE name = ?`, []any{name}, func(row []string) error { return json.Unmarshal([]byte(row[0]), &model) })
	if err != nil {
		return err
	}
	split := func(o object, path string, keys ...string) error {
		for _, key := range keys {
			var entries []jsontext.Value
			if o[key] != nil {
				if err := json.Unmarshal(o[key], &entries); err != nil {
					return err
				}
			}
			rows := make([]modelRow, len(entries))
			for i, entry := range entries {
				rows[i] = modelRow{id: int64(i + 1), previous: int64(i), document: string(entry)}
			}
			if len(rows) > 0 {
				delete(o, key)
			}
			if err := tx.putRows(name, path+key, rows); err != nil {
				return err
			}
		}
		return nil
	}
	err = split(model, "", "hosts", "former-hosts", "containers", "units", "applications", "relations")
	if err == nil && model["deployment"] != nil {
		err = model.edit("deployment", func(deployment object) error {
			return split(deployment, "deployment/", "applications", "handed", "relations", "machines")
		})
	}
	head, encodeErr := encode(model)
	if err := errors.Join(err, encodeErr); err != nil {
		return err
	}
	return tx.execUnlogged(`UPDATE models SET document = ? WHERE name = ?`, head, name)
}
