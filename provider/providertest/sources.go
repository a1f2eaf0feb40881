package providertest

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/source/maas/maastest"
)

// withMAAS configures the state, and adds a fake MAAS of n machines as the source dc1.
func (s *subject) withMAAS(n int) *maastest.Server {
	s.Helper()
	server := maastest.New(s, maastest.Fleet(n)...)
	s.ok(s.p.Configure(s.ctx, provider.Config{State: s.state}))
	s.ok(errorOf(s.p.AddSource(s.ctx, dc1(server), provider.Operator{})))
	return server
}

func dc1(server *maastest.Server) provider.Source {
	return provider.Source{Name: "dc1", Type: "maas", URL: server.URL, Key: maastest.Key}
}

func (s *subject) refresh() []string {
	s.Helper()
	refresh, err := s.p.RefreshSources(s.ctx, nil, provider.Operator{})
	s.ok(err)
	return s.changes(refresh.Changes, nil)
}

var sourceChecks = []check{
	{"a source is read when it is added, and its key is never shown", func(s *subject) {
		server := maastest.New(s, maastest.Fleet(3)...)
		server.Edit("id-node1", func(m *maastest.Machine) { m.Take("berth", "juju") })
		s.stock()
		var progress []string
		refresh, err := s.p.AddSource(s.ctx, dc1(server), provider.Operator{Progress: func(p provider.Progress) { progress = append(progress, p.Message) }})
		s.ok(err)
		s.mentions(strings.Join(progress, "\n"), "dc1")
		s.same("free machines", s.free(), []string{"node0", "node2"})
		sources, err := s.p.Sources(s.ctx)
		s.ok(err)
		s.same("sources", sources, refresh.Sources)
		if source := only(s, sources); source.Key != "" || only(s, refresh.Sources).Key != "" || source.Machines != 3 || source.Refreshed == 0 {
			s.Errorf("got the source %+v", source)
		}
		s.mentions(fmt.Sprint(s.plan(request(app("web", 1))).Notices), "dc1", "less than a minute ago")
	}},
	{"a source that fails its check is not kept", func(s *subject) {
		s.stock()
		source := dc1(maastest.New(s))
		source.Key = "not:the:key"
		s.mentions(fmt.Sprint(errorOf(s.p.AddSource(s.ctx, source, provider.Operator{}))), "API key")
		source.Name = "manual"
		s.mistakes(errorOf(s.p.AddSource(s.ctx, source, provider.Operator{})), "cannot name a source")
		source.Type = "mass"
		s.mistakes(errorOf(s.p.AddSource(s.ctx, source, provider.Operator{})), "maas")
		s.fails(errorOf(s.p.RefreshSources(s.ctx, []string{"dc1"}, provider.Operator{})), provider.ErrNotFound, "dc1")
	}},
	{"a refresh drops what is gone, unless a model holds it", func(s *subject) {
		server := s.withMAAS(3)
		s.valid(s.p.AddHosts(s.ctx, provider.HostRequest{Machines: []string{"node0"}}))
		s.same("changes of a repeat", s.refresh(), []string{})
		server.Remove("id-node0")
		server.Remove("id-node1")
		server.Add(maastest.Ready("late", "az1", 1, 1024))
		s.same("changes", s.refresh(), []string{"remove-machine node1", "change-machine node0", "add-machine late"})
		s.valid(s.p.Release(s.ctx, provider.ReleaseRequest{All: true}))
		s.same("free machines", s.free(), []string{"late", "node2"})
	}},
	{"a cordon outlasts the time in which another user has the machine", func(s *subject) {
		server := s.withMAAS(2)
		s.changes(s.p.EditMachines(s.ctx, provider.MachineEdit{Names: []string{"node0"}, Set: inventory.Overrides{Cordoned: new(true)}}))
		for _, change := range []func(*maastest.Machine){takenByAnother, (*maastest.Machine).Free} {
			server.Edit("id-node0", change)
			s.same("changes", s.refresh(), []string{"change-machine node0"})
			s.same("free machines", s.free(), []string{"node1"})
		}
	}},
	{"what is abandoned in a source is named, and the source is not called", func(s *subject) {
		server := s.withMAAS(2)
		owner := s.apply(byBerth(app("web", 2))).Owner
		server.Inject("list", maastest.Fault{Status: http.StatusGone})
		s.fails(errorOf(s.p.Release(s.ctx, provider.ReleaseRequest{All: true, Abandon: []string{"dc2"}})), provider.ErrNotFound, "dc2")
		if _, err := s.p.Release(s.ctx, provider.ReleaseRequest{All: true}); err == nil || !strings.Contains(err.Error(), "--abandon dc1") {
			s.Errorf("a release that cannot reach its source gave %v", err)
		}
		server.Calls()
		shown, err := s.p.Release(s.ctx, provider.ReleaseRequest{All: true, Abandon: []string{"DC1"}, DryRun: true})
		plan := s.valid(s.p.Commit(s.ctx, s.valid(shown, err)))
		s.same("changes", plan.Changes, shown.Changes)
		s.same("the last", plan.Changes[len(plan.Changes)-1], provider.Change{
			Action: provider.AbandonMachine, Name: "1", Machine: "node1", Detail: "left in source dc1 as id-node1, marked " + owner,
		})
		s.fails(errorOf(s.p.Status(s.ctx, "")), provider.ErrNotFound)
		s.same("calls", len(server.Calls()), 0)
		s.same("free machines", len(s.free()), 0)
		s.same("changes", s.changes(s.p.RemoveSource(s.ctx, "dc1")), []string{"remove-machine node0", "remove-machine node1", "remove-source dc1"})
	}},
	{"a source goes with its machines, once none is held", func(s *subject) {
		s.withMAAS(2)
		s.stock(rack("az1", 1))
		s.valid(s.p.AddHosts(s.ctx, provider.HostRequest{Machines: []string{"node0"}}))
		s.fails(errorOf(s.p.RemoveSource(s.ctx, "dc1")), provider.ErrHeld, "node0")
		s.valid(s.p.Release(s.ctx, provider.ReleaseRequest{All: true}))
		s.same("changes", s.changes(s.p.RemoveSource(s.ctx, "dc1")), []string{"remove-machine node0", "remove-machine node1", "remove-source dc1"})
		s.same("machines", s.free(), []string{"az1-01"})
		s.fails(errorOf(s.p.RemoveSource(s.ctx, "dc1")), provider.ErrNotFound)
	}},
}
