package deployer

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/provider/format/bundle"
)

// translator converts one juju-deployer target into a bundle.
type translator struct {
	*reader
	series   string
	machines []document.Field
	declared map[string]bool
	// units holds the unit count of each service whose num_units is valid.
	units map[string]int
	// guessed are the services that default to one unit, though they might be subordinates.
	guessed []string
	// recognised are the services assumed to be subordinates from their charm's name.
	recognised []string
	overrides  map[string]document.Field
	overridden map[string]bool
}

func (r *reader) translate(target, overrides *document.Node) *document.Node {
	t := &translator{reader: r, declared: map[string]bool{}, units: map[string]int{}, overridden: map[string]bool{}}
	if series := target.Get("series"); series != nil {
		t.series = series.Text
	}
	if machines := target.Get("machines"); machines != nil {
		for _, f := range machines.Fields {
			t.declared[f.Key] = true
		}
	}
	wanted := r.Fields(overrides, "overrides")
	t.overrides = make(map[string]document.Field, len(wanted))
	for _, f := range wanted {
		t.overrides[f.Key] = f
	}
	services := document.Edit(target.Get("applications"), t.translateService)
	services = document.Edit(services, t.translatePlacement)
	target = document.With(target, "applications", services)
	if t.machines != nil {
		target = document.With(target, "machines", document.Merge(target.Get("machines"), &document.Node{Kind: document.Map, Fields: t.machines}, nil))
	}

	file := document.Position{File: target.At.File}
	if t.recognised != nil {
		r.notice(file, "these have the names of subordinate charms, and so no units: %s", listNames(t.recognised))
	}
	if t.guessed != nil {
		r.notice(file, "these have no num_units, and so one unit on a new host; write num_units: 0 for any that is a subordinate: %s", listNames(t.guessed))
	}
	var unmatched []string
	for _, f := range wanted {
		if !t.overridden[f.Key] {
			unmatched = append(unmatched, f.Key)
		}
	}
	if unmatched != nil {
		r.notice(overrides.At, "overrides only set charms' options, and no service is known to have these, so an export will lack them: %s", listNames(unmatched))
	}
	return target
}

// translateService makes juju-deployer's defaults explicit, and replaces its older keys.
func (t *translator) translateService(f *document.Field) {
	if f.Value.IsNull() {
		f.Value = &document.Node{Kind: document.Map, At: f.At}
	}
	if f.Value.Kind != document.Map {
		return
	}
	body := f.Value
	if body.Get("charm").IsNull() {
		body = document.With(body, "charm", cmp.Or(body.Get("charm_url"), document.NewString(f.Key, f.At)))
	}
	if body.Get("to").IsNull() {
		body = document.With(body, "to", body.Get("force-machine"))
	}
	body = document.Without(body, func(f document.Field) bool { return f.Key == "force-machine" || f.Key == "charm_url" })
	if mapping := body.Get("constraints"); mapping != nil && mapping.Kind == document.Map {
		body = document.With(body, "constraints", t.constraintsText(mapping))
	}
	charm := t.charmOf(body)
	body = t.setUnitCount(f.Key, body, charm)
	f.Value = t.applyOverrides(body, charm)
}

func (t *translator) constraintsText(mapping *document.Node) *document.Node {
	var terms []string
	for _, f := range mapping.Fields {
		var values []string
		for _, value := range document.OneOrMore(f.Value) {
			values = append(values, strings.ReplaceAll(t.Text(value, "constraint "+f.Key), " ", `\ `))
		}
		terms = append(terms, f.Key+"="+strings.Join(values, ","))
	}
	return document.NewString(strings.Join(terms, " "), mapping.At)
}

// setUnitCount defaults num_units to 1, and forces it to 0 for a subordinate.
func (t *translator) setUnitCount(name string, body *document.Node, c charm) *document.Node {
	written := body.Get("num_units")
	placed := len(document.OneOrMore(body.Get("to"))) > 0
	units := 1
	switch {
	case c.subordinate:
		units = 0
	case !c.found && !placed && isSubordinateName(c.name):
		units = 0
		t.recognised = append(t.recognised, name)
	case !written.IsNull():
		if n, ok := bundle.WholeNumber(written); ok {
			t.units[name] = n
		}
		return body
	case body.Get("options").Get("num_units") != nil:
		return body // for the bundle's reader to refuse
	case !c.found && !placed && body.Get("constraints").IsNull():
		t.guessed = append(t.guessed, name)
	}
	t.units[name] = units
	return document.With(body, "num_units", document.NewString(strconv.Itoa(units), body.At))
}

// applyOverrides applies the target's overrides to the options that a service is known to have.
func (t *translator) applyOverrides(body *document.Node, c charm) *document.Node {
	options := body.Get("options")
	if len(t.overrides) == 0 || !options.IsNull() && options.Kind != document.Map {
		return body
	}
	set := &document.Node{Kind: document.Map, At: body.At}
	has := map[string]bool{}
	for _, known := range []*document.Node{options, c.options} {
		for _, f := range t.Fields(known, "options") {
			if override, wanted := t.overrides[f.Key]; wanted && !has[f.Key] {
				set.Fields = append(set.Fields, override)
				has[f.Key] = true
				t.overridden[f.Key] = true
			}
		}
	}
	if len(set.Fields) == 0 {
		return body
	}
	return document.With(body, "options", document.Merge(options, set, nil))
}
