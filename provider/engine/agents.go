package engine

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"maps"
	"reflect"
	"slices"
	"time"

	agentapi "github.com/berth-project/berth/agent/api"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/access"
	"github.com/berth-project/berth/provider/placement"
	"github.com/berth-project/berth/provider/store"
	"github.com/berth-project/berth/trust"
)

// Why a machine with an agent is unavailable.
const (
	staleReason = inventory.StalePrefix + "its agent is silent"
	leftReason  = inventory.StalePrefix + "its agent has left"
)

// AgentReport is a report that has been checked, and holds only what an agent may say.
type AgentReport struct {
	machine inventory.Machine
	digest  string
}

// AdmitReport checks what an agent says of its machine.
func AdmitReport(m inventory.Machine) (*AgentReport, error) {
	m = m.SelfReported()
	m.Source = inventory.AgentSource
	admitted, err := admit([]inventory.Machine{m})
	if err != nil {
		return nil, err
	}
	// A machine keeps the name that it joined under, so a new host name is no news.
	m = admitted[0]
	m.Name = ""
	text, err := json.Marshal(m)
	return &AgentReport{admitted[0], trust.Digest(text)[:32]}, err
}

// under gives the report with the terms of the agent's token applied.
func (r *AgentReport) under(terms access.Terms) inventory.Machine {
	m := r.machine
	m.Zone, m.Tags = cmp.Or(terms.Zone, m.Zone), slices.Concat(terms.Tags, m.Tags)
	return m
}

// Word is something heard from an agent. Any word shows that the agent is alive.
type Word struct {
	Agent   string
	Report  *AgentReport
	Outcome *agentapi.Outcome
	// Renewed is when a certificate that it is about to get expires.
	Renewed time.Time
}

// news returns the agent as the word leaves it.
func (w Word) news(agent access.Agent) access.Agent {
	agent.Stale = false
	if w.Report != nil {
		agent.Report = w.Report.digest
	}
	if w.Outcome != nil {
		agent.Outcome = *w.Outcome
	}
	if !w.Renewed.IsZero() {
		agent.Expires = w.Renewed
	}
	return agent
}

// Hear records words in one transaction, or in none if they hold no news. It
// gives the machine of each word's agent, which is empty if the agent is locked out.
func (e *Engine) Hear(ctx context.Context, words []Word) ([]string, error) {
	ids, machines := make([]string, len(words)), make([]string, len(words))
	for i, word := range words {
		ids[i] = word.Agent
	}
	var changed map[string]access.Agent
	var reports map[string]*AgentReport
	compare := func(s *session) error {
		agents, err := s.tx.Agents(ids)
		changed, reports = map[string]access.Agent{}, map[string]*AgentReport{}
		for i, word := range words {
			was, known := agents[word.Agent]
			machines[i] = was.Machine
			if now := word.news(was); known && !reflect.DeepEqual(now, was) {
				agents[now.ID], changed[now.ID] = now, now
				if now.Report != was.Report {
					reports[now.ID] = word.Report
				}
			}
		}
		return err
	}
	if err := e.view(ctx, compare); err != nil || len(changed) == 0 {
		return machines, err
	}
	return machines, e.update(ctx, func(s *session) error {
		if err := compare(s); err != nil {
			return err
		}
		return s.putAgents(slices.Collect(maps.Values(changed)), reports)
	})
}

// putAgents stores agents, and brings their machines into line with them and
// with their new reports, which are by agent. It writes only the machines that change.
func (s *session) putAgents(agents []access.Agent, reports map[string]*AgentReport) error {
	names := make([]string, len(agents))
	for i, agent := range agents {
		names[i] = agent.Machine
	}
	records, err := s.tx.Records(names)
	if err != nil {
		return err
	}
	var written []store.Record
	for _, agent := range agents {
		was := records[agent.Machine]
		m, _ := agentsWord(was)
		if report := reports[agent.ID]; report != nil {
			m = report.under(agent.Terms)
		}
		if m.Unavailable = ""; agent.Stale {
			m.Unavailable = staleReason
		}
		if now := withReport(was, agent.Machine, m); !reflect.DeepEqual(now, was) {
			written = append(written, now)
		}
	}
	if err := s.tx.PutRecords(written); err != nil {
		return err
	}
	return s.tx.PutAgents(agents)
}

// agentsWord parts what a machine's agent has said from what other sources have.
func agentsWord(r store.Record) (own inventory.Machine, others []inventory.Machine) {
	own.Source = inventory.AgentSource
	for _, report := range reportsOf(r) {
		if report.Source == inventory.AgentSource {
			own = report
		} else {
			others = append(others, report)
		}
	}
	return own, others
}

// withStale adds to a status the hosts whose agents are no longer heard.
func withStale(status *provider.Plan, fleet *placement.Fleet) *provider.Plan {
	for i := range status.Hosts {
		h := &status.Hosts[i]
		if m, _ := fleet.Machine(h.Machine); m.Stale() {
			status.Problems = append(status.Problems, provider.Problem{Host: h.ID, Machine: h.Machine, Constraint: provider.Reporting, Has: m.Unavailable})
		}
	}
	return status
}

// Leave locks an agent out, and forgets what it reported. A machine that nothing
// else tells of is removed or, if a model holds it, left unavailable.
func (e *Engine) Leave(ctx context.Context, id string) error {
	return e.update(ctx, func(s *session) error {
		agents, err := s.tx.Agents([]string{id})
		if err != nil || len(agents) == 0 {
			return err
		}
		name := agents[id].Machine
		records, err := s.tx.Records([]string{name})
		if err != nil {
			return err
		}
		holders, err := s.tx.Holders()
		if err != nil {
			return err
		}
		own, others := agentsWord(records[name])
		if len(others) == 0 {
			if holders[name] == "" {
				return s.tx.DeleteMachines([]string{name})
			}
			own.Unavailable = leftReason
			others = append(others, own)
		}
		if err := s.tx.PutRecords([]store.Record{withReports(records[name], others)}); err != nil {
			return err
		}
		return s.tx.DeleteAgents([]string{name})
	})
}

// forgetAgents locks out the agents of machines that their sources have wiped, and drops their reports and orders.
func (s *session) forgetAgents(machines []string) error {
	if len(machines) == 0 {
		return nil
	}
	agents, err := s.tx.AgentsOf(machines)
	if err != nil {
		return err
	}
	machines = slices.Sorted(maps.Keys(agents))
	for _, machine := range machines {
		if err := s.tx.PutFurnishing(machine, store.Furnishing{}); err != nil {
			return err
		}
	}
	if err := s.editRecords(machines, func(_ string, r store.Record) store.Record { return withoutReport(r, inventory.AgentSource) }); err != nil {
		return err
	}
	return s.tx.DeleteAgents(machines)
}
