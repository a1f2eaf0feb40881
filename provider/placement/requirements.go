package placement

import (
	"cmp"
	"slices"
	"strings"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/layout/jujumodel"
)

// requirements is everything that one host requires of its machine.
type requirements struct {
	predicates []predicate
	// zones are the ones that every limit allows; nil if there is no limit.
	zones      []string
	zoneLimits []provider.Ask
	// clash holds requirements that no machine could meet together.
	clash []provider.Ask
	// vm is set if an instance made for the host must be a VM.
	vm bool
	// ofMember holds the predicates that let an unknown value pass, and that the member which runs such an instance must meet.
	ofMember []predicate
	// pool is the one that is asked for, if any, and poolAsker who asks.
	pool, poolAsker string
	preferences     [preferenceKinds]*preference
}

// containerHostKeys are the constraints of a container's application that its host must meet too.
var containerHostKeys = []constraints.Key{
	constraints.Arch, constraints.ArchIn, constraints.Zones, constraints.Spaces, constraints.Cores, constraints.Mem, constraints.RootDisk,
	constraints.CPUModel, constraints.CPUFlags,
}

// requirementsOf combines the constraints of a host, its units, its containers and the model.
func (mv *modelView) requirementsOf(h *hostInfo) requirements {
	var b requirementsBuilder
	settings := mv.model.Settings
	if h.floatsOn != nil {
		settings.Constraints = constraints.Value{} // they apply to the host that it will be on
	}
	unset := settings.Constraints
	applyAll := func(v constraints.Value, by string) {
		for _, t := range v.Terms() {
			b.addTerm(t, by)
			if t.Key.Subject() == constraints.Arch {
				unset = unset.Without(constraints.Arch, constraints.ArchIn)
			}
			unset = unset.Without(t.Key)
			if t.Key == constraints.VirtType && slices.Contains(t.Words, constraints.VirtualMachine) {
				b.vm = true
			}
		}
	}
	applyAll(h.Constraints, "machine "+cmp.Or(h.Key, h.ID))
	inheritsZones := false
	for _, u := range h.units {
		if u.governsHost() {
			applyAll(u.app.Constraints, "application "+u.app.Name)
		}
		_, hasZones := u.app.Constraints.Get(constraints.Zones)
		inheritsZones = inheritsZones || !hasZones
	}
	if zones, set := settings.Constraints.Get(constraints.Zones); set && inheritsZones && b.zones == nil {
		unset = unset.With(zones)
	}
	applyAll(unset, "the model's constraints")
	b.addTerm(constraints.Term{Key: constraints.Zones, Words: settings.Zones}, "the model")
	b.addUnits(h.units)
	for _, profile := range h.profiles {
		for _, feature := range mv.model.ProfileFeatures(profile) {
			b.add(predicate{key: constraints.Features, word: feature}, "profile "+profile)
		}
	}
	if h.Base != "" {
		b.add(basePredicate(h.Base, mv.hasOwnImage(h)), "")
	}
	mv.addWorkload(&b, h)
	if h.moved {
		b.preferNoSmaller(h.left)
	}
	b.checkBounds()
	slices.SortStableFunc(b.predicates, func(x, y predicate) int {
		return cmp.Or(slices.Index(predicateOrder, x.key.Subject())-slices.Index(predicateOrder, y.key.Subject()), strings.Compare(x.word, y.word))
	})
	return b.requirements
}

// hasOwnImage reports whether MAAS will install an image-id on the host's machine, in place of the image of its base.
// Only Juju passes one to MAAS, and it is given only that of the host or of an application directly on it.
func (mv *modelView) hasOwnImage(h *hostInfo) bool {
	if mv.model.Settings.Deployer == provider.DeployerBerth {
		return false
	}
	namesImage := func(v constraints.Value) bool { return len(v.Words(constraints.ImageID)) > 0 }
	return namesImage(h.Constraints) ||
		slices.ContainsFunc(h.units, func(u hostedUnit) bool { return u.container == nil && namesImage(u.app.Constraints) })
}

// basePredicate asks that a machine run a base or can be given it. A host that names its own image needs none of that base.
func basePredicate(base inventory.Base, ownImage bool) predicate {
	pred := predicate{key: keyBase, word: string(base), allowUnknown: true}
	if ownImage {
		pred.word = pred.String()
		pred.filter = func(m *inventory.Machine) (holds, known bool) { return m.Base == base, m.Base != "" }
	}
	return pred
}

// predicateOrder is the order in which predicates are shown.
var predicateOrder = []constraints.Key{
	constraints.Name, constraints.Arch, constraints.Cores, constraints.Mem, constraints.RootDisk, constraints.Tags,
	constraints.Spaces, constraints.Features, constraints.Pool, constraints.Platform, constraints.Disks, keySpareDisks, keyStoragePool,
	constraints.GPUs, constraints.NICSpeed, constraints.SRIOV, constraints.NUMANodes, constraints.HugePages,
	constraints.CPUModel, constraints.CPUFlags, constraints.Serial, keyBase,
	constraints.OS, constraints.OSVersion,
}

type requirementsBuilder struct {
	requirements
	askers []string // who asked for each predicate; valid until the predicates are sorted
}

// addUnits adds what units require of a host even if their application's constraints do not all apply to it.
func (b *requirementsBuilder) addUnits(units []hostedUnit) {
	vmMemory := map[*provider.Container]uint64{}
	for i, u := range units {
		by := "application " + u.app.Name
		for _, term := range u.app.Constraints.Terms() {
			if !u.governsHost() && slices.Contains(containerHostKeys, term.Key) {
				b.addTerm(term, by)
			}
		}
		if u.container != nil && u.container.IsVM(u.app.Constraints) {
			mem, _ := u.app.Constraints.Get(constraints.Mem)
			vmMemory[u.container] = max(vmMemory[u.container], mem.Number)
		}
		if i == 0 || units[i-1].app != u.app {
			for _, space := range u.app.spaces {
				b.add(predicate{key: constraints.Spaces, word: space, fromBinding: true}, "a binding of "+u.app.Name)
			}
		}
	}
	var total uint64
	for _, mem := range vmMemory {
		total += mem
	}
	b.addTerm(constraints.Term{Key: constraints.Mem, Number: total}, "")
	b.addStorage(units)
}

// boundSpaces lists the spaces of an application's bindings. It skips alpha, Juju's default space, which every
// machine is in.
func boundSpaces(a *provider.Application) []string {
	var spaces []string
	for _, space := range a.Bindings {
		if space != "" && !strings.EqualFold(space, jujumodel.DefaultSpace) {
			spaces = append(spaces, space)
		}
	}
	slices.Sort(spaces)
	return slices.Compact(spaces)
}

func (b *requirementsBuilder) addTerm(t constraints.Term, by string) {
	for _, pred := range predicatesOf(t) {
		b.add(pred, by)
	}
	if t.Key == constraints.Pool && !t.Empty() {
		b.pool, b.poolAsker = t.Words[0], by
	}
	if t.Key != constraints.Zones || t.Empty() {
		return
	}
	zones := t.Words
	if b.zones != nil {
		zones = slices.DeleteFunc(slices.Clone(b.zones), func(zone string) bool { return !containsFold(t.Words, zone) })
	}
	if b.zones == nil || len(zones) < len(b.zones) {
		b.zones = zones
		b.zoneLimits = append(b.zoneLimits, provider.Ask{Constraint: t.String(), By: by})
	}
	if len(zones) == 0 && b.clash == nil {
		b.clash = b.zoneLimits
	}
}

// add merges a predicate with an earlier one on the same thing, or records that the two clash.
func (b *requirementsBuilder) add(pred predicate, by string) {
	isList := pred.key == constraints.Tags || pred.key == constraints.Spaces || pred.key == constraints.Features
	for i := range b.predicates {
		old := &b.predicates[i]
		same := strings.EqualFold(old.word, pred.word)
		switch {
		case old.key != pred.key || !same && (isList || old.forbid || pred.forbid || old.filter != nil || pred.filter != nil):
			continue
		case same && old.forbid == pred.forbid:
			old.number = max(old.number, pred.number)
			old.fromBinding = old.fromBinding && pred.fromBinding
			old.allowUnknown = old.allowUnknown && pred.allowUnknown
		case b.clash == nil:
			b.clash = []provider.Ask{{Constraint: old.String(), By: b.askers[i]}, {Constraint: pred.String(), By: by}}
		}
		return
	}
	b.predicates = append(b.predicates, pred)
	b.askers = append(b.askers, by)
}

// checkBounds records a clash if a minimum is above a maximum.
func (b *requirementsBuilder) checkBounds() {
	for i := range b.predicates {
		most := &b.predicates[i]
		if !most.key.IsMaximum() || b.clash != nil {
			continue
		}
		if at := slices.IndexFunc(b.predicates, func(pred predicate) bool { return pred.key == most.key.Subject() && pred.number > most.number }); at >= 0 {
			b.clash = []provider.Ask{{Constraint: b.predicates[at].String(), By: b.askers[at]}, {Constraint: most.String(), By: b.askers[i]}}
		}
	}
}

// formatPredicates writes predicates in the syntax of constraints.
func formatPredicates(predicates []predicate) string {
	var text strings.Builder
	for i := range predicates {
		switch pred := &predicates[i]; {
		case i > 0 && predicates[i-1].key == pred.key && predicates[i-1].filter == nil && pred.filter == nil:
			text.WriteString("," + pred.value())
		case i > 0:
			text.WriteString(" " + pred.String())
		default:
			text.WriteString(pred.String())
		}
	}
	return text.String()
}
