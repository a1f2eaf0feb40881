package engine

import (
	"context"
	"errors"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/source"
)

// recognize tells a driver that makes instances which of them the inventory counts already.
func (e *Engine) recognize(ctx context.Context, driver source.Driver) error {
	maker, makes := driver.(source.Maker)
	if !makes {
		return nil
	}
	return e.view(ctx, func(s *session) error {
		owners := map[string]string{}
		err := s.eachModel(func(model *provider.Model) {
			for _, h := range model.Holding() {
				if h.Guest != nil {
					owners[h.Machine] = model.Owner
				}
			}
		})
		maker.Recognize(owners)
		return err
	})
}

// renewCapacity reads again the sources of capacity that a plan rests on or, if it was refused,
// might have. Room changes by the minute and is quick to read. It reports whether it read any.
func (r *run) renewCapacity(ctx context.Context, plan *provider.Plan, refusal error) (bool, error) {
	if refusal != nil && !errors.Is(refusal, provider.ErrNoPlacement) {
		return false, nil
	}
	sources, err := r.engine.storedSources(ctx)
	var names []string
	for _, config := range sources {
		if sourceTypes[config.Type].Capacity && (plan == nil || takesFrom(plan, config.Name)) {
			names = append(names, config.Name)
		}
	}
	if err != nil || len(names) == 0 {
		return false, err
	}
	if _, err = r.engine.refresh(ctx, names, provider.Operator{}); plan == nil && err != nil {
		return false, nil //nolint:nilerr // the refusal stands, and says how old its copy is
	}
	return err == nil, err
}
