package placement

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/charms"
	"github.com/berth-project/berth/provider/constraints"
)

func ignoredNotice(t constraints.Term, by string) string {
	return fmt.Sprintf("%s (from %s) is not honoured: berth does not choose these machines by %s", t, by, t.Key)
}

// eachConstraint visits the constraints of a model, its applications and its hosts.
func eachConstraint(model *provider.Model, visit func(t constraints.Term, by string)) {
	each := func(v constraints.Value, kind, name string) {
		for _, t := range v.Terms() {
			if !t.Empty() {
				visit(t, kind+name)
			}
		}
	}
	each(model.Settings.Constraints, "the model", "")
	for i := range model.Applications {
		each(model.Applications[i].Constraints, "application ", model.Applications[i].Name)
	}
	for i := range model.Hosts {
		h := &model.Hosts[i]
		each(h.Constraints, "machine ", cmp.Or(h.Key, h.ID))
	}
}

// IgnoredConstraints returns one notice for each constraint of a model that berth does not choose machines by,
// naming who asks for it. Keys in honoured are skipped.
func IgnoredConstraints(model *provider.Model, honoured ...constraints.Key) []string {
	var terms []constraints.Term
	askers := map[string][]string{}
	eachConstraint(model, func(t constraints.Term, by string) {
		if t.Key.Chooses() || slices.Contains(honoured, t.Key) {
			return
		}
		if askers[t.String()] == nil {
			terms = append(terms, t)
		}
		askers[t.String()] = append(askers[t.String()], by)
	})
	var notices []string
	for _, t := range terms {
		notices = append(notices, ignoredNotice(t, someOf(askers[t.String()])))
	}
	return notices
}

// someOf names the first few of a list.
func someOf(names []string) string { return spelling.Some(names, 3, 4) }

// instanceKeys choose no machine, but configure an instance that berth creates.
var instanceKeys = []constraints.Key{constraints.VirtType, constraints.ImageID, constraints.RootDiskSource}

// instanceKeysOnlyOnContainers reports whether instanceKeys are set only for containers that berth itself creates.
func (pl *placer) instanceKeysOnlyOnContainers() bool {
	asks := func(v constraints.Value) bool { return len(v.Without(instanceKeys...).Terms()) < len(v.Terms()) }
	return pl.model.Settings.Deployer == provider.DeployerBerth && !asks(pl.model.Settings.Constraints) &&
		!slices.ContainsFunc(pl.groups, func(group *hostGroup) bool {
			h := group.members[0]
			return asks(h.Constraints) || slices.ContainsFunc(h.units, func(u hostedUnit) bool { return u.container == nil && asks(u.app.Constraints) })
		})
}

func (pl *placer) noteIgnoredConstraints() {
	var honoured []constraints.Key
	if pl.scope.createsGuests || pl.instanceKeysOnlyOnContainers() {
		honoured = instanceKeys
	}
	pl.notices = append(pl.notices, IgnoredConstraints(pl.model, honoured...)...)
	noted := map[*appInfo]bool{}
	for _, group := range pl.groups {
		for _, u := range group.members[0].units {
			if u.governsHost() || u.app.newUnits == 0 || noted[u.app] {
				continue
			}
			noted[u.app] = true
			for _, term := range u.app.Constraints.Terms() {
				if term.Key.Chooses() && !term.Empty() && !slices.Contains(containerHostKeys, term.Key) {
					pl.notice("%s (from application %s) is not honoured for its units in containers: put it on their machines", term, u.app.Name)
				}
			}
		}
	}
}

// noteEmptyZones points out zones that hold no machine, since a misspelt one would silently narrow the choice.
func (pl *placer) noteEmptyZones() {
	noted := map[string]bool{}
	note := func(t constraints.Term, by string) {
		for _, zone := range t.Words {
			if _, known := pl.fleet.zoneIndex[inventory.ZoneKey(zone)]; t.Key == constraints.Zones && !known && !noted[zone] {
				noted[zone] = true
				pl.notice("zone %s (from %s) holds no machine%s", zone, by, spelling.Hint(zone, pl.fleet.zones))
			}
		}
	}
	note(constraints.Term{Key: constraints.Zones, Words: pl.model.Settings.Zones}, "the model")
	eachConstraint(pl.model, note)
}

// noteUncheckedBindings names the sources on which bindings could not be checked.
func (pl *placer) noteUncheckedBindings() {
	sources := map[string]bool{}
	for i := range pl.hosts {
		h := &pl.hosts[i]
		if h.changed && !pl.fleet.knowsSpaces[h.Source] && slices.ContainsFunc(h.predicates, func(pred predicate) bool { return pred.fromBinding }) {
			sources[h.Source] = true
		}
	}
	for _, source := range slices.Sorted(maps.Keys(sources)) {
		pl.notice("bindings are not checked on the %s machines, since none of those lists its spaces", source)
	}
}

// noteManualPower names the chosen machines that their source cannot power on.
func (pl *placer) noteManualPower() {
	var names []string
	for i := range pl.hosts {
		if h := &pl.hosts[i]; h.newMachine && h.Guest == nil && h.machine >= 0 && pl.fleet.machines[h.machine].ManualPower() {
			names = append(names, h.Machine)
		}
	}
	if len(names) > 0 {
		pl.notice("%s must be powered on by hand once deploying, for lack of power control in the source", someOf(names))
	}
}

// noteMixedArchs points out the applications that gain a unit and lie on machines of several architectures.
func (pl *placer) noteMixedArchs() {
	if len(pl.fleet.archs) < 2 || pl.model.Settings.Deployer == provider.DeployerBerth {
		return
	}
	for _, a := range pl.apps {
		if a.newUnits == 0 || charms.URL(a.Application) == "" {
			continue
		}
		var archs []string
		for _, h := range a.unitHosts {
			if arch := string(pl.machineOf(h).Arch); arch != "" && !slices.Contains(archs, arch) {
				archs = append(archs, arch)
			}
		}
		if len(archs) > 1 {
			slices.Sort(archs)
			pl.notice("application %s is on %s machines, but Juju fetches its charm for one architecture: give it an arch constraint", a.Name, spelling.And(archs))
		}
	}
}

// noteBreaches names the policies of applications that gain units, and that their existing ones keep them from meeting.
func (pl *placer) noteBreaches(breaches []breach) {
	for _, b := range breaches {
		if b.app.newUnits > 0 {
			pl.notice("application %s does not meet %s in %s, because of the units that it has, and units never move", b.app.Name, pl.describePolicy(b.policy).Annotation(), b.domains[0])
		}
	}
}
