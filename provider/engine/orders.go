package engine

import (
	"context"

	agentapi "github.com/berth-project/berth/agent/api"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/store"
)

// Dispatch is what the state wants of every machine.
type Dispatch struct {
	revisions store.Revisions
	// Orders are by machine. One that has none is left out.
	Orders map[string]agentapi.Orders
	// Machines gives the machine of each agent. An agent that is not here is locked out.
	Machines map[string]string
}

// Dispatch returns last itself if the state has not changed since, which is cheap to find out.
func (e *Engine) Dispatch(ctx context.Context, last *Dispatch) (next *Dispatch, err error) {
	err = e.view(ctx, func(s *session) error {
		revisions := s.tx.Revisions()
		if next = last; last != nil && last.revisions == revisions {
			return nil
		}
		agents, err := s.tx.Roll()
		if err != nil {
			return err
		}
		next = &Dispatch{revisions: revisions, Machines: make(map[string]string, len(agents))}
		for _, agent := range agents {
			next.Machines[agent.ID] = agent.Machine
		}
		if last != nil && last.revisions.Models == revisions.Models {
			next.Orders = last.Orders
			return nil
		}
		next.Orders, err = s.orders()
		return err
	})
	return next, err
}

// orders derives every machine's orders from the models. It runs again whenever the models' revision changes.
func (s *session) orders() (map[string]agentapi.Orders, error) {
	orders := map[string]agentapi.Orders{}
	if err := s.eachModel(func(model *provider.Model) { addOrders(orders, model) }); err != nil {
		return nil, err
	}
	return orders, s.addFurnishings(orders)
}

// addOrders adds what a model wants of its machines.
func addOrders(orders map[string]agentapi.Orders, model *provider.Model) {
	for i := range model.Hosts {
		host := &model.Hosts[i]
		orders[host.Machine] = agentapi.Orders{Model: model.Name, Host: host.ID}
	}
}
