package daemon

import (
	"context"
	"fmt"
	"net/url"
	"slices"

	"github.com/canonical/lxd/shared/api"
)

// watchedActions are the lifecycle events after which an instance may lack a profile, or have come to use one.
var watchedActions = []string{
	api.EventLifecycleInstanceCreated, api.EventLifecycleInstanceUpdated, api.EventLifecycleInstanceRestored,
	api.EventLifecycleInstanceStarted, api.EventLifecycleInstanceRestarted,
}

// Watch calls changed whenever one of the named instances is created, edited or started, until ctx ends or the
// connection fails. LXD does not replay events, so Watch also calls it once as soon as it is listening.
func (d *Daemon) Watch(ctx context.Context, names []string, changed func()) error {
	// The client's own listener asks for every type of event, LXD's debug log among them.
	query := url.Values{"type": {api.EventTypeLifecycle}, "project": {d.Project}}
	conn, err := d.Client(ctx).RawWebsocket("/events?" + query.Encode())
	if err != nil {
		return fmt.Errorf("cannot follow LXD's events: %w", explain(err))
	}
	hangUp := func() { _ = conn.Close() } // nothing is written, so nothing can be lost
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()
	changed()
	for {
		var event struct {
			Metadata api.EventLifecycle `json:"metadata"`
		}
		if err := conn.ReadJSON(&event); err != nil {
			return fmt.Errorf("lost LXD's events: %w", err)
		}
		if slices.Contains(watchedActions, event.Metadata.Action) && slices.Contains(names, instanceName(event.Metadata.Source)) {
			changed()
		}
	}
}
