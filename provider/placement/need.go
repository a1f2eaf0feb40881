package placement

import (
	"cmp"
	"slices"
	"strings"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
)

// need is all that one host asks of its machine.
type need struct {
	clauses []clause
	// zones are the ones that every limit allows; nil if there is no limit.
	zones      []string
	zoneLimits []provider.Ask
	// clash holds requirements that no machine could meet together.
	clash []provider.Ask
	// vm is set if an instance made for the host must be a VM.
	vm bool
}

// guestKeys are the constraints of a container's application that its host must meet too.
var guestKeys = []constraints.Key{
	constraints.Arch, constraints.ArchIn, constraints.Zones, constraints.Spaces, constraints.Cores, constraints.Mem, constraints.RootDisk,
}

// needOf gathers what a host, its units, its guests and the model ask for.
func (s *survey) needOf(h *site) need {
	var b needBuilder
	settings := s.model.Settings
	unset := settings.Constraints
	govern := func(v constraints.Value, by string) {
		for _, t := range v.Terms() {
			b.addTerm(t, by)
			if t.Key.Subject() == constraints.Arch {
				unset = unset.Without(constraints.Arch, constraints.ArchIn)
			}
			unset, b.vm = unset.Without(t.Key), b.vm || t.Key == constraints.VirtType && slices.Contains(t.Words, constraints.VirtualMachine)
		}
	}
	govern(h.Constraints, "machine "+cmp.Or(h.Key, h.ID))
	inheritsZones := false
	for _, t := range h.tenants {
		if t.governsHost() {
			govern(t.app.Constraints, "application "+t.app.Name)
		}
		_, hasZones := t.app.Constraints.Get(constraints.Zones)
		inheritsZones = inheritsZones || !hasZones
	}
	if zones, set := settings.Constraints.Get(constraints.Zones); set && inheritsZones && b.zones == nil {
		unset = unset.With(zones)
	}
	govern(unset, "the model's constraints")
	b.addTerm(constraints.Term{Key: constraints.Zones, Words: settings.Zones}, "the model")
	b.addTenants(h.tenants)
	for _, profile := range h.profiles {
		for _, feature := range s.model.ProfileFeatures(profile) {
			b.add(clause{key: constraints.Features, word: feature}, "profile "+profile)
		}
	}
	if h.Base != "" {
		b.add(clause{key: keyBase, word: string(h.Base), lenient: true}, "")
	}
	b.checkBounds()
	slices.SortStableFunc(b.clauses, func(x, y clause) int {
		return cmp.Or(slices.Index(clauseOrder, x.key.Subject())-slices.Index(clauseOrder, y.key.Subject()), strings.Compare(x.word, y.word))
	})
	return b.need
}

// clauseOrder is the order in which a need is written.
var clauseOrder = []constraints.Key{
	constraints.Name, constraints.Arch, constraints.Cores, constraints.Mem, constraints.RootDisk, constraints.Tags,
	constraints.Spaces, constraints.Features, constraints.Pool, constraints.Platform, keyDisks, keyBase,
	constraints.OS, constraints.OSVersion,
}

type needBuilder struct {
	need
	askers []string // by clause, until they are sorted
}

// addTenants adds what units need of a host whether or not they govern it.
func (b *needBuilder) addTenants(tenants []tenant) {
	vmMemory := map[*provider.Container]uint64{}
	var disks []inventory.Size
	for i, t := range tenants {
		by := "application " + t.app.Name
		for _, term := range t.app.Constraints.Terms() {
			if !t.governsHost() && slices.Contains(guestKeys, term.Key) {
				b.addTerm(term, by)
			}
		}
		if t.guest != nil && (t.guest.Type == provider.KVM || slices.Contains(t.app.Constraints.Words(constraints.VirtType), constraints.VirtualMachine)) {
			mem, _ := t.app.Constraints.Get(constraints.Mem)
			vmMemory[t.guest] = max(vmMemory[t.guest], mem.Number)
		}
		if i == 0 || tenants[i-1].app != t.app {
			for _, space := range t.app.spaces {
				b.add(clause{key: constraints.Spaces, word: space, bound: true}, "a binding of "+t.app.Name)
			}
		}
		for _, storage := range t.app.Storage {
			if storage.NeedsDisks() && len(disks) <= provider.MaxDisks {
				// Juju gives a volume of no stated size 1 GiB.
				disks = append(disks, slices.Repeat([]inventory.Size{cmp.Or(storage.Size, inventory.GiB)}, storage.Count)...)
			}
		}
	}
	var total uint64
	for _, mem := range vmMemory {
		total += mem
	}
	b.addTerm(constraints.Term{Key: constraints.Mem, Number: total}, "")
	if len(disks) > 0 {
		slices.SortFunc(disks, largestFirst)
		b.add(clause{key: keyDisks, disks: disks, lenient: true}, "")
	}
}

// boundSpaces lists the spaces of an application's bindings. Alpha, Juju's default, is wherever a machine is.
func boundSpaces(a *provider.Application) []string {
	var spaces []string
	for _, space := range a.Bindings {
		if space != "" && !strings.EqualFold(space, "alpha") {
			spaces = append(spaces, space)
		}
	}
	slices.Sort(spaces)
	return slices.Compact(spaces)
}

func (b *needBuilder) addTerm(t constraints.Term, by string) {
	for _, c := range clausesOf(t) {
		b.add(c, by)
	}
	if t.Key != constraints.Zones || t.Empty() {
		return
	}
	zones := t.Words
	if b.zones != nil {
		zones = slices.DeleteFunc(slices.Clone(b.zones), func(zone string) bool { return !containsFold(t.Words, zone) })
	}
	if b.zones == nil || len(zones) < len(b.zones) {
		b.zones, b.zoneLimits = zones, append(b.zoneLimits, provider.Ask{Constraint: t.String(), By: by})
	}
	if len(zones) == 0 && b.clash == nil {
		b.clash = b.zoneLimits
	}
}

func (b *needBuilder) add(c clause, by string) {
	isList := c.key == constraints.Tags || c.key == constraints.Spaces || c.key == constraints.Features
	for i := range b.clauses {
		old := &b.clauses[i]
		same := strings.EqualFold(old.word, c.word)
		switch {
		case old.key != c.key || !same && (isList || old.forbid || c.forbid || old.filter != nil || c.filter != nil):
			continue
		case same && old.forbid == c.forbid:
			old.least, old.bound = max(old.least, c.least), old.bound && c.bound
		case b.clash == nil:
			b.clash = []provider.Ask{{Constraint: old.String(), By: b.askers[i]}, {Constraint: c.String(), By: by}}
		}
		return
	}
	b.clauses, b.askers = append(b.clauses, c), append(b.askers, by)
}

// checkBounds finds a minimum that is above a maximum.
func (b *needBuilder) checkBounds() {
	for i := range b.clauses {
		most := &b.clauses[i]
		if !most.key.IsMaximum() || b.clash != nil {
			continue
		}
		if j := slices.IndexFunc(b.clauses, func(c clause) bool { return c.key == most.key.Subject() && c.least > most.least }); j >= 0 {
			b.clash = []provider.Ask{{Constraint: b.clauses[j].String(), By: b.askers[j]}, {Constraint: most.String(), By: b.askers[i]}}
		}
	}
}

// describe writes clauses as constraints are written.
func describe(clauses []clause) string {
	var text strings.Builder
	for i := range clauses {
		switch c := &clauses[i]; {
		case i > 0 && clauses[i-1].key == c.key && clauses[i-1].filter == nil && c.filter == nil:
			text.WriteString("," + c.value())
		case i > 0:
			text.WriteString(" " + c.String())
		default:
			text.WriteString(c.String())
		}
	}
	return text.String()
}
