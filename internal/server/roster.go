package server

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/berth-project/berth/agent/api"
	"github.com/berth-project/berth/provider/control"
	"github.com/berth-project/berth/trust"
)

// dispatchInterval is how soon a change to the state, by any process, reaches the agents that it concerns.
const dispatchInterval = 250 * time.Millisecond

// stream is a connected agent.
type stream struct {
	conn    *api.ServerConn
	hangUp  func()
	who     trust.Peer
	id      string
	process control.Process
	trusts  string      // the pin that the agent last reported, if any
	heard   atomic.Bool // since the last round
	// rival is the last process that was turned away for holding the same key.
	rival atomic.Pointer[control.Process]

	// These are under the roster's lock.
	machine  string          // once it is welcome
	since    int64           // the roster's generation at that time
	assigned *string         // the digest of its latest assignment
	unsent   *api.FromServer // the next to push
	pushing  bool
}

// roster holds the streams, by agent, and what the state wants of them.
type roster struct {
	mu          sync.Mutex
	streams     map[string]*stream
	assignments *control.Assignments
	// generation counts the reads of the state that have begun.
	generation int64
}

// enter adds a stream, in place of one from the same process or of the one to evict.
// Any other holder of the key stays, and is returned.
func (r *roster) enter(st, evict *stream) (incumbent *stream) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if old := r.streams[st.id]; old != nil {
		if old.process.Run != st.process.Run && old != evict {
			old.rival.Store(&st.process)
			return old
		}
		old.rival.Store(nil)
		old.hangUp()
	}
	if r.streams == nil {
		r.streams = map[string]*stream{}
	}
	r.streams[st.id] = st
	return nil
}

func (r *roster) leave(st *stream) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.streams[st.id] == st {
		delete(r.streams, st.id)
	}
}

func (r *roster) size() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.streams)
}

// heard lists the connected agents, each with whether it has spoken since the last call.
func (r *roster) heard() map[string]bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	heard := make(map[string]bool, len(r.streams))
	for id, st := range r.streams {
		if st.machine != "" {
			heard[id] = st.heard.Swap(false)
		}
	}
	return heard
}

// welcome sends a stream its first assignment.
func (r *roster) welcome(st *stream, machine string, senders *sync.WaitGroup) {
	r.mu.Lock()
	defer r.mu.Unlock()
	st.machine, st.since = machine, r.generation
	r.assign(st, senders)
}

// dispatch sends agents the assignments that have changed, and ends the streams of those that are locked out.
func (s *Server) dispatch(ctx context.Context) error {
	r := &s.roster
	r.mu.Lock()
	r.generation++
	last, generation := r.assignments, r.generation
	r.mu.Unlock()
	next, err := s.control.Assignments(ctx, last)
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.assignments = next
	for id, st := range r.streams {
		switch {
		case st.machine == "":
		case next.Admits(id):
			if !next.SameByMachine(last) || st.since >= generation-1 {
				r.assign(st, &s.handlers)
			}
		case st.since < generation:
			// One that was welcomed after this read began may have joined after it too, and waits for the next.
			st.hangUp()
		}
	}
	return nil
}

// assign pushes a stream's assignment if it is new. An agent that is slow to read holds up nobody else.
func (r *roster) assign(st *stream, senders *sync.WaitGroup) {
	assignment := r.assignments.ByMachine[st.machine]
	digest := assignment.Digest()
	if st.assigned != nil && *st.assigned == digest {
		return
	}
	st.assigned, st.unsent = &digest, &api.FromServer{Assignment: &assignment}
	if st.pushing {
		return
	}
	st.pushing = true
	senders.Go(func() {
		for {
			r.mu.Lock()
			message := st.unsent
			st.unsent, st.pushing = nil, message != nil
			r.mu.Unlock()
			if message == nil {
				return
			}
			if st.conn.Send(*message) != nil {
				st.hangUp()
			}
		}
	})
}
