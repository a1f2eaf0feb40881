//go:build integration && unix

// Package simulation runs the whole system under seeded faults, among other users of MAAS and LXD. It checks
// invariants after every step, and after a refresh compares berth's answers with an oracle that reads the fakes.
//
// A seed fixes every choice, but not how the calls of one step are scheduled, so
// a failure may need several runs of its seed to come back. It prints its steps.
package simulation

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/provider/store/storetest"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	seeds     = flag.Uint64("seeds", 10, "how many worlds to run")
	steps     = flag.Int("steps", 60, "the steps in each world")
	every     = flag.Int("every", 6, "make one step in so many a scenario")
	until     = flag.String("until", "", "report only this kind of violation, and stop at the first")
	postgres  = flag.Bool("postgres", false, "keep the state in PostgreSQL")
)

// worldsAtOnce is above the number of CPUs, since a world mostly waits.
const worldsAtOnce = 4

func TestMain(m *testing.M) {
	if state := os.Getenv(stateVariable); state != "" {
		fmt.Fprintln(os.Stderr, serve(state, os.Getenv(listenVariable)))
		os.Exit(1)
	}
	m.Run()
}

func TestSimulation(t *testing.T) {
	newState := storetest.NewState(storetest.Folder)
	if *postgres {
		newState = rig.Databases(t)
	}
	var worlds errgroup.Group
	worlds.SetLimit(worldsAtOnce)
	total := newCounts()
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		if *until != "" && total.of(violationPrefix+*until) > 0 {
			break
		}
		state := newState(t)
		worlds.Go(func() error {
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
				newWorld(t, seed, state, total).run(seed)
			})
			return nil
		})
	}
	_ = worlds.Wait()
	t.Log(total)
	// A world may not allow a scenario, so only a run that tries each several times must have played them all.
	if tries := int(*seeds) * (*steps / *every) / len(scenarios); tries < 3 || t.Failed() {
		return
	}
	for i := range scenarios {
		if total.of(scenarios[i].String()) == 0 {
			t.Errorf("this never happened: %s", &scenarios[i])
		}
	}
}

// Seeds seldom bring these two calls together, so this tries each fault point of the one.
func TestARefreshCrossesAnApply(t *testing.T) {
	w := newWorld(t, 1, t.TempDir(), newCounts())
	for count := 0; count == 0 || len(w.calls) > 1; count++ {
		if len(w.last.models) > 0 {
			w.must(w.alone(w.release("edge")))
		}
		w.play([]*call{w.refresh()}, faults{{count: count}: w.interpose(w.apply("edge", w.grow("edge"), true))}, noCrash)
	}
}

// counts says how often each thing has happened in all the worlds.
type counts struct {
	mu     sync.Mutex
	byName map[string]int
}

func newCounts() *counts { return &counts{byName: map[string]int{}} }

func (c *counts) add(what string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.byName[what]++
}

func (c *counts) of(what string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.byName[what]
}

func (c *counts) String() string {
	var text strings.Builder
	for _, what := range keys(c.byName) {
		fmt.Fprintf(&text, "\n%8d %s", c.byName[what], what)
	}
	return text.String()
}
