// Package deployer reads the files of juju-deployer, which Mojo specs also use, into requests.
// Such a file holds named targets, each a bundle with older spellings and other defaults.
//
// It is unrelated to provider.Deployer, which says who finishes a deployment.
package deployer

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/format/bundle"
)

// MaxLayers is how many definitions one target may be made of, with all that it inherits.
const MaxLayers = 100

// Options say how to read the files.
type Options struct {
	// Target may be empty if there is only one.
	Target string
	// Repository holds local charms, as SERIES/NAME. If it is empty, they are looked for beside the file.
	Repository string
}

// reader holds the state of one Read.
type reader struct {
	document.Mistakes
	Options
	notices []string

	includes document.Includes
	// loaded has an entry for each file seen so far. It is false while the file's includes are being read.
	loaded map[*document.Node]bool
	// targets holds the definitions of each target. Later ones override earlier ones.
	targets map[string][]*document.Node
}

// Read merges documents as juju-deployer merges its -c files, and returns the request of
// one target, with notices. The error is document.Mistakes, and the request may then be nil.
func Read(documents []*document.Node, options Options) (*provider.Request, []string, error) {
	r := &reader{Options: options, loaded: map[*document.Node]bool{}, targets: map[string][]*document.Node{}}
	for _, root := range documents {
		r.load(root)
	}
	var layers []*document.Node
	if len(r.Mistakes) == 0 {
		layers = r.layers(r.chooseTarget(document.Position{File: documents[0].At.File}))
	}
	if len(r.Mistakes) > 0 {
		return nil, nil, r.Err()
	}
	target := r.merge(layers)
	overrides := target.Get("overrides")
	target = document.Without(target, func(f document.Field) bool { return f.Key == "inherits" || f.Key == "overrides" })
	request, notices, err := bundle.ReadDialect(target, func(normalized *document.Node) *document.Node { return r.translate(normalized, overrides) })
	if mistakes, ok := errors.AsType[document.Mistakes](err); ok {
		r.Mistakes = append(r.Mistakes, mistakes...)
	}
	if request != nil {
		markPrincipals(request)
	}
	return request, append(r.notices, notices...), r.Err()
}

// load gathers the targets of a file, and then those of the files that it includes, which therefore win.
func (r *reader) load(root *document.Node) {
	r.loaded[root] = false
	defer func() { r.loaded[root] = true }()
	var paths []*document.Node
	for _, f := range r.Fields(root, "a juju-deployer file") {
		if f.Key == "include-config" || f.Key == "include-configs" {
			paths = append(paths, document.OneOrMore(f.Value)...)
		} else {
			r.targets[f.Key] = append(r.targets[f.Key], f.Value)
		}
	}
	for _, path := range paths {
		included, err := r.includes.Load(path.At, r.Text(path, "include-config"), &r.Mistakes)
		switch finished, seen := r.loaded[included]; {
		case err != nil:
			r.Add(path.At, "cannot include %s: %v", path.Text, err)
		case !seen:
			r.load(included)
		case !finished:
			r.Add(path.At, "cannot include %s: the files include each other", path.Text)
		}
	}
}

// chooseTarget returns the name of the target to read, or "" after a mistake.
func (r *reader) chooseTarget(file document.Position) string {
	// Top-level keys without these only define anchors.
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(r.targets)), func(name string) bool {
		return !slices.ContainsFunc(r.targets[name], func(body *document.Node) bool {
			return body.Get("services") != nil || body.Get("applications") != nil || body.Get("inherits") != nil
		})
	})
	switch {
	case slices.Contains(names, r.Target):
		return r.Target
	case len(names) == 0:
		r.Add(file, "no target has services")
	case r.Target != "":
		r.Add(file, "there is no target %s%s; there are %s", r.Target, spelling.Hint(r.Target, names), listNames(names))
	case len(names) > 1:
		r.Add(file, "the file has %d targets, so choose one with --target: %s", len(names), listNames(names))
	default:
		return names[0]
	}
	return ""
}

// layers lists the definitions that make up a target, from lowest to highest priority.
// A target overrides its parents, and an earlier parent overrides a later one.
func (r *reader) layers(target string) []*document.Node {
	var layers []*document.Node
	var path []string
	seen := map[string]bool{}
	var visit func(name string)
	visit = func(name string) {
		seen[name] = true
		path = append(path, name)
		var parents *document.Node
		for _, body := range slices.Backward(r.targets[name]) {
			r.Fields(body, "target "+name)
			if body.Kind == document.Map {
				layers = append(layers, body)
			}
			for _, f := range body.Fields {
				if intended, isTypo := spelling.Nearest(f.Key, []string{"inherits"}); isTypo && f.Key != intended {
					r.Add(f.At, "target %s: unknown key %s (did you mean %s?)", name, f.Key, intended)
				}
			}
			if parents == nil {
				parents = body.Get("inherits")
			}
		}
		for _, entry := range document.OneOrMore(parents) {
			switch parent := r.Text(entry, "target "+name+": inherits"); {
			case len(layers) > MaxLayers || len(r.Mistakes) > MaxLayers:
			case r.targets[parent] == nil:
				r.Add(entry.At, "target %s inherits %s, which is not in the file%s: if it is in another, give that with --overlay",
					name, parent, spelling.Hint(parent, slices.Sorted(maps.Keys(r.targets))))
			case slices.Contains(path, parent):
				r.Add(entry.At, "targets inherit in a circle: %s from %s", strings.Join(path[slices.Index(path, parent):], " from "), parent)
			case !seen[parent]:
				visit(parent)
			}
		}
		path = path[:len(path)-1]
	}
	visit(target)
	if len(layers) > MaxLayers {
		r.Add(layers[0].At, "target %s is made of over the limit of %d definitions", target, MaxLayers)
	}
	slices.Reverse(layers)
	return layers
}

// merge merges mappings by key and concatenates relations. Any other value is replaced.
func (r *reader) merge(layers []*document.Node) *document.Node {
	var merged *document.Node
	relations := relationSet{reader: r, seen: map[provider.Relation]bool{}}
	for _, layer := range layers {
		relations.read(layer.Get("relations"))
		// An empty services beside inherits must not wipe out the parent's.
		merged = document.Merge(merged, document.Without(layer, func(f document.Field) bool { return f.Key == "relations" || f.Value.IsNull() }), nil)
	}
	return document.With(merged, "relations", &document.Node{Kind: document.List, Items: relations.pairs, At: merged.At})
}

func (r *reader) notice(at document.Position, format string, args ...any) {
	r.notices = append(r.notices, document.Mistake{Position: at, Message: fmt.Sprintf(format, args...)}.String())
}

// listNames lists as many names as a message has room for.
func listNames(names []string) string { return spelling.Some(names, 40, 40) }
