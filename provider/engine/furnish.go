package engine

import (
	"context"

	"github.com/berth-project/berth/provider"
)

// furnishHosts is the step after every host is up, for what goes on them. It runs under the model's lock.
func (r *run) furnishHosts(ctx context.Context) error {
	if err := r.keepSources(ctx); err != nil {
		return err
	}
	return r.editModel(ctx, func(s *session, model *provider.Model) error {
		for i := range model.Hosts {
			// A machine that no API controls is running already.
			if h := &model.Hosts[i]; model.Settings.Deployer == provider.DeployerBerth && !controlled(h) && h.State == provider.Reserved {
				h.State = provider.Ready
			}
		}
		return r.orderContainers(s, model)
	})
}

// userData is the one place where a host's cloud-init user data is made.
func (r *run) userData(*provider.Host) provider.Secret { return r.request.UserData }

// rememberUserData stores what the request brings, or else takes what was stored:
// a run that finishes another's work must start its hosts alike.
func (r *run) rememberUserData(ctx context.Context, model string) error {
	return r.engine.update(ctx, func(s *session) (err error) {
		if r.request.UserData == "" {
			r.request.UserData, err = s.tx.UserData(model)
			return err
		}
		if _, revision, err := s.model(model); err != nil || revision == 0 {
			return err
		}
		return s.tx.PutUserData(model, r.request.UserData)
	})
}
