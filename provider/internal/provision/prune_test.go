package provision_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/store/storetest"
)

func prunedToTwo() provider.Request {
	request := units(2)
	request.Prune = true
	return request
}

func TestPruneGivesMachinesBackByEveryRoad(t *testing.T) {
	for name, prune := range map[string]func(*site, *provider.Plan) (*provider.Plan, error){
		"Reserve": func(s *site, _ *provider.Plan) (*provider.Plan, error) {
			return s.e.Reserve(s.Context(), prunedToTwo())
		},
		"Commit": func(s *site, shown *provider.Plan) (*provider.Plan, error) { return s.e.Commit(s.Context(), shown) },
		"Apply": func(s *site, _ *provider.Plan) (*provider.Plan, error) {
			return s.e.Apply(s.Context(), provider.ApplyRequest{Request: prunedToTwo()}, agreeing)
		},
		"Apply of a plan": func(s *site, shown *provider.Plan) (*provider.Plan, error) {
			return s.e.Apply(s.Context(), provider.ApplyRequest{Plan: shown}, agreeing)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := deployedSite(t, "berth")
			shown, err := s.e.Plan(t.Context(), prunedToTwo())
			storetest.Check(t, err)
			storetest.Equal(t, onMachines(shown), []string{"release-machine node2"})
			storetest.Equal(t, len(s.Held("berth")), 3)
			done, err := prune(s, shown)
			storetest.Check(t, err)
			storetest.Equal(t, onMachines(done), onMachines(shown))
			storetest.Equal(t, s.Held("berth"), map[string]string{"node0": "Deployed", "node1": "Deployed"})
			storetest.Equal(t, len(s.status().Former), 0)
		})
	}
}

func TestPruneTakesAHostThatIsAnothersNowAndLeavesItsMachineAlone(t *testing.T) {
	s := deployedSite(t, "admin")
	s.Edit("id-node0", theirs)
	_, err := s.e.RefreshSources(t.Context(), nil, provider.Operator{})
	storetest.Check(t, err)
	done, err := s.e.Reserve(t.Context(), prunedToTwo())
	storetest.Check(t, err)
	storetest.Equal(t, onMachines(done), []string{"forget-machine node0"})
	storetest.Equal(t, len(s.Held("other")), 1)
}

func TestPruneLeavesRunningWhatWasHandedOver(t *testing.T) {
	s := deployedSite(t, "berth")
	_, err := s.e.HandOver(t.Context(), provider.HandOverRequest{Revision: s.status().Basis.Revision, KnownAs: map[string]string{"2": "manual:node2"}})
	storetest.Check(t, err)
	done, err := s.e.Apply(t.Context(), provider.ApplyRequest{Request: prunedToTwo()}, agreeing)
	storetest.Check(t, err)
	storetest.Equal(t, s.Held("berth")["node2"], "Deployed")
	storetest.Equal(t, s.hostOn("node2").State, provider.Retained)
	storetest.Equal(t, strings.Contains(fmt.Sprint(done.Notices), "--handed-over node2"), true)
}
