package control

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"time"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/control/access"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/store"
)

// tokenCleanupRounds is how many rounds pass between clear-outs of old tokens.
const tokenCleanupRounds = 1000

// LivenessTracker is one server's part in telling which agents are silent.
//
// It counts silence in its own rounds, and reads no clock. So time in which the
// server was down, paused or cut off from the state counts against nobody.
// Staleness is written into the machine, where every reader of the state sees it.
type LivenessTracker struct {
	db          *state.DB
	id          string
	server      store.Server
	staleRounds int // the rounds of silence that make an agent stale, or a server dead
	staleAfter  time.Duration
	connected   []string // this server's agents, as last stored

	silentAgents  map[string]int // rounds, by agent
	silentServers map[string]int
	beats         map[string]int64 // of the other servers, as last read
}

// ServerInfo is what a server tells the others, and every reader of the state, of itself.
type ServerInfo struct {
	Addresses []string
	// Agents holds the checksum of each agent that it serves.
	Agents map[inventory.Arch]string
	// CanRefresh offers it as the one server that refreshes the sources.
	CanRefresh bool
	// StaleAfter is how long StaleRounds of its rounds take.
	StaleAfter  time.Duration
	StaleRounds int
}

// NewLivenessTracker returns a tracker. Its first round announces the server.
func (c *Control) NewLivenessTracker(info ServerInfo) *LivenessTracker {
	server := store.Server{Addresses: info.Addresses, Started: time.Now().UTC(), Agents: info.Agents, CanRefresh: info.CanRefresh}
	return &LivenessTracker{db: c.db, id: rand.Text(), server: server, staleRounds: info.StaleRounds, staleAfter: info.StaleAfter}
}

// Liveness is what a round found.
type Liveness struct {
	Agents, Stale int
	// NewlyStale names the machines that have just become stale.
	NewlyStale []string
	// Addresses are those of all the servers.
	Addresses []string
	// RefreshesSources is set for the one server that is to refresh the sources.
	RefreshesSources bool
}

// Round tells the other servers which agents are connected here, and marks as
// stale those that no server has heard for too long. heard holds each connected
// agent, with whether it has spoken since the last round.
func (t *LivenessTracker) Round(ctx context.Context, heard map[string]bool) (Liveness, error) {
	// A round that is not committed must not count, so it works on a copy.
	next := *t
	liveness, err := state.Write(ctx, t.db, func(tx *state.Tx) (Liveness, error) { return next.round(tx, heard) })
	if err == nil {
		*t = next
	}
	return liveness, err
}

func (t *LivenessTracker) round(tx *state.Tx, heard map[string]bool) (Liveness, error) {
	servers, err := store.Servers.All(tx.Tx)
	if err != nil {
		return Liveness{}, err
	}
	_, listed := servers[t.id]
	if err := t.announce(tx, slices.Sorted(maps.Keys(heard)), listed); err != nil {
		return Liveness{}, err
	}
	delete(servers, t.id)
	elsewhere, err := t.readOthers(tx, servers)
	if err != nil {
		return Liveness{}, err
	}
	servers[t.id] = t.server
	if t.server.Beat%tokenCleanupRounds == 1 {
		if err := dropOldTokens(tx); err != nil {
			return Liveness{}, err
		}
	}
	liveness, err := t.markStale(tx, heard, elsewhere)
	liveness.Addresses = advertised(servers)
	liveness.RefreshesSources = refreshingServer(servers) == t.id
	return liveness, err
}

// announce stores this server's heartbeat and, unless the state has them, its connected agents.
func (t *LivenessTracker) announce(tx *state.Tx, connected []string, listed bool) error {
	if !listed || !slices.Equal(connected, t.connected) {
		if err := store.Connections.Put(tx.Tx, t.id, connected); err != nil {
			return err
		}
	}
	t.connected = connected
	t.server.Beat++
	t.server.Seen = time.Now().UTC()
	t.server.Expires = t.server.Seen.Add(t.staleAfter)
	return store.Servers.Put(tx.Tx, t.id, t.server)
}

// readOthers returns the agents of the servers that have shown life since the last round. It forgets dead servers, in the map too.
func (t *LivenessTracker) readOthers(tx *state.Tx, servers map[string]store.Server) (map[string]bool, error) {
	agents, beats, silent := map[string]bool{}, map[string]int64{}, map[string]int{}
	var dead []string
	for id, server := range servers {
		beats[id] = server.Beat
		if server.Beat == t.beats[id] {
			silent[id] = t.silentServers[id] + 1
			if silent[id] >= t.staleRounds {
				dead = append(dead, id)
				delete(servers, id)
			}
			continue
		}
		connected, _, err := store.Connections.Get(tx.Tx, id)
		if err != nil {
			return nil, err
		}
		for _, agent := range connected {
			agents[agent] = true
		}
	}
	t.beats, t.silentServers = beats, silent
	if err := store.Connections.Delete(tx.Tx, dead...); err != nil {
		return nil, err
	}
	return agents, store.Servers.Delete(tx.Tx, dead...)
}

// markStale marks the agents that have been silent for too long, and unmarks those that are back.
func (t *LivenessTracker) markStale(tx *state.Tx, heard, elsewhere map[string]bool) (Liveness, error) {
	all, err := tx.AgentLiveness()
	if err != nil {
		return Liveness{}, err
	}
	liveness, silent := Liveness{Agents: len(all)}, map[string]int{}
	var changed []string
	for _, agent := range all {
		switch {
		case agent.Stale && heard[agent.ID]:
			changed = append(changed, agent.ID)
		case agent.Stale:
			liveness.Stale++
		case heard[agent.ID] || elsewhere[agent.ID]:
		case t.silentAgents[agent.ID] < t.staleRounds:
			silent[agent.ID] = t.silentAgents[agent.ID] + 1
		default:
			changed = append(changed, agent.ID)
			liveness.NewlyStale = append(liveness.NewlyStale, agent.Machine)
			liveness.Stale++
		}
	}
	t.silentAgents = silent
	stored, err := tx.Agents(changed)
	if err != nil {
		return Liveness{}, err
	}
	agents := make([]access.Agent, 0, len(stored))
	for _, agent := range stored {
		agent.Stale = !agent.Stale
		agents = append(agents, agent)
	}
	return liveness, putAgents(tx, agents, nil)
}

// Stop records a clean end. The server's addresses stay, for tokens that are made while none runs.
func (t *LivenessTracker) Stop(ctx context.Context) error {
	t.server.Stopped = true
	return t.db.Update(ctx, func(tx *state.Tx) error { return store.Servers.Put(tx.Tx, t.id, t.server) })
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

// refreshingServer is the id of the oldest running server that can refresh, so that one that starts does not repeat its reads.
func refreshingServer(servers map[string]store.Server) (oldest string) {
	for _, id := range slices.Sorted(maps.Keys(servers)) {
		server := servers[id]
		if server.CanRefresh && !server.Stopped && (oldest == "" || server.Started.Before(servers[oldest].Started)) {
			oldest = id
		}
	}
	return oldest
}

func newestFirst(servers map[string]store.Server) []store.Server {
	return slices.SortedFunc(maps.Values(servers), func(a, b store.Server) int { return b.Started.Compare(a.Started) })
}
