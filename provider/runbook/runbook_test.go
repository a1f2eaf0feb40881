package runbook_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/runbook"
)

func operations(names ...string) map[string]provider.Operation {
	defined := map[string]provider.Operation{}
	for _, name := range names {
		defined[name] = provider.Operation{Type: "shell", File: name + ".sh", OnTarget: runbook.RunsOnTarget(name)}
	}
	return defined
}

// cloud is a model, and the records of its steps.
type cloud struct {
	model   provider.Model
	book    provider.Runbook
	records []provider.Step
}

// newCloud has a host for each unit.
func newCloud(nodes []provider.Node, units ...string) *cloud {
	c := &cloud{book: provider.Runbook{Nodes: nodes}}
	c.model.Settings.Deployer = provider.DeployerBerth
	c.add(units...)
	return c
}

func (c *cloud) add(units ...string) {
	for _, name := range units {
		host := provider.Host{ID: "h-" + name, Machine: "m-" + name, State: provider.Ready}
		c.model.Hosts = append(c.model.Hosts, host)
		c.model.Units = append(c.model.Units, provider.Unit{Name: name, Host: host.ID})
	}
}

func (c *cloud) view() *runbook.View { return runbook.NewView(&c.model, &c.book, c.records) }

// run records a graph's pending steps as done, and names them.
func (c *cloud) run(t *testing.T, graph *runbook.Graph, err error) (names []string) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	view := c.view()
	for _, step := range graph.Pending() {
		step.Status, step.Sequence = provider.StepDone, view.NextSequence()
		view.Record(step)
		names = append(names, runbook.StepName(&step))
	}
	view.Forget(view.Obsolete())
	c.records = view.Records()
	return names
}

func (c *cloud) setUp(t *testing.T) []string {
	t.Helper()
	view := c.view()
	graph, err := view.Setup()
	put, forget := view.Revive()
	view.Forget(forget)
	c.records = append(view.Records(), put...)
	return c.run(t, graph, err)
}

func (c *cloud) without(units ...string) *provider.Plan {
	plan := &provider.Plan{Model: *c.model.Clone()}
	plan.Units = slices.DeleteFunc(plan.Units, func(u provider.Unit) bool { return slices.Contains(units, u.Name) })
	return plan
}

func (c *cloud) tearDown(t *testing.T, units ...string) []string {
	t.Helper()
	graph, err := c.view().Teardown(c.without(units...))
	return c.run(t, graph, err)
}

func same(t *testing.T, got []string, want string) {
	t.Helper()
	if text := strings.Join(got, ", "); text != want {
		t.Errorf("\n got %s\nwant %s", text, want)
	}
}

func webAndDB(linkOperations ...string) *cloud {
	return newCloud([]provider.Node{
		{Name: "db", Kind: provider.UnitNode, Operations: operations(runbook.NodeOperations...)},
		{Name: "web", Kind: provider.UnitNode, Operations: operations(runbook.NodeOperations...), Requirements: []provider.Requirement{
			{Name: "data", Target: "db", Operations: operations(linkOperations...)},
		}},
	}, "db/0", "web/0")
}

func TestTheOrderOfTwoRelatedUnits(t *testing.T) {
	c := webAndDB(runbook.RelationshipOperations...)
	same(t, c.tearDown(t, "web/0", "db/0"), "")
	same(t, c.setUp(t), "db/0 create, web/0 pre_configure_target (db/0), db/0 configure, web/0 post_configure_target (db/0), db/0 start, "+
		"web/0 create, web/0 pre_configure_source (db/0), web/0 configure, web/0 post_configure_source (db/0), web/0 start, "+
		"web/0 add_target (db/0), web/0 add_source (db/0)")
	same(t, c.setUp(t), "")
	same(t, c.tearDown(t, "web/0", "db/0"), "web/0 remove_target (db/0), web/0 remove_source (db/0), web/0 stop, web/0 delete, db/0 stop, db/0 delete")
}

func TestTheEndThatStaysIsTold(t *testing.T) {
	c := webAndDB(runbook.AddTarget, runbook.RemoveTarget, runbook.RemoveSource)
	c.setUp(t)
	c.add("db/1")
	same(t, c.setUp(t), "db/1 create, db/1 configure, db/1 start, web/0 add_target (db/1)")
	same(t, c.tearDown(t, "db/1"), "web/0 remove_target (db/1), web/0 remove_source (db/1), db/1 stop, db/1 delete")
	c.model = c.without("db/1").Model

	// Nothing runs on the machine that db/0 has left, and its records go, so that it starts afresh if it comes back.
	for _, machine := range []string{"spare", "m-db/0"} {
		c.model.Hosts[0].Machine = machine
		same(t, c.setUp(t), "db/0 create, db/0 configure, db/0 start, web/0 remove_target (db/0), web/0 add_target (db/0)")
	}
	if len(c.records) != 7 {
		t.Errorf("%d records, want the 7 of the steps that there are", len(c.records))
	}
}

func TestSetupUndoesHalfATeardown(t *testing.T) {
	c := webAndDB()
	c.setUp(t)
	graph, _ := c.view().Teardown(c.without("web/0"))
	graph.Skip(func(s *provider.Step) bool { return s.Operation == runbook.Delete })
	same(t, c.run(t, graph, nil), "web/0 stop")
	if got := c.view().Units()["web/0"].State; got != provider.Releasing {
		t.Errorf("a stopped unit is %s", got)
	}
	same(t, c.setUp(t), "web/0 start")
	same(t, c.tearDown(t, "web/0"), "web/0 stop, web/0 delete")
	same(t, c.setUp(t), "web/0 create, web/0 configure, web/0 start")
}

func TestAUnitThatNeverStartedIsNotStopped(t *testing.T) {
	c := webAndDB()
	graph, _ := c.view().Setup()
	failed := graph.Pending()[0]
	failed.Status = provider.StepFailed
	c.records = append(c.records, failed)
	same(t, c.tearDown(t, "web/0", "db/0"), "db/0 delete")
}

func TestAMachineThatIsInstalledAgainLosesItsRecords(t *testing.T) {
	c := webAndDB(runbook.AddTarget)
	c.setUp(t)
	c.model.Hosts[0].State = provider.Deploying
	c.run(t, &runbook.Graph{}, nil)
	same(t, c.setUp(t), "db/0 create, db/0 configure, db/0 start, web/0 add_target (db/0)")
}

func TestACircleIsRefused(t *testing.T) {
	c := webAndDB()
	c.book.Nodes[0].Requirements = []provider.Requirement{{Name: "back", Target: "web"}}
	if _, err := c.view().Setup(); err == nil || !strings.Contains(err.Error(), "circle, so db, web would wait") {
		t.Errorf("got %v", err)
	}
}

// before reports whether a graph makes one step wait for another.
func before(graph *runbook.Graph, first, then string) bool {
	reached := map[*runbook.Vertex]bool{}
	for _, x := range graph.Vertices {
		name := ""
		if x.Step != nil {
			name = runbook.StepName(x.Step)
		}
		if name == then {
			return reached[x]
		}
		for _, next := range x.Next {
			reached[next] = reached[next] || reached[x] || name == first
		}
	}
	return false
}

// One unit waits for another if and only if a chain of requirements leads from its node to the other's.
func TestUnitsWaitOnlyForWhatTheyRequire(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		var nodes []provider.Node
		var units []string
		requires := map[[2]string]bool{}
		for i := range 2 + random.IntN(5) {
			n := provider.Node{Name: fmt.Sprint("n", random.IntN(1000), "x", i), Kind: provider.UnitNode, Operations: operations(runbook.NodeOperations...)}
			for _, earlier := range nodes {
				if random.IntN(3) == 0 {
					n.Requirements = append(n.Requirements, provider.Requirement{Name: "needs", Target: earlier.Name})
					for _, further := range nodes {
						requires[[2]string{n.Name, further.Name}] = requires[[2]string{n.Name, further.Name}] ||
							further.Name == earlier.Name || requires[[2]string{earlier.Name, further.Name}]
					}
				}
			}
			for unit := range 1 + random.IntN(3) {
				units = append(units, fmt.Sprint(n.Name, "/", unit))
			}
			nodes = append(nodes, n)
		}
		random.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
		c := newCloud(nodes, units...)
		setup, _ := c.view().Setup()
		c.setUp(t)
		teardown, _ := c.view().Teardown(c.without(units...))
		for _, a := range c.model.Units {
			for _, b := range c.model.Units {
				want := requires[[2]string{a.Application(), b.Application()}]
				up, down := before(setup, b.Name+" start", a.Name+" create"), before(teardown, a.Name+" delete", b.Name+" stop")
				if up != want || down != want {
					t.Fatalf("seed %d: %s requires %s: %v; waits for it in setup: %v, goes before it in teardown: %v", seed, a.Name, b.Name, want, up, down)
				}
			}
		}
	}
}

func TestMergeKeepsTheTeardownOfANodeInUse(t *testing.T) {
	c := webAndDB()
	c.model = c.without("web/0").Model
	given := &provider.Runbook{Nodes: []provider.Node{{Name: "cache", Kind: provider.UnitNode}}}
	var names []string
	for _, n := range runbook.After(&c.model, &provider.StoredRunbook{Runbook: c.book}, given).Nodes {
		names = append(names, n.Name)
	}
	same(t, names, "cache, db")
}
