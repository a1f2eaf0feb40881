// Package profiles knows LXD profiles, and what each needs of a host.
package profiles

import (
	"maps"
	"slices"

	"github.com/berth-project/berth/inventory"
)

var builtinFeatures = map[string][]string{
	"kvm":         {inventory.FeatureKVM},
	"openvswitch": {inventory.FeatureOpenVSwitch},
	"nesting":     nil,
}

// Names lists the profiles that a request may name.
func Names() []string { return slices.Sorted(maps.Keys(builtinFeatures)) }

// Features lists what a host must have for the named profile to work there.
func Features(name string) []string { return builtinFeatures[name] }
