package daemon

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/canonical/lxd/shared/api"
	"golang.org/x/sync/errgroup"

	"github.com/berth-project/berth/profiles/lxdstate"
)

// How long after its start an instance may take to get an address.
const (
	containerAddressTimeout = 20 * time.Second
	vmAddressTimeout        = 3 * time.Minute
)

// FindAddresses fills in the addresses of the running instances that wanted selects, and waits for those that have
// only just started. An instance that has no network, or gets no address in time, is left without one.
func (d *Daemon) FindAddresses(ctx context.Context, statuses []lxdstate.InstanceStatus, wanted func(index int) bool) {
	var group errgroup.Group
	group.SetLimit(8 * Concurrency) // they mostly wait
	for i := range statuses {
		if s := &statuses[i]; s.Phase == lxdstate.Running && wanted(i) {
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
		return "", fmt.Errorf("cannot read instance %s: %w", name, explain(err))
	}
	macs := macAddresses(instance)
	if len(macs) == 0 {
		return "", nil
	}
	timeout := containerAddressTimeout
	if instance.Type == string(api.InstanceTypeVM) {
		timeout = vmAddressTimeout
	}
	// The daemon's clock may be ahead of ours.
	deadline := time.Now().Add(min(timeout, timeout-time.Since(instance.LastUsedAt)))
	for interval := 50 * time.Millisecond; ; interval = min(2*interval, time.Second) {
		state, _, err := client.GetInstanceState(name)
		if err != nil {
			return "", fmt.Errorf("cannot read the state of instance %s: %w", name, explain(err))
		}
		// Keep waiting for IPv4: on a dual-stack network the IPv6 address arrives first, and is less often routed.
		if addressOn(macs, state, "inet") != "" || state.StatusCode == api.Stopped || time.Now().After(deadline) {
			return Address(instance, state), nil
		}
		sleep(ctx, interval)
	}
}

// Address is where to reach an instance, or "". state may be nil.
func Address(instance *api.Instance, state *api.InstanceState) string {
	if state == nil {
		return ""
	}
	macs := macAddresses(instance)
	return cmp.Or(addressOn(macs, state, "inet"), addressOn(macs, state, "inet6"))
}

// macAddresses lists the MAC addresses of the NICs that LXD gave an instance, which leaves out bridges created
// inside it.
func macAddresses(instance *api.Instance) []string {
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
