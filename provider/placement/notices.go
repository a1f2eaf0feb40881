package placement

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
)

func unhonoured(t constraints.Term, by string) string {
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

// Unhonoured names each constraint of a model that chooses no machine, once, with all who ask for it.
func Unhonoured(model *provider.Model, honoured ...constraints.Key) []string {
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
		notices = append(notices, unhonoured(t, someOf(askers[t.String()])))
	}
	return notices
}

// someOf names the first few of a list.
func someOf(names []string) string { return spelling.Some(names, 3, 4) }

// instanceKeys choose no machine, but shape an instance that berth makes.
var instanceKeys = []constraints.Key{constraints.VirtType, constraints.ImageID, constraints.RootDiskSource}

// makesAllAskers reports whether instanceKeys are asked only for containers, which berth is to make.
func (j *job) makesAllAskers() bool {
	asks := func(v constraints.Value) bool { return len(v.Without(instanceKeys...).Terms()) < len(v.Terms()) }
	return j.model.Settings.Deployer == provider.DeployerBerth && !asks(j.model.Settings.Constraints) &&
		!slices.ContainsFunc(j.shapes, func(sh *shape) bool {
			h := sh.sites[0]
			return asks(h.Constraints) || slices.ContainsFunc(h.tenants, func(t tenant) bool { return t.guest == nil && asks(t.app.Constraints) })
		})
}

func (j *job) noteUnhonoured() {
	var honoured []constraints.Key
	if j.scope.makesGuests || j.makesAllAskers() {
		honoured = instanceKeys
	}
	j.notices = append(j.notices, Unhonoured(j.model, honoured...)...)
	noted := map[*app]bool{}
	for _, sh := range j.shapes {
		for _, t := range sh.sites[0].tenants {
			if t.governsHost() || t.app.gains == 0 || noted[t.app] {
				continue
			}
			noted[t.app] = true
			for _, term := range t.app.Constraints.Terms() {
				if term.Key.Chooses() && !term.Empty() && !slices.Contains(guestKeys, term.Key) {
					j.notice("%s (from application %s) is not honoured for its units in containers: put it on their machines", term, t.app.Name)
				}
			}
		}
	}
}

// noteZones points out zones that hold no machine, since a misspelt one narrows the rest in silence.
func (j *job) noteZones() {
	noted := map[string]bool{}
	note := func(t constraints.Term, by string) {
		for _, zone := range t.Words {
			if _, known := j.fleet.zoneIndex[inventory.ZoneKey(zone)]; t.Key == constraints.Zones && !known && !noted[zone] {
				noted[zone] = true
				j.notice("zone %s (from %s) holds no machine%s", zone, by, spelling.Hint(zone, j.fleet.zones))
			}
		}
	}
	note(constraints.Term{Key: constraints.Zones, Words: j.model.Settings.Zones}, "the model")
	eachConstraint(j.model, note)
}

// noteSpaceless says where bindings were waived.
func (j *job) noteSpaceless() {
	sources := map[string]bool{}
	for i := range j.sites {
		h := &j.sites[i]
		if h.checked && !j.fleet.knowsSpaces[h.Source] && slices.ContainsFunc(h.clauses, func(c clause) bool { return c.bound }) {
			sources[h.Source] = true
		}
	}
	for _, source := range slices.Sorted(maps.Keys(sources)) {
		j.notice("bindings are not checked on the %s machines, since none of those lists its spaces", source)
	}
}
