package daemon

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/canonical/lxd/shared"
	"github.com/canonical/lxd/shared/api"

	"github.com/berth-project/berth/profiles/lxdstate"
)

func (d *Daemon) setState(ctx context.Context, name string, state api.InstanceStatePut) error {
	return d.write(ctx, http.MethodPut, d.url("instances", name, "state"), state, "")
}

// start starts or unfreezes an instance.
func (d *Daemon) start(ctx context.Context, want *lxdstate.InstanceSpec) error {
	instance, _, err := d.reread(ctx, want)
	if err == nil {
		action := "start"
		if instance.StatusCode == api.Frozen {
			action = "unfreeze"
		}
		err = d.setState(ctx, want.Name, api.InstanceStatePut{Action: action, Timeout: -1})
	}
	if err != nil {
		return fmt.Errorf("cannot start instance %s: %w", want.Name, err)
	}
	return nil
}

func (d *Daemon) delete(ctx context.Context, want *lxdstate.InstanceSpec) error {
	err := d.stopForDeletion(ctx, want)
	if err == nil {
		err = d.write(ctx, http.MethodDelete, d.url("instances", want.Name), nil, "")
	}
	if err != nil && !notFound(err) {
		return fmt.Errorf("cannot delete instance %s: %w", want.Name, err)
	}
	return nil
}

// stopForDeletion stops an instance, and checks before and after that it is the owner's.
func (d *Daemon) stopForDeletion(ctx context.Context, want *lxdstate.InstanceSpec) error {
	instance, _, err := d.reread(ctx, want)
	switch {
	case err != nil:
		return err
	case shared.IsTrue(instance.ExpandedConfig["security.protection.delete"]):
		return errors.New("it has security.protection.delete") // LXD would refuse only after the stop
	case instance.StatusCode == api.Stopped:
		return nil
	}
	if err := d.setState(ctx, want.Name, api.InstanceStatePut{Action: "stop", Force: true, Timeout: -1}); err != nil {
		return err
	}
	_, _, err = d.reread(ctx, want)
	return err
}
