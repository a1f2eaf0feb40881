package placement

import (
	"iter"
	"math/bits"
	"slices"
	"strings"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/internal/overlay"
)

// rarity knows how rare each tag and feature is.
type rarity struct {
	// fleetSize is rounded up, so that a machine that joins seldom changes the weights of labels that it lacks.
	fleetSize int
	labels    overlay.Map[string, *label]
}

type label struct {
	slots []int32 // of the machines that have it
	gpu   bool
}

// sizeBits is how many significant bits of a fleet's size count.
const sizeBits = 7

func roundedSize(machines int) int {
	step := 1 << max(0, bits.Len(uint(machines))-sizeBits)
	return (machines + step - 1) / step * step
}

func labelsOf(m *inventory.Machine) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, names := range [2][]string{m.Tags, m.Features} {
			for _, name := range names {
				if !yield(name) {
					return
				}
			}
		}
	}
}

func newLabel(name string) *label { return &label{gpu: strings.Contains(strings.ToLower(name), "gpu")} }

func newRarity(bySlot []*inventory.Machine) rarity {
	labels := map[string]*label{}
	for slot, m := range bySlot {
		for name := range labelsOf(m) {
			l := labels[name]
			if l == nil {
				l = newLabel(name)
				labels[name] = l
			}
			l.slots = append(l.slots, int32(slot))
		}
	}
	return rarity{roundedSize(len(bySlot)), overlay.Of(labels)}
}

func (r *rarity) weight(l *label) int { return r.fleetSize / len(l.slots) }

// after follows changes that leave the rounded size as it is. reweighed has the slots of the machines that have a label whose weight has changed.
func (r *rarity) after(changes []machineChange) (next rarity, reweighed []int32) {
	// gains holds, by label and slot, how many more times a machine has it.
	gains := map[string]map[int32]int{}
	count := func(m *inventory.Machine, slot int32, gain int) {
		if m == nil {
			return
		}
		for name := range labelsOf(m) {
			if gains[name] == nil {
				gains[name] = map[int32]int{}
			}
			gains[name][slot] += gain
			if gains[name][slot] == 0 {
				delete(gains[name], slot)
			}
		}
	}
	for _, c := range changes {
		count(c.was, c.slot, -1)
		count(c.now, c.slot, 1)
	}
	labels := r.labels.Edit()
	for name, bySlot := range gains {
		if len(bySlot) == 0 {
			continue
		}
		was, known := r.labels.Get(name)
		if !known {
			was = newLabel(name)
		}
		now := was.with(bySlot)
		if len(now.slots) == 0 {
			labels.Delete(name)
			continue
		}
		labels.Set(name, now)
		if known && r.weight(was) != r.weight(now) {
			reweighed = append(reweighed, now.slots...)
		}
	}
	return rarity{r.fleetSize, labels.Done()}, reweighed
}

// with returns the label as some machines have gained or lost it.
func (l *label) with(gains map[int32]int) *label {
	slots := slices.Grow(slices.Clone(l.slots), len(gains))
	for slot, gain := range gains {
		for ; gain > 0; gain-- {
			slots = append(slots, slot)
		}
		for ; gain < 0; gain++ {
			slots[slices.Index(slots, slot)] = slots[len(slots)-1]
			slots = slots[:len(slots)-1]
		}
	}
	return &label{slots, l.gpu}
}
