package fleetfile

import (
	"reflect"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/inventory"
)

// readDomains reads a mapping of kinds to names. A name is text, whatever it looks like.
func readDomains(r *fieldReader, node *document.Node, target reflect.Value) {
	domains := inventory.Domains{}
	for _, field := range r.Fields(node, "domains") {
		kind, err := inventory.ParseDomainKey(field.Key)
		_, given := domains[kind]
		switch {
		case err != nil && field.Value.IsNull() && strings.ContainsAny(field.Key, ":="):
			r.Add(field.At, "domains: write %.60q as KIND: NAME, with a space after the colon", field.Key)
		case err != nil:
			r.Add(field.At, "domains: %v", err)
		case given:
			r.Add(field.At, "%s is given twice, here as %.60q", kind, field.Key)
		default:
			domains[kind] = r.Text(field.Value, string(kind))
		}
	}
	// The kinds are sound, so this only drops the blank names.
	domains, _ = domains.Normalized()
	target.Set(reflect.ValueOf(domains))
}

// addRack makes a machine's own key rack one of its domains. It is false if those name another rack.
func (e *machineEntry) addRack() bool {
	rack := strings.TrimSpace(e.Rack)
	if rack == "" {
		return true
	}
	if other := e.Domains[inventory.KindRack]; other != "" {
		return strings.EqualFold(other, rack)
	}
	e.Domains = e.Domains.Over(inventory.Domains{inventory.KindRack: rack})
	return true
}
