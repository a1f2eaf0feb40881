package daemon

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/canonical/lxd/shared"
	"github.com/canonical/lxd/shared/api"
	"golang.org/x/sync/errgroup"

	"github.com/berth-project/berth/profiles/order"
)

// How long after its start an instance may take to get an address.
const (
	containerLease = 20 * time.Second
	vmLease        = 3 * time.Minute
)

func (d *Daemon) setState(ctx context.Context, name string, state api.InstanceStatePut) error {
	return d.write(ctx, http.MethodPut, d.url("instances", name, "state"), state, "")
}

// start starts or thaws an instance. seen is nil for one that has just been made.
func (d *Daemon) start(ctx context.Context, name string, seen *api.Instance) error {
	action := "start"
	if seen != nil && seen.StatusCode == api.Frozen {
		action = "unfreeze"
	}
	if err := d.setState(ctx, name, api.InstanceStatePut{Action: action, Timeout: -1}); err != nil {
		return fmt.Errorf("cannot start instance %s: %w", name, err)
	}
	return nil
}

func (d *Daemon) delete(ctx context.Context, instance *api.Instance) (err error) {
	// LXD would refuse only after the instance had been stopped.
	if protected := instance.ExpandedConfig["security.protection.delete"]; shared.IsTrue(protected) {
		return fmt.Errorf("cannot delete instance %s: it has security.protection.delete", instance.Name)
	}
	if instance.StatusCode != api.Stopped {
		err = d.setState(ctx, instance.Name, api.InstanceStatePut{Action: "stop", Force: true, Timeout: -1})
	}
	if err == nil {
		err = d.write(ctx, http.MethodDelete, d.url("instances", instance.Name), nil, "")
	}
	if err != nil && !notFound(err) {
		return fmt.Errorf("cannot delete instance %s: %w", instance.Name, err)
	}
	return nil
}

// FindAddresses fills in the addresses of the wanted instances that run, and waits for those that have
// only just started. One that has no network, or gets no address in time, is left without.
func (d *Daemon) FindAddresses(ctx context.Context, statuses []order.Status, wanted func(index int) bool) {
	var group errgroup.Group
	group.SetLimit(8 * AtOnce) // they mostly wait
	for i := range statuses {
		if s := &statuses[i]; s.State == order.Running && wanted(i) {
			group.Go(func() (err error) {
				if s.Address, err = d.address(ctx, s.Name); err != nil {
					s.Error = cmp.Or(s.Error, err.Error())
				}
				return nil
			})
		}
	}
	_ = group.Wait()
}

func (d *Daemon) address(ctx context.Context, name string) (string, error) {
	client := d.Client(ctx)
	instance, _, err := client.GetInstance(name)
	if err != nil {
		return "", fmt.Errorf("cannot read instance %s: %w", name, cause(err))
	}
	nics := interfaces(instance)
	if len(nics) == 0 {
		return "", nil
	}
	lease := containerLease
	if instance.Type == string(api.InstanceTypeVM) {
		lease = vmLease
	}
	// The daemon's clock may be ahead of ours.
	deadline := time.Now().Add(min(lease, lease-time.Since(instance.LastUsedAt)))
	for gap := 50 * time.Millisecond; ; gap = min(2*gap, time.Second) {
		state, _, err := client.GetInstanceState(name)
		if err != nil {
			return "", fmt.Errorf("cannot read the state of instance %s: %w", name, cause(err))
		}
		// On a network with both, the IPv6 address comes first and is less often routed.
		if addressOn(nics, state, "inet") != "" || state.StatusCode == api.Stopped || time.Now().After(deadline) {
			return Address(instance, state), nil
		}
		pause(ctx, gap)
	}
}

// Address is where to reach an instance, or "". state may be nil.
func Address(instance *api.Instance, state *api.InstanceState) string {
	if state == nil {
		return ""
	}
	nics := interfaces(instance)
	return cmp.Or(addressOn(nics, state, "inet"), addressOn(nics, state, "inet6"))
}

// interfaces lists the MAC addresses of the interfaces that LXD gave an instance, as against bridges made inside it.
func interfaces(instance *api.Instance) []string {
	var macs []string
	for _, name := range slices.Sorted(maps.Keys(instance.ExpandedDevices)) {
		if device := instance.ExpandedDevices[name]; device["type"] == "nic" {
			macs = append(macs, cmp.Or(device["hwaddr"], instance.Config["volatile."+name+".hwaddr"]))
		}
	}
	return macs
}

func addressOn(macs []string, state *api.InstanceState, family string) string {
	for _, mac := range macs {
		for _, name := range slices.Sorted(maps.Keys(state.Network)) {
			nic := state.Network[name]
			for _, a := range nic.Addresses {
				if (mac == "" || strings.EqualFold(mac, nic.Hwaddr)) && a.Family == family && a.Scope == "global" {
					return a.Address
				}
			}
		}
	}
	return ""
}
