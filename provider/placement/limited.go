package placement

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/bits-and-blooms/bitset"

	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
)

// limits are what one caller may take and see of a fleet.
type limits struct {
	pools []string                // nil for all
	sees  func(model string) bool // nil for all
	// part is worked out when first needed, from the index's labels.
	part func() *poolPart
}

// poolPart is the part of a fleet that is in some pools.
type poolPart struct {
	machines *bitset.BitSet
	arch     inventory.Arch  // the most common
	sources  map[string]bool // those that have a machine there
}

// Limited returns the fleet as one caller has it: a plan takes only the machines in some pools, and nothing names a model
// that the caller does not see. nil sets no limit. It shares the fleet's index.
//
// A machine in another pool is not free, as if a model held it. So a policy asks the same of every caller.
func (f *Fleet) Limited(pools []string, sees func(model string) bool) *Fleet {
	limited := *f
	limited.limits = limits{pools, sees, sync.OnceValue(func() *poolPart { return f.partIn(pools) })}
	return &limited
}

func (x *index) partIn(pools []string) *poolPart {
	mt := newMatcher(x, nil)
	part := &poolPart{machines: x.emptySet(), arch: x.arch, sources: map[string]bool{}}
	for _, pool := range pools {
		inPool := predicate{key: constraints.Pool, word: pool, allowUnknown: strings.EqualFold(pool, inventory.DefaultPool)}
		part.machines.InPlaceUnion(mt.matching(&inPool))
	}
	count := func(key constraints.Key, word string) uint {
		return part.machines.IntersectionCardinality(mt.matching(&predicate{key: key, word: word}))
	}
	most := uint(0)
	for _, arch := range slices.Sorted(maps.Keys(x.archs)) {
		if n := count(constraints.Arch, string(arch)); n > most {
			part.arch, most = arch, n
		}
	}
	for name := range x.sources {
		part.sources[name] = count(keySource, name) > 0
	}
	return part
}

// commonArch is the most common architecture among the machines that may be taken.
func (f *Fleet) commonArch() inventory.Arch {
	if f.limits.pools == nil {
		return f.arch
	}
	return f.limits.part().arch
}

// defaultArch is what a host asks that asks for no architecture.
func (f *Fleet) defaultArch() predicate {
	return predicate{key: constraints.Arch, word: string(f.commonArch()), allowUnknown: true}
}

// takesFrom reports whether a source has a machine in the caller's pools.
func (f *Fleet) takesFrom(source string) bool {
	return f.limits.pools == nil || f.limits.part().sources[source]
}

// inPools clears from a set the machines that are outside the caller's pools, and returns it.
func (f *Fleet) inPools(set *bitset.BitSet) *bitset.BitSet {
	if f.limits.pools != nil {
		set.InPlaceIntersection(f.limits.part().machines)
	}
	return set
}

// whyOutsidePools is "" for a machine in the caller's pools.
func (f *Fleet) whyOutsidePools(i int) string {
	if f.limits.pools == nil || f.limits.part().machines.Test(uint(i)) {
		return ""
	}
	return "in pool " + cmp.Or(f.machines[i].Pool, inventory.DefaultPool) + ", which the credentials lack"
}

// PoolNotices says that a refusal is of only the caller's pools, if it is.
func (f *Fleet) PoolNotices() []string {
	if f.limits.pools == nil {
		return nil
	}
	return []string{"these credentials take machines only from " + spelling.And(f.limits.pools) + ": an admin can issue others with more --pools"}
}

func (f *Fleet) sees(model string) bool { return f.limits.sees == nil || f.limits.sees(model) }

// Hides reports whether a machine is an instance of a model that the caller does not see. Its name holds the model's.
func (f *Fleet) Hides(name string) bool {
	if f.limits.sees == nil {
		return false
	}
	i, known := f.find(name)
	return known && f.hides(i)
}

func (f *Fleet) hides(i int) bool {
	return f.limits.sees != nil && f.machines[i].Member != "" && (f.holder(i) == "" || !f.sees(f.holder(i)))
}

// otherUse stands for the words of a use that may name another's model or its units. It may as well be the caller's own.
const otherUse = "a model has it, or had it"

// conceal takes the names of others' models out of a machine's words. The rest stays, since verdicts compare it.
func (f *Fleet) conceal(m *inventory.Machine) {
	if f.limits.sees == nil {
		return
	}
	if m.Model != "" && !f.sees(m.Model) {
		m.Model = provider.OtherModel
	}
	if len(m.Uses) == 0 && m.InUse != "" && m.Model == provider.OtherModel {
		m.InUse = otherUse
	}
	for _, uses := range []*[]inventory.Use{&m.Uses, &m.Freed} {
		*uses = slices.Clone(*uses)
		for i := range *uses {
			if use := &(*uses)[i]; f.isOthers(m, use, uses == &m.Freed) {
				use.Text = otherUse
			}
		}
	}
	if m.InUse != "" && slices.ContainsFunc(m.Uses, isConcealed) {
		m.InUse = m.Uses[0].Words()
	}
}

// mayConceal reports whether conceal could change anything of a machine but its model.
func (f *Fleet) mayConceal(m *inventory.Machine) bool {
	return f.limits.sees != nil && (m.InUse != "" || len(m.Uses)+len(m.Freed) > 0)
}

func isConcealed(use inventory.Use) bool { return use.Text == otherUse }

// isOthers reports whether a use of a concealed machine may tell of a model that the caller does not see.
func (f *Fleet) isOthers(m *inventory.Machine, use *inventory.Use, freed bool) bool {
	switch use.Kind {
	case inventory.UseLXDMember:
		return false
	case inventory.UseHandedOver, inventory.UseAbandoned:
		return !f.sees(use.Model)
	case inventory.UseJuju, inventory.UseImported, inventory.UseDetected:
		// These go by Juju's names, which berth can tie to one of its own models only through the holder.
		// One that was freed or accepted is from before the holder's time.
		return m.Model == "" || m.Model == provider.OtherModel || freed || use.Accepted
	}
	return m.Model == provider.OtherModel
}

// shown is a machine as it leaves the provider, without what conceal has left for the verdicts.
func (f *Fleet) shown(i int) inventory.Machine {
	m := f.listed(i)
	if f.limits.sees == nil {
		return m
	}
	m.Uses, m.Freed = withoutNames(m.Uses), withoutNames(m.Freed)
	if m.Allocation != nil && (m.Model == "" || m.Model == provider.OtherModel) {
		m.Allocation = &inventory.Allocation{User: m.Allocation.User, SameUser: m.Allocation.SameUser}
	}
	return m
}

// withoutNames changes a concealed list in place, so that its first concealed use stands for all of them.
func withoutNames(uses []inventory.Use) []inventory.Use {
	first := slices.IndexFunc(uses, isConcealed)
	if first < 0 {
		return uses
	}
	uses[first].Model, uses[first].Host = "", ""
	return append(uses[:first+1], slices.DeleteFunc(uses[first+1:], isConcealed)...)
}
