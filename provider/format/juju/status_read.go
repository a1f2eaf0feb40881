package juju

import (
	"cmp"
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/document/lazy"
	"github.com/berth-project/berth/provider/format/recognize"
)

// LoadStatus reads the status in a file, or on standard input. Its error is a document.Mistakes.
func LoadStatus(path string) (*Status, error) {
	text, err := document.ReadText(path, MaxStatusBytes)
	if err != nil {
		return nil, err
	}
	var mistakes document.Mistakes
	var documents []*document.Node
	if !IsTable(text) {
		documents, _ = document.Parse(document.Name(path), text, &mistakes)
	}
	if len(documents) != 1 || !IsStatus(documents[0]) {
		at := document.Position{File: document.Name(path)}
		if kind := recognize.File(text, documents); kind != "" && kind != recognize.Fleet && kind != recognize.Bundle {
			return nil, document.Mistakes{{Position: at, Message: string(kind)}}
		}
		mistakes.Add(at, "this is not the output of one juju status --format json or yaml")
		return nil, mistakes.Err()
	}
	status := DecodeStatus(documents[0], &mistakes)
	return status, mistakes.Err()
}

// IsStatus reports whether a document is a status, or the similar output of juju machines.
func IsStatus(doc *document.Node) bool {
	machines := doc.Get("machines")
	return !doc.Get("model").IsNull() && (machines != nil && machines.Kind != document.List || doc.Get("applications") != nil)
}

var tableHeading = lazy.Regexp(`^\s*(?:Model +Controller|Machine +State) `)

// IsTable reports whether text is what Juju prints when --format is left out.
func IsTable(text []byte) bool { return tableHeading().Match(text) }

// DecodeStatus reads a status. It skips the keys that it does not know, since each Juju release adds some.
func DecodeStatus(doc *document.Node, mistakes *document.Mistakes) *Status {
	r := statusReader{mistakes}
	remotes := map[string]string{}
	for _, remote := range r.Fields(doc.Get("application-endpoints"), "application-endpoints") {
		remotes[remote.Key] = r.text(remote.Value, "url")
	}
	return &Status{
		At:           document.Position{File: doc.At.File},
		Remotes:      remotes,
		MachinesOnly: doc.Get("applications") == nil && doc.Get("model").Kind != document.Map,
		Model:        r.model(doc.Get("model")),
		Machines:     entries(r, doc, "machines", r.machine),
		Applications: entries(r, doc, "applications", r.application),
		Offers:       entries(r, doc, "offers", r.offer),
	}
}

type statusReader struct{ *document.Mistakes }

func (r statusReader) text(n *document.Node, key string) string { return r.Text(n.Get(key), key) }

func (r statusReader) flag(n *document.Node, key string) bool {
	text := r.text(n, key)
	return strings.EqualFold(text, "true") || strings.EqualFold(text, "yes")
}

func (r statusReader) texts(n *document.Node, key string) []string {
	var texts []string
	for _, item := range r.Items(n.Get(key), key) {
		texts = append(texts, r.Text(item, key))
	}
	return texts
}

// entries reads each value of the mapping under key, in the order of their names.
func entries[T any](r statusReader, n *document.Node, key string, read func(document.Field) T) []T {
	fields := slices.Clone(r.Fields(n.Get(key), key))
	slices.SortFunc(fields, func(a, b document.Field) int { return compareIDs(a.Key, b.Key) })
	var values []T
	for _, field := range fields {
		r.Fields(field.Value, "each of "+key)
		values = append(values, read(field))
	}
	return values
}

// compareIDs puts app/2 before app/10.
func compareIDs(a, b string) int {
	const digits = "0123456789"
	return cmp.Or(cmp.Compare(strings.TrimRight(a, digits), strings.TrimRight(b, digits)), cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}

func (r statusReader) model(n *document.Node) StatusModel {
	if n.IsNull() || n.Kind != document.Map {
		return StatusModel{Name: r.Text(n, "model")}
	}
	return StatusModel{Name: r.text(n, "name"), Controller: r.text(n, "controller"), Type: r.text(n, "type")}
}

func (r statusReader) info(n *document.Node, key string) StatusInfo {
	n = n.Get(key)
	r.Fields(n, key)
	return StatusInfo{Current: r.text(n, "current"), Message: cmp.Or(r.text(n, "message"), r.text(n, "status-error"))}
}

func (r statusReader) base(n *document.Node) string {
	base := n.Get("base")
	if base.IsNull() || base.Kind != document.Map {
		return cmp.Or(r.Text(base, "base"), r.text(n, "series"))
	}
	if name, channel := r.text(base, "name"), r.text(base, "channel"); name != "" && channel != "" {
		return name + "@" + channel
	}
	return r.text(n, "series")
}

func (r statusReader) machine(field document.Field) StatusMachine {
	n := field.Value
	m := StatusMachine{
		ID:          field.Key,
		InstanceID:  r.text(n, "instance-id"),
		DisplayName: r.text(n, "display-name"),
		Hostname:    r.text(n, "hostname"),
		DNSName:     r.text(n, "dns-name"),
		IPAddresses: r.texts(n, "ip-addresses"),
		Base:        r.base(n),
		Constraints: r.text(n, "constraints"),
		Hardware:    r.text(n, "hardware"),
		Agent:       r.info(n, "juju-status"),
		Instance:    r.info(n, "machine-status"),
		Containers:  entries(r, n, "containers", r.machine),
		Error:       r.text(n, "status-error"),
		At:          field.At,
	}
	spaces := entries(r, n, "network-interfaces", func(nic document.Field) string { return r.text(nic.Value, "space") })
	slices.Sort(spaces)
	m.Spaces = slices.DeleteFunc(slices.Compact(spaces), func(space string) bool { return space == "" })
	return m
}

func (r statusReader) application(field document.Field) StatusApplication {
	n := field.Value
	app := StatusApplication{
		Name:          field.Key,
		Charm:         r.text(n, "charm"),
		CharmName:     r.text(n, "charm-name"),
		CharmOrigin:   r.text(n, "charm-origin"),
		CharmChannel:  r.text(n, "charm-channel"),
		CharmRev:      r.text(n, "charm-rev"),
		Base:          r.base(n),
		Exposed:       r.flag(n, "exposed"),
		SubordinateTo: r.texts(n, "subordinate-to"),
		Bindings:      map[string]string{},
		Units:         entries(r, n, "units", r.unit),
		Error:         r.text(n, "status-error"),
		At:            field.At,
	}
	for _, binding := range r.Fields(n.Get("endpoint-bindings"), "endpoint-bindings") {
		app.Bindings[binding.Key] = r.Text(binding.Value, "a binding")
	}
	for _, endpoint := range r.Fields(n.Get("relations"), "relations") {
		for _, other := range r.Items(endpoint.Value, "an endpoint's relations") {
			app.Relations = append(app.Relations, r.relation(endpoint.Key, other))
		}
	}
	return app
}

func (r statusReader) relation(endpoint string, n *document.Node) StatusRelation {
	if n.Kind != document.Map {
		return StatusRelation{Endpoint: endpoint, Application: r.Text(n, "a relation")}
	}
	return StatusRelation{endpoint, r.text(n, "related-application"), r.text(n, "interface")}
}

func (r statusReader) unit(field document.Field) StatusUnit {
	return StatusUnit{Name: field.Key, Machine: r.text(field.Value, "machine"), Agent: r.info(field.Value, "juju-status"), At: field.At}
}

func (r statusReader) offer(field document.Field) StatusOffer {
	return StatusOffer{
		Name:        field.Key,
		Application: r.text(field.Value, "application"),
		Endpoints:   entries(r, field.Value, "endpoints", func(endpoint document.Field) string { return endpoint.Key }),
	}
}
