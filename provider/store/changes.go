package store

import (
	"context"
	"fmt"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth-project/berth/provider/control/access"
)

const (
	// keptChanges is how many entries the log holds before it drops the oldest.
	keptChanges = 100_000
	// loggedNames is how many names of one kind an entry holds.
	loggedNames = 100
)

// Author is who makes the changes under a context, and through which call.
type Author struct {
	Who, Call string
	// Routine, if set, names a table. A transaction that writes to no other gets no entry.
	Routine string
	// Logged, if set, hears of each entry once it is committed.
	Logged func(access.Entry)
}

// LocalAuthor is the user that this process runs as.
func LocalAuthor(call string) Author {
	who := "uid " + strconv.Itoa(os.Getuid())
	if account, err := user.Current(); err == nil {
		who = account.Username
	}
	return Author{Who: who + " (local)", Call: call}
}

type authorKey struct{}

// WithAuthor has every transaction under the context that writes anything add
// an entry to the log of changes, which is committed with it or not at all.
func WithAuthor(ctx context.Context, author Author) context.Context {
	return context.WithValue(ctx, authorKey{}, author)
}

// logWrite notes rows for the log by their keys, which are every width'th value. No other value is logged.
func (tx *Tx) logWrite(table string, removed bool, width int, values []string) {
	at := slices.IndexFunc(tx.writes, func(w access.Write) bool { return w.Kind == table && w.Removed == removed })
	if at < 0 {
		at, tx.writes = len(tx.writes), append(tx.writes, access.Write{Kind: table, Removed: removed})
	}
	w := &tx.writes[at]
	for row := range slices.Chunk(values, width) {
		if len(w.Names) == loggedNames {
			w.More++
		} else if !slices.Contains(w.Names, row[0]) {
			w.Names = append(w.Names, row[0])
		}
	}
}

// logStatement notes a statement that was written out in full. Only an insert that starts with a name says which row it wrote.
func (tx *Tx) logStatement(query string, args []any) {
	switch words := strings.Fields(query); {
	case words[0] == "UPDATE":
		tx.logWrite(words[1], false, 1, nil)
	case words[0] == "DELETE":
		tx.logWrite(words[2], true, 1, nil)
	case words[0] == "INSERT" && words[3] == "(name," && len(args) > 0:
		tx.logWrite(words[2], false, 1, []string{fmt.Sprint(args[0])})
	case words[0] == "INSERT":
		tx.logWrite(words[2], false, 1, nil)
	}
}

// commitLogged commits, with an entry in the log if there is an author and anything was written.
func (tx *Tx) commitLogged(before Revisions) error {
	author, known := tx.ctx.Value(authorKey{}).(Author)
	if !known || !slices.ContainsFunc(tx.writes, func(w access.Write) bool { return w.Kind != author.Routine }) {
		return tx.commit(before)
	}
	entry := access.Entry{Time: time.Now().UTC().Truncate(time.Millisecond), Who: author.Who, Call: author.Call, What: slices.Clone(tx.writes)}
	document, err := encode(entry)
	if err == nil {
		err = tx.exec(`INSERT INTO changes (id, document) VALUES ((SELECT coalesce(max(id), 0) + 1 FROM changes), ?)`, document)
	}
	if err == nil {
		err = tx.exec(`DELETE FROM changes WHERE id <= (SELECT max(id) FROM changes) - ?`, keptChanges)
	}
	if err == nil {
		err = tx.commit(before)
	}
	if err == nil && author.Logged != nil {
		author.Logged(entry)
	}
	return err
}

// Changes returns the latest entries of the log, oldest first.
func (tx *Tx) Changes(limit int) ([]access.Entry, error) {
	entries, err := decodeRows[access.Entry](tx, `SELECT document FROM changes ORDER BY id DESC LIMIT ?`, max(limit, 0))
	if err != nil {
		return nil, fmt.Errorf("cannot read the log of changes: %w", err)
	}
	slices.Reverse(entries)
	return entries, nil
}
