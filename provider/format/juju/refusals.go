package juju

import (
	"encoding/json/jsontext"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/document/lazy"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/charms"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/layout/jujumodel"
)

// refuse records something that Juju is certain to reject. It stops a hand-over.
// A bundle that is only printed gets a notice instead, since its reader can edit it.
func (e *exporter) refuse(format string, args ...any) {
	e.refusals.Add(document.Position{}, format, args...)
}

var applicationPattern = lazy.Regexp(`^[a-z][a-z0-9]*(?:-[a-z0-9]*[a-z][a-z0-9]*)*$`)

func (e *exporter) validateNewApplication(app *provider.Application) {
	if !applicationPattern().MatchString(app.Name) {
		e.addMistake("Juju cannot call an application %s: it takes lower-case letters, digits, and hyphens that no bare number follows", app.Name)
	}
	e.validateCharm(app)
	resources := jujumodel.Decode[provider.Kept](app.Kept[jujumodel.KeyResources])
	for _, name := range layout.SortedKeys(resources) {
		e.validatePath(app, "resource", jujumodel.Decode[string](resources[name]))
	}
	for _, key := range layout.SortedKeys(jujumodel.Decode[provider.Kept](app.Kept[jujumodel.KeyAnnotations])) {
		if strings.Contains(key, ".") {
			e.refuse("application %s: Juju takes no dot in the name of an annotation, as in %s", app.Name, key)
		}
	}
	endpoints := jujumodel.Decode[map[string]jsontext.Value](app.Kept[jujumodel.KeyExposedEndpoints])
	if len(endpoints) > 0 && jujumodel.Decode[bool](app.Kept[jujumodel.KeyExpose]) {
		e.refuse("application %s: Juju takes expose or exposed-endpoints, not both", app.Name)
	}
}

func (e *exporter) validateCharm(app *provider.Application) {
	switch charm := jujumodel.Decode[string](app.Kept[jujumodel.KeyCharm]); {
	case charm == "":
		e.addMistake("application %s names no charm: reserve a bundle that gives it one", app.Name)
	case charms.IsPath(charm):
		e.validatePath(app, "charm", charm)
	case strings.HasPrefix(charm, "cs:"):
		e.refuse("application %s: %s is from the Charm Store, which Juju 3 and later cannot use: reserve a bundle that names the charm as Charmhub does, with a channel", app.Name, charm)
	case strings.HasPrefix(charm, "local:"):
		e.refuse("application %s: Juju cannot find %s: reserve a bundle that gives the charm's path", app.Name, charm)
	case jujumodel.EndsInRevision(charm):
		e.refuse("application %s: Juju takes no revision in the name of the charm %s: reserve a bundle that gives revision and channel", app.Name, charm)
	case jujumodel.Decode[any](app.Kept[jujumodel.KeyRevision]) != nil && jujumodel.Decode[string](app.Kept[jujumodel.KeyChannel]) == "":
		e.refuse("application %s: Juju takes a charm's revision only with a channel: reserve a bundle that gives both", app.Name)
	}
}

// validatePath refuses a relative path. Reading a bundle makes a path absolute if its file is there.
func (e *exporter) validatePath(app *provider.Application, what, path string) {
	if strings.HasPrefix(path, ".") {
		e.refuse("application %s: berth does not know where the %s %s is: put it there beside the bundle, and reserve the bundle again", app.Name, what, path)
	}
}

// validateOptions checks the options to change on a running application. Unlike a bundle, juju config includes no files.
func (e *exporter) validateOptions(application string, options provider.Kept) {
	for _, name := range layout.SortedKeys(options) {
		if jujumodel.IsInclude(jujumodel.Decode[string](options[name])) {
			e.refuse("application %s: the file of the option %s was missing: put it beside the bundle, and reserve the bundle again", application, name)
		}
	}
}
