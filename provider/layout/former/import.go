package former

import (
	"fmt"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/lifecycle"
)

// FollowImport fits the former hosts to an import. It retains the machines that berth took and that
// the deploy tool no longer lists, and takes back those that the tool runs as hosts.
// The list may have been filtered, so a retained machine still counts as one that the tool may run.
func FollowImport(before, after *provider.Model) error {
	former := map[string]*provider.Host{}
	for i := range before.Former {
		former[before.Former[i].Machine] = &before.Former[i]
	}
	for i := range after.Hosts {
		h := &after.Hosts[i]
		was := former[h.Machine]
		if was == nil {
			continue
		}
		if was.State != provider.Retained {
			return fmt.Errorf("cannot import machine %s (%s), which model %s is giving back to source %s: berth apply finishes that",
				h.ID, h.Machine, after.Name, was.Source)
		}
		h.Guest, h.Source, h.InstanceID, h.SSHUser = was.Guest, was.Source, was.InstanceID, was.SSHUser
		lifecycle.Own(&h.Instance)
	}
	after.Former, after.Dying = nil, stillDying(before, after)
	for _, h := range hostless(before, after) {
		if former[h.Machine] == nil {
			h = retain(h)
		}
		after.Former = append(after.Former, h)
	}
	return nil
}
