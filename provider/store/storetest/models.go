package storetest

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/store"
)

// testModelsReadBack changes two models at random through two stores, as two processes would. Some changes
// are refused, rolled back or undone by a restore. A model is expected to read as its JSON, written whole, would.
func testModelsReadBack(t *testing.T, state string) {
	r := rand.New(rand.NewPCG(1, 2))
	warm := []*store.Store{Open(t, state), Open(t, state)}
	names := []string{"a", "b"}
	want := make([]*provider.Model, len(names)) // nil for one that is not stored
	saved, savedModels := Backup(t, warm[0]), slices.Clone(want)
	rolledBack := errors.New("rolled back")
	happened := map[string]int{}
	for step := range 250 {
		s, at := warm[r.IntN(5)/4], r.IntN(len(names))
		switch kind := r.IntN(40); {
		case kind == 0:
			saved, savedModels = Backup(t, s), slices.Clone(want)
		case kind == 1:
			Check(t, s.Restore(t.Context(), strings.NewReader(saved)))
			want = slices.Clone(savedModels)
			happened["restored"]++
		case kind == 2 && want[at] != nil:
			update(t, s, func(tx *store.Tx) error { return tx.DeleteModel(names[at]) })
			want[at] = nil
			happened["deleted"]++
		default:
			next := slices.Clone(want)
			err := s.Update(t.Context(), func(tx *store.Tx) error {
				for range 1 + r.IntN(2) {
					m, _, err := tx.Model(names[at])
					if errors.Is(err, provider.ErrNotFound) {
						m, err = &provider.Model{Name: names[at]}, nil
					}
					Check(t, err)
					changeAtRandom(r, m)
					before := next[at]
					next[at] = throughJSON(t, m)
					if _, clash := holdersOf(next); clash {
						Is(t, tx.PutModel(m), provider.ErrHeld)
						next[at] = before
						happened["refused"]++
					} else {
						Check(t, tx.PutModel(m))
					}
					changeAtRandom(r, m) // the store must have kept no part of it
				}
				if kind < 8 {
					return rolledBack
				}
				return nil
			})
			if errors.Is(err, rolledBack) {
				happened["rolled back"]++
			} else {
				Check(t, err)
				want = next
			}
		}

		check := func(s *store.Store) {
			got := Read(t, s)
			Equal(t, append([]*provider.Model{}, got.Models...), slices.DeleteFunc(slices.Clone(want), func(m *provider.Model) bool { return m == nil }))
			holders, _ := holdersOf(want)
			Equal(t, got.Holders, holders)
		}
		check(s)
		if step%5 == 0 {
			cold, err := store.Open(t.Context(), state)
			Check(t, err)
			check(cold)
			Check(t, cold.Close())
		}
	}
	Equal(t, len(happened), 4)
}

func throughJSON(t *testing.T, m *provider.Model) *provider.Model {
	text, err := json.Marshal(m)
	Check(t, err)
	read := new(provider.Model)
	Check(t, json.Unmarshal(text, read))
	return read
}

func holdersOf(models []*provider.Model) (holders map[string]string, clash bool) {
	holders = map[string]string{}
	for _, m := range models {
		if m == nil {
			continue
		}
		for _, h := range m.Holding() {
			if h.Machine != "" {
				clash = clash || holders[h.Machine] != ""
				holders[h.Machine] = m.Name
			}
		}
	}
	return holders, clash
}

// changeAtRandom draws on few names, so that entries share keys, and machines are asked for twice.
func changeAtRandom(r *rand.Rand, m *provider.Model) {
	name := func() string { return strconv.Itoa(r.IntN(12)) }
	host := func() provider.Host {
		h := provider.Host{ID: name(), Profiles: []string{name()}[:r.IntN(2)], Kept: provider.Kept{"k": jsontext.Value(" [ " + name() + " ]")}}
		if r.IntN(4) > 0 {
			h.Machine = fmt.Sprint("m", r.IntN(150))
		}
		return h
	}
	application := func() provider.Application {
		return provider.Application{Name: name(), Bindings: map[string]string{"": name()}}
	}
	changeList(r, &m.Hosts, host)
	changeList(r, &m.Former, host)
	changeList(r, &m.Containers, func() provider.Container { return provider.Container{ID: name(), Host: name()} })
	changeList(r, &m.Units, func() provider.Unit { return provider.Unit{Name: name(), Host: name()} })
	changeList(r, &m.Applications, application)
	changeList(r, &m.Relations, func() provider.Relation { return provider.Relation{name(), name()} })
	changeList(r, &m.Deployment.Handed, application)
	if len(m.Hosts) == 0 {
		return
	}
	switch h := &m.Hosts[r.IntN(len(m.Hosts))]; r.IntN(5) {
	case 0:
		m.Former = append(m.Former, *h)
		h.Machine = host().Machine
	case 1:
		h.Machine, m.Hosts[0].Machine = m.Hosts[0].Machine, h.Machine
	case 2:
		h.Kept["k"] = jsontext.Value(name())
	case 3:
		m.Owner = name()
	}
}

func changeList[T any](r *rand.Rand, list *[]T, entry func() T) {
	for range r.IntN(3) {
		entries := *list
		at := r.IntN(len(entries) + 1)
		switch kind := r.IntN(30); {
		case kind < 16 || at == len(entries):
			entries = slices.Insert(entries, at, entry())
		case kind < 22:
			entries = slices.Delete(entries, at, min(len(entries), at+1+r.IntN(3)))
		case kind < 26:
			entries[at] = entry()
		case kind < 29:
			slices.Reverse(entries[at:])
		default:
			entries = nil
		}
		*list = entries
	}
}
