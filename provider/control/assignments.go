package control

import (
	"context"

	"github.com/berth-project/berth/agent/api"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/store"
)

// Assignments is what the state wants of every agent.
type Assignments struct {
	revisions store.Revisions
	// ByMachine leaves out the machines of which nothing is wanted.
	ByMachine map[string]api.Assignment
	// Machines gives the machine of each agent. An agent that is not here is locked out.
	Machines map[string]string
}

// Assignments returns last itself if the state has not changed since, which is cheap to find out.
func (c *Control) Assignments(ctx context.Context, last *Assignments) (*Assignments, error) {
	return state.Read(ctx, c.db, func(tx *state.Tx) (*Assignments, error) {
		revisions := tx.Revisions()
		if last != nil && last.revisions == revisions {
			return last, nil
		}
		agents, err := tx.AgentLiveness()
		if err != nil {
			return nil, err
		}
		next := &Assignments{revisions: revisions, Machines: make(map[string]string, len(agents))}
		for _, agent := range agents {
			next.Machines[agent.ID] = agent.Machine
		}
		if last != nil && last.revisions.Models == revisions.Models {
			next.ByMachine = last.ByMachine
			return next, nil
		}
		next.ByMachine, err = readAssignments(tx)
		return next, err
	})
}

// readAssignments derives every machine's assignment from the models and the agent tasks.
func readAssignments(tx *state.Tx) (map[string]api.Assignment, error) {
	assignments := map[string]api.Assignment{}
	err := tx.EachModel(func(model *provider.Model) {
		for i := range model.Hosts {
			h := &model.Hosts[i]
			assignments[h.Machine] = api.Assignment{Model: model.Name, Host: h.ID}
		}
	})
	if err != nil {
		return nil, err
	}
	tasks, err := tx.AgentTasks()
	for machine, task := range tasks {
		assignment := assignments[machine]
		assignment.LXD = &api.LXDTask{Serial: task.Serial, Desired: task.Desired}
		assignments[machine] = assignment
	}
	return assignments, err
}
