package control

import (
	"context"

	"github.com/berth-project/berth/agent/api"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/internal/overlay"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/store"
)

// Assignments is what the state wants of every agent.
type Assignments struct {
	mark store.Mark
	// ByMachine leaves out the machines of which nothing is wanted.
	ByMachine map[string]api.Assignment
	// agents gives the id of each machine's agent, and machines the other way round.
	agents, machines overlay.Map[string, string]
}

// Admits reports whether an agent still has a machine. Any other is locked out.
func (a *Assignments) Admits(agent string) bool {
	_, has := a.machines.Get(agent)
	return has
}

// SameByMachine reports whether it is evident that ByMachine is the same in both. The other may be nil.
func (a *Assignments) SameByMachine(other *Assignments) bool {
	return other != nil && a.mark.Models == other.mark.Models
}

// Assignments reads only what has changed since last, which may be nil. It returns last itself if nothing has.
func (c *Control) Assignments(ctx context.Context, last *Assignments) (*Assignments, error) {
	return state.Read(ctx, c.db, func(tx *state.Tx) (_ *Assignments, err error) {
		if last != nil && last.mark.Revisions == tx.Revisions() {
			return last, nil
		}
		next, touched := &Assignments{}, store.Touched{Agents: store.Names{All: true}}
		if last != nil {
			*next = *last
			if touched, _, err = tx.TouchedSince(last.mark); err != nil {
				return nil, err
			}
		}
		next.mark = tx.Mark()
		if err := next.readAgents(tx, touched.Agents); err != nil {
			return nil, err
		}
		if !next.SameByMachine(last) {
			next.ByMachine, err = readAssignments(tx)
		}
		return next, err
	})
}

func (a *Assignments) readAgents(tx *state.Tx, touched store.Names) error {
	if touched.All {
		all, err := tx.AgentLiveness()
		agents, machines := make(map[string]string, len(all)), make(map[string]string, len(all))
		for _, agent := range all {
			agents[agent.Machine], machines[agent.ID] = agent.ID, agent.Machine
		}
		a.agents, a.machines = overlay.Of(agents), overlay.Of(machines)
		return err
	}
	if !touched.Any() {
		return nil
	}
	stored, err := tx.AgentsOf(touched.Distinct())
	agents, machines := a.agents.Edit(), a.machines.Edit()
	for _, machine := range touched.List {
		id, _ := agents.Get(machine)
		agents.Delete(machine)
		machines.Delete(id)
	}
	for machine, agent := range stored {
		agents.Set(machine, agent.ID)
		machines.Set(agent.ID, machine)
	}
	a.agents, a.machines = agents.Done(), machines.Done()
	return err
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
