package provision_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/source/maas/maastest"
	"github.com/berth-project/berth/provider/store/storetest"
)

func TestApplyForJujuChecksAgainWhatDidNotPass(t *testing.T) {
	s := newSite(t, 3, "berth")
	request := provider.ApplyRequest{Request: units(3)}
	request.Request.Settings.Deployer = nil
	s.Edit("id-node1", theirs)
	for range 2 {
		_, err := s.e.Apply(t.Context(), request, agreeing)
		storetest.Is(t, err, provider.ErrNoPlacement)
	}
	s.Edit("id-node1", (*maastest.Machine).Free)
	_, err := s.e.Apply(t.Context(), request, agreeing)
	storetest.Check(t, err)
	storetest.Equal(t, s.hostOn("node1").State, provider.Reserved)
	storetest.Equal(t, s.Held("berth"), map[string]string{})
}

func TestHostsThatJujuHasAreNeitherReleasedNorLost(t *testing.T) {
	s := newSite(t, 3, "berth")
	storetest.Check(t, s.apply())
	running := provider.ImportRequest{Running: provider.Model{Name: "live"}}
	for _, h := range s.status().Hosts {
		running.Running.Hosts = append(running.Running.Hosts, provider.Host{ID: h.ID})
		machine := inventory.Machine{Name: h.Machine, InstanceID: h.InstanceID, Source: inventory.JujuSource}
		running.Machines = append(running.Machines, provider.RunningMachine{Host: h.ID, Machine: machine})
	}
	for _, hosts := range []int{3, 2} {
		running.Running.Hosts, running.Machines = running.Running.Hosts[:hosts], running.Machines[:hosts]
		_, err := s.e.Import(t.Context(), running)
		storetest.Check(t, err)
	}
	storetest.Equal(t, s.hostOn("node2").State, provider.Retained)
	storetest.Equal(t, strings.Count(s.hostOn("node2").Cause, "berth release --handed-over node2 gives"), 1)

	t.Log("the status may have been filtered, so only a release that says so gives back what it left out")
	for _, handedOver := range []bool{false, true} {
		storetest.Equal(t, s.Held("berth")["node2"], "Deployed")
		_, err := s.e.Release(t.Context(), provider.ReleaseRequest{Hosts: []string{"node2"}, HandedOver: handedOver})
		storetest.Check(t, err)
	}
	plan, err := s.e.Release(t.Context(), provider.ReleaseRequest{All: true})
	storetest.Check(t, err)
	storetest.Equal(t, s.Held("berth"), map[string]string{"node0": "Deployed", "node1": "Deployed"})
	storetest.Equal(t, strings.Count(fmt.Sprint(plan.Notices), "berth release --model default --handed-over node0 node1"), 1)
	storetest.Equal(t, strings.Count(s.hostOn("node0").Cause, "berth release --handed-over node0 gives"), 1)

	t.Log("they stay the model's, whatever is repeated, until a release asks for them too")
	storetest.Equal(t, strings.Contains(plan.Changes[len(plan.Changes)-1].Detail, "until then it stays"), true)
	plan, err = s.e.Release(t.Context(), provider.ReleaseRequest{All: true})
	storetest.Check(t, err)
	storetest.Equal(t, len(plan.Changes), 0)
	for _, handedOver := range []bool{false, true} {
		storetest.Equal(t, len(s.status().Former), 2)
		_, err = s.e.Release(t.Context(), provider.ReleaseRequest{Hosts: []string{"node0"}, HandedOver: handedOver})
		storetest.Check(t, err)
	}
	storetest.Equal(t, s.Held("berth"), map[string]string{"node1": "Deployed"})

	t.Log("an import takes one back, and the model lives again")
	running.Running.Hosts, running.Machines = running.Running.Hosts[1:], running.Machines[1:]
	_, err = s.e.Import(t.Context(), running)
	storetest.Check(t, err)
	status := s.status()
	storetest.Equal(t, []any{len(status.Former), status.Dying, status.Hosts[0].Machine, status.Hosts[0].Owned}, []any{0, false, "node1", true})

	shown, err := s.e.Release(t.Context(), provider.ReleaseRequest{All: true, HandedOver: true, DryRun: true})
	storetest.Check(t, err)
	_, err = s.e.Commit(t.Context(), shown)
	storetest.Check(t, err)
	storetest.Equal(t, s.Held("berth"), map[string]string{})
}
