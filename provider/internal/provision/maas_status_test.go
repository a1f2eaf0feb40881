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

// lostAfterRefresh says of each host that is down or taken which it is. It checks that the refresh only reads.
func (s *site) lostAfterRefresh() map[string]string {
	s.Helper()
	s.Calls()
	_, err := s.e.RefreshSources(s.Context(), nil, agreeing)
	storetest.Check(s, err)
	for _, c := range s.Calls() {
		if len(c.Form) > 0 {
			s.Errorf("a refresh called %s", c.Op)
		}
	}
	lost := map[string]string{}
	for _, h := range s.status().Hosts {
		if h.Down != "" {
			lost[h.Machine] = "down"
		}
		if h.Taken != "" {
			lost[h.Machine] = "taken"
		}
	}
	return lost
}

// exportedSite has handed node0 to node2 over to Juju.
func exportedSite(t *testing.T, user string) *site {
	s := newSite(t, 6, user)
	s.export()
	return s
}

// jujuDeployedSite is one whose machines berth has seen Juju take.
func jujuDeployedSite(t *testing.T, user string) *site {
	s := exportedSite(t, user)
	s.jujuDeploys(user)
	s.lostAfterRefresh()
	return s
}

// export reserves three hosts, and hands them over to Juju.
func (s *site) export() {
	s.Helper()
	request := units(3)
	request.Settings = provider.SettingsChange{}
	_, err := s.e.Reserve(s.Context(), request)
	storetest.Check(s, err)
	export := provider.HandOverRequest{Revision: s.status().Basis.Revision, KnownAs: map[string]string{}}
	for _, h := range s.status().Hosts {
		export.KnownAs[h.ID] = h.InstanceID
	}
	_, err = s.e.HandOver(s.Context(), export)
	storetest.Check(s, err)
}

func (s *site) jujuDeploys(user string) {
	for _, h := range s.status().Hosts {
		storetest.Equal(s, s.JujuDeploy(h.InstanceID, user, "0b5e55ed-uuid"), true)
	}
}

func (s *site) importFromJuju() {
	s.Helper()
	request := provider.ImportRequest{Running: provider.Model{Name: "live", Applications: []provider.Application{{Name: "mon"}}}}
	for _, h := range s.status().Hosts {
		request.Running.Hosts = append(request.Running.Hosts, provider.Host{ID: h.ID})
		request.Running.Units = append(request.Running.Units, provider.Unit{Name: "mon/" + h.ID, Host: h.ID})
		machine := inventory.Machine{Name: h.Machine, InstanceID: h.InstanceID, Source: inventory.JujuSource}
		request.Machines = append(request.Machines, provider.RunningMachine{Host: h.ID, Machine: machine})
	}
	_, err := s.e.Import(s.Context(), request)
	storetest.Check(s, err)
}

func TestRefreshShowsWhatBecameOfAHost(t *testing.T) {
	sites := map[string]func(*testing.T, string) *site{
		"deployed by berth": deployedSite,
		"deployed by Juju":  jujuDeployedSite,
		"imported from Juju": func(t *testing.T, user string) *site {
			s := exportedSite(t, user)
			s.jujuDeploys(user)
			s.importFromJuju()
			return s
		},
	}
	const id = "id-node1"
	for name, c := range map[string]struct {
		play func(*site)
		want string
	}{
		"broken": {func(s *site) { s.MarkBroken(id) }, "down"},
		"broken, with no owner": {func(s *site) {
			s.Set(maastest.Options{Version: "3.5.0"})
			s.MarkBroken(id)
		}, "down"},
		"in Rescue mode": {func(s *site) { s.Rescue(id, s.user) }, "down"},
		"deleted":        {func(s *site) { s.Remove(id) }, "down"},
		"released":       {func(s *site) { s.Release(id) }, "down"},
		"another user's": {func(s *site) { s.Reinstall(id, "other", "") }, "taken"},
	} {
		for how, newSite := range sites {
			for _, user := range []string{"berth", "admin"} {
				t.Run(fmt.Sprintf("%s, %s, key of %s", how, name, user), func(t *testing.T) {
					s := newSite(t, user)
					c.play(s)
					for range 2 {
						storetest.Equal(t, s.lostAfterRefresh(), map[string]string{"node1": c.want})
					}
				})
			}
		}
	}
}

func TestWhatJujuTookAsPlannedIsNotLost(t *testing.T) {
	for _, user := range []string{"berth", "admin"} {
		for _, jujuUser := range []string{user, "juju"} {
			t.Run(fmt.Sprintf("key of %s, Juju as %s", user, jujuUser), func(t *testing.T) {
				s := exportedSite(t, user)
				storetest.Equal(t, s.lostAfterRefresh(), map[string]string{})
				s.jujuDeploys(jujuUser)
				storetest.Equal(t, s.lostAfterRefresh(), map[string]string{})
				hidden := user == "berth" && jujuUser == "juju"
				storetest.Equal(t, strings.Contains(fmt.Sprint(s.status().Notices), "cannot see"), hidden)
				s.importFromJuju()
				storetest.Equal(t, s.lostAfterRefresh(), map[string]string{})
				storetest.Check(t, s.addAgain(s.URL, s.NewKey("admin")))
				storetest.Equal(t, s.lostAfterRefresh(), map[string]string{})
				storetest.Equal(t, s.status().Verdict.OK, true)
				storetest.Is(t, s.addAgain(s.URL, s.NewKey("other")), provider.ErrHeld)
			})
		}
	}
}

func TestRefreshReadsJujusMachinesOnce(t *testing.T) {
	s := exportedSite(t, "berth")
	s.jujuDeploys("berth")
	s.lostAfterRefresh()
	refresh, err := s.e.RefreshSources(t.Context(), nil, agreeing)
	storetest.Check(t, err)
	storetest.Equal(t, len(refresh.Changes), 0)
	for _, c := range s.Calls() {
		if c.Op == "read" || c.Query.Has("id") && !c.Query.Has("agent_name") {
			t.Errorf("machines were read again: %+v", c)
		}
	}
}

func TestOneRefreshJudgesAMachineImportedWhileHidden(t *testing.T) {
	s := newSite(t, 2, "berth")
	const id = "id-node1"
	storetest.Equal(t, s.JujuDeploy(id, "juju", "0b5e55ed-uuid"), true)
	_, err := s.e.RefreshSources(t.Context(), nil, agreeing)
	storetest.Check(t, err)
	_, err = s.e.Import(t.Context(), provider.ImportRequest{
		Running:  provider.Model{Name: "live", Hosts: []provider.Host{{ID: "0"}}},
		Machines: []provider.RunningMachine{{Host: "0", Machine: inventory.Machine{Name: "node1", InstanceID: id, Source: inventory.JujuSource}}},
	})
	storetest.Check(t, err)
	storetest.Equal(t, s.lostAfterRefresh(), map[string]string{})
	s.Release(id)
	storetest.Equal(t, s.lostAfterRefresh(), map[string]string{"node1": "down"})
}

func TestEvidenceCountsTheHostsThatMAASHides(t *testing.T) {
	for jujuUser, hidden := range map[string]int{"juju": 3, "berth": 0} {
		t.Run(jujuUser, func(t *testing.T) {
			s := exportedSite(t, "berth")
			s.jujuDeploys(jujuUser)
			s.importFromJuju()
			s.lostAfterRefresh()
			evidence := s.status().Verdict.Evidence[0]
			storetest.Equal(t, []int{evidence.Hosts, evidence.Hidden}, []int{3, hidden})
		})
	}
}
