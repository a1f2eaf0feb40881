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

// Step is a script that calls a function of steps.sh. root goes before every path
// that the script uses, as DESTDIR does for make. It is empty for a real host.
func Step(root, function string, args ...string) string {
	for _, arg := range args {
		function += " " + Quote(arg)
	}
	return library(root) + function + "\n"
}

func library(root string) string {
	return set("root", root) + set("binary", root+unit.Binary) + set("identity", root+identityDir) +
		set("unit", unit.Name) + set("unit_path", root+unit.Path) + set("unit_text", unit.Text) + steps
}

func set(name, value string) string { return name + "=" + Quote(value) + "\n" }
