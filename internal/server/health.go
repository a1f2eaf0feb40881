package server

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"
)

// healthInterval is how long the result of a check stands. Anyone may ask, and a check writes, so this bounds the writes.
const healthInterval = 2 * time.Second

// healthCheck answers whether the server can write its state.
type healthCheck struct {
	server *Server

	mu      sync.Mutex
	checked time.Time
	failure error
}

func (h *healthCheck) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	if h.check() != nil {
		http.Error(w, "cannot write the state; the server's log says why", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

// check does not take a request's context: its result is for all who ask, and one who hangs up must not spoil it.
func (h *healthCheck) check() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if time.Since(h.checked) < healthInterval {
		return h.failure
	}
	ctx, cancel := context.WithTimeout(context.Background(), monitorTimeout)
	defer cancel()
	err := h.server.control.CheckWritable(ctx)
	if err != nil && h.failure == nil {
		h.server.log.Error("the health check cannot write the state", "error", err)
	}
	h.checked, h.failure = time.Now(), err
	return err
}
