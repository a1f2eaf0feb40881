// Package lxd is the agent's side of its machine's LXD: it reports on the daemon, and keeps it in the desired
// state.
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

// Finder returns the path of the machine's LXD socket, or "". It is called for each connection, since LXD may be
// installed later, as Juju does for a host's first container. A nil Finder finds none.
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

// Describe fills in a machine's LXD and, unless keepZone is set, uses its failure domain as the zone. While LXD
// does not answer, its last description is reused, so that upgrading LXD does not move the machine out of its
// zone.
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
	m.LXD = r.last
	if m.LXD != nil && m.LXD.FailureDomain != "" && !keepZone {
		m.Zone = m.LXD.FailureDomain
	}
}
