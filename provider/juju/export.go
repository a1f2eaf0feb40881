package juju

import (
	"bytes"
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/layout"
)

// The files of an export.
const (
	ScriptFile    = "deploy.sh"
	BundleFile    = "bundle.yaml"    // the whole model
	AdditionsFile = "additions.yaml" // the applications that a running model lacks
	DisksFile     = "disks.yaml"     // the new applications that need MAAS's disks, without units
	OptionsFile   = "options.yaml"   // the options to change on running applications
)

// Files names all that an export may hold.
var Files = []string{BundleFile, AdditionsFile, DisksFile, OptionsFile, ScriptFile}

// Export is what Juju needs to carry out a plan.
type Export struct {
	Files map[string][]byte
	// KnownAs holds the instance id that Juju will report for each host that it does not have yet.
	KnownAs map[string]string
	Notices []string
	// Idle is set if Juju has it all already, so that the script only checks.
	Idle bool
}

// Render writes a model's export. machines are those of its hosts. The error is document.Mistakes.
func Render(model *provider.Model, machines []inventory.Machine) (*Export, error) {
	e := newExporter(model, machines)
	s := &script{exporter: e, routes: e.routes(), files: map[string][]byte{BundleFile: e.bundleOf(e.whole())}}
	s.write(model)
	export := &Export{Files: s.files, KnownAs: map[string]string{}, Idle: s.steps == 0}
	for id, r := range s.routes {
		if r.placement != "" {
			export.KnownAs[id] = r.id
		}
	}
	e.noteUnsent(model)
	if export.Notices = e.notices; len(e.mistakes) > 0 {
		return nil, e.mistakes.Err()
	}
	return export, nil
}

func (e *exporter) isNew(application string) bool { return e.running[application] == nil }

// additions gives the part of the model that a bundle must deploy, its file, and the relations that it leaves to add.
// An application that Juju runs is never in it: Juju would refresh its charm and reset its constraints.
func (e *exporter) additions() (part *provider.Model, file string, rest []provider.Relation) {
	if len(e.running) == 0 {
		return e.whole(), BundleFile, nil
	}
	// A bundle cannot name a container that is made outside it.
	outside := map[string]bool{}
	for _, c := range e.Containers {
		outside[c.ID] = c.State == provider.Confirmed
	}
	for _, u := range e.Units {
		if u.Container != "" && !e.isNew(u.Application()) {
			outside[u.Container] = true
		}
	}
	part = e.part(e.isNew, func(u *provider.Unit) bool { return !outside[u.Container] })
	for _, r := range layout.MissingRelations(e.Deployment.Relations, e.Relations) {
		if a, b := applicationsOf(r); e.apps[a] != nil && e.apps[b] != nil && e.isNew(a) && e.isNew(b) {
			part.Relations = append(part.Relations, r)
		} else {
			rest = append(rest, r)
		}
	}
	return part, AdditionsFile, rest
}

// optionChanges gives the options that the model has changed since Juju was last seen, by application.
func (e *exporter) optionChanges() (changes map[string]provider.Kept, file []byte) {
	changes = map[string]provider.Kept{}
	for name, was := range e.running {
		if app := e.apps[name]; app != nil {
			if changed := changedOptions(was, app); len(changed) > 0 {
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
	if was == nil || sameConstraints(was.Constraints, planned.Constraints) {
		return v, false
	}
	if was.Constraints.IsZero() {
		e.notice("the script does not set the constraints of %s, since berth does not know those that Juju has: use juju set-constraints", planned.Name)
		return v, false
	}
	return e.apps[planned.Name].Constraints, true
}

// noteUnsent names what the script leaves to the operator.
func (e *exporter) noteUnsent(model *provider.Model) {
	for _, app := range model.Applications {
		was := e.running[app.Name]
		if was == nil {
			continue
		}
		keys := slices.DeleteFunc(layout.SortedKeys(app.Kept), func(key string) bool {
			return key == keyOptions || key == "annotations" || sameSetting(key, app.Kept[key], was.Kept[key])
		})
		if len(keys) > 0 {
			e.notice("the script does not change the %s of %s, which Juju already runs", strings.Join(keys, ", "), app.Name)
		}
	}
	var unconfirmed, profiled, made []string
	for i := range e.Hosts {
		if e.Hosts[i].State == provider.HandedOver {
			unconfirmed = append(unconfirmed, e.Hosts[i].Machine)
		}
	}
	for _, c := range e.Containers {
		if c.State == provider.Ready {
			made = append(made, c.ID)
		}
		if c.State != provider.Confirmed && len(c.Profiles) > 0 {
			profiled = append(profiled, c.ID)
		}
	}
	e.noticeOf(unconfirmed, "%s: handed over before, and not confirmed. If Juju has them, import first, and the script will hold only the difference")
	e.noticeOf(made, "Juju makes its own containers, and will not use %s, which berth made")
	e.noticeOf(profiled, "Juju will not know the lxd-profiles of %s: a bundle cannot name a profile")
}
