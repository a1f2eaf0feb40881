package store

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/berth-project/berth/provider"
)

const (
	// maxBackupLine is several times the size of the largest model.
	maxBackupLine = 256 << 20
	// flushBytes bounds the rows that a restore keeps in memory.
	flushBytes = 4 << 20
)

// RestoreOptions vary a restore.
type RestoreOptions struct {
	// Readmit takes the backup's word on who has access, even those that the state knows to have been revoked. A rotation still stands.
	Readmit bool
	// DryRun works out the result, and keeps nothing.
	DryRun bool
}

// Restore is RestoreWith, with no options.
func (s *Store) Restore(ctx context.Context, r io.Reader) error {
	_, err := s.RestoreWith(ctx, r, RestoreOptions{})
	return err
}

// RestoreWith replaces the whole state with a backup, except that what has been revoked stays so. If the
// backup is cut short, damaged or newer (provider.ErrNewerState), the state stays as it was.
func (s *Store) RestoreWith(ctx context.Context, r io.Reader, options RestoreOptions) (change AccessChange, _ error) {
	errDryRun := errors.New("dry run")
	backup, err := openBackup(r)
	if err == nil {
		err = s.Update(ctx, func(tx *Tx) (err error) {
			if change, err = backup.replace(tx, options.Readmit); err == nil && options.DryRun {
				return errDryRun
			}
			return err
		})
		// Even a restore that is not kept may have spilled the backup's secrets into the log.
		s.scrubber.schedule(true)
	}
	if err != nil && !errors.Is(err, errDryRun) {
		return AccessChange{}, fmt.Errorf("cannot restore: %w", err)
	}
	return change, nil
}

func (b *backupReader) replace(tx *Tx, readmit bool) (AccessChange, error) {
	before, err := tx.accessRows()
	if readmit {
		// Going back on a rotation would cut off every client that has followed it, so the authority stays, with what
		// the agents trust. What cannot be read is lost anyway.
		before = accessRows{authority: before.authority, agents: before.agents}
	} else if err != nil {
		return AccessChange{}, fmt.Errorf("cannot tell what this state has revoked, which --readmit ignores: %w", err)
	}
	if err := b.restore(tx); err != nil {
		return AccessChange{}, err
	}
	return tx.keepRevocations(before)
}

type backupReader struct {
	lines  *bufio.Scanner
	header backupHeader
	more   bool // lines stands on a line that has not been taken
}

func openBackup(r io.Reader) (*backupReader, error) {
	unzipped, err := gzip.NewReader(r)
	if err != nil {
		return nil, fmt.Errorf("this is not a berth backup: %w", err)
	}
	b := &backupReader{lines: bufio.NewScanner(unzipped)}
	b.lines.Buffer(make([]byte, 64<<10), maxBackupLine)
	b.more = b.lines.Scan()
	if err := b.decodeLine(&b.header); b.lines.Err() != nil && err != nil {
		return nil, err
	}
	if b.header.Format != backupFormat {
		return nil, errors.New("this is not a berth backup")
	}
	if b.header.Version > backupVersion {
		return nil, fmt.Errorf("%w (backup format %d)", provider.ErrNewerState, b.header.Version)
	}
	return b, refuseNewer(b.header.Schema)
}

// decodeLine decodes the next line.
func (b *backupReader) decodeLine(value any) error {
	if !b.more {
		return b.damaged(io.ErrUnexpectedEOF)
	}
	if err := json.Unmarshal(b.lines.Bytes(), value); err != nil {
		return b.damaged(err)
	}
	b.more = b.lines.Scan()
	return nil
}

// damaged prefers the reason why reading stopped to what that led to.
func (b *backupReader) damaged(err error) error {
	if errors.Is(b.lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("a row of the backup is over the limit of %d MiB", maxBackupLine>>20)
	}
	return fmt.Errorf("the backup is damaged or incomplete: %w", cmp.Or(b.lines.Err(), err))
}

func (b *backupReader) restore(tx *Tx) error {
	for _, t := range append([]table{{Name: "reservations"}}, backedUp...) {
		if err := tx.exec(`DELETE FROM ` + t.Name); err != nil {
			return err
		}
	}
	for range b.header.Tables {
		if err := b.restoreTable(tx); err != nil {
			return err
		}
	}
	if b.more || b.lines.Err() != nil {
		return b.damaged(errors.New("it goes on after its last table"))
	}
	for _, version := range slices.Sorted(maps.Keys(rewrites)) {
		if version <= b.header.Schema {
			continue
		}
		if err := rewrites[version](tx); err != nil {
			return b.damaged(err)
		}
	}
	return tx.rebuild()
}

func (b *backupReader) restoreTable(tx *Tx) error {
	var t table
	if err := b.decodeLine(&t); err != nil {
		return err
	}
	width := len(t.Columns)
	t, upgradeRow := upgradeTable(t)
	// These names go into statements, so only our own will do.
	if len(t.Columns) == 0 || !slices.ContainsFunc(backedUp, t.subsetOf) {
		return b.damaged(fmt.Errorf("berth has no table %q with the columns %q", t.Name, t.Columns))
	}
	atRow := func() bool { return b.more && bytes.HasPrefix(b.lines.Bytes(), []byte("[")) }
	var values, row []string
	for atRow() {
		values = values[:0]
		for size := 0; atRow() && size < flushBytes; {
			size += len(b.lines.Bytes())
			if err := b.decodeLine(&row); err != nil {
				return err
			}
			if len(row) != width {
				return b.damaged(fmt.Errorf("a row of %s has %d values for %d columns", t.Name, len(row), width))
			}
			values = append(values, upgradeRow(row)...)
		}
		inserted, err := tx.insert(t.Name, t.Columns, values, `ON CONFLICT DO NOTHING`)
		if err != nil {
			return err
		}
		if inserted*len(t.Columns) != len(values) {
			return b.damaged(fmt.Errorf("a row of %s appears twice", t.Name))
		}
	}
	return nil
}

func (t table) subsetOf(known table) bool {
	return t.Name == known.Name && !slices.ContainsFunc(t.Columns, func(c string) bool { return !slices.Contains(known.Columns, c) })
}

// rebuild shows that every restored row can be read, and makes the
// reservations, summaries and revisions that follow from them.
func (tx *Tx) rebuild() error {
	tx.journal.touched.add(touchedAll)
	if err := tx.deriveFromMachines(); err != nil {
		return err
	}
	if _, err := tx.Profiles(); err != nil {
		return err
	}
	if err := tx.rebuildModels(); err != nil {
		return err
	}
	tx.revisions = Revisions{newRevision(), newRevision()}
	return nil
}
