package netbox

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/document/table"
	"github.com/berth-project/berth/provider/format/sheet"
)

const maxCustomFields = 256

// IsDevices reports whether a document is a page of /api/dcim/devices/, its list of results, or one device.
func IsDevices(root *document.Node) bool {
	devices := devicesOf(root)
	if len(devices) == 0 {
		return root.Get("results") != nil && root.Get("count") != nil
	}
	url := scalar(devices[0].Get("url"))
	return devices[0].Get("device_type") != nil || strings.Contains(url, "/api/dcim/devices/")
}

func devicesOf(root *document.Node) []*document.Node {
	return document.OneOrMore(cmp.Or(root.Get("results"), root))
}

// ReadDevices reads documents for the first of which IsDevices is true.
func ReadDevices(documents []*document.Node, mistakes *document.Mistakes) sheet.Fleet {
	var devices []*document.Node
	total := 0
	for _, root := range documents {
		devices = append(devices, devicesOf(root)...)
		count, _ := strconv.Atoi(scalar(root.Get("count")))
		total = max(total, count)
	}
	// NetBox gives every device the same custom fields.
	var customFields, headings []string
	zoneField := "zone"
	if len(devices) > 0 {
		for _, f := range mistakes.Fields(devices[0].Get("custom_fields"), "custom_fields") {
			if isZone(f.Key) {
				zoneField = f.Key
				continue
			}
			customFields = append(customFields, f.Key)
			headings = append(headings, otherHeading(f.Key))
		}
	}
	if len(customFields) > maxCustomFields {
		mistakes.Add(devices[0].At, "the device is over the limit of %d custom fields", maxCustomFields)
		return sheet.Fleet{}
	}
	im := newImporter(headings, documents[0].At, len(devices), mistakes)
	for _, n := range devices {
		if n.Get("status").IsNull() {
			mistakes.Add(n.At, "this device of NetBox has no status, so berth cannot tell whether it is active: ask without brief or fields")
			break
		}
		d := deviceOf(n, customFields)
		d.zone = label(n.Get("custom_fields").Get(zoneField))
		if !im.add(n.At, d) {
			break
		}
	}
	fleet := im.fleet()
	if total > len(devices) {
		fleet.Notices = append(fleet.Notices, fmt.Sprintf("it has only %d of NetBox's %d devices: add the other pages to the file, or export CSV", len(devices), total))
	}
	return fleet
}

func deviceOf(n *document.Node, customFields []string) device {
	d := device{
		name:     scalar(n.Get("name")),
		status:   label(n.Get("status")),
		role:     label(cmp.Or(n.Get("role"), n.Get("device_role"))),
		site:     label(n.Get("site")),
		location: label(n.Get("location")),
		rack:     label(n.Get("rack")),
		parent:   scalar(n.Get("parent_device").Get("name")),
		serial:   table.Protect(scalar(n.Get("serial"))),
		address:  scalar(n.Get("primary_ip").Get("address")),
		tags:     labels(n.Get("tags")),
	}
	// The label is in the user's language.
	if scalar(n.Get("status").Get("value")) == "active" {
		d.status = "Active"
	}
	if custom := n.Get("custom_fields"); custom != nil {
		values := make(map[string]*document.Node, len(custom.Fields))
		for _, f := range custom.Fields {
			values[f.Key] = f.Value
		}
		for _, name := range customFields {
			d.others = append(d.others, strings.Join(labels(values[name]), ", "))
		}
	}
	return d
}

func scalar(n *document.Node) string {
	if n == nil {
		return ""
	}
	return strings.TrimSpace(n.Text)
}

// label gives a value, a choice or a related object as the CSV export does.
func label(n *document.Node) string {
	return cmp.Or(scalar(n), scalar(n.Get("display")), scalar(n.Get("name")), scalar(n.Get("label")), scalar(n.Get("value")))
}

func labels(n *document.Node) (list []string) {
	for _, item := range document.OneOrMore(n) {
		list = append(list, label(item))
	}
	return list
}
