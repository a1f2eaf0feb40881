package provider

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/berth-project/berth/document/lazy"
	"github.com/berth-project/berth/provider/constraints"
)

// Absence lists the tags, or the spaces, that a refused request asks for and that no machine has.
type Absence struct {
	Key    constraints.Key `json:"key"`
	Wanted []string        `json:"wanted"`
	// Fleet holds those that machines do have.
	Fleet []string `json:"fleet,omitempty"`
}

// Suggestion is a change to a refused request that would help. Each field that is set replaces the request's.
type Suggestion struct {
	Zones  []string `json:"zones,omitempty"`
	Source string   `json:"source,omitzero"`
	// MapSpaces maps a space to "" if berth cannot tell which of the fleet's is meant.
	MapSpaces map[string]string `json:"map-spaces,omitempty"`
	Free      []string          `json:"free,omitempty"`
	// Enough is set if the request was planned with the change, and has a placement.
	// Otherwise the change removes one cause of the refusal.
	Enough bool `json:"enough"`
}

// Apply returns the request with the change.
func (s Suggestion) Apply(r Request) Request {
	if len(s.Zones) > 0 {
		r.Settings.Zones = &s.Zones
	}
	if s.Source != "" {
		r.Settings.Source = &s.Source
	}
	if len(s.MapSpaces) > 0 {
		r.MapSpaces = s.MapSpaces
	}
	if len(s.Free) > 0 {
		r.Free = s.Free
	}
	return r
}

var shellSafe = lazy.Regexp(`^[A-Za-z0-9_.,=:/@+-]*$`)

// String writes the change as flags of the command line, quoted for a shell. SPACE stands for a space that is unknown.
func (s Suggestion) String() string {
	var pairs, words []string
	for _, space := range slices.Sorted(maps.Keys(s.MapSpaces)) {
		pairs = append(pairs, space+"="+cmp.Or(s.MapSpaces[space], "SPACE"))
	}
	add := func(flag string, values ...string) {
		value := strings.Join(values, ",")
		if !shellSafe().MatchString(value) {
			value = "'" + strings.ReplaceAll(value, "'", `'\''`) + "'"
		}
		if value != "" {
			words = append(words, flag, value)
		}
	}
	add("--map-spaces", pairs...)
	add("--zones", s.Zones...)
	add("--source", s.Source)
	add("--free", s.Free...)
	return strings.Join(words, " ")
}
