package models

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/health"
	"github.com/berth-project/berth/provider/internal/machines"
	"github.com/berth-project/berth/provider/internal/sources"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/placement"
	"github.com/berth-project/berth/provider/store"
)

// Mover proposes to move hosts of any number of models.
type Mover struct {
	provider.MoveOptions
	read func(*state.Tx, *situation) error
}

// situation is what moves are planned from. It outlives its transaction, so planning holds no lock.
type situation struct {
	revisions store.Revisions
	// stored is the inventory, and fleet the same with the cordons, and as the migrations that have begun will leave it.
	stored, fleet *placement.Fleet
	resumed       []provider.Move
	survey        *Survey // nil if there are no hosts

	snaps      []state.Snapshot // by departure
	departures []placement.Departure
	mayStay    bool
	solve      func(context.Context, placement.MoveOptions) (moved []placement.Moved, fewest bool, err error)

	cordons []string
	reason  string
	notices []string

	moved  []placement.Moved
	result *provider.Relocation
}

// Preview plans the moves, and records nothing.
func (m Mover) Preview(ctx context.Context, db *state.DB) (*provider.Relocation, error) {
	s, err := m.propose(ctx, db, nil)
	if err != nil {
		return nil, err
	}
	return s.result, nil
}

// Commit plans the moves and records them, as Change does. finished are the migrations that the caller has just seen
// through. The caller has the lock on moves, and carries out the new migrations.
func (m Mover) Commit(ctx context.Context, db *state.DB, finished []provider.Move) (*provider.Relocation, error) {
	s, err := m.propose(ctx, db, finished)
	if err != nil {
		return nil, err
	}
	return state.Write(ctx, db, func(tx *state.Tx) (_ *provider.Relocation, err error) {
		if tx.Revisions() != s.revisions {
			if s, err = m.situationIn(tx, finished); err != nil {
				return nil, err
			}
			if err := m.plan(ctx, s); err != nil {
				return nil, err
			}
		}
		return s.result, s.record(tx)
	})
}

func (m Mover) propose(ctx context.Context, db *state.DB, finished []provider.Move) (*situation, error) {
	s, err := state.Read(ctx, db, func(tx *state.Tx) (*situation, error) { return m.situationIn(tx, finished) })
	if err != nil {
		return nil, err
	}
	return s, m.plan(ctx, s)
}

// Sources names those whose instances might move, as far as the request can be read.
func (m Mover) Sources(tx *state.Tx) (names []string) {
	s, _ := m.situationIn(tx, nil)
	for _, snap := range s.snaps {
		for i := range snap.Model.Hosts {
			if h := &snap.Model.Hosts[i]; h.Guest != nil && !slices.Contains(names, h.Source) {
				names = append(names, h.Source)
			}
		}
	}
	return names
}

func (m Mover) situationIn(tx *state.Tx, finished []provider.Move) (s *situation, err error) {
	s = &situation{stored: placement.NewFleet(nil)}
	if !tx.Empty() {
		s.revisions = tx.Revisions()
		if s.stored, err = tx.Inventory(); err != nil {
			return s, err
		}
		if s.resumed, err = BegunMigrations(tx); err != nil {
			return s, err
		}
	}
	s.resumed = slices.Concat(finished, s.resumed)
	return s, m.read(tx, s)
}

// BegunMigrations lists those of the caller's models that a call has begun and not ended.
func BegunMigrations(tx *state.Tx) (moves []provider.Move, err error) {
	fleet, err := tx.Inventory()
	if err != nil {
		return nil, err
	}
	var names []string
	for m := range fleet.All() {
		if m.Migration != nil && m.Migration.Begun && !fleet.Hides(m.Name) {
			names = append(names, m.Name)
		}
	}
	slices.Sort(names)
	for _, name := range names {
		m, _ := fleet.Machine(name)
		model, _, err := tx.Model(m.Model)
		if err != nil {
			return nil, err
		}
		// A former host's instance stays as it is until it is released.
		if at := slices.IndexFunc(model.Hosts, func(h provider.Host) bool { return h.Machine == name && h.Guest != nil }); at >= 0 {
			h := &model.Hosts[at]
			move := provider.Move{Model: model.Name, Host: h.ID, From: h.Guest.Member, To: m.Migration.To, Instance: name, Resumed: true}
			for i := range model.Units {
				if u := &model.Units[i]; u.Host == h.ID {
					move.Units = append(move.Units, u.Name)
				}
			}
			moves = append(moves, move)
		}
	}
	return moves, nil
}

// prepareFleet forgets the migrations that an earlier call had yet to begin, since they are planned again.
func (s *situation) prepareFleet() {
	cordoned, resumed := layout.SetOf(s.cordons), map[string]bool{}
	for _, move := range s.resumed {
		resumed[move.Instance] = true
	}
	s.fleet = s.stored.Edited(func(all []inventory.Machine) []inventory.Machine {
		for i := range all {
			m := &all[i]
			if m.Migration != nil && resumed[m.Name] {
				*m = s.stored.OnMember(m, m.Migration.To)
			}
			if m.Migration != nil && !s.stored.Hides(m.Name) {
				m.Migration = nil
			}
			if cordoned[m.Name] {
				m.Cordoned, m.CordonReason = true, s.reason
			}
		}
		return all
	})
}

// whyNoMigration says why an instance that exists cannot be moved. It is "" for any other host.
func (s *situation) whyNoMigration(model *provider.Model, h *provider.Host) string {
	if h.Guest == nil {
		return ""
	}
	m, known := s.fleet.Machine(h.Machine)
	member, _ := s.fleet.Machine(m.Member)
	switch {
	case !known:
		return "the inventory lacks it"
	case !h.Owned:
	case member.Down() != "":
		return fmt.Sprintf("its member %s is down (%s)", member.Name, member.Down())
	case health.OfHost(model, h, &m).Taken != "":
		return "it is no longer the model's"
	}
	return ""
}

func (m Mover) plan(ctx context.Context, s *situation) (err error) {
	if m.Expected != nil {
		if err := s.expect(m.Expected); err != nil {
			return err
		}
	}
	options := placement.MoveOptions{SearchLimit: m.SearchLimit}
	if len(s.snaps) > 0 {
		options.Profiles = s.snaps[0].Profiles
	}
	r := &provider.Relocation{Moves: append([]provider.Move{}, s.resumed...), Notices: s.notices}
	s.moved, r.Fewest, err = s.solve(ctx, options)
	if refusal, refused := errors.AsType[*provider.Refusal](err); refused && m.Expected != nil {
		return fmt.Errorf("%w: %v", provider.ErrStale, refusal.Error())
	} else if refused {
		refusal.Notices = slices.Concat(refusal.Notices, s.refusalNotices(refusal), s.stored.PoolNotices(), sources.AgeNotices(s.snaps[0].Sources, nil))
	}
	if err != nil {
		return err
	}
	for i, moved := range s.moved {
		if err := s.describe(r, s.snaps[i], moved); err != nil {
			return err
		}
	}
	for _, name := range s.cordons {
		if was, _ := s.stored.Machine(name); !was.Cordoned {
			r.Cordoned = append(r.Cordoned, name)
		}
	}
	slices.Sort(r.Cordoned)
	if s.survey != nil {
		r.Evidence = s.survey.evidence
		if r.Breaks, err = s.survey.Order(ctx, r.Moves); err != nil {
			return err
		}
	}
	s.result = r
	if m.Expected == nil {
		return nil
	}
	r.Fewest = m.Expected.Fewest
	return checkAsShown(r, m.Expected)
}

// describe adds one model's moves to the result.
func (s *situation) describe(r *provider.Relocation, snap state.Snapshot, moved placement.Moved) error {
	plan, err := Proposal(func(state.Snapshot) (*provider.Plan, error) { return moved.Plan, nil }).plan(snap)
	if err != nil {
		return err
	}
	for _, move := range moved.Moves {
		if move.Instance == "" {
			move.Deployer = cmp.Or(plan.Settings.Deployer, provider.DeployerJuju)
			move.Managed = plan.Settings.Manager != ""
		}
		if was, known := s.stored.Machine(move.From); s.mayStay && move.Instance == "" && known && !was.Cordoned {
			s.cordons = append(s.cordons, move.From)
		}
		r.Moves = append(r.Moves, move)
	}
	for _, notice := range slices.Concat(plan.Notices, heldNotices(snap.Model, plan)) {
		if len(s.moved) > 1 {
			notice = "in model " + plan.Name + ", " + notice
		}
		r.Notices = append(r.Notices, notice)
	}
	return nil
}

// refusalNotices says what a refusal means for moves.
func (s *situation) refusalNotices(refusal *provider.Refusal) (notices []string) {
	for _, shortage := range refusal.Shortages {
		for _, remedy := range shortage.Remedies {
			if remedy.Room {
				notices = append(notices, "an instance moves with its data, so only to another member of its own cluster")
			}
			for _, domain := range append([]inventory.Domain{{Kind: inventory.KindZone, Name: remedy.Zone}}, remedy.Domains...) {
				spreads := func(p provider.Policy) bool {
					return domain.Kind == inventory.KindZone && p.Spread.IsHard() || p.Spreads[domain.Kind] == provider.SpreadEven
				}
				if domain.Name == "" || !slices.ContainsFunc(shortage.Policies, spreads) || !s.isCordoned(domain) {
					continue
				}
				way := fmt.Sprintf("reserve a bundle with %s-spread: best", domain.Kind)
				if domain.Kind == inventory.KindZone {
					way = fmt.Sprintf("leave it out of berth models set %s --zones", cmp.Or(shortage.Model, s.snaps[0].Model.Name))
				}
				notices = append(notices, fmt.Sprintf("all of %s is cordoned, and still counts in a spread: to give it up, %s", domain, way))
			}
		}
	}
	slices.Sort(notices)
	return slices.Compact(notices)
}

// isCordoned reports whether a domain has no other machines than cordoned ones, and their instances.
func (s *situation) isCordoned(domain inventory.Domain) bool {
	for m := range s.fleet.All() {
		if !m.Cordoned && m.Member == "" && m.Domain(domain.Kind).Key() == domain.Key() {
			return false
		}
	}
	return true
}

// expect gives each host the machine that a dry run showed, which spares the search.
func (s *situation) expect(shown *provider.Relocation) error {
	type hostID struct{ model, id string }
	places := map[hostID]string{}
	for _, move := range shown.Moves {
		if !move.Resumed {
			places[hostID{move.Model, move.Host}] = cmp.Or(move.Member, move.To)
		}
	}
	for _, d := range s.departures {
		for id := range d.Hosts {
			d.Hosts[id] = places[hostID{d.Model.Name, id}]
			if d.Hosts[id] != "" {
				continue
			}
			if !s.mayStay {
				return fmt.Errorf("%w: host %s of model %s must move too", provider.ErrStale, id, d.Model.Name)
			}
			delete(d.Hosts, id)
		}
	}
	return nil
}

func checkAsShown(now, shown *provider.Relocation) error {
	sameMove := func(a, b provider.Move) bool {
		return a.Model == b.Model && a.Host == b.Host && a.From == b.From && a.To == b.To && a.Wave == b.Wave &&
			slices.Equal(a.Units, b.Units) && slices.Equal(a.Differs, b.Differs)
	}
	if !slices.EqualFunc(now.Moves, shown.Moves, sameMove) || !slices.Equal(now.Cordoned, shown.Cordoned) {
		return fmt.Errorf("%w: the moves or the cordons are no longer those that were shown", provider.ErrStale)
	}
	if unshown := UnshownBreak(now.Breaks, shown.Breaks); unshown != nil {
		return fmt.Errorf("%w: %s of model %s would now lose more than was shown", provider.ErrStale, unshown.Application, unshown.Model)
	}
	return nil
}

// UnshownBreak finds an application that is past its allowance, and was not shown so with the units that it has lost.
func UnshownBreak(breaks, shown []provider.Effect) *provider.Effect {
	for i, b := range breaks {
		covers := func(s provider.Effect) bool {
			return s.Model == b.Model && s.Application == b.Application && !slices.ContainsFunc(b.Lost, func(unit string) bool { return !slices.Contains(s.Lost, unit) })
		}
		if !slices.ContainsFunc(shown, covers) {
			return &breaks[i]
		}
	}
	return nil
}

// record stores the cordons, the models whose hosts get new machines, and the marks of the instances that are to migrate.
func (s *situation) record(tx *state.Tx) error {
	if err := machines.CordonFor(tx, s.cordons, s.reason); err != nil {
		return err
	}
	migrations := map[string]*inventory.Migration{}
	for m := range s.stored.All() {
		if m.Migration != nil && !s.stored.Hides(m.Name) {
			migrations[m.Name] = nil
		}
	}
	for i, moved := range s.moved {
		replaces := false
		for _, move := range moved.Moves {
			if move.Instance != "" {
				migrations[move.Instance] = &inventory.Migration{To: move.To}
			}
			replaces = replaces || move.Instance == ""
		}
		if !replaces {
			continue
		}
		moved.Plan.Deployment.Machines = inOrderOf(s.result.Moves, moved.Plan.Deployment.Machines)
		if err := record(tx, s.snaps[i], moved.Plan); err != nil {
			return err
		}
	}
	return machines.SetMigrations(tx, migrations)
}

// inOrderOf puts last, and in the order of their moves, the machines that hosts leave. A deploy tool is told to remove them so.
func inOrderOf(moves []provider.Move, deployed []provider.DeployedMachine) []provider.DeployedMachine {
	position := map[string]int{}
	for i, move := range moves {
		position[move.From] = i + 1
	}
	return slices.SortedStableFunc(slices.Values(deployed), func(a, b provider.DeployedMachine) int { return position[a.Name] - position[b.Name] })
}
