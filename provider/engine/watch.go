package engine

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"time"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/access"
	"github.com/berth-project/berth/provider/store"
)

// tidyRounds is how many rounds pass between clear-outs of old tokens.
const tidyRounds = 1000

// Watch is one server's part in telling which agents are silent.
//
// It counts silence in its own rounds, and reads no clock. So time in which the
// server was down, paused or cut off from the state counts against nobody.
// Staleness is written into the machine, where every reader of the state sees it.
type Watch struct {
	engine   *Engine
	id       string
	own      store.Server
	patience int      // the rounds of silence that make an agent stale
	present  []string // as last stored

	silentAgents  map[string]int
	silentServers map[string]int
	beats         map[string]int64
}

// NewWatch returns a watch, which announces the server and its addresses in its first round.
func (e *Engine) NewWatch(addresses []string, patience int) *Watch {
	return &Watch{engine: e, id: rand.Text(), own: store.Server{Addresses: addresses, Started: time.Now().UTC()}, patience: patience}
}

// Census is what a round found.
type Census struct {
	Agents, Stale int
	// Silenced are the machines that have just become stale.
	Silenced []string
	// Addresses are those of all the servers.
	Addresses []string
}

// Round tells the other servers which agents are connected here, and marks as
// stale those that no server has heard for too long. heard holds each connected
// agent, with whether it has spoken since the last round.
func (w *Watch) Round(ctx context.Context, heard map[string]bool) (census Census, err error) {
	next := *w
	next.own.Beat++
	next.present = slices.Sorted(maps.Keys(heard))
	err = w.engine.update(ctx, func(s *session) error {
		servers, err := store.Servers.All(s.tx)
		if err != nil {
			return err
		}
		if _, listed := servers[w.id]; !listed || !slices.Equal(next.present, w.present) {
			if err := store.Presence.Put(s.tx, w.id, next.present); err != nil {
				return err
			}
		}
		if err := store.Servers.Put(s.tx, w.id, next.own); err != nil {
			return err
		}
		delete(servers, w.id)
		elsewhere, err := next.askOthers(s, servers)
		if err != nil {
			return err
		}
		servers[w.id] = next.own
		census.Addresses = advertised(servers)
		if next.own.Beat%tidyRounds == 1 {
			if err := s.dropOldTokens(); err != nil {
				return err
			}
		}
		return next.judge(s, heard, elsewhere, &census)
	})
	if err == nil {
		*w = next
	}
	return census, err
}

// askOthers returns the agents of the servers that have shown life since the last round, and forgets dead servers.
func (w *Watch) askOthers(s *session, servers map[string]store.Server) (map[string]bool, error) {
	agents, beats, silent := map[string]bool{}, map[string]int64{}, map[string]int{}
	var dead []string
	for id, server := range servers {
		if beats[id] = server.Beat; server.Beat == w.beats[id] {
			if silent[id] = w.silentServers[id] + 1; silent[id] >= w.patience {
				dead = append(dead, id)
				delete(servers, id)
			}
			continue
		}
		present, _, err := store.Presence.Get(s.tx, id)
		if err != nil {
			return nil, err
		}
		for _, agent := range present {
			agents[agent] = true
		}
	}
	w.beats, w.silentServers = beats, silent
	if err := store.Presence.Delete(s.tx, dead...); err != nil {
		return nil, err
	}
	return agents, store.Servers.Delete(s.tx, dead...)
}

func (w *Watch) judge(s *session, heard, elsewhere map[string]bool, census *Census) error {
	roll, err := s.tx.Roll()
	if err != nil {
		return err
	}
	silent := map[string]int{}
	var turned []string
	for _, agent := range roll {
		switch {
		case agent.Stale && heard[agent.ID]:
			turned = append(turned, agent.ID)
		case agent.Stale:
			census.Stale++
		case heard[agent.ID] || elsewhere[agent.ID]:
		case w.silentAgents[agent.ID] < w.patience:
			silent[agent.ID] = w.silentAgents[agent.ID] + 1
		default:
			turned, census.Silenced = append(turned, agent.ID), append(census.Silenced, agent.Machine)
			census.Stale++
		}
	}
	w.silentAgents, census.Agents = silent, len(roll)
	stored, err := s.tx.Agents(turned)
	if err != nil {
		return err
	}
	agents := make([]access.Agent, 0, len(stored))
	for _, agent := range stored {
		agent.Stale = !agent.Stale
		agents = append(agents, agent)
	}
	return s.putAgents(agents, nil)
}

// Stop records a clean end. The server's addresses stay, for tokens that are made while none runs.
func (w *Watch) Stop(ctx context.Context) error {
	w.own.Stopped = true
	return w.engine.update(ctx, func(s *session) error { return store.Servers.Put(s.tx, w.id, w.own) })
}

// advertised lists the addresses of the running servers, newest first, or else of the last to have run.
func advertised(servers map[string]store.Server) []string {
	newest := newestFirst(servers)
	var addresses []string
	for _, server := range newest {
		for _, address := range server.Addresses {
			if !server.Stopped && !slices.Contains(addresses, address) {
				addresses = append(addresses, address)
			}
		}
	}
	if addresses == nil && len(newest) > 0 {
		return newest[0].Addresses
	}
	return addresses
}

// Offer has the server announce the checksum of the agent that it serves for each architecture.
func (w *Watch) Offer(agents map[inventory.Arch]string) { w.own.Agents = agents }

func newestFirst(servers map[string]store.Server) []store.Server {
	return slices.SortedFunc(maps.Values(servers), func(a, b store.Server) int { return b.Started.Compare(a.Started) })
}
