package inventory

import (
	"fmt"
	"strings"

	"github.com/berth-project/berth/document/lazy"
)

// Base is an operating system and its release, such as ubuntu@24.04. Empty means unknown.
type Base string

var seriesBases = map[string]Base{
	"precise": "ubuntu@12.04", "quantal": "ubuntu@12.10", "raring": "ubuntu@13.04", "saucy": "ubuntu@13.10",
	"trusty": "ubuntu@14.04", "utopic": "ubuntu@14.10", "vivid": "ubuntu@15.04", "wily": "ubuntu@15.10",
	"xenial": "ubuntu@16.04", "yakkety": "ubuntu@16.10", "zesty": "ubuntu@17.04", "artful": "ubuntu@17.10",
	"bionic": "ubuntu@18.04", "cosmic": "ubuntu@18.10", "disco": "ubuntu@19.04", "eoan": "ubuntu@19.10",
	"focal": "ubuntu@20.04", "groovy": "ubuntu@20.10", "hirsute": "ubuntu@21.04", "impish": "ubuntu@21.10",
	"jammy": "ubuntu@22.04", "kinetic": "ubuntu@22.10", "lunar": "ubuntu@23.04", "mantic": "ubuntu@23.10",
	"noble": "ubuntu@24.04", "oracular": "ubuntu@24.10", "plucky": "ubuntu@25.04", "questing": "ubuntu@25.10",
	"resolute": "ubuntu@26.04",
	"centos7":  "centos@7", "centos8": "centos@8", "centos9": "centos@9",
}

var knownBases = func() map[Base]bool {
	known := make(map[Base]bool, len(seriesBases))
	for _, base := range seriesBases {
		known[base] = true
	}
	return known
}()

// A base may end in a risk, as in ubuntu@22.04/stable, which says nothing of the machine.
var basePattern = lazy.Regexp(`^([a-z][a-z0-9._-]*) *[@:] *([a-z0-9][a-z0-9._-]*)(?:/[a-z]+)?$`)

// ParseBase reads a base (ubuntu@22.04) or the series that stands for one (jammy).
func ParseBase(text string) (Base, error) {
	// This spares a large fleet one pattern match per machine.
	if knownBases[Base(text)] {
		return Base(text), nil
	}
	lower := strings.ToLower(strings.TrimSpace(text))
	if base, ok := seriesBases[lower]; ok {
		return base, nil
	}
	parts := basePattern().FindStringSubmatch(lower)
	if parts == nil {
		return "", fmt.Errorf("%q is not a base or a known series: write it like ubuntu@24.04 or noble", text)
	}
	if base, ok := seriesBases[parts[2]]; ok {
		return base, nil
	}
	return Base(parts[1] + "@" + parts[2]), nil
}

// Series gives the code name of the base, or "" if it has none that berth knows.
func (b Base) Series() string {
	for series, base := range seriesBases {
		if base == b {
			return series
		}
	}
	return ""
}
