package bundle

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/format/internal/lazymap"
)

// overlayOnly are the keys of an application that Juju refuses in a bundle's first document.
var overlayOnly = []string{"offers", "exposed-endpoints"}

// Write writes a model as a bundle. Applied to that model it changes nothing, and applied to an
// empty one it creates the same hosts, containers and units. Host ids become the machines' keys.
//
// To write another dialect, first change a Clone of the model: its host ids, constraints or policies.
func Write(w io.Writer, model *provider.Model) error { return WritePart(w, model, model) }

// WritePart is Write for a model that is part of another, whose applications its policies may name.
func WritePart(w io.Writer, model, whole *provider.Model) error {
	p := layoutOf(model)
	inWhole := applicationNames(whole)
	var bundle, overlay, applications, additions object
	if model.Kubernetes {
		bundle.add(keyBundle, kubernetes)
	}
	if p.defaultBase != "" {
		bundle.add(keyDefaultBase, p.defaultBase)
	}
	bundle.addKept(model.Kept)
	for i := range model.Applications {
		app := new(model.Applications[i].WithoutStalePolicies(inWhole))
		body, err := applicationBody(app, p, model.Kubernetes)
		if err != nil {
			return fmt.Errorf("cannot write application %s: %w", app.Name, err)
		}
		inOverlay := body.take(overlayOnly...)
		if hasImageID(app.Constraints) {
			inOverlay = append(inOverlay, body.take(keyConstraints)...)
		}
		applications.add(app.Name, body)
		if len(inOverlay) > 0 {
			additions.add(app.Name, inOverlay)
		}
	}
	// Juju verifies the first document alone, so that needs every machine too. An overlay's machines replace them all.
	var machines, withImages object
	for i := range model.Hosts {
		host := &model.Hosts[i]
		body, err := machineBody(host)
		if err != nil {
			return fmt.Errorf("cannot write host %s: %w", host.ID, err)
		}
		withImages.add(p.keys[host.ID], body)
		if hasImageID(host.Constraints) {
			body = slices.Clone(body)
			body.take(keyConstraints)
		}
		machines.add(p.keys[host.ID], body)
	}
	if len(machines) > 0 {
		bundle.add(keyMachines, machines)
	}
	if slices.ContainsFunc(model.Hosts, func(h provider.Host) bool { return hasImageID(h.Constraints) }) {
		overlay.add(keyMachines, withImages)
	}
	bundle.add(keyApplications, applications)
	if len(model.Relations) > 0 {
		bundle.add(keyRelations, model.Relations)
	}
	if len(additions) > 0 {
		overlay.add(keyApplications, additions)
	}
	if err := document.WriteYAML(w, bundle); err != nil || len(overlay) == 0 {
		return err
	}
	if _, err := io.WriteString(w, "---\n"); err != nil {
		return err
	}
	return document.WriteYAML(w, overlay)
}

// hasImageID reports whether the constraints include image-id, which Juju accepts only in an overlay.
func hasImageID(v constraints.Value) bool { return len(v.Words(constraints.ImageID)) > 0 }

func applicationBody(app *provider.Application, p *modelLayout, onKubernetes bool) (object, error) {
	var rest object
	rest.addKept(app.Kept)
	body := rest.take("charm", "channel", "revision")
	if !p.baseDiffers[app.Name] {
		body.addBase(app.Base, app.Kept)
	}
	units := p.units[app.Name]
	switch {
	case onKubernetes:
		body.add(keyScale, len(units))
	case len(units) > 0:
		body.add(keyUnits, len(units))
		body.add(keyTo, p.entries(app.Name))
	case app.Kept["charm"] == nil:
		body.add(keyUnits, 0) // otherwise the bundle could be mistaken for an overlay
	}
	if !app.Constraints.IsZero() {
		body.add(keyConstraints, app.Constraints)
	}
	if len(app.Bindings) > 0 {
		body.add(keyBindings, app.Bindings)
	}
	if len(app.Storage) > 0 {
		directives := map[string]string{}
		for name, storage := range app.Storage {
			directives[name] = storage.String()
		}
		body.add(keyStorage, directives)
	}
	policies := policyAnnotations(app)
	// Once its last unit is released, an application's profiles would be refused.
	if len(units) > 0 {
		policies[keyProfiles] = strings.Join(app.Profiles, ",")
	}
	rest.take(keyAnnotations)
	err := body.addAnnotations(app.Kept, policies)
	return append(body, rest...), err
}

func machineBody(host *provider.Host) (object, error) {
	var body, rest object
	body.addBase(host.Base, host.Kept)
	if !host.Constraints.IsZero() {
		body.add(keyConstraints, host.Constraints)
	}
	rest.addKept(host.Kept)
	rest.take(keyAnnotations)
	err := body.addAnnotations(host.Kept, map[string]string{keyProfiles: strings.Join(host.Profiles, ",")})
	return append(body, rest...), err
}

// object is a mapping that keeps its order.
type object []member

type member struct {
	key   string
	value any
}

func (o *object) add(key string, value any) { *o = append(*o, member{key, value}) }

// take removes the members with the given keys, and returns them in that order.
func (o *object) take(keys ...string) object {
	var taken object
	for _, key := range keys {
		if i := slices.IndexFunc(*o, func(m member) bool { return m.key == key }); i >= 0 {
			taken = append(taken, (*o)[i])
			*o = slices.Delete(*o, i, i+1)
		}
	}
	return taken
}

func (o *object) addKept(kept provider.Kept) {
	for _, key := range slices.Sorted(maps.Keys(kept)) {
		o.add(key, kept[key])
	}
}

// addBase omits the base if an unrecognized series was kept, since the two could disagree.
func (o *object) addBase(base inventory.Base, kept provider.Kept) {
	if base != "" && kept[keySeries] == nil {
		o.add(keyBase, base)
	}
}

// addAnnotations joins the kept annotations and those of berth's that have a value.
func (o *object) addAnnotations(kept provider.Kept, ours map[string]string) error {
	var all provider.Kept
	if others := kept[keyAnnotations]; others != nil {
		if err := json.Unmarshal(others, &all); err != nil {
			return fmt.Errorf("its annotations are not a mapping: %w", err)
		}
	}
	for key, value := range ours {
		if value != "" {
			// A model from before berth read this annotation may have kept it, in any spelling.
			maps.DeleteFunc(all, func(other string, _ jsontext.Value) bool { return fold(other) == fold(key) })
			lazymap.Set(&all, key, document.NewString(value, document.Position{}).JSON())
		}
	}
	if len(all) > 0 {
		o.add(keyAnnotations, all)
	}
	return nil
}

// MarshalJSONTo implements json.MarshalerTo.
func (o object) MarshalJSONTo(encoder *jsontext.Encoder) error {
	if err := encoder.WriteToken(jsontext.BeginObject); err != nil {
		return err
	}
	for _, m := range o {
		if err := encoder.WriteToken(jsontext.String(m.key)); err != nil {
			return err
		}
		if err := json.MarshalEncode(encoder, m.value); err != nil {
			return err
		}
	}
	return encoder.WriteToken(jsontext.EndObject)
}
