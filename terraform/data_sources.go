package terraform

import (
	"context"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	datasourceschema "github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"

	"github.com/berth-project/berth/internal/cli/view"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/terraform/internal/bypass"
	"github.com/berth-project/berth/terraform/internal/value"
)

// dataSource turns arguments into outputs.
type dataSource struct {
	s           *session
	name, about string
	attributes  []map[string]schema.Attribute
	read        func(ctx context.Context, arguments value.Map, diagnostics *diag.Diagnostics) value.Map
}

func (d dataSource) Metadata(_ context.Context, _ datasource.MetadataRequest, response *datasource.MetadataResponse) {
	response.TypeName = d.name
}

func (d dataSource) Schema(_ context.Context, _ datasource.SchemaRequest, response *datasource.SchemaResponse) {
	response.Schema = datasourceschema.Schema{MarkdownDescription: d.about, Attributes: attributesOf[datasourceschema.Attribute](d.attributes...)}
}

func (d dataSource) Read(ctx context.Context, request datasource.ReadRequest, response *datasource.ReadResponse) {
	arguments := allArguments(ctx, request.Config.Raw, &response.Diagnostics)
	if d.s.unconfigured {
		response.Diagnostics.AddError("The provider's arguments are not known yet", "Have this data source depend on whatever makes them known, so that it is read in the apply.")
	}
	if response.Diagnostics.HasError() {
		return
	}
	ctx, cancel := withTimeout(ctx, arguments, "read")
	defer cancel()
	bypass.From(ctx).New = d.read(ctx, arguments, &response.Diagnostics)
}

func modelName(about string) map[string]schema.Attribute {
	return map[string]schema.Attribute{"name": schema.StringAttribute{Required: true, MarkdownDescription: about}}
}

func (s *session) machinesDataSource() datasource.DataSource {
	arguments := map[string]schema.Attribute{
		"constraints": textArgument("Only the machines that meet these, such as `mem=64G tags=nvme zones=az1`."),
		"free":        boolArgument("Only the machines that a model could take now."),
	}
	return dataSource{s, "berth_machines", "The machines of the inventory that match.",
		[]map[string]schema.Attribute{arguments, machineListFields.attributes()}, s.readMachines}
}

var machineListFields = fields[[]inventory.Machine]{
	listField("names", "Their names, in order.", func(machines []inventory.Machine) []string {
		names := make([]string, len(machines))
		for i := range machines {
			names[i] = machines[i].Name
		}
		return names
	}),
	entriesField("machines", "The machines, by name.", machineFields, func(machines []inventory.Machine) map[string]*inventory.Machine {
		byName := make(map[string]*inventory.Machine, len(machines))
		for i := range machines {
			byName[machines[i].Name] = &machines[i]
		}
		return byName
	}),
}

var machineFields = slices.Concat(reportFields, fields[*inventory.Machine]{
	textField("name", "The machine's name, which is its key.", func(m *inventory.Machine) string { return m.Name }),
	textField("source", "Where it comes from.", (*inventory.Machine).SourceName),
	textField("instance_id", "Its id there, such as a MAAS system id.", func(m *inventory.Machine) string { return m.InstanceID }),
	textField("model", "The model that holds it, if one does.", func(m *inventory.Machine) string { return m.Model }),
	textField("in_use", "What else runs on it, if anything does.", func(m *inventory.Machine) string { return m.InUse }),
	textField("taken", "Who has it in its model's place, if anyone does.", func(m *inventory.Machine) string { return m.Taken }),
	boolField("cordoned", "Whether it takes nothing new.", func(m *inventory.Machine) bool { return m.Cordoned }),
})

func (s *session) readMachines(ctx context.Context, arguments value.Map, diagnostics *diag.Diagnostics) value.Map {
	asked, err := constraints.Parse(value.As[string](arguments["constraints"]))
	if err != nil {
		diagnostics.AddAttributeError(path.Root("constraints"), "Invalid constraints", err.Error())
		return nil
	}
	list, err := s.berth.Machines(ctx, provider.MachineQuery{Constraints: asked, FreeOnly: value.As[bool](arguments["free"])})
	if err != nil {
		diagnostics.AddError("Cannot list the machines", err.Error())
		return nil
	}
	for _, notice := range list.Notices {
		diagnostics.AddAttributeWarning(path.Root("constraints"), "Notice on the machines that match", notice)
	}
	return machineListFields.of(list.Machines)
}

func (s *session) modelDataSource() datasource.DataSource {
	return dataSource{s, "berth_model", "A model as it is, whoever manages it.",
		[]map[string]schema.Attribute{modelName("The model's name."), modelFields.attributes(), verdictFields.attributes()}, s.readStatus}
}

var verdictFields = fields[*provider.Plan]{
	boolField("ok", "Whether nothing is wrong with it and berth can see so, as `berth status --check` asks.", func(status *provider.Plan) bool {
		return status.Verdict != nil && status.Verdict.AllClear()
	}),
	listField("problems", "What is wrong with it, in words.", func(status *provider.Plan) []string { return view.DescribeVerdict(status, view.Ago).AllFindings() }),
}

func (s *session) readStatus(ctx context.Context, arguments value.Map, diagnostics *diag.Diagnostics) (outputs value.Map) {
	name := value.As[string](arguments["name"])
	status, err := s.readModel(ctx, name, diagnostics)
	if err == nil {
		outputs, err = describe(ctx, s.berth, status, nil)
	}
	if err != nil {
		diagnostics.AddAttributeError(path.Root("name"), "Cannot read model "+name, err.Error())
		return nil
	}
	if status.Redacted {
		diagnostics.AddAttributeWarning(path.Root("name"), "The options of model "+name+" are withheld",
			"The credentials have the role reader, so what may be secret is empty here. To deploy from this model, use the role operator.")
	}
	maps.Copy(outputs, verdictFields.of(status))
	return outputs
}

func (s *session) planDataSource() datasource.DataSource {
	return dataSource{s, "berth_plan", "What a `berth_model` with these arguments would hold. It reserves nothing, so the next reading may name other machines.",
		[]map[string]schema.Attribute{modelName("The name of the model, which need not exist."), requestArguments, modelFields.attributes(), changesFields.attributes()}, s.readPlan}
}

var changeFields = fields[provider.Change]{
	textField("action", "Such as `add-host` or `remove-unit`.", func(c provider.Change) provider.Action { return c.Action }),
	textField("name", "The host, container, unit, application or model.", func(c provider.Change) string { return c.Name }),
	textField("machine", "The machine that it concerns.", func(c provider.Change) string { return c.Machine }),
	textField("detail", "What changes, where the action leaves that open.", func(c provider.Change) string { return c.Detail }),
}

var changesFields = fields[[]provider.Change]{{
	name: "changes",
	attribute: schema.ListNestedAttribute{
		Computed: true, NestedObject: schema.NestedAttributeObject{Attributes: changeFields.attributes()},
		MarkdownDescription: "What it would change in the model.",
	},
	get: func(changes []provider.Change) any {
		list := make(value.List, len(changes))
		for i, change := range changes {
			list[i] = changeFields.of(change)
		}
		return list
	},
}}

func (s *session) readPlan(ctx context.Context, arguments value.Map, diagnostics *diag.Diagnostics) (outputs value.Map) {
	d := declare(arguments)
	var plan *provider.Plan
	err := d.mistakes.Err()
	if err == nil {
		plan, err = s.berth.Plan(ctx, d.request)
	}
	if err == nil {
		outputs, err = describe(ctx, s.berth, plan, nil)
	}
	if err != nil {
		diagnostics.Append(d.explain("plan", err)...)
		return nil
	}
	diagnostics.Append(d.warn(slices.Concat(d.notices, plan.Notices))...)
	maps.Copy(outputs, changesFields.of(plan.Changes))
	return outputs
}
