package wire

import (
	"reflect"

	"github.com/berth-project/berth/plugin/internal/schema"
	"github.com/berth-project/berth/provider/constraints"
)

// Usage is what one message uses beyond the protocol's baseline. A nil Usage records nothing.
type Usage struct {
	// Fields and Values list each feature once. A field that occurs both inside and outside a droppable one is there twice.
	Fields, Values []schema.Feature

	// places holds the generated struct fields in which each of Fields is set.
	places map[schema.Feature][]reflect.Value
	seen   map[setValue]bool
	// lastConstraints is the text of the latest constraints recorded. Hosts in a row mostly have the same.
	lastConstraints string
	// droppable is set while the encoder is inside a droppable field.
	droppable bool
}

type setValue struct {
	set   *schema.ClosedSet
	value string
}

// Drop clears one of Fields wherever the message has it.
func (u *Usage) Drop(field schema.Feature) {
	for _, place := range u.places[field] {
		place.SetZero()
	}
}

// tracked makes a field's mirror record its use. A plain field of the baseline is left as it is, and so costs nothing.
func tracked(field schema.Feature, inner mirror) mirror {
	isNew := !schema.Baseline[field.ID]
	if !isNew && !field.Droppable {
		return inner
	}
	encode := func(u *Usage, value, wire reflect.Value) {
		if u == nil {
			inner.encode(nil, value, wire)
			return
		}
		outer := u.droppable
		u.droppable = outer || field.Droppable
		inner.encode(u, value, wire)
		if isNew && isSet(wire) {
			u.addField(field, wire)
		}
		u.droppable = outer
	}
	return mirror{encode, inner.decode}
}

// isSet reports whether protobuf would send a field.
func isSet(wire reflect.Value) bool {
	if wire.Kind() == reflect.Slice || wire.Kind() == reflect.Map {
		return wire.Len() > 0
	}
	return !wire.IsZero()
}

func (u *Usage) addField(field schema.Feature, place reflect.Value) {
	field.Droppable = u.droppable
	if u.places[field] == nil {
		u.Fields = append(u.Fields, field)
	}
	u.places[field] = append(u.places[field], place)
}

func (u *Usage) addValue(set *schema.ClosedSet, value string) {
	if u == nil || u.droppable || value == "" || u.seen[setValue{set, value}] {
		return
	}
	u.seen[setValue{set, value}] = true
	if feature := set.Value(value); !schema.Baseline[feature.ID] {
		u.Values = append(u.Values, feature)
	}
}

func (u *Usage) addConstraints(v constraints.Value, text string) {
	if u == nil || u.droppable || text == u.lastConstraints {
		return
	}
	u.lastConstraints = text
	schema.ConstraintValues(v, u.addValue)
}
