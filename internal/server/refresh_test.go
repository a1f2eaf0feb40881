package server

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/berth-project/berth/profiles/daemon/lxdtest"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/control"
	"github.com/berth-project/berth/provider/source/maas/maastest"
)

const often = 50 * time.Millisecond

// addMAAS adds a source with a machine in each of three zones, named NAME-a and so on.
func (s *site) addMAAS(name string) *maastest.Server {
	s.Helper()
	fake := maastest.New(s.T, maastest.Ready(name+"-a", "az1", 4, 8192), maastest.Ready(name+"-b", "az2", 4, 8192), maastest.Ready(name+"-c", "az3", 4, 8192))
	ok(s.T, errorOf(s.local.AddSource(s.Context(), provider.Source{Name: name, Type: "maas", URL: fake.URL, Key: maastest.Key}, provider.Operator{})))
	return fake
}

func (s *site) deployMonitors() {
	s.Helper()
	request := provider.Request{Deployer: provider.DeployerBerth, Applications: []provider.ApplicationRequest{{Name: "mon", Units: 3}}}
	ok(s.T, errorOf(s.local.Apply(s.Context(), provider.ApplyRequest{Request: request}, provider.Operator{})))
}

func (s *site) scrape() string {
	s.Helper()
	response, err := http.Get("http://" + s.monitor.Addr().String() + "/metrics")
	ok(s.T, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	ok(s.T, err)
	return string(text)
}

// exports waits for a scrape that has all of some lines.
func (s *site) exports(lines ...string) {
	s.Helper()
	eventually(s.T, "the metrics have "+strings.Join(lines, ", "), func() bool {
		text := s.scrape()
		for _, line := range lines {
			if !strings.Contains(text, "\n"+line+"\n") {
				return false
			}
		}
		return true
	})
}

// countLists counts a fake's listings from now on. Each waits for hold, if that is set.
func countLists(fake *maastest.Server, hold <-chan struct{}) *atomic.Int64 {
	var lists atomic.Int64
	fake.Set(maastest.Options{Before: func(call maastest.Call) {
		if call.Op == "list" && len(call.Query) == 0 {
			lists.Add(1)
			if hold != nil {
				<-hold
			}
		}
	}})
	return &lists
}

func TestMetricsFollowTheSources(t *testing.T) {
	t.Parallel()
	s := serve(t, Config{Monitor: "127.0.0.1:0", StaleAfter: quick, RefreshEvery: often})
	fake := s.addMAAS("dc1")
	s.deployMonitors()
	const mon = `{application="mon",model="default"} `
	const dc1 = `{model="default",source="dc1"} `
	s.exports(`berth_model_ok{model="default"} 1`, "berth_application_units"+mon+"3", "berth_application_risks"+mon+"0", "berth_source_read_failed"+dc1+"0")

	fake.Set(maastest.Options{Before: func(maastest.Call) { fake.Inject("list", maastest.Fault{Status: http.StatusUnauthorized}) }})
	s.exports(`berth_model_ok{model="default"} 0`, `berth_model_hosts_down{model="default"} 0`, "berth_source_read_failed"+dc1+"1")
	fake.Set(maastest.Options{})

	fake.Remove("id-dc1-a")
	s.exports(`berth_model_ok{model="default"} 0`, `berth_model_hosts_down{model="default"} 1`, "berth_source_read_failed"+dc1+"0",
		"berth_application_units_lost"+mon+"1", "berth_application_majority_lost"+mon+"0", "berth_application_risks"+mon+"4")
	fake.Edit("id-dc1-b", func(m *maastest.Machine) {
		m.Free()
		m.Take("berth", "another tool")
	})
	s.exports(`berth_model_hosts_taken{model="default"} 1`, "berth_application_majority_lost"+mon+"1")
	if text := s.scrape(); strings.Contains(text, "dc1-") || !strings.Contains(text, "berth_source_age_seconds"+dc1) {
		t.Errorf("want the source's age and no machine's name in\n%s", text)
	}
}

// countingModels is a state of one model, which counts its reads and can fail.
type countingModels struct {
	otherCalls
	reads int
	err   error
}

// otherCalls renames the interface, whose own name is also that of a method.
type otherCalls interface{ provider.Models }

func (m *countingModels) Models(context.Context) ([]provider.ModelSummary, error) {
	m.reads++
	return []provider.ModelSummary{{Name: "prod"}}, nil
}

func (m *countingModels) Status(context.Context, string) (*provider.Plan, error) {
	m.reads++
	return &provider.Plan{Name: "prod", Verdict: &provider.Verdict{OK: true}}, m.err
}

func TestScrapesReadNoStateAndKeepNoOldVerdict(t *testing.T) {
	t.Parallel()
	models := &countingModels{}
	// No round comes in this test's time, so only the test updates.
	s := serve(t, Config{Monitor: "127.0.0.1:0", StaleAfter: 24 * time.Hour}, func(s *Server) { s.metrics.verdicts.models = models })
	s.exports(`berth_model_ok{model="prod"} 1`)
	for range 20 {
		s.scrape()
	}
	same(t, models.reads, 2)
	models.err = errors.New("unreadable")
	says(t, s.metrics.verdicts.update(t.Context()), "unreadable")
	s.exports(`berth_model_ok{model="prod"} 0`)
}

func TestRefreshesThatFindNothingAreNotLogged(t *testing.T) {
	t.Parallel()
	s := serve(t, Config{StaleAfter: quick, RefreshEvery: often})
	fake := s.addMAAS("dc1")
	s.deployMonitors()
	entries := func() int {
		log, err := s.local.Control().Log(t.Context(), 100)
		ok(t, err)
		return len(log)
	}
	lists := countLists(fake, nil)
	// The first may still learn something of the machines that were just deployed.
	eventually(t, "it has refreshed", func() bool { return lists.Load() >= 2 })
	before := entries()
	eventually(t, "it has refreshed again and again", func() bool { return lists.Load() >= 6 })
	same(t, entries(), before)
	fake.Add(maastest.Ready("new", "az1", 4, 8192))
	eventually(t, "a change is logged", func() bool { return entries() == before+1 })
}

func TestASourceThatHangsHoldsNothingUp(t *testing.T) {
	t.Parallel()
	s := serve(t, Config{StaleAfter: quick, RefreshEvery: often})
	hold := make(chan struct{})
	defer close(hold)
	hung := countLists(s.addMAAS("dc1"), hold)
	eventually(t, "a read hangs", func() bool { return hung.Load() > 0 })
	well := countLists(s.addMAAS("dc2"), nil)
	eventually(t, "the other source is read", func() bool { return well.Load() >= 3 })
	s.joined("node")
	s.stop()
	same(t, hung.Load(), 1)

	// Stopping is no fault of the source's, but running out of time is.
	failure := func() string {
		sources, err := s.local.Sources(t.Context())
		ok(t, err)
		return sources[0].Failure
	}
	same(t, failure(), "")
	limited, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	says(t, errorOf(s.local.RefreshSources(limited, []string{"dc1"}, provider.Operator{})), "cannot read source dc1")
	if failure() == "" {
		t.Error("a read that timed out is not recorded as a failure")
	}
}

func TestAnLXDThatHangsDoesNotHoldUpStopping(t *testing.T) {
	t.Parallel()
	s := serve(t, Config{StaleAfter: quick, RefreshEvery: often})
	fake := lxdtest.New(t, lxdtest.Member{})
	ok(t, errorOf(s.local.AddSource(t.Context(), provider.Source{Name: "lab", Type: "lxd", URL: fake.URL}, provider.Operator{})))
	hold := make(chan struct{})
	defer close(hold)
	var calls atomic.Int64
	fake.Before(func(lxdtest.Call) {
		// The first few pass, so that it is the listing that hangs, not the connecting.
		if calls.Add(1) > 3 {
			<-hold
		}
	})
	eventually(t, "a read hangs", func() bool { return calls.Load() > 3 })
	s.stop()
}

func TestOneOfSeveralServersRefreshes(t *testing.T) {
	t.Parallel()
	// A server is not taken for dead here, however slow the test.
	config := Config{State: t.TempDir(), StaleAfter: 12 * time.Second}
	off := serve(t, config)
	config.RefreshEvery = often
	first, second := serve(t, config), serve(t, config)
	hold := make(chan struct{})
	defer close(hold)
	hung := countLists(off.addMAAS("dc1"), hold)
	well := countLists(off.addMAAS("dc2"), nil)
	eventually(t, "several refreshes are done", func() bool { return well.Load() >= 5 })
	same(t, hung.Load(), 1)
	first.stop()
	eventually(t, "the second takes over", func() bool { return hung.Load() == 2 })
	second.stop()
}

func TestAgentsAreUnwatchedOnceTheServerIsKilled(t *testing.T) {
	t.Parallel()
	s := serve(t, Config{StaleAfter: quick})
	s.joined("node")
	ok(t, errorOf(s.local.AddHosts(t.Context(), provider.HostRequest{Machines: []string{"node"}})))
	unwatched := func() bool {
		status, err := s.local.Status(t.Context(), "")
		ok(t, err)
		return len(status.Verdict.Unreadable()) > 0
	}
	eventually(t, "the agents are watched", func() bool { return !unwatched() })
	s.stop()
	// A server that announces itself, and never records its stop.
	killed := s.local.Control().NewLivenessTracker(control.ServerInfo{StaleAfter: often, StaleRounds: livenessRounds})
	ok(t, errorOf(killed.Round(t.Context(), nil)))
	eventually(t, "a status says that they are not", unwatched)
}
