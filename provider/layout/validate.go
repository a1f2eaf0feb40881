package layout

import (
	"slices"
	"strings"
	"unicode"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
)

const nameRule = "use letters, digits, dots, hyphens and underscores"

// checkRequest indexes the request, and reports what is wrong with its parts taken one by one.
func (e *expansion) checkRequest() {
	e.checkSettings()
	e.mistakes.AddError(document.Position{}, e.request.Erase.Validate())
	e.checkBase(document.Position{}, &e.request.Base)
	for i := range e.request.Hosts {
		spec := &e.request.Hosts[i]
		switch {
		case !provider.ValidName(spec.Key) || strings.EqualFold(spec.Key, provider.NewHost):
			e.mistakes.Add(spec.At, "%q cannot name a machine: %s, and not the word new", spec.Key, nameRule)
		case e.specs[spec.Key] != nil:
			e.mistakes.Add(spec.At, "machine %s is declared twice", spec.Key)
		}
		e.specs[spec.Key] = spec
		e.avoidHostID(spec.Key)
		e.checkBase(spec.At, &spec.Base)
		e.checkConstraints(spec.At, &spec.Constraints)
		e.checkProfiles(spec.At, spec.Profiles)
	}
	for i := range e.request.Applications {
		e.checkApplication(&e.request.Applications[i])
	}
	if len(e.request.Applications) == 0 {
		return
	}
	if len(e.Model.Units)+len(e.Model.Hosts) > 0 && e.Model.Kubernetes != e.request.Kubernetes {
		e.mistakes.Add(document.Position{}, "model %s cannot hold both Kubernetes applications and ones on machines", e.Model.Name)
	}
	e.Model.Kubernetes = e.request.Kubernetes
}

func (e *expansion) checkSettings() {
	settings := e.Model.Settings
	nowhere := document.Position{}
	if e.request.Settings.Profiles != nil {
		e.checkProfiles(nowhere, settings.Profiles)
	}
	if !slices.Contains([]provider.Deployer{"", provider.DeployerJuju, provider.DeployerBerth}, settings.Deployer) {
		e.mistakes.Add(nowhere, "deployer %q is not juju or berth", settings.Deployer)
	}
	if len(settings.Manager) > inventory.MaxNameLength || strings.ContainsFunc(settings.Manager, unicode.IsControl) {
		e.mistakes.Add(nowhere, "a manager's mark must be one line of up to %d bytes", inventory.MaxNameLength)
	}
	e.checkDeployOptions(settings)
	e.checkConstraints(nowhere, &e.Model.Settings.Constraints)
	for _, space := range e.request.MapSpaces {
		if space != "" {
			e.checkWord(nowhere, constraints.Spaces, space)
		}
	}
	for _, zone := range settings.Zones {
		if zone == "" || strings.ContainsFunc(zone, unicode.IsControl) {
			e.mistakes.Add(nowhere, "%q cannot name a zone", zone)
		}
	}
}

func (e *expansion) checkApplication(r *provider.ApplicationRequest) {
	app := e.app(r.Name)
	switch {
	case !provider.ValidName(r.Name):
		e.mistakes.Add(r.At, "%q cannot name an application: %s", r.Name, nameRule)
	case app.request != nil:
		e.mistakes.Add(r.At, "application %s is declared twice", r.Name)
	case len(r.Bindings) > provider.MaxBindings:
		e.mistakes.Add(r.At, "application %s has %d bindings, over the limit of %d", r.Name, len(r.Bindings), provider.MaxBindings)
	case r.Units < 0 || r.Multiple < 0:
		e.mistakes.Add(r.At, "application %s: its units and zone-multiple cannot be negative", r.Name)
	// With no unit to add, a lowered num_units need not have its to shortened too.
	case len(r.To) > max(r.Units, e.staying(app)):
		e.mistakes.Add(r.To[r.Units].At, "application %s: to has %d entries, but num_units is %d", r.Name, len(r.To), r.Units)
	}
	app.request = r
	for _, err := range r.NormalizePolicies() {
		e.mistakes.Add(r.At, "application %s: %v", r.Name, err)
	}
	for _, name := range SortedKeys(r.Storage) {
		if err := r.Storage[name].Validate(); err != nil {
			e.mistakes.Add(r.At, "application %s: storage %s %v", r.Name, name, err)
		}
	}
	for _, t := range r.To {
		if t.Zone != "" {
			e.checkWord(t.At, constraints.Zones, t.Zone)
		}
	}
	e.checkBase(r.At, &r.Base)
	e.checkConstraints(r.At, &r.Constraints)
	e.checkProfiles(r.At, r.Profiles)
	if r.Units > 0 || e.staying(app) > 0 {
		return
	}
	if len(r.Profiles) > 0 {
		e.mistakes.Add(r.At, "application %s has no units, so its lxd-profiles would reach no instance: put them on its principal", r.Name)
	}
	if r.Spread != "" || r.Multiple > 1 {
		e.notice("application %s has no units, so its zone policy does nothing: a subordinate follows its principal", r.Name)
	} else if r.HasPolicies() {
		e.notice("application %s has no units, so its policies do nothing: a subordinate follows its principal", r.Name)
	}
}

func (e *expansion) checkBase(at document.Position, base *inventory.Base) {
	if *base == "" {
		return
	}
	var err error
	*base, err = inventory.ParseBase(string(*base))
	if err != nil {
		e.mistakes.Add(at, "%v", err)
	}
}

// checkConstraints reads a value back from its text, as the store will. One that a program put together may not survive that.
func (e *expansion) checkConstraints(at document.Position, v *constraints.Value) {
	text := v.String()
	read, seen := e.parsed[text]
	if !seen {
		var err error
		read, err = constraints.Parse(text)
		e.mistakes.AddError(at, err)
		e.parsed[text] = read
	}
	*v = read
}

// checkWord checks a name that is about to become part of a constraint.
func (e *expansion) checkWord(at document.Position, key constraints.Key, word string) {
	v := constraints.Value{}.With(constraints.Term{Key: key, Words: []string{word}})
	e.checkConstraints(at, &v)
	if !slices.Equal(v.Words(key), []string{word}) {
		e.mistakes.Add(at, "%q cannot name one of the %s", word, key)
	}
}

func (e *expansion) checkProfiles(at document.Position, names []string) {
	for _, name := range names {
		if known := e.Model.ProfileNames(); !slices.Contains(known, name) {
			e.mistakes.Add(at, "there is no LXD profile %q%s; there are %s", name, spelling.Hint(name, known), strings.Join(known, ", "))
		}
	}
}

// withinLimits checks the numbers of applications and units, before anything is allocated for each unit.
func (e *expansion) withinLimits() bool {
	if len(e.apps) > provider.MaxApplications {
		e.mistakes.Add(document.Position{}, "the model would have %d applications, over the limit of %d", len(e.apps), provider.MaxApplications)
		return false
	}
	units := len(e.Model.Units)
	for _, r := range e.request.Applications {
		units += max(0, min(r.Units, provider.MaxUnits+1)-len(e.apps[r.Name].present))
		if units > provider.MaxUnits || r.Multiple > provider.MaxUnits {
			e.mistakes.Add(r.At, "application %s takes the model over the limit of %d units", r.Name, provider.MaxUnits)
			return false
		}
	}
	return true
}
