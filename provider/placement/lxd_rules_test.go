package placement_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/placement"
)

func TestContainersGoWhereLXDAllowsThem(t *testing.T) {
	restricted := machine{Name: "a", Cores: 2, LXD: &inventory.LXD{Pools: []string{"fast"}, Restrictions: []inventory.Restrictions{{Project: "team"}}}}
	poolless := machine{Name: "b", Cores: 4, LXD: &inventory.LXD{Pools: []string{"default"}}}
	suitable := machine{Name: "c", Cores: 8, LXD: &inventory.LXD{Pools: []string{"fast"}}}
	placeOn := func(machines ...machine) (*provider.Plan, error) {
		r := request{Applications: apps{app("web", 1, "root-disk-source=fast", best, "lxd:new")}}
		r.Settings.Deployer = new(provider.DeployerBerth)
		fleet := placement.NewFleet(machines)
		draft, err := layout.Expand(&provider.Model{}, r, fleet.Has)
		if err != nil {
			t.Fatal(err)
		}
		draft.Model.Containers[0].Profiles = []string{"nesting"}
		return placement.Place(t.Context(), fleet, &provider.Model{}, draft, placement.Options{Profiles: profiles.Builtin()})
	}
	if plan, err := placeOn(restricted, poolless, suitable); err != nil || plan.Hosts[0].Machine != "c" {
		t.Errorf("got %+v, %v", plan, err)
	}
	_, err := placeOn(restricted, poolless)
	refusal, ok := errors.AsType[*provider.Refusal](err)
	if !ok {
		t.Fatalf("got %v", err)
	}
	got := fmt.Sprint(refusal.Shortages[0].Remedies[0].Nearest)
	if !strings.Contains(got, "restricted.containers.nesting") || !strings.Contains(got, "no storage pool fast") {
		t.Errorf("got %s", got)
	}
}
