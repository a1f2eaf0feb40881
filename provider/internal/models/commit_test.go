package models_test

import (
	"errors"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/engine"
	"github.com/berth-project/berth/provider/internal/models"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/store/storetest"
)

// sharedState opens a state with machines a and b twice, as two processes would.
func sharedState(t *testing.T) (*state.DB, *engine.Engine) {
	dir, db, other := t.TempDir(), &state.DB{}, engine.New()
	storetest.Check(t, db.Configure(dir, nil))
	storetest.Check(t, other.Configure(t.Context(), provider.Config{State: dir}))
	t.Cleanup(func() { storetest.Check(t, errors.Join(db.Close(), other.Close())) })
	_, err := other.AddMachines(t.Context(), []inventory.Machine{{Name: "a"}, {Name: "b"}})
	storetest.Check(t, err)
	return db, other
}

func oneUnit(model string) provider.Request {
	return provider.Request{Model: model, Applications: []provider.ApplicationRequest{{Name: "web", Units: 1}}}
}

// TestOvertaken lets a rival act between a plan and its commit.
func TestOvertaken(t *testing.T) {
	takes := func(model string, machines ...string) func(*engine.Engine) error {
		return func(rival *engine.Engine) error {
			_, err := rival.AddHosts(t.Context(), provider.HostRequest{Model: model, Machines: machines})
			return err
		}
	}
	cordons := func(rival *engine.Engine) error {
		_, err := rival.EditMachines(t.Context(), provider.MachineEdit{Names: []string{"a"}, Set: inventory.Overrides{Cordoned: new(true)}})
		return err
	}
	cases := map[string]struct {
		rival   func(*engine.Engine) error
		plans   int
		machine string // none for a refusal
	}{
		"another machine is taken": {takes("other", "b"), 1, "a"},
		"its machine is taken":     {takes("other", "a"), 2, "b"},
		"its machine is cordoned":  {cordons, 2, "b"},
		"its model is changed":     {takes("ours", "b"), 2, "a"},
		"every machine is taken":   {takes("other", "a", "b"), 2, ""},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			db, rival := sharedState(t)
			plans := 0
			_, err := models.Change(t.Context(), db, "ours", func(snap state.Snapshot) (*provider.Plan, error) {
				plans++
				if plans == 1 {
					storetest.Check(t, c.rival(rival))
				}
				return models.Place(t.Context(), oneUnit("ours"))(snap)
			})
			storetest.Equal(t, plans, c.plans)
			status, statusErr := rival.Status(t.Context(), "ours")
			if c.machine == "" {
				storetest.Is(t, err, provider.ErrNoPlacement)
				storetest.Is(t, statusErr, provider.ErrNotFound)
				return
			}
			storetest.Check(t, err)
			storetest.Check(t, statusErr)
			storetest.Equal(t, status.Units[0].Machine, c.machine)
		})
	}
}

func TestCacheFollowsAnotherProcess(t *testing.T) {
	db, other := sharedState(t)
	wouldTake := func(machine string) {
		t.Helper()
		plan, err := models.Plan(t.Context(), db, "ours", models.Place(t.Context(), oneUnit("ours")))
		storetest.Check(t, err)
		storetest.Equal(t, plan.Units[0].Machine, machine)
	}
	wouldTake("a")
	_, err := other.Reserve(t.Context(), oneUnit("other"))
	storetest.Check(t, err)
	wouldTake("b")
	_, err = other.Release(t.Context(), provider.ReleaseRequest{Model: "other", All: true})
	storetest.Check(t, err)
	wouldTake("a")
	_, err = other.RemoveMachines(t.Context(), []string{"a"})
	storetest.Check(t, err)
	wouldTake("b")
}
