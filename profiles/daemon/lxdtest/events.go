package lxdtest

import (
	"encoding/json"
	"net/http"
	"sync"
	"time"

	"github.com/canonical/lxd/shared/api"
	"github.com/gorilla/websocket"
)

// eventHub serves /1.0/events. Of LXD's events it sends only instance-updated.
type eventHub struct {
	mu        sync.Mutex
	listeners map[*websocket.Conn]string // each one's project
}

func (h *eventHub) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// The lock covers the handshake, so that a client which has its answer misses no event.
	h.mu.Lock()
	defer h.mu.Unlock()
	conn, err := new(websocket.Upgrader).Upgrade(w, r, nil)
	if err != nil {
		return // Upgrade has answered
	}
	if h.listeners == nil {
		h.listeners = map[*websocket.Conn]string{}
	}
	h.listeners[conn] = (&request{Request: r}).projectName()
}

func (h *eventHub) instanceUpdated(i *instance) {
	lifecycle := api.EventLifecycle{Action: api.EventLifecycleInstanceUpdated, Source: i.project.link("instances", i.name)}
	metadata, _ := json.Marshal(lifecycle) // only strings
	event := api.Event{Type: api.EventTypeLifecycle, Timestamp: time.Now(), Metadata: metadata, Project: i.project.name}
	h.mu.Lock()
	defer h.mu.Unlock()
	for conn, project := range h.listeners {
		if project == event.Project {
			_ = conn.WriteJSON(event) // the client may have gone
		}
	}
}

// DropListeners ends every stream of events, as a restart of LXD does.
func (s *Server) DropListeners() {
	s.events.mu.Lock()
	defer s.events.mu.Unlock()
	for conn := range s.events.listeners {
		_ = conn.Close()
	}
	clear(s.events.listeners)
}
