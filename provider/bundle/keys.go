package bundle

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/berth-project/berth/document/spelling"
)

// The keys that berth reads.
const (
	keyApplications = "applications"
	keyServices     = "services"
	keyMachines     = "machines"
	keyRelations    = "relations"
	keyBundle       = "bundle"
	keySeries       = "series"
	keyBase         = "base"
	keyDefaultBase  = "default-base"
	keyUnits        = "num_units"
	keyScale        = "scale"
	keyTo           = "to"
	keyConstraints  = "constraints"
	keyBindings     = "bindings"
	keyStorage      = "storage"
	keyAnnotations  = "annotations"
	keySpread       = "zone-spread"
	keyMultiple     = "zone-multiple"
	keyProfiles     = "lxd-profiles"
)

// Keys that berth only passes on, but must tell from the rest.
const (
	keyOptions   = "options"
	keySaas      = "saas"
	keyPlacement = "placement"
)

const kubernetes = "kubernetes"

// vocabulary is the keys of one level of a bundle.
type vocabulary struct {
	// ours bear on placement, so a slip in one is a mistake.
	ours []string
	// theirs are known to Juju or Charmhub, and are kept.
	theirs []string
	// guesses are what people write for one of ours, folded.
	guesses map[string]string
}

var (
	topLevel = vocabulary{
		ours:    []string{keyApplications, keyServices, keyMachines, keyRelations, keyBundle, keySeries, keyDefaultBase},
		theirs:  []string{keySaas, "description", "tags", "name", "docs", "issues", "source", "website"},
		guesses: map[string]string{"apps": keyApplications, "hosts": keyMachines},
	}
	applicationLevel = vocabulary{
		ours: []string{keyUnits, keyScale, keyTo, keyConstraints, keyBindings, keyStorage, keyAnnotations, keySeries, keyBase},
		theirs: []string{
			"charm", "channel", "revision", keyOptions, "resources", "expose", "exposed-endpoints",
			"offers", "trust", "devices", "plan", keyPlacement,
		},
		guesses: map[string]string{
			"unit": keyUnits, "units": keyUnits, "count": keyUnits, "replicas": keyUnits, "unitcount": keyUnits,
			"numberunits": keyUnits, "numberofunits": keyUnits, "numofunits": keyUnits, "machine": keyTo, "machines": keyTo,
		},
	}
	machineLevel    = vocabulary{ours: []string{keyConstraints, keyAnnotations, keySeries, keyBase}}
	annotationLevel = vocabulary{
		ours:   []string{keySpread, keyMultiple, keyProfiles},
		theirs: []string{"gui-x", "gui-y"},
		guesses: map[string]string{
			"spread": keySpread, "spreadzone": keySpread, "spreadzones": keySpread, "zonespreading": keySpread,
			"zonepolicy": keySpread, "azspread": keySpread, "berthzonespread": keySpread, "zonemultiplier": keyMultiple,
		},
	}
)

// constraintKeys are constraints that people write as keys of their own, folded.
var constraintKeys = []string{"arch", "cores", "cpucores", "mem", "rootdisk", "spaces", "zone", "zones"}

var separators = strings.NewReplacer("-", "", "_", "", " ", "", ".", "", "\u00a0", "", "\u2010", "", "\u2011", "", "\u2013", "")

// fold takes away what cannot make one key mean another: case and separators.
func fold(key string) string { return separators.Replace(strings.ToLower(key)) }

// spelt returns the known key that key is, apart from case and separators.
func (v vocabulary) spelt(key string) (string, bool) {
	if slices.Contains(v.ours, key) || slices.Contains(v.theirs, key) {
		return key, true
	}
	folded := fold(key)
	for _, known := range slices.Concat(v.ours, v.theirs) {
		if fold(known) == folded {
			return known, true
		}
	}
	return "", false
}

// meant returns the key of ours that an unknown key is probably a slip for.
func (v vocabulary) meant(key string) (string, bool) {
	folded := fold(key)
	if known, ok := v.guesses[folded]; ok {
		return known, true
	}
	for _, known := range v.ours {
		if isSlip(folded, fold(known)) {
			return known, true
		}
	}
	return "", false
}

func isSlip(word, known string) bool {
	const longestShortWord = 5
	if len(known) > longestShortWord {
		_, near := spelling.Nearest(word, []string{known})
		return near
	}
	// Two edits would make a base of a date, so a short word gets one edit or its letters reordered.
	letters := func(s string) []byte { return slices.Sorted(slices.Values([]byte(s))) }
	return len(word) <= len(known)+1 &&
		(levenshtein.ComputeDistance(word, known) <= 1 || slices.Equal(letters(word), letters(known)))
}
