package daemon

import (
	"context"
	"errors"

	"github.com/canonical/lxd/shared/api"

	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/profiles/lxdstate"
)

// The configuration keys that mark what berth created. markInstance and markProfile hold the object's own name, so
// a copy made with lxc does not count as marked. An instance's marks are read from its own configuration, never
// from its profiles.
const (
	markInstance = profiles.MarkPrefix + "instance"
	markOwner    = profiles.MarkPrefix + "owner"

	markProfile      = profiles.MarkPrefix + "profile"
	markProfileOwner = profiles.MarkPrefix + "profile.owner"
	markDigest       = profiles.MarkPrefix + "profile.digest"
	// markRestart lists, by startID, the running instances that need a restart to get the profile's last change.
	markRestart = profiles.MarkPrefix + "profile.restart"
)

// Owner returns the mark of the model that created an instance, or "" if berth did not create it.
func Owner(instance *api.Instance) string {
	if instance.Config[markInstance] != instance.Name {
		return ""
	}
	return instance.Config[markOwner]
}

// reread returns an instance as it is now, with its ETag, if it still has the owner's mark. It comes before each change,
// since a snapshot may be minutes old and LXD knows an instance only by its name.
func (d *Daemon) reread(ctx context.Context, want *lxdstate.InstanceSpec) (*api.Instance, string, error) {
	instance, etag, err := d.Client(ctx).GetInstance(want.Name)
	switch {
	case err != nil:
		return nil, "", explain(err)
	case foreign(instance, want):
		return nil, "", errors.New("another instance has taken its name")
	}
	return instance, etag, nil
}

// foreign reports whether an instance has the name of one that berth makes, but not its mark.
func foreign(instance *api.Instance, want *lxdstate.InstanceSpec) bool {
	return want.Owner != "" && Owner(instance) != want.Owner
}
