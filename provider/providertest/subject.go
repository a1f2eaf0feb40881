package providertest

import (
	"context"
	"encoding/json/v2"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

// subject is a provider under one check. Its helpers end the check when a call fails.
type subject struct {
	*testing.T
	p     provider.Provider
	ctx   context.Context
	state string // a folder that does not exist yet
	open  func(*testing.T) provider.Provider
}

func newSubject(t *testing.T, open func(*testing.T) provider.Provider) *subject {
	s := &subject{T: t, p: open(t), ctx: t.Context(), state: filepath.Join(t.TempDir(), "state"), open: open}
	t.Cleanup(func() { s.ok(s.p.Close()) })
	return s
}

// another is a second provider on the same state.
func (s *subject) another() *subject {
	other := newSubject(s.T, s.open)
	other.ok(other.p.Configure(s.ctx, provider.Config{State: s.state}))
	return other
}

// planOn configures a fleet and no state.
func (s *subject) planOn(fleets ...[]inventory.Machine) {
	s.Helper()
	s.ok(s.p.Configure(s.ctx, provider.Config{Fleet: slices.Concat(fleets...)}))
}

// stock configures the state, and adds machines to its inventory.
func (s *subject) stock(fleets ...[]inventory.Machine) {
	s.Helper()
	s.ok(s.p.Configure(s.ctx, provider.Config{State: s.state}))
	s.changes(s.p.AddMachines(s.ctx, slices.Concat(fleets...)))
}

func (s *subject) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatalf("unexpected error: %v", err)
	}
}

// valid checks what holds of every placed model.
func (s *subject) valid(plan *provider.Plan, err error) *provider.Plan {
	s.Helper()
	s.ok(err)
	hosts, taken := map[string]provider.Host{}, map[string]bool{}
	for _, h := range plan.Hosts {
		if h.Machine == "" || taken[h.Machine] {
			s.Errorf("host %s has no machine of its own: %q", h.ID, h.Machine)
		}
		hosts[h.ID], taken[h.Machine] = h, true
	}
	for _, u := range plan.Units {
		if h, found := hosts[u.Host]; !found || u.Machine != h.Machine || u.Zone != h.Zone {
			s.Errorf("unit %+v disagrees with its host %+v", u, h)
		}
	}
	return plan
}

func (s *subject) plan(r provider.Request) *provider.Plan {
	s.Helper()
	return s.valid(s.p.Plan(s.ctx, r))
}

func (s *subject) reserve(r provider.Request) *provider.Plan {
	s.Helper()
	return s.valid(s.p.Reserve(s.ctx, r))
}

func (s *subject) status() *provider.Plan {
	s.Helper()
	return s.valid(s.p.Status(s.ctx, ""))
}

func (s *subject) changes(changes []provider.Change, err error) []string {
	s.Helper()
	s.ok(err)
	return collect(changes, func(c provider.Change) string { return string(c.Action) + " " + c.Name })
}

func (s *subject) list(query provider.MachineQuery) []inventory.Machine {
	s.Helper()
	list, err := s.p.Machines(s.ctx, query)
	s.ok(err)
	return list.Machines
}

func (s *subject) machine(name string) inventory.Machine {
	s.Helper()
	return only(s, s.list(provider.MachineQuery{Names: []string{name}}))
}

func (s *subject) free() []string {
	s.Helper()
	return names(s.list(provider.MachineQuery{FreeOnly: true}))
}

func (s *subject) models() []provider.ModelSummary {
	s.Helper()
	models, err := s.p.Models(s.ctx)
	s.ok(err)
	return models
}

// same compares as JSON, where a list is never nil.
func (s *subject) same(what string, got, want any) {
	s.Helper()
	a, err := json.Marshal(got, json.Deterministic(true))
	s.ok(err)
	b, err := json.Marshal(want, json.Deterministic(true))
	s.ok(err)
	if string(a) != string(b) {
		s.Errorf("%s: got %s, want %s", what, a, b)
	}
}

func (s *subject) mentions(text string, words ...string) {
	s.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			s.Errorf("%q does not mention %q", text, word)
		}
	}
}

// fails checks that err is of a kind, and that its message has some words.
func (s *subject) fails(err, kind error, words ...string) {
	s.Helper()
	if !errors.Is(err, kind) {
		s.Fatalf("got error %v, want %q", err, kind)
	}
	s.mentions(err.Error(), words...)
}

func (s *subject) refusal(err error) provider.Refusal {
	s.Helper()
	s.fails(err, provider.ErrNoPlacement)
	return *as[*provider.Refusal](s, err)
}

func (s *subject) refused(r provider.Request) provider.Refusal {
	s.Helper()
	return s.refusal(errorOf(s.p.Plan(s.ctx, r)))
}

func (s *subject) mistakes(err error, words ...string) []document.Mistake {
	s.Helper()
	mistakes := as[document.Mistakes](s, err)
	s.mentions(mistakes.Error(), words...)
	return mistakes
}

func as[E error](s *subject, err error) E {
	s.Helper()
	typed, ok := errors.AsType[E](err)
	if !ok {
		s.Fatalf("got error %v, want a %T", err, typed)
	}
	return typed
}

func only[T any](s *subject, list []T) T {
	s.Helper()
	if len(list) != 1 {
		s.Fatalf("got %+v, want exactly one", list)
	}
	return list[0]
}

func errorOf[T any](_ T, err error) error { return err }
