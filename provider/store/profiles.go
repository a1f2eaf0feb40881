package store

import (
	"cmp"
	"fmt"

	"github.com/berth-project/berth/profiles"
)

// Profiles returns the operator's LXD profiles, in the byte order of their names.
func (tx *Tx) Profiles() ([]profiles.Profile, error) {
	var list []profiles.Profile
	err := tx.each(`SELECT document FROM profiles ORDER BY name`+tx.dialect.byteOrder, nil, func(row []string) error {
		list = append(list, profiles.Profile{})
		return decode([]byte(row[0]), &list[len(list)-1])
	})
	if err != nil {
		return nil, fmt.Errorf("cannot read the profiles: %w", err)
	}
	return list, nil
}

// PutProfile adds or replaces a profile. Models rest on profiles, so it changes their revision.
func (tx *Tx) PutProfile(p profiles.Profile) error {
	document, err := encode(p)
	if err = cmp.Or(checkName(p.Name), err); err == nil {
		_, err = tx.insert("profiles", documentColumns, []string{p.Name, document}, `ON CONFLICT (name) DO UPDATE SET document = excluded.document`)
	}
	if err != nil {
		return fmt.Errorf("cannot store profile %q: %w", p.Name, err)
	}
	tx.revisions.Models = newRevision()
	return nil
}

// DeleteProfiles removes profiles, and ignores unknown names.
func (tx *Tx) DeleteProfiles(names []string) error {
	if _, err := tx.deleteNamed("profiles", "name", validNames(names)); err != nil {
		return fmt.Errorf("cannot remove profiles: %w", err)
	}
	tx.revisions.Models = newRevision()
	return nil
}
