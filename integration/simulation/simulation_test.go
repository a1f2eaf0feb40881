//go:build integration && unix

// Package simulation runs the whole system under seeded faults, and checks after
// every step that no machine is given out twice, no acknowledged change is lost,
// nothing leaks in a back end, and nothing of others is touched.
//
// A seed fixes every choice, but not how the calls of one step are scheduled, so
// a failure may need several runs of its seed to come back. It prints its steps.
package simulation

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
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
	total := &tally{counts: map[string]int{}}
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		state := newState(t)
		worlds.Go(func() error {
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
				w := newWorld(t, seed, state, total)
				for range *steps {
					w.step()
				}
				w.settle()
			})
			return nil
		})
	}
	_ = worlds.Wait()
	t.Log(total)
}

// Seeds seldom bring these two calls together, so this tries each moment of the one.
func TestARefreshCrossesAnApply(t *testing.T) {
	w := newWorld(t, 1, t.TempDir(), &tally{counts: map[string]int{}})
	for count := 0; count == 0 || len(w.calls) > 1; count++ {
		if len(w.seen.models) > 0 {
			w.play([]*call{w.release("edge")}, nil, -1)
		}
		w.play([]*call{w.refresh()}, mishaps{{count: count}: w.interpose(w.apply("edge", w.grow("edge"), true))}, -1)
	}
}

// tally counts what has happened in all the worlds.
type tally struct {
	sync.Mutex
	counts map[string]int
}

func (t *tally) add(what string) {
	t.Lock()
	defer t.Unlock()
	t.counts[what]++
}

func (t *tally) String() string {
	var text strings.Builder
	for _, what := range slices.Sorted(maps.Keys(t.counts)) {
		fmt.Fprintf(&text, "\n%8d %s", t.counts[what], what)
	}
	return text.String()
}
