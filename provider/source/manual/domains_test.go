package manual

import (
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

func TestEnlistGivesDomainsKindByKind(t *testing.T) {
	for _, withAgent := range []bool{true, false} {
		s := servedSite(t)
		s.host("node1")
		enlist := s.Probe
		if withAgent {
			enlist = s.Enlist
		}
		s.addMachine(inventory.Machine{Name: "node1", Domains: inventory.Domains{"rack": "file", "room": "file"}})
		_, err := s.engine.EditMachines(t.Context(), provider.MachineEdit{Names: []string{"node1"}, Set: inventory.Overrides{Domains: &inventory.Domains{"row": "set"}}})
		must(t, err)
		s.Domains = inventory.Domains{"rack": "r1", "power": "a", "row": "1"}
		contains(t, enlist(t.Context(), targets(t, "node1.example"))[0].Notices, "its row stays as set earlier")
		s.Domains = inventory.Domains{"pdu": "7"}
		s.expect(Updated, enlist, "node1.example")
		s.Domains = nil
		s.expect(Unchanged, enlist, "node1.example")
		equal(t, s.machines()[0].Domains.String(), "rack=r1,pdu=7,power=a,room=file,row=set")
	}
}
