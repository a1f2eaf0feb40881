package inventory

// Clue is something that two reports of one machine may share, under whatever names.
type Clue struct {
	Kind ClueKind
	MAC  MAC
	Text string // in lower case
}

// ClueKind says what a clue is.
type ClueKind uint8

// The kinds of clue.
const (
	CardClue  ClueKind = iota
	NameClue           // the machine's name
	HostClue           // a name or address at which it may be reached
	LabelClue          // the first part of a qualified name
)

// TextClues makes a clue of each text that is not empty.
func TextClues(kind ClueKind, texts ...string) (clues []Clue) {
	for _, text := range texts {
		if text != "" {
			clues = append(clues, Clue{Kind: kind, Text: NameKey(text)})
		}
	}
	return clues
}

// CardClues has one for each of the machine's MAC addresses.
func (m *Machine) CardClues() (clues []Clue) {
	for _, mac := range m.MACs() {
		clues = append(clues, Clue{Kind: CardClue, MAC: mac})
	}
	return clues
}

// HostClues has one for each way in which the machine may be reached.
func (m *Machine) HostClues() []Clue {
	return TextClues(HostClue, m.Name, m.Address, ManualHost(m.InstanceID))
}

// Clues lists all that the machine can be found by.
func (m *Machine) Clues() []Clue {
	clues := append(append(m.CardClues(), TextClues(NameClue, m.Name)...), m.HostClues()...)
	if label, qualified := HostLabel(m.Name); qualified {
		clues = append(clues, TextClues(LabelClue, label)...)
	}
	return clues
}
