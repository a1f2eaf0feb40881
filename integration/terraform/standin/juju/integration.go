package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/setvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/setplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/berth-project/berth/integration/terraform/standin/world"
)

type integration struct {
	ID        types.String `tfsdk:"id"`
	ModelUUID types.String `tfsdk:"model_uuid"`
	Via       types.String `tfsdk:"via"`
	Ends      []end        `tfsdk:"application"`
}

type end struct {
	Name       types.String `tfsdk:"name"`
	Endpoint   types.String `tfsdk:"endpoint"`
	OfferURL   types.String `tfsdk:"offer_url"`
	Controller types.String `tfsdk:"offering_controller"`
}

func (*integration) schema() schema.Schema {
	notNamed := stringvalidator.ConflictsWith(siblings("name")...)
	return schema.Schema{
		Attributes: map[string]schema.Attribute{
			"id": idAttribute, "model_uuid": modelAttribute, "via": schema.StringAttribute{Optional: true, PlanModifiers: modifiers(replace)},
		},
		Blocks: map[string]schema.Block{"application": schema.SetNestedBlock{
			Validators: []validator.Set{setvalidator.SizeBetween(2, 2), setvalidator.IsRequired()},
			NestedObject: schema.NestedBlockObject{Attributes: map[string]schema.Attribute{
				"name": schema.StringAttribute{Optional: true, Computed: true, PlanModifiers: modifiers(replace),
					Validators: validators(stringvalidator.AtLeastOneOf(siblings("offer_url")...))},
				"endpoint": schema.StringAttribute{Optional: true, Computed: true, PlanModifiers: modifiers(replace)},
				"offer_url": schema.StringAttribute{Optional: true, PlanModifiers: modifiers(replace),
					Validators: validators(notNamed, matches(`^([^:/]+/)?[^:/.]+\.[^:/.]+$`))},
				"offering_controller": schema.StringAttribute{Optional: true, PlanModifiers: modifiers(replace), Validators: validators(notNamed)},
			}},
		}},
	}
}

func (i *integration) create(w *world.World) error {
	var names, relation [2]string
	for at, e := range i.Ends {
		names[at] = e.Name.ValueString()
		if url := e.OfferURL.ValueString(); url != "" {
			names[at] = url[strings.LastIndex(url, ".")+1:]
			w.Remotes[names[at]] = strings.TrimPrefix(e.Controller.ValueString()+":"+url, ":")
		} else if w.Applications[names[at]] == nil {
			return fmt.Errorf("application %q not found", names[at])
		}
	}
	for at, e := range i.Ends {
		// Juju would infer a missing endpoint from the charms.
		relation[at] = names[at] + ":" + cmp.Or(e.Endpoint.ValueString(), "for-"+cmp.Or(i.Ends[1-at].Endpoint.ValueString(), names[1-at]))
	}
	if slices.Contains(w.Relations, relation) || slices.Contains(w.Relations, [2]string{relation[1], relation[0]}) {
		return fmt.Errorf("relation %v already exists", relation)
	}
	w.Relations = append(w.Relations, relation)
	i.ID = types.StringValue(i.ModelUUID.ValueString() + ":" + relation[0] + ":" + relation[1])
	return i.read(w)
}

// read finds a relation only if the id has its provider first.
func (i *integration) read(w *world.World) error {
	id, err := splitID(w, i.ID, 5)
	if err != nil {
		return err
	}
	if !slices.Contains(w.Relations, [2]string{id[0] + ":" + id[1], id[2] + ":" + id[3]}) {
		return errGone
	}
	i.ModelUUID, i.Ends = types.StringValue(w.UUID), nil
	for pair := range slices.Chunk(id, 2) {
		e := end{Name: types.StringValue(pair[0]), Endpoint: types.StringValue(pair[1])}
		if url := w.Remotes[pair[0]]; url != "" {
			cut := strings.Index(url, ":")
			e.Name, e.Controller, e.OfferURL = types.StringNull(), textOrNull(url[:max(0, cut)]), types.StringValue(url[cut+1:])
		}
		i.Ends = append(i.Ends, e)
	}
	return nil
}

func (*integration) update(*world.World, *integration) error { return nil }

func (i *integration) remove(w *world.World) error { //nolint:unparam // as entity asks
	w.Relations = slices.DeleteFunc(w.Relations, func(r [2]string) bool { return i.ID.ValueString() == w.UUID+":"+r[0]+":"+r[1] })
	w.Destroyed = append(w.Destroyed, "relation "+strings.TrimPrefix(i.ID.ValueString(), w.UUID+":"))
	return nil
}

type offer struct {
	ID          types.String `tfsdk:"id"`
	URL         types.String `tfsdk:"url"`
	ModelUUID   types.String `tfsdk:"model_uuid"`
	Name        types.String `tfsdk:"name"`
	Application string       `tfsdk:"application_name"`
	Endpoints   []string     `tfsdk:"endpoints"`
}

func (*offer) schema() schema.Schema {
	return schema.Schema{Attributes: map[string]schema.Attribute{
		"id": idAttribute, "url": idAttribute, "model_uuid": modelAttribute,
		"name":             schema.StringAttribute{Optional: true, Computed: true, PlanModifiers: modifiers(replace, keepState)},
		"application_name": schema.StringAttribute{Required: true, PlanModifiers: modifiers(replace)},
		"endpoints":        schema.SetAttribute{Required: true, ElementType: types.StringType, PlanModifiers: []planmodifier.Set{setplanmodifier.RequiresReplace()}},
	}}
}

func (o *offer) create(w *world.World) error {
	name := cmp.Or(o.Name.ValueString(), o.Application)
	if w.Applications[o.Application] == nil || w.Offers[name] != "" {
		return fmt.Errorf("cannot offer %s as %s", o.Application, name)
	}
	w.Offers[name] = o.Application
	o.Name, o.URL = types.StringValue(name), types.StringValue("admin/model."+name)
	o.ID = o.URL
	return nil
}

func (*offer) read(*world.World) error           { return nil }
func (*offer) update(*world.World, *offer) error { return nil }

func (o *offer) remove(w *world.World) error { //nolint:unparam // as entity asks
	delete(w.Offers, o.Name.ValueString())
	return nil
}
