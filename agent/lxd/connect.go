package lxd

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/berth-project/berth/agent/probe"
	"github.com/berth-project/berth/profiles/daemon"
)

// Connect reaches a project of the machine's LXD, or the default one.
func Connect(ctx context.Context, socket, project string) (*daemon.Daemon, error) {
	d, err := daemon.Connect(ctx, daemon.Endpoint{URL: daemon.UnixScheme + socket, Project: project})
	return d, withPlugHint(err, probe.OwnSnap())
}

// withPlugHint adds, when a snap is denied access, the command that connects its lxd plug.
func withPlugHint(err error, snap string) error {
	if snap == "" || !errors.Is(err, os.ErrPermission) {
		return err
	}
	return fmt.Errorf("%w (try: snap connect %s:lxd lxd:lxd)", err, snap)
}
