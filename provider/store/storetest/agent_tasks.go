package storetest

import (
	"maps"
	"slices"
	"testing"

	"github.com/berth-project/berth/profiles/lxdstate"
	"github.com/berth-project/berth/provider/store"
)

func testAgentTasksOfAModel(t *testing.T, state string) {
	Check(t, Open(t, state).Update(t.Context(), func(tx *store.Tx) error {
		// Every task has an instance of the wanted model's name, and SQL's LIKE takes all the models' names for that one.
		desired := lxdstate.Desired{Instances: []lxdstate.InstanceSpec{{Name: "a_b"}}}
		for machine, model := range map[string]string{"n1": "a_b", "n2": "a-b", "n3": "A_B", "n4": "a_b"} {
			Check(t, tx.PutAgentTask(machine, store.AgentTask{Model: model, Desired: desired}))
		}
		tasks, err := tx.AgentTasksOf("a_b")
		Equal(t, slices.Sorted(maps.Keys(tasks)), []string{"n1", "n4"})
		return err
	}))
}
