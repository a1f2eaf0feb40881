package agent

import (
	"encoding/json/jsontext"

	"github.com/berth-project/berth/inventory"
)

// Settings are what an operator has configured on the machine itself.
type Settings struct {
	Name string   `json:"name,omitzero"`
	Zone string   `json:"zone,omitzero"`
	Tags []string `json:"tags,omitempty"`
	// Unknown holds the settings that a newer agent wrote, so that saving keeps them.
	Unknown jsontext.Value `json:",embed"`
}

// Settings returns the saved settings, whether or not the host has joined.
func (a *Agent) Settings() (Settings, error) {
	f, err := a.load()
	if err != nil {
		return Settings{}, err
	}
	return f.Settings, nil
}

// Configure edits the settings. A running agent notices, and reports them.
func (a *Agent) Configure(change func(*Settings)) error {
	return a.edit(func(f *identityFile) error {
		change(&f.Settings)
		return inventory.Validate([]inventory.Machine{a.probe(f.Settings)})
	})
}
