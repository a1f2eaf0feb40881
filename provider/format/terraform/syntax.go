package terraform

import (
	"slices"
	"strconv"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/berth-project/berth/document/lazy"
	"github.com/berth-project/berth/provider/layout"
)

// address names a resource.
type address struct{ kind, name string }

func (a address) reference(attribute ...string) hclwrite.Tokens {
	return reference(a.kind, append([]string{a.name}, attribute...)...)
}

// names holds the addresses that are in use.
type names map[address]bool

var notInName = lazy.Regexp(`[^A-Za-z0-9_-]`)

// claim returns an unused address whose name is as near to wanted as Terraform allows.
func (used names) claim(kind, wanted string) address {
	name := notInName().ReplaceAllString(wanted, "_")
	if !hclsyntax.ValidIdentifier(name) {
		name = "_" + name
	}
	at := address{kind, name}
	for n := 2; used[at]; n++ {
		at.name = name + "_" + strconv.Itoa(n)
	}
	used[at] = true
	return at
}

// formatted is a file's text as tofu fmt would leave it. File.Bytes would not format the code inside an expression token.
func formatted(file *hclwrite.File) []byte { return hclwrite.Format(file.BuildTokens(nil).Bytes()) }

// appendBlock adds a block after an empty line.
func appendBlock(body *hclwrite.Body, kind string, labels ...string) *hclwrite.Body {
	body.AppendNewline()
	return body.AppendNewBlock(kind, labels).Body()
}

// comment takes berth's own words, never a user's.
func comment(body *hclwrite.Body, line string) {
	body.AppendUnstructuredTokens(hclwrite.Tokens{{Type: hclsyntax.TokenComment, Bytes: []byte("# " + line + "\n")}})
}

// expression takes berth's own code, never a user's text.
func expression(code string) hclwrite.Tokens {
	return hclwrite.Tokens{{Type: hclsyntax.TokenIdent, Bytes: []byte(code)}}
}

func reference(root string, attributes ...string) hclwrite.Tokens {
	traversal := hcl.Traversal{hcl.TraverseRoot{Name: root}}
	for _, name := range attributes {
		traversal = append(traversal, hcl.TraverseAttr{Name: name})
	}
	return hclwrite.TokensForTraversal(traversal)
}

// text is a string that stays as it is, whatever it holds.
func text(s string) hclwrite.Tokens { return hclwrite.TokensForValue(cty.StringVal(s)) }

func texts(list []string) []hclwrite.Tokens {
	tokens := make([]hclwrite.Tokens, len(list))
	for i, s := range list {
		tokens[i] = text(s)
	}
	return tokens
}

// template is a string with a value between two texts.
func template(before string, value hclwrite.Tokens, after string) hclwrite.Tokens {
	head, tail := text(before), text(after)
	return slices.Concat(head[:len(head)-1], hclwrite.Tokens{{Type: hclsyntax.TokenTemplateInterp, Bytes: []byte("${")}},
		value, hclwrite.Tokens{{Type: hclsyntax.TokenTemplateSeqEnd, Bytes: []byte("}")}}, tail[1:])
}

// lines is a list with a line for each element, so that adding one changes one line.
func lines(elements []hclwrite.Tokens) hclwrite.Tokens {
	newline := &hclwrite.Token{Type: hclsyntax.TokenNewline, Bytes: []byte("\n")}
	tokens := hclwrite.Tokens{{Type: hclsyntax.TokenOBrack, Bytes: []byte("[")}, newline}
	for _, element := range elements {
		tokens = append(append(tokens, element...), &hclwrite.Token{Type: hclsyntax.TokenComma, Bytes: []byte(",")}, newline)
	}
	return append(tokens, &hclwrite.Token{Type: hclsyntax.TokenCBrack, Bytes: []byte("]")})
}

// textMap quotes every key, since a bare one such as for or null would mean something else.
func textMap(entries map[string]string) hclwrite.Tokens {
	var attributes []hclwrite.ObjectAttrTokens
	for _, key := range layout.SortedKeys(entries) {
		attributes = append(attributes, hclwrite.ObjectAttrTokens{Name: text(key), Value: text(entries[key])})
	}
	return hclwrite.TokensForObject(attributes)
}

// setText sets an argument, unless its text is empty.
func setText[T ~string](body *hclwrite.Body, name string, value T) {
	if value != "" {
		body.SetAttributeRaw(name, text(string(value)))
	}
}

// setMap sets an argument, unless its map is empty.
func setMap(body *hclwrite.Body, name string, entries map[string]string) {
	if len(entries) > 0 {
		body.SetAttributeRaw(name, textMap(entries))
	}
}

// protect refuses any plan that would destroy or replace a resource, and has Terraform leave some of its arguments alone.
func protect(resource *hclwrite.Body, why string, ignored ...string) {
	lifecycle := appendBlock(resource, "lifecycle")
	lifecycle.SetAttributeValue("prevent_destroy", cty.True)
	ignore(lifecycle, why, ignored...)
}

func ignore(lifecycle *hclwrite.Body, why string, arguments ...string) {
	if len(arguments) == 0 {
		return
	}
	references := make([]hclwrite.Tokens, len(arguments))
	for i, name := range arguments {
		references[i] = reference(name)
	}
	comment(lifecycle, why)
	lifecycle.SetAttributeRaw("ignore_changes", hclwrite.TokensForTuple(references))
}
