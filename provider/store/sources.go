package store

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/berth-project/berth/provider"
)

// SourcesTable is the name of the table of sources, as the log of changes has it.
const SourcesTable = "sources"

var sourceColumns = []string{"name", "document", "secret"}

// Sources returns the sources with their keys, in the byte order of their names.
func (tx *Tx) Sources() ([]provider.Source, error) {
	var sources []provider.Source
	err := tx.each(`SELECT document, secret FROM sources ORDER BY name`+tx.dialect.byteOrder, nil, func(row []string) error {
		sources = append(sources, provider.Source{Key: provider.Secret(row[1])})
		return decode([]byte(row[0]), &sources[len(sources)-1])
	})
	if err != nil {
		return nil, fmt.Errorf("cannot read the sources: %w", err)
	}
	return sources, nil
}

// PutSource adds or replaces a source, whose key must be text.
func (tx *Tx) PutSource(source provider.Source) error {
	document, err := encode(source)
	if err = cmp.Or(checkName(source.Name), err); err == nil {
		_, err = tx.insert(SourcesTable, sourceColumns, []string{source.Name, document, source.Key.Reveal()},
			`ON CONFLICT (name) DO UPDATE SET document = excluded.document, secret = excluded.secret`)
	}
	if err != nil {
		return fmt.Errorf("cannot store source %q: %w", source.Name, err)
	}
	return nil
}

// ListingBegan says when the stored listing of a source began, in nanoseconds since 1970. It is 0 if that is not known.
func (tx *Tx) ListingBegan(name string) (began int64, _ error) {
	err := tx.each(`SELECT listing_began FROM sources WHERE name = ?`, []any{name}, func(row []string) (err error) {
		began, err = strconv.ParseInt(row[0], 10, 64)
		return err
	})
	if err != nil {
		return 0, fmt.Errorf("cannot read source %q: %w", name, err)
	}
	return began, nil
}

// SetListingBegan goes with the PutSource of a new listing, which is what the log of changes shows.
func (tx *Tx) SetListingBegan(name string, began int64) error {
	return tx.execUnlogged(`UPDATE sources SET listing_began = ? WHERE name = ?`, began, name)
}

// DeleteSource removes a source, and ignores an unknown name.
func (tx *Tx) DeleteSource(name string) error {
	if _, err := tx.deleteNamed(SourcesTable, "name", validNames([]string{name})); err != nil {
		return fmt.Errorf("cannot remove source %q: %w", name, err)
	}
	return nil
}
