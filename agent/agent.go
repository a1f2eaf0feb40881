// Package agent joins a machine to a server, reports the machine to it, and carries out its assignments.
package agent

import (
	"context"
	"log/slog"
	"time"

	"github.com/berth-project/berth/agent/lxd"
	"github.com/berth-project/berth/agent/probe"
	"github.com/berth-project/berth/inventory"
)

// DefaultDir is where an agent keeps its identity unless told otherwise.
const DefaultDir = "/var/lib/berth-agent"

// Agent is the agent of one machine.
type Agent struct {
	Dir    string
	System probe.System
	// LXD finds the machine's LXD. Without it, the agent knows of none.
	LXD lxd.Finder
	// Log and ProbeInterval are for Run.
	Log           *slog.Logger
	ProbeInterval time.Duration

	lxd lxd.Reporter
}

// probe reads the machine's hardware, and applies the operator's settings.
func (a *Agent) probe(settings Settings) inventory.Machine {
	system := a.System
	system.Name = settings.Name
	system.Zone = settings.Zone
	m := system.Probe()
	m.Tags = settings.Tags
	return m
}

// report is what a server is sent: the probe's result, and the machine's LXD.
func (a *Agent) report(ctx context.Context, settings Settings) inventory.Machine {
	m := a.probe(settings)
	a.lxd.Describe(ctx, a.LXD, &m, settings.Zone != "")
	return m
}
