package placement_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/placement"
)

func TestMissingSparesAreThoseThatAMoveLacks(t *testing.T) {
	if testing.Short() {
		t.Skip("a long search")
	}
	seen := map[string]int{}
	for seed := range uint64(*worlds / 8) {
		fleet, model := agedCloud(rand.New(rand.NewPCG(seed, 13)))
		fitting := map[string]int{}
		for _, missing := range placement.MissingSpares(fleet, model, nil) {
			for _, host := range missing.Hosts {
				fitting[host] = missing.Fitting
			}
		}
		for _, h := range model.Hosts {
			draft, err := layout.Vacate(model, provider.ReplaceRequest{Host: h.ID}, fleet.Has)
			if err == nil {
				_, err = placement.Place(t.Context(), fleet, model, draft, placement.Options{Moves: true})
			}
			spares, missing := fitting[h.ID]
			if missing && !errors.Is(err, provider.ErrNoPlacement) || !missing && err != nil {
				t.Fatalf("seed %d: host %s lacks a spare: %v, but its move gives: %v\n%s", seed, h.ID, missing, err, describeCloud(fleet, model))
			}
			seen[fmt.Sprint("missing ", missing, ", by policy ", spares > 0, ", guest ", h.Guest != nil)]++
		}
	}
	t.Log(seen)
	if len(seen) < 6 {
		t.Errorf("some kind of case is missing: %v", seen)
	}
}

// Where LXD chooses the member, a tag that only one has rules out all. A host that asks for no tag still has a spare.
func TestOneHostsConstraintsCostAnotherNoSpare(t *testing.T) {
	members := roomyMembers(2)
	members[0].Tags = []string{"fast"}
	model := &mustPlace(t, members, request{Applications: apps{app("a", 1, "", best), app("b", 1, "tags=fast", best)}}).Model
	for i := range members {
		members[i].Capacity.Project = &inventory.Project{Name: "team", ChoosesMember: true}
	}
	missing := placement.MissingSpares(holding(members, model), model, nil)
	if len(missing) != 1 || !slices.Equal(missing[0].Hosts, []string{"1"}) {
		t.Errorf("got %+v, want only host 1", missing)
	}
}

// BenchmarkMissingSpares times it beside the audit that a status makes anyway, for 10,000 hosts.
func BenchmarkMissingSpares(b *testing.B) {
	many := manyApps(100, 100, provider.SpreadEven, 50)
	for _, c := range []struct {
		name     string
		machines int
		request  request
	}{
		{"even", 100_000, many},
		{"distinct over racks", 100_000, spreadOver(many, inventory.KindRack, provider.SpreadDistinct)},
		{"even over racks and feeds", 100_000, spreadOver(spreadOver(many, inventory.KindRack, provider.SpreadEven), power, provider.SpreadEven)},
		{"few spares", 11_000, spreadOver(manyApps(200, 50, provider.SpreadEven, 20), inventory.KindRack, provider.SpreadDistinct)},
	} {
		b.Run(c.name, func(b *testing.B) {
			machines := inRacks(variedFleet(c.machines), 40)
			fleet, model := placement.NewFleet(machines), &mustPlace(b, machines, c.request).Model
			b.Run("audit", func(b *testing.B) {
				for b.Loop() {
					placement.Audit(fleet, model)
				}
			})
			b.Run("spares", func(b *testing.B) {
				for b.Loop() {
					placement.MissingSpares(fleet, model, nil)
				}
			})
		})
	}
}
