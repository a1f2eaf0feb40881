package juju

import (
	"cmp"
	"encoding/json/jsontext"
	"maps"
	"slices"
	"strings"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/layout"
)

func byName(apps []provider.Application) map[string]*provider.Application {
	named := make(map[string]*provider.Application, len(apps))
	for i := range apps {
		named[apps[i].Name] = &apps[i]
	}
	return named
}

// mergeApplications compares each application with what Juju was thought to have.
// What Juju has changed since is taken; what only berth has changed is still to be sent.
func (m *merger) mergeApplications() {
	planned, seen, handed := byName(m.old.Applications), byName(m.old.Deployment.Applications), byName(m.old.Deployment.Handed)
	for _, theirs := range m.running.Applications {
		ours, believed := theirs, theirs
		if planned[theirs.Name] == nil {
			m.differ(theirs.Name, "was not planned")
		} else {
			ours, believed = *planned[theirs.Name], *cmp.Or(seen[theirs.Name], handed[theirs.Name], planned[theirs.Name])
			if seen[theirs.Name] != nil && handed[theirs.Name] != nil {
				m.assumeSent(&believed, handed[theirs.Name], &theirs)
			}
			m.mergeApplication(&ours, &believed, &theirs)
		}
		delete(planned, theirs.Name)
		m.Applications, m.Deployment.Applications = append(m.Applications, ours), append(m.Deployment.Applications, believed)
	}
	for _, app := range m.old.Applications {
		switch {
		case planned[app.Name] == nil:
		case seen[app.Name] != nil:
			m.removed[app.Name] = true
			m.change(provider.RemoveApplication, app.Name, "", "")
			m.differ(app.Name, "is gone from Juju")
		default:
			m.Applications = append(m.Applications, app)
			if handed[app.Name] != nil {
				m.Deployment.Handed = append(m.Deployment.Handed, *handed[app.Name])
			}
		}
	}
	m.Kept = layout.Overlay(m.running.Kept, m.old.Kept)
	if saas := layout.Overlay(decode[provider.Kept](m.old.Kept[keySaas]), decode[provider.Kept](m.running.Kept[keySaas])); len(saas) > 0 {
		m.Kept = layout.Overlay(m.Kept, provider.Kept{keySaas: encode(saas)})
	}
}

// assumeSent takes it that the last script has set what the import cannot show.
func (m *merger) assumeSent(believed, handed, theirs *provider.Application) {
	if sent := changedOptions(believed, handed); len(sent) > 0 && theirs.Kept[keyOptions] == nil {
		m.notice("a status shows no options, so those last exported for %s are taken as set: %s", believed.Name, list(layout.SortedKeys(sent)))
		believed.Kept = layout.Overlay(believed.Kept, provider.Kept{keyOptions: encode(layout.Overlay(optionsOf(believed), sent))})
	}
	if theirs.Constraints.IsZero() && !believed.Constraints.IsZero() {
		believed.Constraints = handed.Constraints
	}
}

func (m *merger) mergeApplication(ours, believed, theirs *provider.Application) {
	if !theirs.Constraints.IsZero() {
		if !sameConstraints(theirs.Constraints, believed.Constraints) && !sameConstraints(theirs.Constraints, ours.Constraints) {
			if !believed.Constraints.IsZero() {
				m.differ(ours.Name, "has the constraints %q, not %q", theirs.Constraints, ours.Constraints)
			}
			ours.Constraints = theirs.Constraints.Inherit(filter(ours.Constraints, func(k constraints.Key) bool { return !k.InJuju() }))
		}
		believed.Constraints = theirs.Constraints
	}
	usual := map[string]string{"": defaultSpace}
	if theirs.Bindings != nil && !maps.Equal(theirs.Bindings, layout.Overlay(usual, essentialBindings(ours.Bindings))) {
		m.differ(ours.Name, "is bound to other spaces than planned")
		ours.Bindings = theirs.Bindings
	}
	ours.Base, ours.Storage = cmp.Or(theirs.Base, ours.Base), layout.Overlay(theirs.Storage, ours.Storage)
	ours.Spread, ours.Multiple = cmp.Or(ours.Spread, theirs.Spread), cmp.Or(ours.Multiple, theirs.Multiple)

	options, believedOptions, changed := mergeKept(optionsOf(ours), optionsOf(believed), optionsOf(theirs), func(_ string, a, b jsontext.Value) bool { return sameJSON(a, b) })
	if len(changed) > 0 {
		m.differ(ours.Name, "has other values for the options %s", list(changed))
	}
	rest := maps.Clone(theirs.Kept)
	delete(rest, keyOptions)
	if ours.Kept, believed.Kept, changed = mergeKept(ours.Kept, believed.Kept, rest, sameSetting); len(changed) > 0 {
		m.differ(ours.Name, "has another %s", list(changed))
	}
	if theirs.Kept[keyOptions] != nil {
		ours.Kept = layout.Overlay(ours.Kept, provider.Kept{keyOptions: encode(options)})
		believed.Kept = layout.Overlay(believed.Kept, provider.Kept{keyOptions: encode(believedOptions)})
	}
}

// mergeKept returns ours and believed with what is new in theirs, and the keys
// whose value that overwrites. A key that theirs lacks may only be at its default.
func mergeKept(ours, believed, theirs provider.Kept, same func(key string, a, b jsontext.Value) bool) (_, _ provider.Kept, overwritten []string) {
	taken, learnt := provider.Kept{}, provider.Kept{}
	for _, key := range layout.SortedKeys(theirs) {
		switch value := theirs[key]; {
		case same(key, ours[key], value):
			learnt[key] = ours[key]
		case same(key, believed[key], value):
		case believed[key] == nil && ours[key] != nil:
			learnt[key] = value
		default:
			if taken[key], learnt[key] = value, value; ours[key] != nil {
				overwritten = append(overwritten, key)
			}
		}
	}
	return layout.Overlay(ours, taken), layout.Overlay(believed, learnt), overwritten
}

// applicationsOf names the two applications of a relation.
func applicationsOf(r provider.Relation) (a, b string) {
	a, _, _ = strings.Cut(r[0], ":")
	b, _, _ = strings.Cut(r[1], ":")
	return a, b
}

func (m *merger) mergeRelations(undescribed []string) {
	theirs := m.running.Relations
	var gone []provider.Relation
	for _, r := range layout.MissingRelations(theirs, m.old.Deployment.Relations) {
		if a, b := applicationsOf(r); slices.Contains(undescribed, a) && slices.Contains(undescribed, b) {
			theirs = append(theirs, r)
		} else {
			gone = append(gone, r)
			m.change(provider.RemoveRelation, r[0]+" "+r[1], "", "")
			m.differ(a, "no longer has the relation %s %s", r[0], r[1])
		}
	}
	kept := slices.DeleteFunc(layout.MissingRelations(gone, m.old.Relations), func(r provider.Relation) bool {
		a, b := applicationsOf(r)
		return m.removed[a] || m.removed[b]
	})
	added := layout.MissingRelations(kept, theirs)
	for _, r := range added {
		a, _ := applicationsOf(r)
		m.differ(a, "has the relation %s %s, which was not planned", r[0], r[1])
	}
	m.Relations, m.Deployment.Relations = slices.Concat(kept, added), theirs
}
