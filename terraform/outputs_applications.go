package terraform

import (
	"encoding/json/jsontext"
	"strconv"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/format/bundle"
	"github.com/berth-project/berth/provider/layout/jujumodel"
	"github.com/berth-project/berth/terraform/internal/value"
)

type applicationView struct {
	*provider.Application
	units int64
}

func (v *modelView) applications() map[string]applicationView {
	units := map[string]int64{}
	for i := range v.Units {
		units[v.Units[i].Application()]++
	}
	applications := make(map[string]applicationView, len(v.Applications))
	for i := range v.Applications {
		app := &v.Applications[i]
		applications[app.Name] = applicationView{app, units[app.Name]}
	}
	return applications
}

var applicationFields = fields[applicationView]{
	textField("name", "The application's name, which is its key.", func(a applicationView) string { return a.Name }),
	numberField("units", "How many units it has. A subordinate has none.", func(a applicationView) any { return a.units }),
	textField("charm", "Its charm, as it was written.", func(a applicationView) string { return jujumodel.Text(a.Kept["charm"]) }),
	textField("channel", "The charm's channel.", func(a applicationView) string { return jujumodel.Text(a.Kept["channel"]) }),
	numberField("revision", "The charm's revision.", func(a applicationView) any {
		if revision, err := strconv.ParseInt(jujumodel.Text(a.Kept["revision"]), 10, 64); err == nil {
			return revision
		}
		return nil
	}),
	textField("base", "Its base.", func(a applicationView) inventory.Base { return a.Base }),
	textField("constraints", "Its constraints.", func(a applicationView) string { return a.Constraints.String() }),
	textField("juju_constraints", "Those of them that Juju knows.", func(a applicationView) string {
		return jujumodel.FilterConstraints(a.Constraints, constraints.Key.InJuju).String()
	}),
	mapField("annotations", "Its annotations, berth's policies among them.", func(a applicationView) value.Map {
		annotations := keptMap(a.Kept["annotations"])
		for key, text := range bundle.Annotations(a.Application) {
			annotations[key] = text
		}
		return annotations
	}),
	mapField("bindings", "Spaces by endpoint. The endpoint `\"\"` is the default.", func(a applicationView) value.Map { return value.TextMap(a.Bindings) }),
	mapField("storage", "Storage directives, by name.", func(a applicationView) value.Map {
		directives := value.Map{}
		for name, storage := range a.Storage {
			directives[name] = storage.String()
		}
		return directives
	}),
	mapField("resources", "The charm's resources, by name.", func(a applicationView) value.Map { return keptMap(a.Kept["resources"]) }),
	boolField("expose", "Whether it is exposed.", func(a applicationView) bool { return jujumodel.Text(a.Kept["expose"]) == "true" }),
	boolField("trust", "Whether it may use the cloud's credentials.", func(a applicationView) bool { return jujumodel.Text(a.Kept["trust"]) == "true" }),
}

func (v *modelView) options() any {
	options := make(value.Map, len(v.Applications))
	for i := range v.Applications {
		options[v.Applications[i].Name] = keptMap(v.Applications[i].Kept["options"])
	}
	return options
}

func (v *modelView) relations() any {
	relations := make(value.List, len(v.Relations))
	for i, relation := range v.Relations {
		relations[i] = value.TextList(relation[:])
	}
	return relations
}

// keptMap gives the entries of a mapping as text. It is empty, and not null, if there are none.
func keptMap(kept jsontext.Value) value.Map {
	texts := value.Map{}
	for key, text := range jujumodel.Texts(kept) {
		texts[key] = text
	}
	return texts
}
