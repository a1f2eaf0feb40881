package bundle

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/document/lazy"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/format/internal/lazymap"
)

// check records a parser's error at a value's position, and reports whether err was nil.
func (r *reader) check(value *document.Node, owner string, err error) bool {
	var found document.Mistakes
	found.AddError(value.At, err)
	for _, mistake := range found {
		r.Add(value.At, "%s%s", owner, mistake.Message)
	}
	return err == nil
}

func (r *reader) validName(entry document.Field, what string) bool {
	valid := provider.ValidName(entry.Key)
	if !valid {
		r.Add(entry.At, "%s cannot name %s: use up to 253 letters, digits, dots, hyphens and underscores",
			document.NewString(entry.Key, entry.At).Describe(), what)
	}
	return valid
}

// textKeys are always strings to Juju, so that the channel 1.30 is not read as 1.3.
var textKeys = []string{"channel", "charm", "description"}

// passThrough returns the fields of a mapping that berth does not interpret.
func passThrough(body *document.Node, v keySet) provider.Kept {
	var kept provider.Kept
	for _, f := range body.Fields {
		if slices.Contains(textKeys, f.Key) {
			f.Value = asText(f.Value)
		}
		if !slices.Contains(v.interpreted, f.Key) {
			lazymap.Set(&kept, f.Key, f.Value.JSON())
		}
	}
	return kept
}

func asText(n *document.Node) *document.Node {
	if n.Kind == document.Bool || n.Kind == document.Number {
		return document.NewString(n.Text, n.At)
	}
	return n
}

// annotations returns berth's annotations, and puts the others in kept.
func (r *reader) annotations(body *document.Node, owner string, kept *provider.Kept) (ours []document.Field) {
	others := document.Node{Kind: document.Map}
	for _, f := range r.Fields(body.Get(keyAnnotations), owner+keyAnnotations) {
		f.Value = asText(f.Value)
		r.include(&f)
		if _, isSpread := spreadKind(f.Key); isSpread || slices.Contains(annotationLevel.interpreted, f.Key) {
			ours = append(ours, f)
		} else {
			others.Fields = append(others.Fields, f)
		}
	}
	if len(others.Fields) > 0 {
		lazymap.Set(kept, keyAnnotations, others.JSON())
	}
	return ours
}

// profiles reads the names in lxd-profiles: a text with commas or spaces, or a list.
func (r *reader) profiles(value *document.Node, owner string) []string {
	const maxProfiles = 100
	var names []string
	for _, item := range document.OneOrMore(value) {
		for name := range strings.FieldsSeq(strings.ReplaceAll(strings.ToLower(r.Text(item, owner+keyProfiles)), ",", " ")) {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
			if len(names) > maxProfiles {
				r.Add(value.At, "%slxd-profiles is over the limit of %d names", owner, maxProfiles)
				return nil
			}
		}
	}
	return names
}

// guiZone is how the Juju GUI wrote a zone in the bundles that it exported.
var guiZone = lazy.Regexp(`(^|[\s,])availability-zone=`)

func (r *reader) readConstraints(body *document.Node, owner string) constraints.Value {
	node := body.Get(keyConstraints)
	if node.IsNull() {
		return constraints.Value{}
	}
	if node.Kind == document.List || node.Kind == document.Map {
		r.Add(node.At, "%sconstraints must be one text such as \"cores=4 mem=8G\", not %s", owner, node.Describe())
	}
	value, seen := r.constraints[node.Text]
	if !seen {
		var err error
		text := guiZone().ReplaceAllString(node.Text, "${1}zones=")
		if text != node.Text {
			r.notice(node.At, "availability-zone is read as zones, but Juju would refuse it")
		}
		value, err = constraints.Parse(text)
		if r.check(node, owner, err) {
			r.constraints[node.Text] = value
		}
	}
	return value
}

// Numbers such as 010 are rejected, since Juju would read them as octal.
var wholeNumberPattern = lazy.Regexp(`^\+?(0*\d|[1-9]\d*)(\.0*)?$`)

// WholeNumber reads a count, quoted or not. One that overflows is returned as math.MaxInt32.
func WholeNumber(value *document.Node) (int, bool) {
	parts := wholeNumberPattern().FindStringSubmatch(strings.TrimSpace(value.Text))
	if parts == nil {
		return 0, false
	}
	n, err := strconv.ParseInt(parts[1], 10, 32)
	if err != nil {
		return math.MaxInt32, true
	}
	return int(n), true
}

func (r *reader) isKubernetes(bundle *document.Node) bool {
	value := bundle.Get(keyBundle)
	if kind := r.Text(value, keyBundle); kind != "" {
		if !strings.EqualFold(kind, kubernetes) {
			r.Add(value.At, "bundle must be kubernetes or be left out, not %s", value.Describe())
		}
		return isTypo(fold(kind), kubernetes)
	}
	return strings.EqualFold(r.Text(bundle.Get(keySeries), keySeries), kubernetes)
}

var seriesPattern = lazy.Regexp(`^[A-Za-z][A-Za-z0-9]*$`)

// base reads the base under key, or else the series beside it. A series that
// berth does not know, perhaps a newer one, goes to kept.
func (r *reader) base(body *document.Node, key string, kept *provider.Kept) inventory.Base {
	var base inventory.Base
	if written := r.Text(body.Get(key), key); written != "" {
		var err error
		base, err = inventory.ParseBase(written)
		r.check(body.Get(key), "", err)
	}
	node := body.Get(keySeries)
	series := r.Text(node, keySeries)
	if series == "" || r.request.Kubernetes && strings.EqualFold(series, kubernetes) {
		return base
	}
	ofSeries, err := inventory.ParseBase(series)
	switch {
	case err != nil && seriesPattern().MatchString(series):
		if base == "" {
			r.notice(node.At, "series %s is not one that berth knows, so no machine is checked for it: write %s instead", series, key)
		}
		lazymap.Set(kept, keySeries, document.NewString(series, node.At).JSON())
	case !r.check(node, "", err):
	case base == "":
		return ofSeries
	case base != ofSeries:
		r.Add(node.At, "series %s is %s, but %s is %s: give one of them", series, ofSeries, key, base)
	}
	return base
}
