package daemon

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	lxd "github.com/canonical/lxd/client"
	"github.com/canonical/lxd/shared/api"

	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/profiles/order"
)

// signature ends a profile's description. It is a second mark, for when an edit replaces all the settings.
func signature(name string) string { return "(berth keeps profile " + name + ", and undoes edits)" }

func isOurs(p *api.Profile) bool {
	return p.Config[markProfile] == p.Name || strings.HasSuffix(p.Description, signature(p.Name))
}

// mayKeep says why the profile that a daemon has must not become the wanted one, if it must not.
func mayKeep(have *api.Profile, want *profiles.Profile, instances []order.Instance) error {
	switch {
	case have == nil:
		return nil
	case !isOurs(have):
		return fmt.Errorf("LXD has a profile called %s that berth did not create, and berth leaves it alone: "+
			"rename it (lxc profile rename %[1]s %[1]s-old), or use another name", want.Name)
	case slices.Contains([]string{"", want.Digest()}, have.Config[markDigest]) || have.Config[markProfileOwner] == want.Owner:
		return nil
	}
	names := namesOf(instances)
	for _, link := range have.UsedBy {
		if user := instanceName(link); !slices.Contains(names, user) {
			return fmt.Errorf("LXD has another berth's profile called %s, which differs and which %s uses: use another name", want.Name, user)
		}
	}
	return nil
}

// content is a profile as LXD should have it, given what it has.
func content(v *view, want *profiles.Profile, have *api.Profile) api.ProfilePut {
	put := api.ProfilePut{
		Description: strings.TrimSpace(want.Description + " " + signature(want.Name)),
		Config:      map[string]string{markProfile: want.Name, markDigest: want.Digest(), markProfileOwner: want.Owner},
		Devices:     map[string]profiles.Device{},
	}
	maps.Copy(put.Config, want.Config)
	if have != nil {
		put.Config[markRestart] = have.Config[markRestart]
		// Two berths that want the same must not take turns to write it.
		if have.Config[markDigest] == want.Digest() && have.Config[markProfileOwner] != want.Owner {
			put.Config[markProfileOwner] = have.Config[markProfileOwner]
			if strings.HasSuffix(have.Description, signature(want.Name)) {
				put.Description = have.Description
			}
		}
	}
	maps.DeleteFunc(put.Config, func(_, value string) bool { return value == "" })
	for name, device := range want.Devices {
		// Profiles from before LXD had pools name none.
		if device = maps.Clone(device); isRoot(device) && device["pool"] == "" {
			_, root := v.defaultRoot()
			device["pool"] = root["pool"]
		}
		put.Devices[name] = device
	}
	return put
}

func holds(have *api.Profile, put api.ProfilePut) bool {
	return have.Description == put.Description && maps.Equal(have.Config, put.Config) && maps.EqualFunc(have.Devices, put.Devices, maps.Equal)
}

// keepProfile creates, updates or repairs a profile, and keeps the view in step.
func (d *Daemon) keepProfile(ctx context.Context, v *view, want *profiles.Profile, instances []order.Instance) (change order.Change, err error) {
	if have := v.profiles[want.Name]; have != nil && holds(have, content(v, want, have)) {
		return "", nil
	}
	var refusal error
	v.profiles[want.Name], err = d.editProfile(ctx, want.Name, func(have *api.Profile) (*api.ProfilePut, error) {
		put := content(v, want, have)
		switch refusal = mayKeep(have, want, instances); {
		case refusal != nil, have != nil && holds(have, put):
			change = ""
			return nil, refusal
		case have == nil:
			change = order.Created
			return &put, nil
		case slices.Contains([]string{"", want.Digest()}, have.Config[markDigest]):
			change = order.Repaired
		default:
			change = order.Updated
		}
		if !needsRestart(have.Config, put.Config) {
			return &put, nil
		}
		all, err := d.Client(ctx).GetInstances(lxd.GetInstancesArgs{})
		var runs []string
		for i := range all {
			if all[i].IsActive() && slices.Contains(all[i].Profiles, want.Name) {
				runs = append(runs, run(&all[i]))
			}
		}
		put.Config[markRestart] = strings.Join(runs, " ")
		return &put, err
	})
	if err != nil && refusal == nil {
		return "", fmt.Errorf("cannot put profile %s in place: %w", want.Name, err)
	}
	return change, refusal
}

// needsRestart reports whether a running instance would not take a change of settings.
func needsRestart(before, after map[string]string) bool {
	for _, config := range []map[string]string{before, after} {
		for key := range config {
			if before[key] != after[key] && profiles.NeedsRestart(key) {
				return true
			}
		}
	}
	return false
}

// noteRestart records on a profile that a running instance is about to get it. The note cannot
// go on the instance, which may be another's.
func (d *Daemon) noteRestart(ctx context.Context, name string, instance *api.Instance) error {
	_, err := d.editProfile(ctx, name, func(have *api.Profile) (*api.ProfilePut, error) {
		if have == nil || !isOurs(have) {
			return nil, fmt.Errorf("profile %s has just been taken away", name)
		}
		runs := strings.Fields(have.Config[markRestart])
		if slices.Contains(runs, run(instance)) {
			return nil, nil
		}
		runs = slices.DeleteFunc(runs, func(old string) bool { return strings.HasPrefix(old, instance.Name+"@") })
		put := have.Writable()
		put.Config[markRestart] = strings.Join(append(runs, run(instance)), " ")
		return &put, nil
	})
	return err
}

// editProfile writes what edit makes of a profile, unless that is nil, and returns the result.
// A missing profile is nil. If another writer comes in between, edit is asked again.
func (d *Daemon) editProfile(ctx context.Context, name string, edit func(*api.Profile) (*api.ProfilePut, error)) (*api.Profile, error) {
	select {
	case d.turn <- struct{}{}:
		defer func() { <-d.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	const attempts = 3
	for attempt := 1; ; attempt++ {
		have, etag, err := d.Client(ctx).GetProfile(name)
		if err != nil && !notFound(err) {
			return nil, cause(err)
		}
		put, err := edit(have)
		if put == nil || err != nil {
			return have, err
		}
		var overtaken bool
		if have == nil {
			err = d.write(ctx, http.MethodPost, d.url("profiles"), api.ProfilesPost{Name: name, ProfilePut: *put}, "")
			overtaken = true // LXD 5.0 gives that no status of its own
		} else {
			err = d.write(ctx, http.MethodPut, d.url("profiles", name), put, etag)
			overtaken = api.StatusErrorCheck(err, http.StatusPreconditionFailed)
		}
		if err == nil {
			return &api.Profile{Name: name, Description: put.Description, Config: put.Config, Devices: put.Devices}, nil
		}
		if !overtaken || attempt == attempts {
			return have, err
		}
	}
}
