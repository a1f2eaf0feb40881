package provision_test

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/berth-project/berth/agent/api"
	"github.com/berth-project/berth/agent/lxd"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/profiles/daemon/lxdtest"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/control"
	"github.com/berth-project/berth/provider/control/access"
	"github.com/berth-project/berth/provider/store/storetest"
)

const agentID = "agent-1"

// agentLab has one machine, node1, whose agent's real reconciler works on the fake LXD.
// It stands in for the stream between them, and carries assignments and outcomes as a server does.
type agentLab struct {
	*lab
	server *control.LivenessTracker

	mu          sync.Mutex
	socket      string
	pace        agentPace
	assignments *control.Assignments
	digest      string // of the assignment that the agent has
	reconciler  *lxd.Reconciler
}

// agentPace is how far the agent goes with a new assignment.
type agentPace int

const (
	finishes agentPace = iota
	acknowledges
	ignores
)

func newAgentLab(t *testing.T) *agentLab {
	t.Parallel()
	l := &agentLab{lab: newLab(t, lxdtest.New(t, lxdtest.Member{}))}
	l.socket = l.lxd.Socket
	l.server = l.e.Control().NewLivenessTracker(control.ServerInfo{Addresses: []string{"berth.example:7443"}, StaleRounds: 1})
	l.round(true)
	token, err := l.e.Control().NewToken(t.Context(), access.TokenRequest{})
	storetest.Check(t, err)
	parsed, err := api.ParseToken(string(token.Text))
	storetest.Check(t, err)
	request := control.JoinRequest{Agent: agentID, Secret: parsed.Secret, Report: l.describe(func(*inventory.Machine) {}), Expires: time.Now().Add(time.Hour)}
	results, err := l.e.Control().Join(t.Context(), []control.JoinRequest{request})
	storetest.Check(t, err)
	l.equal(results, []control.Admission{{Machine: "node1", Authority: results[0].Authority}})

	var agent sync.WaitGroup
	t.Cleanup(agent.Wait)
	agent.Go(func() {
		for t.Context().Err() == nil {
			l.pass(false)
			time.Sleep(10 * time.Millisecond)
		}
	})
	return l
}

// describe is the agent's report, after an edit.
func (l *agentLab) describe(edit func(*inventory.Machine)) *control.AgentReport {
	m := inventory.Machine{Name: "node1", Zone: "az1", Arch: "amd64", Cores: 8, Mem: 32 * inventory.GiB, RootDisk: 100 * inventory.GiB, Features: []string{"kvm"}}
	new(lxd.Reporter).Describe(l.Context(), func() string { return l.lxd.Socket }, &m, true)
	edit(&m)
	report, err := control.NewAgentReport(m)
	storetest.Check(l, err)
	return report
}

func (l *agentLab) round(heard bool) {
	_, err := l.server.Round(l.Context(), map[string]bool{agentID: heard})
	storetest.Check(l, err)
}

func (l *agentLab) send(update control.AgentUpdate) {
	update.Agent = agentID
	_, err := l.e.Control().RecordUpdates(l.Context(), []control.AgentUpdate{update})
	if err != nil && l.Context().Err() == nil {
		l.Error(err)
	}
}

// pass takes up a new assignment, if there is one. With repeat, it also goes over the old one, as an agent does from time to time.
func (l *agentLab) pass(repeat bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	assignments, err := l.e.Control().Assignments(l.Context(), l.assignments)
	if err != nil || l.pace == ignores {
		return
	}
	l.assignments = assignments
	assignment := assignments.ByMachine["node1"]
	if assignment.LXD == nil || assignment.Digest() == l.digest && !repeat {
		return
	}
	if assignment.Digest() != l.digest {
		l.digest = assignment.Digest()
		l.reconciler = lxd.NewReconciler(func() string { return l.socket }, *assignment.LXD, slog.New(slog.DiscardHandler))
		l.send(control.AgentUpdate{Outcome: &api.Outcome{Assignment: l.digest, WatchesLXD: true, LXD: &api.LXDOutcome{Serial: assignment.LXD.Serial}}})
	}
	if l.pace == finishes {
		l.send(control.AgentUpdate{Outcome: &api.Outcome{Assignment: l.digest, WatchesLXD: true, LXD: l.reconciler.Reconcile(l.Context())}})
	}
}

// tick has the agent look at its LXD now.
func (l *agentLab) tick() { l.pass(true) }

func (l *agentLab) set(pace agentPace, socket string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pace, l.socket = pace, socket
}

// applyAndLeave interrupts an apply once it waits for the agent.
func (l *agentLab) applyAndLeave(request provider.Request) {
	l.Helper()
	ctx, cancel := context.WithCancel(l.Context())
	defer cancel()
	operator := provider.Operator{Progress: func(p provider.Progress) {
		if p.ID == "" {
			cancel()
		}
	}}
	_, err := l.e.Apply(ctx, provider.ApplyRequest{Request: request}, operator)
	if err == nil {
		l.Fatal("apply did not wait for the agent")
	}
}

// The names in LXD of the containers that webs asks for.
const firstWeb, secondWeb = "berth-default-0-lxd-0", "berth-default-0-lxd-1"

// webs asks for two containers on one host.
func (l *agentLab) webs(deployer provider.Deployer) provider.Request {
	return l.request(`{machines: {0: {}}, applications: {web: {charm: web, num_units: 2, to: ["lxd:0", "lxd:0"],
  constraints: cores=2 mem=1G root-disk=5G, annotations: {lxd-profiles: kvm}}}}`, deployer)
}

// hasContainer checks what status says of a container, by its place in the model.
func (l *agentLab) hasContainer(index int, state provider.State, cause string) {
	l.Helper()
	c := l.status().Containers[index]
	l.equal(c.State, state)
	l.equal(c.Cause == "", cause == "")
	l.mentions(c.Cause, cause)
}
