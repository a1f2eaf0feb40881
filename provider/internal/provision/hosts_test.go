package provision_test

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/engine"
	"github.com/berth-project/berth/provider/source/maas"
	"github.com/berth-project/berth/provider/source/maas/maastest"
	"github.com/berth-project/berth/provider/store/storetest"
)

// site is an engine on a fake MAAS, whose model wants one host in each of three zones.
type site struct {
	*testing.T
	*maastest.Server
	e     *engine.Engine
	user  string
	state string
}

func newSite(t *testing.T, machines int, user string) *site {
	t.Parallel()
	s := &site{T: t, Server: maastest.New(t, maastest.Fleet(machines)...), e: engine.New(), user: user, state: t.TempDir()}
	t.Cleanup(func() { storetest.Check(t, s.e.Close()) })
	storetest.Check(t, s.e.Configure(t.Context(), provider.Config{State: s.state}))
	key := map[string]provider.Secret{"berth": maastest.Key, "admin": maastest.AdminKey}[user]
	_, err := s.e.AddSource(t.Context(), provider.Source{Name: "dc1", Type: "maas", URL: s.URL, Key: key}, provider.Operator{})
	storetest.Check(t, err)
	s.Calls()
	return s
}

var agreeing = provider.Operator{Confirm: func(context.Context, provider.Question) bool { return true }}

func units(n int) provider.Request {
	mon := provider.Application{Name: "mon", Spread: provider.SpreadEven, Constraints: constraints.MustParse("mem=32G")}
	return provider.Request{Settings: provider.SettingsChange{Deployer: new(provider.DeployerBerth)}, Applications: []provider.ApplicationRequest{{Application: mon, Units: n}}}
}

func (s *site) apply() error {
	_, err := s.e.Apply(s.Context(), provider.ApplyRequest{Request: units(3)}, agreeing)
	return err
}

func (s *site) destroy() error {
	_, err := s.e.Release(s.Context(), provider.ReleaseRequest{All: true})
	return err
}

func (s *site) status() *provider.Plan {
	s.Helper()
	plan, err := s.e.Status(s.Context(), "")
	storetest.Check(s, err)
	return plan
}

func (s *site) hostOn(machine string) provider.Host {
	hosts := s.status().Holding()
	return hosts[slices.IndexFunc(hosts, func(h provider.Host) bool { return h.Machine == machine })]
}

// has checks that MAAS holds just these machines, deployed, and that they are the model's.
func (s *site) has(machines ...string) {
	s.Helper()
	want, ready := map[string]string{}, map[string]string{}
	for _, name := range machines {
		want[name] = "Deployed"
	}
	for _, h := range s.status().Holding() {
		ready[h.Machine] = "Deployed"
		if h.State != provider.Ready {
			s.Errorf("host %s is %s: %s", h.ID, h.State, h.Cause)
		}
	}
	storetest.Equal(s, s.Held(s.user), want)
	storetest.Equal(s, ready, want)
}

// beforeAllocating edits a machine once, as the first call to allocate it arrives.
func (s *site) beforeAllocating(options maastest.Options, id string, edit func(*maastest.Machine)) {
	var once sync.Once
	options.Before = func(c maastest.Call) {
		if c.Op == "allocate" && c.ID == id {
			once.Do(func() { s.Edit(id, edit) })
		}
	}
	s.Set(options)
}

func (s *site) count() map[string]int {
	counts := map[string]int{}
	for _, c := range s.Calls() {
		counts[c.Op]++
		if c.Op == "list" && !c.Query.Has("id") && !c.Query.Has("agent_name") {
			s.Error("the whole fleet was listed")
		}
	}
	return counts
}

func theirs(m *maastest.Machine) { m.Take("other", "") }

func TestRequestsAreThreeAMachinePlusPolling(t *testing.T) {
	s := newSite(t, 400, "berth")
	s.Set(maastest.Options{Reads: 1})
	_, err := s.e.Apply(t.Context(), provider.ApplyRequest{Request: units(360)}, agreeing)
	storetest.Check(t, err)
	storetest.Equal(t, s.count(), map[string]int{"allocate": 360, "deploy": 360, "list": 5 + 360/4, "whoami": 1, "images": 1, "get_config": 2, "set_workload_annotations": 360})
	storetest.Equal(t, len(s.Held("berth")), 360)
}

func TestOneRunRidesOutAPassingFault(t *testing.T) {
	oldContention := maastest.Contention
	oldContention.RetryAfter = ""
	for name, c := range map[string]struct {
		op    string
		fault maastest.Fault
		calls int
	}{
		"lost answer to allocate":    {"allocate", maastest.LostAnswer, 3},
		"lost request to allocate":   {"allocate", maastest.Fault{}, 4},
		"timeout after allocate":     {"allocate", maastest.Fault{Status: http.StatusGatewayTimeout, Done: true}, 3},
		"409 though we won":          {"allocate", maastest.Fault{Status: http.StatusConflict, Body: "No machine available.", Done: true}, 3},
		"contention":                 {"allocate", maastest.Contention, 4},
		"contention on an old MAAS":  {"allocate", oldContention, 4},
		"lost answer to deploy":      {"deploy", maastest.LostAnswer, 3},
		"no rack controller, deploy": {"deploy", maastest.NoRack, 4},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, 6, "berth")
			s.Inject(c.op, c.fault)
			storetest.Check(t, s.apply())
			s.has("node0", "node1", "node2")
			storetest.Equal(t, s.count()[c.op], c.calls)
		})
	}
}

func TestNothingIsDeployedUntilAllIsHeld(t *testing.T) {
	s := newSite(t, 6, "berth")
	s.Inject("allocate", maastest.Fault{Status: http.StatusBadRequest, Body: "Not today."})
	storetest.Says(t, s.apply(), "Not today.")
	storetest.Equal(t, s.count()["deploy"], 0)
	for _, h := range s.status().Hosts {
		if h.Cause == "" {
			t.Errorf("host %s is %s for no reason", h.ID, h.State)
		}
	}
	storetest.Check(t, s.apply())
	s.has("node0", "node1", "node2")
}

func TestMachineLostAtTheLastMoment(t *testing.T) {
	for name, c := range map[string]struct {
		user    string
		options maastest.Options
		edit    func(*maastest.Machine)
	}{
		"to another user":      {"berth", maastest.Options{}, theirs},
		"with an admin's key":  {"admin", maastest.Options{}, theirs},
		"and a VM is composed": {"berth", maastest.Options{Composes: true}, theirs},
		"its memory shrinks":   {"berth", maastest.Options{}, func(m *maastest.Machine) { m.MemoryMiB /= 2 }},
		"it changes zone":      {"berth", maastest.Options{}, func(m *maastest.Machine) { m.Zone.Name = "az1" }},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, 6, c.user)
			s.beforeAllocating(c.options, "id-node1", c.edit)
			storetest.Check(t, s.apply())
			s.has("node0", "node4", "node2")
			if m := s.Machine("id-node1"); m.Deployments > 0 || m.Status == maas.StatusReady && m.MemoryMiB == 32<<10 && m.Zone.Name == "az2" {
				t.Errorf("the lost machine was touched: %+v", m)
			}
		})
	}
}

func TestComposedVMIsReleasedThoughTheAnswerIsLost(t *testing.T) {
	s := newSite(t, 6, "berth")
	s.beforeAllocating(maastest.Options{Composes: true}, "id-node1", theirs)
	s.Inject("allocate", maastest.LostAnswer, maastest.LostAnswer, maastest.LostAnswer)
	storetest.Check(t, s.apply())
	s.has("node0", "node4", "node2")
}

func TestUnmetRequestGivesBackWhatItTook(t *testing.T) {
	s := newSite(t, 3, "berth")
	s.beforeAllocating(maastest.Options{Reads: 1}, "id-node1", theirs)
	storetest.Is(t, s.apply(), provider.ErrNoPlacement)
	storetest.Equal(t, s.Held("berth"), map[string]string{})
	storetest.Equal(t, []provider.State{s.hostOn("node0").State, s.hostOn("node1").State}, []provider.State{provider.Reserved, provider.Failed})
	s.Edit("id-node1", (*maastest.Machine).Free)
	storetest.Check(t, s.apply())
	s.has("node0", "node1", "node2")
}

func TestFailedDeploymentIsShownAndRetried(t *testing.T) {
	s := newSite(t, 6, "berth")
	s.Set(maastest.Options{Reads: 1})
	s.Edit("id-node1", func(m *maastest.Machine) { m.Failure = "curtin found no disk" })
	storetest.Says(t, s.apply(), "curtin found no disk")
	failed := s.hostOn("node1")
	storetest.Equal(t, failed.State, provider.Failed)
	storetest.Equal(t, failed.Cause, "MAAS status Failed deployment: curtin found no disk")
	s.Inject("release", maastest.NoRack)
	storetest.Check(t, s.apply())
	s.has("node0", "node1", "node2")
	storetest.Equal(t, []int{s.Machine("id-node0").Deployments, s.Machine("id-node1").Deployments}, []int{1, 2})
}

func TestReleaseThatFailsAfterClearingTheAgentName(t *testing.T) {
	s := newSite(t, 6, "berth")
	storetest.Check(t, s.apply())
	s.Inject("release", slices.Repeat([]maastest.Fault{{Status: http.StatusServiceUnavailable, Body: "The BMC is unreachable."}}, 9)...)
	storetest.Says(t, s.destroy(), "The BMC is unreachable.")
	storetest.Equal(t, s.Machine("id-node0").Agent, "")
	storetest.Equal(t, s.hostOn("node0").State, provider.Failed)
	storetest.Check(t, s.destroy())
	storetest.Equal(t, s.Held("berth"), map[string]string{})
	storetest.Is(t, s.destroy(), provider.ErrNotFound)
}

func TestAnAdminsKeyReleasesOnlyWhatIsOurs(t *testing.T) {
	s := newSite(t, 6, "admin")
	storetest.Check(t, s.apply())
	owner := s.status().Owner
	s.Edit("id-node0", theirs)
	s.Edit("id-node1", func(m *maastest.Machine) { m.Take("admin", "juju") })
	storetest.Check(t, s.destroy())
	storetest.Equal(t, s.Held("other"), map[string]string{"node0": "Allocated"})
	storetest.Equal(t, s.Held("admin"), map[string]string{"node1": "Allocated"})
	storetest.Check(t, s.apply())
	if s.status().Owner == owner {
		t.Errorf("a new model of the same name has the same mark, %s", owner)
	}
}

func TestReleaseDuringApply(t *testing.T) {
	s := newSite(t, 6, "berth")
	s.Set(maastest.Options{Reads: 3})
	var releaser sync.WaitGroup
	var once sync.Once
	_, err := s.e.Apply(t.Context(), provider.ApplyRequest{Request: units(3)}, provider.Operator{Progress: func(p provider.Progress) {
		if p.State == provider.Allocated {
			once.Do(func() { releaser.Go(func() { storetest.Check(t, s.destroy()) }) })
		}
	}})
	releaser.Wait()
	storetest.Check(t, err)
	storetest.Equal(t, s.Held("berth"), map[string]string{})
}

func TestInterruptedApplySaysSo(t *testing.T) {
	s := newSite(t, 6, "berth")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	s.Set(maastest.Options{After: func(c maastest.Call) {
		if c.Op == "deploy" {
			cancel()
		}
	}})
	_, err := s.e.Apply(ctx, provider.ApplyRequest{Request: units(3)}, agreeing)
	storetest.Is(t, err, context.Canceled)
	storetest.Equal(t, s.hostOn("node0").Cause, "stopped: it was interrupted; berth apply goes on from here")
	storetest.Check(t, s.apply())
	s.has("node0", "node1", "node2")
}

func TestUserDataLastsAsLongAsTheModel(t *testing.T) {
	s := newSite(t, 3, "berth")
	_, err := s.e.Apply(t.Context(), provider.ApplyRequest{Request: units(1), UserData: "\x1f\x8b\x00"}, agreeing)
	storetest.Check(t, err)
	storetest.Check(t, s.apply())
	storetest.Equal(t, s.Machine("id-node2").UserData, "\x1f\x8b\x00")
	storetest.Check(t, s.destroy())
	storetest.Check(t, s.apply())
	storetest.Equal(t, s.Machine("id-node2").UserData, "")
}

func TestReadyHostIsLeftAloneUnlessItIsGone(t *testing.T) {
	s := newSite(t, 6, "berth")
	storetest.Check(t, s.apply())
	s.Edit("id-node0", func(m *maastest.Machine) { m.Status = maas.StatusFailedReleasing })
	s.Edit("id-node1", (*maastest.Machine).Free)
	s.Calls()
	storetest.Says(t, s.apply(), "no longer holds it")
	storetest.Equal(t, s.count(), map[string]int{"list": 2, "whoami": 1, "images": 1})
	storetest.Check(t, s.apply())
	storetest.Equal(t, s.Held("berth"), map[string]string{"node0": "Releasing failed", "node1": "Deployed", "node2": "Deployed"})
}

func TestMachinesFromADumpBecomeTheSources(t *testing.T) {
	s := newSite(t, 0, "berth")
	m := maastest.Ready("node0", "az1", 8, 32<<10)
	dumped, _ := m.Inventory()
	_, err := s.e.AddMachines(t.Context(), []inventory.Machine{dumped})
	storetest.Check(t, err)
	_, err = s.e.Reserve(t.Context(), units(1))
	storetest.Check(t, err)
	s.Add(m)
	_, err = s.e.RefreshSources(t.Context(), nil, agreeing)
	storetest.Check(t, err)
	_, err = s.e.Apply(t.Context(), provider.ApplyRequest{}, agreeing)
	storetest.Check(t, err)
	s.has("node0")
}

func TestANameThatComesRoundAgainIsAnotherMachine(t *testing.T) {
	s := newSite(t, 1, "berth")
	s.Edit("id-node0", func(m *maastest.Machine) { m.Hostname = "renamed" })
	namesake := maastest.Ready("node0", "az1", 1, 1024)
	namesake.SystemID = "second"
	s.Add(namesake)
	refresh, err := s.e.RefreshSources(t.Context(), nil, agreeing)
	storetest.Check(t, err)
	storetest.Equal(t, refresh.Changes, []provider.Change{{Action: provider.AddMachine, Name: "node0.second"}})
}
