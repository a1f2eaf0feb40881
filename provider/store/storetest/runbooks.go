package storetest

import (
	"strings"
	"testing"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/store"
)

func testRunbooks(t *testing.T, state string) {
	s := Open(t, state)
	put(t, s, model("shop", "a"))
	book := provider.Runbook{Nodes: []provider.Node{{Name: "web", Kind: provider.UnitNode}}, Files: map[string][]byte{"digest": {0, 0xff, '\n'}}}
	step := func(operation string, sequence int, status provider.StepStatus) provider.Step {
		return provider.Step{Operation: operation, Of: provider.NodeInstance{Node: "web", Unit: "web/0"}, Sequence: sequence, Status: status, Log: "a\x00b"}
	}
	steps := []provider.Step{step("start", 1, provider.StepDone), step("create", 2, provider.StepFailed)}
	read := func(name string) (stored provider.StoredRunbook, key string) {
		Check(t, s.View(t.Context(), func(tx *store.Tx) error {
			found, err := tx.Runbook(name)
			Check(t, err)
			if found != nil {
				stored.Runbook = *found
			}
			stored.Runbook.Files, err = tx.RunbookFiles(name)
			Check(t, err)
			stored.Steps, err = tx.Steps(name)
			Check(t, err)
			key, err = tx.StepKey(name)
			return err
		}))
		return stored, key
	}
	Check(t, s.Update(t.Context(), func(tx *store.Tx) error {
		Check(t, tx.PutRunbook("shop", provider.Runbook{}))
		Check(t, tx.SetStepKey("shop", "key"))
		Check(t, tx.PutRunbook("shop", book))
		Check(t, tx.PutSteps("other", steps))
		Check(t, tx.PutSteps("shop", []provider.Step{step("create", 0, provider.StepRunning), step("stop", 3, provider.StepDone), steps[1], steps[0]}))
		return tx.DeleteSteps("shop", []provider.Step{step("stop", 0, "")})
	}))
	saved := Backup(t, s)

	Check(t, s.Update(t.Context(), func(tx *store.Tx) error { return tx.DeleteModel("shop") }))
	stored, _ := read("shop")
	Equal(t, stored, provider.StoredRunbook{Steps: []provider.Step{}})
	stored, _ = read("other")
	Equal(t, stored.Steps, steps)

	Check(t, s.Restore(t.Context(), strings.NewReader(saved)))
	stored, key := read("shop")
	Equal(t, stored, provider.StoredRunbook{Runbook: book, Steps: steps})
	Equal(t, key, "key")
}
