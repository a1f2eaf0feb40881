package provision_test

import (
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/control/access"
	"github.com/berth-project/berth/provider/store"
	"github.com/berth-project/berth/provider/store/storetest"
)

// leaveSilentAgent gives a machine an agent that is no longer heard.
func (s *site) leaveSilentAgent(machine string) {
	s.Helper()
	storetest.Check(s, storetest.Open(s, s.state).Update(s.Context(), func(tx *store.Tx) error {
		records, err := tx.Records([]string{machine})
		if err != nil {
			return err
		}
		record := records[machine].WithReport(machine, inventory.Machine{Source: inventory.AgentSource, Outage: inventory.AgentSilent})
		if err := tx.PutRecords([]inventory.Record{record}); err != nil {
			return err
		}
		return tx.PutAgents([]access.Agent{{ID: "earlier", Machine: machine, Stale: true}})
	}))
}

func TestAnEarlierSystemsAgentDoesNotMakeAHostDown(t *testing.T) {
	t.Run("deployed by berth", func(t *testing.T) {
		s := newSite(t, 3, "berth")
		s.leaveSilentAgent("node1")
		storetest.Check(t, s.apply())
		storetest.Equal(t, s.lostAfterRefresh(), map[string]string{})
	})
	t.Run("deployed by Juju", func(t *testing.T) {
		s := newSite(t, 3, "berth")
		s.leaveSilentAgent("node1")
		s.export()
		s.jujuDeploys("berth")
		storetest.Equal(t, s.lostAfterRefresh(), map[string]string{})
	})
}

// MAAS names no image for a machine that it has marked fixed, though that runs the same system as before.
func TestARepairedHostIsDownWithoutItsAgent(t *testing.T) {
	s := deployedSite(t, "berth")
	s.MarkBroken("id-node1")
	s.MarkFixed("id-node1")
	storetest.Equal(t, s.lostAfterRefresh(), map[string]string{})
	s.leaveSilentAgent("node1")
	storetest.Equal(t, s.lostAfterRefresh(), map[string]string{"node1": "down"})
}
