// Package lxd is the agent's side of its machine's LXD: it tells of it, and keeps it as ordered.
package lxd

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/profiles/daemon"
)

// reportTimeout keeps a daemon that hangs from holding up the agent's heartbeats.
const reportTimeout = 3 * time.Second

var errMissing = errors.New("this machine has no LXD")

// Finder returns the path of the machine's LXD socket, or "". It is asked each time, since
// LXD may be installed later, as Juju does with a host's first container. Nil finds none.
type Finder func() string

func (find Finder) connect(ctx context.Context) (*daemon.Daemon, error) {
	if find == nil || find() == "" {
		return nil, errMissing
	}
	return Connect(ctx, find(), "")
}

// Reporter adds the machine's LXD to its reports.
type Reporter struct {
	last *inventory.LXD
}

// Describe fills in a machine's LXD and, unless keepZone is set, takes its failure domain as the zone.
// While LXD does not answer, what it last said stands, so that an upgrade moves no machine out of its zone.
func (r *Reporter) Describe(ctx context.Context, find Finder, m *inventory.Machine, keepZone bool) {
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	d, err := find.connect(ctx)
	var now *inventory.LXD
	if err == nil {
		now, err = d.Describe(ctx)
	}
	if err == nil || errors.Is(err, errMissing) {
		r.last = now
	} else {
		m.Warnings = append(m.Warnings, fmt.Sprintf("%.500v", err))
	}
	if m.LXD = r.last; m.LXD != nil && m.LXD.FailureDomain != "" && !keepZone {
		m.Zone = m.LXD.FailureDomain
	}
}
