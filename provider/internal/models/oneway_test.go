package models_test

import (
	"encoding/json/v2"
	"strings"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/store/storetest"
)

func TestCommitActsOnTheIntentAndNotOnTheChanges(t *testing.T) {
	_, e := sharedState(t)
	must(e.Reserve(t.Context(), oneUnit("ours")))

	grow := must(e.AddHosts(t.Context(), provider.HostRequest{Model: "ours", Count: 1, DryRun: true}))
	grow.Changes = []provider.Change{{Action: provider.RemoveModel, Name: "ours"}}
	must(e.Commit(t.Context(), grow))
	storetest.Equal(t, len(must(e.Status(t.Context(), "ours")).Hosts), 2)

	destroy := must(e.Release(t.Context(), provider.ReleaseRequest{Model: "ours", All: true, DryRun: true}))
	destroy.Changes = nil
	must(e.Commit(t.Context(), destroy))
	storetest.Is(t, failure(e.Status(t.Context(), "ours")), provider.ErrNotFound)
}

func TestWhatIsOnlyShownIsNeverStored(t *testing.T) {
	db, e := sharedState(t)
	must(e.Reserve(t.Context(), oneUnit("ours")))
	must(e.AddMachines(t.Context(), []inventory.Machine{{Name: "a", Unavailable: "no power"}}))

	plan := must(e.AddHosts(t.Context(), provider.HostRequest{Model: "ours", Count: 1, DryRun: true}))
	storetest.Equal(t, []string{plan.Hosts[0].Down, plan.Units[0].Down}, []string{"no power", "its host is down"})
	plan.Hosts[0].Cause, plan.Hosts[1].Condition = "made up", provider.Condition{Reason: provider.ReasonError}
	done := must(e.Commit(t.Context(), plan))
	storetest.Equal(t, done.Spreads[0].Zones[0], provider.ZoneCount{Zone: inventory.DefaultZone, Down: 1})

	stored := must(state.Read(t.Context(), db, func(tx *state.Tx) (state.Snapshot, error) { return tx.ModelSnapshot("ours") }))
	text := string(must(json.Marshal(stored.Model)))
	for _, key := range []string{`"down"`, `"cause"`, `"condition"`} {
		if strings.Contains(text, key) {
			t.Errorf("the stored model has %s: %s", key, text)
		}
	}
}
