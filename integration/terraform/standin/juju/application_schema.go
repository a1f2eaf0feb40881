package main

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/mapvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/setvalidator"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/booldefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/int64planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/mapplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

func (*application) schema() schema.Schema {
	optionalText := schema.StringAttribute{Optional: true}
	keepNumber := int64planmodifier.UseStateForUnknown()
	return schema.Schema{
		Attributes: map[string]schema.Attribute{
			"id":           idAttribute,
			"model_uuid":   modelAttribute,
			"model_type":   schema.StringAttribute{Computed: true, PlanModifiers: modifiers(keepState)},
			"name":         schema.StringAttribute{Optional: true, Computed: true, PlanModifiers: modifiers(replaceIfConfigured, keepState)},
			"machines":     schema.SetAttribute{Optional: true, Computed: true, ElementType: types.StringType, Validators: []validator.Set{setvalidator.ConflictsWith(siblings("units")...)}},
			"units":        schema.Int64Attribute{Optional: true, Computed: true, PlanModifiers: []planmodifier.Int64{countUnits{keepNumber}, keepNumber}},
			"unit_numbers": schema.SetAttribute{Computed: true, ElementType: types.StringType},
			"config":       textMap,
			"constraints":  schema.StringAttribute{Optional: true, Computed: true, PlanModifiers: modifiers(replaceIfOther, keepState)},
			"trust":        schema.BoolAttribute{Optional: true, Computed: true, Default: booldefault.StaticBool(false)},
			"storage_directives": schema.MapAttribute{
				Optional: true, ElementType: types.StringType,
				Validators:    []validator.Map{mapvalidator.ValueStringsAre(matches(`^([a-zA-Z][\w-]*|\d+|[\d.]+[MGTP])(,([a-zA-Z][\w-]*|\d+|[\d.]+[MGTP])){0,2}$`))},
				PlanModifiers: []planmodifier.Map{mapplanmodifier.RequiresReplaceIf(storageChanged, "", "")},
			},
			"resources": schema.MapAttribute{Optional: true, ElementType: types.StringType,
				Validators: []validator.Map{mapvalidator.ValueStringsAre(matches(`^[1-9]\d*$|[a-zA-Z0-9]:\w`))}},
			"endpoint_bindings": schema.SetNestedAttribute{Optional: true, NestedObject: schema.NestedAttributeObject{Attributes: map[string]schema.Attribute{
				"endpoint": optionalText, "space": schema.StringAttribute{Required: true},
			}}},
		},
		Blocks: map[string]schema.Block{
			"charm": schema.ListNestedBlock{
				Validators: []validator.List{listvalidator.IsRequired(), listvalidator.SizeAtMost(1)},
				NestedObject: schema.NestedBlockObject{Attributes: map[string]schema.Attribute{
					"name": schema.StringAttribute{Required: true, PlanModifiers: modifiers(replaceIfConfigured)},
					"channel": schema.StringAttribute{Optional: true, Computed: true, PlanModifiers: modifiers(keepState),
						Validators: validators(matches(`^[^/]+/(stable|candidate|beta|edge)(/[^/]+)?$`))},
					"revision": schema.Int64Attribute{Optional: true, Computed: true, PlanModifiers: []planmodifier.Int64{keepNumber, followChannel{keepNumber}}},
					"base": schema.StringAttribute{Optional: true, Computed: true, Validators: validators(isBase),
						PlanModifiers: modifiers(keepState, stringplanmodifier.RequiresReplaceIf(baseChanged, "", ""))},
				}},
			},
			"expose": schema.ListNestedBlock{
				Validators:   []validator.List{listvalidator.SizeAtMost(1)},
				NestedObject: schema.NestedBlockObject{Attributes: map[string]schema.Attribute{"endpoints": optionalText, "spaces": optionalText, "cidrs": optionalText}},
			},
		},
	}
}

// countUnits plans one unit for each machine, and one if there are none, unless the configuration gives the number.
type countUnits struct{ planmodifier.Describer }

func (countUnits) PlanModifyInt64(ctx context.Context, request planmodifier.Int64Request, response *planmodifier.Int64Response) {
	if !request.ConfigValue.IsNull() && !request.ConfigValue.IsUnknown() {
		return
	}
	var machines types.Set
	response.Diagnostics.Append(request.Plan.GetAttribute(ctx, path.Root("machines"), &machines)...)
	response.PlanValue = types.Int64Value(int64(max(1, len(machines.Elements()))))
	if machines.IsUnknown() {
		response.PlanValue = types.Int64Unknown()
	}
}

// followChannel makes a revision that is not configured unknown when the channel changes.
type followChannel struct{ planmodifier.Describer }

func (followChannel) PlanModifyInt64(ctx context.Context, request planmodifier.Int64Request, response *planmodifier.Int64Response) {
	var was, now types.String
	channel := request.Path.ParentPath().AtName("channel")
	response.Diagnostics.Append(request.State.GetAttribute(ctx, channel, &was)...)
	response.Diagnostics.Append(request.Config.GetAttribute(ctx, channel, &now)...)
	if request.ConfigValue.IsNull() && !now.IsNull() && !now.Equal(was) {
		response.PlanValue = types.Int64Unknown()
	}
}

func baseChanged(ctx context.Context, request planmodifier.StringRequest, response *stringplanmodifier.RequiresReplaceIfFuncResponse) {
	var modelType types.String
	response.Diagnostics.Append(request.State.GetAttribute(ctx, path.Root("model_type"), &modelType)...)
	response.RequiresReplace = modelType.ValueString() == "iaas" && !request.PlanValue.IsUnknown()
}

func storageChanged(_ context.Context, request planmodifier.MapRequest, response *mapplanmodifier.RequiresReplaceIfFuncResponse) {
	for name, directive := range request.StateValue.Elements() {
		response.RequiresReplace = response.RequiresReplace || !directive.Equal(request.PlanValue.Elements()[name])
	}
}
