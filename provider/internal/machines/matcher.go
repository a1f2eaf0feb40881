package machines

import (
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/placement"
)

// Matcher finds the machine that an agent and another source both report, under whatever names.
type Matcher struct {
	byClue   map[clue][]*inventory.Machine
	excluded map[string]bool
}

// clue is a MAC address, or a kind and a text in lower case.
type clue struct {
	mac        inventory.MAC
	kind, text string
}

func textClues(kind string, texts ...string) (clues []clue) {
	for _, text := range texts {
		if text != "" {
			clues = append(clues, clue{kind: kind, text: inventory.NameKey(text)})
		}
	}
	return clues
}

func cardClues(m *inventory.Machine) (clues []clue) {
	for _, mac := range m.MACs() {
		clues = append(clues, clue{mac: mac})
	}
	return clues
}

func hostClues(m *inventory.Machine) []clue {
	return textClues("host", m.Name, m.Address, inventory.ManualHost(m.InstanceID))
}

// WithAgents gives the names of the machines that have an agent.
func WithAgents(tx *state.Tx) (map[string]bool, error) {
	agents, err := tx.AgentLiveness()
	hasAgent := make(map[string]bool, len(agents))
	for _, agent := range agents {
		hasAgent[agent.Machine] = true
	}
	return hasAgent, err
}

// NewMatcher indexes the machines whose names pass a test.
func NewMatcher(fleet *placement.Fleet, wanted func(name string) bool) *Matcher {
	matcher := &Matcher{byClue: map[clue][]*inventory.Machine{}, excluded: map[string]bool{}}
	for m := range fleet.All() {
		if !wanted(m.Name) {
			continue
		}
		clues := slices.Concat(cardClues(m), textClues("name", m.Name), hostClues(m))
		if label, qualified := inventory.HostLabel(m.Name); qualified {
			clues = append(clues, textClues("label", label)...)
		}
		for _, c := range clues {
			matcher.byClue[c] = append(matcher.byClue[c], m)
		}
	}
	return matcher
}

// Find names the one machine that the best clue points to, if there is one. MAC addresses are
// the best clue, and where both sides know them they can also rule out a machine of the same name.
func (x *Matcher) Find(m *inventory.Machine, addresses []string) string {
	short := textClues("label", m.Name)
	if label, qualified := inventory.HostLabel(m.Name); qualified {
		short = textClues("name", label)
	}
	for _, clues := range [][]clue{cardClues(m), textClues("name", m.Name), append(hostClues(m), textClues("host", addresses...)...), short} {
		var found []string
		for _, c := range clues {
			for _, other := range x.byClue[c] {
				if !x.excluded[other.Name] && !slices.Contains(found, other.Name) && inventory.CompareCards(m, other) != inventory.OtherCards {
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

// Exclude keeps a machine from being found again.
func (x *Matcher) Exclude(name string) { x.excluded[name] = true }
