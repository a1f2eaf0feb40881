package placement

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/profiles/lxdstate"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
)

// keyLXD is the key of the predicates that stand for LXD's own rules.
const keyLXD constraints.Key = "lxd-allows"

// lxdPredicate is met by the machines for which refusal returns nil. Predicates with the same words must agree.
func lxdPredicate(refusal func(*inventory.Machine) error, words ...string) predicate {
	return predicate{
		key: keyLXD, word: string(keyLXD) + "=" + strings.Join(words, ","), refusal: refusal,
		filter:       func(m *inventory.Machine) (holds, known bool) { return refusal(m) == nil, true },
		allowUnknown: true, // which leaves it out of descriptions if it rules nothing out
	}
}

func refusedByLXD(reason error) provider.Miss {
	return provider.Miss{Constraint: provider.Allowed, Has: reason.Error()}
}

// definitionsOf leaves out the names that are no profile, which is an error elsewhere.
func (pl *placer) definitionsOf(names []string) []profiles.Profile {
	return slices.DeleteFunc(slices.Clone(pl.profiles), func(p profiles.Profile) bool { return !slices.Contains(names, p.Name) })
}

func checkProfilesAllowed(list []profiles.Profile, lxd *inventory.LXD) error {
	for i := range list {
		if err := list[i].CheckAllowed(lxd.Restrictions); err != nil {
			return err
		}
	}
	return nil
}

// memberRules adds LXD's rules to the predicates on the member that is to run a host's instance.
func (pl *placer) memberRules(h *hostInfo, g guest, predicates []predicate) []predicate {
	asksForMember := func(pred predicate) bool {
		return !pred.forbid && (pred.key == constraints.Tags || pred.key == constraints.Name)
	}
	rules := []predicate{pl.projectRule(h, g), pl.anyMemberRule(slices.Clone(predicates))}
	if !slices.ContainsFunc(predicates, asksForMember) {
		rules = append(rules, lxdPredicate(func(m *inventory.Machine) error {
			if m.Capacity != nil && m.Capacity.GroupOnly {
				return fmt.Errorf("the scheduler.instance of %s is group: ask for one of its cluster groups with tags=", m.Name)
			}
			return nil
		}, "no-group"))
	}
	return append(predicates, rules...)
}

// projectRule is met by the members whose project allows a host's instance, and has its pool and its image.
func (pl *placer) projectRule(h *hostInfo, g guest) predicate {
	spec := lxdstate.InstanceSpec{VM: g.Type == provider.KVM, Base: h.Base, Image: pl.askedOf(h, constraints.ImageID)}
	names := slices.Concat(h.Profiles, pl.model.Settings.Profiles)
	if !spec.VM && slices.ContainsFunc(h.units, func(u hostedUnit) bool { return u.container != nil }) {
		names = append(names, profiles.ForNested(h.profiles[len(h.Profiles):])...)
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	list := pl.definitionsOf(names)
	pool, limitsProcesses := g.pool, false
	for _, p := range list {
		limitsProcesses = limitsProcesses || p.Config[inventory.QuotaProcesses] != ""
		for _, device := range p.Devices {
			if device["path"] == "/" {
				pool = cmp.Or(pool, device["pool"])
			}
		}
	}
	words := append([]string{string(g.Type)}, names...)
	if spec.Image != "" {
		words = append(words, "image:"+spec.Image)
	} else if spec.Base != "" {
		words = append(words, "base:"+string(spec.Base))
	}
	if pool != "" {
		words = append(words, "pool:"+pool)
	}
	return lxdPredicate(func(m *inventory.Machine) error {
		if m.Capacity == nil || m.Capacity.Project == nil || m.LXD == nil {
			return nil
		}
		project := m.Capacity.Project
		if project.Fault != "" {
			return errors.New(project.Fault)
		}
		for _, q := range project.Quotas {
			if err := g.limitsOn(m.Capacity).CheckSet(project.Name, &q); err != nil && !limitsProcesses {
				return err
			}
		}
		_, _, imageErr := spec.ChooseImage(project.Name, project.FindImage(spec.ImageName()))
		return cmp.Or(checkProfilesAllowed(list, m.LXD), lxdstate.CheckPool(project.Name, cmp.Or(pool, m.Capacity.Pool), m.LXD.Pools), imageErr)
	}, words...)
}

// anyMemberRule holds a source in which LXD chooses the member to what is true of every member that it may choose.
func (pl *placer) anyMemberRule(predicates []predicate) predicate {
	rule := lxdPredicate(func(m *inventory.Machine) error {
		if m.Capacity == nil || m.Capacity.Project == nil || !m.Capacity.Project.ChoosesMember {
			return nil
		}
		for _, i := range pl.fleet.members {
			other := pl.fleet.machines[i]
			if other == m || other.Source != m.Source || other.Unavailable != "" {
				continue
			}
			var but string
			switch misses := pl.fleet.misses(predicates, other); {
			case misses != nil:
				but = misses[0].String()
			case other.Cordoned:
				but = "is cordoned"
			case inventory.ZoneKey(other.Zone) != inventory.ZoneKey(m.Zone):
				but = "is in another zone"
			default:
				continue
			}
			return fmt.Errorf("the restricted.cluster.target of project %s leaves the choice of member to LXD, and %s %s", m.Capacity.Project.Name, other.Name, but)
		}
		return nil
	}, "choice-of-member")
	// The words do not say which predicates it stands for, so the number keeps the matcher from confusing two.
	rule.number = uint64(len(pl.pending))
	return rule
}

// containerRules are the predicates that the LXD on a host's machine sets for the host's containers. Only a
// machine's agent tells of it.
func (pl *placer) containerRules(h *hostInfo) (rules []predicate) {
	if names := slices.Compact(slices.Sorted(slices.Values(h.profiles[len(h.Profiles):]))); len(names) > 0 {
		list := pl.definitionsOf(names)
		rules = append(rules, lxdPredicate(func(m *inventory.Machine) error {
			if m.LXD == nil {
				return nil
			}
			return checkProfilesAllowed(list, m.LXD)
		}, names...))
	}
	for _, u := range h.units {
		pool := strings.Join(u.app.Constraints.Words(constraints.RootDiskSource), ",")
		if u.container == nil || pool == "" || pl.model.Settings.Deployer != provider.DeployerBerth {
			continue
		}
		rules = append(rules, lxdPredicate(func(m *inventory.Machine) error {
			if m.LXD == nil || len(m.LXD.Pools) == 0 { // it may yet be set up
				return nil
			}
			return lxdstate.CheckPool("default", pool, m.LXD.Pools)
		}, "pool:"+pool))
	}
	return rules
}
