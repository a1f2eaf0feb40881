package daemon

import (
	"context"
	"errors"

	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/profiles/order"
)

// Vetter tries orders against one reading of a project, and changes nothing.
type Vetter struct {
	daemon *Daemon
	view   *view
}

// Vetter reads the project.
func (d *Daemon) Vetter(ctx context.Context) (*Vetter, error) {
	v, err := d.look(ctx)
	if err != nil {
		return nil, err
	}
	return &Vetter{d, v}, nil
}

// Vet says what would stand in the way of an instance, or of the profiles that it names among some.
func (t *Vetter) Vet(ctx context.Context, want *order.Instance, all []profiles.Profile) error {
	own, err := profiles.Find(all, want.Profiles...)
	errs := []error{err}
	for i := range own {
		errs = append(errs, mayKeep(t.view.profiles[own[i].Name], &own[i], nil))
	}
	switch s := t.view.status(want); {
	case s.Error != "":
		errs = append(errs, errors.New(s.Error))
	case s.State == order.Absent && want.Goal != order.Keep:
		_, err = t.daemon.creation(ctx, t.view, want, own)
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}
