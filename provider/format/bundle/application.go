package bundle

import (
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/format/internal/lazymap"
)

func (r *reader) readApplications(section *document.Node) {
	entries := r.Fields(section, keyApplications)
	if len(entries) > provider.MaxApplications {
		r.Add(section.At, "%d applications are over the limit of %d", len(entries), provider.MaxApplications)
		return
	}
	for _, entry := range entries {
		app := r.application(entry)
		if r.validName(entry, "an application") {
			r.request.Applications = append(r.request.Applications, app)
		}
	}
}

func (r *reader) application(entry document.Field) provider.ApplicationRequest {
	app := provider.ApplicationRequest{Name: entry.Key, At: entry.At}
	owner, body := "application "+app.Name, entry.Value
	if body.IsNull() {
		r.Add(entry.At, "%s has no body, which in an overlay would remove it: if this is an overlay, give its bundle first and this file with --overlay", owner)
	}
	r.Fields(body, owner)
	if body.Kind != document.Map {
		r.invalidCount[app.Name] = true
		return app
	}
	owner += ": "
	app.Principal = isLocalPrincipal(body.Get(keyCharm))
	app.Kept = passThrough(document.Edit(body, resolvePaths), applicationLevel)
	if options := body.Get(keyOptions); options != nil {
		r.Fields(options, owner+keyOptions)
		app.Kept[keyOptions] = document.Edit(options, r.include).JSON()
	}
	app.Units = r.readUnitCount(app.Name, body)
	app.Constraints = r.readConstraints(body, owner)
	app.Base = r.base(body, keyBase, &app.Kept)
	r.readPlacement(&app, body, owner)
	r.readPolicies(&app, r.annotations(body, owner, &app.Kept), owner)
	for _, f := range r.Fields(body.Get(keyBindings), owner+keyBindings) {
		lazymap.Set(&app.Bindings, strings.TrimSpace(f.Key), r.Text(f.Value, owner+"the space of a binding"))
	}
	for _, f := range r.Fields(body.Get(keyStorage), owner+keyStorage) {
		storage, err := provider.ParseStorage(r.Text(f.Value, owner+"storage "+f.Key))
		if r.check(f.Value, owner, err) {
			lazymap.Set(&app.Storage, f.Key, storage)
		}
	}
	return app
}

// readUnitCount reads num_units, and checks the bundle's total against the limit.
func (r *reader) readUnitCount(name string, body *document.Node) int {
	value := body.Get(keyUnits)
	if value == nil {
		if misplaced := body.Get(keyOptions).Get(keyUnits); misplaced != nil {
			r.Add(misplaced.At, "application %s: num_units does nothing under options: indent it as far as options itself", name)
			r.invalidCount[name] = true
		}
		return 0
	}
	if value.IsNull() {
		r.notice(value.At, "application %s: num_units has no value, which means no units", name)
		return 0
	}
	units, ok := WholeNumber(value)
	switch {
	case !ok:
		r.Add(value.At, "application %s: num_units must be a whole number of 0 or more, not %s", name, value.Describe())
	case r.units+units > provider.MaxUnits:
		r.Add(value.At, "application %s: num_units %s takes the bundle over the limit of %d units", name, value.Describe(), provider.MaxUnits)
	default:
		r.units += units
		return units
	}
	r.invalidCount[name] = true
	return 0
}

func (r *reader) readPlacement(app *provider.ApplicationRequest, body *document.Node, owner string) {
	to := body.Get(keyTo)
	if r.request.Kubernetes {
		// In a Kubernetes bundle, to is a node selector, which berth passes through.
		if !to.IsNull() {
			lazymap.Set(&app.Kept, keyTo, to.JSON())
		}
		return
	}
	if selector := body.Get(keyPlacement); !selector.IsNull() {
		r.Add(selector.At, "%splacement is only for Kubernetes bundles (did you mean to?)", owner)
	}
	if to.IsNull() {
		return
	}
	entries := to.Items
	if to.Kind != document.List {
		r.notice(to.At, "a to that is not a list is read as one, but Juju would refuse it")
		entries = []*document.Node{to}
	}
	if len(entries) == 0 {
		return
	}
	if r.targets+len(entries) > provider.MaxUnits {
		r.Add(to.At, "%sto takes the bundle over the limit of %d units", owner, provider.MaxUnits)
		return
	}
	r.targets += len(entries)
	app.To = make([]provider.Target, len(entries))
	for i, entry := range entries {
		app.To[i] = r.target(entry, owner)
	}
}

// target reads an entry of to. An invalid one is treated as a new host, so that the others keep their positions.
func (r *reader) target(entry *document.Node, owner string) provider.Target {
	written := entry.Text
	if len(entry.Fields) == 1 && entry.Fields[0].Value.Text != "" {
		// With a space after its colon, lxd: 0 is a mapping to YAML.
		written = entry.Fields[0].Key + ":" + entry.Fields[0].Value.Text
		r.notice(entry.At, "a placement with a space after its colon is read without it, but Juju would refuse it")
	} else if written == "" {
		r.Add(entry.At, "%san entry of to must be a placement such as 0 or lxd:0, not %s", owner, entry.Describe())
		return provider.Target{At: entry.At}
	}
	target, err := provider.ParseTarget(written)
	r.check(entry, owner, err)
	if target.Container != "" && strings.EqualFold(strings.TrimSpace(written)[:3], "lxc") {
		r.notice(entry.At, "lxc: is read as lxd:")
	}
	target.At = entry.At
	return target
}

func (r *reader) readRelations(section *document.Node) {
	seen := map[provider.Relation]bool{}
	isEndpoint := func(n *document.Node) bool { return strings.TrimSpace(n.Text) != "" }
	for _, pair := range r.Items(section, keyRelations) {
		if len(pair.Items) != 2 || !isEndpoint(pair.Items[0]) || !isEndpoint(pair.Items[1]) {
			r.Add(pair.At, "a relation must be a list of two endpoints, such as [glance:shared-db, mysql]")
			continue
		}
		relation := provider.Relation{strings.TrimSpace(pair.Items[0].Text), strings.TrimSpace(pair.Items[1].Text)}
		sorted := relation
		slices.Sort(sorted[:])
		if seen[sorted] {
			r.notice(pair.At, "the relation of %s and %s is given twice, which Juju would refuse", sorted[0], sorted[1])
			continue
		}
		seen[sorted] = true
		r.request.Relations = append(r.request.Relations, relation)
	}
}
