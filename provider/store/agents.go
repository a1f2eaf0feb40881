package store

import (
	"fmt"
	"maps"
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/control/access"
)

var agentColumns = []string{"machine", "id", "stale", "document"}

// Agents returns the agents with these ids, by id. Unknown ids are left out.
func (tx *Tx) Agents(ids []string) (map[string]access.Agent, error) {
	return tx.agentsBy("id", ids, func(a access.Agent) string { return a.ID })
}

// AgentsOf returns the agents of these machines, by machine.
func (tx *Tx) AgentsOf(machines []string) (map[string]access.Agent, error) {
	return tx.agentsBy("machine", machines, func(a access.Agent) string { return a.Machine })
}

func (tx *Tx) agentsBy(column string, values []string, key func(access.Agent) string) (map[string]access.Agent, error) {
	agents := make(map[string]access.Agent, len(values))
	err := tx.eachNamed(`SELECT machine, id, stale, document FROM agents WHERE `+column+` IN `, validNames(values), func(row []string) error {
		agent, err := decodeAgent(row)
		agents[key(agent)] = agent
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot read the agents: %w", err)
	}
	return agents, nil
}

// AllAgents returns every agent, by machine.
func (tx *Tx) AllAgents() (map[string]access.Agent, error) {
	agents := map[string]access.Agent{}
	err := tx.each(`SELECT machine, id, stale, document FROM agents`, nil, func(row []string) (err error) {
		agents[row[0]], err = decodeAgent(row)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot read the agents: %w", err)
	}
	return agents, nil
}

func decodeAgent(row []string) (access.Agent, error) {
	agent := access.Agent{Machine: row[0], ID: row[1], Stale: row[2] != ""}
	err := decode([]byte(row[3]), &agent)
	return agent, err
}

// AgentSummary is the part of an agent that is quick to read.
type AgentSummary struct {
	ID, Machine string
	Stale       bool
}

// AgentLiveness lists every agent.
func (tx *Tx) AgentLiveness() ([]AgentSummary, error) {
	var agents []AgentSummary
	err := tx.each(`SELECT machine, id, stale FROM agents`, nil, func(row []string) error {
		agents = append(agents, AgentSummary{Machine: row[0], ID: row[1], Stale: row[2] != ""})
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("cannot read the agents: %w", err)
	}
	return agents, nil
}

// MachinesWithAgents gives the names of the machines that have an agent.
func (tx *Tx) MachinesWithAgents() (map[string]bool, error) {
	agents, err := tx.AgentLiveness()
	hasAgent := make(map[string]bool, len(agents))
	for _, agent := range agents {
		hasAgent[agent.Machine] = true
	}
	return hasAgent, err
}

// PutAgents makes each agent its machine's only one. Of two for one machine, the later is kept.
func (tx *Tx) PutAgents(agents []access.Agent) error {
	latest := make(map[string]access.Agent, len(agents))
	for _, agent := range agents {
		latest[agent.Machine] = agent
	}
	var values []string
	for _, machine := range slices.Sorted(maps.Keys(latest)) {
		agent, stale := latest[machine], ""
		document, err := encode(agent)
		if err != nil {
			return fmt.Errorf("cannot store the agent of %q: %w", machine, err)
		}
		if agent.Stale {
			stale = "yes"
		}
		values = append(values, machine, agent.ID, stale, document)
	}
	_, err := tx.insert("agents", agentColumns, values,
		`ON CONFLICT (machine) DO UPDATE SET id = excluded.id, stale = excluded.stale, document = excluded.document`)
	if err != nil {
		return fmt.Errorf("cannot store the agents: %w", err)
	}
	return nil
}

// NoteNewAgent must go with PutAgents where a machine gets an agent that it did not have, so that servers learn of it.
func (tx *Tx) NoteNewAgent(machine string) { tx.touchAgents(machine) }

func (tx *Tx) touchAgents(machines ...string) {
	tx.journal.touched.Agents.add(machines...)
	tx.revisions.Inventory = newRevision()
}

// DeleteAgents locks out the agents of some machines.
func (tx *Tx) DeleteAgents(machines []string) error {
	var ids []string
	err := tx.eachNamed(`SELECT id FROM agents WHERE machine IN `, machines, func(row []string) error {
		ids = append(ids, row[0])
		return nil
	})
	if err != nil || len(ids) == 0 {
		return err
	}
	if err := tx.NoteRevoked(AgentKey, ids...); err != nil {
		return err
	}
	if _, err := tx.deleteNamed("agents", "machine", machines); err != nil {
		return fmt.Errorf("cannot remove the agents: %w", err)
	}
	tx.touchAgents(machines...)
	return nil
}

// LeaveWithoutAgents is DeleteAgents, and drops their reports too. A machine that has no other report keeps it, marked as down.
func (tx *Tx) LeaveWithoutAgents(machines []string) error {
	records, err := tx.Records(machines)
	if err != nil {
		return err
	}
	var marked []inventory.Record
	for name, record := range records {
		record = record.WithoutReport(inventory.AgentSource)
		if last, alone := record.Report(inventory.AgentSource); alone {
			last.Outage = inventory.AgentLeft
			record = record.WithReport(name, last)
		}
		marked = append(marked, record)
	}
	if err := tx.PutRecords(marked); err != nil {
		return err
	}
	return tx.DeleteAgents(machines)
}
