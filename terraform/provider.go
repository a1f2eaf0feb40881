// Package terraform is berth's provider for Terraform and OpenTofu. Like the command line,
// it is a client of provider.Provider: it maps arguments to requests, and plans to outputs.
package terraform

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	framework "github.com/hashicorp/terraform-plugin-framework/provider"
	providerschema "github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/berth-project/berth/plugin/remote"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/terraform/internal/bypass"
	"github.com/berth-project/berth/terraform/internal/value"
)

// NewServer serves a provider that is not configured yet. The caller closes that.
func NewServer(berth provider.Provider, version string) tfprotov6.ProviderServer {
	return bypass.Wrap(providerserver.NewProtocol6(&session{berth: berth, version: version})(), "applications", "machines", "units")
}

// session is one provider block, for one plan or one apply: Terraform starts a process for each.
type session struct {
	berth   provider.Provider
	version string

	// unconfigured is set in a plan for which the provider block is still unknown.
	unconfigured bool
	// workspace is the part of a manager's mark that stays the same from run to run.
	workspace   string
	skipRefresh bool

	// awaitsMachines is set once a resource has planned to add or free machines, which later ones in the plan cannot see.
	awaitsMachines atomic.Bool
	// tracked holds the names of the models that Terraform's state has, and created those that this apply has made.
	tracked, created sync.Map
	// planners holds, by a model's name, the mark of the resource that is planned for it, or nil for a new resource.
	planners sync.Map
	// refreshes holds, by name, the function that reads a source once.
	refreshes sync.Map
}

func (s *session) Metadata(_ context.Context, _ framework.MetadataRequest, response *framework.MetadataResponse) {
	response.TypeName, response.Version = "berth", s.version
}

func (*session) Schema(_ context.Context, _ framework.SchemaRequest, response *framework.SchemaResponse) {
	response.Schema = providerschema.Schema{
		MarkdownDescription: "Chooses, reserves and provisions machines. With no arguments it finds berth's state or server as the `berth` command does.",
		Attributes: attributesOf[providerschema.Attribute](map[string]schema.Attribute{
			"state":       secretArgument("A folder, or a `postgres://` URL. The default is `BERTH_STATE`, or else `~/.local/state/berth`."),
			"server":      textArgument("In place of `state`, a server's address, or several with commas between them. The default is `BERTH_SERVER`."),
			"credentials": textArgument("The file that `berth credentials issue` wrote. The default is `BERTH_CREDENTIALS`, or else `~/.config/berth/credentials.json`."),
			"workspace": textArgument("A name for this configuration that no other has. By it a run recognises a model that an interrupted one created. " +
				"The default is made from the host name, the working directory and Terraform's workspace, so set it where those change, as in CI."),
			"refresh_sources": boolArgument("Whether a plan first reads the MAAS and LXD sources that a model's hosts come from. The default is `true`."),
		}),
	}
}

func (s *session) Configure(ctx context.Context, request framework.ConfigureRequest, response *framework.ConfigureResponse) {
	arguments := argumentsOf(request.Config.Raw, &response.Diagnostics)
	s.unconfigured = !value.Known(arguments)
	s.skipRefresh = arguments["refresh_sources"] == false
	s.workspace = workspaceDigest(value.As[string](arguments["workspace"]))
	config := provider.Config{
		State:       value.As[string](arguments["state"]),
		Server:      value.As[string](arguments["server"]),
		Credentials: value.As[string](arguments["credentials"]),
	}
	if config.State != "" && config.Server != "" {
		response.Diagnostics.AddAttributeError(path.Root("server"), "Both a state and a server", "Give state or server, not both.")
	}
	if response.Diagnostics.HasError() || s.unconfigured {
		return
	}
	err := remote.Locate(&config)
	if err == nil {
		err = s.berth.Configure(ctx, config)
	}
	if err != nil {
		response.Diagnostics.AddError("Cannot reach berth", err.Error())
	} else if notice := remote.RenewalNotice(config, s.berth); notice != "" {
		response.Diagnostics.AddWarning("The credentials for berth should be renewed", notice)
	}
}

func (s *session) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{
		func() resource.Resource { return modelResource{s} },
		func() resource.Resource { return machineResource{s} },
		func() resource.Resource { return guardResource{} },
	}
}

func (s *session) DataSources(context.Context) []func() datasource.DataSource {
	return []func() datasource.DataSource{s.machinesDataSource, s.modelDataSource, s.planDataSource}
}

// argumentsOf converts a configuration, a plan or a state. It is nil for a null one.
func argumentsOf(object tftypes.Value, diagnostics *diag.Diagnostics) value.Map {
	arguments, err := value.FromFramework(object)
	if err != nil {
		diagnostics.AddError("Cannot read the arguments", err.Error())
	}
	return arguments
}

// allArguments adds to those that the framework has the ones that were carried around it.
func allArguments(ctx context.Context, object tftypes.Value, diagnostics *diag.Diagnostics) value.Map {
	arguments := argumentsOf(object, diagnostics)
	if arguments != nil {
		maps.Copy(arguments, bypass.From(ctx).Arguments)
	}
	return arguments
}

// setArguments is the reverse of argumentsOf.
func setArguments(object *tftypes.Value, arguments value.Map, diagnostics *diag.Diagnostics) {
	converted, err := value.ToFramework(arguments, object.Type())
	if err != nil {
		diagnostics.AddError("Cannot write the state", err.Error())
		return
	}
	*object = converted
}
