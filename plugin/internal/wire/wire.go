// Package wire copies berth's types to and from the protobuf messages that mirror them.
//
// A struct and its message have fields of the same names, apart from letter
// case, so a new field needs only a line in a .proto file. Beyond that:
//
//   - constraints travel as their text;
//   - an array is a message with a field for each element;
//   - any other value may be wrapped in a message of one field, which for a list keeps nil apart from empty.
//
// Types that do not mirror each other are a bug, and cause a panic that names them.
package wire

import (
	"reflect"
	"sync"

	"github.com/berth-project/berth/provider/constraints"
)

// Encode returns the message that mirrors a value. The two may share lists.
func Encode[Message, T any](value T) *Message {
	message := new(Message)
	mirrorOf[T, Message]().encode(reflect.ValueOf(&value).Elem(), reflect.ValueOf(message).Elem())
	return message
}

// Decode returns the value that a message mirrors. It fails if constraints do not parse.
func Decode[T, Message any](message *Message) (T, error) {
	var value T
	var d decoder
	mirrorOf[T, Message]().decode(&d, reflect.ValueOf(&value).Elem(), reflect.ValueOf(message).Elem())
	return value, d.err
}

// mirror copies between one Go type and one wire type. The destination starts out zero.
type mirror struct {
	encode func(value, wire reflect.Value)
	decode func(d *decoder, value, wire reflect.Value)
}

// mirrors holds what has been built, by pair of types, so that fields are matched once.
var mirrors sync.Map

func mirrorOf[T, Message any]() mirror {
	pair := [2]reflect.Type{reflect.TypeFor[T](), reflect.TypeFor[Message]()}
	m, built := mirrors.Load(pair)
	if !built {
		m = build(pair[0], pair[1])
		mirrors.Store(pair, m)
	}
	return m.(mirror)
}

// decoder is the state of one Decode.
type decoder struct {
	// parsed spares parsing again for each of the many hosts that ask the same.
	parsed map[string]constraints.Value
	err    error
}

func (d *decoder) constraints(text string) constraints.Value {
	value, seen := d.parsed[text]
	if seen || text == "" || d.err != nil {
		return value
	}
	if d.parsed == nil {
		d.parsed = map[string]constraints.Value{}
	}
	value, d.err = constraints.Parse(text)
	d.parsed[text] = value
	return value
}
