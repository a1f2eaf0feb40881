package provision_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/source/maas"
	"github.com/berth-project/berth/provider/source/maas/maastest"
	"github.com/berth-project/berth/provider/store/storetest"
)

// deployedSite has node0 to node2 deployed, on a MAAS that leaves a broken machine its owner.
func deployedSite(t *testing.T, user string) *site {
	s := newSite(t, 6, user)
	s.Set(maastest.Options{Version: "3.6.1"})
	storetest.Check(t, s.apply())
	return s
}

func (s *site) releaseMachine(machine string, abandon ...string) (*provider.Plan, error) {
	return s.e.Release(s.Context(), provider.ReleaseRequest{Hosts: []string{machine}, Abandon: abandon})
}

// leaveFailedRelease releases node1, which ends in "Releasing failed".
func (s *site) leaveFailedRelease() {
	s.Helper()
	s.Edit("id-node1", func(m *maastest.Machine) { m.FailsRelease = true })
	_, err := s.releaseMachine("node1")
	storetest.Says(s, err, "Releasing failed")
}

// applyStored applies the model as it is.
func (s *site) applyStored() *provider.Plan {
	s.Helper()
	plan, err := s.e.Apply(s.Context(), provider.ApplyRequest{}, agreeing)
	storetest.Check(s, err)
	return plan
}

// onMachines lists what a plan did with machines in their source.
func onMachines(plan *provider.Plan) (done []string) {
	for _, c := range plan.Changes {
		if strings.HasSuffix(string(c.Action), "-machine") {
			done = append(done, fmt.Sprint(c.Action, " ", c.Machine))
		}
	}
	slices.Sort(done)
	return done
}

func TestLeftOverReleaseSparesTheNextUser(t *testing.T) {
	for _, agent := range []string{"juju", ""} {
		t.Run("agent name "+agent, func(t *testing.T) {
			s := deployedSite(t, "berth")
			s.leaveFailedRelease()
			s.MarkBroken("id-node1")
			s.MarkFixed("id-node1")
			storetest.Equal(t, s.Deploy("id-node1", "berth", agent), true)
			plan := s.applyStored()
			storetest.Equal(t, s.Held("berth")["node1"], "Deployed")
			storetest.Equal(t, onMachines(plan), []string{"forget-machine node1"})
			storetest.Equal(t, len(plan.Former), 0)
		})
	}
}

func TestApplyListsTheReleaseThatItFinishes(t *testing.T) {
	s := deployedSite(t, "berth")
	s.leaveFailedRelease()
	storetest.Equal(t, onMachines(s.applyStored()), []string{"release-machine node1"})
	s.has("node0", "node2")
}

func TestBrokenMachineGoesBackOnlyByName(t *testing.T) {
	s := deployedSite(t, "berth")
	s.leaveFailedRelease()
	s.MarkBroken("id-node1")
	plan := s.applyStored()
	storetest.Equal(t, s.Machine("id-node1").Status, maas.StatusBroken)
	storetest.Equal(t, strings.Contains(fmt.Sprint(plan.Notices), "berth release node1"), true)
	_, err := s.releaseMachine("node2")
	storetest.Check(t, err)
	storetest.Says(t, s.destroy(), "berth release node1")
	storetest.Equal(t, s.Held("berth"), map[string]string{"node1": "Broken"})
	plan, err = s.releaseMachine("node1")
	storetest.Check(t, err)
	storetest.Equal(t, onMachines(plan), []string{"release-machine node1"})
	storetest.Equal(t, s.Machine("id-node1").Status, maas.StatusReady)
}

func TestReleaseSaysWhatItLeftAlone(t *testing.T) {
	s := newSite(t, 6, "berth")
	storetest.Check(t, s.apply())
	s.MarkBroken("id-node0") // which this MAAS leaves with no owner
	s.Remove("id-node1")
	plan, err := s.e.Release(t.Context(), provider.ReleaseRequest{All: true})
	storetest.Check(t, err)
	storetest.Equal(t, onMachines(plan), []string{"forget-machine node0", "forget-machine node1", "release-machine node2"})
	storetest.Equal(t, s.Machine("id-node0").Status, maas.StatusBroken)
}

func TestRescuedMachineIsKept(t *testing.T) {
	s := deployedSite(t, "admin")
	s.Rescue("id-node1", "admin2")
	storetest.Says(t, s.destroy(), "Rescue mode")
	_, err := s.releaseMachine("node1")
	storetest.Says(t, err, "Rescue mode")
	s.ExitRescue("id-node1")
	storetest.Check(t, s.destroy())
	storetest.Equal(t, s.Machine("id-node1").Status, maas.StatusReady)
}

func TestEachChangeFollowsItsOwnProof(t *testing.T) {
	for _, op := range []string{"deploy", "release"} {
		t.Run(op, func(t *testing.T) {
			s := newSite(t, 12, "admin")
			apply := func() error {
				_, err := s.e.Apply(t.Context(), provider.ApplyRequest{Request: units(9)}, agreeing)
				return err
			}
			// As the first change arrives, the machine that is last in the queue changes hands.
			var last string
			steal := sync.OnceFunc(func() {
				hosts := s.status().Holding()
				last = hosts[len(hosts)-1].InstanceID
				s.Release(last)
				s.Allocate(last, "other", "")
			})
			s.Set(maastest.Options{Before: func(c maastest.Call) {
				if c.Op == op {
					steal()
				}
			}})
			storetest.Check(t, apply())
			if op == "release" {
				storetest.Check(t, s.destroy())
			}
			storetest.Equal(t, s.Held("other"), map[string]string{strings.TrimPrefix(last, "id-"): "Allocated"})
		})
	}
}

func TestReleasingCostsLittleMoreThanACallAMachine(t *testing.T) {
	s := newSite(t, 40, "berth")
	_, err := s.e.Apply(t.Context(), provider.ApplyRequest{Request: units(36)}, agreeing)
	storetest.Check(t, err)
	s.Calls()
	storetest.Check(t, s.destroy())
	storetest.Equal(t, s.count(), map[string]int{"release": 36, "list": 1 + 36/4, "whoami": 1, "images": 1})
}
