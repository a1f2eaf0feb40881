package store

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/berth-project/berth/provider/control/access"
)

// secretTables are those whose rows may hold a key, a password or user data.
var secretTables = []string{"authority", SourcesTable, "user_data", "models", "model_rows", "imports", "runbooks", "runbook_files", "steps"}

const (
	// scrubSoon is how long after a write to a secret table the files are scrubbed, so that a burst of writes pays once.
	scrubSoon = time.Second
	// scrubRest is how many times as long as a scan took passes before the next, so that a large state is not scanned without end.
	scrubRest = 20
	// scrubEventually follows any other write. It finishes the work of a process that died, or that a reader held up.
	scrubEventually = time.Minute
	// scrubTimeout bounds the wait for other processes, and so what a scrub can add to a command.
	scrubTimeout = 2 * time.Second
)

// scrubber takes what has been removed out of SQLite's files. secure_delete zeroes a row where it lies,
// but leaves two kinds of copy: in the write-ahead log, and in a page that the row once moved out of.
// It works apart from commits, so that they do not wait for it. A nil scrubber does nothing.
type scrubber struct {
	store *Store

	mu       sync.Mutex
	timer    *time.Timer // nil unless a scrub is to come
	urgent   bool        // a secret table was written since the last scrub began
	lastScan time.Duration
	closed   bool
	running  sync.WaitGroup
}

// wroteSecrets reports whether the transaction may have removed a secret. Most writes to a model are to its hosts, and cannot.
func (tx *Tx) wroteSecrets() bool {
	return tx.wroteOptions || slices.ContainsFunc(tx.writes, func(w access.Write) bool {
		return slices.Contains(secretTables, w.Kind) && (w.Kind != "models" || w.Removed)
	})
}

// schedule is called after each commit.
func (s *scrubber) schedule(urgent bool) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	sooner := urgent && !s.urgent
	s.urgent = s.urgent || urgent
	if s.closed {
		return
	}
	if s.timer == nil {
		s.timer = time.AfterFunc(scrubEventually, s.run)
	}
	if sooner {
		s.timer.Reset(max(scrubSoon, scrubRest*s.lastScan))
	}
}

func (s *scrubber) run() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return
	}
	urgent := s.urgent
	s.timer, s.urgent = nil, false
	s.running.Go(func() {
		if s.scrub() != nil {
			s.schedule(urgent)
		}
	})
}

// close does now what was to come soon. A failure is not the caller's: its changes are committed, and the next scrub covers them.
func (s *scrubber) close() {
	if s == nil {
		return
	}
	s.mu.Lock()
	again := s.closed
	s.closed = true
	if s.timer != nil {
		s.timer.Stop()
	}
	s.mu.Unlock()
	s.running.Wait()
	s.mu.Lock()
	due := s.urgent && !again
	s.mu.Unlock()
	if due {
		_ = s.scrub()
	}
}

func (s *scrubber) scrub() error {
	// Reading takes as long as the tables are large, and waits for nobody.
	var pages []int64
	start := time.Now()
	err := s.store.View(context.Background(), func(tx *Tx) (err error) {
		pages, err = tx.pagesWithLeftovers()
		return err
	})
	s.mu.Lock()
	s.lastScan = time.Since(start)
	s.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), scrubTimeout)
	defer cancel()
	if err == nil && len(pages) > 0 {
		err = s.store.transact(ctx, true, func(tx *Tx) error { return tx.zeroLeftovers(pages) })
	}
	return errors.Join(err, s.emptyLog(ctx))
}

func (tx *Tx) pagesWithLeftovers() (pages []int64, _ error) {
	for _, table := range secretTables {
		err := tx.each(`SELECT pageno, (SELECT data FROM sqlite_dbpage WHERE pgno = pageno) FROM dbstat WHERE name = ? AND pagetype = 'leaf'`,
			[]any{table}, func(row []string) error {
				if !isZero(unallocated([]byte(row[1]))) {
					number, err := strconv.ParseInt(row[0], 10, 64)
					pages = append(pages, number)
					return err
				}
				return nil
			})
		if err != nil {
			return nil, err
		}
	}
	return pages, nil
}

// zeroLeftovers reads each page again, since another writer may have changed it, and commits.
func (tx *Tx) zeroLeftovers(pages []int64) error {
	for _, number := range pages {
		var page []byte
		if err := tx.sql.QueryRowContext(tx.ctx, `SELECT data FROM sqlite_dbpage WHERE pgno = ?`, number).Scan(&page); err != nil {
			return err
		}
		clear(unallocated(page))
		if err := tx.exec(`UPDATE sqlite_dbpage SET data = ? WHERE pgno = ?`, page, number); err != nil {
			return err
		}
	}
	return tx.commit(tx.revisions)
}

// unallocated is the part of a b-tree's leaf between its cell pointers and its cells, which SQLite never reads:
// see https://www.sqlite.org/fileformat.html#b_tree_pages. It is empty for any other page. An overflow or
// freelist page starts with a page's number, which could pass for a leaf's type only in a database of over 600 GB.
func unallocated(page []byte) []byte {
	const indexLeaf, tableLeaf, headerSize, pointerSize = 0x0a, 0x0d, 8, 2
	if len(page) < headerSize || page[0] != indexLeaf && page[0] != tableLeaf {
		return nil
	}
	start := headerSize + pointerSize*int(binary.BigEndian.Uint16(page[3:]))
	end := int(binary.BigEndian.Uint16(page[5:]))
	if start > end || end > len(page) {
		return nil
	}
	return page[start:end]
}

func isZero(data []byte) bool { return bytes.Count(data, []byte{0}) == len(data) }

// emptyLog folds the write-ahead log into the database, and cuts it to nothing. That needs a moment with no reader in the log.
func (s *scrubber) emptyLog(ctx context.Context) error {
	// Each try keeps writers out for as long as the busy timeout, so most of the time is left to them.
	const pause = 200 * time.Millisecond
	for {
		var blocked bool
		err := s.store.db.QueryRowContext(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&blocked, new(int64), new(int64))
		if !blocked && !s.store.database.busy(err) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}
