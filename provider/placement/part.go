package placement

import (
	"sync/atomic"

	"github.com/berth-project/berth/inventory"
)

// part is what a fleet keeps if it has only some of the machines.
type part struct{ tooFew atomic.Bool }

// NewPart indexes some of the machines that a census counts. Audit and MissingSpares take it in place of the whole
// fleet, if it has the model's machines and all that are linked to those. A spare that it has is one in the whole too.
func NewPart(machines []inventory.Machine, whole inventory.Census) *Fleet {
	f := newFleet(inventory.Pointers(machines), summarize(whole, nil))
	f.part = new(part)
	return f
}

// IsPart reports whether the fleet has only some of the machines.
func (f *Fleet) IsPart() bool { return f.part != nil }

// NeededWhole reports whether a part has been asked something that only the whole fleet can answer.
func (f *Fleet) NeededWhole() bool { return f.IsPart() && f.part.tooFew.Load() }

// needWhole must be called wherever an audit or a search for spares looks at all the machines.
func (x *index) needWhole() {
	if x.part != nil {
		x.part.tooFew.Store(true)
	}
}
