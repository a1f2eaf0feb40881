package handover

import (
	"cmp"
	"encoding/json/jsontext"
	"maps"
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/layout/jujumodel"
)

// mergeApplications does a three-way merge of each application: ours is berth's, theirs is
// Juju's, and baseline is what berth last knew Juju to have. Juju's changes since the
// baseline are imported. berth's own are kept, for the next export.
func (m *merger) mergeApplications() {
	planned, seen, handed := jujumodel.ByName(m.old.Applications), jujumodel.ByName(m.old.Deployment.Applications), jujumodel.ByName(m.old.Deployment.Handed)
	for _, theirs := range m.running.Applications {
		ours, baseline := theirs, theirs
		if planned[theirs.Name] == nil {
			m.addDifference(theirs.Name, "was not planned")
		} else {
			ours = *planned[theirs.Name]
			baseline = *cmp.Or(seen[theirs.Name], handed[theirs.Name], planned[theirs.Name])
			if seen[theirs.Name] != nil && handed[theirs.Name] != nil {
				m.assumeSent(&baseline, handed[theirs.Name], &theirs)
			}
			m.mergeApplication(&ours, &baseline, &theirs)
		}
		delete(planned, theirs.Name)
		m.Applications = append(m.Applications, ours)
		m.Deployment.Applications = append(m.Deployment.Applications, baseline)
	}
	for _, app := range m.old.Applications {
		switch {
		case planned[app.Name] == nil:
		case seen[app.Name] != nil && !m.filtered:
			m.archiveApplication(&app, seen[app.Name], handed[app.Name])
			m.removed[app.Name] = true
			m.addChange(provider.RemoveApplication, app.Name, "", "")
			m.addDifference(app.Name, "is not in the status")
		default:
			m.Applications = append(m.Applications, app)
			if seen[app.Name] != nil {
				m.Deployment.Applications = append(m.Deployment.Applications, *seen[app.Name])
			}
			if handed[app.Name] != nil {
				m.Deployment.Handed = append(m.Deployment.Handed, *handed[app.Name])
			}
		}
	}
	slices.SortFunc(m.Deployment.Applications, func(a, b provider.Application) int { return layout.CompareIDs(a.Name, b.Name) })
	m.Kept = layout.Overlay(m.running.Kept, m.old.Kept)
	oldSaas := jujumodel.Decode[provider.Kept](m.old.Kept[jujumodel.KeySaas])
	runningSaas := jujumodel.Decode[provider.Kept](m.running.Kept[jujumodel.KeySaas])
	if saas := layout.Overlay(oldSaas, runningSaas); len(saas) > 0 {
		m.Kept = layout.Overlay(m.Kept, provider.Kept{jujumodel.KeySaas: jujumodel.Encode(saas)})
	}
}

// mergeSubordinates goes by the status, and by the last import for the applications that the status does not describe.
func (m *merger) mergeSubordinates(names []string) {
	now, before := layout.SetOf(names), layout.SetOf(m.old.Deployment.Subordinates)
	listed := jujumodel.ByName(m.running.Applications)
	for _, app := range m.Deployment.Applications {
		if described := listed[app.Name] != nil && !m.undescribed[app.Name]; now[app.Name] || before[app.Name] && !described {
			m.Deployment.Subordinates = append(m.Deployment.Subordinates, app.Name)
		}
	}
}

// assumeSent assumes that the last exported script set the options and constraints that the import does not show.
func (m *merger) assumeSent(baseline, handed, theirs *provider.Application) {
	if sent := jujumodel.ChangedOptions(baseline, handed); len(sent) > 0 && theirs.Kept[jujumodel.KeyOptions] == nil {
		m.addNotice("a status shows no options, so those last exported for %s are taken as set: %s", baseline.Name, jujumodel.ListNames(layout.SortedKeys(sent)))
		baseline.Kept = layout.Overlay(baseline.Kept, provider.Kept{jujumodel.KeyOptions: jujumodel.Encode(layout.Overlay(jujumodel.Options(baseline), sent))})
	}
	if theirs.Constraints.IsZero() && !baseline.Constraints.IsZero() {
		baseline.Constraints = handed.Constraints
	}
}

func (m *merger) mergeApplication(ours, baseline, theirs *provider.Application) {
	if !theirs.Constraints.IsZero() {
		if !jujumodel.SameConstraints(theirs.Constraints, baseline.Constraints) && !jujumodel.SameConstraints(theirs.Constraints, ours.Constraints) {
			if !baseline.Constraints.IsZero() {
				m.addDifference(ours.Name, "has the constraints %q, not %q", theirs.Constraints, ours.Constraints)
			}
			ours.Constraints = theirs.Constraints.Inherit(jujumodel.FilterConstraints(ours.Constraints, func(k constraints.Key) bool { return !k.InJuju() }))
		}
		baseline.Constraints = theirs.Constraints
	}
	defaults := map[string]string{"": jujumodel.DefaultSpace}
	if theirs.Bindings != nil && !maps.Equal(theirs.Bindings, layout.Overlay(defaults, jujumodel.EssentialBindings(ours.Bindings))) {
		m.addDifference(ours.Name, "is bound to other spaces than planned")
		ours.Bindings = theirs.Bindings
	}
	ours.Base = cmp.Or(theirs.Base, ours.Base)
	ours.Storage = layout.Overlay(theirs.Storage, ours.Storage)
	mergePolicies(ours, baseline, theirs)

	m.mergeOptions(ours, baseline, theirs)
	m.mergeOffers(ours, baseline, theirs)
	rest := without(theirs.Kept, jujumodel.KeyOptions, jujumodel.KeyOffers)
	// A status calls an application exposed even if only some endpoints are, and Juju refuses a bundle that says both.
	if rest[jujumodel.KeyExposedEndpoints] != nil {
		ours.Kept, baseline.Kept = without(ours.Kept, jujumodel.KeyExpose), without(baseline.Kept, jujumodel.KeyExpose)
	} else if ours.Kept[jujumodel.KeyExposedEndpoints] != nil {
		delete(rest, jujumodel.KeyExpose)
	}
	var changed []string
	ours.Kept, baseline.Kept, changed = mergeKept(ours.Kept, baseline.Kept, rest, jujumodel.SameSetting)
	if len(changed) > 0 {
		m.addDifference(ours.Name, "has another %s", jujumodel.ListNames(changed))
	}
}

// mergePolicies takes from Juju's annotations the policies that berth lacks, unless berth has removed them since the baseline.
func mergePolicies(ours, baseline, theirs *provider.Application) {
	news := *theirs
	news.Spreads = maps.Clone(theirs.Spreads)
	maps.DeleteFunc(news.Spreads, func(kind inventory.DomainKind, spread provider.Spread) bool { return baseline.Spreads[kind] == spread })
	baseline.Spreads = layout.Overlay(baseline.Spreads, theirs.Spreads)
	if slices.Equal(theirs.ApartFrom, baseline.ApartFrom) {
		news.ApartFrom = nil
	} else if len(theirs.ApartFrom) > 0 {
		baseline.ApartFrom = theirs.ApartFrom
	}
	if theirs.ContainersOn == baseline.ContainersOn {
		news.ContainersOn = ""
	}
	baseline.ContainersOn = cmp.Or(theirs.ContainersOn, baseline.ContainersOn)
	if theirs.MaxUnavailable == baseline.MaxUnavailable {
		news.MaxUnavailable = ""
	}
	baseline.MaxUnavailable = cmp.Or(theirs.MaxUnavailable, baseline.MaxUnavailable)
	ours.InheritPolicies(&news)
}

func (m *merger) mergeOptions(ours, baseline, theirs *provider.Application) {
	same := func(_ string, a, b jsontext.Value) bool { return jujumodel.SameJSON(a, b) }
	options, baselineOptions, changed := mergeKept(jujumodel.Options(ours), jujumodel.Options(baseline), jujumodel.Options(theirs), same)
	if len(changed) > 0 {
		m.addDifference(ours.Name, "has other values for the options %s", jujumodel.ListNames(changed))
	}
	if theirs.Kept[jujumodel.KeyOptions] != nil {
		ours.Kept = withEntries(ours.Kept, jujumodel.KeyOptions, options)
		baseline.Kept = withEntries(baseline.Kept, jujumodel.KeyOptions, baselineOptions)
	}
}

// mergeOffers removes none, since a status shows offers only to a model's admin. It never shows their access lists.
func (m *merger) mergeOffers(ours, baseline, theirs *provider.Application) {
	if theirs.Kept[jujumodel.KeyOffers] == nil {
		return
	}
	planned := jujumodel.Offers(ours)
	same := func(_ string, known, reported jsontext.Value) bool { return jujumodel.SameOffer(known, reported) }
	offers, baselineOffers, changed := mergeKept(planned, jujumodel.Offers(baseline), jujumodel.Offers(theirs), same)
	for _, name := range changed {
		m.addDifference(ours.Name, "has another offer %s", name)
		offers[name] = jujumodel.Encode(layout.Overlay(jujumodel.Decode[provider.Kept](planned[name]), jujumodel.Decode[provider.Kept](offers[name])))
		baselineOffers[name] = offers[name]
	}
	ours.Kept = withEntries(ours.Kept, jujumodel.KeyOffers, offers)
	baseline.Kept = withEntries(baseline.Kept, jujumodel.KeyOffers, baselineOffers)
}

// withEntries returns a copy of kept in which a key holds a mapping, unless that is empty.
func withEntries(kept provider.Kept, key string, entries provider.Kept) provider.Kept {
	if len(entries) == 0 {
		return kept
	}
	return layout.Overlay(kept, provider.Kept{key: jujumodel.Encode(entries)})
}

func without(kept provider.Kept, keys ...string) provider.Kept {
	kept = maps.Clone(kept)
	for _, key := range keys {
		delete(kept, key)
	}
	return kept
}

// mergeKept returns ours and baseline updated with the changes in theirs, and the keys of ours
// that were overwritten. A key missing from theirs is left alone, since Juju omits default values.
func mergeKept(ours, baseline, theirs provider.Kept, same func(key string, a, b jsontext.Value) bool) (_, _ provider.Kept, overwritten []string) {
	taken, learned := provider.Kept{}, provider.Kept{}
	for _, key := range layout.SortedKeys(theirs) {
		switch value := theirs[key]; {
		case same(key, ours[key], value):
			learned[key] = ours[key]
		case same(key, baseline[key], value):
		case baseline[key] == nil && ours[key] != nil:
			learned[key] = value
		default:
			taken[key], learned[key] = value, value
			if ours[key] != nil {
				overwritten = append(overwritten, key)
			}
		}
	}
	return layout.Overlay(ours, taken), layout.Overlay(baseline, learned), overwritten
}

func (m *merger) mergeRelations() {
	theirs := m.running.Relations
	var gone []provider.Relation
	for _, r := range layout.MissingRelations(theirs, m.old.Deployment.Relations) {
		if a, b := jujumodel.ApplicationsOf(r); m.filtered || m.undescribed[a] && m.undescribed[b] {
			theirs = append(theirs, r)
		} else {
			gone = append(gone, r)
			m.addChange(provider.RemoveRelation, r[0]+" "+r[1], "", "")
			m.addDifference(a, "no longer has the relation %s %s", r[0], r[1])
		}
	}
	kept := slices.DeleteFunc(layout.MissingRelations(gone, m.old.Relations), func(r provider.Relation) bool {
		a, b := jujumodel.ApplicationsOf(r)
		return m.removed[a] || m.removed[b]
	})
	m.archiveRelations(layout.MissingRelations(kept, m.old.Relations), gone)
	added := layout.MissingRelations(kept, theirs)
	for _, r := range added {
		a, _ := jujumodel.ApplicationsOf(r)
		m.addDifference(a, "has the relation %s %s, which was not planned", r[0], r[1])
	}
	m.Relations = slices.Concat(kept, added)
	m.Deployment.Relations = theirs
}
