package state

import (
	"hash/maphash"
	"iter"
	"slices"
	"sync"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/internal/overlay"
	"github.com/berth-project/berth/provider/placement"
)

// Directory is the inventory, indexed to recognize a host that joins.
type Directory struct {
	*placement.Fleet
	agents *overlay.Map[string, bool]
	clues  *clueIndex
}

// Directory costs a pass over the fleet the first time, and then only as much as has changed.
func (tx *Tx) Directory() (Directory, error) {
	tx.cache.mu.Lock()
	defer tx.cache.mu.Unlock()
	v, err := tx.cache.current(tx.Tx)
	if err != nil {
		return Directory{}, err
	}
	if v.agents == nil {
		hasAgent, err := tx.MachinesWithAgents()
		if err != nil {
			return Directory{}, err
		}
		v.agents = new(overlay.Of(hasAgent))
	}
	if v.clues == nil {
		v.clues = newClueIndex(v.fleet)
	}
	return Directory{v.fleet, v.agents, v.clues}, nil
}

// HasAgent takes a machine's name as the inventory spells it.
func (d Directory) HasAgent(name string) bool {
	has, _ := d.agents.Get(name)
	return has
}

// WithClue visits, once each, the machines that have a clue and whose names pass a test.
func (d Directory) WithClue(clue inventory.Clue, wanted func(name string) bool) iter.Seq[*inventory.Machine] {
	return func(yield func(*inventory.Machine) bool) {
		names := d.clues.candidates(clue)
		if namesake, known := d.Machine(clue.Text); known {
			names = append(names, namesake.Name)
		}
		visited := map[string]bool{}
		for _, name := range names {
			if !wanted(name) || visited[name] {
				continue
			}
			visited[name] = true
			if m, _ := d.Machine(name); m.Name == name && slices.Contains(m.Clues(), clue) && !yield(&m) {
				return
			}
		}
	}
}

// clueIndex names every machine that has had a clue, other than its own name, in any of the versions that share it.
// It only grows, so it holds for each of them.
type clueIndex struct {
	mu    sync.Mutex
	seed  maphash.Seed
	names map[uint64][]string // by the clue's hash
	// room is how many more clues it takes before it is better made afresh.
	room int
}

func newClueIndex(fleet *placement.Fleet) *clueIndex {
	x := &clueIndex{seed: maphash.MakeSeed(), names: map[uint64][]string{}}
	for m := range fleet.All() {
		x.addMachine(m, nil)
	}
	x.room = 1000 - x.room
	return x
}

func (x *clueIndex) addMachine(m *inventory.Machine, indexed []inventory.Clue) {
	for _, clue := range m.Clues() {
		if clue.Text != inventory.NameKey(m.Name) && !slices.Contains(indexed, clue) {
			hash := maphash.Comparable(x.seed, clue)
			x.names[hash] = append(x.names[hash], m.Name)
			x.room--
		}
	}
}

// add indexes machines that differ from those of a fleet. It reports whether the index is still worth keeping.
func (x *clueIndex) add(before *placement.Fleet, machines []inventory.Machine) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	for i := range machines {
		var indexed []inventory.Clue
		if was, _ := before.Machine(machines[i].Name); was.Name == machines[i].Name {
			indexed = was.Clues()
		}
		x.addMachine(&machines[i], indexed)
	}
	return x.room > 0
}

func (x *clueIndex) candidates(clue inventory.Clue) []string {
	x.mu.Lock()
	defer x.mu.Unlock()
	return slices.Clip(x.names[maphash.Comparable(x.seed, clue)])
}
