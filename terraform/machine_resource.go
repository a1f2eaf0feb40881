package terraform

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/inventory/fleetfile"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/terraform/internal/value"
)

// machineResource is berth_machine.
type machineResource struct{ s *session }

var (
	_ resource.ResourceWithModifyPlan     = machineResource{}
	_ resource.ResourceWithValidateConfig = machineResource{}
	_ resource.ResourceWithImportState    = machineResource{}
)

// reportFields are what a fleet file says of a machine: the arguments of berth_machine, and outputs of berth_machines.
var reportFields = fields[*inventory.Machine]{
	textField("arch", "Its architecture, such as `amd64`.", func(m *inventory.Machine) inventory.Arch { return m.Arch }),
	numberField("cores", "Its logical CPUs.", func(m *inventory.Machine) any { return value.Number(m.Cores) }),
	textField("mem", "Its memory, such as `64G`.", func(m *inventory.Machine) string { return sizeText(m.Mem) }),
	textField("root_disk", "The size of its root disk.", func(m *inventory.Machine) string { return sizeText(m.RootDisk) }),
	unknowableListField("disks", "The sizes of its spare disks.", func(m *inventory.Machine) []string {
		if m.Disks == nil {
			return nil
		}
		sizes := make([]string, len(m.Disks))
		for i, size := range m.Disks {
			sizes[i] = size.String()
		}
		return sizes
	}),
	textField("zone", "Its zone.", func(m *inventory.Machine) string { return m.Zone }),
	mapField("domains", "Its other failure domains, by kind, such as `{ rack = \"r1\" }`.", func(m *inventory.Machine) value.Map { return value.TextMap(m.Domains) }),
	textField("pool", "Its resource pool.", func(m *inventory.Machine) string { return m.Pool }),
	listField("tags", "Its tags.", func(m *inventory.Machine) []string { return m.Tags }),
	unknowableListField("spaces", "The spaces that it is in.", func(m *inventory.Machine) []string { return m.Spaces }),
	unknowableListField("features", "Its features, such as `kvm`.", func(m *inventory.Machine) []string { return m.Features }),
	textField("platform", "`metal`, `lpar`, `vm` or `container`.", func(m *inventory.Machine) inventory.Platform { return m.Platform }),
	textField("base", "What it runs, such as `ubuntu@24.04`.", func(m *inventory.Machine) inventory.Base { return m.Base }),
	textField("address", "Where to reach it.", func(m *inventory.Machine) string { return m.Address }),
	textField("ssh_user", "The user to log in as.", func(m *inventory.Machine) string { return m.SSHUser }),
	textField("unavailable", "Why it is out of service, if it is. A host on it is then down.", func(m *inventory.Machine) string { return m.Unavailable }),
}

// unknowableListField tells a list that is empty from one that berth does not know.
func unknowableListField(name, about string, get func(*inventory.Machine) []string) field[*inventory.Machine] {
	f := listField(name, about+" Null means unknown, and an empty list none.", get)
	f.get = func(m *inventory.Machine) any {
		if texts := get(m); texts != nil {
			return value.TextList(texts)
		}
		return nil
	}
	return f
}

func (machineResource) Metadata(_ context.Context, _ resource.MetadataRequest, response *resource.MetadataResponse) {
	response.TypeName = "berth_machine"
}

func (machineResource) Schema(_ context.Context, _ resource.SchemaRequest, response *resource.SchemaResponse) {
	attributes := nameArgument("The machine's name.")
	for name, output := range reportFields.attributes() {
		argument := textArgument(output.GetMarkdownDescription())
		switch output.(type) {
		case schema.Int64Attribute:
			attributes[name] = numberArgument(argument.MarkdownDescription)
		case schema.ListAttribute:
			attributes[name] = listArgument(argument.MarkdownDescription)
		case schema.MapAttribute:
			attributes[name] = mapArgument(argument.MarkdownDescription)
		default:
			attributes[name] = argument
		}
	}
	response.Schema = schema.Schema{
		MarkdownDescription: "A manual machine in the inventory, as an entry of a fleet file is. Import one by its name.",
		Attributes:          attributes,
	}
}

// machineOf reads the arguments that are known as an entry of a fleet file.
func machineOf(arguments value.Map, diagnostics *diag.Diagnostics) inventory.Machine {
	var positions sourceMap
	var mistakes document.Mistakes
	entry := positions.object(arguments, path.Empty(), func(name string) string { return name })
	if entry.Get("name") == nil {
		addField(entry, "name", document.NewString("unknown", entry.At))
	}
	root := &document.Node{Kind: document.Map}
	addField(root, "machines", &document.Node{Kind: document.List, Items: []*document.Node{entry}})
	machines, _ := fleetfile.Decode(root, &mistakes)
	if len(mistakes) == 0 {
		mistakes.AddError(document.Position{}, inventory.Validate(machines))
	}
	for _, mistake := range mistakes {
		if attribute, _, found := positions.attribute(mistake.Position); found && len(attribute.Steps()) > 0 {
			diagnostics.AddAttributeError(attribute, "Invalid machine", mistake.Message)
		} else {
			diagnostics.AddError("Invalid machine", mistake.Message)
		}
	}
	if len(machines) == 0 {
		return inventory.Machine{}
	}
	return machines[0]
}

func (machineResource) ValidateConfig(_ context.Context, request resource.ValidateConfigRequest, response *resource.ValidateConfigResponse) {
	machineOf(argumentsOf(request.Config.Raw, &response.Diagnostics), &response.Diagnostics)
}

func (machineResource) ImportState(ctx context.Context, request resource.ImportStateRequest, response *resource.ImportStateResponse) {
	resource.ImportStatePassthroughID(ctx, path.Root("name"), request, response)
	response.Diagnostics.Append(response.Private.SetKey(ctx, importingKey, []byte("true"))...)
}

// importingKey is in a machine's private state between its import and its first reading.
const importingKey = "importing"

func (r machineResource) ModifyPlan(_ context.Context, request resource.ModifyPlanRequest, _ *resource.ModifyPlanResponse) {
	if !request.Plan.Raw.IsNull() && !request.Plan.Raw.Equal(request.State.Raw) {
		r.s.awaitsMachines.Store(true)
	}
}

func (s *session) machine(ctx context.Context, name string) (*inventory.Machine, error) {
	list, err := s.berth.Machines(ctx, provider.MachineQuery{Names: []string{name}})
	if err != nil {
		return nil, err
	}
	return &list.Machines[0], nil
}

// differences gives the arguments in which the inventory's entry differs from a declared one. It leaves
// out what berth machines set has overridden, and everything if an agent or a source reports on the machine too.
func differences(declared, stored *inventory.Machine) value.Map {
	changed := value.Map{}
	if len(stored.ReportedBy) > 1 {
		return changed
	}
	for _, f := range reportFields {
		key := strings.ReplaceAll(f.name, "_", "-")
		overridden := slices.ContainsFunc(stored.Overridden, func(override string) bool { return override == key || strings.HasPrefix(override, key+".") })
		if !overridden && !reflect.DeepEqual(f.get(declared), f.get(stored)) {
			changed[f.name] = f.get(stored)
		}
	}
	return changed
}

func (r machineResource) Create(ctx context.Context, request resource.CreateRequest, response *resource.CreateResponse) {
	diagnostics := &response.Diagnostics
	declared := machineOf(argumentsOf(request.Plan.Raw, diagnostics), diagnostics)
	if diagnostics.HasError() {
		return
	}
	stored, err := r.s.sameMachine(ctx, &declared)
	switch {
	case err != nil:
		diagnostics.AddError("Cannot add machine "+declared.Name, err.Error())
	case stored == nil:
		r.put(ctx, declared, diagnostics)
	case stored.Name == declared.Name && stored.SourceName() == inventory.ManualSource && len(stored.ReportedBy) <= 1 && len(differences(&declared, stored)) == 0:
		diagnostics.AddAttributeWarning(path.Root("name"), "Machine "+declared.Name+" is in the inventory already",
			"Its entry is just as it is declared here, as after an apply that was killed, so this resource takes it over.")
	default:
		diagnostics.AddAttributeError(path.Root("name"), "Machine "+declared.Name+" is in the inventory already",
			fmt.Sprintf("berth machines show %[1]s shows it. To manage that entry here, import it:\n\n  tofu import berth_machine.NAME %[1]s", stored.Name))
	}
	if !diagnostics.HasError() {
		response.State.Raw = request.Plan.Raw
	}
}

// sameMachine finds the entry that adding a machine would change, under its name or another. It is nil if there is none.
func (s *session) sameMachine(ctx context.Context, m *inventory.Machine) (*inventory.Machine, error) {
	list, err := s.berth.Machines(ctx, provider.MachineQuery{})
	if err != nil {
		return nil, err
	}
	entries := inventory.Pointers(list.Machines)
	if at := slices.IndexFunc(entries, func(other *inventory.Machine) bool { return strings.EqualFold(other.Name, m.Name) }); at >= 0 {
		return entries[at], nil
	}
	for _, twin := range inventory.FindTwins(append(entries, m)) {
		if twin.Later == len(list.Machines) {
			return entries[twin.Earlier], nil
		}
	}
	return nil, nil
}

func (r machineResource) put(ctx context.Context, m inventory.Machine, diagnostics *diag.Diagnostics) {
	if _, err := r.s.berth.AddMachines(ctx, []inventory.Machine{m}); err != nil {
		diagnostics.AddError("Cannot store machine "+m.Name, err.Error())
	}
}

func (r machineResource) Update(ctx context.Context, request resource.UpdateRequest, response *resource.UpdateResponse) {
	diagnostics := &response.Diagnostics
	if declared := machineOf(argumentsOf(request.Plan.Raw, diagnostics), diagnostics); !diagnostics.HasError() {
		r.put(ctx, declared, diagnostics)
	}
	if !diagnostics.HasError() {
		response.State.Raw = request.Plan.Raw
	}
}

func (r machineResource) Read(ctx context.Context, request resource.ReadRequest, response *resource.ReadResponse) {
	diagnostics := &response.Diagnostics
	arguments := argumentsOf(request.State.Raw, diagnostics)
	declared := machineOf(arguments, diagnostics)
	importing, _ := request.Private.GetKey(ctx, importingKey) // which fails only for a reserved key
	if diagnostics.HasError() || r.s.unconfigured {
		return
	}
	stored, err := r.s.machine(ctx, declared.Name)
	switch {
	case errors.Is(err, provider.ErrNotFound):
		response.State.RemoveResource(ctx)
		return
	case err != nil:
		diagnostics.AddError("Cannot read machine "+declared.Name, err.Error())
		return
	case importing != nil && stored.Controlled():
		diagnostics.AddError("Machine "+declared.Name+" is not a manual one", "It comes from source "+stored.Source+". The data source berth_machines reads it.")
		return
	case importing != nil:
		stored.ReportedBy, stored.Overridden = nil, nil
		diagnostics.Append(response.Private.SetKey(ctx, importingKey, nil)...)
	}
	maps.Copy(arguments, differences(&declared, stored))
	setArguments(&response.State.Raw, arguments, diagnostics)
}

func (r machineResource) Delete(ctx context.Context, request resource.DeleteRequest, response *resource.DeleteResponse) {
	name := value.As[string](argumentsOf(request.State.Raw, &response.Diagnostics)["name"])
	_, err := r.s.berth.RemoveMachines(ctx, []string{name})
	switch {
	case errors.Is(err, provider.ErrHeld):
		response.Diagnostics.AddError("Cannot remove machine "+name, err.Error()+"\n\nFirst move its host to another machine, with berth drain or berth replace. "+
			"Or put this resource back, and shrink that model in an apply of its own: Terraform removes a machine before it changes a model that depends on it.")
	case err != nil && !errors.Is(err, provider.ErrNotFound):
		response.Diagnostics.AddError("Cannot remove machine "+name, err.Error())
	}
}
