package store

import (
	"encoding/base64"
	"fmt"

	"github.com/berth-project/berth/provider"
)

var userDataColumns = []string{"model", "data"}

// UserData returns the cloud-init user data that a model was last given, if any.
func (tx *Tx) UserData(model string) (provider.Secret, error) {
	var data []byte
	err := tx.each(`SELECT data FROM user_data WHERE model = ?`, []any{model}, func(row []string) (err error) {
		data, err = base64.StdEncoding.DecodeString(row[0])
		return err
	})
	if err != nil {
		return "", fmt.Errorf("cannot read the user data of model %q: %w", model, err)
	}
	return provider.Secret(data), nil
}

// PutUserData keeps user data until the model is deleted.
func (tx *Tx) PutUserData(model string, data provider.Secret) error {
	row := []string{model, base64.StdEncoding.EncodeToString([]byte(data.Reveal()))}
	if _, err := tx.insert("user_data", userDataColumns, row, `ON CONFLICT (model) DO UPDATE SET data = excluded.data`); err != nil {
		return fmt.Errorf("cannot store the user data of model %q: %w", model, err)
	}
	return nil
}
