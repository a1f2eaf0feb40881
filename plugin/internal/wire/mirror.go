package wire

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/berth-project/berth/plugin/internal/schema"
	"github.com/berth-project/berth/provider/constraints"
)

// mirror copies between one Go type and one wire type. The destination starts out zero.
type mirror struct {
	encode func(u *Usage, value, wire reflect.Value)
	decode func(d *decoder, value, wire reflect.Value)
}

// build works out how to copy between the Go type t and the wire type w.
func build(t, w reflect.Type) mirror {
	switch {
	case t.AssignableTo(w):
		return assignMirror
	case t == reflect.TypeFor[constraints.Value]() && w.Kind() == reflect.String:
		return constraintsMirror
	case t == reflect.TypeFor[time.Time]() && w == reflect.TypeFor[*timestamppb.Timestamp]():
		return timeMirror
	case w.Kind() == reflect.Pointer:
		return optionalMirror(t, w)
	case w.Kind() == reflect.Struct:
		return messageMirror(t, w)
	case schema.ClosedSetOf(t) != nil && w.Kind() == reflect.String:
		return closedSetMirror(schema.ClosedSetOf(t))
	case t.Kind() == reflect.String && w.Kind() == reflect.String:
		return stringMirror
	case (t.Kind() == reflect.Int || t.Kind() == reflect.Int64) && w.Kind() == reflect.Int64:
		return intMirror
	case t.Kind() == reflect.Uint64 && w.Kind() == reflect.Uint64:
		return uintMirror
	case t.Kind() == reflect.Slice && w.Kind() == reflect.Slice:
		return sliceMirror(t, w)
	case t.Kind() == reflect.Map && w.Kind() == reflect.Map && t.Key().Kind() == w.Key().Kind():
		return mapMirror(t, w)
	}
	panic(fmt.Sprintf("%s cannot be sent as %s", t, w))
}

var (
	assignMirror = symmetric(reflect.Value.Set)
	stringMirror = symmetric(func(to, from reflect.Value) { to.SetString(from.String()) })
	intMirror    = symmetric(func(to, from reflect.Value) { to.SetInt(from.Int()) })
	uintMirror   = symmetric(func(to, from reflect.Value) { to.SetUint(from.Uint()) })

	constraintsMirror = mirror{
		encode: func(u *Usage, value, wire reflect.Value) {
			v, _ := reflect.TypeAssert[constraints.Value](value)
			text := v.String()
			u.addConstraints(v, text)
			wire.SetString(text)
		},
		decode: func(d *decoder, value, wire reflect.Value) {
			*value.Addr().Interface().(*constraints.Value) = d.constraints(wire.String())
		},
	}

	timeMirror = mirror{
		encode: func(_ *Usage, value, wire reflect.Value) {
			if t := value.Interface().(time.Time); !t.IsZero() {
				wire.Set(reflect.ValueOf(timestamppb.New(t)))
			}
		},
		decode: func(_ *decoder, value, wire reflect.Value) {
			if stamp := wire.Interface().(*timestamppb.Timestamp); stamp != nil {
				value.Set(reflect.ValueOf(stamp.AsTime()))
			}
		},
	}
)

func symmetric(set func(to, from reflect.Value)) mirror {
	return mirror{
		encode: func(_ *Usage, value, wire reflect.Value) { set(wire, value) },
		decode: func(_ *decoder, value, wire reflect.Value) { set(value, wire) },
	}
}

func closedSetMirror(set *schema.ClosedSet) mirror {
	encode := func(u *Usage, value, wire reflect.Value) {
		u.addValue(set, value.String())
		wire.SetString(value.String())
	}
	return mirror{encode, stringMirror.decode}
}

// optionalMirror leaves a field unset for a nil pointer, a nil slice or a zero struct.
func optionalMirror(t, w reflect.Type) mirror {
	pointer := t.Kind() == reflect.Pointer
	if pointer {
		t = t.Elem()
	}
	inner := build(t, w.Elem())
	return mirror{
		encode: func(u *Usage, value, wire reflect.Value) {
			if !value.IsZero() {
				wire.Set(reflect.New(w.Elem()))
				inner.encode(u, reflect.Indirect(value), wire.Elem())
			}
		},
		decode: func(d *decoder, value, wire reflect.Value) {
			if wire.IsNil() {
				return
			}
			if pointer {
				value.Set(reflect.New(t))
				value = value.Elem()
			}
			inner.decode(d, value, wire.Elem())
			if t.Kind() == reflect.Slice && value.IsNil() {
				value.Set(reflect.MakeSlice(t, 0, 0))
			}
		},
	}
}

// fieldMirror copies between one part of a Go value and one field of a generated struct.
type fieldMirror struct {
	mirror
	part, field int
}

// messageMirror pairs the fields of the generated struct w with the fields of a struct,
// with the elements of an array or, if w has only one, with the whole of any other value.
func messageMirror(t, w reflect.Type) mirror {
	fields := slices.DeleteFunc(reflect.VisibleFields(w), func(f reflect.StructField) bool { return !f.IsExported() })
	var pairs []fieldMirror
	pair := func(part int, partType reflect.Type, field reflect.StructField) {
		feature := schema.Field(descriptorOf(w, field))
		pairs = append(pairs, fieldMirror{tracked(feature, build(partType, field.Type)), part, field.Index[0]})
	}
	var partOf func(value reflect.Value, index int) reflect.Value
	switch {
	case t.Kind() == reflect.Struct:
		partOf = reflect.Value.Field
		for f := range t.Fields() {
			// protoc-gen-go ends a name in _ where a method of the message has taken it.
			at := slices.IndexFunc(fields, func(wf reflect.StructField) bool {
				return strings.EqualFold(strings.TrimSuffix(wf.Name, "_"), f.Name)
			})
			if at < 0 {
				panic(fmt.Sprintf("%s has no field for %s.%s", w, t, f.Name))
			}
			pair(f.Index[0], f.Type, fields[at])
		}
	case t.Kind() == reflect.Array && t.Len() == len(fields):
		partOf = reflect.Value.Index
		for i, field := range fields {
			pair(i, t.Elem(), field)
		}
	case len(fields) == 1:
		partOf = func(value reflect.Value, _ int) reflect.Value { return value }
		pair(0, t, fields[0])
	}
	if len(pairs) != len(fields) {
		panic(fmt.Sprintf("%s has fields that %s lacks", w, t))
	}
	// This is what GetUnknown returns. Reading it directly spares a protoreflect call for each message.
	unknown, found := w.FieldByName("unknownFields")
	if !found {
		panic(fmt.Sprintf("%s has no unknownFields", w))
	}
	return mirror{
		encode: func(u *Usage, value, wire reflect.Value) {
			for _, p := range pairs {
				p.encode(u, partOf(value, p.part), wire.Field(p.field))
			}
		},
		decode: func(d *decoder, value, wire reflect.Value) {
			if d.strict && wire.Field(unknown.Index[0]).Len() > 0 {
				d.rejectUnknown(wire.Addr().Interface().(proto.Message))
			}
			for _, p := range pairs {
				p.decode(d, partOf(value, p.part), wire.Field(p.field))
			}
		},
	}
}

// descriptorOf finds a generated field by the number in its tag, which reads like "bytes,3,opt,name=zone".
func descriptorOf(w reflect.Type, field reflect.StructField) protoreflect.FieldDescriptor {
	number, err := strconv.Atoi(strings.Split(field.Tag.Get("protobuf"), ",")[1])
	if err != nil {
		panic(err)
	}
	message := reflect.New(w).Interface().(proto.Message)
	return message.ProtoReflect().Descriptor().Fields().ByNumber(protoreflect.FieldNumber(number))
}

// sliceMirror relies on protobuf to send an unset element as an empty message.
func sliceMirror(t, w reflect.Type) mirror {
	element := build(t.Elem(), w.Elem())
	return mirror{
		encode: func(u *Usage, value, wire reflect.Value) {
			resize(wire, value.Len())
			for i := range value.Len() {
				element.encode(u, value.Index(i), wire.Index(i))
			}
		},
		decode: func(d *decoder, value, wire reflect.Value) {
			resize(value, wire.Len())
			for i := range wire.Len() {
				element.decode(d, value.Index(i), wire.Index(i))
			}
		},
	}
}

func resize(slice reflect.Value, n int) {
	slice.Grow(n)
	slice.SetLen(n)
}

func mapMirror(t, w reflect.Type) mirror {
	element := build(t.Elem(), w.Elem())
	return mirror{
		encode: func(u *Usage, value, wire reflect.Value) {
			copyMap(wire, value, func(to, from reflect.Value) { element.encode(u, from, to) })
		},
		decode: func(d *decoder, value, wire reflect.Value) {
			copyMap(value, wire, func(to, from reflect.Value) { element.decode(d, to, from) })
		},
	}
}

func copyMap(to, from reflect.Value, set func(to, from reflect.Value)) {
	if from.Len() == 0 {
		return
	}
	to.Set(reflect.MakeMapWithSize(to.Type(), from.Len()))
	for entry := from.MapRange(); entry.Next(); {
		element := reflect.New(to.Type().Elem()).Elem()
		set(element, entry.Value())
		to.SetMapIndex(entry.Key().Convert(to.Type().Key()), element)
	}
}
