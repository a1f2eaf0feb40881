package provision_test

import (
	"testing"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/source/maas/maastest"
	"github.com/berth-project/berth/provider/store/storetest"
)

const rackID = "id-node1"

func TestHostThatBecomesAControllerIsNotLost(t *testing.T) {
	for how, newSite := range map[string]func(*testing.T, string) *site{
		"deployed by berth": deployedSite,
		"deployed by Juju":  jujuDeployedSite,
		"deployed by Juju since the last refresh": func(t *testing.T, user string) *site {
			s := exportedSite(t, user)
			s.jujuDeploys(user)
			return s
		},
	} {
		t.Run(how, func(t *testing.T) {
			s := newSite(t, "berth")
			storetest.Equal(t, s.InstallRack(rackID), true)
			for range 2 {
				storetest.Equal(t, s.lostAfterRefresh(), map[string]string{})
			}
			storetest.Equal(t, s.DeleteRack(rackID), true)
			storetest.Equal(t, s.lostAfterRefresh(), map[string]string{})
			s.InstallRack(rackID)
			s.Remove(rackID)
			storetest.Equal(t, s.lostAfterRefresh(), map[string]string{"node1": "down"})
		})
	}
}

func TestControllerThatWasNotTheModelsIsTaken(t *testing.T) {
	t.Run("reserved", func(t *testing.T) {
		s := newSite(t, 6, "berth")
		_, err := s.e.Reserve(t.Context(), units(3))
		storetest.Check(t, err)
		s.Deploy(rackID, "berth", "")
		s.InstallRack(rackID)
		storetest.Equal(t, s.lostAfterRefresh(), map[string]string{"node1": "taken"})
		s.applyStored()
		storetest.Equal(t, s.hostOn("node4").State, provider.Ready)
	})
	t.Run("released", func(t *testing.T) {
		s := deployedSite(t, "berth")
		s.Release(rackID)
		s.lostAfterRefresh()
		s.Deploy(rackID, "other", "")
		s.InstallRack(rackID)
		storetest.Equal(t, s.lostAfterRefresh(), map[string]string{"node1": "taken"})
	})
}

// User data can install the controller before berth has seen the deployment end.
func TestApplyFinishesOnAController(t *testing.T) {
	s := newSite(t, 6, "berth")
	s.Set(maastest.Options{After: func(c maastest.Call) {
		if c.Op == "deploy" && c.ID == rackID {
			s.Edit(rackID, (*maastest.Machine).Finish)
			s.InstallRack(rackID)
		}
	}})
	storetest.Check(t, s.apply())
	h := s.hostOn("node1")
	storetest.Equal(t, []any{h.State, h.Address, h.SSHUser}, []any{provider.Ready, s.Machine(rackID).IPAddresses[0], "ubuntu"})
	storetest.Equal(t, len(s.applyStored().Changes), 0)
	_, err := s.releaseMachine("node1", "node1")
	storetest.Check(t, err)
}

func TestControllerIsHeldUntilItCanBeReleased(t *testing.T) {
	s := deployedSite(t, "berth")
	s.InstallRack(rackID)
	for range 2 {
		_, err := s.releaseMachine("node1")
		storetest.Says(t, err, "it is a MAAS rack controller")
		storetest.Equal(t, s.hostOn("node1").Owned, true)
	}
	s.DeleteRack(rackID)
	_, err := s.releaseMachine("node1")
	storetest.Check(t, err)
	storetest.Equal(t, s.Held("berth"), map[string]string{"node0": "Deployed", "node2": "Deployed"})
}
