package server

import (
	"context"
	"crypto/rand"
	"strings"
	"testing"

	"github.com/berth-project/berth/plugin/remote"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/engine"
	"github.com/berth-project/berth/provider/providertest"
)

// needNoState are the checks of a provider that has no state, which a server never is.
var needNoState = []string{"a_fleet_alone_can_be_planned_on", "configuring_again_replaces_everything", "reading_does_not_create_the_state"}

// throughServer starts a server on whichever state it is configured with, and uses that.
type throughServer struct {
	*remote.Switch
	t *testing.T
}

func (p throughServer) Configure(ctx context.Context, config provider.Config) error {
	served := serve(p.t, Config{State: config.State}).credentials(rand.Text())
	served.Fleet = config.Fleet
	return p.Switch.Configure(ctx, served)
}

func TestConformance(t *testing.T) {
	providertest.Run(t, func(t *testing.T) provider.Provider {
		for _, check := range needNoState {
			if strings.Contains(t.Name(), check) {
				t.Skip("a server always has a state")
			}
		}
		return throughServer{remote.NewSwitch(engine.New()), t}
	})
}
