// Package bypass carries the large attributes of resources and data sources around terraform-plugin-framework.
//
// The framework walks and rebuilds every value of a state many times in each call, which takes seconds for a model of
// 1,000 hosts. So it is not shown the outputs, which no configuration can set, or the maps that Wrap is given.
// A resource finds those in its context, as plain values. They can have no validator, default or plan modifier.
//
// The framework's state upgraders do not see them either. A stored attribute that the schema has lost is dropped, and a new
// one is null, so a change to one's name or type must be made in takeStored. A call that server does not wrap has nothing in its context.
package bypass

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"maps"
	"reflect"
	"slices"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/berth-project/berth/terraform/internal/value"
)

// Carried is what one call keeps from the framework.
type Carried struct {
	// Prior, Planned and New are outputs. Prior is nil if there is no prior state, and Planned is set only
	// in an apply. New is for the resource to set, and starts as Prior.
	Prior, Planned, New value.Map
	// Arguments are the configuration's or, in a call that has none, the same as PriorArguments. The new state gets them.
	Arguments, PriorArguments value.Map
}

// SameArguments reports whether the configuration has the prior state's.
func (c *Carried) SameArguments() bool { return reflect.DeepEqual(c.Arguments, c.PriorArguments) }

type carriedKey struct{}

// From returns what is carried in the call that a context belongs to.
func From(ctx context.Context) *Carried { return value.As[*Carried](ctx.Value(carriedKey{})) }

// call takes attributes out of one request, and puts them into its response. It gathers its errors for the end.
type call struct {
	Carried
	object                     tftypes.Type
	outputNames, argumentNames []string
	// standIns are what the framework gets for the arguments that it requires.
	standIns value.Map
	err      error
}

func newCall(schema *tfprotov6.Schema, arguments []string) *call {
	c := &call{object: schema.ValueType(), standIns: value.Map{}}
	for _, a := range schema.Block.Attributes {
		switch {
		case a.Computed && !a.Optional:
			c.outputNames = append(c.outputNames, a.Name)
		case slices.Contains(arguments, a.Name):
			c.argumentNames = append(c.argumentNames, a.Name)
			if a.Required {
				c.standIns[a.Name] = value.Map{}
			}
		}
	}
	return c
}

// context is for the framework, once all has been taken from the request.
func (c *call) context(ctx context.Context) context.Context {
	c.New = c.Prior
	if c.Arguments == nil {
		c.Arguments = maps.Clone(c.PriorArguments)
	}
	return context.WithValue(ctx, carriedKey{}, &c.Carried)
}

// decode returns nil for a null or missing object.
func (c *call) decode(state *tfprotov6.DynamicValue) value.Map {
	if state == nil {
		return nil
	}
	v, err := value.Decode(state.MsgPack)
	c.err = errors.Join(c.err, err)
	return value.As[value.Map](v)
}

func (c *call) encode(object value.Map, into *tfprotov6.DynamicValue) {
	var err error
	into.MsgPack, err = value.Encode(object, c.object)
	c.err = errors.Join(c.err, err)
}

// cut moves some attributes from an object to a map of their own.
func cut(object value.Map, names []string) value.Map {
	part := make(value.Map, len(names))
	for _, name := range names {
		part[name] = object[name]
		delete(object, name)
	}
	return part
}

// take returns what is carried of a state or a configuration, and leaves that out of it.
func (c *call) take(state *tfprotov6.DynamicValue) (outputs, arguments value.Map) {
	object := c.decode(state)
	if object == nil {
		return nil, nil
	}
	outputs, arguments = cut(object, c.outputNames), cut(object, c.argumentNames)
	for name, standIn := range c.standIns {
		if arguments[name] != nil {
			object[name] = standIn
		}
	}
	c.encode(object, state)
	return outputs, arguments
}

// takeStored is take for a prior state in JSON. It leaves the rest as it is written, since a float64 cannot hold every number.
func (c *call) takeStored(state *tfprotov6.RawState) (err error) {
	var object map[string]jsontext.Value
	if err := json.Unmarshal(state.JSON, &object); err != nil {
		return err
	}
	carried := value.Map{}
	for _, name := range slices.Concat(c.outputNames, c.argumentNames) {
		var v any
		if text, stored := object[name]; stored {
			if err := json.Unmarshal(text, &v); err != nil {
				return err
			}
		}
		carried[name] = v
		delete(object, name)
	}
	c.Prior, c.PriorArguments = cut(carried, c.outputNames), carried
	state.JSON, err = json.Marshal(object)
	return err
}

// put gives a state all that is carried, and returns the call's errors.
func (c *call) put(state *tfprotov6.DynamicValue) error {
	object := c.decode(state)
	if object == nil {
		return c.err
	}
	for _, name := range c.outputNames {
		object[name] = c.New[name]
	}
	for _, name := range c.argumentNames {
		object[name] = c.Arguments[name]
	}
	c.encode(object, state)
	return c.err
}
