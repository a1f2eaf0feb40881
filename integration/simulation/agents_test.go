//go:build integration && unix

package simulation

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/berth-project/berth/agent"
	"github.com/berth-project/berth/agent/agenttest"
	"github.com/berth-project/berth/agent/api"
	"github.com/berth-project/berth/agent/probe"
	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/access"
)

// host is a real agent that has joined, on made-up hardware.
type host struct {
	*agent.Agent
	root string
	gib  int
	stop func() // nil while it is silent
	// deployment is the one of MAAS's that it was installed on.
	deployment int
}

func (h *host) run() {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { h.Run(ctx) })
	h.stop = func() {
		cancel()
		running.Wait()
	}
}

func (h *host) silence() {
	if h.stop != nil {
		h.stop()
		h.stop = nil
	}
}

// driftAgent has one machine's agent join, fall silent, come back or find other hardware.
func (w *world) driftAgent() {
	name := fmt.Sprint("lpar", w.rand.IntN(manualMachines))
	if node := pick(w, w.nodes); w.seen.holdings[node].berths && w.seen.holdings[node].running {
		name = node
	}
	switch h := w.agents[name]; {
	case h == nil:
		w.join(name)
	case h.stop == nil:
		w.happen("agents back", name)
		h.run()
	case w.chance(50):
		w.happen("agents silenced", name)
		h.silence()
	default:
		w.happen("agents changed", name)
		h.gib = 96 - h.gib
		w.must(os.WriteFile(filepath.Join(h.root, "new"), agenttest.MemInfo(h.gib), 0o600))
		w.must(os.Rename(filepath.Join(h.root, "new"), filepath.Join(h.root, agenttest.MemFile)))
	}
}

// join tries a token for any machine first, which must not serve for one that a model holds or a source controls.
func (w *world) join(name string) {
	h := &host{root: w.t.TempDir(), gib: 64}
	w.must(os.CopyFS(h.root, agenttest.Host(name, name)))
	h.Agent = &agent.Agent{Dir: w.t.TempDir(), System: probe.System{Root: os.DirFS(h.root)}, Log: slog.New(slog.DiscardHandler), ProbeInterval: 300 * time.Millisecond}
	try := func(machine string) (string, error) {
		grant, err := w.local.NewToken(w.t.Context(), access.TokenRequest{Machine: machine, Servers: []string{w.servers[0].address, w.servers[1].address}})
		w.must(err)
		token, err := api.ParseToken(string(grant.Text))
		w.must(err)
		return h.Join(w.t.Context(), token, func(*agent.Settings) {})
	}
	known := w.seen.machines[name]
	joined, err := try("")
	if guarded := known.Model != "" || known.Controlled(); guarded && err == nil {
		w.broken(touched, "a token for any machine made a host the agent of %s, which is %s of model %q", joined, name, known.Model)
	} else if err != nil { // this computer's own address may also be one of the fake's
		joined, err = try(name)
	}
	w.must(err)
	w.happen("agents joined", joined)
	if strings.HasPrefix(name, "node") {
		h.deployment = w.maas.Machine("id-" + name).Deployments
	}
	w.agents[name] = h
	h.run()
}

// buryAgents ends those whose systems MAAS has wiped.
func (w *world) buryAgents(now *sight) {
	for _, name := range w.nodes {
		if h, at := w.agents[name], now.holdings[name]; h != nil && (!at.berths || !at.running || w.maas.Machine("id-"+name).Deployments != h.deployment) {
			h.silence()
			delete(w.agents, name)
		}
	}
}

// awaitAgents waits until the inventory has each agent's last word, and knows which are silent.
func (w *world) awaitAgents() {
	for name, h := range w.agents {
		rig.Eventually(w.t, "the inventory agrees with the agent of "+name, func() bool {
			m := w.look().machines[name]
			return m.Stale() == (h.stop == nil) && (m.Stale() || m.MemUsableKiB == uint64(inventory.Size(h.gib)*inventory.GiB)<<10)
		})
	}
}
