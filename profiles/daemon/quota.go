package daemon

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/canonical/lxd/shared/api"
	"github.com/canonical/lxd/shared/units"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/profiles/lxdstate"
)

// quotas lists the project's limits on instances, without their use.
func (r *Rules) quotas() (quotas []inventory.Quota) {
	for _, key := range slices.Sorted(maps.Keys(r.config)) {
		if !strings.HasPrefix(key, "limits.") || key == "limits.networks" || r.config[key] == "" {
			continue
		}
		// A count is a size without a unit.
		if limit, err := units.ParseByteSizeString(r.config[key]); err == nil {
			quotas = append(quotas, inventory.Quota{Key: key, Limit: limit})
		}
	}
	return quotas
}

// Quotas reads the project's quotas with what is used of them now, by every instance and custom volume.
func (d *Daemon) Quotas(ctx context.Context) ([]inventory.Quota, error) {
	rules, err := d.Rules(ctx)
	if err != nil {
		return nil, err
	}
	quotas := rules.quotas()
	if len(quotas) == 0 {
		return nil, nil
	}
	state, err := d.Client(ctx).GetProjectState(d.Project)
	if err != nil {
		return nil, fmt.Errorf("cannot read the use of LXD's project %s: %w", d.Project, explain(err))
	}
	for i, q := range quotas {
		resource := strings.TrimPrefix(strings.Replace(q.Key, inventory.QuotaPoolPrefix, "disk.", 1), "limits.")
		quotas[i].Used = state.Resources[resource].Usage
	}
	return quotas, nil
}

// Limits reads what quotas count from an instance's expanded configuration and devices. A pinned CPU or a share of
// memory is no limit here: LXD allows neither under a quota.
func Limits(kind api.InstanceType, config map[string]string, devices map[string]profiles.Device) inventory.InstanceLimits {
	_, root := RootDisk(devices)
	limits := inventory.InstanceLimits{VM: kind == api.InstanceTypeVM, Mem: ParseBytes(config["limits.memory"]), Disk: ParseBytes(root["size"]), Pool: root["pool"]}
	limits.Cores, _ = strconv.ParseInt(config["limits.cpu"], 10, 64)
	limits.Processes, _ = strconv.ParseInt(config["limits.processes"], 10, 64)
	return limits
}

// ParseBytes parses a size that LXD has already validated. An empty one is 0.
func ParseBytes(size string) int64 {
	n, _ := units.ParseByteSizeString(size)
	return max(0, n)
}

// limitsOfNew returns the limits that an instance would have.
func (snap *snapshot) limitsOfNew(post *api.InstancesPost, required []profiles.Profile) inventory.InstanceLimits {
	var config map[string]string
	if p := snap.profiles[defaultProfile]; p != nil {
		config = p.Config
	}
	for _, p := range required {
		config = overlay(config, p.Config)
	}
	return Limits(post.Type, overlay(config, post.Config), post.Devices)
}

// checkQuotas returns an error unless some new instances fit in the quotas together.
func (d *Daemon) checkQuotas(quotas []inventory.Quota, instances ...inventory.InstanceLimits) error {
	for i := range quotas {
		q := &quotas[i]
		var need int64
		for _, limits := range instances {
			if err := limits.CheckSet(d.Project, q); err != nil {
				return err
			}
			need += limits.Of(q)
		}
		if err := q.Check(d.Project, q.Used, need); err != nil {
			return err
		}
	}
	return nil
}

// withinQuotas calls create, unless the instance would overrun a quota.
//
// LXD checks a quota and records the instance in separate transactions, so requests that arrive together all pass.
// A project that is over a quota then refuses changes to everyone. So under quotas berth creates one instance at a
// time, and deletes it again if another client has got in between.
func (d *Daemon) withinQuotas(ctx context.Context, want *lxdstate.InstanceSpec, limits inventory.InstanceLimits, create func() error) error {
	rules, err := d.Rules(ctx)
	if err != nil {
		return err
	}
	if len(rules.quotas()) == 0 {
		return create()
	}
	d.quotaMu.Lock()
	defer d.quotaMu.Unlock()
	quotas, err := d.Quotas(ctx)
	if err == nil {
		err = d.checkQuotas(quotas, limits)
	}
	if err == nil {
		err = create()
	}
	if err == nil {
		quotas, err = d.Quotas(ctx)
	}
	if err != nil {
		return err
	}
	for i := range quotas {
		q := &quotas[i]
		if err := q.Check(d.Project, q.Used-limits.Of(q), limits.Of(q)); err != nil {
			return errors.Join(err, d.delete(ctx, want))
		}
	}
	return nil
}
