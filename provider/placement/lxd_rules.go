package placement

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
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
	rules := []predicate{pl.projectRule(h, g), pl.anyMemberRule(h, slices.Clone(predicates))}
	return slices.Concat(predicates, rules, groupRule(predicates))
}

// groupRule keeps an instance that asks for no member off those that take only the instances which do.
func groupRule(predicates []predicate) []predicate {
	asksForMember := func(pred predicate) bool {
		return !pred.forbid && (pred.key == constraints.Tags || pred.key == constraints.Name)
	}
	if slices.ContainsFunc(predicates, asksForMember) {
		return nil
	}
	return []predicate{lxdPredicate(func(m *inventory.Machine) error {
		if m.Capacity != nil && m.Capacity.GroupOnly {
			return fmt.Errorf("the scheduler.instance of %s is group: ask for one of its cluster groups with tags=", m.Name)
		}
		return nil
	}, "no-group")}
}

// profilePool is the storage pool that the profiles of a host's instance name for its root disk, if any does.
func (pl *placer) profilePool(h *hostInfo) (pool string) {
	for _, p := range pl.definitionsOf(slices.Concat(h.Profiles, pl.model.Settings.Profiles)) {
		for _, device := range p.Devices {
			if device["type"] == "disk" && device["path"] == "/" {
				pool = cmp.Or(pool, device["pool"])
			}
		}
	}
	return pool
}

func (mv *modelView) withPool(h *hostInfo, g provider.Guest) guest {
	return guest{g, cmp.Or(mv.askedOf(h, constraints.RootDiskSource), g.ProfilePool)}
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
		_, _, imageErr := spec.ChooseImage(project.Name, project.FindImage(spec.ImageName()), m.Arch)
		return cmp.Or(checkProfilesAllowed(list, m.LXD), lxdstate.CheckPool(project.Name, cmp.Or(pool, m.Capacity.Pool), m.LXD.Pools), imageErr)
	}, words...)
}

// anyMemberRule holds a source in which LXD chooses the member to what is true of every member that it may choose.
func (pl *placer) anyMemberRule(h *hostInfo, predicates []predicate) predicate {
	words := []string{"choice-of-member"}
	kinds := pl.boundKinds(h)
	if slices.ContainsFunc(h.units, func(u hostedUnit) bool {
		return u.app.isBoundOn(inventory.KindMachine) && len(u.app.unitHosts)+len(u.app.apart) > 1
	}) {
		kinds = append(kinds, inventory.KindMachine)
	}
	for _, kind := range kinds {
		words = append(words, string(kind))
	}
	rule := lxdPredicate(func(m *inventory.Machine) error {
		if m.Capacity == nil || m.Capacity.Project == nil || !m.Capacity.Project.ChoosesMember {
			return nil
		}
		pl.fleet.needWhole()
		for _, i := range pl.fleet.members {
			other := pl.fleet.machines[i]
			if other == m || other.Source != m.Source || other.Unavailable != "" {
				continue
			}
			var but string
			differs := slices.IndexFunc(kinds, func(kind inventory.DomainKind) bool { return other.Domain(kind).Key() != m.Domain(kind).Key() })
			switch misses := pl.fleet.misses(predicates, other); {
			case misses != nil:
				but = misses[0].String()
			case other.Cordoned:
				but = "is cordoned"
			case inventory.ZoneKey(other.Zone) != inventory.ZoneKey(m.Zone):
				but = "is in another zone"
			case differs >= 0:
				but = fmt.Sprintf("is another choice, so no policy on the %s could be kept", kinds[differs])
			default:
				continue
			}
			return fmt.Errorf("the restricted.cluster.target of project %s leaves the choice of member to LXD, and %s %s", m.Capacity.Project.Name, other.Name, but)
		}
		return nil
	}, words...)
	// The words do not say which predicates it stands for, so the query's number keeps the matcher from confusing two.
	rule.number = uint64(len(pl.queries))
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
	return rules
}

// newContainer is a container that a host's agent is to make.
type newContainer struct {
	spec   lxdstate.InstanceSpec
	limits inventory.InstanceLimits
	// ownProfile is set if it has one of the operator's profiles, which may give it a pool or limits.
	ownProfile bool
}

// newContainersOn lists the containers of a host that have only new units.
func (mv *modelView) newContainersOn(h *hostInfo) (list []newContainer) {
	part := provider.Model{Settings: mv.model.Settings}
	for _, u := range h.units {
		isOld := func(other hostedUnit) bool {
			return other.container == u.container && (!other.isNew || other.unit.Confirmed)
		}
		if u.container == nil || slices.ContainsFunc(h.units, isOld) {
			continue
		}
		part.Applications = append(part.Applications, *u.app.Application)
		part.Units = append(part.Units, *u.unit)
		if !slices.ContainsFunc(part.Containers, func(c provider.Container) bool { return c.ID == u.container.ID }) {
			part.Containers = append(part.Containers, *u.container)
		}
	}
	constraintsOf := part.ContainerConstraints()
	for _, c := range part.Containers {
		asked := constraintsOf[c.ID]
		word := func(key constraints.Key) string { return strings.Join(asked.Words(key), ",") }
		number := func(key constraints.Key) int64 {
			term, _ := asked.Get(key)
			return int64(term.Number)
		}
		list = append(list, newContainer{
			spec: lxdstate.InstanceSpec{VM: c.IsVM(asked), Base: c.Base, Image: word(constraints.ImageID)},
			limits: inventory.InstanceLimits{
				VM: c.IsVM(asked), Cores: number(constraints.Cores), Mem: number(constraints.Mem) << 20,
				Disk: number(constraints.RootDisk) << 20, Pool: word(constraints.RootDiskSource),
			},
			ownProfile: slices.ContainsFunc(c.Profiles, func(name string) bool { return !profiles.IsBuiltin(name) }),
		})
	}
	return list
}

// String says all that checkNewContainers reads, in one word.
func (c *newContainer) String() string {
	kind := provider.LXD
	if c.spec.VM {
		kind = provider.KVM
	}
	parts := []string{string(kind)}
	add := func(set bool, part string) {
		if set {
			parts = append(parts, part)
		}
	}
	add(c.spec.Image != "", "image:"+c.spec.Image)
	add(c.spec.Image == "" && c.spec.Base != "", "base:"+string(c.spec.Base))
	add(c.limits.Cores > 0, fmt.Sprint("cores:", c.limits.Cores))
	add(c.limits.Mem > 0, "mem:"+inventory.Size(c.limits.Mem>>20).String())
	add(c.limits.Disk > 0, "root-disk:"+inventory.Size(c.limits.Disk>>20).String())
	add(c.limits.Pool != "", "pool:"+c.limits.Pool)
	add(c.ownProfile, "own-profile")
	return strings.Join(parts, "/")
}

// addAgentRule requires that the LXD on a host's machine take the host's new containers, if berth is to make them.
func (mv *modelView) addAgentRule(b *requirementsBuilder, h *hostInfo) {
	if mv.model.Settings.Deployer != provider.DeployerBerth || !mv.fleet.hasAgentLXD {
		return
	}
	list := mv.newContainersOn(h)
	alike := map[string]int{}
	for i := range list {
		alike[list[i].String()]++
	}
	var words []string
	for _, kind := range slices.Sorted(maps.Keys(alike)) {
		words = append(words, fmt.Sprint(alike[kind], "*", kind))
	}
	if len(list) > 0 {
		b.add(lxdPredicate(func(m *inventory.Machine) error { return checkNewContainers(list, m) }, words...), "")
	}
}

// checkNewContainers returns an error if a machine's LXD, as its agent last reported it, lacks a pool, an image or quota.
func checkNewContainers(list []newContainer, m *inventory.Machine) error {
	if m.LXD == nil || len(m.LXD.Pools) == 0 { // it may yet be set up
		return nil
	}
	// An agent of the first release reports no project.
	project := cmp.Or(m.LXD.Project, &inventory.Project{Name: "default"})
	if project.Fault != "" {
		return errors.New(project.Fault)
	}
	need := make([]int64, len(project.Quotas))
	for _, c := range list {
		if c.limits.Pool != "" || m.LXD.Project != nil && !c.ownProfile {
			c.limits.Pool = cmp.Or(c.limits.Pool, m.LXD.RootPool)
			if err := lxdstate.CheckPool(project.Name, c.limits.Pool, m.LXD.Pools); err != nil {
				return err
			}
		}
		if _, _, err := c.spec.ChooseImage(project.Name, project.FindImage(c.spec.ImageName()), m.Arch); err != nil && m.LXD.Project != nil {
			return err
		}
		for i, q := range project.Quotas {
			if c.ownProfile {
				q.Default = 0
			} else if err := c.limits.CheckSet(project.Name, &q); err != nil {
				return err
			}
			need[i] += c.limits.Of(&q)
		}
	}
	for i, q := range project.Quotas {
		if err := q.Check(project.Name, q.Used, need[i]); err != nil {
			return err
		}
	}
	return nil
}
