package control

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/berth-project/berth/agent/api"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/control/access"
	"github.com/berth-project/berth/provider/internal/machines"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/trust"
)

// AgentReport is a report that has been checked, and holds only what an agent may say.
type AgentReport struct {
	machine inventory.Machine
	digest  string
}

// NewAgentReport checks what an agent says of its machine.
func NewAgentReport(m inventory.Machine) (*AgentReport, error) {
	m = m.SelfReported()
	m.Source = inventory.AgentSource
	valid, err := machines.Validated([]inventory.Machine{m})
	if err != nil {
		return nil, err
	}
	// A machine keeps the name that it joined under, so a new host name is no change.
	nameless := valid[0]
	nameless.Name = ""
	text, err := json.Marshal(nameless)
	return &AgentReport{valid[0], trust.Digest(text)[:32]}, err
}

// withTerms gives the report with the terms of the agent's token applied.
func (r *AgentReport) withTerms(terms access.Terms) inventory.Machine {
	m := r.machine
	m.Zone, m.Tags = cmp.Or(terms.Zone, m.Zone), slices.Concat(terms.Tags, m.Tags)
	m.Domains = terms.Domains
	return m
}

// AgentUpdate is a message from an agent. Any update shows that the agent is alive.
type AgentUpdate struct {
	Agent string
	// From is the process that sent it.
	From Process
	// Copies are the processes that have been seen to hold the agent's key alongside it.
	Copies  []Process
	Report  *AgentReport
	Outcome *api.Outcome
	// Renewed is when a certificate that it is about to get expires.
	Renewed time.Time
	// Authority is the pin that it says that it trusts, if it says.
	Authority string
}

// applyTo returns the agent as the update leaves it.
func (u AgentUpdate) applyTo(agent access.Agent) access.Agent {
	agent = withCopies(heardFrom(agent, u.From), u.Copies)
	agent.Stale = false
	agent.Authority = cmp.Or(u.Authority, agent.Authority)
	if u.Report != nil {
		agent.Report, agent.HostName = u.Report.digest, u.Report.machine.Name
	}
	if u.Outcome != nil {
		agent.Outcome = *u.Outcome
	}
	if !u.Renewed.IsZero() {
		agent.Expires = u.Renewed
	}
	return agent
}

// RecordUpdates stores updates in one transaction, or in none if they change nothing.
func (c *Control) RecordUpdates(ctx context.Context, updates []AgentUpdate) ([]Admission, error) {
	batch, err := state.Read(ctx, c.db, func(tx *state.Tx) (updateBatch, error) { return compareUpdates(tx, updates) })
	if err != nil || len(batch.changed) == 0 {
		return batch.results, err
	}
	return state.Write(ctx, c.db, func(tx *state.Tx) ([]Admission, error) {
		batch, err := compareUpdates(tx, updates)
		if err != nil {
			return nil, err
		}
		return batch.results, putAgents(tx, slices.Collect(maps.Values(batch.changed)), batch.reports)
	})
}

// updateBatch is what some updates would change. Its maps are by agent.
type updateBatch struct {
	results []Admission
	changed map[string]access.Agent
	reports map[string]*AgentReport
}

func compareUpdates(tx *state.Tx, updates []AgentUpdate) (updateBatch, error) {
	ids := make([]string, len(updates))
	for i, update := range updates {
		ids[i] = update.Agent
	}
	agents, err := tx.Agents(ids)
	batch := updateBatch{make([]Admission, len(updates)), map[string]access.Agent{}, map[string]*AgentReport{}}
	for i, update := range updates {
		was, known := agents[update.Agent]
		switch {
		case !known:
			batch.results[i].Refusal = api.ErrRemoved
			continue
		case isCopy(was, update.From):
			batch.results[i].Refusal = copyRefusal(was)
			continue
		}
		batch.results[i].Machine = was.Machine
		if now := update.applyTo(was); !reflect.DeepEqual(now, was) {
			agents[now.ID], batch.changed[now.ID] = now, now
			if now.Report != was.Report {
				batch.reports[now.ID] = update.Report
			}
		}
	}
	return batch, err
}

// putAgents stores agents, and brings their machines into line with them and
// with their new reports, which are by agent. It writes only the machines that change.
func putAgents(tx *state.Tx, agents []access.Agent, reports map[string]*AgentReport) error {
	names := make([]string, len(agents))
	byMachine := make(map[string]access.Agent, len(agents))
	for i, agent := range agents {
		names[i], byMachine[agent.Machine] = agent.Machine, agent
	}
	_, err := machines.EditRecords(tx, names, func(name string, r inventory.Record) inventory.Record {
		agent := byMachine[name]
		report, _ := r.Report(inventory.AgentSource)
		report.Source = inventory.AgentSource
		if fresh := reports[agent.ID]; fresh != nil {
			report = fresh.withTerms(agent.Terms)
		}
		report.Outage = ""
		if agent.Stale {
			report.Outage = inventory.AgentSilent
		}
		return r.WithReport(name, report)
	})
	if err != nil {
		return err
	}
	return tx.PutAgents(agents)
}

// Leave locks an agent out, and forgets what it reported. A machine that nothing
// else reports is removed or, if a model holds it, left unavailable.
func (c *Control) Leave(ctx context.Context, id string, from Process) error {
	return c.db.Update(ctx, func(tx *state.Tx) error {
		agents, err := tx.Agents([]string{id})
		if err != nil || len(agents) == 0 {
			return err
		}
		// A copy that leaves only gives up the key.
		if isCopy(agents[id], from) {
			return nil
		}
		name := agents[id].Machine
		records, err := tx.Records([]string{name})
		if err != nil {
			return err
		}
		holders, err := tx.HoldersOf([]string{name})
		if err != nil {
			return err
		}
		if _, alone := records[name].WithoutReport(inventory.AgentSource).Report(inventory.AgentSource); alone && holders[name] == "" {
			return tx.DeleteMachines([]string{name})
		}
		return tx.LeaveWithoutAgents([]string{name})
	})
}
