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
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/engine"
	"github.com/berth-project/berth/provider/maas/maastest"
	"github.com/berth-project/berth/provider/remote"
)

const (
	maasMachines, manualMachines = 15, 6
	// callTimeout is far above what any call needs: one that reaches it has hung.
	callTimeout = 90 * time.Second
	// pause is how long a request waits for a call that came in between, which may be waiting for it in turn.
	pause = 300 * time.Millisecond
	// inProcess is the way of a call that goes through neither server.
	inProcess = 2
)

// world is one state, with all that acts on it.
type world struct {
	t     *testing.T
	rand  *rand.Rand // for the test's own goroutine only
	tally *tally

	state, dir  string
	local       *engine.Engine
	servers     [2]*process
	credentials string
	nodes       []string // MAAS's machines
	agents      map[string]*host

	// gate guards the back ends, and what follows here.
	gate   sync.Mutex
	maas   *maastest.Server
	lxd    standIn
	outage bool
	ambush bool                  // a rival takes the next machine that berth asks for
	juju   map[string]*jujuModel // by model
	wiped  map[string]bool       // berth's, until someone removed them

	// mu guards the step under way.
	mu      sync.Mutex
	history []string
	calls   []*call
	moments map[bool]int // so far, by whether they were at a write
	mishaps mishaps
	running sync.WaitGroup

	settling bool            // Juju has let go of everything
	seen     *sight          // after the last step
	cordons  map[string]bool // as acknowledged
	named    map[string]bool // the machines that this step's calls name
}

func newWorld(t *testing.T, seed uint64, state string, total *tally) *world {
	w := &world{
		t: t, rand: rand.New(rand.NewPCG(seed, 0)), tally: total, state: state, local: engine.New(), servers: [2]*process{{}, {}},
		moments: map[bool]int{}, agents: map[string]*host{}, juju: map[string]*jujuModel{}, wiped: map[string]bool{}, cordons: map[string]bool{},
	}
	w.dir = t.TempDir() // before the next clean-up, so that it is removed after that
	t.Cleanup(func() {
		for _, h := range w.agents {
			h.silence()
		}
		for _, p := range w.servers {
			p.kill()
		}
		if err := w.local.Close(); err != nil || t.Failed() {
			t.Errorf("to repeat: -seed %d -seeds 1 -steps %d -postgres=%v (closing: %v)\n%s", seed, *steps, *postgres, err, strings.Join(w.history, "\n"))
		}
	})
	for _, m := range maastest.Fleet(maasMachines) {
		w.nodes = append(w.nodes, m.Hostname)
	}
	for _, model := range models {
		w.juju[model] = &jujuModel{machines: map[string]jujuMachine{}}
	}
	w.must(w.local.Configure(t.Context(), provider.Config{State: state}))
	// The rest of the manual machines are known only once their agents join.
	var listed []inventory.Machine
	for i := range manualMachines / 2 {
		listed = append(listed, inventory.Machine{Name: fmt.Sprint("lpar", i), Arch: "amd64", Zone: fmt.Sprint("az", 1+i%3)})
	}
	_, err := w.local.AddMachines(t.Context(), listed)
	w.must(err)
	w.addBackEnds()
	w.revive()
	w.credentials, w.seen = w.issueCredentials(), w.look()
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

func (w *world) chance(percent int) bool { return w.rand.IntN(100) < percent }

// pick returns the zero value for an empty list.
func pick[T any](w *world, list []T) (chosen T) {
	if len(list) > 0 {
		chosen = list[w.rand.IntN(len(list))]
	}
	return chosen
}

func keys[T any](m map[string]T) []string { return slices.Sorted(maps.Keys(m)) }

// step changes the world outside berth, and then runs some calls at once among mishaps.
func (w *world) step() {
	w.tally.add("steps")
	w.note("step")
	w.named = map[string]bool{}
	w.drift()
	model := pick(w, models)
	calls := []*call{w.draw(model)}
	for w.chance(25) {
		calls = append(calls, w.draw(pick(w, append([]string{model, model}, models...))))
	}
	mishaps := mishaps{}
	for w.chance(65) {
		mishaps[when{w.chance(55), w.rand.IntN(pick(w, []int{2, 6, 16}))}] = w.drawMishap(calls[0], model)
	}
	crash := time.Duration(-1)
	if w.chance(10) {
		crash = time.Duration(w.rand.IntN(40_000)) * time.Microsecond
	}
	w.play(calls, mishaps, crash)
}

// play runs calls to their end, and checks the outcome. Unless crash is negative, the first call crashes after so long.
func (w *world) play(calls []*call, mishaps mishaps, crash time.Duration) {
	w.mu.Lock()
	w.calls, w.moments, w.mishaps = nil, map[bool]int{}, mishaps
	w.mu.Unlock()
	for _, c := range calls {
		w.start(c)
	}
	if crash >= 0 {
		time.Sleep(crash)
		w.crash(calls[0])
	}
	// A mishap can start a call only while another is under way, or its request is.
	for _, c := range calls {
		<-c.ended
	}
	w.mu.Lock()
	w.mishaps = nil
	w.mu.Unlock()
	w.running.Wait()
	w.gate.Lock()
	w.outage, w.ambush = false, false
	w.gate.Unlock()
	w.revive()
	w.check()
}

func (w *world) start(c *call) {
	ctx, cancel := context.WithTimeout(w.t.Context(), callTimeout)
	w.mu.Lock()
	c.cancel, w.calls = cancel, append(w.calls, c)
	w.mu.Unlock()
	w.note("  %s: begins", c)
	w.running.Go(func() {
		defer close(c.ended)
		defer cancel()
		if c.err = w.perform(ctx, c); ctx.Err() == context.DeadlineExceeded {
			w.t.Errorf("%s has hung", c)
		}
		w.tally.add("calls")
		if c.err == nil {
			w.tally.add("calls acknowledged: " + c.kind)
		}
		w.note("  %s: error: %.300v", c, c.err)
	})
}

func (w *world) perform(ctx context.Context, c *call) error {
	if c.way == inProcess {
		return c.do(ctx, w.local)
	}
	client, err := remote.Dial(ctx, provider.Config{Server: w.servers[c.way].address, Credentials: w.credentials})
	if err != nil {
		return err
	}
	defer client.Close()
	return c.do(ctx, client)
}
