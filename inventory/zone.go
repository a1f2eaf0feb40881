package inventory

import (
	"cmp"
	"strings"
)

// ZoneName treats no zone as the default one.
func ZoneName(zone string) string { return cmp.Or(zone, DefaultZone) }

// ZoneKey is a zone's name for comparing, in which case does not count.
func ZoneKey(zone string) string { return strings.ToLower(ZoneName(zone)) }
