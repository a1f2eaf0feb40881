package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/berth-project/berth/provider"
)

// vetGuests says what furnishHosts could not do.
func (r *run) vetGuests(model *provider.Model) error {
	var unmade []string
	for _, c := range model.Containers {
		if model.Settings.Deployer == provider.DeployerBerth && slices.Contains(provisionable, c.State) {
			unmade = append(unmade, c.ID)
		}
	}
	if len(unmade) > 0 {
		return fmt.Errorf("cannot provision %s: making one takes an agent on its host; with --deployer juju, Juju makes them", some("container", unmade))
	}
	return nil
}

// furnishHosts is the step after every host is up, for what goes on them. It runs under the model's lock.
func (r *run) furnishHosts(ctx context.Context) error {
	if r.model.Settings.Deployer != provider.DeployerBerth {
		return nil
	}
	// A machine that no API controls is running already.
	return r.editModel(ctx, func(_ *session, model *provider.Model) error {
		for i := range model.Hosts {
			if h := &model.Hosts[i]; !controlled(h) && h.State == provider.Reserved {
				h.State = provider.Ready
			}
		}
		return nil
	})
}

// userData is the one place where a host's cloud-init user data is made.
func (r *run) userData(*provider.Host) provider.Secret { return r.request.UserData }
