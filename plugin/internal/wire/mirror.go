package wire

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/berth-project/berth/provider/constraints"
)

// build works out how to copy between the Go type t and the wire type w.
func build(t, w reflect.Type) mirror {
	switch {
	case t.AssignableTo(w):
		return same
	case t == reflect.TypeFor[constraints.Value]() && w.Kind() == reflect.String:
		return constraintsText
	case w.Kind() == reflect.Pointer:
		return optional(t, w)
	case w.Kind() == reflect.Struct:
		return message(t, w)
	case t.Kind() == reflect.String && w.Kind() == reflect.String:
		return text
	case (t.Kind() == reflect.Int || t.Kind() == reflect.Int64) && w.Kind() == reflect.Int64:
		return signed
	case t.Kind() == reflect.Uint64 && w.Kind() == reflect.Uint64:
		return unsigned
	case t.Kind() == reflect.Slice && w.Kind() == reflect.Slice:
		return list(t, w)
	case t.Kind() == reflect.Map && w.Kind() == reflect.Map && t.Key() == w.Key():
		return table(t, w)
	}
	panic(fmt.Sprintf("%s cannot travel as %s", t, w))
}

var (
	same     = symmetric(reflect.Value.Set)
	text     = symmetric(func(to, from reflect.Value) { to.SetString(from.String()) })
	signed   = symmetric(func(to, from reflect.Value) { to.SetInt(from.Int()) })
	unsigned = symmetric(func(to, from reflect.Value) { to.SetUint(from.Uint()) })

	constraintsText = mirror{
		encode: func(value, wire reflect.Value) {
			v, _ := reflect.TypeAssert[constraints.Value](value)
			wire.SetString(v.String())
		},
		decode: func(d *decoder, value, wire reflect.Value) {
			*value.Addr().Interface().(*constraints.Value) = d.constraints(wire.String())
		},
	}
)

func symmetric(set func(to, from reflect.Value)) mirror {
	return mirror{
		encode: func(value, wire reflect.Value) { set(wire, value) },
		decode: func(_ *decoder, value, wire reflect.Value) { set(value, wire) },
	}
}

// optional leaves a field unset for a nil pointer, a nil list or a zero struct.
func optional(t, w reflect.Type) mirror {
	pointer := t.Kind() == reflect.Pointer
	if pointer {
		t = t.Elem()
	}
	inner := build(t, w.Elem())
	return mirror{
		encode: func(value, wire reflect.Value) {
			if !value.IsZero() {
				wire.Set(reflect.New(w.Elem()))
				inner.encode(reflect.Indirect(value), wire.Elem())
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

// message pairs the parts of t with the fields of w.
func message(t, w reflect.Type) mirror {
	fields := slices.DeleteFunc(reflect.VisibleFields(w), func(f reflect.StructField) bool { return !f.IsExported() })
	type part struct {
		mirror
		index, field int
	}
	var parts []part
	get := reflect.Value.Field
	switch {
	case t.Kind() == reflect.Struct:
		for f := range t.Fields() {
			// protoc-gen-go ends a name in _ where a method of the message has taken it.
			at := slices.IndexFunc(fields, func(wf reflect.StructField) bool {
				return strings.EqualFold(strings.TrimSuffix(wf.Name, "_"), f.Name)
			})
			if at < 0 {
				panic(fmt.Sprintf("%s has no field for %s.%s", w, t, f.Name))
			}
			parts = append(parts, part{build(f.Type, fields[at].Type), f.Index[0], fields[at].Index[0]})
		}
	case t.Kind() == reflect.Array && t.Len() == len(fields):
		get = reflect.Value.Index
		for i, f := range fields {
			parts = append(parts, part{build(t.Elem(), f.Type), i, f.Index[0]})
		}
	case len(fields) == 1:
		return wrapper(t, fields[0])
	}
	if len(parts) != len(fields) {
		panic(fmt.Sprintf("%s has fields that %s lacks", w, t))
	}
	return mirror{
		encode: func(value, wire reflect.Value) {
			for _, p := range parts {
				p.encode(get(value, p.index), wire.Field(p.field))
			}
		},
		decode: func(d *decoder, value, wire reflect.Value) {
			for _, p := range parts {
				p.decode(d, get(value, p.index), wire.Field(p.field))
			}
		},
	}
}

// wrapper puts a whole value in a message's only field.
func wrapper(t reflect.Type, field reflect.StructField) mirror {
	inner := build(t, field.Type)
	return mirror{
		encode: func(value, wire reflect.Value) { inner.encode(value, wire.Field(field.Index[0])) },
		decode: func(d *decoder, value, wire reflect.Value) { inner.decode(d, value, wire.Field(field.Index[0])) },
	}
}

// list relies on protobuf to send an unset element as an empty message.
func list(t, w reflect.Type) mirror {
	element := build(t.Elem(), w.Elem())
	resize := func(list reflect.Value, n int) int {
		list.Grow(n)
		list.SetLen(n)
		return n
	}
	return mirror{
		encode: func(value, wire reflect.Value) {
			for i := range resize(wire, value.Len()) {
				element.encode(value.Index(i), wire.Index(i))
			}
		},
		decode: func(d *decoder, value, wire reflect.Value) {
			for i := range resize(value, wire.Len()) {
				element.decode(d, value.Index(i), wire.Index(i))
			}
		},
	}
}

func table(t, w reflect.Type) mirror {
	element := build(t.Elem(), w.Elem())
	return mirror{
		encode: func(value, wire reflect.Value) {
			copyMap(wire, value, func(to, from reflect.Value) { element.encode(from, to) })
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
		to.SetMapIndex(entry.Key(), element)
	}
}
