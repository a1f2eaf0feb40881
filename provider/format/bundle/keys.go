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
	keyApartFrom    = "apart-from"
	keyContainersOn = "containers-on"
	keyAllowance    = "max-unavailable"
	keyProfiles     = "lxd-profiles"
)

// Keys that berth passes through, but must recognize.
const (
	keyOptions   = "options"
	keyCharm     = "charm"
	keyResources = "resources"
	keySaas      = "saas"
	keyPlacement = "placement"
)

const kubernetes = "kubernetes"

// keySet lists the keys that are valid at one level of a bundle.
type keySet struct {
	// interpreted keys affect placement, so a typo in one is a mistake.
	interpreted []string
	// passThrough keys belong to Juju or Charmhub, and are kept for export.
	passThrough []string
	// misnomers maps a folded name that people often use by mistake to the interpreted key.
	misnomers map[string]string
	// spreads is set where KIND-spread is interpreted too, for any kind.
	spreads bool
}

var (
	topLevel = keySet{
		interpreted: []string{keyApplications, keyServices, keyMachines, keyRelations, keyBundle, keySeries, keyDefaultBase},
		passThrough: []string{keySaas, "description", "tags", "name", "docs", "issues", "source", "website"},
		misnomers:   map[string]string{"apps": keyApplications, "hosts": keyMachines},
	}
	applicationLevel = keySet{
		interpreted: []string{keyUnits, keyScale, keyTo, keyConstraints, keyBindings, keyStorage, keyAnnotations, keySeries, keyBase},
		passThrough: []string{
			"charm", "channel", "revision", keyOptions, "resources", "expose", "exposed-endpoints",
			"offers", "trust", "devices", "plan", keyPlacement,
		},
		misnomers: map[string]string{
			"unit": keyUnits, "units": keyUnits, "count": keyUnits, "replicas": keyUnits, "unitcount": keyUnits,
			"numberunits": keyUnits, "numberofunits": keyUnits, "numofunits": keyUnits, "machine": keyTo, "machines": keyTo,
		},
	}
	machineLevel    = keySet{interpreted: []string{keyConstraints, keyAnnotations, keySeries, keyBase}}
	annotationLevel = keySet{
		interpreted: []string{keySpread, keyMultiple, keyApartFrom, keyContainersOn, keyAllowance, keyProfiles},
		spreads:     true,
		passThrough: []string{"gui-x", "gui-y"},
		misnomers: map[string]string{
			"spread": keySpread, "spreadzone": keySpread, "spreadzones": keySpread, "zonespreading": keySpread,
			"zonepolicy": keySpread, "azspread": keySpread, "berthzonespread": keySpread, "zonemultiplier": keyMultiple,
			"apart": keyApartFrom, "awayfrom": keyApartFrom, "separatefrom": keyApartFrom, "keepapart": keyApartFrom, "keepapartfrom": keyApartFrom,
			"lxdon": keyContainersOn, "lxdcontainerson": keyContainersOn,
			"maxdown": keyAllowance, "maxunavail": keyAllowance, "maxunavailability": keyAllowance, "maximumunavailable": keyAllowance,
		},
	}
)

// constraintKeys are constraints that people write as keys of their own, folded.
var constraintKeys = []string{"arch", "cores", "cpucores", "mem", "rootdisk", "spaces", "zone", "zones"}

var separators = strings.NewReplacer("-", "", "_", "", " ", "", ".", "", "\u00a0", "", "\u2010", "", "\u2011", "", "\u2013", "")

// fold removes case and separators, which never distinguish two keys.
func fold(key string) string { return separators.Replace(strings.ToLower(key)) }

// canonical returns the known key that equals key, ignoring case and separators.
func (v keySet) canonical(key string) (string, bool) {
	if slices.Contains(v.interpreted, key) || slices.Contains(v.passThrough, key) {
		return key, true
	}
	folded := fold(key)
	for _, known := range slices.Concat(v.interpreted, v.passThrough) {
		if fold(known) == folded {
			return known, true
		}
	}
	if kind, ok := spreadKind(key); ok && v.spreads && v.misnomers[folded] == "" {
		return spreadKey(kind), true
	}
	return "", false
}

// suggest returns the interpreted key of which an unknown key is probably a typo.
func (v keySet) suggest(key string) (string, bool) {
	folded := fold(key)
	if known, ok := v.misnomers[folded]; ok {
		return known, true
	}
	if kind, ok := misspelledSpread(key); ok && v.spreads {
		return spreadKey(kind), true
	}
	for _, known := range v.interpreted {
		if isTypo(folded, fold(known)) {
			return known, true
		}
	}
	return "", false
}

func isTypo(word, known string) bool {
	const longestShortWord = 5
	if len(known) > longestShortWord {
		_, near := spelling.Nearest(word, []string{known})
		return near
	}
	// Two edits turn "date" into "base".
	return isSlip(word, known)
}

// isSlip reports whether two words differ at most by one edit, or by the order of their letters.
func isSlip(word, known string) bool {
	letters := func(s string) []byte { return slices.Sorted(slices.Values([]byte(s))) }
	return len(word) <= len(known)+1 &&
		(levenshtein.ComputeDistance(word, known) <= 1 || slices.Equal(letters(word), letters(known)))
}
