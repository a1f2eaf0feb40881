package netbox

import (
	"cmp"
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/document/table"
	"github.com/berth-project/berth/provider/format/sheet"
)

// olderHeadings are those of NetBox 2's export and of the form for importing, folded, with the export's own.
var olderHeadings = map[string]string{
	"devicerole": "role", "devicetype": "type", "rackname": "rack", "serial": "serialnumber", "parent": "parentdevice",
}

// ownHeadings are those whose cells make a device.
var ownHeadings = []string{
	"name", "status", "role", "site", "location", "rack", "parentdevice", "serialnumber", "ipaddress", "ipv4address", "ipv6address", "tags", "zone",
}

// unnamedDevice is what the export may have for a device without a name.
const unnamedDevice = "Unnamed device"

func headingKey(heading string) string {
	if isZone(heading) {
		return "zone"
	}
	folded := sheet.Fold(heading)
	return cmp.Or(olderHeadings[folded], folded)
}

// IsExport reports whether a table is an export of devices, by the columns that NetBox shows unless told otherwise.
func IsExport(t *table.Table) bool {
	has := func(key string) bool {
		return slices.ContainsFunc(t.Header, func(heading string) bool { return headingKey(heading) == key })
	}
	return has("name") && has("site") && has("role") && (has("manufacturer") && has("type") || has("status") && (has("manufacturer") || has("type")))
}

// ReadExport reads a table for which IsExport is true.
func ReadExport(t *table.Table, mistakes *document.Mistakes) sheet.Fleet {
	own := map[string]int{}
	var others []int
	var otherHeadings []string
	for i, heading := range t.Header {
		key := headingKey(heading)
		if _, taken := own[key]; !taken && slices.Contains(ownHeadings, key) {
			own[key] = i
			continue
		}
		others = append(others, i)
		otherHeadings = append(otherHeadings, otherHeading(heading))
	}
	if _, found := own["status"]; !found {
		mistakes.Add(t.At, "this export of NetBox's devices has no Status column, so berth cannot tell which are active: export All Data")
		return sheet.Fleet{}
	}
	im := newImporter(otherHeadings, t.At, t.MaxRows(), mistakes)
	for at, cells := range t.Rows(mistakes) {
		cell := func(key string) string {
			if i, found := own[key]; found && i < len(cells) {
				return cells[i]
			}
			return ""
		}
		d := device{
			status: cell("status"), role: cell("role"), site: cell("site"), location: cell("location"), rack: cell("rack"),
			parent: cell("parentdevice"), serial: cell("serialnumber"), tags: strings.Split(cell("tags"), ","),
			zone: cell("zone"), address: cmp.Or(cell("ipaddress"), cell("ipv4address"), cell("ipv6address")),
		}
		name, err := table.Text(cell("name"))
		if err != nil {
			mistakes.Add(at, "name: %v", err)
		} else if name != unnamedDevice && !table.IsBlank(name) {
			d.name = name
		}
		for _, i := range others {
			if i >= len(cells) {
				break
			}
			d.others = append(d.others, cells[i])
		}
		if !im.add(at, d) || len(*mistakes) > document.MaxMistakes {
			break
		}
	}
	return im.fleet()
}

// otherHeading keeps a column from being read in the place of one in header. NetBox's Platform is an operating system.
func otherHeading(heading string) string {
	if slices.Contains(header, sheet.Fold(heading)) {
		return "NetBox's " + heading
	}
	return heading
}
