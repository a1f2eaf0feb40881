package storetest

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/berth-project/berth/provider/store"
)

func testAllOrNothing(t *testing.T, state string) {
	s := Open(t, state)
	Fill(t, s, 10)
	before, revisionsBefore := Read(t, s), revisions(t, s)
	change := func(tx *store.Tx) error {
		return errors.Join(tx.PutRecords(fleet(20)), tx.DeleteModel("cloud"), tx.PutModel(model("lab", "a")))
	}

	failure := errors.New("changed my mind")
	Is(t, s.Update(t.Context(), func(tx *store.Tx) error {
		Check(t, change(tx))
		return failure
	}), failure)

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	Is(t, s.Update(ctx, func(tx *store.Tx) error {
		defer cancel()
		return change(tx)
	}), context.Canceled)

	func() {
		defer func() { Equal[any](t, recover(), failure) }()
		_ = s.Update(t.Context(), func(tx *store.Tx) error {
			Check(t, change(tx))
			panic(failure)
		})
	}()

	Says(t, s.View(t.Context(), change), "cannot write in a view")

	Equal(t, Read(t, s), before)
	Equal(t, revisions(t, s), revisionsBefore)
	update(t, s, change)
}

func testSnapshot(t *testing.T, state string) {
	s, other := Open(t, state), Open(t, state)
	Fill(t, s, 10)
	before := Read(t, s)
	Check(t, s.View(t.Context(), func(view *store.Tx) error {
		update(t, s, func(tx *store.Tx) error {
			Check(t, tx.DeleteModel("cloud"))
			Equal(t, Read(t, other), before) // nor does a writer block a reader
			return nil
		})
		Fill(t, other, 20)
		Equal(t, contents(t, view), before)
		return nil
	}))
	Equal(t, len(Read(t, s).Machines), 20)
}

func testWritersWait(t *testing.T, state string) {
	s, other := Open(t, state), Open(t, state)
	waited := make(chan error, 1)
	update(t, s, func(tx *store.Tx) error {
		go func() {
			waited <- other.Update(t.Context(), func(tx *store.Tx) error { return tx.DeleteModel("first") })
		}()
		for _, impatient := range []*store.Store{s, Open(t, state)} {
			ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
			err := impatient.Update(ctx, func(*store.Tx) error { return errors.New("two writers ran at once") })
			cancel()
			Is(t, err, context.DeadlineExceeded)
		}
		return tx.PutModel(model("first"))
	})
	Check(t, <-waited)
}
