package view

import (
	"strings"
	"testing"

	"github.com/berth-project/berth/provider"
)

func TestNextStepsNameWhoCarriesAMoveOut(t *testing.T) {
	for want, move := range map[string]provider.Move{
		"berth apply --model m":            {Deployer: provider.DeployerBerth},
		"berth export --model m --as juju": {Deployer: provider.DeployerJuju},
		"Terraform configuration":          {Deployer: provider.DeployerJuju, Managed: true},
	} {
		move.Model = "m"
		lines := nextSteps(&provider.Relocation{Moves: []provider.Move{move}})
		if len(lines) != 3 || !strings.Contains(lines[1], want) {
			t.Errorf("%+v: got %q, want one step with %q", move, lines, want)
		}
	}
}
