package provision_test

import (
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	agentapi "github.com/berth-project/berth/agent/api"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/control"
	"github.com/berth-project/berth/provider/control/access"
	"github.com/berth-project/berth/provider/source/maas/maastest"
	"github.com/berth-project/berth/provider/store/storetest"
)

// during runs another operator's calls while the first request of an op waits.
func (s *site) during(op string, overtake func() error) {
	var once sync.Once
	s.Set(maastest.Options{Before: func(c maastest.Call) {
		if c.Op == op {
			once.Do(func() {
				if err := overtake(); err != nil {
					s.Error(err)
				}
			})
		}
	}})
}

func TestAnImportThatRenumbersHostsDoesNotStopAnApply(t *testing.T) {
	s := newSite(t, 3, "berth")
	s.during("allocate", func() error {
		_, err := s.e.Import(t.Context(), provider.ImportRequest{
			Running:  provider.Model{Name: "live", Hosts: []provider.Host{{ID: "2"}}},
			Machines: []provider.RunningMachine{{Host: "2", Machine: inventory.Machine{Name: "lpar", Source: inventory.JujuSource}}},
		})
		return err
	})
	storetest.Check(t, s.apply())
	storetest.Equal(t, s.Held("berth"), map[string]string{"node0": "Deployed", "node1": "Deployed", "node2": "Deployed"})
	storetest.Equal(t, []provider.State{s.hostOn("node0").State, s.hostOn("lpar").State}, []provider.State{provider.Ready, provider.Confirmed})
}

func TestAnApplyTakesNothingForAModelThatWasMadeAgain(t *testing.T) {
	s := newSite(t, 3, "berth")
	s.during("list", func() error {
		err := s.destroy()
		if err == nil {
			_, err = s.e.Reserve(t.Context(), units(3))
		}
		return err
	})
	storetest.Check(t, s.apply())
	storetest.Equal(t, s.Held("berth"), map[string]string{})
	storetest.Check(t, s.apply())
	s.has("node0", "node1", "node2")
}

func TestAReleasedMachineLosesItsAgent(t *testing.T) {
	s := newSite(t, 3, "berth")
	storetest.Check(t, s.apply())
	issued, err := s.e.Control().NewToken(t.Context(), access.TokenRequest{Machine: "node0", Servers: []string{"berth.example"}})
	storetest.Check(t, err)
	token, err := agentapi.ParseToken(string(issued.Text))
	storetest.Check(t, err)
	report, err := control.NewAgentReport(inventory.Machine{Name: "node0", Base: "ubuntu@24.04", InUse: "a Juju agent"})
	storetest.Check(t, err)
	results, err := s.e.Control().Join(t.Context(), []control.JoinRequest{{Agent: "key", Secret: token.Secret, Report: report, Expires: time.Now().Add(time.Hour)}})
	storetest.Check(t, err)
	storetest.Equal(t, results, []control.Admission{{Machine: "node0", Authority: results[0].Authority}})

	storetest.Check(t, s.destroy())
	admissions, err := s.e.Control().RecordUpdates(t.Context(), []control.AgentUpdate{{Agent: "key"}})
	storetest.Check(t, err)
	storetest.Equal(t, admissions[0].Machine, "")
	again := units(3)
	again.Base = "ubuntu@22.04"
	_, err = s.e.Apply(t.Context(), provider.ApplyRequest{Request: again}, agreeing)
	storetest.Check(t, err)
	s.has("node0", "node1", "node2")
}

// whileListing runs other calls once, after MAAS has made its answer to a listing and before berth has it.
func (s *site) whileListing(overtake func()) {
	var overtaken atomic.Bool
	s.Set(maastest.Options{After: func(c maastest.Call) {
		if c.Op == "list" && !overtaken.Swap(true) {
			overtake()
		}
	}})
}

func TestAnOlderListingDoesNotReplaceANewerOne(t *testing.T) {
	s := newSite(t, 3, "berth")
	s.whileListing(func() {
		s.Remove("id-node0")
		s.Add(maastest.Ready("new", "az1", 8, 32<<10))
		if _, err := s.e.RefreshSources(t.Context(), nil, provider.Operator{}); err != nil {
			t.Error(err)
		}
	})
	older, err := s.e.RefreshSources(t.Context(), nil, provider.Operator{})
	storetest.Check(t, err)
	storetest.Equal(t, older.Changes, nil)
	list, err := s.e.Machines(t.Context(), provider.MachineQuery{})
	storetest.Check(t, err)
	var names []string
	for _, m := range list.Machines {
		names = append(names, m.Name)
	}
	storetest.Equal(t, names, []string{"new", "node1", "node2"})
}

func TestAnOlderFailureDoesNotReplaceANewerListing(t *testing.T) {
	s := newSite(t, 3, "berth")
	s.Inject("list", maastest.Fault{Status: http.StatusGone})
	s.whileListing(func() {
		if _, err := s.e.RefreshSources(t.Context(), nil, provider.Operator{}); err != nil {
			t.Error(err)
		}
	})
	_, err := s.e.RefreshSources(t.Context(), nil, provider.Operator{})
	storetest.Says(t, err, "cannot read source dc1")
	sources, err := s.e.Sources(t.Context())
	storetest.Check(t, err)
	storetest.Equal(t, sources[0].Failure, "")
}
