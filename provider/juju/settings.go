package juju

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"maps"
	"strings"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
)

// sameSetting knows the ways in which Juju respells what a bundle said.
func sameSetting(key string, planned, reported jsontext.Value) bool {
	a, b := decode[string](planned), decode[string](reported)
	switch {
	case a == "" || b == "":
	case key == keyCharm:
		return strings.TrimPrefix(a, "ch:") == strings.TrimPrefix(b, "ch:") || isLocalPath(a) && strings.HasPrefix(b, "local:")
	case key == keyChannel:
		short := func(channel string) string {
			return strings.TrimSuffix(strings.TrimPrefix(strings.TrimSuffix(channel, "stable"), "latest/"), "/")
		}
		return short(a) == short(b)
	}
	return sameJSON(planned, reported)
}

func isLocalPath(charm string) bool {
	return strings.HasPrefix(charm, ".") || strings.HasPrefix(charm, "/")
}

func sameJSON(a, b jsontext.Value) bool {
	a, b = a.Clone(), b.Clone()
	exact := jsontext.CanonicalizeRawInts(false)
	return a.Canonicalize(exact) == nil && b.Canonicalize(exact) == nil && string(a) == string(b)
}

func optionsOf(app *provider.Application) provider.Kept {
	return decode[provider.Kept](app.Kept[keyOptions])
}

// changedOptions gives the options of now that was lacks, or has another value for.
func changedOptions(was, now *provider.Application) provider.Kept {
	old, changed := optionsOf(was), optionsOf(now)
	maps.DeleteFunc(changed, func(key string, value jsontext.Value) bool { return sameJSON(old[key], value) })
	return changed
}

// sameConstraints overlooks what Juju is never told, and the arch that it always adds.
func sameConstraints(a, b constraints.Value) bool {
	compared := func(k constraints.Key) bool { return k.InJuju() && k != constraints.Arch }
	return filter(a, compared).Equal(filter(b, compared))
}

func filter(v constraints.Value, keep func(constraints.Key) bool) constraints.Value {
	for _, term := range v.Terms() {
		if !keep(term.Key) {
			v = v.Without(term.Key)
		}
	}
	return v
}

// encode is for strings, numbers and maps of valid JSON, which cannot fail.
func encode(v any) jsontext.Value {
	text, _ := json.Marshal(v, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	return text
}

// decode gives the zero value for what is missing or of another type.
func decode[T any](text jsontext.Value) (v T) {
	_ = json.Unmarshal(text, &v)
	return v
}
