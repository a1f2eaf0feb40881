// Package version names a build, from what the Go toolchain has recorded in it.
// So make, go build and go install all give a binary the same version.
package version

import (
	"runtime/debug"
	"strings"

	"github.com/berth-project/berth/document/lazy"
)

// pseudo matches the version that Go makes up for a commit without a tag.
var pseudo = lazy.Regexp(`^(\d+\.\d+\.\d+)-(?:.*\.)?(\d{8})\d{6}-([0-9a-f]{7})[0-9a-f]{5}`)

// Current is the version of the running program.
func Current() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return Of("")
	}
	return Of(info.Main.Version)
}

// Of shortens a module's version, since a snap's may have only 32 characters.
func Of(module string) string {
	number, ok := strings.CutPrefix(module, "v")
	if !ok {
		return "devel"
	}
	return pseudo().ReplaceAllString(number, "$1-$2-$3")
}
