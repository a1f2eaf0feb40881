package lxd

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/berth-project/berth/profiles/lxdstate"
)

// reconnectPause is how long a Watcher waits for an LXD that is restarting, or is not installed yet.
const reconnectPause = 2 * time.Second

// Watcher says when the instances of a desired state may have lost a profile. Juju replaces a container's whole
// list of profiles whenever it assigns one of a charm's.
type Watcher struct {
	// Changes holds at most one signal, however many events have come since the last was taken.
	Changes <-chan struct{}
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// Watch starts a Watcher, which the caller must stop. It connects to LXD only if some instance has profiles.
func Watch(ctx context.Context, find Finder, desired lxdstate.Desired, log *slog.Logger) *Watcher {
	var names []string
	for _, spec := range desired.Instances {
		if len(spec.Profiles) > 0 {
			names = append(names, spec.Name)
		}
	}
	changes := make(chan struct{}, 1)
	ctx, cancel := context.WithCancel(ctx)
	w := &Watcher{Changes: changes, cancel: cancel}
	signal := func() {
		select {
		case changes <- struct{}{}:
		default:
		}
	}
	if len(names) > 0 {
		w.running.Go(func() { keepWatching(ctx, find, names, signal, log) })
	}
	return w
}

// Stop ends the watch, and waits for that.
func (w *Watcher) Stop() {
	w.cancel()
	w.running.Wait()
}

func keepWatching(ctx context.Context, find Finder, names []string, signal func(), log *slog.Logger) {
	var lastFailure string
	for {
		d, err := find.connect(ctx)
		if err == nil {
			err = d.Watch(ctx, names, signal)
		}
		if ctx.Err() == nil && err.Error() != lastFailure {
			lastFailure = err.Error()
			log.Warn("not watching LXD; trying again", "error", err)
		}
		select {
		case <-time.After(reconnectPause):
		case <-ctx.Done():
			return
		}
	}
}
