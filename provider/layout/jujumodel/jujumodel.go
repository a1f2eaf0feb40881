// Package jujumodel holds Juju's conventions for a model: how it numbers machines
// and units, and how it spells settings. Both import and export rely on them.
package jujumodel

import (
	"strconv"
	"strings"

	"github.com/berth-project/berth/document/lazy"
	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

// NumberPattern is the regular expression for the number of a machine, container or unit.
const NumberPattern = `(?:0|[1-9]\d{0,8})`

var numberRegexp = lazy.Regexp(`^` + NumberPattern + `$`)

// IsNumber reports whether Juju could use text as the number of a machine, container or unit.
func IsNumber(text string) bool { return numberRegexp().MatchString(text) }

// SplitNumber splits 3/lxd/7 into "3/lxd/" and 7, and db/2 into "db/" and 2.
// The number is -1 if the last part is not a number, as for a named host.
func SplitNumber(id string) (prefix string, number int) {
	cut := strings.LastIndexByte(id, '/') + 1
	if !IsNumber(id[cut:]) {
		return id[:cut], -1
	}
	number, _ = strconv.Atoi(id[cut:])
	return id[:cut], number
}

var systemIDRegexp = lazy.Regexp(`^[a-z0-9]{6}$`)

// IsSystemID reports whether Juju is to ask MAAS for a whole machine by an instance id, and not add it over SSH.
// Only MAAS has an API that gives out whole machines. A file or Juju's status can list one of MAAS's too.
func IsSystemID(instanceID, address string, m *inventory.Machine) bool {
	return instanceID != "" && (m.Controlled() || (address == "" || m.Source == inventory.JujuSource) && systemIDRegexp().MatchString(instanceID))
}

// ByName indexes applications by name. The values point into apps.
func ByName(apps []provider.Application) map[string]*provider.Application {
	named := make(map[string]*provider.Application, len(apps))
	for i := range apps {
		named[apps[i].Name] = &apps[i]
	}
	return named
}

// ApplicationsOf returns the names of a relation's two applications.
func ApplicationsOf(r provider.Relation) (a, b string) {
	a, _, _ = strings.Cut(r[0], ":")
	b, _, _ = strings.Cut(r[1], ":")
	return a, b
}

// ListNames joins names for a notice of an import or export, and shortens a long list.
func ListNames(names []string) string { return spelling.Some(names, 7, 8) }
