package sources

import (
	"context"
	"fmt"
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/health"
	"github.com/berth-project/berth/provider/internal/containers"
	"github.com/berth-project/berth/provider/internal/machines"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/source"
)

// ObserveHosts asks the sources about some of a model's hosts, and stores what they show. It changes
// nothing there, and lists no source whole. The caller holds a pin.
func (r *Registry) ObserveHosts(ctx context.Context, model string, wanted func(*provider.Host) bool) error {
	configs, err := r.WithKeys(ctx)
	if err != nil {
		return err
	}
	for _, config := range configs {
		requests, err := state.Read(ctx, r.DB, func(tx *state.Tx) ([]source.Request, error) {
			stored, _, err := tx.Model(model)
			if err != nil {
				return nil, err
			}
			return requestsFor(tx, config.Name, stored, wanted)
		})
		if err == nil && len(requests) > 0 {
			err = r.observeAndStore(ctx, config, requests)
		}
		if err != nil {
			return fmt.Errorf("cannot read source %s: %w", config.Name, err)
		}
	}
	return nil
}

func (r *Registry) observeAndStore(ctx context.Context, config provider.Source, requests []source.Request) error {
	driver, err := r.Open(ctx, config)
	if err != nil {
		return err
	}
	defer driver.Close()
	return r.storeObservations(ctx, driver, requests)
}

// observeNewlyListed observes the held machines that a refresh has only just found to be its source's: a model can import
// one while the source hides it, or before the source is added. A listing alone does not say whose such a machine is.
func (r *Registry) observeNewlyListed(ctx context.Context, driver source.Driver, name string, observed map[string]machines.Observation) error {
	held, err := state.Read(ctx, r.DB, func(tx *state.Tx) ([][]source.Request, error) { return heldIn(tx, name) })
	if err != nil {
		return err
	}
	isNew := func(request source.Request) bool {
		_, seen := observed[request.Host.Machine]
		return !seen && request.Host.State.WithTool()
	}
	for _, requests := range held {
		if !slices.ContainsFunc(requests, isNew) {
			continue
		}
		// The model's other machines are asked about too, since they show as which user its deploy tool works.
		if err := r.storeObservations(ctx, driver, requests); err != nil {
			return err
		}
	}
	return nil
}

// storeObservations observes some hosts of one model, and stores what is still current.
func (r *Registry) storeObservations(ctx context.Context, driver source.Driver, requests []source.Request) error {
	observed, err := observe(ctx, driver, [][]source.Request{requests})
	if err != nil {
		return err
	}
	return r.DB.Update(ctx, func(tx *state.Tx) error {
		model, _, err := tx.Model(requests[0].Model)
		if err != nil {
			return err
		}
		current := map[string]machines.Observation{}
		for _, h := range model.Holding() {
			if o, seen := observed[h.Machine]; seen && o.Current(&h) {
				current[h.Machine] = o
			}
		}
		_, err = machines.RecordObservations(tx, current)
		return err
	})
}

// heldIn gives, for each model, a request for each of its machines in a source.
func heldIn(tx *state.Tx, name string) (held [][]source.Request, err error) {
	var models []*provider.Model
	if err := tx.EachModel(func(model *provider.Model) { models = append(models, model) }); err != nil {
		return nil, err
	}
	for _, model := range models {
		requests, err := requestsFor(tx, name, model, func(*provider.Host) bool { return true })
		if err != nil {
			return nil, err
		}
		if len(requests) > 0 {
			held = append(held, requests)
		}
	}
	return held, nil
}

func requestsFor(tx *state.Tx, name string, model *provider.Model, wanted func(*provider.Host) bool) ([]source.Request, error) {
	fleet, err := tx.Inventory()
	if err != nil {
		return nil, err
	}
	var requests []source.Request
	specs := containers.NewSpecs(model, nil)
	for _, h := range model.Holding() {
		// The inventory knows best: a host may have been reserved from a file, or imported, before its source was added.
		if m, _ := fleet.Machine(h.Machine); m.Source == name && wanted(&h) {
			h.Source, h.InstanceID = m.Source, m.InstanceID
			requests = append(requests, source.Request{Model: model.Name, Owner: model.Owner, Host: h, Machine: m, Stored: model, Instance: specs.Host(&h), ReadOnly: true})
		}
	}
	return requests, nil
}

// observe returns what a source shows, by machine. Each list of requests is of one model.
func observe(ctx context.Context, driver source.Driver, byModel [][]source.Request) (map[string]machines.Observation, error) {
	observed := map[string]machines.Observation{}
	for _, requests := range byModel {
		statuses, err := driver.Observe(ctx, requests)
		if err != nil {
			return nil, err
		}
		var leftToTool []*inventory.Allocation
		for i, request := range requests {
			if m := statuses[i].Machine; m != nil && request.Host.State.WithTool() && !request.Host.Owned {
				leftToTool = append(leftToTool, m.Allocation)
			}
		}
		toolUser := health.ToolUser(leftToTool)
		for i, request := range requests {
			observed[request.Host.Machine] = machines.Observation{Host: request.Host, Status: statuses[i], ToolUser: toolUser}
		}
	}
	return observed, nil
}
