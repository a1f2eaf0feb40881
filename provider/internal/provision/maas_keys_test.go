package provision_test

import (
	"net/http/httptest"
	"testing"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/source/maas/maastest"
	"github.com/berth-project/berth/provider/store/storetest"
)

func (s *site) addAgain(url, key string) error {
	_, err := s.e.AddSource(s.Context(), provider.Source{Name: "dc1", Type: "maas", URL: url, Key: provider.Secret(key)}, provider.Operator{})
	return err
}

func TestAnotherUsersKeyIsRefusedWhileMachinesAreHeld(t *testing.T) {
	s := deployedSite(t, "berth")
	other := s.NewKey("other")
	storetest.Says(t, s.addAgain(s.URL, other), "node0, node1 and node2")
	s.Revoke(maastest.Key)
	storetest.Is(t, s.addAgain(s.URL, other), provider.ErrHeld)
	storetest.Check(t, s.addAgain(s.URL, s.NewKey("berth")))
	storetest.Check(t, s.destroy())
	storetest.Equal(t, s.Held("berth"), map[string]string{})
	storetest.Check(t, s.addAgain(s.URL, other))
}

func TestSameUsersKeyIsTakenWhateverHasBecomeOfTheMachines(t *testing.T) {
	s := deployedSite(t, "berth")
	s.Revoke(maastest.Key)
	s.Remove("id-node0")
	s.Reinstall("id-node1", "other", "")
	s.Release("id-node2")
	storetest.Check(t, s.addAgain(s.URL, s.NewKey("berth")))
}

func TestAnotherMAASIsRefusedWhileMachinesAreHeld(t *testing.T) {
	s := deployedSite(t, "berth")
	storetest.Is(t, s.addAgain(maastest.New(t).URL, maastest.Key), provider.ErrHeld)
	storetest.Is(t, s.addAgain(maastest.New(t, maastest.Fleet(6)...).URL, maastest.Key), provider.ErrHeld)
	secondAddress := httptest.NewServer(s.Server)
	defer secondAddress.Close()
	storetest.Check(t, s.addAgain(secondAddress.URL, maastest.Key))
}

func TestAnAdminsKeyReleasesAnotherUsersAllocationOfOurs(t *testing.T) {
	s := deployedSite(t, "berth")
	storetest.Check(t, s.addAgain(s.URL, maastest.AdminKey))
	s.Transfer("id-node0", "heir")
	s.leaveFailedRelease()
	storetest.Check(t, s.destroy())
	storetest.Equal(t, len(s.Held("berth"))+len(s.Held("heir")), 0)
}

func TestWhatBerthCannotSeeItKeeps(t *testing.T) {
	s := deployedSite(t, "berth")
	s.Transfer("id-node0", "heir")
	s.Transfer("id-node1", "heir")
	s.applyStored()
	storetest.Equal(t, s.hostOn("node0").Owned, true)
	storetest.Says(t, s.destroy(), "--abandon node0")
	storetest.Equal(t, len(s.status().Former), 2)
	_, err := s.releaseMachine("node0", "node0")
	storetest.Check(t, err)
	storetest.Check(t, s.addAgain(s.URL, s.NewKey("heir")))
	storetest.Check(t, s.destroy())
	storetest.Equal(t, s.Held("heir"), map[string]string{"node0": "Deployed"})
}
