package document

import (
	"strconv"
	"strings"
)

// Kind is the type of a value, as Juju's YAML 1.1 sees it: a bare yes is a Bool.
type Kind uint8

// The kinds.
const (
	Null Kind = iota
	Bool
	Number
	String
	List
	Map
)

// Node is a value in a document, with its aliases and << merges resolved. The
// aliases of an anchor share its Node, so copy a Node before changing it.
// A nil *Node is a missing value, which the methods treat as null.
type Node struct {
	Kind Kind
	// Anchored is set if the value, or one inside it, has an anchor.
	Anchored bool
	// Text is a Bool, Number or String as it was written: 22.10, 007 and no stay as they are.
	Text   string
	Items  []*Node // of a List
	Fields []Field // of a Map: each key once, in the file's order, merged ones last
	At     Position
}

// Field is one entry of a Map.
type Field struct {
	Key   string
	Value *Node
	At    Position // of the key
}

// IsNull reports whether the value is null or missing.
func (n *Node) IsNull() bool { return n == nil || n.Kind == Null }

// Get returns the value of a key, or nil if n is not a Map or lacks the key.
// It scans the Fields: range over them to visit a large Map.
func (n *Node) Get(key string) *Node {
	if n != nil {
		for _, field := range n.Fields {
			if field.Key == key {
				return field.Value
			}
		}
	}
	return nil
}

// Describe names the value for a message: a list, a mapping, or its quoted text.
func (n *Node) Describe() string {
	const maxLength = 40
	switch {
	case n.IsNull():
		return "nothing"
	case n.Kind == List:
		return "a list"
	case n.Kind == Map:
		return "a mapping"
	case len(n.Text) > maxLength:
		return strconv.Quote(strings.ToValidUTF8(n.Text[:maxLength], "") + "...")
	}
	return strconv.Quote(n.Text)
}

// Fields returns the entries of a Map, and nil for null. For any other value it
// returns nil and records a mistake, which refers to the value as what.
func (ms *Mistakes) Fields(n *Node, what string) []Field {
	if !ms.expect(n, what, "a mapping of keys to values", Map, Map) {
		return nil
	}
	return n.Fields
}

// Items is like Fields, for a List.
func (ms *Mistakes) Items(n *Node, what string) []*Node {
	if !ms.expect(n, what, "a list", List, List) {
		return nil
	}
	return n.Items
}

// Text is like Fields, for a Bool, Number or String. It trims the spaces around the text.
func (ms *Mistakes) Text(n *Node, what string) string {
	if !ms.expect(n, what, "a single value", Bool, String) {
		return ""
	}
	return strings.TrimSpace(n.Text)
}

func (ms *Mistakes) expect(n *Node, what, wanted string, first, last Kind) bool {
	if n.IsNull() {
		return false
	}
	if n.Kind < first || n.Kind > last {
		ms.Add(n.At, "%s must be %s, not %s", what, wanted, n.Describe())
		return false
	}
	return true
}

// AddError records err, or each of the errors that it joins, unless it is nil.
// Mistakes keep their own positions.
func (ms *Mistakes) AddError(at Position, err error) {
	switch err := err.(type) { //nolint:errorlint // unwrapping would lose the wrapper's message
	case nil:
	case Mistakes:
		*ms = append(*ms, err...)
	case interface{ Unwrap() []error }:
		for _, one := range err.Unwrap() {
			ms.AddError(at, one)
		}
	default:
		ms.Add(at, "%v", err)
	}
}

// OneOrMore returns the items of a List, none for null, and any other value as a list of one.
func OneOrMore(n *Node) []*Node {
	switch {
	case n.IsNull():
		return nil
	case n.Kind == List:
		return n.Items
	}
	return []*Node{n}
}
