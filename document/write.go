package document

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"io"
	"math"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/berth-project/berth/document/lazy"
)

var writeOptions = json.JoinOptions(json.Deterministic(true), jsontext.AllowInvalidUTF8(true))

// WriteJSON writes v as indented JSON, with the keys of maps in order and a final newline.
func WriteJSON(w io.Writer, v any) error {
	text, err := json.Marshal(v, writeOptions, jsontext.WithIndent("  "))
	if err != nil {
		return err
	}
	_, err = w.Write(append(text, '\n'))
	return err
}

// WriteYAML writes what WriteJSON does as YAML, in a form that YAML 1.1 and 1.2 read alike.
func WriteYAML(w io.Writer, v any) error {
	text, err := json.Marshal(v, writeOptions)
	if err != nil {
		return err
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text))
	out := bufio.NewWriter(w)
	if decoder.PeekKind() == '{' && string(text) != "{}" {
		err = writeFields(out, decoder)
	} else {
		err = writeValue(out, decoder)
	}
	return cmp.Or(err, out.Flush())
}

// writeValue writes the decoder's next value in one piece.
func writeValue(w io.Writer, decoder *jsontext.Decoder) error {
	node, err := yamlNode(decoder)
	if err != nil {
		return err
	}
	return emit(w, node, false)
}

// writeFields writes an object one field at a time, and its lists in batches,
// since the YAML encoder keeps kilobytes for each value that it is given.
func writeFields(w io.Writer, decoder *jsontext.Decoder) error {
	if _, err := decoder.ReadToken(); err != nil {
		return err
	}
	for decoder.PeekKind() == '"' {
		if err := writeField(w, decoder); err != nil {
			return err
		}
	}
	return nil
}

func writeField(w io.Writer, decoder *jsontext.Decoder) error {
	key, err := yamlNode(decoder)
	if err != nil {
		return err
	}
	if decoder.PeekKind() == '[' && shortKey().MatchString(key.Value) {
		return writeList(w, key, decoder)
	}
	value, err := yamlNode(decoder)
	if err != nil {
		return err
	}
	return emit(w, yamlField(key, value), false)
}

// writeList encodes each batch as if it were the key's whole list, and drops the key's line from all but the first.
func writeList(w io.Writer, key *yaml.Node, decoder *jsontext.Decoder) error {
	const batchSize = 32
	if _, err := decoder.ReadToken(); err != nil {
		return err
	}
	for first := true; first || decoder.PeekKind() != ']'; first = false {
		batch := &yaml.Node{Kind: yaml.SequenceNode}
		if err := readItems(decoder, batch, batchSize); err != nil {
			return err
		}
		if err := emit(w, yamlField(key, batch), !first); err != nil {
			return err
		}
	}
	_, err := decoder.ReadToken()
	return err
}

func yamlField(key, value *yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{key, value}}
}

// shortKey matches the keys that the encoder always writes as exactly one line above a list.
var shortKey = lazy.Regexp(`^[\w-]{1,32}$`)

// emit writes a node, without its first line if it continues a list.
func emit(w io.Writer, node *yaml.Node, continued bool) error {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := cmp.Or(encoder.Encode(node), encoder.Close()); err != nil {
		return err
	}
	text := out.Bytes()
	if continued {
		_, text, _ = bytes.Cut(text, []byte("\n"))
	}
	_, err := w.Write(text)
	return err
}

// readItems appends up to limit of the decoder's next values to a list or a mapping.
func readItems(decoder *jsontext.Decoder, y *yaml.Node, limit int) error {
	for len(y.Content) < limit && decoder.PeekKind() != ']' && decoder.PeekKind() != '}' {
		child, err := yamlNode(decoder)
		if err != nil {
			return err
		}
		y.Content = append(y.Content, child)
	}
	return nil
}

// yamlNode converts the decoder's next value.
func yamlNode(decoder *jsontext.Decoder) (*yaml.Node, error) {
	token, err := decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	y := &yaml.Node{Kind: yaml.SequenceNode}
	switch token.Kind() {
	case '[':
	case '{':
		y.Kind = yaml.MappingNode
	case '"':
		text := token.String()
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text, Style: stringStyle(text)}, nil
	case '0':
		return &yaml.Node{Kind: yaml.ScalarNode, Value: yamlNumber(token.String())}, nil
	default:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: token.String()}, nil
	}
	if err := readItems(decoder, y, math.MaxInt); err != nil {
		return nil, err
	}
	_, err = decoder.ReadToken()
	return y, err
}

// typedPattern covers YAML 1.1's numbers in any base, 60 included, its dates, and its keys << and =.
var typedPattern = lazy.Regexp(`^(?:[-+]?(?:[\d.][\d_:.]*(?:[eE][-+]?\d+)?|0[xbo][\da-fA-F_]+)|\d{4}-\d\d?-\d\d?(?:[Tt\s].*)?|<<|=)$`)

// stringStyle quotes what only YAML 1.1 would read as another type. The encoder quotes the rest.
func stringStyle(text string) yaml.Style {
	_, boolean := booleans[text]
	// The encoder's block style loses white space at the start of a text.
	indented := strings.TrimLeft(text, " \t\r\n\u0085\u2028\u2029") != text
	if boolean || indented || text != "" && text[0] <= '=' && typedPattern().MatchString(text) {
		return yaml.DoubleQuotedStyle
	}
	return 0
}

// yamlNumber adds the decimal point and the exponent's sign, without which YAML 1.1 reads 1e5 as a string.
func yamlNumber(text string) string {
	mantissa, exponent, scientific := strings.Cut(strings.ToLower(text), "e")
	if !scientific {
		return text
	}
	if !strings.Contains(mantissa, ".") {
		mantissa += ".0"
	}
	if exponent[0] != '-' && exponent[0] != '+' {
		exponent = "+" + exponent
	}
	return mantissa + "e" + exponent
}
