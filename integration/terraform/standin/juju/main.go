// Command juju stands in for Juju's Terraform provider, which cannot be built without Juju's modules.
//
// It has the schemas, validators, replacement rules and import ids of juju_machine, juju_application, juju_integration
// and juju_offer, as read in the source of terraform-provider-juju 2.2.1 and the commits up to 0c40ceeb. Like that, it
// reads back only what Juju keeps. It has no local_charm, which no release has yet, and no timeouts or registry_credentials.
package main

import (
	"context"
	"errors"
	"log"
	"os"
	"sync"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"

	"github.com/berth-project/berth/integration/terraform/standin/world"
)

func main() {
	c := &controller{load: sync.OnceValues(func() (*world.World, error) { return world.Load(os.Getenv(world.Variable)) })}
	if err := providerserver.Serve(context.Background(), func() provider.Provider { return c }, providerserver.ServeOpts{Address: "registry.opentofu.org/juju/juju"}); err != nil {
		log.Fatal(err)
	}
}

// controller is the provider. Only one runs at a time, so it reads its world once.
type controller struct {
	mu   sync.Mutex
	load func() (*world.World, error)
}

func (*controller) Metadata(_ context.Context, _ provider.MetadataRequest, response *provider.MetadataResponse) {
	response.TypeName = "juju"
}
func (*controller) Schema(context.Context, provider.SchemaRequest, *provider.SchemaResponse) {}
func (*controller) Configure(context.Context, provider.ConfigureRequest, *provider.ConfigureResponse) {
}
func (*controller) DataSources(context.Context) []func() datasource.DataSource { return nil }

func (c *controller) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{
		func() resource.Resource { return kind[machine, *machine]{c, "juju_machine"} },
		func() resource.Resource { return kind[application, *application]{c, "juju_application"} },
		func() resource.Resource { return kind[integration, *integration]{c, "juju_integration"} },
		func() resource.Resource { return kind[offer, *offer]{c, "juju_offer"} },
	}
}

// errGone is for a read of something that Terraform is to forget.
var errGone = errors.New("not found")

// entity is the state of one resource, with what can be done to it.
type entity[T any] interface {
	*T
	schema() schema.Schema
	create(*world.World) error
	read(*world.World) error
	update(w *world.World, prior *T) error
	remove(*world.World) error
}

// kind makes a resource of an entity.
type kind[T any, E entity[T]] struct {
	*controller
	name string
}

func (k kind[T, E]) with(diagnostics *diag.Diagnostics, save bool, act func(*world.World) error) {
	if diagnostics.HasError() {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	w, err := k.load()
	if err == nil {
		err = act(w)
	}
	if err == nil && save {
		err = w.Save(os.Getenv(world.Variable))
	}
	if err != nil {
		diagnostics.AddError("Client Error", err.Error())
	}
}

func (k kind[T, E]) Metadata(_ context.Context, _ resource.MetadataRequest, response *resource.MetadataResponse) {
	response.TypeName = k.name
}

func (kind[T, E]) Schema(_ context.Context, _ resource.SchemaRequest, response *resource.SchemaResponse) {
	response.Schema = E(nil).schema()
}

func (k kind[T, E]) Create(ctx context.Context, request resource.CreateRequest, response *resource.CreateResponse) {
	e := E(new(T))
	response.Diagnostics.Append(request.Plan.Get(ctx, e)...)
	k.with(&response.Diagnostics, true, e.create)
	if !response.Diagnostics.HasError() {
		response.Diagnostics.Append(response.State.Set(ctx, e)...)
	}
}

func (k kind[T, E]) Read(ctx context.Context, request resource.ReadRequest, response *resource.ReadResponse) {
	e, gone := E(new(T)), false
	response.Diagnostics.Append(request.State.Get(ctx, e)...)
	k.with(&response.Diagnostics, false, func(w *world.World) error {
		err := e.read(w)
		gone = errors.Is(err, errGone)
		if gone {
			return nil
		}
		return err
	})
	if gone {
		response.State.RemoveResource(ctx)
	} else if !response.Diagnostics.HasError() {
		response.Diagnostics.Append(response.State.Set(ctx, e)...)
	}
}

func (k kind[T, E]) Update(ctx context.Context, request resource.UpdateRequest, response *resource.UpdateResponse) {
	e, prior := E(new(T)), new(T)
	response.Diagnostics.Append(request.Plan.Get(ctx, e)...)
	response.Diagnostics.Append(request.State.Get(ctx, prior)...)
	k.with(&response.Diagnostics, true, func(w *world.World) error { return e.update(w, prior) })
	if !response.Diagnostics.HasError() {
		response.Diagnostics.Append(response.State.Set(ctx, e)...)
	}
}

func (k kind[T, E]) Delete(ctx context.Context, request resource.DeleteRequest, response *resource.DeleteResponse) {
	e := E(new(T))
	response.Diagnostics.Append(request.State.Get(ctx, e)...)
	k.with(&response.Diagnostics, true, e.remove)
}

func (kind[T, E]) ImportState(ctx context.Context, request resource.ImportStateRequest, response *resource.ImportStateResponse) {
	resource.ImportStatePassthroughID(ctx, path.Root("id"), request, response)
}
