package bundle

import (
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/document/lazy"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/format/internal/lazymap"
)

const spreadWord = "spread"

func spreadKey(kind inventory.DomainKind) string { return string(kind) + "-" + spreadWord }

// keyWords splits a key at its separators, in lower case.
func keyWords(key string) []string {
	return strings.FieldsFunc(strings.ToLower(key), func(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsDigit(c) })
}

// spreadKind gives the kind of domain in a key such as rack-spread or Power_Feed_Spread.
func spreadKind(key string) (inventory.DomainKind, bool) {
	for _, kind := range []inventory.DomainKind{inventory.KindZone, inventory.KindMachine, inventory.KindRack} {
		if fold(key) == fold(spreadKey(kind)) {
			return kind, true
		}
	}
	words := keyWords(key)
	if len(words) < 2 || words[len(words)-1] != spreadWord {
		return "", false
	}
	kind := strings.Join(words[:len(words)-1], "-")
	// Any other slip shows when no machine has that kind. A real one, such as pack, may be one edit from rack.
	isMisspelled := kind == "racks" || isSlip(fold(kind), string(inventory.KindZone)) || isSlip(fold(kind), string(inventory.KindMachine))
	return inventory.DomainKind(kind), !isMisspelled
}

// misspelledSpread gives the kind of domain in a key that is KIND-spread or is near it, such as rack-sprad,
// powerspread or spread-rack.
func misspelledSpread(key string) (inventory.DomainKind, bool) {
	words := keyWords(key)
	if len(words) == 0 {
		return "", false
	}
	// Two edits would take in "thread".
	isSpread := func(word string) bool { return isSlip(word, spreadWord) || word == "spreading" }
	last := words[len(words)-1]
	rest := words[:len(words)-1]
	switch {
	case isSpread(last):
	case isSpread(words[0]):
		rest = slices.DeleteFunc(words[1:], func(word string) bool { return slices.Contains([]string{"over", "across", "by"}, word) })
	case strings.HasSuffix(last, spreadWord):
		rest = append(rest, strings.TrimSuffix(last, spreadWord))
	default:
		return "", false
	}
	kind := strings.Join(rest, "-")
	for _, known := range []inventory.DomainKind{inventory.KindZone, inventory.KindMachine, inventory.KindRack} {
		if isSlip(fold(kind), string(known)) {
			return known, true
		}
	}
	return inventory.DomainKind(kind), kind != ""
}

func (r *reader) readPolicies(app *provider.ApplicationRequest, policies []document.Field, owner string) {
	for _, f := range policies {
		switch f.Key {
		case keyMultiple:
			if multiple, ok := WholeNumber(f.Value); ok && multiple >= 1 && multiple <= provider.MaxUnits {
				app.Multiple = multiple
			} else {
				r.Add(f.Value.At, "%szone-multiple must be a whole number from 1 to %d, not %s", owner, provider.MaxUnits, f.Value.Describe())
			}
		case keyApartFrom:
			app.ApartFrom = r.separations(f.Value, owner)
		case keyContainersOn:
			app.ContainersOn = r.carrier(f.Value, owner)
		case keyAllowance:
			app.MaxUnavailable = r.allowance(f.Value, owner)
		case keyProfiles:
			app.Profiles = r.profiles(f.Value, owner)
		default:
			r.readSpread(&app.Application, f, owner)
		}
	}
}

func (r *reader) readSpread(app *provider.Application, f document.Field, owner string) {
	if f.Value.Kind == document.List || f.Value.Kind == document.Map {
		r.Text(f.Value, owner+f.Key)
		return
	}
	kind, _ := spreadKind(f.Key)
	if _, err := inventory.ParseDomainKind(string(kind)); !r.check(f.Value, owner, err) {
		return
	}
	spread, err := provider.ParseSpreadOver(kind, f.Value.Text)
	switch {
	case !r.check(f.Value, owner, err):
	case kind == inventory.KindZone:
		app.Spread = spread
	default:
		lazymap.Set(&app.Spreads, kind, spread)
	}
}

var spacedColon = lazy.Regexp(`\s*:\s*`)

// separations reads apart-from: a text with commas or spaces, or a list.
func (r *reader) separations(value *document.Node, owner string) []provider.Separation {
	if value.Kind == document.List || value.Kind == document.Map {
		r.notice(value.At, "an apart-from that is not one text is read as meant, but Juju would refuse it")
	}
	var texts []string
	for _, item := range document.OneOrMore(value) {
		if item.Kind != document.Map {
			texts = append(texts, r.Text(item, owner+keyApartFrom))
		}
		// With a space after its colon, rack: ceph-mon is a mapping to YAML.
		for _, f := range item.Fields {
			for _, name := range document.OneOrMore(f.Value) {
				texts = append(texts, f.Key+":"+r.Text(name, owner+keyApartFrom))
			}
			if f.Value.IsNull() {
				texts = append(texts, f.Key)
			}
		}
	}
	text := spacedColon().ReplaceAllString(strings.Join(texts, ","), ":")
	entries := strings.FieldsFunc(text, func(c rune) bool { return c == ',' || c == ';' || unicode.IsSpace(c) })
	switch {
	case len(entries) == 0:
		r.Add(value.At, "%sapart-from names no application: write apart-from: none to have none", owner)
	case len(entries) > provider.MaxSeparations:
		r.Add(value.At, "%sapart-from is over the limit of %d entries", owner, provider.MaxSeparations)
		return nil
	}
	var all []provider.Separation
	for _, entry := range entries {
		if s, err := provider.ParseSeparation(entry); r.check(value, owner, err) {
			all = append(all, s)
		}
	}
	return all
}

// carrier reads containers-on.
func (r *reader) carrier(value *document.Node, owner string) string {
	name := strings.TrimSpace(value.Text)
	if provider.ValidName(name) {
		return name
	}
	hint := ""
	if target, err := provider.ParseTarget(name); err == nil && target.Name != "" {
		hint = " (did you mean " + target.Name + "?)"
	}
	r.Add(value.At, "%scontainers-on must name one application, or be none, not %s%s", owner, value.Describe(), hint)
	return ""
}

// allowance reads max-unavailable.
func (r *reader) allowance(value *document.Node, owner string) provider.Allowance {
	if value.Kind == document.List || value.Kind == document.Map {
		r.Text(value, owner+keyAllowance)
		return ""
	}
	allowance, err := provider.ParseAllowance(value.Text)
	r.check(value, owner, err)
	return allowance
}

// policyAnnotations writes an application's policies. Those that it lacks are empty or missing.
func policyAnnotations(app *provider.Application) map[string]string {
	annotations := map[string]string{
		keySpread: string(app.Spread), keyApartFrom: app.ApartFromText(), keyContainersOn: app.ContainersOn, keyAllowance: string(app.MaxUnavailable),
	}
	for kind, spread := range app.Spreads {
		annotations[spreadKey(kind)] = string(spread)
	}
	if app.Multiple > 0 {
		annotations[keyMultiple] = strconv.Itoa(app.Multiple)
	}
	return annotations
}
