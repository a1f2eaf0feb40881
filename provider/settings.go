package provider

import (
	"fmt"
	"time"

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

	// Kernel, such as hwe-24.04, Ephemeral and HardwareSync are for each MAAS machine that berth deploys from now on.
	Kernel       string `json:"kernel,omitzero"`
	Ephemeral    bool   `json:"ephemeral,omitzero"`
	HardwareSync bool   `json:"hardware-sync,omitzero"`
	// DeployTimeout is how long a started host has to come up. It is DefaultDeployTimeout if zero.
	DeployTimeout Duration `json:"deploy-timeout,omitzero"`

	// Manager is the mark of a tool that keeps the model, by which it can tell the model from another of that name.
	// Such a tool may give the hosts to Juju with no hand-over, so Juju's mark or agent on a machine does not make its host taken.
	Manager string `json:"manager,omitzero"`
}

// DefaultDeployTimeout is longer than MAAS's own limit of 30 or 60 minutes, so that MAAS's reason for a failure comes first.
const DefaultDeployTimeout Duration = 90 * 60

// MaxDeployTimeout is a week.
const MaxDeployTimeout Duration = 7 * 24 * 60 * 60

// Duration is a length of time, in seconds. Its text is like 1h30m0s.
type Duration int64

// Std gives the length as the time package has it.
func (d Duration) Std() time.Duration { return time.Duration(d) * time.Second }

func (d Duration) String() string { return d.Std().String() }

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	length, err := time.ParseDuration(string(text))
	if err != nil || length%time.Second != 0 {
		return fmt.Errorf("%q is not a length of time in whole seconds, such as 45m or 2h", text)
	}
	*d = Duration(length / time.Second)
	return nil
}

// SettingsChange replaces the settings that are not nil.
type SettingsChange struct {
	Zones       *[]string
	Constraints *constraints.Value
	Source      *string
	Profiles    *[]string
	Deployer    *Deployer

	Kernel        *string
	Ephemeral     *bool
	HardwareSync  *bool
	DeployTimeout *Duration

	Manager *string
}

// Apply returns the settings after the change.
func (c SettingsChange) Apply(s Settings) Settings {
	return Settings{
		Zones:       valueOr(c.Zones, s.Zones),
		Constraints: valueOr(c.Constraints, s.Constraints),
		Source:      valueOr(c.Source, s.Source),
		Profiles:    valueOr(c.Profiles, s.Profiles),
		Deployer:    valueOr(c.Deployer, s.Deployer),

		Kernel:        valueOr(c.Kernel, s.Kernel),
		Ephemeral:     valueOr(c.Ephemeral, s.Ephemeral),
		HardwareSync:  valueOr(c.HardwareSync, s.HardwareSync),
		DeployTimeout: valueOr(c.DeployTimeout, s.DeployTimeout),

		Manager: valueOr(c.Manager, s.Manager),
	}
}

func valueOr[T any](value *T, otherwise T) T {
	if value != nil {
		return *value
	}
	return otherwise
}
