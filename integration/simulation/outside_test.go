//go:build integration && unix

package simulation

import (
	"context"
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/profiles/daemon/lxdtest"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/source/maas/maastest"
)

// event is something that happens to a machine behind berth's back. do reports whether it could, and its caller holds the gate.
type event struct {
	name string
	do   func(w *world, machine string) bool
}

// What happens in MAAS.
var (
	takenByRival     = event{"another user takes it", func(w *world, node string) bool { return w.takeOver(node, rivalUser) }}
	takenBySameUser  = event{"berth's own user takes it", func(w *world, node string) bool { return w.takeOver(node, w.keyUser) }}
	released         = event{"an admin releases it", func(w *world, node string) bool { return w.maas.Release(systemID(node)) }}
	markedBroken     = event{"it is marked broken", (*world).markBroken}
	rescued          = event{"it is put in rescue mode", (*world).rescue}
	repaired         = event{"it is repaired", (*world).repair}
	deletedFromMAAS  = event{"it is deleted from MAAS", (*world).replaceNode}
	movedToOtherZone = event{"it is moved to another zone", (*world).moveNode}
	failsToDeploy    = event{"its next deployment will fail", func(w *world, node string) bool {
		return w.editNode(node, func(m *maastest.Machine) { m.Failure = "the installation failed" })
	}}
	failsToRelease = event{"its next release will fail", func(w *world, node string) bool {
		return w.editNode(node, func(m *maastest.Machine) { m.FailsRelease = true })
	}}
)

// What happens in LXD.
var (
	stopped          = event{"it is stopped", (*world).stopInstance}
	restarted        = event{"it is started", (*world).startInstance}
	movedToMember    = event{"it is moved to another member", (*world).moveInstance}
	deletedFromLXD   = event{"it is deleted from LXD", (*world).deleteInstance}
	replacedByOthers = event{"a foreign instance takes its name", (*world).launchForeign}
	memberOffline    = event{"its member goes offline", (*world).disconnectMember}
	memberEvacuated  = event{"its member is evacuated", (*world).evacuateMember}
)

// What an operator writes in the fleet file.
var (
	declaredDown = event{"it is declared unavailable", func(w *world, lpar string) bool { return w.declare(lpar, "a disk has failed") }}
	declaredUp   = event{"it is declared available", func(w *world, lpar string) bool { return w.declare(lpar, "") }}
)

// eventsBySource lists an event more than once to make it more likely. Repairs keep the fleet from running out.
var eventsBySource = map[string][]event{
	maasSource: {
		takenByRival, takenBySameUser, released, released, markedBroken, rescued, deletedFromMAAS, movedToOtherZone, failsToDeploy, failsToRelease,
	},
	lxdSource:              {stopped, restarted, movedToMember, deletedFromLXD, replacedByOthers, memberOffline, memberEvacuated},
	inventory.ManualSource: {declaredDown, declaredUp},
}

// cause makes an event happen, if it can. The caller holds the gate.
func (w *world) cause(e event, machine string) bool {
	before := w.facts()
	if !e.do(w, machine) {
		return false
	}
	w.updateTenancies()
	after := w.facts()
	for name, was := range before {
		if after[name] != was {
			w.disturbed[name] = true
		}
	}
	w.dropLostAdditions()
	w.counts.add("outside: " + e.name)
	w.note("  %s: %s", machine, e.name)
	return true
}

// changeOutside is what happens between two steps, outside berth.
func (w *world) changeOutside() {
	if w.chance(25) {
		w.changeAgent()
	}
	if w.chance(10) {
		w.freeWhatJujuLeft()
	}
	if w.chance(3) {
		w.changeKey(pick(w, []string{berthUser, adminUser, rivalUser}))
	}
	w.gate.Lock()
	defer w.gate.Unlock()
	facts := w.facts()
	if w.chance(40) {
		machine := w.drawVictim(facts)
		w.cause(pick(w, eventsBySource[sourceOf(machine)]), machine)
	}
	for _, name := range keys(facts) {
		if w.chance(8) {
			w.restore(name, facts[name])
		}
	}
	if w.chance(15) {
		w.restoreMembers()
	}
	w.changeJuju()
}

// drawVictim prefers a machine that a model holds, and above all one that it is giving back.
func (w *world) drawVictim(facts map[string]fact) string {
	var held, leaving []string
	for _, name := range keys(w.last.models) {
		for _, h := range w.last.models[name].Holding() {
			held = append(held, h.Machine)
			if h.State == provider.Releasing || h.State == provider.Failed {
				leaving = append(leaving, h.Machine)
			}
		}
	}
	switch {
	case len(leaving) > 0 && w.chance(40):
		return pick(w, leaving)
	case len(held) > 0 && w.chance(70):
		return pick(w, held)
	}
	return pick(w, keys(facts))
}

// restore undoes some of what others have done to a machine. The caller holds the gate.
func (w *world) restore(machine string, f fact) {
	switch source := sourceOf(machine); {
	case source == inventory.ManualSource:
		w.cause(declaredUp, machine)
	case source == maasSource && f.outOfService:
		w.cause(repaired, machine)
	case source == maasSource && (f.party == byOthers || f.ownerErased):
		w.cause(released, machine)
	case source == lxdSource && f.party == byOthers:
		w.cause(deletedFromLXD, machine)
	}
}

func (w *world) editNode(node string, edit func(*maastest.Machine)) (exists bool) {
	w.maas.Edit(systemID(node), func(m *maastest.Machine) {
		exists = m != nil
		if exists {
			edit(m)
		}
	})
	return exists
}

// finishWork ends a deployment or a release at once.
func finishWork(m *maastest.Machine) {
	m.Finish()
	m.Finish() // an erasure is followed by a release
}

// takeOver has a user deploy a machine for something else, after an admin has released it if it needs that.
func (w *world) takeOver(node, user string) bool {
	w.editNode(node, finishWork)
	w.maas.Release(systemID(node))
	w.updateTenancies()
	if !w.maas.Deploy(systemID(node), user, "something-else") {
		return false
	}
	w.beginTenancy(node, byOthers, "")
	w.mistakenForJuju[node] = w.mistakenForJuju[node] || user == w.keyUser
	return true
}

func (w *world) markBroken(node string) bool {
	if !w.maas.MarkBroken(systemID(node)) {
		return false
	}
	w.editTenancy(node, func(t *tenancy) { t.ownerErased = t.ownerErased || w.maas.Machine(systemID(node)).Owner == "" })
	return true
}

// rescue is done by the machine's owner or, for a machine that berth took, by an admin, who then owns it.
func (w *world) rescue(node string) bool {
	f := w.facts()[node]
	user := f.user
	if f.party == byBerth && w.chance(30) {
		user = adminUser
	}
	if !f.running || f.ownerErased || !w.maas.Rescue(systemID(node), user) {
		return false
	}
	w.editTenancy(node, func(t *tenancy) { t.rescuedByOther = t.rescuedByOther || user != f.user })
	return true
}

// editTenancy changes a machine's tenancy, if it has one. A machine that has both lost its agent name and come to another
// owner is that owner's.
func (w *world) editTenancy(node string, edit func(*tenancy)) {
	t, has := w.tenancies[node]
	if !has {
		return
	}
	edit(&t)
	if t.rescuedByOther && w.maas.Machine(systemID(node)).Agent == "" {
		t.party, t.mark = byOthers, ""
	}
	w.tenancies[node] = t
}

func (w *world) repair(node string) bool {
	return w.maas.ExitRescue(systemID(node)) || w.maas.MarkFixed(systemID(node))
}

// replaceNode deletes a machine, and enlists a new one so that the fleet keeps its size.
func (w *world) replaceNode(node string) bool {
	if !w.facts()[node].exists {
		return false
	}
	w.maas.Remove(systemID(node))
	w.maas.Add(maastest.Fleet(w.enlisted + 1)[w.enlisted])
	w.enlisted++
	return true
}

func (w *world) moveNode(node string) bool {
	zones := slices.DeleteFunc([]string{zoneName(0), zoneName(1), zoneName(2)}, func(zone string) bool { return zone == w.facts()[node].zone })
	return w.editNode(node, func(m *maastest.Machine) { m.Zone.Name = pick(w, zones) })
}

// member is what the simulation has done to a member of the LXD cluster.
type member struct {
	zone               string
	offline, evacuated bool
}

func (m member) inService() bool { return !m.offline && !m.evacuated }

func (w *world) membersInService() []string {
	return slices.DeleteFunc(keys(w.members), func(name string) bool { return !w.members[name].inService() })
}

// memberOf names the member that an instance is on, unless that is out of service or there is no such instance.
func (w *world) memberOf(instance string) string {
	if i := w.lxd.Instance(instance); i != nil && w.members[i.Location].inService() {
		return i.Location
	}
	return ""
}

func (w *world) stopInstance(name string) bool {
	if !w.facts()[name].running {
		return false
	}
	w.lxd.Stop(name)
	return true
}

func (w *world) startInstance(name string) bool {
	if w.memberOf(name) == "" || w.facts()[name].running {
		return false
	}
	w.lxd.Start(name)
	return true
}

func (w *world) moveInstance(name string) bool {
	from := w.memberOf(name)
	others := slices.DeleteFunc(w.membersInService(), func(m string) bool { return m == from })
	if from == "" || len(others) == 0 {
		return false
	}
	w.lxd.Move(name, pick(w, others))
	return true
}

func (w *world) deleteInstance(name string) bool {
	if w.lxd.Instance(name) == nil {
		return false
	}
	w.lxd.Delete(name)
	return true
}

// launchForeign starts an instance in place of any of its name. Every other one is made by a berth with another state.
func (w *world) launchForeign(name string) bool {
	w.deleteInstance(name)
	members := w.membersInService()
	config := map[string]string{"limits.memory": "256MiB"}
	if w.serials%2 == 0 {
		config[profiles.MarkPrefix+"instance"] = name
		config[profiles.MarkPrefix+"owner"] = "berth-elsewhere"
	}
	w.lxd.Launch(lxdtest.Instance{Name: name, Member: members[w.serials%len(members)], Config: config})
	w.beginTenancy(name, byOthers, "")
	return true
}

func (w *world) disconnectMember(instance string) bool {
	name := w.memberOf(instance)
	if name == "" || name == gateway {
		return false
	}
	w.lxd.SetOffline(name, true)
	w.members[name] = member{zone: w.members[name].zone, offline: true}
	return true
}

func (w *world) evacuateMember(instance string) bool {
	name := w.memberOf(instance)
	if name == "" || name == gateway {
		return false
	}
	w.lxd.Evacuate(name)
	w.members[name] = member{zone: w.members[name].zone, evacuated: true}
	return true
}

// restoreMembers brings the whole cluster back into service. The caller holds the gate.
func (w *world) restoreMembers() {
	for _, name := range keys(w.members) {
		if m := w.members[name]; !m.inService() {
			w.note("  %s is back in service", name)
			w.lxd.SetOffline(name, false)
			w.lxd.Restore(name)
			w.members[name] = member{zone: m.zone}
		}
	}
}

// declare changes a machine's entry in the fleet file, and adds that again.
func (w *world) declare(lpar, unavailable string) bool {
	m, listed := w.fleetFile[lpar]
	if !listed || m.Unavailable == unavailable {
		return false
	}
	m.Unavailable = unavailable
	w.fleetFile[lpar] = m
	_, err := w.local.AddMachines(w.t.Context(), []inventory.Machine{m})
	w.must(err)
	return true
}

// changeKey adds MAAS again with a new key, and revokes the old one unless berth refuses.
func (w *world) changeKey(user string) {
	w.note("the key changes to one of user %s", user)
	config := w.maasConfig
	config.Key = provider.Secret(w.maas.NewKey(user))
	c := w.newCall("change key", "")
	c.do = func(ctx context.Context, p provider.Provider) error {
		_, err := p.AddSource(ctx, config, provider.Operator{})
		return err
	}
	if err := w.alone(c); err != nil {
		if user == w.keyUser || user == adminUser {
			w.violated(wrongAnswer, "a key that sees all that the old one did is refused: %v", err)
		}
		w.counts.add("keys refused")
		return
	}
	w.gate.Lock()
	defer w.gate.Unlock()
	w.maas.Revoke(w.maasConfig.Key.Reveal())
	before := w.facts()
	if user != w.keyUser {
		clear(w.jujuSaidUp)
		clear(w.seenInJuju)
		w.keyUserSince = w.serials
		w.counts.add("keys accepted of another user")
	}
	w.maasConfig, w.keyUser = config, user
	for name, f := range w.facts() {
		if f.berths() && f.hidden && !before[name].hidden {
			w.violated(leaked, "berth accepted a key of user %s, which cannot see %s", user, name)
		}
	}
}
