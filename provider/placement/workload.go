package placement

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
)

// keySpareDisks is how many spare disks the options of a host's charms need.
const keySpareDisks constraints.Key = "spare-disks"

// addWorkload adds what a host's base and units need of its machine, though no constraint says so. A machine that is
// known to lack it is ruled out, and one of which that is unknown comes last. Only what is new counts: a unit that
// runs has used up its disks.
func (mv *modelView) addWorkload(b *requirementsBuilder, h *hostInfo) {
	if !h.changed {
		return
	}
	b.addCharmDisks(h.units, mv.isGuest(h))
	if slices.ContainsFunc(h.units, func(u hostedUnit) bool { return u.container != nil }) {
		b.addKVM(h.units)
		b.addContainerMem(h)
		mv.addAgentRule(b, h)
		b.addContainerLimits(h.units, constraints.Mem)
		b.addContainerLimits(h.units, constraints.RootDisk)
	}
	if mv.model.Settings.Deployer != provider.DeployerBerth {
		b.addMAASDiskTags(h.units)
	}
	if h.newMachine {
		b.addBaseArchs(h.Base, mv.fleet.archs)
	}
	for _, u := range h.units {
		if u.isNew && u.container != nil {
			b.addBaseArchs(u.container.Base, mv.fleet.archs)
		}
	}
}

// freeForEphemeral lets a model whose systems run from memory take the machines whose disks would not hold one.
func (pl *placer) freeForEphemeral() {
	if !pl.model.Settings.Ephemeral {
		return
	}
	for i, m := range pl.fleet.machines {
		if m.EphemeralOnly() && new(m.ForDeployment(true)).Free() {
			pl.free.Set(uint(i))
		}
	}
}

// addCharmDisks asks for the disks that charms' options name. A unit in a container sees none of its host's. An
// instance is not refused for lacking one, since its operator can attach it.
func (b *requirementsBuilder) addCharmDisks(units []hostedUnit, isGuest bool) {
	var volumes, required, wanted, named int
	var askers []string
	for i, u := range units {
		if !u.isNew || u.container != nil {
			continue
		}
		for _, storage := range u.app.Storage {
			if storage.NeedsDisks() {
				volumes += storage.Count
			}
		}
		disks := u.app.disks
		if disks.Option == "" || slices.ContainsFunc(units[:i], func(other hostedUnit) bool { return other.app == u.app && other.container == nil }) {
			continue
		}
		wanted++
		named += max(1, disks.Named)
		if disks.Required && !isGuest {
			required++
		}
		askers = append(askers, u.app.Name+"'s "+disks.Option)
	}
	if wanted == 0 {
		return
	}
	by := someOf(askers)
	if required > 0 {
		word, filter := spareDisks(volumes + required)
		b.add(predicate{key: keySpareDisks, word: word, filter: filter, found: countSpareDisks, allowUnknown: true}, by)
	}
	word, filter := spareDisks(volumes + wanted)
	b.preferences[preferDisk] = &preference{word, filter, func(m *inventory.Machine) string {
		switch {
		case m.Disks == nil:
			return "it is unknown whether there is a spare disk for " + by
		case len(m.Disks) > 0:
			return "there are too few spare disks for " + by
		}
		return "there is no spare disk for " + by
	}}
	if named > wanted {
		word, filter := spareDisks(volumes + named)
		b.preferences[preferEveryDisk] = &preference{word, filter, nil}
	}
}

func spareDisks(count int) (string, constraints.Filter) {
	return fmt.Sprintf("%s=%d", keySpareDisks, count), func(m *inventory.Machine) (holds, known bool) {
		return len(m.Disks) >= count, m.Disks != nil
	}
}

func countSpareDisks(m *inventory.Machine) string {
	if len(m.Disks) == 0 {
		return ""
	}
	return strconv.Itoa(len(m.Disks))
}

func (b *requirementsBuilder) addKVM(units []hostedUnit) {
	at := slices.IndexFunc(units, func(u hostedUnit) bool { return u.isNew && u.container != nil && u.container.IsVM(u.app.Constraints) })
	if at < 0 {
		return
	}
	kvm := predicate{key: constraints.Features, word: inventory.FeatureKVM, allowUnknown: true}
	b.addInherited(kvm, "the VM of application "+units[at].app.Name)
	b.preferences[preferKVM] = &preference{
		kvm.String(),
		func(m *inventory.Machine) (holds, known bool) {
			return containsFold(m.Features, inventory.FeatureKVM), m.Features != nil
		},
		func(*inventory.Machine) string { return "it is unknown whether there is KVM, which a VM needs" },
	}
}

// addInherited adds a predicate on something that an instance has from the member that runs it.
func (b *requirementsBuilder) addInherited(pred predicate, by string) {
	b.add(pred, by)
	b.ofMember = append(b.ofMember, pred)
}

// addContainerLimits prefers a machine that has all the memory or disk that its containers ask for together. That is
// no requirement: Juju makes these into limits, and LXD neither reserves them nor adds them up.
func (b *requirementsBuilder) addContainerLimits(units []hostedUnit, key constraints.Key) {
	var total, largest uint64
	limits := map[*provider.Container]uint64{}
	for _, u := range units {
		limit, _ := u.app.Constraints.Get(key)
		elsewhere := key == constraints.RootDisk && len(u.app.Constraints.Words(constraints.RootDiskSource)) > 0
		if u.container == nil || elsewhere || limit.Number <= limits[u.container] {
			continue
		}
		total += limit.Number - limits[u.container]
		limits[u.container] = limit.Number
		largest = max(largest, limit.Number)
	}
	if total == largest {
		return // each container's own limit is a requirement
	}
	kind := preferMem
	if key == constraints.RootDisk {
		kind = preferRootDisk
	}
	asked := string(key) + "=" + key.Format(total)
	b.preferences[kind] = &preference{
		asked,
		func(m *inventory.Machine) (holds, known bool) { return key.Measure(m) >= total, key.Measure(m) != 0 },
		func(m *inventory.Machine) string {
			if key.Measure(m) == 0 {
				return "" // the requirement's own notice says so
			}
			return fmt.Sprintf("containers ask for %s in all, of a machine that has %s, so they cannot all use their limits at once", asked, key.Format(key.Measure(m)))
		},
	}
}

// ubuntuPorts gives the first and last release of Ubuntu for the architectures that some releases lack, as Ubuntu's
// page "Supported architectures" has them. After 19.04, i386 has some libraries but no kernel.
var ubuntuPorts = []struct {
	arch        inventory.Arch
	first, last string
}{
	{inventory.I386, "", "19.04"},
	{inventory.PPC64EL, "14.04", ""},
	{inventory.RISCV64, "20.04", ""},
	{inventory.S390X, "16.04", ""},
}

// addBaseArchs rules out those of the fleet's architectures that a base was never built for.
func (b *requirementsBuilder) addBaseArchs(base inventory.Base, archs map[inventory.Arch]int) {
	release, isUbuntu := strings.CutPrefix(string(base), "ubuntu@")
	if !isUbuntu {
		return
	}
	for _, port := range ubuntuPorts {
		if archs[port.arch] > 0 && (release < port.first || port.last != "" && release > port.last) {
			b.addInherited(predicate{key: constraints.Arch, word: string(port.arch), forbid: true, allowUnknown: true}, "base "+string(base))
		}
	}
}
