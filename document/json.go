package document

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"io"
	"math/big"
	"strconv"
	"strings"
)

type jsonParser struct {
	decoder  *jsontext.Decoder
	text     []byte
	counted  int64 // the offset up to which at has counted lines
	at       Position
	mistakes Mistakes
}

// parseJSON reads one or more JSON values, and reports whether the whole text is valid JSON.
func parseJSON(name string, text []byte) ([]*Node, Mistakes, bool) {
	p := jsonParser{
		decoder: jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true)),
		text:    text,
		at:      Position{name, 1},
	}
	var documents []*Node
	for {
		node, err := p.value()
		if err != nil {
			return documents, p.mistakes, errors.Is(err, io.EOF)
		}
		documents = append(documents, node)
	}
}

func (p *jsonParser) token() (jsontext.Token, error) {
	token, err := p.decoder.ReadToken()
	if err != nil {
		return token, err
	}
	if p.decoder.StackDepth() > MaxDepth {
		return token, errTooDeep
	}
	offset := p.decoder.InputOffset()
	p.at.Line += bytes.Count(p.text[p.counted:offset], []byte("\n"))
	p.counted = offset
	return token, nil
}

var jsonKinds = [...]Kind{'n': Null, 't': Bool, 'f': Bool, '0': Number, '"': String, '[': List, '{': Map}

func (p *jsonParser) value() (*Node, error) {
	token, err := p.token()
	if err != nil {
		return nil, err
	}
	n := &Node{Kind: jsonKinds[token.Kind()], At: p.at}
	switch n.Kind {
	case Null:
	case List:
		err = p.items(n)
	case Map:
		err = p.fields(n)
	default:
		n.Text = token.String()
	}
	return n, err
}

func (p *jsonParser) items(n *Node) error {
	for p.decoder.PeekKind() != ']' {
		item, err := p.value()
		if err != nil {
			return err
		}
		n.Items = append(n.Items, item)
	}
	_, err := p.token()
	return err
}

func (p *jsonParser) fields(n *Node) error {
	var set fieldSet
	for {
		key, err := p.token()
		if err != nil || key.Kind() == '}' {
			n.Fields = set.fields
			return err
		}
		field := Field{Key: key.String(), At: p.at}
		if field.Value, err = p.value(); err != nil {
			return err
		}
		set.add(field, &p.mistakes)
	}
}

// JSON returns the value as compact JSON. A number keeps its digits where JSON
// allows them; infinity, which JSON lacks, becomes a string.
func (n *Node) JSON() jsontext.Value { return n.appendJSON(nil) }

// MarshalJSON lets a Node be part of a value that is written.
func (n *Node) MarshalJSON() ([]byte, error) { return n.JSON(), nil }

func (n *Node) appendJSON(out []byte) []byte {
	if n.IsNull() {
		return append(out, "null"...)
	}
	switch n.Kind {
	case Bool:
		return strconv.AppendBool(out, booleans[n.Text])
	case Number:
		if number, ok := jsonNumber(n.Text); ok {
			return append(out, number...)
		}
	case List:
		out = append(out, '[')
		for _, item := range n.Items {
			out = append(item.appendJSON(out), ',')
		}
		return append(bytes.TrimSuffix(out, []byte(",")), ']')
	case Map:
		out = append(out, '{')
		for _, field := range n.Fields {
			out = append(appendString(out, field.Key), ':')
			out = append(field.Value.appendJSON(out), ',')
		}
		return append(bytes.TrimSuffix(out, []byte(",")), '}')
	}
	return appendString(out, n.Text)
}

func appendString(out []byte, text string) []byte {
	out, _ = jsontext.AppendQuote(out, text) // the only error is bad UTF-8, which it replaces
	return out
}

// jsonNumber converts a YAML number, such as 0755, 0x1f, 1_000 or +.5, to JSON.
func jsonNumber(text string) (string, bool) {
	if value := jsontext.Value(text); value.Kind() == '0' && value.IsValid() {
		return text, true
	}
	// Base conversion takes quadratic time, and no real option is this long.
	const maxDigits = 1000
	if len(text) > maxDigits {
		return "", false
	}
	text = strings.ReplaceAll(text, "_", "")
	if whole, ok := new(big.Int).SetString(text, 0); ok {
		return whole.String(), true
	}
	fraction, err := strconv.ParseFloat(text, 64)
	text = strconv.FormatFloat(fraction, 'g', -1, 64)
	if !strings.ContainsAny(text, ".e") {
		text += ".0"
	}
	return text, err == nil && jsontext.Value(text).IsValid()
}
