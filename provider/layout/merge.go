package layout

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/layout/jujumodel"
)

// mapSpaces renames the request's spaces to the fleet's.
func (e *expansion) mapSpaces() {
	if len(e.request.MapSpaces) == 0 {
		return
	}
	unused := maps.Clone(e.request.MapSpaces)
	rename := func(space string) string {
		delete(unused, space)
		return cmp.Or(e.request.MapSpaces[space], space)
	}
	renameAll := func(v constraints.Value) constraints.Value {
		words := slices.Clone(v.Words(constraints.Spaces))
		if len(words) == 0 {
			return v
		}
		for i, word := range words {
			name := strings.TrimPrefix(word, "^")
			words[i] = word[:len(word)-len(name)] + rename(name)
		}
		return v.With(constraints.Term{Key: constraints.Spaces, Words: words})
	}
	for i := range e.request.Hosts {
		e.request.Hosts[i].Constraints = renameAll(e.request.Hosts[i].Constraints)
	}
	for i := range e.request.Applications {
		r := &e.request.Applications[i]
		r.Constraints = renameAll(r.Constraints)
		r.Bindings = maps.Clone(r.Bindings)
		for endpoint, space := range r.Bindings {
			r.Bindings[endpoint] = rename(space)
		}
	}
	for _, space := range SortedKeys(unused) {
		e.notice("space %s is mapped, but nothing asks for it", space)
	}
}

// mergeApplications records the request's applications and relations. What a
// request without Prune leaves out of an application stays as the model has it.
func (e *expansion) mergeApplications() {
	known := make(map[string]bool, len(e.Model.Applications))
	for i := range e.Model.Applications {
		old := &e.Model.Applications[i]
		known[old.Name] = true
		if r := e.apps[old.Name].request; r != nil {
			e.mergeApplication(old, r)
		} else if len(e.request.Applications) > 0 {
			e.addDifference(old.Name, "is only in the model")
		}
	}
	for _, r := range e.request.Applications {
		if !known[r.Name] {
			r.Base = cmp.Or(r.Base, e.request.Base)
			e.dropRemovedPolicies(&r.Application)
			e.Model.Applications = append(e.Model.Applications, r.Application)
		}
	}
	sortInPlace(e.Model.Applications, compareApplications)
	for i := range e.Model.Applications {
		e.apps[e.Model.Applications[i].Name].merged = &e.Model.Applications[i]
	}
	e.Model.Kept = mergeKept(e.Model.Kept, e.request.Kept)
	e.Model.Relations = append(e.Model.Relations, MissingRelations(e.Model.Relations, e.request.Relations)...)
}

// checkBindings refuses a request that moves one of some endpoints to another space.
func (e *expansion) checkBindings(old *provider.Application, r *provider.ApplicationRequest, endpoints []string) {
	for _, endpoint := range endpoints {
		was, now := boundSpace(old.Bindings, endpoint), boundSpace(r.Bindings, endpoint)
		if !strings.EqualFold(was, now) {
			what := fmt.Sprintf("endpoint %q", endpoint)
			if endpoint == "" {
				what = "the default endpoint"
			}
			e.mistakes.Add(r.At, "application %s: %s is bound to space %s in the model and cannot move to %s, "+
				"since its machines were chosen for the spaces that it has", r.Name, what, was, now)
		}
	}
}

func (e *expansion) mergeApplication(old *provider.Application, r *provider.ApplicationRequest) {
	if e.request.Prune {
		e.clearApplication(old, r)
	} else {
		e.checkBindings(old, r, SortedKeys(r.Bindings))
	}
	e.mergePolicies(old, r)
	if !r.Constraints.IsZero() {
		if !r.Constraints.Equal(old.Constraints) && len(e.apps[r.Name].present) > 0 {
			e.notice("application %s has new constraints: its units stay where they are, and a host of theirs must meet them only to gain another unit", r.Name)
		}
		old.Constraints = r.Constraints
	}
	if len(r.Profiles) > 0 {
		old.Profiles = r.Profiles
	}
	old.Base = cmp.Or(r.Base, old.Base)
	old.Storage = Overlay(old.Storage, r.Storage)
	old.Kept = mergeKept(old.Kept, r.Kept)
}

// boundSpace is the space that an endpoint is in.
func boundSpace(bindings map[string]string, endpoint string) string {
	return cmp.Or(bindings[endpoint], bindings[""], jujumodel.DefaultSpace)
}

// Overlay gives the entries of both maps, and the newer one's where they differ. It changes neither.
func Overlay[M ~map[K]V, K comparable, V any](old, newer M) M {
	if len(newer) == 0 {
		return old
	}
	merged := make(M, len(old)+len(newer))
	maps.Copy(merged, old)
	maps.Copy(merged, newer)
	return merged
}

// mergeKept merges maps such as options by key, as a second deploy with Juju would.
func mergeKept(old, newer provider.Kept) provider.Kept {
	merged := Overlay(old, newer)
	for key, value := range newer {
		var was, now map[string]jsontext.Value
		if json.Unmarshal(old[key], &was) != nil || was == nil || json.Unmarshal(value, &now) != nil {
			continue
		}
		if both, err := json.Marshal(Overlay(was, now), json.Deterministic(true)); err == nil {
			merged[key] = both
		}
	}
	return merged
}

// MissingRelations lists the wanted relations that are not among the existing ones. An omitted endpoint matches
// any, since only the charm could tell which is meant.
func MissingRelations(existing, wanted []provider.Relation) []provider.Relation {
	type pair = [2]string
	split := func(r provider.Relation) (apps, endpoints pair) {
		slices.Sort(r[:])
		apps[0], endpoints[0], _ = strings.Cut(r[0], ":")
		apps[1], endpoints[1], _ = strings.Cut(r[1], ":")
		if apps[0] > apps[1] {
			return pair{apps[1], apps[0]}, pair{endpoints[1], endpoints[0]}
		}
		return apps, endpoints
	}
	// Each existing relation is also indexed with a wildcard for either endpoint, to match wanted relations that omit
	// it.
	const wildcard = ":"
	known := make(map[[2]pair]bool, len(existing))
	for _, r := range existing {
		apps, p := split(r)
		for _, endpoints := range []pair{p, {p[0], wildcard}, {wildcard, p[1]}, {wildcard, wildcard}} {
			known[[2]pair{apps, endpoints}] = true
		}
	}
	var missing []provider.Relation
	for _, r := range wanted {
		apps, p := split(r)
		p = pair{cmp.Or(p[0], wildcard), cmp.Or(p[1], wildcard)}
		if !slices.ContainsFunc([]pair{p, {p[0], ""}, {"", p[1]}, {}}, func(endpoints pair) bool { return known[[2]pair{apps, endpoints}] }) {
			missing = append(missing, r)
		}
	}
	return missing
}

// noteDanglingRelations points out relations to unknown applications. They are often the only sign that a file is
// an overlay.
func (e *expansion) noteDanglingRelations() {
	remote := jujumodel.Decode[provider.Kept](e.Model.Kept[jujumodel.KeySaas])
	unknown := map[string]bool{}
	for _, relation := range MissingRelations(e.oldRelations, e.request.Relations) {
		for _, endpoint := range relation {
			if name, _, _ := strings.Cut(endpoint, ":"); e.apps[name] == nil && remote[name] == nil {
				unknown[name] = true
			}
		}
	}
	if names := SortedKeys(unknown); len(names) > 0 {
		e.notice("relations name applications that are neither in the bundle nor in the model (%.200s)%s", strings.Join(names, ", "), e.overlayHint(true))
	}
}

func (e *expansion) addDifference(application, format string, args ...any) {
	e.Differences = append(e.Differences, provider.Difference{Application: application, Detail: fmt.Sprintf(format, args...)})
}

// assignProfiles gives each instance the profiles of the applications in it.
func (e *expansion) assignProfiles() {
	for i := range e.Model.Applications {
		app := &e.Model.Applications[i]
		if len(app.Profiles) == 0 {
			continue
		}
		for _, u := range e.apps[app.Name].placed {
			switch unit := &e.Model.Units[u]; {
			case unit.Container != "":
				e.Model.Containers[e.containers[unit.Container]].AddProfiles(app.Profiles)
			case unit.Host != "":
				e.Model.Hosts[e.hosts.Position(unit.Host)].AddProfiles(app.Profiles)
			}
		}
	}
	for i := range e.Model.Containers {
		e.Model.Containers[i].AddProfiles(e.Model.Settings.Profiles)
	}
	for i := range e.Model.Hosts {
		if h := &e.Model.Hosts[i]; h.Guest != nil {
			h.AddProfiles(e.Model.Settings.Profiles)
		}
	}
}
