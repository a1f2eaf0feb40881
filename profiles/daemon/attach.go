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
	"github.com/berth-project/berth/profiles/order"
)

// attach gives an instance those of its profiles that it lacks, and reports whether it wrote.
func (d *Daemon) attach(ctx context.Context, v *view, want *order.Instance, own []profiles.Profile) (bool, error) {
	put, err := withProfiles(v, v.instances[want.Name], own)
	if put != nil {
		err = d.rewrite(ctx, v, want, own)
	}
	if err != nil {
		return false, fmt.Errorf("cannot attach %s to instance %s: %w", strings.Join(want.Profiles, ", "), want.Name, err)
	}
	return put != nil, nil
}

// rewrite reads the instance again, for the ETag that keeps it from undoing someone's edit.
func (d *Daemon) rewrite(ctx context.Context, v *view, want *order.Instance, own []profiles.Profile) error {
	instance, etag, err := d.Client(ctx).GetInstance(want.Name)
	if err != nil {
		return cause(err)
	}
	put, err := withProfiles(v, instance, own)
	if put == nil {
		return err
	}
	for _, p := range own {
		if instance.IsActive() && !slices.Contains(instance.Profiles, p.Name) && addsRestart(instance, &p) {
			if err := d.noteRestart(ctx, p.Name, instance); err != nil {
				return err
			}
		}
	}
	return d.write(ctx, http.MethodPut, d.url("instances", want.Name), put, etag)
}

func addsRestart(instance *api.Instance, p *profiles.Profile) bool {
	for key, value := range p.Config {
		if profiles.NeedsRestart(key) && instance.ExpandedConfig[key] != value {
			return true
		}
	}
	return false
}

// withProfiles returns an instance with some profiles attached, or nil if it needs no change.
func withProfiles(v *view, instance *api.Instance, own []profiles.Profile) (*api.InstancePut, error) {
	if misfits := profiles.Misfits(own, instance.Type == string(api.InstanceTypeVM)); len(misfits) > 0 {
		return nil, errors.New(strings.Join(misfits, "; "))
	}
	var missing []string
	for _, p := range own {
		if !slices.Contains(instance.Profiles, p.Name) {
			missing = append(missing, p.Name)
		}
	}
	put := instance.Writable()
	put.Profiles = slices.Concat(instance.Profiles, missing)
	if Owner(instance) != "" {
		if put.Config = v.joinModules(put.Profiles, instance.Config); len(missing) == 0 && put.Config[profiles.ModulesKey] == instance.Config[profiles.ModulesKey] {
			return nil, nil
		}
		return &put, nil
	}
	if len(missing) == 0 {
		return nil, nil
	}
	// Another's instance can be given no setting, so only the order of its profiles
	// can keep one list of modules from hiding another.
	needed := profiles.Modules(append(v.configs(missing), instance.ExpandedConfig)...)
	for _, put.Profiles = range [][]string{put.Profiles, slices.Concat(missing, instance.Profiles)} {
		if slices.Equal(needed, v.loadedModules(put.Profiles, instance.Config)) {
			return &put, nil
		}
	}
	return nil, fmt.Errorf("LXD would load only one of its lists of kernel modules: give it one profile that has them all (%s)", strings.Join(needed, ","))
}

func (v *view) configs(names []string) []map[string]string {
	var configs []map[string]string
	for _, name := range names {
		if p := v.profiles[name]; p != nil {
			configs = append(configs, p.Config)
		}
	}
	return configs
}

// loadedModules is the list that LXD obeys: the instance's own, else the last among its profiles.
func (v *view) loadedModules(names []string, config map[string]string) []string {
	for _, config := range slices.Backward(append(v.configs(names), config)) {
		if modules := profiles.Modules(config); len(modules) > 0 {
			return modules
		}
	}
	return nil
}

// joinModules returns an instance's settings with all its profiles' modules, if LXD would miss some.
func (v *view) joinModules(names []string, config map[string]string) map[string]string {
	all := profiles.Modules(append(v.configs(names), config)...)
	if slices.Equal(all, v.loadedModules(names, config)) {
		return config
	}
	joined := maps.Clone(config)
	joined[profiles.ModulesKey] = strings.Join(all, ",")
	return joined
}
