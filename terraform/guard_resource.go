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
)

// guardResource is berth_guard. It is in the provider because a configuration cannot compare a plan with its own prior state.
// It calls nothing, and keeps nothing but its arguments.
type guardResource struct{}

var _ resource.ResourceWithModifyPlan = guardResource{}

// allowAll is the entry of allow_destroy that stands for every unit.
const allowAll = "*"

type guardArguments struct {
	Units        types.Map `tfsdk:"units"`
	AllowDestroy types.Set `tfsdk:"allow_destroy"`
}

// guardedUnit is an entry of units.
type guardedUnit struct {
	Host     types.String `tfsdk:"host"`
	Identity types.String `tfsdk:"identity"`
}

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
	diagnostics := &response.Diagnostics
	var prior, planned guardArguments
	diagnostics.Append(request.State.Get(ctx, &prior)...)
	// A plan that destroys the guard has no arguments, so those of the last apply count.
	destroying := request.Plan.Raw.IsNull()
	if destroying {
		planned.AllowDestroy = prior.AllowDestroy
	} else {
		diagnostics.Append(request.Plan.Get(ctx, &planned)...)
	}
	var running map[string]guardedUnit
	diagnostics.Append(prior.Units.ElementsAs(ctx, &running, false)...)
	if diagnostics.HasError() {
		return
	}
	if lost := destroyedUnits(running, planned); len(lost) > 0 {
		diagnostics.AddError("This plan would destroy running units", explainGuard(lost, running, destroying))
	}
}

// destroyedUnits names the running units that a plan does not provably keep, and does not allow to go.
func destroyedUnits(running map[string]guardedUnit, planned guardArguments) []string {
	allowed := map[string]bool{}
	for _, entry := range planned.AllowDestroy.Elements() {
		if name, isText := entry.(types.String); isText && name.ValueString() != "" {
			allowed[name.ValueString()] = true
		}
	}
	units := planned.Units.Elements()
	return slices.DeleteFunc(layout.SortedKeys(running), func(name string) bool {
		now, _ := units[name].(types.Object)
		return running[name].Identity.Equal(now.Attributes()["identity"]) || allowed[allowAll] || allowed[name] || allowed[running[name].Host.ValueString()]
	})
}

func explainGuard(lost []string, running map[string]guardedUnit, destroying bool) string {
	described, quoted := make([]string, len(lost)), make([]string, len(lost))
	for i, name := range lost {
		described[i], quoted[i] = name, strconv.Quote(name)
		if host := running[name].Host.ValueString(); host != "" {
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
