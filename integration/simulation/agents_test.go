//go:build integration && unix

package simulation

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/berth-project/berth/agent"
	"github.com/berth-project/berth/agent/agenttest"
	"github.com/berth-project/berth/agent/api"
	"github.com/berth-project/berth/agent/probe"
	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/control/access"
)

// runningAgent is a real agent that has joined, on made-up hardware.
type runningAgent struct {
	*agent.Agent
	root string
	gib  int
	stop func() // nil while it is silent
	// missed is set once it has been silent for so long that berth must know.
	missed bool
	// serial is that of the tenancy under which it was installed.
	serial int
}

func (a *runningAgent) silent() bool { return a.stop == nil }

// heard reports whether a machine's agent counts. Where MAAS names no system on a machine, berth takes a silent agent to have gone with it.
func heard(machine string, f fact) bool {
	return sourceOf(machine) != maasSource || f.running && f.imageNamed && !f.hidden
}

func (a *runningAgent) run() {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { a.Run(ctx) })
	a.stop = func() {
		cancel()
		running.Wait()
	}
}

func (a *runningAgent) silence() {
	if a.stop != nil {
		a.stop()
		a.stop = nil
	}
}

// changeAgent has one machine's agent join, fall silent, come back or find other hardware.
func (w *world) changeAgent() {
	name := fmt.Sprint("lpar", w.rand.IntN(manualMachines))
	node := fmt.Sprint("node", w.rand.IntN(w.enlisted))
	if f := w.last.facts[node]; f.berths() && heard(node, f) {
		name = node
	}
	switch a := w.agents[name]; {
	case a == nil:
		w.join(name)
	case a.silent():
		w.record("agents back", name)
		a.missed = false
		a.run()
		rig.Eventually(w.t, "the agent of "+name+" is heard again", func() bool {
			m := w.snapshot().machines[name]
			return !m.Stale()
		})
	case w.chance(50):
		w.record("agents silenced", name)
		a.silence()
	default:
		w.record("agents changed", name)
		a.gib = 96 - a.gib
		w.must(os.WriteFile(filepath.Join(a.root, "new"), agenttest.MemInfo(a.gib), 0o600))
		w.must(os.Rename(filepath.Join(a.root, "new"), filepath.Join(a.root, agenttest.MemFile)))
	}
}

// join tries a token for any machine first, which must not serve for one that a model holds or a source controls.
func (w *world) join(name string) {
	a := &runningAgent{root: w.t.TempDir(), gib: 64}
	w.must(os.CopyFS(a.root, agenttest.Host(name, name)))
	a.Agent = &agent.Agent{Dir: w.t.TempDir(), System: probe.System{Root: os.DirFS(a.root)}, Log: slog.New(slog.DiscardHandler), ProbeInterval: 300 * time.Millisecond}
	try := func(machine string) (string, error) {
		grant, err := w.local.Control().NewToken(w.t.Context(), access.TokenRequest{Machine: machine, Servers: []string{w.servers[0].address, w.servers[1].address}})
		w.must(err)
		token, err := api.ParseToken(string(grant.Text))
		w.must(err)
		return a.Join(w.t.Context(), token, func(*agent.Settings) {})
	}
	known := w.last.machines[name]
	joined, err := try("")
	if guarded := known.Model != "" || known.Controlled(); guarded && err == nil {
		w.violated(touched, "a token for any machine made a host the agent of %s, which is %s of model %q", joined, name, known.Model)
	} else if err != nil { // this computer's own address may also be one of the fake's
		joined, err = try(name)
	}
	w.must(err)
	w.record("agents joined", joined)
	w.gate.Lock()
	defer w.gate.Unlock()
	a.serial = w.tenancies[name].serial
	w.agents[name] = a
	a.run()
}

// removeWipedAgents ends those whose systems MAAS has wiped.
func (w *world) removeWipedAgents(facts map[string]fact) {
	w.gate.Lock()
	defer w.gate.Unlock()
	for name, a := range w.agents {
		if facts[name].serial != a.serial {
			a.silence()
			delete(w.agents, name)
		}
	}
}

// agentsAgree reports whether the inventory has each agent's last report, and knows which are silent.
func (w *world) agentsAgree(s *snapshot) bool {
	for name, a := range w.agents {
		m := s.machines[name]
		current := m.MemUsableKiB == uint64(inventory.Size(a.gib)*inventory.GiB)<<10
		if heard(name, s.facts[name]) && (m.Stale() != a.silent() || m.MemUsableKiB == 0 || !a.silent() && !current) {
			return false
		}
	}
	return true
}
