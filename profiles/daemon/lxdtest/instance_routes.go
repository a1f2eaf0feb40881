package lxdtest

import (
	"cmp"
	"errors"
	"net/http"
	"regexp"

	"github.com/canonical/lxd/shared/api"
)

// hostname is what may name an instance. LXD words each way to break the rule differently, and the fake does not.
var hostname = regexp.MustCompile(`^[A-Za-z]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?$`)

// onInstance makes a handler of a method of the instance that the request names.
func (s *Server) onInstance(handle func(*instance, *request) reply) handler {
	return s.inProject(func(p *Project, r *request) reply {
		switch i := p.instances[r.name]; {
		case i == nil:
			return failure(notFound("Instance"))
		case i.member.offline:
			return failure(errUnreachable)
		default:
			return handle(i, r)
		}
	})
}

func (s *Server) listInstances(r *request) reply {
	query := r.URL.Query()
	everyProject := query.Get("all-projects") == "true"
	if everyProject && query.Get("project") != "" {
		return refusal(http.StatusBadRequest, "Cannot specify a project when requesting all projects")
	}
	if !r.client.mayUse(r.projectName()) {
		return failure(errForbidden)
	}
	var all []api.InstanceFull
	for _, i := range s.allInstances() {
		if i.project.name == r.projectName() || everyProject && r.client.mayUse(i.project.name) {
			all = append(all, i.listed(query.Get("recursion") == "2"))
		}
	}
	return list(r, all, func(i api.InstanceFull) string { return s.projects[i.Project].link("instances", i.Name) })
}

// listed is the instance as the rest of its cluster sees it.
func (i *instance) listed(withState bool) api.InstanceFull {
	if i.member.offline {
		return api.InstanceFull{Name: i.name, Project: i.project.name, Location: i.member.Name, Status: api.Error.String(), StatusCode: api.Error}
	}
	full := api.InstanceFull{Instance: i.render()}
	if withState {
		full.State = i.state()
	}
	return full
}

func (p *Project) createInstance(r *request) reply {
	var post api.InstancesPost
	if err := r.decode(&post); err != nil {
		return failure(err)
	}
	post.Type = cmp.Or(post.Type, api.InstanceTypeContainer)
	m, err := p.memberForNewInstance(r)
	if err == nil {
		err = p.checkTarget(r, m)
	}
	if err != nil {
		return failure(err)
	}
	if err := p.checkProfiles(post.Profiles); err != nil {
		return failure(err)
	}
	if err := p.allowCreation(&post); err != nil {
		return failure(err)
	}
	if !hostname.MatchString(post.Name) {
		return refusal(http.StatusBadRequest, "Invalid instance name: Name can only contain alphanumeric and hyphen characters")
	}
	image, err := p.server.sourceImage(&post)
	if err != nil {
		return failure(err)
	}
	if r.fault != nil && r.fault.midway {
		_ = p.addRecord(&post, image, m) // nobody is left to hear of a failure
		return reply{}
	}
	return p.startOperation(r, "Creating instance", post.Name, func() error { return p.addInstance(&post, image, m) })
}

func (p *Project) memberForNewInstance(r *request) (*member, error) {
	s := p.server
	switch targeted := r.URL.Query().Get("target") != ""; {
	case targeted && !s.clustered:
		return nil, api.StatusErrorf(http.StatusBadRequest, "Target only allowed when clustered")
	case !targeted:
		return p.schedule()
	}
	m, err := s.target(r)
	switch {
	case errors.Is(err, errUnreachable):
		return nil, internalError("Unable to connect to: %s", r.URL.Query().Get("target"))
	case err == nil && m.evacuated:
		return nil, errEvacuated
	}
	return m, err
}

func (i *instance) etag() string {
	profiles := []any{}
	for _, name := range i.Profiles {
		profiles = append(profiles, name, i.project.profiles[name])
	}
	return etag(i.Architecture, i.Config, i.Devices, i.Ephemeral, profiles)
}

func (i *instance) get(*request) reply { return success(i.render()).withETag(i.etag()) }

func (i *instance) getState(*request) reply { return success(i.state()) }

func (i *instance) update(r *request) reply {
	if err := r.checkETag(i.etag()); err != nil {
		return failure(err)
	}
	var put api.InstancePut
	if err := r.decode(&put); err != nil {
		return failure(err)
	}
	if i.project.checkProfiles(put.Profiles) != nil {
		return failure(notFound("Profile"))
	}
	return i.project.startOperation(r, "Updating instance", i.name, func() error { return i.replace(put) })
}

func (i *instance) delete(r *request) reply {
	if i.status != api.Stopped && i.status != api.Error {
		return refusal(http.StatusBadRequest, "Instance is running")
	}
	return i.project.startOperation(r, "Deleting instance", i.name, i.remove)
}

func (i *instance) setState(r *request) reply {
	var put api.InstanceStatePut
	if err := r.decode(&put); err != nil {
		return failure(err)
	}
	if i.member.evacuated && put.Action != "stop" {
		return failure(errEvacuated)
	}
	switch put.Action {
	case "start":
		return i.project.startOperation(r, "Starting instance", i.name, i.start)
	case "stop":
		return i.project.startOperation(r, "Stopping instance", i.name, i.stop)
	case "freeze":
		return i.project.startOperation(r, "Freezing instance", i.name, i.freeze)
	case "unfreeze":
		return i.project.startOperation(r, "Unfreezing instance", i.name, i.unfreeze)
	}
	return refusal(http.StatusBadRequest, "Unknown action: '%s'", put.Action)
}
