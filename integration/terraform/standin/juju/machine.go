package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/berth-project/berth/integration/terraform/standin/world"
)

type machine struct {
	ID              types.String      `tfsdk:"id"`
	ModelUUID       types.String      `tfsdk:"model_uuid"`
	Name            types.String      `tfsdk:"name"`
	Annotations     map[string]string `tfsdk:"annotations"`
	Constraints     types.String      `tfsdk:"constraints"`
	Disks           types.String      `tfsdk:"disks"`
	Base            types.String      `tfsdk:"base"`
	Placement       types.String      `tfsdk:"placement"`
	MachineID       types.String      `tfsdk:"machine_id"`
	SSHAddress      types.String      `tfsdk:"ssh_address"`
	PublicKeyFile   types.String      `tfsdk:"public_key_file"`
	PrivateKeyFile  types.String      `tfsdk:"private_key_file"`
	Hostname        types.String      `tfsdk:"hostname"`
	WaitForHostname types.Bool        `tfsdk:"wait_for_hostname"`
}

func (*machine) schema() schema.Schema {
	notOverSSH := stringvalidator.ConflictsWith(siblings("ssh_address")...)
	together := func(others ...string) schema.StringAttribute {
		return schema.StringAttribute{Optional: true, PlanModifiers: modifiers(replaceIfConfigured), Validators: validators(stringvalidator.AlsoRequires(siblings(others...)...))}
	}
	return schema.Schema{Attributes: map[string]schema.Attribute{
		"id":                idAttribute,
		"model_uuid":        modelAttribute,
		"name":              schema.StringAttribute{Optional: true, Computed: true, PlanModifiers: modifiers(keepState)},
		"annotations":       textMap,
		"constraints":       schema.StringAttribute{Optional: true, Computed: true, PlanModifiers: modifiers(replaceIfOther), Validators: validators(notOverSSH)},
		"disks":             schema.StringAttribute{Optional: true, PlanModifiers: modifiers(replaceIfConfigured), Validators: validators(notOverSSH)},
		"base":              schema.StringAttribute{Optional: true, Computed: true, PlanModifiers: modifiers(replaceIfConfigured, keepState), Validators: validators(notOverSSH, isBase)},
		"placement":         schema.StringAttribute{Optional: true, PlanModifiers: modifiers(replaceIfConfigured, keepState), Validators: validators(notOverSSH)},
		"machine_id":        schema.StringAttribute{Computed: true},
		"ssh_address":       together("public_key_file", "private_key_file"),
		"public_key_file":   together("ssh_address", "private_key_file"),
		"private_key_file":  together("ssh_address", "public_key_file"),
		"hostname":          schema.StringAttribute{Computed: true, PlanModifiers: modifiers(keepState)},
		"wait_for_hostname": schema.BoolAttribute{Optional: true},
	}}
}

func (m *machine) create(w *world.World) error {
	placement := m.Placement.ValueString()
	if !m.SSHAddress.IsNull() {
		_, address, hasUser := strings.Cut(m.SSHAddress.ValueString(), "@")
		if !hasUser {
			return errors.New("invalid ssh_address, expected <user@host>")
		}
		placement = "ssh:" + address
	}
	constraints, err := canonicalConstraints(m.Constraints.ValueString())
	if err != nil {
		return err
	}
	id, err := w.AddMachine(placement, world.Machine{Base: m.Base.ValueString(), Constraints: constraints, Annotations: m.Annotations})
	if err != nil {
		return err
	}
	m.ID = types.StringValue(m.ModelUUID.ValueString() + ":" + id + ":" + cmp.Or(m.Name.ValueString(), "machine-"+id))
	return m.read(w)
}

// read leaves placement and the SSH arguments as they are, so an import has none.
func (m *machine) read(w *world.World) error {
	id, err := splitID(w, m.ID, 3)
	if err != nil {
		return err
	}
	actual := w.Machines[id[0]]
	if actual == nil {
		return fmt.Errorf("no status returned for machine %s", id[0])
	}
	m.ModelUUID, m.MachineID, m.Name = types.StringValue(w.UUID), types.StringValue(id[0]), types.StringValue(id[1])
	m.Base, m.Hostname = types.StringValue(actual.Base), types.StringValue(actual.Instance)
	m.Constraints, m.Annotations = readConstraints(m.Constraints, textOrNull(actual.Constraints)), nil
	if len(actual.Annotations) > 0 {
		m.Annotations = actual.Annotations
	}
	return nil
}

// update changes only the annotations. Any other argument keeps its prior value, which Terraform then reports as inconsistent.
func (m *machine) update(w *world.World, prior *machine) error { //nolint:unparam // as entity asks
	w.Machines[prior.MachineID.ValueString()].Annotations, prior.Annotations = m.Annotations, m.Annotations
	*m = *prior
	return nil
}

func (m *machine) remove(w *world.World) error { return w.RemoveMachine(m.MachineID.ValueString()) }
