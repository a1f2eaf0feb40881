package document

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// booleans are YAML 1.1's. The parser knows only YAML 1.2's true and false.
var booleans = map[string]bool{
	"true": true, "True": true, "TRUE": true, "false": false, "False": false, "FALSE": false,
	"yes": true, "Yes": true, "YES": true, "no": false, "No": false, "NO": false,
	"on": true, "On": true, "ON": true, "off": false, "Off": false, "OFF": false,
	"y": true, "Y": true, "n": false, "N": false,
}

// resolved is a value, with the size in bytes and the depth that it would have with its aliases expanded.
type resolved struct {
	node         *Node
	size, levels int
}

// valueOverhead is roughly what punctuation and indentation add to a value.
const valueOverhead = 8

// resolver turns the parser's nodes into ours. It visits each once, so that
// measuring an alias bomb takes no longer than reading it.
type resolver struct {
	file      string
	anchors   map[*yaml.Node]resolved // the finished ones
	expansion int
	mistakes  *Mistakes
}

func parseYAML(name string, text []byte, mistakes *Mistakes) ([]*Node, error) {
	roots, err := decodeYAML(text)
	if err != nil {
		return nil, syntaxMistake(name, text, err)
	}
	r := resolver{file: name, anchors: map[*yaml.Node]resolved{}, mistakes: mistakes}
	var documents []*Node
	for _, root := range roots {
		document, err := r.resolve(root, 0)
		if err != nil {
			return nil, err
		}
		if !document.node.IsNull() {
			documents = append(documents, document.node)
		}
	}
	return documents, nil
}

func decodeDocuments(text []byte) ([]*yaml.Node, error) {
	var roots []*yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return roots, nil
		}
		if err != nil {
			return nil, err
		}
		roots = append(roots, document.Content...)
	}
}

func (r *resolver) fail(y *yaml.Node, err error) (resolved, error) {
	return resolved{}, Mistakes{{Position{r.file, y.Line}, err.Error()}}
}

func (r *resolver) resolve(y *yaml.Node, depth int) (resolved, error) {
	if y.Kind == yaml.AliasNode {
		return r.alias(y, depth)
	}
	n := &Node{At: Position{r.file, y.Line}, Anchored: y.Anchor != ""}
	result := resolved{node: n, size: valueOverhead + len(y.Value)}
	if y.Kind == yaml.ScalarNode {
		n.Kind, n.Text = scalar(y)
	} else {
		if depth >= MaxDepth {
			return r.fail(y, errTooDeep)
		}
		result.levels = 1
	}
	children := make([]*Node, len(y.Content))
	for i, content := range y.Content {
		child, err := r.resolve(content, depth+1)
		if err != nil {
			return child, err
		}
		children[i] = child.node
		result.size += child.size
		result.levels = max(result.levels, child.levels+1)
		n.Anchored = n.Anchored || child.node.Anchored && content.Kind != yaml.AliasNode
		if y.Kind == yaml.SequenceNode || i%2 == 1 { // fields still needs the keys
			y.Content[i] = nil
		}
	}
	switch y.Kind {
	case yaml.SequenceNode:
		n.Kind, n.Items = List, children
	case yaml.MappingNode:
		n.Kind = Map
		n.Fields = r.fields(y, children)
	}
	if y.Anchor != "" {
		r.anchors[y] = result
	}
	return result, nil
}

func (r *resolver) alias(y *yaml.Node, depth int) (resolved, error) {
	anchor, finished := r.anchors[y.Alias]
	r.expansion += anchor.size
	switch {
	case !finished:
		return r.fail(y, fmt.Errorf("the alias *%s is inside its own anchor", y.Value))
	case r.expansion > MaxExpansion:
		return r.fail(y, fmt.Errorf("aliases expand to over the limit of %d MiB", MaxExpansion>>20))
	case depth+anchor.levels > MaxDepth:
		return r.fail(y, errTooDeep)
	}
	return anchor, nil
}

// fields pairs up a mapping's keys and values. Its own keys win over merged
// ones, and an earlier merge over a later one.
func (r *resolver) fields(y *yaml.Node, children []*Node) []Field {
	set := fieldSet{fields: make([]Field, 0, len(children)/2)}
	var merged []*Node
	for i := 0; i < len(children); i += 2 {
		key := children[i]
		value := children[i+1]
		at := Position{r.file, y.Content[i].Line}
		switch {
		case y.Content[i].Tag == "!!merge" && value.Kind == List:
			merged = append(merged, value.Items...)
		case y.Content[i].Tag == "!!merge":
			merged = append(merged, value)
		case key.Kind == List || key.Kind == Map:
			r.mistakes.Add(at, complexKey, key.Describe())
		case key.Kind == Null:
			set.add(Field{y.Content[i].Value, value, at}, r.mistakes)
		default:
			set.add(Field{key.Text, value, at}, r.mistakes)
		}
	}
	for _, source := range merged {
		for _, field := range r.mistakes.Fields(source, "what << merges") {
			if _, present := set.lineOf(field.Key); !present {
				set.add(field, r.mistakes)
			}
		}
	}
	return set.fields
}

func scalar(y *yaml.Node) (Kind, string) {
	switch y.Tag {
	case "!!null":
		return Null, ""
	case "!!int", "!!float":
		return Number, y.Value
	case "!!binary":
		if data, err := base64.StdEncoding.DecodeString(y.Value); err == nil && utf8.Valid(data) {
			return String, string(data)
		}
	}
	if _, boolean := booleans[y.Value]; boolean && (y.Style == 0 || y.Tag == "!!bool") {
		return Bool, y.Value
	}
	return String, y.Value
}

const complexKey = "a key cannot be %s: is this a template with {{ }} still to fill in?"

// IsListKey reports whether the mistake is a list used as a key, which some formats allow. Its entry has been left out.
func (m Mistake) IsListKey() bool {
	return m.Message == fmt.Sprintf(complexKey, (&Node{Kind: List}).Describe())
}
