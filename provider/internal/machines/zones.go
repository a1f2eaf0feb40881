package machines

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/placement"
)

// KeepToKnownZones changes Juju's reports, which are by host, so that they neither add a zone nor respell one. Every model's
// policies count the zones, so those are not a limited caller's to change. The notices name the zones that were left out.
func KeepToKnownZones(tx *state.Tx, fleet *placement.Fleet, reports map[string]inventory.Machine) (notices []string, _ error) {
	var names []string
	for host := range reports {
		names = append(names, reports[host].Name)
	}
	slices.Sort(names)
	records, err := tx.Records(names)
	if err != nil {
		return nil, err
	}
	spellings, leftOut := zoneSpellings(fleet), map[string][]string{}
	for host, report := range reports {
		if report.Zone == "" {
			continue
		}
		last, _ := records[report.Name].Report(inventory.JujuSource)
		m, known := fleet.Machine(report.Name)
		if !known {
			m.Source = inventory.JujuSource
		}
		key := inventory.ZoneKey(report.Zone)
		switch spelled, exists := spellings[sourceZone{m.SourceName(), key}]; {
		case key == inventory.ZoneKey(last.Zone):
			report.Zone = last.Zone
		case exists:
			report.Zone = spelled
		default:
			// Where another source gives the zone, Juju's would not have counted.
			if m.Zone == last.Zone {
				leftOut[report.Zone] = append(leftOut[report.Zone], report.Name)
			}
			report.Zone = last.Zone
		}
		reports[host] = report
	}
	const maxListed = 3
	for _, zone := range slices.Sorted(maps.Keys(leftOut)) {
		slices.Sort(leftOut[zone])
		notices = append(notices, fmt.Sprintf("Juju's zone %s is left out for %s, since these credentials cannot add a zone: have an admin run berth machines set --zone",
			zone, spelling.Some(leftOut[zone], maxListed, maxListed)))
	}
	return notices, nil
}

// sourceZone is a zone, by its key, as a model that takes machines from one source has it.
type sourceZone struct{ source, zone string }

// zoneSpellings gives a spelling that the fleet has for each zone of each source.
// A machine that only Juju knows has no source that gives it out, and may be in the zone of any whole machine.
func zoneSpellings(fleet *placement.Fleet) map[sourceZone]string {
	spellings := map[sourceZone]string{}
	for m := range fleet.All() {
		sources := []string{m.SourceName(), inventory.JujuSource}
		if m.Capacity != nil || m.Member != "" {
			sources = sources[:1]
		}
		for _, source := range sources {
			at := sourceZone{source, inventory.ZoneKey(m.Zone)}
			spellings[at] = cmp.Or(spellings[at], m.Zone)
		}
	}
	return spellings
}
