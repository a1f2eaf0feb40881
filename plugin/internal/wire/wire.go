// Package wire copies berth's types to and from the protobuf messages that mirror them.
//
// A struct and its message have fields of the same names, apart from letter
// case, so a new field needs only a line in a .proto file. Beyond that:
//
//   - constraints are sent as their text, and a time.Time as a Timestamp;
//   - an array is a message with a field for each element;
//   - any other value may be wrapped in a message of one field, which for a list keeps nil apart from empty.
//
// Types that do not mirror each other are a bug, and cause a panic that names them.
package wire

import (
	"fmt"
	"reflect"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/berth-project/berth/plugin/internal/schema"
	"github.com/berth-project/berth/provider/constraints"
)

// Encode returns the message that mirrors a value. The two may share lists.
func Encode[Message, T any](value T) *Message { return encode[Message](nil, value) }

// EncodeWithUsage is Encode, and also says what the message uses that an older program may lack.
func EncodeWithUsage[Message, T any](value T) (*Message, *Usage) {
	usage := &Usage{places: map[schema.Feature][]reflect.Value{}, seen: map[setValue]bool{}}
	return encode[Message](usage, value), usage
}

func encode[Message, T any](usage *Usage, value T) *Message {
	message := new(Message)
	mirrorOf[T, Message]().encode(usage, reflect.ValueOf(&value).Elem(), reflect.ValueOf(message).Elem())
	return message
}

// Decode returns the value that a message mirrors, and ignores unknown fields. It fails if constraints do not parse.
func Decode[T, Message any](message *Message) (T, error) { return decode[T](&decoder{}, message) }

// DecodeStrict is Decode, but fails with an *UnknownFieldError if the message has an unknown field at any depth.
func DecodeStrict[T, Message any](message *Message) (T, error) {
	return decode[T](&decoder{strict: true}, message)
}

func decode[T, Message any](d *decoder, message *Message) (T, error) {
	var value T
	mirrorOf[T, Message]().decode(d, reflect.ValueOf(&value).Elem(), reflect.ValueOf(message).Elem())
	return value, d.err
}

// UnknownFieldError is a field that this program's protocol lacks. Only its number is sent, so it has no name.
type UnknownFieldError struct {
	Message string
	Number  int
}

func (e *UnknownFieldError) Error() string {
	return fmt.Sprintf("field number %d of %s", e.Number, e.Message)
}

// mirrors caches what has been built, by pair of types, so that fields are matched once.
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
	strict bool
	// parsed caches constraints by their text, since many hosts have the same.
	parsed map[string]constraints.Value
	// err is the first failure.
	err error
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

func (d *decoder) rejectUnknown(message proto.Message) {
	if d.err != nil {
		return
	}
	number, _, _ := protowire.ConsumeTag(message.ProtoReflect().GetUnknown())
	d.err = &UnknownFieldError{string(message.ProtoReflect().Descriptor().Name()), int(number)}
}
