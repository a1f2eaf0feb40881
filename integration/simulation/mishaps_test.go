//go:build integration && unix

package simulation

import (
	"fmt"
	"net/http"
	"time"

	"github.com/berth-project/berth/provider/maas/maastest"
)

// when counts a step's moments at writes apart from those at reads, which are many more.
type when struct {
	atWrite bool
	count   int
}

type mishaps map[when]func(*request)

// moment is a point at which a mishap can strike: just before or after a request, or while an operator is asked.
func (w *world) moment(r *request) {
	w.mu.Lock()
	strike := w.mishaps[when{r.writes, w.moments[r.writes]}]
	if w.moments[r.writes]++; strike != nil {
		w.running.Add(1)
		defer w.running.Done()
	}
	w.mu.Unlock()
	if strike != nil {
		strike(r)
	}
}

// crash kills a call's server, or interrupts it if it has none.
func (w *world) crash(c *call) {
	w.gate.Lock()
	defer w.gate.Unlock()
	if c.way == inProcess {
		w.happen("calls interrupted", c)
		c.cancel()
	} else {
		w.happen("servers killed", c.way)
		w.servers[c.way].kill()
	}
	// The back ends see the connections close, and drop the requests that they have not begun.
	time.Sleep(30 * time.Millisecond)
}

func (w *world) happen(what string, to any) {
	w.tally.add(what)
	w.note("  %s: %v", what, to)
}

func (w *world) drawMishap(victim *call, model string) func(*request) {
	switch n := w.rand.IntN(100); {
	case n < 20:
		return func(*request) { w.crash(victim) }
	case n < 55:
		return w.interpose(w.draw(model))
	case n < 70:
		return func(*request) {
			w.gate.Lock()
			defer w.gate.Unlock()
			w.ambush = true
		}
	default:
		return func(r *request) { w.spoil(r, n) }
	}
}

func (w *world) interpose(other *call) func(*request) {
	return func(*request) {
		w.tally.add("calls begun in the middle of another")
		w.start(other)
		select {
		case <-other.ended:
		case <-time.After(pause):
		}
	}
}

// spoil gives a request one of the faults, by a number from 70 to 99.
func (w *world) spoil(r *request, n int) {
	w.happen("faults", fmt.Sprint(n, " ", r.op, " ", r.machine))
	switch {
	case n < 75:
		w.gate.Lock()
		defer w.gate.Unlock()
		w.outage = true
	case n < 90 && r.op == "release":
		w.maas.Inject(r.op, maastest.NoRack)
	case n < 90 && r.op == "allocate":
		w.maas.Inject(r.op, maastest.Contention)
	case n < 85:
		r.status = http.StatusInternalServerError
	default:
		r.hangUp = true
	}
}
