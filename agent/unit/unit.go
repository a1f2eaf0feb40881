// Package unit holds the agent's systemd unit, for whatever installs it.
package unit

import _ "embed" // for Text

// Where the unit goes, and where it expects the agent.
const (
	Name   = "berth-agent.service"
	Path   = "/etc/systemd/system/" + Name
	Binary = "/usr/local/bin/berth-agent"
)

// Text is the unit.
//
//go:embed berth-agent.service
var Text string
