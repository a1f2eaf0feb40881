//go:build integration && unix

package simulation

import (
	"fmt"
	"net/http"
	"time"

	"github.com/berth-project/berth/provider/source/maas/maastest"
)

// faultPoint is a moment in a step at which a fault can be injected: just before or after a request, or while an
// operator is asked. Those at writes are counted apart from those at reads, which are many more.
type faultPoint struct {
	atWrite bool
	count   int
}

type faults map[faultPoint]func(*request)

// injectFault passes a fault point.
func (w *world) injectFault(r *request) {
	w.mu.Lock()
	fault := w.faults[faultPoint{r.writes, w.faultPoints[r.writes]}]
	w.faultPoints[r.writes]++
	if fault != nil {
		w.running.Add(1)
		defer w.running.Done()
	}
	w.mu.Unlock()
	if fault != nil {
		fault(r)
	}
}

// crash kills a call's server, or interrupts it if it has none.
func (w *world) crash(c *call) {
	w.gate.Lock()
	defer w.gate.Unlock()
	if c.route == inProcess {
		w.record("calls interrupted", c)
		c.cancel()
	} else {
		w.record("servers killed", c.route)
		w.servers[c.route].kill()
	}
	// The back ends see the connections close, and drop the requests that they have not begun.
	time.Sleep(30 * time.Millisecond)
}

func (w *world) drawFault(victim *call, model string) func(*request) {
	switch n := w.rand.IntN(100); {
	case n < 20:
		return func(*request) { w.crash(victim) }
	case n < 50:
		return w.interpose(w.drawCall(model))
	case n < 62:
		return w.raise(&w.loseRace)
	case n < 70:
		return w.raise(&w.loseMachine)
	case n < 75:
		return w.raise(&w.outage)
	default:
		return w.failRequest(w.chance(60), w.chance(40))
	}
}

// raise sets one of the flags that the gate reads.
func (w *world) raise(flag *bool) func(*request) {
	return func(*request) {
		w.gate.Lock()
		defer w.gate.Unlock()
		*flag = true
	}
}

// interpose runs another call while a request waits.
func (w *world) interpose(other *call) func(*request) {
	return func(*request) {
		w.counts.add("calls begun in the middle of another")
		w.start(other)
		select {
		case <-other.ended:
		case <-time.After(interposeTimeout):
		}
	}
}

// failRequest fails a request in the way that a real MAAS has, if it is asked to and there is one. Otherwise it
// answers with an error or drops the connection.
func (w *world) failRequest(asMAAS, withStatus bool) func(*request) {
	return func(r *request) {
		w.record("requests failed", fmt.Sprint(r.op, " ", r.machine))
		switch {
		case asMAAS && r.op == "release":
			w.maas.Inject(r.op, maastest.NoRack)
		case asMAAS && r.op == "allocate":
			w.maas.Inject(r.op, maastest.Contention)
		case withStatus:
			r.status = http.StatusInternalServerError
		default:
			r.hangUp = true
		}
	}
}

// interfere lets others act in the middle of a call, just before a request is served. The caller holds the gate.
func (w *world) interfere(r *request) {
	switch f := w.facts()[r.machine]; {
	case r.machine == "":
	case w.loseRace && r.writes && f.available:
		w.loseRace = !w.cause(takenByRival, r.machine)
	case w.loseRace && r.writes && !f.exists && sourceOf(r.machine) == lxdSource:
		w.loseRace = !w.cause(replacedByOthers, r.machine)
	// MAAS has no conditional change, so berth can be blamed only if the call that acts has read the machine since.
	case w.loseMachine && !r.writes && f.berths() && w.callsRunning() == 1:
		w.loseMachine = !w.cause(takenBySameUser, r.machine)
		w.counts.add("machines taken over in the middle of a call")
	}
}
