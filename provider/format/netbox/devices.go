// Package netbox reads NetBox's devices as machines, from its CSV export or its API's JSON.
package netbox

import (
	"cmp"
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/document/lazy"
	"github.com/berth-project/berth/document/table"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/format/sheet"
)

// device is what both forms say of a device.
type device struct {
	name, status, role           string
	site, location, rack, parent string
	serial, address              string
	zone                         string // a custom field, which comes before the site
	tags                         []string
	// others are the cells of the remaining columns. A custom field that is named as a fleet's column is read as one.
	others []string
}

const kindLocation inventory.DomainKind = "location"

// header names the cells that importer.add makes of a device.
var header = []string{"name", "status", "zone", "domains.location", "rack", "domains.chassis", "serial", "address", "platform", "tags"}

// importer turns devices into the rows of a fleet.
type importer struct {
	rows    *sheet.Reader
	leftOut map[string]int // by role, or another reason
	roles   map[string]int // of the machines
}

// isZone reports whether a heading is that of a custom field for the zone.
func isZone(heading string) bool {
	return sheet.Key(heading) == "zone" && sheet.Fold(heading) != "site"
}

func newImporter(otherHeadings []string, at document.Position, devices int, mistakes *document.Mistakes) *importer {
	rows := sheet.NewReader(slices.Concat(header, otherHeadings), at, devices, mistakes)
	return &importer{rows: rows, leftOut: map[string]int{}, roles: map[string]int{}}
}

// equipmentRole matches the roles of what is no computer. Each site invents its own roles, so a notice lists those that were kept.
var equipmentRole = lazy.Regexp(`(?:^|-)(?:switch(?:es)?|routers?|firewalls?|leaf|spine|tor|pdus?|ups|ats|panels?|` +
	`console-servers?|terminal-servers?|access-points?|wap|modems?|enclosures?|chassis|shelf|cable-management)(?:-\d+)?$`)

// add returns false once a limit makes further devices pointless.
func (im *importer) add(at document.Position, d device) bool {
	role := slug(d.role)
	switch {
	case equipmentRole().MatchString(role):
		im.leftOut[d.role]++
		return true
	case d.name == "":
		im.leftOut["with no name"]++
		return true
	case d.status == "" && d.site == "": // NetBox requires both, so this is a total or a note
		im.leftOut["with no status or site"]++
		return true
	}
	var tags []string
	for _, tag := range d.tags {
		tags = append(tags, slug(tag))
	}
	if role != "" {
		im.roles[d.role]++
		tags = append(tags, "role-"+role)
	}
	// Only Active is free. NetBox's statuses can be extended, and another one may be a word that a table takes for free.
	status := d.status
	if sheet.IsFree(status) && !strings.EqualFold(status, "active") {
		status = strings.TrimSpace(status + " (not Active)")
	}
	cells := []string{
		table.Literal(d.name), status, cmp.Or(d.zone, domainName(d.site)), domainName(d.location), domainName(d.rack), domainName(d.parent),
		d.serial, d.address, string(inventory.Metal), strings.Join(tags, ","),
	}
	return im.rows.Add(at, append(cells, d.others...))
}

var notInSlug = lazy.Regexp(`[^\pL\pM\pN_.\x{fffd}]+`)

// slug makes a word that a constraint can ask for, such as high-memory of "High Memory".
func slug(name string) string {
	return strings.Trim(notInSlug().ReplaceAllString(strings.ToLower(name), "-"), "-")
}

// selectorSyntax replaces what would be misread in a list of selectors such as rack=az1/r1.
var selectorSyntax = strings.NewReplacer(", ", " ", ",", " ", "/", "-", "=", "-")

func domainName(name string) string {
	if table.IsBlank(name) {
		return ""
	}
	return selectorSyntax.Replace(name)
}

func (im *importer) fleet() sheet.Fleet {
	fleet := im.rows.Fleet()
	if len(im.roles) > 1 {
		fleet.Notices = append(fleet.Notices, "devices of several roles are taken as machines: "+sheet.Tally(im.roles))
	}
	if len(im.leftOut) > 0 {
		fleet.Notices = append(fleet.Notices, "devices that are left out: "+sheet.Tally(im.leftOut))
	}
	// A rack's name is unique only in its location, and a location's only in its site.
	racks := qualify(fleet.Machines, inventory.KindRack, func(m *inventory.Machine) (string, string) { return m.Zone, m.Domains[kindLocation] })
	locations := qualify(fleet.Machines, kindLocation, func(m *inventory.Machine) (string, string) { return "", m.Zone })
	if racks || locations {
		fleet.Notices = append(fleet.Notices, "racks that share a name start with their location's, and locations that do with their site's")
	}
	return fleet
}

// qualify puts the parent's name before that of a domain, where domains of one name and scope have different parents.
// It reports whether there were any.
func qualify(machines []inventory.Machine, kind inventory.DomainKind, place func(*inventory.Machine) (scope, parent string)) bool {
	type scopedName struct{ scope, name string }
	keyOf := func(m *inventory.Machine) (scopedName, string) {
		scope, parent := place(m)
		return scopedName{strings.ToLower(scope), strings.ToLower(m.Domains[kind])}, parent
	}
	parents, shared := map[scopedName]string{}, map[scopedName]bool{}
	for i := range machines {
		key, parent := keyOf(&machines[i])
		if first, seen := parents[key]; !seen {
			parents[key] = parent
		} else if key.name != "" && !strings.EqualFold(first, parent) {
			shared[key] = true
		}
	}
	var pool inventory.DomainsPool
	for i := range machines {
		m := &machines[i]
		if key, parent := keyOf(m); shared[key] && parent != "" {
			m.Domains = pool.Share(inventory.Domains{kind: domainName(parent) + " " + m.Domains[kind]}.Over(m.Domains))
		}
	}
	return len(shared) > 0
}
