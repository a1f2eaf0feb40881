package jujumodel

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/berth-project/berth/document/lazy"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/charms"
	"github.com/berth-project/berth/provider/constraints"
)

// The keys of provider.Kept that import and export interpret.
const (
	KeyCharm    = "charm"
	KeyChannel  = "channel"
	KeyRevision = "revision"
	KeyOptions  = "options"
	KeyExpose   = "expose"
	KeyTrust    = "trust"
	KeySaas     = "saas"
	KeyOffers   = "offers"

	KeyResources        = "resources"
	KeyAnnotations      = "annotations"
	KeyExposedEndpoints = "exposed-endpoints"
)

// DefaultSpace is Juju's space for every subnet that was not given one.
const DefaultSpace = "alpha"

// SameSetting reports whether Juju's value for a key means what the bundle's does.
// Juju normalizes charms and channels: it reports "stable" as "latest/stable".
func SameSetting(key string, planned, reported jsontext.Value) bool {
	a, b := Decode[string](planned), Decode[string](reported)
	switch {
	case a == "" || b == "":
	case key == KeyCharm:
		return strings.TrimPrefix(a, "ch:") == strings.TrimPrefix(b, "ch:") || charms.IsPath(a) && strings.HasPrefix(b, "local:")
	case key == KeyChannel:
		short := func(channel string) string {
			return strings.TrimSuffix(strings.TrimPrefix(strings.TrimSuffix(channel, "stable"), "latest/"), "/")
		}
		return short(a) == short(b)
	}
	return SameJSON(planned, reported)
}

// SameCharm reports whether two applications may run one charm, at whatever revision and from whatever store.
func SameCharm(a, b *provider.Application) bool {
	first, second := charmName(a), charmName(b)
	return first == "" || second == "" || first == second
}

var revisionSuffix = lazy.Regexp(`-\d+$`)

// EndsInRevision reports whether a charm's name includes a revision, as db-12 does.
func EndsInRevision(charm string) bool { return revisionSuffix().MatchString(charm) }

// charmName is db for cs:~user/focal/db-12. It is empty if there is no charm, or only a path, which may be called anything.
func charmName(app *provider.Application) string {
	charm := Decode[string](app.Kept[KeyCharm])
	if charm == "" || charms.IsPath(charm) {
		return ""
	}
	return revisionSuffix().ReplaceAllString(path.Base(charm[strings.Index(charm, ":")+1:]), "")
}

// Offer is an entry of an application's offers in a bundle.
type Offer struct {
	Endpoints []string          `json:"endpoints"`
	ACL       map[string]string `json:"acl,omitempty"`
}

// Offers returns a copy of an application's offers, by name.
func Offers(app *provider.Application) provider.Kept {
	return Decode[provider.Kept](app.Kept[KeyOffers])
}

// SameOffer reports whether all that Juju reports of an offer is as berth knows it.
func SameOffer(known, reported jsontext.Value) bool {
	a, b := Decode[Offer](known), Decode[Offer](reported)
	slices.Sort(a.Endpoints)
	slices.Sort(b.Endpoints)
	return known != nil && slices.Equal(a.Endpoints, b.Endpoints) && (b.ACL == nil || maps.Equal(a.ACL, b.ACL))
}

// SameJSON reports whether two values are equal, ignoring spacing and the order of keys.
func SameJSON(a, b jsontext.Value) bool {
	a, b = a.Clone(), b.Clone()
	exact := jsontext.CanonicalizeRawInts(false)
	return a.Canonicalize(exact) == nil && b.Canonicalize(exact) == nil && string(a) == string(b)
}

// Options returns a copy of an application's charm options.
func Options(app *provider.Application) provider.Kept {
	return Decode[provider.Kept](app.Kept[KeyOptions])
}

// ChangedOptions returns the options that are new or different in after.
func ChangedOptions(before, after *provider.Application) provider.Kept {
	old, changed := Options(before), Options(after)
	maps.DeleteFunc(changed, func(key string, value jsontext.Value) bool { return SameJSON(old[key], value) })
	return changed
}

// SameConstraints compares constraints, ignoring berth's own keys, which Juju
// is never sent, and arch, which Juju always adds.
func SameConstraints(a, b constraints.Value) bool {
	compared := func(k constraints.Key) bool { return k.InJuju() && k != constraints.Arch }
	return FilterConstraints(a, compared).Equal(FilterConstraints(b, compared))
}

// FilterConstraints returns the constraints whose keys keep accepts.
func FilterConstraints(v constraints.Value, keep func(constraints.Key) bool) constraints.Value {
	for _, term := range v.Terms() {
		if !keep(term.Key) {
			v = v.Without(term.Key)
		}
	}
	return v
}

// EssentialBindings drops the endpoints that are bound to the application's default space.
// It returns nil if there are no bindings at all.
func EssentialBindings(all map[string]string) map[string]string {
	if len(all) == 0 {
		return nil
	}
	fallback := cmp.Or(all[""], DefaultSpace)
	essential := map[string]string{"": fallback}
	for endpoint, space := range all {
		if space != fallback && space != "" {
			essential[endpoint] = space
		}
	}
	return essential
}

// Encode returns v as JSON. v must be a string, number, boolean or map of such values, for which encoding cannot fail.
func Encode(v any) jsontext.Value {
	text, _ := json.Marshal(v, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	return text
}

// Decode parses JSON, and returns the zero value if it is missing or of another type.
func Decode[T any](text jsontext.Value) (v T) {
	_ = json.Unmarshal(text, &v)
	return v
}
