package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"

	"github.com/canonical/lxd/shared"
	"github.com/canonical/lxd/shared/api"

	"github.com/berth-project/berth/profiles/lxdstate"
)

// defaultShutdownSeconds is LXD's own boot.host_shutdown_timeout.
const defaultShutdownSeconds = 30

// Migrate has LXD move an instance to its spec's member, unless that is empty. With restart it then starts the instance,
// wherever it is. The status is nil if the instance could not be read afterwards.
func (d *Daemon) Migrate(ctx context.Context, want *lxdstate.InstanceSpec, restart bool) (*lxdstate.InstanceStatus, error) {
	observe := func() (*lxdstate.InstanceStatus, error) {
		statuses, err := d.Observe(ctx, []lxdstate.InstanceSpec{*want})
		switch {
		case err != nil:
			return nil, err
		case statuses[0].MemberDown:
			return nil, errors.New(statuses[0].Error)
		}
		return &statuses[0], nil
	}
	s, err := observe()
	switch {
	case err != nil:
		return nil, err
	case s.Phase == lxdstate.Absent:
		return s, fmt.Errorf("LXD has no instance called %s in project %s; if a daemon died during the move, look for one called lxd-move-of-*", want.Name, d.Project)
	case s.Error != "":
		return s, errors.New(s.Error)
	}
	var failure error
	if want.Member != "" && s.Member != want.Member {
		if err := d.move(ctx, want); err != nil {
			failure = fmt.Errorf("cannot move instance %s to %s: %w", want.Name, want.Member, err)
		}
		if s, err = observe(); err != nil {
			return nil, cmp.Or(failure, err)
		}
		if s.Member == want.Member && s.Phase != lxdstate.Foreign {
			failure = nil // only the answer was lost
		}
	}
	if !restart || s.Phase != lxdstate.Stopped && s.Phase != lxdstate.Unstarted {
		return s, failure
	}
	failure = errors.Join(failure, d.start(ctx, want))
	s, err = observe()
	return s, cmp.Or(failure, err)
}

// move stops the instance itself, since recent releases of LXD would do so by force. It checks before and after that the
// instance is the owner's.
func (d *Daemon) move(ctx context.Context, want *lxdstate.InstanceSpec) error {
	instance, _, err := d.reread(ctx, want)
	if err != nil {
		return err
	}
	if err := checkMovable(instance); err != nil {
		return err
	}
	if instance.StatusCode != api.Stopped {
		if err := d.shutDown(ctx, want, instance); err != nil {
			return err
		}
		if _, _, err := d.reread(ctx, want); err != nil {
			return err
		}
	}
	return d.write(ctx, http.MethodPost, d.url("instances", want.Name).Target(want.Member), api.InstancePost{Name: want.Name, Migration: true}, "")
}

// checkMovable refuses, before anything is stopped, what a move would damage or LXD would give up on halfway.
func checkMovable(instance *api.Instance) error {
	evacuate := instance.ExpandedConfig["cluster.evacuate"]
	switch {
	case instance.Ephemeral:
		return errors.New("it is ephemeral, so LXD would delete it when it stops")
	case instance.StatusCode == api.Frozen:
		return errors.New("it is frozen: start or stop it first")
	case evacuate == "stop":
		return errors.New("its cluster.evacuate is stop")
	case shared.IsTrue(instance.ExpandedConfig["security.protection.delete"]):
		return errors.New("it has security.protection.delete, and LXD 5.0 would leave a copy on each member")
	}
	for _, name := range slices.Sorted(maps.Keys(instance.Devices)) {
		if device := instance.Devices[name]; device["type"] == "disk" && device["source"] != "" && device["pool"] == "" && cmp.Or(evacuate, "auto") == "auto" {
			return fmt.Errorf("its disk %s is %s of its member, which would stay behind; cluster.evacuate=migrate moves it all the same", name, device["source"])
		}
	}
	return nil
}

// shutDown stops an instance as an evacuation does: cleanly and, if that takes too long, by force.
func (d *Daemon) shutDown(ctx context.Context, want *lxdstate.InstanceSpec, instance *api.Instance) error {
	seconds, err := strconv.Atoi(instance.ExpandedConfig["boot.host_shutdown_timeout"])
	if err != nil {
		seconds = defaultShutdownSeconds
	}
	if d.setState(ctx, want.Name, api.InstanceStatePut{Action: "stop", Timeout: seconds}) == nil {
		return nil
	}
	// The request may have failed while the shutdown goes on.
	if _, err := d.snapshotWhenIdle(ctx, []string{want.Name}); err != nil {
		return err
	}
	if instance, _, err = d.reread(ctx, want); err != nil || instance.StatusCode == api.Stopped {
		return err
	}
	return d.setState(ctx, want.Name, api.InstanceStatePut{Action: "stop", Force: true, Timeout: -1})
}
