package value

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// Encode writes a value as Terraform's MessagePack. An object gets exactly the attributes of its type.
func Encode(v any, t tftypes.Type) ([]byte, error) {
	var out bytes.Buffer
	err := encode(msgpack.NewEncoder(&out), v, t)
	return out.Bytes(), err
}

func encode(e *msgpack.Encoder, v any, t tftypes.Type) error {
	switch v := v.(type) {
	case unknown:
		// Any extension is an unknown value. This one says no more about it.
		if err := e.EncodeExtHeader(0, 1); err != nil {
			return err
		}
		return e.EncodeInt(0)
	case List:
		return encodeList(e, v, t)
	case Map:
		return encodeMap(e, v, t)
	case string:
		return e.EncodeString(v)
	case int64:
		return e.EncodeInt(v)
	case float64:
		// JSON has no integers, and two equal numbers must decode alike.
		if whole := int64(v); float64(whole) == v {
			return e.EncodeInt(whole)
		}
		return e.EncodeFloat64(v)
	case nil, bool:
		return e.Encode(v)
	}
	return fmt.Errorf("a %T is no Terraform value", v)
}

func encodeList(e *msgpack.Encoder, list List, t tftypes.Type) error {
	var element tftypes.Type
	switch t := t.(type) {
	case tftypes.List:
		element = t.ElementType
	case tftypes.Set:
		element = t.ElementType
	default:
		return fmt.Errorf("a list is no %s", t)
	}
	if err := e.EncodeArrayLen(len(list)); err != nil {
		return err
	}
	for _, item := range list {
		if err := encode(e, item, element); err != nil {
			return err
		}
	}
	return nil
}

func encodeMap(e *msgpack.Encoder, m Map, t tftypes.Type) error {
	var types map[string]tftypes.Type
	switch t := t.(type) {
	case tftypes.Object:
		types = t.AttributeTypes
	case tftypes.Map:
		types = make(map[string]tftypes.Type, len(m))
		for key := range m {
			types[key] = t.ElementType
		}
	default:
		return fmt.Errorf("a map is no %s", t)
	}
	if err := e.EncodeMapLen(len(types)); err != nil {
		return err
	}
	for key, itemType := range types {
		if err := errors.Join(e.EncodeString(key), encode(e, m[key], itemType)); err != nil {
			return err
		}
	}
	return nil
}

// Decode reads Terraform's MessagePack.
func Decode(data []byte) (any, error) { return decode(msgpack.NewDecoder(bytes.NewReader(data))) }

func decode(d *msgpack.Decoder) (any, error) {
	code, err := d.PeekCode()
	switch {
	case err != nil:
		return nil, err
	case msgpcode.IsExt(code):
		return Unknown, d.Skip()
	case msgpcode.IsFixedMap(code) || code == msgpcode.Map16 || code == msgpcode.Map32:
		return decodeMap(d)
	case msgpcode.IsFixedArray(code) || code == msgpcode.Array16 || code == msgpcode.Array32:
		return decodeList(d)
	}
	v, err := d.DecodeInterfaceLoose()
	if n, unsigned := v.(uint64); unsigned {
		return int64(n), err //nolint:gosec // Terraform writes a larger number as a string
	}
	return v, err
}

func decodeMap(d *msgpack.Decoder) (Map, error) {
	n, err := d.DecodeMapLen()
	m := make(Map, max(0, n))
	for i := 0; i < n && err == nil; i++ {
		var key string
		if key, err = d.DecodeString(); err == nil {
			m[key], err = decode(d)
		}
	}
	return m, err
}

func decodeList(d *msgpack.Decoder) (List, error) {
	n, err := d.DecodeArrayLen()
	list := make(List, max(0, n))
	for i := 0; i < n && err == nil; i++ {
		list[i], err = decode(d)
	}
	return list, err
}

// FromFramework converts an object as the framework holds it. A null one is nil.
func FromFramework(object tftypes.Value) (Map, error) {
	encoded, err := tfprotov6.NewDynamicValue(object.Type(), object)
	if err != nil {
		return nil, err
	}
	v, err := Decode(encoded.MsgPack)
	return As[Map](v), err
}

// ToFramework is the reverse of FromFramework.
func ToFramework(object Map, t tftypes.Type) (tftypes.Value, error) {
	encoded, err := Encode(object, t)
	if err != nil {
		return tftypes.Value{}, err
	}
	return tfprotov6.DynamicValue{MsgPack: encoded}.Unmarshal(t)
}
