package daemon

import (
	"context"
	"net/http"
	"slices"
	"sync"

	"github.com/berth-project/berth/profiles/lxdstate"
)

// newProfiles tracks the profiles that a run has created, so that none stays behind for an instance that could not be.
type newProfiles struct {
	mu         sync.Mutex
	converging int // calls of Converge in progress, any of which may be about to use one
	created    map[string]bool
	needless   map[string]bool // those of the instances that could not be created
}

func (n *newProfiles) begin() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.converging++
	if n.created == nil {
		n.created, n.needless = map[string]bool{}, map[string]bool{}
	}
}

// rollBackProfiles ends a call of Converge. The last of those that overlap deletes the profiles that were created
// in vain.
func (d *Daemon) rollBackProfiles(ctx context.Context, desired lxdstate.Desired, observed *lxdstate.Observed) {
	n := &d.newProfiles
	n.mu.Lock()
	defer n.mu.Unlock()
	n.converging--
	for _, p := range observed.Profiles {
		if p.Change == lxdstate.Created {
			n.created[p.Name] = true
		}
	}
	for i, status := range observed.Instances {
		want := &desired.Instances[i]
		if status.Error == "" || !status.Phase.Unmade() || want.Goal == lxdstate.Keep {
			continue
		}
		for _, name := range want.Profiles {
			n.needless[name] = true
		}
	}
	if n.converging > 0 {
		return
	}
	for name := range n.needless {
		// LXD refuses to delete a profile that is in use. One that stays for another reason is within the project's rules.
		if !n.created[name] || d.write(ctx, http.MethodDelete, d.url("profiles", name), nil, "") != nil {
			continue
		}
		delete(n.created, name)
		if at := slices.IndexFunc(observed.Profiles, func(p lxdstate.ProfileStatus) bool { return p.Name == name }); at >= 0 {
			observed.Profiles[at].Change = ""
		}
	}
	clear(n.needless)
}
