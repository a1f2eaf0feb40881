package api

import "github.com/berth-project/berth/profiles/lxdstate"

// LXDTask is what is wanted of the machine's LXD.
type LXDTask struct {
	Serial  string           `json:"serial"`
	Desired lxdstate.Desired `json:"order"`
}

// LXDOutcome answers an LXDTask: at once, to acknowledge it, and then whenever the result changes.
type LXDOutcome struct {
	Serial string `json:"serial"`
	// At most one of these is set, and none while the agent is at work.
	Missing bool               `json:"missing,omitzero"` // the machine has no LXD
	Error   string             `json:"error,omitzero"`
	Result  *lxdstate.Observed `json:"result,omitzero"`
}
