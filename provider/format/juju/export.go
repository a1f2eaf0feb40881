package juju

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/layout/jujumodel"
)

// The files of an export.
const (
	ScriptFile    = "deploy.sh"
	BundleFile    = "bundle.yaml"    // the whole model
	AdditionsFile = "additions.yaml" // the applications that Juju lacks, without units
	OptionsFile   = "options.yaml"   // the options to change on running applications
)

// Files names all that an export may hold. Earlier releases wrote disks.yaml, which an export removes.
var Files = []string{BundleFile, AdditionsFile, "disks.yaml", OptionsFile, ScriptFile}

// Export is what Juju needs to carry out a plan.
type Export struct {
	Files map[string][]byte
	// KnownAs holds the instance id that Juju will report for each host that it does not have yet.
	KnownAs map[string]string
	Notices []string
	// UpToDate is set if Juju already has everything, so that the script only checks.
	UpToDate bool
}

// Render writes a model's export. machines are those of its hosts. The error is document.Mistakes.
func Render(model *provider.Model, machines []inventory.Machine) (*Export, error) {
	e := newExporter(model, machines)
	s := &script{exporter: e, routes: e.routes(), files: map[string][]byte{BundleFile: e.bundleOf(e.whole())}}
	s.write(model)
	export := &Export{Files: s.files, KnownAs: map[string]string{}, UpToDate: s.steps == 0}
	for id, r := range s.routes {
		if r.placement != "" {
			export.KnownAs[id] = r.instanceID
		}
	}
	e.noticeManualSteps(model)
	export.Notices = e.notices
	if mistakes := slices.Concat(e.mistakes, e.refusals); len(mistakes) > 0 {
		return nil, mistakes.Err()
	}
	return export, nil
}

func (e *exporter) isNew(application string) bool { return e.running[application] == nil }

// additions returns the part of the model that a bundle must deploy, and the relations to add separately.
// It never includes a running application: Juju would refresh its charm and reset its constraints.
func (e *exporter) additions() (part *provider.Model, rest []provider.Relation) {
	part = e.subset(e.isNew, func(*provider.Unit) bool { return e.Kubernetes })
	for i := range part.Applications {
		app := &part.Applications[i]
		app.Kept = maps.Clone(app.Kept)
		delete(app.Kept, jujumodel.KeyOffers)
	}
	if len(e.running) == 0 {
		part.Kept = e.Kept
		part.Relations = e.Relations
		return part, nil
	}
	for _, r := range layout.MissingRelations(e.Deployment.Relations, e.Relations) {
		if a, b := jujumodel.ApplicationsOf(r); e.apps[a] != nil && e.apps[b] != nil && e.isNew(a) && e.isNew(b) {
			part.Relations = append(part.Relations, r)
		} else {
			rest = append(rest, r)
		}
	}
	return part, rest
}

// optionChanges gives the options that the model has changed since Juju was last seen, by application.
func (e *exporter) optionChanges() (changes map[string]provider.Kept, file []byte) {
	changes = map[string]provider.Kept{}
	for name, was := range e.running {
		if app := e.apps[name]; app != nil {
			if changed := jujumodel.ChangedOptions(was, app); len(changed) > 0 {
				changes[name] = changed
			}
		}
	}
	text := bytes.NewBufferString(Mark)
	e.mistakes.AddError(document.Position{}, document.WriteYAML(text, changes))
	return changes, text.Bytes()
}

// newConstraints gives a running application's constraints, if they have changed.
// Juju sets them as a whole, so they are sent only if berth knows the ones that they replace.
func (e *exporter) newConstraints(planned *provider.Application) (v constraints.Value, changed bool) {
	was := e.running[planned.Name]
	if was == nil || jujumodel.SameConstraints(was.Constraints, planned.Constraints) {
		return v, false
	}
	if was.Constraints.IsZero() {
		e.notice("the script does not set the constraints of %s, since berth does not know those that Juju has: use juju set-constraints", planned.Name)
		return v, false
	}
	return e.apps[planned.Name].Constraints, true
}

// noticeManualSteps records a notice for each thing that the script leaves to the operator.
func (e *exporter) noticeManualSteps(model *provider.Model) {
	for _, app := range model.Applications {
		was := e.running[app.Name]
		if was == nil {
			continue
		}
		keys := slices.DeleteFunc(layout.SortedKeys(app.Kept), func(key string) bool {
			return key == jujumodel.KeyOptions || key == jujumodel.KeyAnnotations || jujumodel.SameSetting(key, app.Kept[key], was.Kept[key])
		})
		if len(keys) > 0 {
			e.notice("the script does not change the %s of %s, which Juju already runs", strings.Join(keys, ", "), app.Name)
		}
	}
	var unconfirmed, createdByBerth []string
	for i := range e.Hosts {
		if e.Hosts[i].State == provider.HandedOver {
			unconfirmed = append(unconfirmed, e.Hosts[i].Machine)
		}
	}
	for _, c := range e.Containers {
		if c.State == provider.Ready {
			createdByBerth = append(createdByBerth, c.ID)
		}
	}
	e.noticeAbout(unconfirmed, "%s: handed over before, and not confirmed. If Juju has them, import first, and the script will hold only the difference")
	e.noticeAbout(createdByBerth, "Juju makes its own containers, and will not use %s, which berth made")
}
