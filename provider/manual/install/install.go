// Package install writes the scripts that put the agent on a host, whether they get there by SSH or as user data.
package install

import (
	_ "embed" // for the scripts
	"strings"

	"github.com/berth-project/berth/agent/unit"
)

// identityDir is the StateDirectory of the unit.
const identityDir = "/var/lib/berth-agent"

//go:embed steps.sh
var steps string

// Quote makes one shell word of any text.
func Quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// Step is a script that calls a function of steps.sh.
func Step(function string, args ...string) string {
	for _, arg := range args {
		function += " " + Quote(arg)
	}
	return library() + function + "\n"
}

func library() string {
	return set("binary", unit.Binary) + set("identity", identityDir) +
		set("unit", unit.Name) + set("unit_path", unit.Path) + set("unit_text", unit.Text) + steps
}

func set(name, value string) string { return name + "=" + Quote(value) + "\n" }
