//go:build integration && unix

package simulation

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/plugin/remote"
	"github.com/berth-project/berth/profiles/daemon/lxdtest"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/engine"
	"github.com/berth-project/berth/provider/source/maas/maastest"
)

const (
	maasMachines, manualMachines = 21, 6
	// callTimeout is far above what any call needs: one that reaches it has hung.
	callTimeout = 90 * time.Second
	// interposeTimeout is how long a request waits for a call that came in between, which may be waiting for it in turn.
	interposeTimeout = 300 * time.Millisecond
	// inProcess is the route of a call that goes through neither server.
	inProcess = 2
	noCrash   = time.Duration(-1)
)

// world is one state, with all that acts on it.
type world struct {
	t      *testing.T
	rand   *rand.Rand // for the test's own goroutine only
	counts *counts

	state, dir  string
	local       *engine.Engine
	servers     [2]*process
	credentials string

	// gate guards the back ends and the records that the oracle reads.
	gate sync.Mutex
	maas *maastest.Server
	lxd  *lxdtest.Server
	records
	// While outage is set, every request fails. With loseRace, someone else takes the next machine
	// that berth asks for, and with loseMachine the next of its own that it reads.
	outage, loseRace, loseMachine bool

	// mu guards the step under way.
	mu          sync.Mutex
	history     []string
	calls       []*call
	faultPoints map[bool]int // passed so far, by whether they were at a write
	faults      faults
	running     sync.WaitGroup

	ending      bool            // Juju has let go of everything
	last        *snapshot       // after the last step
	factsBefore map[string]fact // when this step's calls began
	named       map[string]bool // the machines that this step's calls name
}

// records are what the simulation itself has done, and told berth. Maps are by machine, unless they say otherwise.
type records struct {
	tenancies map[string]tenancy
	serials   int // tenancies so far
	enlisted  int // machines of MAAS so far
	// disturbed holds the machines that others have changed since they last ran as they should.
	disturbed map[string]bool

	maasConfig        provider.Source
	keyUser, jujuUser string
	keyUserSince      int // tenancies before the key became that user's
	members           map[string]member
	fleetFile         map[string]inventory.Machine
	agents            map[string]*runningAgent
	juju              map[string]*jujuModel // by model

	cordoned, inUse, jujuSaidDown map[string]belief
	// jujuSaidUp is set if the last import had the machine up, and seenInJuju if a refresh has
	// shown it as Juju's. Both end when the key becomes another user's.
	jujuSaidUp, seenInJuju map[string]bool
	// mistakenForJuju is set if berth's own user has taken the machine for something else since its hand-over.
	mistakenForJuju map[string]bool
}

func newWorld(t *testing.T, seed uint64, state string, total *counts) *world {
	w := &world{
		t: t, rand: rand.New(rand.NewPCG(seed, 0)), counts: total, state: state, local: engine.New(), servers: [2]*process{{}, {}},
		faultPoints: map[bool]int{}, named: map[string]bool{},
		tenancies: map[string]tenancy{}, enlisted: maasMachines, disturbed: map[string]bool{}, members: map[string]member{},
		fleetFile: map[string]inventory.Machine{}, agents: map[string]*runningAgent{}, juju: map[string]*jujuModel{},
		cordoned: map[string]belief{}, inUse: map[string]belief{}, jujuSaidDown: map[string]belief{},
		jujuSaidUp: map[string]bool{}, seenInJuju: map[string]bool{}, mistakenForJuju: map[string]bool{},
	}
	w.dir = t.TempDir() // before the next clean-up, so that it is removed after that
	t.Cleanup(func() {
		for _, a := range w.agents {
			a.silence()
		}
		for _, p := range w.servers {
			p.kill()
		}
		if err := w.local.Close(); err != nil || t.Failed() {
			t.Errorf("to repeat: -seed %d -seeds 1 -steps %d -every %d -postgres=%v (closing: %v)\n%s", seed, *steps, *every, *postgres, err, strings.Join(w.history, "\n"))
		}
	})
	for _, model := range models {
		w.juju[model] = &jujuModel{machines: map[string]*jujuMachine{}, awaited: map[string]bool{}}
	}
	w.must(w.local.Configure(t.Context(), provider.Config{State: state}))
	// The rest of the manual machines are known only once their agents join.
	for i := range manualMachines / 2 {
		name := fmt.Sprint("lpar", i)
		w.fleetFile[name] = inventory.Machine{Name: name, Arch: "amd64", Zone: zoneName(i)}
	}
	_, err := w.local.AddMachines(t.Context(), slices.Collect(maps.Values(w.fleetFile)))
	w.must(err)
	w.addBackEnds()
	w.restartServers()
	w.credentials = w.issueCredentials()
	w.last = w.snapshot()
	return w
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) note(format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.history = append(w.history, strings.ReplaceAll(fmt.Sprintf(format, args...), "\n", "; "))
}

// record counts something, and notes it in the history.
func (w *world) record(what string, detail any) {
	w.counts.add(what)
	w.note("  %s: %v", what, detail)
}

func (w *world) chance(percent int) bool { return w.rand.IntN(100) < percent }

// pick returns the zero value for an empty list.
func pick[T any](w *world, list []T) (chosen T) {
	if len(list) > 0 {
		chosen = list[w.rand.IntN(len(list))]
	}
	return chosen
}

func keys[T any](m map[string]T) []string { return slices.Sorted(maps.Keys(m)) }

// run takes a world from its beginning to its end. Worlds take the scenarios in turn, so that each is played as often.
func (w *world) run(seed uint64) {
	next := int(seed%uint64(len(scenarios))) * (*steps / *every)
	for step := range *steps {
		if *until != "" && w.counts.of(violationPrefix+*until) > 0 {
			return
		}
		w.counts.add("steps")
		if step%*every == *every-1 {
			w.playScenario(&scenarios[next%len(scenarios)])
			next++
		} else {
			w.randomStep()
		}
	}
	w.end()
}

// randomStep changes the world outside berth, and then runs some calls at once among faults.
func (w *world) randomStep() {
	w.note("step")
	w.changeOutside()
	model := pick(w, models)
	calls := []*call{w.drawCall(model)}
	for w.chance(25) {
		calls = append(calls, w.drawCall(pick(w, append([]string{model, model}, models...))))
	}
	faults := faults{}
	for w.chance(65) {
		faults[faultPoint{w.chance(55), w.rand.IntN(pick(w, []int{2, 6, 16}))}] = w.drawFault(calls[0], model)
	}
	crashAfter := noCrash
	if w.chance(10) {
		crashAfter = time.Duration(w.rand.IntN(40_000)) * time.Microsecond
	}
	w.play(calls, faults, crashAfter)
	if w.chance(15) {
		w.checkAnswers()
	}
}

// alone plays one call with no faults.
func (w *world) alone(c *call) error {
	w.play([]*call{c}, nil, noCrash)
	return c.err
}

// play runs calls to their end, and checks the outcome. The first call is the one that may crash after a time.
func (w *world) play(calls []*call, faults faults, crashAfter time.Duration) {
	w.gate.Lock()
	w.factsBefore = w.facts()
	w.gate.Unlock()
	w.removeWipedAgents(w.factsBefore)
	w.mu.Lock()
	w.calls, w.faultPoints, w.faults = nil, map[bool]int{}, faults
	w.mu.Unlock()
	for _, c := range calls {
		w.start(c)
	}
	if crashAfter != noCrash {
		time.Sleep(crashAfter)
		w.crash(calls[0])
	}
	// A fault can start a call only while another is under way, or its request is.
	for _, c := range calls {
		<-c.ended
	}
	w.mu.Lock()
	w.faults = nil
	w.mu.Unlock()
	w.running.Wait()
	w.gate.Lock()
	w.outage, w.loseRace, w.loseMachine = false, false, false
	w.gate.Unlock()
	clear(w.named)
	w.restartServers()
	w.checkInvariants()
}

func (w *world) callsRunning() (count int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, c := range w.calls {
		select {
		case <-c.ended:
		default:
			count++
		}
	}
	return count
}

func (w *world) start(c *call) {
	ctx, cancel := context.WithTimeout(w.t.Context(), callTimeout)
	w.mu.Lock()
	c.cancel = cancel
	w.calls = append(w.calls, c)
	w.mu.Unlock()
	w.note("  %s: begins", c)
	w.running.Go(func() {
		defer close(c.ended)
		defer cancel()
		c.err = w.perform(ctx, c)
		if ctx.Err() == context.DeadlineExceeded {
			w.t.Errorf("%s has hung", c)
		}
		w.counts.add("calls")
		if c.err == nil {
			w.counts.add("calls acknowledged: " + c.kind)
		}
		w.note("  %s: error: %.300v", c, c.err)
	})
}

func (w *world) perform(ctx context.Context, c *call) error {
	if c.route == inProcess {
		return c.do(ctx, w.local)
	}
	client, err := remote.Dial(ctx, provider.Config{Server: w.servers[c.route].address, Credentials: w.credentials})
	if err != nil {
		return err
	}
	defer client.Close()
	return c.do(ctx, client)
}
