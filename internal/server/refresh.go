package server

import (
	"context"
	"sync"
	"time"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/store"
)

// refreshTimeout ends a refresh that hangs. It is long, since a large MAAS can take most of an hour to list its machines.
const refreshTimeout = time.Hour

// refresher reads each source again when the stored copy has grown old. Each read has a goroutine of its own, so none waits for another.
type refresher struct {
	server *Server
	reads  sync.WaitGroup

	mu       sync.Mutex
	attempts map[string]refreshAttempt // the latest, by source
}

type refreshAttempt struct {
	running, failed bool
	ended           time.Time
}

// refreshSources runs until the context ends, and then waits for the reads that it cancels.
func (s *Server) refreshSources(ctx context.Context) error {
	r := &refresher{server: s, attempts: map[string]refreshAttempt{}}
	defer r.reads.Wait()
	author := s.author("the server", "RefreshSources")
	// Every refresh stores its own time in the source. Only one that finds a change is worth an entry in the log.
	author.Routine = store.SourcesTable
	reading := store.WithAuthor(ctx, author)
	return s.repeat(ctx, min(s.config.RefreshEvery, s.roundInterval()), func(ctx context.Context) error {
		if !s.liveness.Load().RefreshesSources {
			return nil
		}
		sources, err := s.engine.Sources(ctx)
		for _, source := range sources {
			if r.begin(source) {
				r.reads.Go(func() { r.read(reading, source.Name) })
			}
		}
		return err
	})
}

// begin reports whether a source is due, and if so marks it as being read. A read by an operator or another server counts too.
func (r *refresher) begin(source provider.Source) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	last, interval := r.attempts[source.Name], r.server.config.RefreshEvery
	if last.running || time.Since(last.ended) < interval || time.Since(source.Refreshed.Std()) < interval {
		return false
	}
	last.running = true
	r.attempts[source.Name] = last
	return true
}

// read logs a failure once, however long that lasts.
func (r *refresher) read(ctx context.Context, name string) {
	bounded, cancel := context.WithTimeout(ctx, refreshTimeout)
	defer cancel()
	_, err := r.server.engine.RefreshSources(bounded, []string{name}, provider.Operator{})
	r.mu.Lock()
	defer r.mu.Unlock()
	switch failed := r.attempts[name].failed; {
	case err != nil && !failed && ctx.Err() == nil:
		r.server.log.Warn("cannot refresh a source", "source", name, "error", err)
	case err == nil && failed:
		r.server.log.Info("the source can be read again", "source", name)
	}
	r.attempts[name] = refreshAttempt{failed: err != nil, ended: time.Now()}
}
