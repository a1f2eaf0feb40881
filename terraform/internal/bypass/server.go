package bypass

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

type server struct {
	tfprotov6.ProviderServer
	arguments []string
	schemas   func() (*tfprotov6.GetProviderSchemaResponse, error)
}

// Wrap returns a server that keeps all outputs, and the arguments of some names, which are maps, from the framework's server.
func Wrap(framework tfprotov6.ProviderServer, arguments ...string) tfprotov6.ProviderServer {
	return &server{framework, arguments, sync.OnceValues(func() (*tfprotov6.GetProviderSchemaResponse, error) {
		return framework.GetProviderSchema(context.Background(), &tfprotov6.GetProviderSchemaRequest{})
	})}
}

type kind bool

const resource, dataSource kind = false, true

func (s *server) newCall(of kind, typeName string) (*call, error) {
	schemas, err := s.schemas()
	if err != nil {
		return nil, err
	}
	schema := schemas.ResourceSchemas[typeName]
	if of == dataSource {
		schema = schemas.DataSourceSchemas[typeName]
	}
	if schema == nil {
		return nil, fmt.Errorf("this provider has no %s", typeName)
	}
	return newCall(schema, s.arguments), nil
}

// takeConfig refuses an output that a configuration sets, as the framework would have.
func (c *call) takeConfig(config *tfprotov6.DynamicValue) (diagnostics []*tfprotov6.Diagnostic) {
	outputs, arguments := c.take(config)
	c.Arguments = arguments
	for _, name := range c.outputNames {
		if outputs[name] != nil {
			diagnostics = append(diagnostics, &tfprotov6.Diagnostic{
				Severity: tfprotov6.DiagnosticSeverityError, Summary: name + " cannot be set", Detail: "It is an output, which berth works out.",
				Attribute: tftypes.NewAttributePath().WithAttributeName(name),
			})
		}
	}
	return diagnostics
}

func (s *server) ValidateResourceConfig(ctx context.Context, request *tfprotov6.ValidateResourceConfigRequest) (*tfprotov6.ValidateResourceConfigResponse, error) {
	c, err := s.newCall(resource, request.TypeName)
	if err != nil {
		return nil, err
	}
	if mistakes := c.takeConfig(request.Config); mistakes != nil || c.err != nil {
		return &tfprotov6.ValidateResourceConfigResponse{Diagnostics: mistakes}, c.err
	}
	return s.ProviderServer.ValidateResourceConfig(c.context(ctx), request)
}

func (s *server) UpgradeResourceState(ctx context.Context, request *tfprotov6.UpgradeResourceStateRequest) (*tfprotov6.UpgradeResourceStateResponse, error) {
	c, err := s.newCall(resource, request.TypeName)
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
	c, err := s.newCall(resource, request.TypeName)
	if err != nil {
		return nil, err
	}
	c.Prior, c.PriorArguments = c.take(request.CurrentState)
	response, err := s.ProviderServer.ReadResource(c.context(ctx), request)
	if err != nil {
		return nil, err
	}
	return response, c.put(response.NewState)
}

func (s *server) PlanResourceChange(ctx context.Context, request *tfprotov6.PlanResourceChangeRequest) (*tfprotov6.PlanResourceChangeResponse, error) {
	c, err := s.newCall(resource, request.TypeName)
	if err != nil {
		return nil, err
	}
	_, c.Arguments = c.take(request.Config)
	c.Prior, c.PriorArguments = c.take(request.PriorState)
	c.take(request.ProposedNewState)
	response, err := s.ProviderServer.PlanResourceChange(c.context(ctx), request)
	if err != nil {
		return nil, err
	}
	return response, c.put(response.PlannedState)
}

func (s *server) ApplyResourceChange(ctx context.Context, request *tfprotov6.ApplyResourceChangeRequest) (*tfprotov6.ApplyResourceChangeResponse, error) {
	c, err := s.newCall(resource, request.TypeName)
	if err != nil {
		return nil, err
	}
	_, c.Arguments = c.take(request.Config)
	c.Prior, c.PriorArguments = c.take(request.PriorState)
	c.Planned, _ = c.take(request.PlannedState)
	if c.err != nil {
		return nil, c.err
	}
	response, err := s.ProviderServer.ApplyResourceChange(c.context(ctx), request)
	if err != nil {
		return nil, err
	}
	// After a failed update the old arguments stay, as the framework's do, so that the next plan tries again.
	failed := slices.ContainsFunc(response.Diagnostics, func(d *tfprotov6.Diagnostic) bool { return d.Severity == tfprotov6.DiagnosticSeverityError })
	if failed && c.Prior != nil {
		c.Arguments = c.PriorArguments
	}
	return response, c.put(response.NewState)
}

func (s *server) ReadDataSource(ctx context.Context, request *tfprotov6.ReadDataSourceRequest) (*tfprotov6.ReadDataSourceResponse, error) {
	c, err := s.newCall(dataSource, request.TypeName)
	if err != nil {
		return nil, err
	}
	_, c.Arguments = c.take(request.Config)
	response, err := s.ProviderServer.ReadDataSource(c.context(ctx), request)
	if err != nil {
		return nil, err
	}
	return response, c.put(response.State)
}
