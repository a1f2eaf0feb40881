// Package bypass carries the outputs of resources and data sources around terraform-plugin-framework.
//
// An output is a top-level attribute that no configuration can set. The framework walks and rebuilds every value of a state
// many times in each call, which takes seconds for the outputs of a large model. So it is shown them as null, and
// validates and plans the arguments alone. A resource finds its outputs in its context, as plain values.
package bypass

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"sync"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/berth-project/berth/terraform/internal/value"
)

// Outputs are those of one call.
type Outputs struct {
	// Prior is nil if there is no prior state. Planned is set only in an apply.
	Prior, Planned value.Map
	// New is for the resource to set. It starts as Prior.
	New value.Map
}

type outputsKey struct{}

// From returns the outputs of the call that a context belongs to.
func From(ctx context.Context) *Outputs { return value.As[*Outputs](ctx.Value(outputsKey{})) }

type server struct {
	tfprotov6.ProviderServer
	schemas func() (*tfprotov6.GetProviderSchemaResponse, error)
}

// Wrap returns a server that keeps outputs from the framework's server.
func Wrap(framework tfprotov6.ProviderServer) tfprotov6.ProviderServer {
	return &server{framework, sync.OnceValues(func() (*tfprotov6.GetProviderSchemaResponse, error) {
		return framework.GetProviderSchema(context.Background(), &tfprotov6.GetProviderSchemaRequest{})
	})}
}

// call takes the outputs out of one request, and puts them into its response. It gathers its errors for the end.
type call struct {
	Outputs
	object tftypes.Type
	names  []string
	err    error
}

func (s *server) newCall(typeName string, isDataSource bool) (*call, error) {
	schemas, err := s.schemas()
	if err != nil {
		return nil, err
	}
	schema := schemas.ResourceSchemas[typeName]
	if isDataSource {
		schema = schemas.DataSourceSchemas[typeName]
	}
	if schema == nil {
		return nil, fmt.Errorf("this provider has no %s", typeName)
	}
	c := &call{object: schema.ValueType()}
	for _, attribute := range schema.Block.Attributes {
		if attribute.Computed && !attribute.Optional {
			c.names = append(c.names, attribute.Name)
		}
	}
	return c, nil
}

func (c *call) context(ctx context.Context) context.Context {
	c.New = c.Prior
	return context.WithValue(ctx, outputsKey{}, &c.Outputs)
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

// take returns the outputs of a state, and leaves them null in it.
func (c *call) take(state *tfprotov6.DynamicValue) value.Map {
	object := c.decode(state)
	if object == nil {
		return nil
	}
	outputs := value.Map{}
	for _, name := range c.names {
		outputs[name] = object[name]
		delete(object, name)
	}
	c.encode(object, state)
	return outputs
}

// takeStored is take for a state in JSON. It passes the arguments on as they are written, since a float64 cannot hold every number.
func (c *call) takeStored(state *tfprotov6.RawState) (err error) {
	var object map[string]jsontext.Value
	if err := json.Unmarshal(state.JSON, &object); err != nil {
		return err
	}
	c.Prior = value.Map{}
	for _, name := range c.names {
		var output any
		if text, stored := object[name]; stored {
			if err := json.Unmarshal(text, &output); err != nil {
				return err
			}
		}
		c.Prior[name] = output
		delete(object, name)
	}
	state.JSON, err = json.Marshal(object)
	return err
}

// put gives a state the new outputs, and returns the call's errors.
func (c *call) put(state *tfprotov6.DynamicValue) error {
	if object := c.decode(state); object != nil {
		for _, name := range c.names {
			object[name] = c.New[name]
		}
		c.encode(object, state)
	}
	return c.err
}

func (s *server) UpgradeResourceState(ctx context.Context, request *tfprotov6.UpgradeResourceStateRequest) (*tfprotov6.UpgradeResourceStateResponse, error) {
	c, err := s.newCall(request.TypeName, false)
	if err != nil {
		return nil, err
	}
	if err := c.takeStored(request.RawState); err != nil {
		return nil, fmt.Errorf("cannot read the state of a %s: %w", request.TypeName, err)
	}
	response, err := s.ProviderServer.UpgradeResourceState(c.context(ctx), request)
	if err != nil {
		return nil, err
	}
	return response, c.put(response.UpgradedState)
}

func (s *server) ReadResource(ctx context.Context, request *tfprotov6.ReadResourceRequest) (*tfprotov6.ReadResourceResponse, error) {
	c, err := s.newCall(request.TypeName, false)
	if err != nil {
		return nil, err
	}
	c.Prior = c.take(request.CurrentState)
	response, err := s.ProviderServer.ReadResource(c.context(ctx), request)
	if err != nil {
		return nil, err
	}
	return response, c.put(response.NewState)
}

func (s *server) PlanResourceChange(ctx context.Context, request *tfprotov6.PlanResourceChangeRequest) (*tfprotov6.PlanResourceChangeResponse, error) {
	c, err := s.newCall(request.TypeName, false)
	if err != nil {
		return nil, err
	}
	c.Prior = c.take(request.PriorState)
	c.take(request.ProposedNewState)
	response, err := s.ProviderServer.PlanResourceChange(c.context(ctx), request)
	if err != nil {
		return nil, err
	}
	return response, c.put(response.PlannedState)
}

func (s *server) ApplyResourceChange(ctx context.Context, request *tfprotov6.ApplyResourceChangeRequest) (*tfprotov6.ApplyResourceChangeResponse, error) {
	c, err := s.newCall(request.TypeName, false)
	if err != nil {
		return nil, err
	}
	c.Prior, c.Planned = c.take(request.PriorState), c.take(request.PlannedState)
	if c.err != nil {
		return nil, c.err
	}
	response, err := s.ProviderServer.ApplyResourceChange(c.context(ctx), request)
	if err != nil {
		return nil, err
	}
	return response, c.put(response.NewState)
}

func (s *server) ReadDataSource(ctx context.Context, request *tfprotov6.ReadDataSourceRequest) (*tfprotov6.ReadDataSourceResponse, error) {
	c, err := s.newCall(request.TypeName, true)
	if err != nil {
		return nil, err
	}
	response, err := s.ProviderServer.ReadDataSource(c.context(ctx), request)
	if err != nil {
		return nil, err
	}
	return response, c.put(response.State)
}
