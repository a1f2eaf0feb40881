package models

import (
	"maps"
	"slices"
	"time"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/health"
	"github.com/berth-project/berth/provider/internal/sources"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/layout/former"
	"github.com/berth-project/berth/provider/store"
)

// evidence says who reports on a model's hosts, and when each was last heard.
func evidence(tx *state.Tx, snap state.Snapshot, model *provider.Model) ([]provider.Evidence, error) {
	agents, err := tx.AgentsOf(former.Machines(model.Hosts))
	if err != nil {
		return nil, err
	}
	hosts, hidden := map[string]int{}, map[string]int{}
	for i, m := range snap.Fleet.MachinesOf(model) {
		h := &model.Hosts[i]
		_, hasAgent := agents[h.Machine]
		if hasAgent {
			hosts[inventory.AgentSource]++
		}
		if h.State == provider.Confirmed {
			hosts[inventory.JujuSource]++
		}
		if m != nil && health.Hidden(h, m) {
			hidden[h.Source]++
		}
		if inventory.Controls(h.Source) {
			hosts[h.Source]++
		} else if !hasAgent && h.State != provider.Confirmed {
			hosts[inventory.ManualSource]++
		}
	}
	if model.Deployment.Name != "" {
		hosts[inventory.JujuSource] += 0 // a model on Kubernetes has none
	}
	var list []provider.Evidence
	for _, name := range slices.Sorted(maps.Keys(hosts)) {
		e := provider.Evidence{Source: name, Hosts: hosts[name], Hidden: hidden[name]}
		switch config, stored := sources.Find(snap.Sources, name); {
		case stored:
			e.Read, e.Failure = config.Refreshed, config.Failure
		case name == inventory.JujuSource:
			e.Read = snap.Import.Time
		case name == inventory.AgentSource:
			if e.Read, e.Failure, err = agentsHeard(tx); err != nil {
				return nil, err
			}
		}
		list = append(list, e)
	}
	return list, nil
}

// agentsHeard says when a server last looked for silent agents.
func agentsHeard(tx *state.Tx) (last provider.Time, failure string, err error) {
	servers, err := store.Servers.All(tx.Tx)
	failure = "no server is running, so a silent agent goes unnoticed"
	for _, server := range servers {
		if !server.Seen.IsZero() {
			last = max(last, provider.Time(server.Seen.Unix()))
		}
		// A server that was killed never records its stop.
		if !server.Stopped && time.Now().Before(server.Expires) {
			failure = ""
		}
	}
	return last, failure, err
}
