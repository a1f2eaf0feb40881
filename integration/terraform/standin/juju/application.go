package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/berth-project/berth/integration/terraform/standin/world"
)

type application struct {
	ID          types.String      `tfsdk:"id"`
	ModelUUID   types.String      `tfsdk:"model_uuid"`
	ModelType   types.String      `tfsdk:"model_type"`
	Name        types.String      `tfsdk:"name"`
	Machines    types.Set         `tfsdk:"machines"`
	Units       types.Int64       `tfsdk:"units"`
	UnitNumbers types.Set         `tfsdk:"unit_numbers"`
	Config      map[string]string `tfsdk:"config"`
	Constraints types.String      `tfsdk:"constraints"`
	Trust       types.Bool        `tfsdk:"trust"`
	Storage     map[string]string `tfsdk:"storage_directives"`
	Resources   map[string]string `tfsdk:"resources"`
	Bindings    []binding         `tfsdk:"endpoint_bindings"`
	Charm       []charm           `tfsdk:"charm"`
	Expose      []exposure        `tfsdk:"expose"`
}

type binding struct {
	Endpoint types.String `tfsdk:"endpoint"`
	Space    string       `tfsdk:"space"`
}

type charm struct {
	Name     string       `tfsdk:"name"`
	Channel  types.String `tfsdk:"channel"`
	Revision types.Int64  `tfsdk:"revision"`
	Base     types.String `tfsdk:"base"`
}

type exposure struct {
	Endpoints types.String `tfsdk:"endpoints"`
	Spaces    types.String `tfsdk:"spaces"`
	CIDRs     types.String `tfsdk:"cidrs"`
}

const defaultSpace = "alpha"

var validName = regexp.MustCompile(`^[a-z][a-z0-9]*(-[a-z0-9]*[a-z][a-z0-9]*)*$`)

func (a *application) create(w *world.World) error {
	c := a.Charm[0]
	name := cmp.Or(a.Name.ValueString(), c.Name)
	constraints, err := canonicalConstraints(a.Constraints.ValueString())
	isSubordinate := slices.Contains(w.Subordinates, name)
	switch {
	case err != nil:
		return err
	case !validName.MatchString(name) || !validName.MatchString(c.Name) || w.Applications[name] != nil:
		return fmt.Errorf("cannot deploy charm %q as %q", c.Name, name)
	case isSubordinate && constraints != "":
		return errors.New("subordinate application must be deployed without constraints")
	case !isSubordinate && !strings.Contains(constraints, "arch="):
		constraints = strings.TrimSpace("arch=amd64 " + constraints)
	}
	w.Applications[name] = &world.Application{
		Charm: c.Name, Channel: "latest/stable", Revision: 1, Base: cmp.Or(c.Base.ValueString(), world.DefaultBase), Constraints: constraints, Units: map[string]string{},
	}
	a.ID, a.Name = types.StringValue(a.ModelUUID.ValueString()+":"+name), types.StringValue(name)
	if a.Units.IsUnknown() {
		a.Units = types.Int64Value(1)
	}
	return a.update(w, &application{})
}

func (a *application) update(w *world.World, prior *application) error {
	name, c := a.Name.ValueString(), a.Charm[0]
	actual := w.Applications[name]
	actual.Channel, actual.Revision = cmp.Or(c.Channel.ValueString(), actual.Channel), cmp.Or(c.Revision.ValueInt64(), actual.Revision)
	actual.Trust, actual.Config, actual.Bindings, actual.Exposure = a.Trust.ValueBool(), a.Config, map[string]string{}, nil
	for _, b := range a.Bindings {
		actual.Bindings[b.Endpoint.ValueString()] = b.Space
	}
	for _, e := range a.Expose {
		actual.Exposure = &[3]string{e.Endpoints.ValueString(), e.Spaces.ValueString(), e.CIDRs.ValueString()}
	}
	if err := a.updateUnits(w, prior); err != nil {
		return err
	}
	if a.Machines.IsUnknown() {
		a.Machines = setOf(nil)
	}
	return a.read(w)
}

func (a *application) updateUnits(w *world.World, prior *application) error {
	name := a.Name.ValueString()
	actual, wanted, had := w.Applications[name], textsOf(a.Machines), textsOf(prior.Machines)
	added := slices.DeleteFunc(slices.Clone(wanted), func(machine string) bool { return slices.Contains(had, machine) })
	if !a.Machines.IsUnknown() && !a.Machines.IsNull() {
		w.RemoveUnits(actual, func(machine string) bool { return slices.Contains(had, machine) && !slices.Contains(wanted, machine) })
	} else if !slices.Contains(w.Subordinates, name) {
		more := int(a.Units.ValueInt64()) - len(actual.Units)
		added = make([]string, max(0, more))
		w.RemoveUnits(actual, func(string) bool {
			more++
			return more <= 0
		})
	}
	for _, machine := range added {
		if err := w.AddUnit(name, machine); err != nil {
			return err
		}
	}
	return nil
}

// read leaves storage_directives and resources as they are, so an import has none.
func (a *application) read(w *world.World) error {
	id, err := splitID(w, a.ID, 2)
	if err != nil {
		return err
	}
	actual := w.Applications[id[0]]
	if actual == nil {
		return errGone
	}
	a.ModelUUID, a.Name, a.Trust = types.StringValue(w.UUID), types.StringValue(id[0]), types.BoolValue(actual.Trust)
	a.ModelType = types.StringValue(map[bool]string{false: "iaas", true: "caas"}[w.Kubernetes])
	a.Charm = []charm{{actual.Charm, types.StringValue(actual.Channel), types.Int64Value(actual.Revision), types.StringValue(actual.Base)}}
	a.Constraints = readConstraints(a.Constraints, types.StringValue(actual.Constraints))
	a.readUnits(w, actual)
	a.readBindings(actual.Bindings)
	if len(actual.Config) > 0 {
		a.Config = maps.Clone(actual.Config)
	}
	a.Expose = []exposure{}
	if e := actual.Exposure; e != nil {
		a.Expose = []exposure{{textOrNull(e[0]), textOrNull(e[1]), textOrNull(strings.TrimPrefix(e[2], "0.0.0.0/0,::/0"))}}
	}
	return nil
}

func (a *application) readUnits(w *world.World, actual *world.Application) {
	a.Units, a.UnitNumbers = types.Int64Value(int64(len(actual.Units))), types.SetNull(types.StringType)
	if slices.Contains(w.Subordinates, a.Name.ValueString()) {
		a.Units = types.Int64Value(1)
	}
	var numbers []string
	for unit := range actual.Units {
		numbers = append(numbers, unit[strings.Index(unit, "/")+1:])
	}
	if len(numbers) > 0 {
		a.UnitNumbers = setOf(numbers)
	}
	if len(numbers) > 0 && !w.Kubernetes {
		a.Machines = setOf(slices.Collect(maps.Values(actual.Units)))
	}
}

// readBindings gives only those that differ from the default, and leaves the state as it is if there are none.
func (a *application) readBindings(actual map[string]string) {
	var bindings []binding
	fallback := cmp.Or(actual[""], defaultSpace)
	for endpoint, space := range actual {
		if endpoint == "" && space != defaultSpace || endpoint != "" && space != fallback {
			bindings = append(bindings, binding{textOrNull(endpoint), space})
		}
	}
	if len(bindings) > 0 {
		a.Bindings = bindings
	}
}

func (a *application) remove(w *world.World) error { //nolint:unparam // as entity asks
	w.RemoveApplication(a.Name.ValueString())
	return nil
}
