//go:build integration && unix

package simulation

import (
	"fmt"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/provider/source/maas"
)

// party is who has a machine or an instance.
type party string

const (
	nobody   party = ""
	byBerth  party = "berth"
	byJuju   party = "Juju"
	byOthers party = "others"
)

// tenancy is the simulation's own record of who took a machine or made an instance. It does not rest on the marks
// that a back end keeps, since those can be lost, or outlive their owner.
type tenancy struct {
	party party
	// mark is the owner mark that berth sent, or the model that Juju took the machine for.
	mark string
	// serial tells one tenancy from the next.
	serial int
	// ownerErased is set if it was marked broken in a MAAS before 3.6, which then forgets who has it.
	ownerErased bool
	// rescuedByOther is set if a user other than the one who took it has put it in Rescue mode, and so come to own it.
	rescuedByOther bool
}

// fact is what is true of a machine or an instance. It is zero for one that does not exist.
type fact struct {
	tenancy
	exists bool
	zone   string
	// running is set while the tenant's system is up, and available while the source would give the machine out.
	running, available bool
	// outOfService is set if it is Broken, in Rescue mode, on a member that is offline, or declared unavailable.
	outOfService bool
	// imageNamed is set if MAAS says what system the machine has, which it does not after a repair.
	imageNamed bool
	// user is its owner in MAAS, and hidden is set if MAAS does not show it to berth's key.
	user   string
	hidden bool
}

// ownedBy reports whether berth took the machine under an owner mark.
func (f fact) ownedBy(mark string) bool { return f.party == byBerth && f.mark == mark }

// berths reports whether berth has to answer for the machine.
func (f fact) berths() bool { return f.party == byBerth && !f.ownerErased }

// sourceOf goes by the names that the simulation gives. berth names its instances itself.
func sourceOf(machine string) string {
	switch {
	case strings.HasPrefix(machine, "node"):
		return maasSource
	case strings.HasPrefix(machine, "lpar"):
		return inventory.ManualSource
	}
	return lxdSource
}

func systemID(node string) string { return "id-" + node }

func zoneName(index int) string { return fmt.Sprint("az", 1+index%3) }

// facts reads the fakes and the simulation's records, by machine. The caller holds the gate.
func (w *world) facts() map[string]fact {
	all := map[string]fact{}
	for _, m := range w.maas.Machines() {
		all[m.Hostname] = fact{
			tenancy: w.tenancies[m.Hostname], exists: true, zone: m.Zone.Name,
			running: m.Status == maas.StatusDeployed, imageNamed: m.Series != "", available: m.Status == maas.StatusReady,
			outOfService: m.Status == maas.StatusBroken || m.Status == maas.StatusRescue,
			user:         m.Owner, hidden: m.Owner != "" && m.Owner != w.keyUser && w.keyUser != adminUser,
		}
	}
	for name, i := range w.lxd.Instances() {
		member := w.members[i.Location]
		all[name] = fact{
			tenancy: w.tenancies[name], exists: true, zone: member.zone,
			running: i.StatusCode == api.Running && !member.offline, outOfService: member.offline,
		}
	}
	for name := range w.agents {
		if sourceOf(name) == inventory.ManualSource {
			all[name] = fact{exists: true, running: true, available: true}
		}
	}
	for name, m := range w.fleetFile {
		up := m.Unavailable == ""
		all[name] = fact{exists: true, zone: m.Zone, running: up, available: up, outOfService: !up}
	}
	return all
}

// beginTenancy records that a machine has a new tenant. The caller holds the gate.
func (w *world) beginTenancy(machine string, by party, mark string) {
	w.serials++
	w.tenancies[machine] = tenancy{party: by, mark: mark, serial: w.serials}
}

// updateTenancies ends those whose machines are free or gone. Others record their tenancies as they begin
// them, so any that has no record came of berth's last request. The caller holds the gate.
func (w *world) updateTenancies() {
	occupied := map[string]bool{}
	for _, m := range w.maas.Machines() {
		occupied[m.Hostname] = m.Status != maas.StatusReady
		switch t := w.tenancies[m.Hostname]; {
		case t.party == nobody && m.Agent != "":
			w.beginTenancy(m.Hostname, byBerth, m.Agent)
		case t.party == byBerth && m.Agent == "":
			// berth has asked to release it, which makes it berth's again.
			t.rescuedByOther = false
			w.tenancies[m.Hostname] = t
		}
	}
	for name, i := range w.lxd.Instances() {
		occupied[name] = true
		if w.tenancies[name].party == nobody {
			w.beginTenancy(name, byBerth, i.Config[profiles.MarkPrefix+"owner"])
		}
	}
	for name := range w.tenancies {
		if !occupied[name] {
			delete(w.tenancies, name)
		}
	}
}

// belief is what berth has been told. After a call that failed, it may or may not have been.
type belief int

const (
	no belief = iota
	yes
	unsure
)

// tell records that a call has told berth something, if it succeeded.
func tell(beliefs map[string]belief, machine string, value bool, err error) {
	told := no
	if value {
		told = yes
	}
	if err != nil && beliefs[machine] != told {
		told = unsure
	}
	beliefs[machine] = told
}
