package placement

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/charms"
	"github.com/berth-project/berth/provider/constraints"
)

func ignoredNotice(key constraints.Key, term, by string) string {
	return fmt.Sprintf("%s (from %s) is not honoured: berth does not choose these machines by %s", term, by, key)
}

// byTheModel is who asks for a model's own constraints.
const byTheModel = "the model"

// eachConstraint visits the constraints of a model, its applications and its hosts.
func eachConstraint(model *provider.Model, visit func(t constraints.Term, by string)) {
	each := func(v constraints.Value, kind, name string) {
		for _, t := range v.Terms() {
			if !t.Empty() {
				visit(t, kind+name)
			}
		}
	}
	each(model.Settings.Constraints, byTheModel, "")
	for i := range model.Applications {
		each(model.Applications[i].Constraints, "application ", model.Applications[i].Name)
	}
	for i := range model.Hosts {
		h := &model.Hosts[i]
		each(h.Constraints, "machine ", cmp.Or(h.Key, h.ID))
	}
}

// IgnoredConstraints returns one notice for each constraint of a model that berth does not act on, naming who asks
// for it. It is for a model whose hosts are whole machines.
func IgnoredConstraints(model *provider.Model) []string { return ignoredConstraints(model, false) }

func ignoredConstraints(model *provider.Model, createsGuests bool) []string {
	type ignored struct {
		key        constraints.Key
		term       string
		leftToJuju bool
	}
	var order []ignored
	askers := map[ignored][]string{}
	onHosts := sync.OnceValue(func() map[constraints.Key]bool { return instanceKeysOnHosts(model) })
	deploysItself := model.Settings.Deployer == provider.DeployerBerth
	eachConstraint(model, func(t constraints.Term, by string) {
		if t.Key.Chooses() {
			return
		}
		isInstanceKey := slices.Contains(instanceKeys, t.Key)
		onlyOnContainers := isInstanceKey && !onHosts()[t.Key]
		if isInstanceKey && createsGuests || onlyOnContainers && deploysItself {
			return
		}
		// Every export gives Juju the image that a machine or an application asks for. Not all give it the model's.
		entry := ignored{t.Key, t.String(), !deploysItself && (onlyOnContainers || t.Key == constraints.ImageID && by != byTheModel)}
		if askers[entry] == nil {
			order = append(order, entry)
		}
		askers[entry] = append(askers[entry], by)
	})
	var notices []string
	for _, entry := range order {
		by := someOf(askers[entry])
		switch {
		case !entry.leftToJuju:
			notices = append(notices, ignoredNotice(entry.key, entry.term, by))
		case onHosts()[entry.key]:
			notices = append(notices, fmt.Sprintf("%s (from %s) is left to Juju, which cannot apply it to a machine that it adds over SSH", entry.term, by))
		default:
			notices = append(notices, fmt.Sprintf("%s (from %s) is left to Juju, which makes the containers", entry.term, by))
		}
	}
	return notices
}

// someOf names the first few of a list.
func someOf(names []string) string { return spelling.Some(names, 3, 4) }

// instanceKeys choose no machine, but configure a new instance or container.
var instanceKeys = []constraints.Key{constraints.VirtType, constraints.ImageID, constraints.RootDiskSource}

// instanceKeysOnHosts holds those of instanceKeys that are asked of some host, and not only of containers.
func instanceKeysOnHosts(model *provider.Model) map[constraints.Key]bool {
	asked := map[constraints.Key]bool{}
	add := func(v constraints.Value) {
		for _, key := range instanceKeys {
			asked[key] = asked[key] || len(v.Words(key)) > 0
		}
	}
	add(model.Settings.Constraints)
	for i := range model.Hosts {
		add(model.Hosts[i].Constraints)
	}
	onHosts := map[string]bool{}
	for i := range model.Units {
		if u := &model.Units[i]; u.Container == "" {
			onHosts[u.Application()] = true
		}
	}
	for i := range model.Applications {
		if a := &model.Applications[i]; onHosts[a.Name] {
			add(a.Constraints)
		}
	}
	return asked
}

func (pl *placer) noteIgnoredConstraints() {
	pl.notices = append(pl.notices, ignoredConstraints(pl.model, pl.scope.createsGuests)...)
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
	note(constraints.Term{Key: constraints.Zones, Words: pl.model.Settings.Zones}, byTheModel)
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
