package control

import (
	"context"
	"fmt"
	"slices"

	"github.com/berth-project/berth/agent/api"
	"github.com/berth-project/berth/provider/control/access"
	"github.com/berth-project/berth/provider/internal/state"
)

// An exact clone of a host has its key, its firmware's UUID and its MAC addresses. Two things give it away.
// It is seen to run alongside the original. Or it has taken the place of a boot that then comes back, as no boot does after a real reboot.

// maxRemembered bounds each of an agent's lists of boots and runs.
const maxRemembered = 8

// Process is one holder of an agent's key.
type Process struct {
	Run  string
	Host api.Host
}

// isCopy reports whether a process is to be refused. One that is known only by its run may be the original's
// own, started before the last had ended. So that one gets in once the agent is stale.
func isCopy(agent access.Agent, p Process) bool {
	return slices.Contains(agent.CopyBoots, p.Host.Boot) || !agent.Stale && slices.Contains(agent.CopyRuns, p.Run)
}

func copyRefusal(agent access.Agent) *api.Refusal {
	return &api.Refusal{Code: api.Denied, Message: fmt.Sprintf("another agent is connected as this machine, or has been while this one ran: "+
		"if this host is a copy of %s, run 'berth-agent leave --local', and join again; "+
		"if it is the original, join with a token from berth token --machine %[1]s", agent.Machine)}
}

// IsOriginal reports whether a process runs under a boot that the agent had before its present one, which must then be a copy.
func (c *Control) IsOriginal(ctx context.Context, id string, p Process) (bool, error) {
	return state.Read(ctx, c.db, func(tx *state.Tx) (bool, error) {
		agents, err := tx.Agents([]string{id})
		return slices.Contains(agents[id].FormerBoots, p.Host.Boot), err
	})
}

// heardFrom returns the agent as it is once a process that is no known copy has spoken for it.
func heardFrom(agent access.Agent, p Process) access.Agent {
	agent.CopyRuns = without(agent.CopyRuns, p.Run)
	switch {
	case p.Host == api.Host{}:
		return agent
	case slices.Contains(agent.FormerBoots, p.Host.Boot):
		return withOriginal(agent, p.Host)
	case p.Host.Boot != agent.Host.Boot:
		agent.FormerBoots = remember(agent.FormerBoots, agent.Host.Boot)
	}
	agent.Host = p.Host
	return agent
}

// withOriginal gives the agent back to a host, and makes a copy of the one that had it.
func withOriginal(agent access.Agent, host api.Host) access.Agent {
	agent.CopyBoots = remember(without(agent.CopyBoots, host.Boot), agent.Host.Boot)
	agent.FormerBoots = without(agent.FormerBoots, host.Boot)
	agent.CopyRuns = nil
	agent.Host = host
	return agent
}

// withCopies records processes that have run alongside the agent's own.
func withCopies(agent access.Agent, copies []Process) access.Agent {
	for _, p := range copies {
		switch boot := p.Host.Boot; {
		case slices.Contains(agent.FormerBoots, boot):
			// It is the original, and will take its place when it next tries.
		case boot != "" && agent.Host.Boot != "" && boot != agent.Host.Boot:
			agent.CopyBoots = remember(agent.CopyBoots, boot)
		default:
			agent.CopyRuns = remember(agent.CopyRuns, p.Run)
		}
	}
	return agent
}

// remember returns a copy of a list that ends with an id, unless that is unknown or there already.
func remember(ids []string, id string) []string {
	if id == "" || slices.Contains(ids, id) {
		return ids
	}
	return append(slices.Clone(ids[max(0, len(ids)+1-maxRemembered):]), id)
}

func without(ids []string, id string) []string {
	if !slices.Contains(ids, id) {
		return ids
	}
	return slices.DeleteFunc(slices.Clone(ids), func(other string) bool { return other == id })
}
