package daemon

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	lxd "github.com/canonical/lxd/client"
	"github.com/canonical/lxd/shared/api"

	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/profiles/lxdstate"
)

// signature ends the description of a profile that berth manages. It still identifies the profile after an edit
// has replaced the whole configuration.
func signature(name string) string { return "(berth keeps profile " + name + ", and undoes edits)" }

func isManaged(p *api.Profile) bool {
	return p.Config[markProfile] == p.Name || strings.HasSuffix(p.Description, signature(p.Name))
}

// sameDefinition reports whether a profile was last written from the wanted definition, or has lost the mark that would tell.
func sameDefinition(have *api.Profile, want *profiles.Profile) bool {
	digest := have.Config[markDigest]
	return digest == "" || digest == want.Digest()
}

// checkOverwrite returns an error if berth must not overwrite an existing profile: because berth did not create
// it, or because another berth did, with other content, and instances other than the given ones use it.
func checkOverwrite(have *api.Profile, want *profiles.Profile, instances []lxdstate.InstanceSpec) error {
	switch {
	case have == nil:
		return nil
	case !isManaged(have):
		return fmt.Errorf("LXD has a profile called %s that berth did not create, and berth leaves it alone: "+
			"rename it (lxc profile rename %[1]s %[1]s-old), or use another name", want.Name)
	case sameDefinition(have, want) || have.Config[markProfileOwner] == want.Owner:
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

// profileBody returns what to write for a profile. have is the current one, or nil.
func profileBody(snap *snapshot, want *profiles.Profile, have *api.Profile) api.ProfilePut {
	put := api.ProfilePut{
		Description: strings.TrimSpace(want.Description + " " + signature(want.Name)),
		Config:      map[string]string{markProfile: want.Name, markDigest: want.Digest(), markProfileOwner: want.Owner},
		Devices:     map[string]profiles.Device{},
	}
	maps.Copy(put.Config, want.Config)
	if have != nil {
		put.Config[markRestart] = have.Config[markRestart]
		// If another berth wrote the same content, keep its owner and description, or the two would overwrite each other
		// forever.
		if have.Config[markDigest] == want.Digest() && have.Config[markProfileOwner] != want.Owner {
			put.Config[markProfileOwner] = have.Config[markProfileOwner]
			if strings.HasSuffix(have.Description, signature(want.Name)) {
				put.Description = have.Description
			}
		}
	}
	maps.DeleteFunc(put.Config, func(_, value string) bool { return value == "" })
	for name, device := range want.Devices {
		// A profile written before LXD had storage pools names none for its root disk.
		device = maps.Clone(device)
		if isRoot(device) && device["pool"] == "" {
			_, root := snap.defaultRoot()
			device["pool"] = root["pool"]
		}
		put.Devices[name] = device
	}
	return put
}

func profileMatches(have *api.Profile, put api.ProfilePut) bool {
	return have.Description == put.Description && maps.Equal(have.Config, put.Config) && maps.EqualFunc(have.Devices, put.Devices, maps.Equal)
}

// ensureProfile creates, updates or repairs a profile, and updates the snapshot to match.
func (d *Daemon) ensureProfile(ctx context.Context, snap *snapshot, want *profiles.Profile, instances []lxdstate.InstanceSpec) (change lxdstate.Change, err error) {
	if have := snap.profiles[want.Name]; have != nil && profileMatches(have, profileBody(snap, want, have)) {
		return "", nil
	}
	if err := d.checkProfile(ctx, want); err != nil {
		return "", err
	}
	var denied error
	snap.profiles[want.Name], err = d.editProfile(ctx, want.Name, func(have *api.Profile) (*api.ProfilePut, error) {
		put := profileBody(snap, want, have)
		denied = checkOverwrite(have, want, instances)
		switch {
		case denied != nil, have != nil && profileMatches(have, put):
			change = ""
			return nil, denied
		case have == nil:
			change = lxdstate.Created
			return &put, nil
		case sameDefinition(have, want):
			change = lxdstate.Repaired
		default:
			change = lxdstate.Updated
		}
		if !needsRestart(have.Config, put.Config) {
			return &put, nil
		}
		all, err := d.Client(ctx).GetInstances(lxd.GetInstancesArgs{})
		var starts []string
		for i := range all {
			if all[i].IsActive() && slices.Contains(all[i].Profiles, want.Name) {
				starts = append(starts, startID(&all[i]))
			}
		}
		put.Config[markRestart] = strings.Join(starts, " ")
		return &put, err
	})
	if err != nil && denied == nil {
		return "", fmt.Errorf("cannot put profile %s in place: %w", want.Name, err)
	}
	return change, denied
}

// needsRestart reports whether a change of configuration reaches a running instance only at its next start.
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

// recordRestart records on a profile that a running instance will need a restart to get it. The record cannot go
// on the instance, since berth may not own that.
func (d *Daemon) recordRestart(ctx context.Context, name string, instance *api.Instance) error {
	_, err := d.editProfile(ctx, name, func(have *api.Profile) (*api.ProfilePut, error) {
		if have == nil || !isManaged(have) {
			return nil, fmt.Errorf("profile %s has just been taken away", name)
		}
		starts := strings.Fields(have.Config[markRestart])
		if slices.Contains(starts, startID(instance)) {
			return nil, nil
		}
		starts = slices.DeleteFunc(starts, func(old string) bool { return strings.HasPrefix(old, instance.Name+"@") })
		put := have.Writable()
		put.Config[markRestart] = strings.Join(append(starts, startID(instance)), " ")
		return &put, nil
	})
	return err
}

// editProfile is a read-modify-write of a profile, and returns the result. edit gets nil for a missing profile,
// and returns nil to write nothing. It is called again if another client writes in between.
func (d *Daemon) editProfile(ctx context.Context, name string, edit func(*api.Profile) (*api.ProfilePut, error)) (*api.Profile, error) {
	select {
	case d.profileLock <- struct{}{}:
		defer func() { <-d.profileLock }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	const attempts = 3
	for attempt := 1; ; attempt++ {
		have, etag, err := d.Client(ctx).GetProfile(name)
		if err != nil && !notFound(err) {
			return nil, explain(err)
		}
		put, err := edit(have)
		if put == nil || err != nil {
			return have, err
		}
		var conflict bool
		if have == nil {
			err = d.createProfile(ctx, name, put)
			conflict = true // LXD 5.0 answers "already exists" with a plain 500
		} else {
			err = d.write(ctx, http.MethodPut, d.url("profiles", name), put, etag)
			conflict = api.StatusErrorCheck(err, http.StatusPreconditionFailed)
		}
		if err == nil {
			return &api.Profile{Name: name, Description: put.Description, Config: put.Config, Devices: put.Devices}, nil
		}
		if !conflict || attempt == attempts {
			return have, err
		}
	}
}

// createProfile creates a profile. LXD checks a project's restrictions when a profile changes, but not when one is
// created. So under restrictions the profile starts empty, and LXD has the last word on its content.
func (d *Daemon) createProfile(ctx context.Context, name string, put *api.ProfilePut) error {
	rules, err := d.Rules(ctx)
	if err != nil {
		return err
	}
	if len(rules.Restrictions) == 0 {
		return d.write(ctx, http.MethodPost, d.url("profiles"), api.ProfilesPost{Name: name, ProfilePut: *put}, "")
	}
	if err := d.write(ctx, http.MethodPost, d.url("profiles"), api.ProfilesPost{Name: name, Description: put.Description}, ""); err != nil {
		return err
	}
	if err := d.write(ctx, http.MethodPut, d.url("profiles", name), put, ""); err != nil {
		return errors.Join(err, d.write(ctx, http.MethodDelete, d.url("profiles", name), nil, ""))
	}
	return nil
}
