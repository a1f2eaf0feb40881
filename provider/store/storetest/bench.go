package storetest

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/berth-project/berth/provider/store"
)

// Benchmark times the store at 5,000 and at 100,000 machines.
func Benchmark(b *testing.B, newState NewState) {
	for _, size := range []int{5_000, 100_000} {
		b.Run(strconv.Itoa(size), func(b *testing.B) { benchmark(b, newState(b), size) })
	}
}

func benchmark(b *testing.B, state string, size int) {
	records := fleet(size)
	// Half of the fleet is held, by models of 50 hosts.
	session(b, state, func(tx *store.Tx) error {
		for from := 0; from < size/2; from += 50 {
			Check(b, tx.PutModel(model("held"+strconv.Itoa(from), nodes(from, from+50)...)))
		}
		return tx.PutRecords(records)
	})
	large := model("large", nodes(size-1000, size)...)

	b.Run("OpenAndClose", func(b *testing.B) {
		for b.Loop() {
			s, err := store.Open(b.Context(), state)
			Check(b, err)
			Check(b, s.Close())
		}
	})
	b.Run("OpenReadReserve1000Close", func(b *testing.B) {
		for b.Loop() {
			session(b, state, func(tx *store.Tx) error {
				_, machinesErr := tx.Machines()
				_, holdersErr := tx.Holders()
				return errors.Join(machinesErr, holdersErr, tx.PutModel(large))
			})
			b.StopTimer()
			session(b, state, func(tx *store.Tx) error { return tx.DeleteModel(large.Name) })
			b.StartTimer()
		}
	})

	s := Open(b, state)
	b.Run("ReserveOne", func(b *testing.B) {
		var took []time.Duration
		for i := 0; b.Loop(); i++ {
			start := time.Now()
			put(b, s, model("small", records[size/2+i%1000].Name()))
			took = append(took, time.Since(start))
		}
		slices.Sort(took)
		b.ReportMetric(took[len(took)*99/100].Seconds()*1000, "p99-ms")
	})
	saved := Backup(b, s)
	for _, step := range []struct {
		name string
		run  func(*testing.B) error
	}{
		{"Machines", func(b *testing.B) error {
			return s.View(b.Context(), func(tx *store.Tx) error { _, err := tx.Machines(); return err })
		}},
		{"Holders", func(b *testing.B) error {
			return s.View(b.Context(), func(tx *store.Tx) error { _, err := tx.Holders(); return err })
		}},
		{"PutRecords", func(b *testing.B) error {
			return s.Update(b.Context(), func(tx *store.Tx) error { return tx.PutRecords(records) })
		}},
		{"Backup", func(b *testing.B) error { return s.Backup(b.Context(), new(strings.Builder)) }},
		{"Restore", func(b *testing.B) error { return s.Restore(b.Context(), strings.NewReader(saved)) }},
	} {
		b.Run(step.name, func(b *testing.B) {
			for b.Loop() {
				Check(b, step.run(b))
			}
		})
	}
}

// session does what a command does: it opens the state, writes and closes.
func session(b *testing.B, state string, write func(*store.Tx) error) {
	s, err := store.Open(b.Context(), state)
	Check(b, err)
	update(b, s, write)
	Check(b, s.Close())
}
