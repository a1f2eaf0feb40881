package daemon

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared"
	"github.com/canonical/lxd/shared/api"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/profiles"
)

// Rules are what a project's configuration lets berth do in it.
type Rules struct {
	// Restrictions are those of each project that has this one's profiles, as far as the client can see.
	Restrictions []inventory.Restrictions
	// ChoosesMember is set if LXD refuses to be told which member is to run an instance.
	ChoosesMember bool

	project string
	config  map[string]string
	groups  []string // of the members that it may use; nil for all
}

// Rules reads the project's rules, once in a run.
func (d *Daemon) Rules(ctx context.Context) (_ *Rules, err error) {
	d.rulesMu.Lock()
	defer d.rulesMu.Unlock()
	if d.rules == nil {
		d.rules, err = d.readRules(ctx)
	}
	return d.rules, err
}

func (d *Daemon) readRules(ctx context.Context) (*Rules, error) {
	projects, err := d.Client(ctx).GetProjects()
	if err != nil {
		return nil, fmt.Errorf("cannot read LXD's projects: %w", explain(err))
	}
	at := slices.IndexFunc(projects, func(p api.Project) bool { return p.Name == d.Project })
	if at < 0 {
		return nil, fmt.Errorf("LXD has no project %s that berth may use", d.Project)
	}
	own := projects[at]
	rules := &Rules{project: own.Name, config: own.Config}
	for _, p := range projects {
		if shared.IsTrue(p.Config["restricted"]) && profileOwner(p) == profileOwner(own) {
			settings := maps.Clone(p.Config)
			maps.DeleteFunc(settings, func(key, _ string) bool { return !strings.HasPrefix(key, "restricted.") })
			if len(settings) == 0 {
				settings = nil // as it will be read back
			}
			rules.Restrictions = append(rules.Restrictions, inventory.Restrictions{Project: p.Name, Settings: settings})
		}
	}
	if shared.IsTrue(own.Config["restricted"]) && d.Server.Environment.ServerClustered {
		rules.groups = inventory.SplitList(own.Config["restricted.cluster.groups"])
		// An administrator may name a member all the same. Only one is shown this key, which every member has.
		_, isAdmin := d.Server.Config["cluster.https_address"]
		rules.ChoosesMember = !isAdmin && own.Config["restricted.cluster.target"] != "allow"
	}
	return rules, nil
}

// profileOwner names the project whose profiles a project has.
func profileOwner(p api.Project) string {
	if shared.IsTrue(p.Config["features.profiles"]) {
		return p.Name
	}
	return api.ProjectDefaultName
}

// AllowsMember reports whether the project's restricted.cluster.groups let it use a member.
func (r *Rules) AllowsMember(m *api.ClusterMember) bool {
	return r.groups == nil || slices.ContainsFunc(m.Groups, func(group string) bool { return slices.Contains(r.groups, group) })
}

// CheckProfiles returns an error if one of berth's profiles is in the project against its restrictions, as an older
// berth may have left it.
func (r *Rules) CheckProfiles(all []api.Profile) error {
	own := slices.DeleteFunc(slices.Clone(r.Restrictions), func(other inventory.Restrictions) bool { return other.Project != r.project })
	for i := range all {
		p := profiles.Profile{Name: all[i].Name, Config: all[i].Config, Devices: all[i].Devices}
		if err := p.CheckAllowed(own); err != nil && isManaged(&all[i]) {
			return fmt.Errorf("%w. It takes no new instance until: lxc profile delete %s --project %s", err, p.Name, r.project)
		}
	}
	return nil
}

// checkProfile returns an error if a profile would break a project that had it.
func (d *Daemon) checkProfile(ctx context.Context, p *profiles.Profile) error {
	rules, err := d.Rules(ctx)
	if err != nil {
		return err
	}
	return p.CheckAllowed(rules.Restrictions)
}
