package fuzztest

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/berth-project/berth/document"
)

// Documents fuzzes a reader of YAML or JSON. Most byte mutations only cause syntax errors,
// so a second fuzz argument drives structural edits that swap, drop and repeat whole values.
func Documents(f *testing.F, seeds []string, check func(t *testing.T, text string)) {
	for _, seed := range seeds {
		f.Add(seed, []byte{})
		f.Add(seed, []byte{1, 2})
	}
	f.Fuzz(func(t *testing.T, text string, edits []byte) {
		text = Edit(text, edits)
		defer func() {
			if t.Failed() {
				t.Logf("the input:\n%s", text)
			}
		}()
		check(t, text)
	})
}

var edgeValues = []string{
	"null", "true", "[]", "{}", "[null]", "[[]]", `{"":null}`, "0", "1", "2", "3", "-1", "1.5", "1e99", "4294967296", "9223372036854775807",
	`""`, `" "`, `"0"`, `"new"`, `"lxd:0"`, `"a/b"`, `"a:"`, `"/"`, `"0/lxd/"`, `"É\u0000\n"`,
}

// Edit makes up to four changes to the values of a document, chosen by edits, and
// returns it as JSON. With no edits, or no single document, it returns text.
func Edit(text string, edits []byte) string {
	var seed [32]byte
	copy(seed[:], edits)
	random := rand.New(rand.NewChaCha8(seed)) //nolint:gosec // an input must always give the same edits
	for range min(len(edits), 1+random.IntN(4)) {
		root := parse(text)
		if root == nil {
			break
		}
		nodes := descendants(root, nil)
		other := nodes[random.IntN(len(nodes))]
		edit(nodes[random.IntN(len(nodes))], parse(string(other.JSON())), random)
		text = string(root.JSON())
	}
	return text
}

func parse(text string) *document.Node {
	documents, _ := document.Parse("", []byte(text), new(document.Mistakes))
	if len(documents) != 1 {
		return nil
	}
	return documents[0]
}

func descendants(n *document.Node, all []*document.Node) []*document.Node {
	for _, item := range n.Items {
		all = descendants(item, all)
	}
	for _, field := range n.Fields {
		all = descendants(field.Value, all)
	}
	return append(all, n)
}

// edit changes n, perhaps with a part of other, which is nil for null.
func edit(n, other *document.Node, random *rand.Rand) {
	at := random.IntN(max(1, len(n.Items), len(n.Fields)))
	switch mutation := random.IntN(5); {
	case mutation == 0 && len(n.Items) > 0:
		n.Items = slices.Delete(n.Items, at, at+1)
	case mutation == 0 && len(n.Fields) > 0:
		n.Fields = slices.Delete(n.Fields, at, at+1)
	case mutation == 1 && len(n.Items) > 0:
		n.Items = append(n.Items, n.Items[at])
	case mutation == 1 && len(n.Fields) > 0 && other != nil:
		n.Fields[at].Key = other.Text
	case mutation == 2 && len(n.Fields) > 0 && other != nil:
		n.Fields = append(n.Fields, other.Fields...)
	case mutation%2 == 1 && other != nil:
		*n = *other
	default:
		*n = *parse("[" + edgeValues[random.IntN(len(edgeValues))] + "]").Items[0]
	}
}
