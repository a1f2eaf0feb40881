package bundle

import (
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/provider"
)

// normalize returns a document with canonical keys, so that overlays can be merged by key.
// Juju ignores unknown keys. Here, a typo that would change the placement is a mistake.
func (r *reader) normalize(root *document.Node) *document.Node {
	root = document.Without(root, func(f document.Field) bool { return onlyDefinesAnchors(root, f) })
	if base := root.Get(keyBase); base != nil {
		r.notice(base.At, "a top-level base does nothing, here or in Juju: write default-base")
	}
	if value := root.Get(keyConstraints); value != nil {
		r.notice(value.At, "top-level constraints do nothing, here or in Juju: give them with --constraints")
	}
	r.rejectMisplacedPolicies(root.Get(keyAnnotations), "the bundle's annotations")
	root = r.normalizeKeys(root, topLevel, "")
	return document.Edit(root, func(f *document.Field) {
		switch f.Key {
		case keyApplications:
			f.Value = document.Edit(f.Value, r.normalizeApplication)
		case keyMachines:
			f.Value = document.Edit(f.Value, r.normalizeMachine)
		}
	})
}

// onlyDefinesAnchors reports whether a top-level key is there only to define anchors.
func onlyDefinesAnchors(root *document.Node, f document.Field) bool {
	if _, known := topLevel.canonical(f.Key); known {
		return false
	}
	intended, isMisspelled := topLevel.suggest(f.Key)
	replacesKnownKey := isMisspelled && root.Get(intended) == nil && !strings.HasPrefix(f.Key, "x-")
	return f.Key == "variables" || f.Value.Anchored && !replacesKnownKey
}

func (r *reader) normalizeApplication(app *document.Field) {
	app.Key = strings.TrimSpace(app.Key)
	owner := "application " + app.Key + ": "
	app.Value = document.Edit(r.normalizeKeys(r.resolveScaleAlias(app.Value, owner), applicationLevel, owner), func(f *document.Field) {
		switch f.Key {
		case keyAnnotations:
			f.Value = r.normalizeAnnotations(f.Value, owner)
		case keyOptions:
			r.rejectMisplacedPolicies(f.Value, "the options of "+app.Key)
		}
	})
}

// resolveScaleAlias keeps one of num_units and its alias scale, if both are given.
func (r *reader) resolveScaleAlias(app *document.Node, owner string) *document.Node {
	units, scale := app.Get(keyUnits), app.Get(keyScale)
	if units == nil || scale == nil {
		return app
	}
	redundant := keyScale
	if units.IsNull() || units.Text == "0" {
		redundant = keyUnits
	} else if !scale.IsNull() && scale.Text != "0" {
		r.Add(scale.At, "%sgive num_units or scale, not both", owner)
	}
	return document.Without(app, func(f document.Field) bool { return f.Key == redundant })
}

func (r *reader) normalizeMachine(machine *document.Field) {
	machine.Key = strings.TrimSpace(machine.Key)
	owner := "machine " + machine.Key + ": "
	machine.Value = document.Edit(r.normalizeKeys(machine.Value, machineLevel, owner), func(f *document.Field) {
		if f.Key == keyAnnotations {
			f.Value = r.normalizeAnnotations(f.Value, owner)
		}
	})
}

func (r *reader) normalizeAnnotations(annotations *document.Node, owner string) *document.Node {
	return r.normalizeKeys(annotations, annotationLevel, owner)
}

// synonyms are Juju's second names for keys.
var synonyms = map[string]string{keyServices: keyApplications, keyScale: keyUnits}

// normalizeKeys gives a mapping's keys their canonical spelling. owner is the prefix of each message.
func (r *reader) normalizeKeys(n *document.Node, v keySet, owner string) *document.Node {
	seen := map[string]document.Field{}
	return document.Filter(n, func(f *document.Field) bool {
		written := *f
		key, known := v.canonical(f.Key)
		if !known {
			key = r.checkUnknownKey(*f, v, owner)
			if key == "" {
				return true
			}
		} else if key != f.Key {
			r.notice(f.At, "%s is read as %s, but Juju would skip it", f.Key, key)
		}
		f.Key = key
		if synonyms[key] != "" {
			f.Key = synonyms[key]
		}
		first, twice := seen[f.Key]
		if twice && known {
			r.Add(f.At, "%s%s repeats %s on line %d", owner, written.Key, first.Key, first.At.Line)
		}
		seen[f.Key] = written
		return !twice
	})
}

// checkUnknownKey records a mistake if an unknown key is a typo or is at the wrong level.
// For a typo it returns the intended key, so that reading can continue with that.
func (r *reader) checkUnknownKey(f document.Field, v keySet, owner string) string {
	inAnnotations := v.spreads
	atTop := owner == ""
	if intended, isMisspelled := v.suggest(f.Key); isMisspelled && (inAnnotations || !strings.HasPrefix(f.Key, "x-")) {
		r.Add(f.At, "%sunknown key %s (did you mean %s?)", owner, f.Key, intended)
		return intended
	}
	policy, isPolicy := annotationLevel.suggest(f.Key)
	switch {
	case isPolicy && !strings.HasPrefix(f.Key, "x-"):
		r.Add(f.At, "%s%s does nothing here: put %s under an application's annotations", owner, f.Key, policy)
	case inAnnotations && slices.Contains([]string{fold(keyUnits), keyConstraints, keyTo}, fold(f.Key)):
		r.Add(f.At, "%s%s does nothing under annotations: indent it as far as annotations itself", owner, f.Key)
	case !inAnnotations && !atTop && slices.Contains(constraintKeys, fold(f.Key)):
		r.Add(f.At, "%s%s does nothing as a key of its own: write it in constraints, as in \"mem=8G zones=az1\"", owner, f.Key)
	}
	return ""
}

// rejectMisplacedPolicies reports berth's annotations in a mapping that otherwise allows any key.
func (r *reader) rejectMisplacedPolicies(n *document.Node, where string) {
	if n == nil {
		return
	}
	for _, f := range n.Fields {
		// A charm may well have an option that is called lxd-profile, or spread.
		folded := fold(f.Key)
		_, isSpread := spreadKind(f.Key)
		_, notSpreadValue := provider.ParseSpread(f.Value.Text)
		isExact := slices.Contains([]string{fold(keyProfiles), fold(keyApartFrom), fold(keyContainersOn)}, folded)
		if isExact || isSpread && notSpreadValue == nil || isTypo(folded, fold(keySpread)) || isTypo(folded, fold(keyMultiple)) {
			r.Add(f.At, "%s does nothing in %s: put it under an application's annotations", f.Key, where)
		}
	}
}
