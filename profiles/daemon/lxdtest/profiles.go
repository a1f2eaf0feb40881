package lxdtest

import (
	"maps"
	"net/http"
	"slices"

	"github.com/canonical/lxd/shared/api"
)

type devices = map[string]map[string]string

// cloneConfig never returns nil. Like LXD's database, it keeps no empty value.
func cloneConfig(config map[string]string) map[string]string {
	clone := map[string]string{}
	for key, value := range config {
		if value != "" {
			clone[key] = value
		}
	}
	return clone
}

func cloneDevices(all devices) devices {
	clone := devices{}
	for name, device := range all {
		clone[name] = cloneConfig(device)
	}
	return clone
}

func cloneProfile(put api.ProfilePut) api.ProfilePut {
	return api.ProfilePut{Description: put.Description, Config: cloneConfig(put.Config), Devices: cloneDevices(put.Devices)}
}

func profileETag(profile *api.Profile) string {
	return etag(profile.Config, profile.Description, profile.Devices)
}

func (p *Project) usersOf(profile string) []*instance {
	return slices.DeleteFunc(p.sortedInstances(), func(i *instance) bool { return !slices.Contains(i.Profiles, profile) })
}

// renderProfile returns nil if there is no such profile.
func (p *Project) renderProfile(name string) *api.Profile {
	put, found := p.profiles[name]
	if !found {
		return nil
	}
	put = cloneProfile(put)
	profile := &api.Profile{Name: name, Description: put.Description, Config: put.Config, Devices: put.Devices, UsedBy: []string{}}
	for _, i := range p.usersOf(name) {
		profile.UsedBy = append(profile.UsedBy, p.link("instances", i.name))
	}
	return profile
}

// saveProfile stores a profile even if a running instance then cannot take it, as LXD does.
func (p *Project) saveProfile(name string, put api.ProfilePut) error {
	p.profiles[name] = cloneProfile(put)
	for _, i := range p.usersOf(name) {
		if i.status == api.Stopped {
			continue
		}
		if err := i.loadModules(); err != nil {
			return internalError("The following instances failed to update (profile change still saved):\n - Project: %s, Instance: %s: %w", p.name, i.name, err)
		}
	}
	return nil
}

func (p *Project) listProfiles(r *request) reply {
	var all []*api.Profile
	for _, name := range slices.Sorted(maps.Keys(p.profiles)) {
		all = append(all, p.renderProfile(name))
	}
	return list(r, all, func(profile *api.Profile) string { return p.link("profiles", profile.Name) })
}

func (p *Project) getProfile(r *request) reply {
	profile := p.renderProfile(r.name)
	if profile == nil {
		return refusal(http.StatusNotFound, "Fetch profile: Profile not found")
	}
	return success(profile).withETag(profileETag(profile))
}

func (p *Project) createProfile(r *request) reply {
	var post api.ProfilesPost
	if err := r.decode(&post); err != nil {
		return failure(err)
	}
	if p.renderProfile(post.Name) != nil {
		return failure(internalError("Error inserting %q into database: The profile already exists", post.Name))
	}
	p.profiles[post.Name] = cloneProfile(post.ProfilePut)
	return created()
}

func (p *Project) updateProfile(r *request) reply {
	profile := p.renderProfile(r.name)
	if profile == nil {
		return refusal(http.StatusNotFound, "Failed to retrieve profile %q: Profile not found", r.name)
	}
	if err := r.checkETag(profileETag(profile)); err != nil {
		return failure(err)
	}
	var put api.ProfilePut
	if err := r.decode(&put); err != nil {
		return failure(err)
	}
	if err := p.checkRestrictions(r.name, put); err != nil {
		return failure(err)
	}
	if err := p.saveProfile(r.name, put); err != nil {
		return failure(err)
	}
	return success(nil)
}

func (p *Project) deleteProfile(r *request) reply {
	switch {
	case p.renderProfile(r.name) == nil:
		return failure(notFound("Profile"))
	case len(p.usersOf(r.name)) > 0:
		return failure(internalError("Profile is currently in use"))
	}
	delete(p.profiles, r.name)
	return success(nil)
}
