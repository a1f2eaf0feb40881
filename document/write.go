package document

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"io"
	"math"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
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

// WriteYAML writes what WriteJSON does as YAML, which readers of YAML 1.1 and 1.2 take alike.
func WriteYAML(w io.Writer, v any) error {
	text, err := json.Marshal(v, writeOptions)
	if err != nil {
		return err
	}
	decoder, out := jsontext.NewDecoder(bytes.NewBuffer(text)), bufio.NewWriter(w)
	if decoder.PeekKind() == '{' && string(text) != "{}" {
		err = writeFields(out, decoder)
	} else {
		var root *yaml.Node
		if root, err = yamlNode(decoder); err == nil {
			err = emit(out, root, false)
		}
	}
	return cmp.Or(err, out.Flush())
}

// writeFields writes an object a field at a time, and its lists in pieces,
// since the encoder holds kilobytes for each value of what it is given.
func writeFields(w io.Writer, decoder *jsontext.Decoder) error {
	const piece = 32
	if _, err := decoder.ReadToken(); err != nil {
		return err
	}
	for decoder.PeekKind() == '"' {
		key, err := yamlNode(decoder)
		if err != nil {
			return err
		}
		field := &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{key, nil}}
		if decoder.PeekKind() != '[' || !shortKey.MatchString(key.Value) {
			if field.Content[1], err = yamlNode(decoder); err == nil {
				err = emit(w, field, false)
			}
		} else {
			_, err = decoder.ReadToken()
			for continued := false; err == nil && (!continued || decoder.PeekKind() != ']'); continued = true {
				field.Content[1] = &yaml.Node{Kind: yaml.SequenceNode}
				err = cmp.Or(readItems(decoder, field.Content[1], piece), emit(w, field, continued))
			}
			if err == nil {
				_, err = decoder.ReadToken()
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// shortKey matches keys that take one line to themselves above a list.
var shortKey = regexp.MustCompile(`^[\w-]{1,32}$`)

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

// readItems adds up to so many of the decoder's next values to a list or a mapping.
func readItems(decoder *jsontext.Decoder, y *yaml.Node, most int) error {
	for len(y.Content) < most && decoder.PeekKind() != ']' && decoder.PeekKind() != '}' {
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
var typedPattern = regexp.MustCompile(`^(?:[-+]?(?:[\d.][\d_:.]*(?:[eE][-+]?\d+)?|0[xbo][\da-fA-F_]+)|\d{4}-\d\d?-\d\d?(?:[Tt\s].*)?|<<|=)$`)

// stringStyle quotes what only YAML 1.1 would take for another type; the encoder sees to the rest.
func stringStyle(text string) yaml.Style {
	_, boolean := booleans[text]
	// The encoder's block style loses white space at the start of a text.
	indented := strings.TrimLeft(text, " \t\r\n\u0085\u2028\u2029") != text
	if boolean || indented || text != "" && text[0] <= '=' && typedPattern.MatchString(text) {
		return yaml.DoubleQuotedStyle
	}
	return 0
}

// yamlNumber gives an exponent the point and the sign without which YAML 1.1 sees a string.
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
