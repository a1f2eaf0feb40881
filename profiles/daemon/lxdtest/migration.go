package lxdtest

import (
	"net/http"

	"github.com/canonical/lxd/shared/api"
)

// post moves an instance to another member. LXD also renames and exports through this route, and the fake does not.
func (i *instance) post(r *request) reply {
	var post api.InstancePost
	if err := r.decode(&post); err != nil {
		return failure(err)
	}
	if !post.Migration || post.Name != i.name || r.URL.Query().Get("target") == "" {
		return refusal(http.StatusNotImplemented, "lxdtest only moves an instance between members")
	}
	m, err := i.project.server.target(r)
	if err == nil {
		err = i.project.checkTarget(r, m)
	}
	if err != nil {
		return failure(err)
	}
	return i.project.startOperation(r, "Migrating instance", i.name, func() error {
		if m == i.member {
			return internalError("Target must be different than instance's current location")
		}
		i.moveTo(m)
		return nil
	})
}
