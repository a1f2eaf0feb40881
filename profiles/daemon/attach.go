package daemon

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/profiles/lxdstate"
)

// attach adds the required profiles that an instance lacks, and reports whether it changed anything.
func (d *Daemon) attach(ctx context.Context, snap *snapshot, want *lxdstate.InstanceSpec, required []profiles.Profile) (bool, error) {
	put, err := withProfiles(snap, snap.instances[want.Name], want, required)
	if put != nil {
		err = d.updateProfileList(ctx, snap, want, required)
	}
	if err != nil {
		return false, fmt.Errorf("cannot attach %s to instance %s: %w", strings.Join(want.Profiles, ", "), want.Name, err)
	}
	return put != nil, nil
}

// updateProfileList reads the instance again to get its ETag, so that the write cannot undo a concurrent edit.
func (d *Daemon) updateProfileList(ctx context.Context, snap *snapshot, want *lxdstate.InstanceSpec, required []profiles.Profile) error {
	instance, etag, err := d.reread(ctx, want)
	if err != nil {
		return err
	}
	put, err := withProfiles(snap, instance, want, required)
	if put == nil {
		return err
	}
	for _, p := range required {
		if instance.IsActive() && !slices.Contains(instance.Profiles, p.Name) && attachNeedsRestart(instance, &p) {
			if err := d.recordRestart(ctx, p.Name, instance); err != nil {
				return err
			}
		}
	}
	return d.write(ctx, http.MethodPut, d.url("instances", want.Name), put, etag)
}

func attachNeedsRestart(instance *api.Instance, p *profiles.Profile) bool {
	for key, value := range p.Config {
		if profiles.NeedsRestart(key) && instance.ExpandedConfig[key] != value {
			return true
		}
	}
	return false
}

// withProfiles returns an instance with some profiles attached, or nil if it needs no change.
func withProfiles(snap *snapshot, instance *api.Instance, want *lxdstate.InstanceSpec, required []profiles.Profile) (*api.InstancePut, error) {
	if conflicts := profiles.Conflicts(required, instance.Type == string(api.InstanceTypeVM)); len(conflicts) > 0 {
		return nil, errors.New(strings.Join(conflicts, "; "))
	}
	var missing []string
	for _, p := range required {
		if !slices.Contains(instance.Profiles, p.Name) {
			missing = append(missing, p.Name)
		}
	}
	put := instance.Writable()
	put.Profiles = slices.Concat(instance.Profiles, missing)
	if want.Owner != "" {
		put.Config = snap.joinModules(put.Profiles, instance.Config)
		if len(missing) == 0 && put.Config[profiles.ModulesKey] == instance.Config[profiles.ModulesKey] {
			return nil, nil
		}
		return &put, nil
	}
	if len(missing) == 0 {
		return nil, nil
	}
	// berth does not set configuration on an instance that it did not create. LXD uses only the last list of modules,
	// so try the new profiles last and then first, and take an order that loses no module.
	needed := profiles.Modules(append(snap.configs(missing), instance.ExpandedConfig)...)
	for _, order := range [][]string{slices.Concat(instance.Profiles, missing), slices.Concat(missing, instance.Profiles)} {
		if slices.Equal(needed, snap.loadedModules(order, instance.Config)) {
			put.Profiles = order
			return &put, nil
		}
	}
	return nil, fmt.Errorf("LXD would load only one of its lists of kernel modules: give it one profile that has them all (%s)", strings.Join(needed, ","))
}

func (snap *snapshot) configs(names []string) []map[string]string {
	var configs []map[string]string
	for _, name := range names {
		if p := snap.profiles[name]; p != nil {
			configs = append(configs, p.Config)
		}
	}
	return configs
}

// loadedModules returns the list that LXD uses: the instance's own, else that of the last profile that has one.
func (snap *snapshot) loadedModules(names []string, config map[string]string) []string {
	for _, config := range slices.Backward(append(snap.configs(names), config)) {
		if modules := profiles.Modules(config); len(modules) > 0 {
			return modules
		}
	}
	return nil
}

// joinModules returns an instance's configuration with the union of its profiles' kernel modules, if LXD would
// otherwise load only some of them.
func (snap *snapshot) joinModules(names []string, config map[string]string) map[string]string {
	all := profiles.Modules(append(snap.configs(names), config)...)
	if slices.Equal(all, snap.loadedModules(names, config)) {
		return config
	}
	joined := maps.Clone(config)
	joined[profiles.ModulesKey] = strings.Join(all, ",")
	return joined
}
