package terraform

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/terraform-plugin-framework-timeouts/resource/timeouts"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"

	"github.com/berth-project/berth/internal/cli/view"
	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/terraform/internal/bypass"
	"github.com/berth-project/berth/terraform/internal/value"
)

// modelResource is berth_model.
type modelResource struct{ s *session }

var (
	_ resource.ResourceWithModifyPlan     = modelResource{}
	_ resource.ResourceWithValidateConfig = modelResource{}
	_ resource.ResourceWithImportState    = modelResource{}
)

// defaultTimeouts are longer than berth's own limits on a deployment and on an erasure, so that its reason for a failure comes first.
var defaultTimeouts = map[string]time.Duration{"create": 4 * time.Hour, "update": 28 * time.Hour, "delete": 25 * time.Hour, "read": time.Hour}

func withTimeout(ctx context.Context, arguments value.Map, operation string) (context.Context, context.CancelFunc) {
	// The block's own validators have refused a text that is no duration.
	timeout, err := time.ParseDuration(value.As[string](value.At(arguments["timeouts"], operation)))
	if err != nil {
		timeout = defaultTimeouts[operation]
	}
	return context.WithTimeout(ctx, timeout)
}

func nameArgument(about string) map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"name": schema.StringAttribute{Required: true, MarkdownDescription: about, PlanModifiers: []planmodifier.String{stringplanmodifier.RequiresReplace()}},
	}
}

func (modelResource) Metadata(_ context.Context, _ resource.MetadataRequest, response *resource.MetadataResponse) {
	response.TypeName = "berth_model"
}

func (modelResource) Schema(ctx context.Context, _ resource.SchemaRequest, response *resource.SchemaResponse) {
	about := func(operation string) string {
		return fmt.Sprintf("A length of time, such as `30m`. The default is `%gh`.", defaultTimeouts[operation].Hours())
	}
	response.Schema = schema.Schema{
		MarkdownDescription: "A model: its applications, and the machines that berth reserves for them. Import one by its name.",
		Attributes: attributesOf[schema.Attribute](nameArgument("The model's name. Only a change to this replaces the model."),
			requestArguments, provisionArguments, modelFields.attributes()),
		Blocks: map[string]schema.Block{"timeouts": timeouts.Block(ctx, timeouts.Opts{
			Create: true, Read: true, Update: true, Delete: true,
			CreateDescription: about("create"), ReadDescription: about("read"), UpdateDescription: about("update"), DeleteDescription: about("delete"),
		})},
	}
}

func (modelResource) ValidateConfig(ctx context.Context, request resource.ValidateConfigRequest, response *resource.ValidateConfigResponse) {
	d := declare(allArguments(ctx, request.Config.Raw, &response.Diagnostics))
	for _, name := range []string{"user_data", "ssh_keys", "join"} {
		if withoutZeros(d.arguments)[name] != nil && !d.mayProvision() {
			response.Diagnostics.AddAttributeWarning(path.Root(name), name+" does nothing without provision", "Set provision = true to have berth bring the hosts up.")
		}
	}
	if err := d.mistakes.Err(); err != nil {
		response.Diagnostics.Append(d.explain("declare", err)...)
	}
}

func (modelResource) ImportState(ctx context.Context, request resource.ImportStateRequest, response *resource.ImportStateResponse) {
	resource.ImportStatePassthroughID(ctx, path.Root("name"), request, response)
}

func (r modelResource) Read(ctx context.Context, request resource.ReadRequest, response *resource.ReadResponse) {
	diagnostics, outputs := &response.Diagnostics, bypass.From(ctx)
	arguments, held := argumentsOf(request.State.Raw, diagnostics), loadClaim(ctx, request.Private, diagnostics)
	if diagnostics.HasError() || r.s.unconfigured {
		return
	}
	ctx, cancel := withTimeout(ctx, arguments, "read")
	defer cancel()
	name := value.As[string](arguments["name"])
	status, err := r.s.readModel(ctx, name, diagnostics)
	switch {
	case errors.Is(err, provider.ErrNotFound):
		response.State.RemoveResource(ctx)
		return
	case err == nil && held != nil && held.Mark != status.Settings.Manager:
		diagnostics.Append(notOurs(name))
		response.State.RemoveResource(ctx)
		return
	case err == nil:
		outputs.New, err = describe(ctx, r.s.berth, status, outputs.Prior)
	}
	if err != nil {
		outputs.New = outputs.Prior
		diagnostics.AddError("Cannot read model "+name, err.Error())
		return
	}
	r.s.tracked.Store(name, true)
	diagnostics.Append(warnOfVerdict(status)...)
	if held == nil {
		claim{Mark: status.Settings.Manager, Imported: true}.save(ctx, response.Private, diagnostics)
		outputs.Arguments = importedArguments(&status.Model, outputs.New)
		setArguments(&response.State.Raw, outputs.Arguments, diagnostics)
	}
}

func notOurs(name string) diag.Diagnostic {
	return diag.NewAttributeWarningDiagnostic(path.Root("name"), "Model "+name+" is no longer this resource's",
		"It has been made again under that name, or another configuration has taken it over. It is left as it is, and dropped from the state.")
}

// readModel returns a model's status, once the sources of its hosts have been read again. One that cannot be read gets a warning.
func (s *session) readModel(ctx context.Context, name string, diagnostics *diag.Diagnostics) (*provider.Plan, error) {
	status, err := s.berth.Status(ctx, name)
	if err != nil || s.skipRefresh {
		return status, err
	}
	sources, err := s.berth.Sources(ctx)
	hosts := status.Holding()
	sources = slices.DeleteFunc(sources, func(source provider.Source) bool {
		return !slices.ContainsFunc(hosts, func(h provider.Host) bool { return h.Source == source.Name })
	})
	if err != nil || len(sources) == 0 {
		return status, err
	}
	for _, source := range sources {
		refresh, _ := s.refreshes.LoadOrStore(source.Name, sync.OnceValue(func() error {
			_, err := s.berth.RefreshSources(ctx, []string{source.Name}, provider.Operator{})
			return err
		}))
		if err := value.As[func() error](refresh)(); err != nil {
			diagnostics.AddWarning("Cannot read source "+source.Name, "What is shown of its machines is what berth last knew. "+command.Plain(err.Error()))
		}
	}
	return s.berth.Status(ctx, name)
}

func warnOfVerdict(status *provider.Plan) (diagnostics diag.Diagnostics) {
	if status.Verdict == nil || status.Verdict.OK {
		return nil
	}
	verdict := view.DescribeVerdict(status, view.Ago)
	diagnostics.AddAttributeWarning(path.Root("name"), strings.TrimSuffix(verdict.Headline, "."), printed(func(p *view.Printer) {
		for _, finding := range verdict.AllFindings() {
			p.Line("  %s", finding)
		}
		for _, way := range verdict.WaysOut {
			p.Line("Way out: %s.", way)
		}
	}))
	return diagnostics
}

func (r modelResource) Delete(ctx context.Context, request resource.DeleteRequest, response *resource.DeleteResponse) {
	diagnostics := &response.Diagnostics
	arguments, held := argumentsOf(request.State.Raw, diagnostics), loadClaim(ctx, request.Private, diagnostics)
	if diagnostics.HasError() {
		return
	}
	ctx, cancel := withTimeout(ctx, arguments, "delete")
	defer cancel()
	d := &declaration{arguments: arguments, request: provider.Request{Model: value.As[string](arguments["name"])}}
	plan, err := r.s.berth.Status(ctx, d.request.Model)
	switch {
	case errors.Is(err, provider.ErrNotFound):
		return
	case err == nil && held == nil && plan.Basis.Revision != value.As[int64](bypass.From(ctx).Prior["revision"]):
		// Terraform passes no private state when it replaces a tainted resource. Then only the revision
		// shows that this is the model in which Read found the mark.
		err = provider.ErrStale
	case err == nil && held != nil && held.Mark != plan.Settings.Manager:
		diagnostics.Append(notOurs(d.request.Model))
		return
	case err == nil:
		plan, err = r.s.berth.Release(ctx, provider.ReleaseRequest{
			Model: d.request.Model, All: true,
			Erase: provider.Erase(value.As[string](arguments["erase"])), HandedOver: value.As[bool](arguments["release_handed_over"]),
		})
	}
	if err != nil {
		diagnostics.Append(d.explain("destroy", err)...)
		return
	}
	r.s.created.Delete(d.request.Model)
	r.s.planners.Delete(d.request.Model)
	diagnostics.Append(d.warn(plan.Notices)...)
}
