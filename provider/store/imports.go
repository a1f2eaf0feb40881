package store

import "github.com/berth-project/berth/provider"

// Import is what a model's last import said besides the model itself. It is kept
// apart so that importing the same model again leaves its revision, and saved plans, as they are.
type Import struct {
	Time provider.Time `json:"time"`
	// Down holds the containers and units that the deploy tool had lost touch with.
	Down []string `json:"down,omitempty"`
	// Archive holds what imports have removed from the model, for a later one to restore. It may hold secrets.
	Archive *provider.Model `json:"archive,omitzero"`
}

// Imports is by model. A row goes with its model.
var Imports = Table[Import]{"imports"}
