// Command maas stands in for MAAS's Terraform provider. It has the arguments of maas_instance as of version 2.4.0,
// each of which replaces the instance, and it calls no MAAS.
package main

import (
	"context"
	"log"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/listplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

func main() {
	if err := providerserver.Serve(context.Background(), func() provider.Provider { return maas{} }, providerserver.ServeOpts{Address: "registry.opentofu.org/canonical/maas"}); err != nil {
		log.Fatal(err)
	}
}

type maas struct{}

func (maas) Metadata(_ context.Context, _ provider.MetadataRequest, response *provider.MetadataResponse) {
	response.TypeName = "maas"
}
func (maas) Schema(context.Context, provider.SchemaRequest, *provider.SchemaResponse)          {}
func (maas) Configure(context.Context, provider.ConfigureRequest, *provider.ConfigureResponse) {}
func (maas) DataSources(context.Context) []func() datasource.DataSource                        { return nil }
func (maas) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{func() resource.Resource { return instance{} }}
}

type instance struct{}

func (instance) Metadata(_ context.Context, _ resource.MetadataRequest, response *resource.MetadataResponse) {
	response.TypeName = "maas_instance"
}

func (instance) Schema(_ context.Context, _ resource.SchemaRequest, response *resource.SchemaResponse) {
	text, number, flag := schema.StringAttribute{Optional: true}, schema.Int64Attribute{Optional: true}, schema.BoolAttribute{Optional: true}
	block := func(attributes map[string]schema.Attribute) schema.Block {
		return schema.ListNestedBlock{NestedObject: schema.NestedBlockObject{Attributes: attributes}, PlanModifiers: []planmodifier.List{listplanmodifier.RequiresReplace()}}
	}
	response.Schema = schema.Schema{
		Attributes: map[string]schema.Attribute{
			"id":           schema.StringAttribute{Computed: true},
			"ip_addresses": schema.SetAttribute{Computed: true, ElementType: types.StringType},
		},
		Blocks: map[string]schema.Block{
			"allocate_params": block(map[string]schema.Attribute{
				"system_id": text, "hostname": text, "zone": text, "pool": text, "min_cpu_count": number, "min_memory": number,
				"tags": schema.SetAttribute{Optional: true, ElementType: types.StringType},
			}),
			"deploy_params": block(map[string]schema.Attribute{"distro_series": text, "hwe_kernel": text, "user_data": text, "enable_hw_sync": flag, "ephemeral": flag}),
		},
	}
}

func (instance) Create(ctx context.Context, request resource.CreateRequest, response *resource.CreateResponse) {
	var id string
	response.State.Raw = request.Plan.Raw
	response.Diagnostics.Append(request.Plan.GetAttribute(ctx, path.Root("allocate_params").AtListIndex(0).AtName("system_id"), &id)...)
	response.Diagnostics.Append(response.State.SetAttribute(ctx, path.Root("id"), id)...)
	response.Diagnostics.Append(response.State.SetAttribute(ctx, path.Root("ip_addresses"), []string{"192.0.2.1"})...)
}

func (instance) Read(context.Context, resource.ReadRequest, *resource.ReadResponse)       {}
func (instance) Update(context.Context, resource.UpdateRequest, *resource.UpdateResponse) {}
func (instance) Delete(context.Context, resource.DeleteRequest, *resource.DeleteResponse) {}
