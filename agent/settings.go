package agent

import (
	"strings"

	"github.com/berth-project/berth/inventory"
)

// Settings returns what the operator has said of the machine, whether or not it has joined.
func (a *Agent) Settings() (Settings, error) {
	m, err := a.load()
	if err != nil {
		return Settings{}, err
	}
	return m.Settings, nil
}

// SplitTags reads lists of tags that are separated by commas.
func SplitTags(lists []string) (tags []string) {
	for tag := range strings.SplitSeq(strings.Join(lists, ","), ",") {
		if tag = strings.TrimSpace(tag); tag != "" {
			tags = append(tags, tag)
		}
	}
	return tags
}

// Settings are what the operator has said of the machine, on the machine.
type Settings struct {
	Name string   `json:"name,omitzero"`
	Zone string   `json:"zone,omitzero"`
	Tags []string `json:"tags,omitempty"`
}

// Configure edits the settings. A running agent reports them by itself.
func (a *Agent) Configure(change func(*Settings)) error {
	return a.edit(func(m *membership) error {
		change(&m.Settings)
		return inventory.Validate([]inventory.Machine{a.describe(m.Settings)})
	})
}
