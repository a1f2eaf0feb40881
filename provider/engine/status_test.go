package engine_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/engine"
	"github.com/berth-project/berth/provider/format/bundle"
	"github.com/berth-project/berth/provider/store/storetest"
)

func anyOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func engineOn(t *testing.T, state string) *engine.Engine {
	e := engine.New()
	storetest.Check(t, e.Configure(t.Context(), provider.Config{State: state}))
	t.Cleanup(func() { storetest.Check(t, e.Close()) })
	return e
}

// unevenFleet has rare machines of every sort, which a part of it is likely to miss.
func unevenFleet(random *rand.Rand) []inventory.Machine {
	machines := make([]inventory.Machine, 2000)
	for i := range machines {
		m := inventory.Machine{
			Name: fmt.Sprintf("n%04d", i), Arch: "amd64", Cores: anyOf(random, 8, 16), Mem: 64 * inventory.GiB,
			Zone: fmt.Sprint("az", i/100%3), Domains: inventory.Domains{inventory.KindRack: fmt.Sprint("r", i/20)},
		}
		switch random.IntN(600) {
		case 0, 1:
			m.Tags = []string{"rare"}
		case 2:
			m.Zone = anyOf(random, "", "az9")
		case 3:
			m.Arch, m.Spaces = "arm64", []string{"public"}
		case 4, 5, 6:
			m.Tags, m.Domains = []string{"vm"}, inventory.Domains{inventory.KindMachine: fmt.Sprintf("n%04d", random.IntN(len(machines)))}
		}
		machines[i] = m
	}
	return machines
}

// A new process reads only a part of a large fleet, and one that has planned has all of it.
func TestAStatusIsTheSameFromAPartOfTheFleet(t *testing.T) {
	compared, withoutSpare := 0, 0
	for seed := range uint64(4) {
		random, state := rand.New(rand.NewPCG(seed, 0)), t.TempDir()
		whole := engineOn(t, state)
		_, err := whole.AddMachines(t.Context(), unevenFleet(random))
		storetest.Check(t, err)
		for model := range 12 {
			path := filepath.Join(t.TempDir(), "bundle.yaml")
			err := os.WriteFile(path, fmt.Appendf(nil, "applications: {a: {charm: ubuntu, num_units: %d, constraints: %q, annotations: {%s}}}",
				1+random.IntN(4), anyOf(random, "", "cores=16", "tags=rare", "tags=vm", "zones=az1"),
				anyOf(random, "", "zone-spread: even", "zone-spread: distinct", "rack-spread: distinct", "rack-spread: even", "machine-spread: distinct")), 0o600)
			storetest.Check(t, err)
			request, _, err := bundle.Read(path)
			storetest.Check(t, err)
			request.Model = fmt.Sprint("m", model)
			plan, err := whole.Reserve(t.Context(), *request)
			if errors.Is(err, provider.ErrNoPlacement) {
				continue
			}
			storetest.Check(t, err)
			moved := inventory.Overrides{Zone: new("az2"), Domains: &inventory.Domains{inventory.KindRack: "r10"}}
			_, err = whole.EditMachines(t.Context(), provider.MachineEdit{Names: []string{anyOf(random, plan.Hosts[0].Machine, "n1999")}, Set: moved})
			storetest.Check(t, err)

			want, err := whole.Status(t.Context(), request.Model)
			storetest.Check(t, err)
			got, err := engineOn(t, state).Status(t.Context(), request.Model)
			storetest.Check(t, err)
			if !reflect.DeepEqual(got, want) {
				t.Fatalf("seed %d, model %d: a new process says\n%+v\nwant\n%+v", seed, model, got, want)
			}
			compared, withoutSpare = compared+1, withoutSpare+min(1, len(want.Verdict.NoSpare))
		}
	}
	if compared < 30 || withoutSpare == 0 {
		t.Errorf("only %d statuses were compared, and %d lacked a spare", compared, withoutSpare)
	}
}
