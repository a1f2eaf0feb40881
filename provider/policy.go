package provider

import (
	"fmt"
	"slices"
	"strings"

	"github.com/berth-project/berth/document/spelling"
)

// Spread is how an application's units are shared among its zones.
type Spread string

// The spreads.
const (
	SpreadBest     Spread = "best"     // as even as the fleet allows
	SpreadEven     Spread = "even"     // counts differ by at most 1
	SpreadDistinct Spread = "distinct" // no two units in one zone
	SpreadNone     Spread = "none"     // wherever the machines suit
)

// ParseSpread reads the value of zone-spread.
func ParseSpread(text string) (Spread, error) {
	name := strings.ToLower(strings.TrimSpace(text))
	known := []string{string(SpreadEven), string(SpreadDistinct), string(SpreadBest), string(SpreadNone)}
	if !slices.Contains(known, name) {
		return "", fmt.Errorf("zone-spread %q is not even, distinct, best or none%s", text, spelling.Hint(name, known))
	}
	return Spread(name), nil
}

// Policy is the application's spread, with the default spelt out.
func (a *Application) Policy() Spread {
	if a.Spread == "" {
		return SpreadBest
	}
	return a.Spread
}
