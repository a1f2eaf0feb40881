package sources

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/internal/machines"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/source"
)

// checkReplacement refuses new settings for a source under which berth would lose sight of machines that models hold
// there, or could not release them.
func (r *Registry) checkReplacement(ctx context.Context, config provider.Source) error {
	sources, err := r.WithKeys(ctx)
	old, known := Find(sources, config.Name)
	moved := old.URL != config.URL || !maps.Equal(old.Options, config.Options)
	if err != nil || !known || old.Type != config.Type || !moved && old.Key == config.Key {
		return err
	}
	var held [][]source.Request
	reports := map[string]inventory.Machine{}
	err = r.DB.View(ctx, func(tx *state.Tx) error {
		stored, err := machines.OfSource(tx, old.Name)
		if err != nil {
			return err
		}
		for _, m := range stored {
			reports[m.Name] = m
		}
		held, err = heldIn(tx, old.Name)
		return err
	})
	if err != nil || len(held) == 0 {
		return err
	}
	next, err := r.viewWith(ctx, config, held)
	if err != nil {
		return err
	}
	// The old key may well be revoked, or the old address dead. Then the stored reports are all that is known.
	if current, err := r.viewWith(ctx, old, held); err == nil {
		for name, o := range current.observed {
			reports[name] = o.Report(reports[name])
		}
	}
	// No other server can show a model's mark.
	moved = moved && !next.showsMark()
	var lost []string
	for name, o := range next.observed {
		if m := reports[name]; next.loses(&o, m, moved) {
			lost = append(lost, name)
		}
	}
	if len(lost) == 0 {
		return ctx.Err()
	}
	slices.Sort(lost)
	wayOut := "use a key of the user who has them, or an admin's"
	if moved {
		wayOut = "add another server under another name"
	}
	return fmt.Errorf("with these settings berth could not see or release %s (%w); %s, or first give them up with berth release, "+
		"and --abandon for one that cannot go back", spelling.And(lost), provider.ErrHeld, wayOut)
}

// view is what one key shows of the machines that models hold in a source.
type view struct {
	observed map[string]machines.Observation
	// user is empty for a source that has no users.
	user  string
	admin bool
}

func (r *Registry) viewWith(ctx context.Context, config provider.Source, held [][]source.Request) (v view, _ error) {
	driver, err := r.Open(ctx, config)
	if err != nil {
		return v, err
	}
	defer driver.Close()
	if users, ok := driver.(source.UserDriver); ok {
		v.user, v.admin, err = users.User(ctx)
		if err != nil {
			return v, err
		}
	}
	v.observed, err = observe(ctx, driver, held)
	return v, err
}

func (v *view) showsMark() bool {
	for _, o := range v.observed {
		if o.Host.Owned && o.Status.Phase.Ours() {
			return true
		}
	}
	return false
}

// loses reports whether the view has less of a machine than the last report. moved is set if it may be of another server.
func (v *view) loses(o *machines.Observation, last inventory.Machine, moved bool) bool {
	now := o.Report(last)
	// A report has no custody until its source is first read with the host on it.
	wasOurs := last.Custody == inventory.CustodyModel || last.Custody == "" && o.Host.Owned
	switch {
	case o.Status.Hidden && last.Allocation != nil:
		// Nothing is lost if it was hidden already, or was this very user's and so has changed hands.
		return wasOurs && last.Allocation.User != "" && last.Allocation.User != v.user
	case o.Status.Hidden:
		return wasOurs
	case o.Status.Phase.Ours():
		return now.Allocation != nil && v.user != "" && !now.Allocation.SameUser && !v.admin
	case o.Status.Gone:
		return moved && last.Outage != inventory.Missing
	}
	return moved && wasOurs && now.Custody != inventory.CustodyModel
}
