package provision_test

import (
	"sync"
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
