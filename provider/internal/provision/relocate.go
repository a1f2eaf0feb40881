package provision

import (
	"context"
	"fmt"
	"slices"

	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/internal/machines"
	"github.com/berth-project/berth/provider/internal/models"
	"github.com/berth-project/berth/provider/internal/state"
)

// Relocate records a drain or a rebalance, and carries out its migrations wave by wave.
//
// Only one runs at a time on a state, since two could each stay within an allowance and exceed it together. So the
// marks that one finds are those of a call that has ended.
func (p *Provisioner) Relocate(ctx context.Context, mover models.Mover, operator provider.Operator) (*provider.Relocation, error) {
	r := p.newRun(provider.ApplyRequest{}, operator)
	defer r.close()
	stateless := false
	err := p.DB.View(ctx, func(tx *state.Tx) (err error) {
		stateless = tx.Empty()
		r.configs, err = tx.Sources()
		return err
	})
	if err != nil {
		return nil, err
	}
	// With no state the request names nothing, and taking a lock would create one.
	if mover.DryRun || stateless {
		_ = r.refreshClusters(ctx, mover) // without its source a preview goes by what is stored, and its evidence says so
		return mover.Preview(ctx, p.DB)
	}
	unlock, err := r.lock(ctx, "moves", "moving hosts", nil)
	if err != nil {
		return nil, err
	}
	defer unlock()
	begun, err := state.Read(ctx, p.DB, models.BegunMigrations)
	if err == nil {
		err = r.migrateAll(ctx, begun)
	}
	if err == nil {
		err = r.refreshClusters(ctx, mover)
	}
	if err != nil {
		return nil, err
	}
	result, err := mover.Commit(ctx, p.DB, begun)
	if err != nil {
		return nil, err
	}
	if err := r.migrateInWaves(ctx, result); err != nil {
		r.dropWaiting(ctx)
		return nil, err
	}
	return result, nil
}

// refreshClusters reads again the sources whose instances might move. Room changes by the minute, and is quick to read.
func (r *run) refreshClusters(ctx context.Context, mover models.Mover) error {
	if !slices.ContainsFunc(r.configs, func(config provider.Source) bool { return r.typeOf(config.Name).Capacity }) {
		return nil
	}
	var names []string
	// What is wrong with the request may be out of date, and is for the plan to say.
	_ = r.DB.View(ctx, func(tx *state.Tx) error {
		names = slices.DeleteFunc(mover.Sources(tx), func(name string) bool { return !r.hasAPI(name) })
		return nil
	})
	if len(names) == 0 {
		return nil
	}
	_, err := r.Sources.Refresh(ctx, names, provider.Operator{})
	return err
}

// migrateInWaves stops at the first wave that fails, or that is no longer as safe as was shown.
func (r *run) migrateInWaves(ctx context.Context, planned *provider.Relocation) error {
	for _, wave := range planned.Waves() {
		wave = slices.DeleteFunc(slices.Clone(wave), func(move provider.Move) bool { return move.Instance == "" || move.Resumed })
		if len(wave) == 0 {
			continue
		}
		err := r.checkWave(ctx, wave, planned.Breaks)
		if err == nil {
			err = r.migrateAll(ctx, wave)
		}
		if err != nil {
			return fmt.Errorf("stopped at wave %d: %w\nthe cordons and the earlier moves stand, and the same command goes on from here", wave[0].Wave, err)
		}
	}
	return nil
}

// checkWave asks what-if about a wave, on what the sources show now.
func (r *run) checkWave(ctx context.Context, wave []provider.Move, shown []provider.Effect) error {
	var instances inventory.Selection
	for i, move := range wave {
		instances.Names = append(instances.Names, move.Instance)
		if i > 0 && wave[i-1].Model == move.Model {
			continue
		}
		if err := r.Sources.ObserveHosts(ctx, move.Model, func(h *provider.Host) bool { return h.Guest != nil && h.Owned }); err != nil {
			return err
		}
	}
	slices.Sort(instances.Names)
	survey, err := state.Read(ctx, r.DB, func(tx *state.Tx) (*models.Survey, error) { return models.NewSurvey(tx, instances) })
	if err != nil {
		return err
	}
	impact, err := survey.WhatIf(nil)
	if err != nil {
		return err
	}
	if b := models.UnshownBreak(impact.Breaks, shown); b != nil {
		return fmt.Errorf("it would take %s of model %s past its allowance, which has lost %s meanwhile", b.Application, b.Model, spelling.And(b.Lost))
	}
	return nil
}

// dropWaiting gives back the room of the migrations that a failed call has not begun. If it cannot, the next call does.
func (r *run) dropWaiting(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	_ = r.DB.Update(ctx, func(tx *state.Tx) error {
		fleet, err := tx.Inventory()
		if err != nil {
			return err
		}
		waiting := map[string]*inventory.Migration{}
		for m := range fleet.All() {
			if m.Migration != nil && !m.Migration.Begun && !fleet.Hides(m.Name) {
				waiting[m.Name] = nil
			}
		}
		return machines.SetMigrations(tx, waiting)
	})
}
