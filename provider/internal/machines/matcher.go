package machines

import (
	"iter"
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/placement"
)

// ClueLookup visits the machines that have a clue.
type ClueLookup func(inventory.Clue) iter.Seq[*inventory.Machine]

// indexClues indexes the machines of some names.
func indexClues(fleet *placement.Fleet, wanted map[string]bool) ClueLookup {
	byClue := map[inventory.Clue][]*inventory.Machine{}
	for m := range fleet.All() {
		if !wanted[m.Name] {
			continue
		}
		for _, clue := range m.Clues() {
			byClue[clue] = append(byClue[clue], m)
		}
	}
	return func(clue inventory.Clue) iter.Seq[*inventory.Machine] { return slices.Values(byClue[clue]) }
}

// Recognize finds the machine that an agent and another source both report, under whatever names: the one machine
// that the best clue points to, if there is one. MAC addresses are the best clue, and where both sides know them they
// can also rule out a machine of the same name.
func Recognize(m *inventory.Machine, addresses []string, withClue ClueLookup) string {
	short := inventory.TextClues(inventory.LabelClue, m.Name)
	if label, qualified := inventory.HostLabel(m.Name); qualified {
		short = inventory.TextClues(inventory.NameClue, label)
	}
	hosts := append(m.HostClues(), inventory.TextClues(inventory.HostClue, addresses...)...)
	for _, clues := range [][]inventory.Clue{m.CardClues(), inventory.TextClues(inventory.NameClue, m.Name), hosts, short} {
		var found []string
		for _, clue := range clues {
			for other := range withClue(clue) {
				if !slices.Contains(found, other.Name) && inventory.CompareCards(m, other) != inventory.OtherCards {
					found = append(found, other.Name)
				}
				if len(found) > 1 {
					break
				}
			}
		}
		if len(found) == 1 {
			return found[0]
		}
	}
	return ""
}
