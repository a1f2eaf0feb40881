package models

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/charms"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/internal/sources"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/maintenance"
	"github.com/berth-project/berth/provider/placement"
)

// Capacity counts the selected machines of the inventory, or all for nil.
func Capacity(tx *state.Tx, selected []string) (*provider.CapacityReport, error) {
	if tx.Empty() {
		return maintenance.Capacity(placement.NewFleet(nil), nil), nil
	}
	fleet, err := tx.Inventory()
	if err != nil {
		return nil, err
	}
	stored, err := tx.Sources()
	if err != nil {
		return nil, err
	}
	report := maintenance.Capacity(fleet, selected)
	report.Notices = sources.AgeNotices(stored, nil)
	return report, nil
}

// Grow finds the most units that an application can gain.
func Grow(ctx context.Context, snap state.Snapshot, request provider.GrowthRequest) (*provider.Growth, error) {
	if err := snap.MustExist(); err != nil {
		return nil, err
	}
	app, err := growable(snap.Model, request.Application)
	if err != nil {
		return nil, err
	}
	units := slices.DeleteFunc(slices.Clone(snap.Model.Units), func(u provider.Unit) bool { return u.Application() != app.Name })
	if len(units) == 0 && charms.IsSubordinateIn(snap.Model, app) {
		return nil, document.Mistakes{{Message: fmt.Sprintf("application %s is a subordinate, which runs beside its principal's units: ask how far that can grow", app.Name)}}
	}
	wanted := provider.ApplicationRequest{Name: app.Name, Units: len(units), Principal: true, ContainersOn: cmp.Or(request.ContainersOn, app.ContainersOn)}
	growth, err := placement.Grow(ctx, snap.Fleet, snap.Model, wanted, placement.Options{SearchLimit: request.SearchLimit, Profiles: snap.Profiles})
	if err != nil {
		return nil, err
	}
	growth.Notices = slices.Concat(growthNotices(snap.Model, app, units, growth), growth.Notices, sources.AgeNotices(snap.Sources, nil))
	return growth, nil
}

func growable(model *provider.Model, name string) (*provider.Application, error) {
	if model.Kubernetes {
		return nil, document.Mistakes{{Message: fmt.Sprintf("model %s is on Kubernetes, which places its units: berth cannot say how far they can grow", model.Name)}}
	}
	var names []string
	for i := range model.Applications {
		if app := &model.Applications[i]; strings.EqualFold(app.Name, name) {
			return app, nil
		}
		names = append(names, model.Applications[i].Name)
	}
	return nil, fmt.Errorf("application %.80q of model %s: %w%s", name, model.Name, provider.ErrNotFound, spelling.Hint(name, names))
}

// growthNotices says where the new units are not placed as the present ones are. A model does not keep a bundle's to.
func growthNotices(model *provider.Model, app *provider.Application, units []provider.Unit, growth *provider.Growth) (notices []string) {
	mem, _ := app.Constraints.Get(constraints.Mem)
	switch neighbour := commonestNeighbour(model, app, units); {
	case growth.ContainersOn != "" && mem.Number == 0 && growth.Refusal == nil:
		notices = append(notices, fmt.Sprintf("%s asks for no mem, so a host takes any number of its containers: give it mem, or machine-spread: distinct", app.Name))
	case growth.ContainersOn != "":
	case len(units) == 0:
		notices = append(notices, fmt.Sprintf("%s has no units, and berth takes it to be no subordinate", app.Name))
	case neighbour != "" && slices.ContainsFunc(units, func(u provider.Unit) bool { return u.Container != "" }):
		notices = append(notices, fmt.Sprintf("%s has units in containers, but each new one is counted with a host of its own: --containers-on %s counts containers on that application's hosts", app.Name, neighbour))
	case neighbour != "":
		notices = append(notices, fmt.Sprintf("%s shares hosts with %s, but each new unit is counted with a host of its own, which need not suit %[2]s", app.Name, neighbour))
	}
	return notices
}

// commonestNeighbour names the other application that is directly on the most hosts of some units, if any is.
func commonestNeighbour(model *provider.Model, app *provider.Application, units []provider.Unit) (name string) {
	hosts, shared := map[string]bool{}, map[string]int{}
	for _, u := range units {
		hosts[u.Host] = true
	}
	for i := range model.Units {
		if u := &model.Units[i]; hosts[u.Host] && u.Container == "" && u.Application() != app.Name {
			shared[u.Application()]++
		}
	}
	for _, other := range slices.SortedFunc(maps.Keys(shared), layout.CompareIDs) {
		if shared[other] > shared[name] {
			name = other
		}
	}
	return name
}
