//go:build linux

package manual

import (
	"context"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

func TestUndoKeepsAMachineFromAFleetFile(t *testing.T) {
	s := servedSite(t)
	h := s.host("node1")
	s.addMachine(inventory.Machine{Name: "node1", Pool: "gold"})
	s.expect(Enlisted, s.Enlist, "node1.example")
	contains(t, s.expect(Removed, s.Undo, "node1.example").Notices, "a source or a fleet file also tells of it")
	equal(t, h.installed(), nil)
	equal(t, s.machineNames(), []string{"node1"})
}

// allHeld is an inventory whose every machine belongs to the model prod.
type allHeld struct{ provider.Inventory }

func (i allHeld) Machines(ctx context.Context, query provider.MachineQuery) (*provider.MachineList, error) {
	list, err := i.Inventory.Machines(ctx, query)
	if err != nil {
		return nil, err
	}
	for i := range list.Machines {
		list.Machines[i].Model = "prod"
	}
	return list, nil
}

func TestUndoKeepsAMachineThatAModelHolds(t *testing.T) {
	s := newSite(t)
	s.host("node1")
	s.expect(Enlisted, s.Probe, "node1.example")
	s.Inventory = allHeld{s.engine}
	contains(t, s.expect(Unchanged, s.Undo, "node1.example").Notices, "model prod holds it")
	equal(t, s.machineNames(), []string{"node1"})
}

func TestUndoRemovesTheMachineOfAnAgentThatCannotTellTheServer(t *testing.T) {
	s := servedSite(t)
	h := s.host("node1")
	s.builds.binary = s.build(`[ "$*" != leave ] || exit 1` + "\n" + s.agentText("1"))
	s.expect(Enlisted, s.Enlist, "node1.example")
	equal(t, s.expect(Removed, s.Undo, "node1.example").Notices, nil)
	equal(t, h.installed(), nil)
	equal(t, s.machineNames(), nil)
}

func TestUndoSaysWhenItRemovesAFleetFilesEntry(t *testing.T) {
	s := servedSite(t)
	s.host("node1")
	s.addMachine(inventory.Machine{Name: "node1", Pool: "gold"})
	s.builds.binary = s.build(`[ "$*" != leave ] || exit 1` + "\n" + s.agentText("1"))
	s.expect(Enlisted, s.Enlist, "node1.example")
	contains(t, s.expect(Removed, s.Undo, "node1.example").Notices, "removed with its fleet file's entry")
	equal(t, s.machineNames(), nil)
}

func TestUndoOfAnAgentNeedsRoot(t *testing.T) {
	s := servedSite(t)
	h := s.host("node1")
	s.expect(Enlisted, s.Enlist, "node1.example")
	contains(t, s.expect(Failed, s.Undo, "guest@node1.example").Error, "cannot use sudo")
	equal(t, h.status().Joined, true)
}
