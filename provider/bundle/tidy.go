package bundle

import (
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
)

// tidy returns a document with each key spelt in one way, so that overlays can
// be merged by key. Juju skips a key that it does not know; here a slip that
// would change the placement is a mistake.
func (r *reader) tidy(root *document.Node) *document.Node {
	root = document.Without(root, func(f document.Field) bool { return isAnchorHome(root, f) })
	if base := root.Get(keyBase); base != nil {
		r.notice(base.At, "a top-level base does nothing, here or in Juju: write default-base")
	}
	if limits := root.Get(keyConstraints); limits != nil {
		r.notice(limits.At, "top-level constraints do nothing, here or in Juju: give them with --constraints")
	}
	r.refusePolicies(root.Get(keyAnnotations), "the bundle's annotations")
	root = r.respell(root, topLevel, "")
	return document.Edit(root, func(f *document.Field) {
		switch f.Key {
		case keyApplications:
			f.Value = document.Edit(f.Value, r.tidyApplication)
		case keyMachines:
			f.Value = document.Edit(f.Value, r.tidyMachine)
		}
	})
}

// isAnchorHome reports whether a top-level key is there only to define anchors.
func isAnchorHome(root *document.Node, f document.Field) bool {
	if _, known := topLevel.spelt(f.Key); known {
		return false
	}
	meant, slip := topLevel.meant(f.Key)
	missed := slip && root.Get(meant) == nil && !strings.HasPrefix(f.Key, "x-")
	return f.Key == "variables" || f.Value.Anchored && !missed
}

func (r *reader) tidyApplication(app *document.Field) {
	app.Key = strings.TrimSpace(app.Key)
	owner := "application " + app.Key + ": "
	app.Value = document.Edit(r.respell(r.oneCount(app.Value, owner), applicationLevel, owner), func(f *document.Field) {
		switch f.Key {
		case keyAnnotations:
			f.Value = r.tidyAnnotations(f.Value, owner)
		case keyOptions:
			r.refusePolicies(f.Value, "the options of "+app.Key)
		}
	})
}

// oneCount leaves one of num_units and its alias scale, where both are given.
func (r *reader) oneCount(app *document.Node, owner string) *document.Node {
	units, scale := app.Get(keyUnits), app.Get(keyScale)
	if units == nil || scale == nil {
		return app
	}
	spare := keyScale
	if units.IsNull() || units.Text == "0" {
		spare = keyUnits
	} else if !scale.IsNull() && scale.Text != "0" {
		r.Add(scale.At, "%sgive num_units or scale, not both", owner)
	}
	return document.Without(app, func(f document.Field) bool { return f.Key == spare })
}

func (r *reader) tidyMachine(machine *document.Field) {
	machine.Key = strings.TrimSpace(machine.Key)
	owner := "machine " + machine.Key + ": "
	machine.Value = document.Edit(r.respell(machine.Value, machineLevel, owner), func(f *document.Field) {
		if f.Key == keyAnnotations {
			f.Value = r.tidyAnnotations(f.Value, owner)
		}
	})
}

func (r *reader) tidyAnnotations(annotations *document.Node, owner string) *document.Node {
	return r.respell(annotations, annotationLevel, owner)
}

// synonyms are Juju's second names for keys.
var synonyms = map[string]string{keyServices: keyApplications, keyScale: keyUnits}

// respell gives a mapping's keys their usual spelling. owner starts each message.
func (r *reader) respell(n *document.Node, v vocabulary, owner string) *document.Node {
	seen := map[string]document.Field{}
	return document.Filter(n, func(f *document.Field) bool {
		written := *f
		key, known := v.spelt(f.Key)
		if !known {
			if key = r.judgeUnknown(*f, v, owner); key == "" {
				return true
			}
		} else if key != f.Key {
			r.notice(f.At, "%s is read as %s, but Juju would skip it", f.Key, key)
		}
		if f.Key = key; synonyms[key] != "" {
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

// judgeUnknown reports an unknown key that must not pass. If it is a slip, the
// result is the key that was meant, so that reading can go on as if it were that.
func (r *reader) judgeUnknown(f document.Field, v vocabulary, owner string) string {
	inAnnotations, atTop := slices.Contains(v.ours, keySpread), owner == ""
	if meant, slip := v.meant(f.Key); slip && (inAnnotations || !strings.HasPrefix(f.Key, "x-")) {
		r.Add(f.At, "%sunknown key %s (did you mean %s?)", owner, f.Key, meant)
		return meant
	}
	policy, isPolicy := annotationLevel.meant(f.Key)
	switch {
	case isPolicy:
		r.Add(f.At, "%s%s does nothing here: put %s under an application's annotations", owner, f.Key, policy)
	case inAnnotations && slices.Contains([]string{fold(keyUnits), keyConstraints, keyTo}, fold(f.Key)):
		r.Add(f.At, "%s%s does nothing under annotations: indent it as far as annotations itself", owner, f.Key)
	case !inAnnotations && !atTop && slices.Contains(constraintKeys, fold(f.Key)):
		r.Add(f.At, "%s%s does nothing as a key of its own: write it in constraints, as in \"mem=8G zones=az1\"", owner, f.Key)
	}
	return ""
}

// refusePolicies reports berth's annotations in a mapping whose keys are otherwise free.
func (r *reader) refusePolicies(n *document.Node, where string) {
	if n == nil {
		return
	}
	for _, f := range n.Fields {
		// A charm may well have an option that is called lxd-profile, or spread.
		folded := fold(f.Key)
		if folded == fold(keyProfiles) || isSlip(folded, fold(keySpread)) || isSlip(folded, fold(keyMultiple)) {
			r.Add(f.At, "%s does nothing in %s: put it under an application's annotations", f.Key, where)
		}
	}
}
