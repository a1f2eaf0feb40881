package provider

import (
	"github.com/berth-project/berth/provider/constraints"
)

// Deployer says who finishes a deployment once berth has placed it.
type Deployer string

// The deployers.
const (
	DeployerJuju  Deployer = "juju"
	DeployerBerth Deployer = "berth"
)

// Settings are what a model remembers until it is told otherwise.
type Settings struct {
	// Zones, unless empty, keeps the model out of all others.
	Zones []string `json:"zones,omitempty"`
	// Constraints fill in the keys that a host leaves unset.
	Constraints constraints.Value `json:"constraints,omitzero"`
	// Source, unless empty, is the only source of new machines.
	Source string `json:"source,omitzero"`
	// Profiles go on every LXD instance of the model.
	Profiles []string `json:"lxd-profiles,omitempty"`
	// Deployer is DeployerJuju if empty.
	Deployer Deployer `json:"deployer,omitzero"`
}

// SettingsChange replaces the settings that are not nil.
type SettingsChange struct {
	Zones       *[]string
	Constraints *constraints.Value
	Source      *string
	Profiles    *[]string
	Deployer    *Deployer
}

// Apply returns the settings after the change.
func (c SettingsChange) Apply(s Settings) Settings {
	return Settings{
		Zones:       valueOr(c.Zones, s.Zones),
		Constraints: valueOr(c.Constraints, s.Constraints),
		Source:      valueOr(c.Source, s.Source),
		Profiles:    valueOr(c.Profiles, s.Profiles),
		Deployer:    valueOr(c.Deployer, s.Deployer),
	}
}

func valueOr[T any](value *T, otherwise T) T {
	if value != nil {
		return *value
	}
	return otherwise
}
