package terraform

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/terraform/internal/bypass"
	"github.com/berth-project/berth/terraform/internal/value"
)

// guardResource is berth_guard. It is in the provider because a configuration cannot compare a plan with its own prior state.
// It calls nothing, and keeps nothing but its arguments.
type guardResource struct{}

var _ resource.ResourceWithModifyPlan = guardResource{}

// allowAll is the entry of allow_destroy that stands for every unit.
const allowAll = "*"

func (guardResource) Metadata(_ context.Context, request resource.MetadataRequest, response *resource.MetadataResponse) {
	response.TypeName = request.ProviderTypeName + "_guard"
}

func (guardResource) Schema(_ context.Context, _ resource.SchemaRequest, response *resource.SchemaResponse) {
	response.Schema = schema.Schema{
		MarkdownDescription: "Refuses a plan that would destroy a running unit, unless `allow_destroy` names it. The module for Juju has one. It changes nothing in berth.",
		Attributes: map[string]schema.Attribute{
			"units": schema.MapNestedAttribute{
				Required: true, MarkdownDescription: "The units, by name. One that leaves this map counts as destroyed.",
				NestedObject: schema.NestedAttributeObject{Attributes: map[string]schema.Attribute{
					"host": schema.StringAttribute{Optional: true, MarkdownDescription: "The id of its host."},
					"identity": schema.StringAttribute{Required: true,
						MarkdownDescription: "The ids of the resources that it lives in. If this changes, or is unknown until the apply, the unit counts as destroyed."},
				}},
			},
			"allow_destroy": schema.SetAttribute{Optional: true, ElementType: types.StringType,
				MarkdownDescription: "The units, and the ids of the hosts, that may be destroyed; `*` is all. To destroy the guard itself, apply this first."},
		},
	}
}

func (guardResource) ModifyPlan(ctx context.Context, request resource.ModifyPlanRequest, response *resource.ModifyPlanResponse) {
	if request.State.Raw.IsNull() {
		return
	}
	running := value.As[value.Map](bypass.From(ctx).PriorArguments["units"])
	arguments := allArguments(ctx, request.Plan.Raw, &response.Diagnostics)
	// A plan that destroys the guard has no arguments, so what the last apply allowed counts.
	destroying := request.Plan.Raw.IsNull()
	if destroying {
		arguments = value.Map{"allow_destroy": argumentsOf(request.State.Raw, &response.Diagnostics)["allow_destroy"]}
	}
	if lost := destroyedUnits(running, arguments); len(lost) > 0 {
		response.Diagnostics.AddError("This plan would destroy running units", explainGuard(lost, running, destroying))
	}
}

// destroyedUnits names the running units that some arguments do not provably keep, and do not allow to go.
func destroyedUnits(running, arguments value.Map) []string {
	allowed := layout.SetOf(value.Strings(arguments["allow_destroy"]))
	delete(allowed, "")
	return slices.DeleteFunc(value.Keys(running), func(name string) bool {
		identity := value.At(arguments, "units", name, "identity")
		kept := identity != nil && identity == value.At(running, name, "identity")
		return kept || allowed[allowAll] || allowed[name] || allowed[value.As[string](value.At(running, name, "host"))]
	})
}

func explainGuard(lost []string, running value.Map, destroying bool) string {
	described, quoted := make([]string, len(lost)), make([]string, len(lost))
	for i, name := range lost {
		described[i], quoted[i] = name, strconv.Quote(name)
		if host := value.As[string](value.At(running, name, "host")); host != "" {
			described[i] += " on host " + host
		}
	}
	wayOut := fmt.Sprintf("If that is meant, name them or their hosts for this one apply:\n\n  allow_destroy = [%s]", strings.Join(quoted, ", "))
	if destroying {
		wayOut = fmt.Sprintf("If that is meant, first apply allow_destroy = [%q].", allowAll)
	}
	return fmt.Sprintf("It removes or rebuilds the machine, container or application of %s. Their storage goes with them.\n\n%s", spelling.Some(described, 10, 11), wayOut)
}

func (guardResource) Create(_ context.Context, request resource.CreateRequest, response *resource.CreateResponse) {
	response.State.Raw = request.Plan.Raw
}

func (guardResource) Update(_ context.Context, request resource.UpdateRequest, response *resource.UpdateResponse) {
	response.State.Raw = request.Plan.Raw
}

func (guardResource) Read(context.Context, resource.ReadRequest, *resource.ReadResponse) {}

func (guardResource) Delete(context.Context, resource.DeleteRequest, *resource.DeleteResponse) {}
