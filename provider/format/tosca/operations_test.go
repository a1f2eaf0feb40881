package tosca_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/format"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/operations"
	"github.com/berth-project/berth/provider/runbook"
)

// stepsOf reads a template, and writes each of its setup steps with its files and inputs, and then its outputs, problems and notices.
// Each step gives the output out. A host's address is its ID.
func stepsOf(t *testing.T, dir, text string) string {
	t.Helper()
	request, notices, err := format.Read(save(t, dir, "service.yaml", text), format.Options{Operations: operations.Identify})
	if err != nil {
		t.Fatal(err)
	}
	draft, err := layout.Expand(&provider.Model{}, *request, nil)
	if err == nil {
		err = runbook.Validate(request.Runbook)
	}
	if err != nil {
		t.Fatal(err)
	}
	for i := range draft.Model.Hosts {
		draft.Model.Hosts[i].Machine = draft.Model.Hosts[i].ID
	}
	view := runbook.NewView(draft.Model, request.Runbook, nil)
	graph, err := view.Setup()
	if err != nil {
		return err.Error()
	}
	var lines []string
	for _, step := range graph.Steps() {
		inputs, err := view.Inputs(&step, "DIR")
		lines = append(lines, fmt.Sprint(runbook.StepName(&step), " on ", runbook.Place(&step).Host, ": ", step.Type, " ",
			slices.Sorted(maps.Keys(view.Operation(&step).Files)), " ", runbook.TextOf(inputs.Values), " ", err))
		step.Outputs = map[string]provider.Expression{"out": provider.Expression(`"from ` + runbook.StepName(&step) + `"`)}
		view.Record(step)
	}
	outputs, problems := view.Outputs()
	return strings.Join(slices.Concat(lines, []string{fmt.Sprint(runbook.TextOf(outputs), problems)}, request.Runbook.Problems, notices), "\n")
}

func templateFolder(t *testing.T) string {
	dir := filepath.Join(t.TempDir(), "template")
	for _, name := range []string{"a.sh", "b.py", "run", "plays/site.yml", "plays/roles/r/tasks/main.yml", "plays/roles/.git/config", "plays/other.yml", "data/key", "../outside.sh"} {
		if err := os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700); err != nil {
			t.Fatal(err)
		}
		save(t, dir, name, name)
	}
	if err := os.Symlink("../outside.sh", filepath.Join(dir, "link.sh")); err != nil {
		t.Fatal(err)
	}
	return dir
}

// The node web gets the operations under test.
const operationsTemplate = header + `
node_types:
  Base:
    derived_from: tosca.nodes.SoftwareComponent
    properties: {port: {type: integer, default: 80}, note: {type: string, required: false}}
    attributes: {key: {type: string}, mode: {type: string, default: plain}}
    artifacts: {secret: data/key, tool: {type: tosca.artifacts.Implementation.Python, file: run}}
    interfaces: {Standard: {inputs: {unset: {type: string}}}}
topology_template:
  inputs: {version: {default: 1.10}, needed: {type: string}, optional: {required: false}, short: {default: hunter2, constraints: [{max_length: 3}]}}
  node_templates:
    webs: {type: Compute, capabilities: {scalable: {properties: {default_instances: 2, max_instances: 2}}}}
    dbs: {type: Compute, attributes: {private_address: localhost}}
    db:
      type: Base
      properties: {port: 5432}
      capabilities: {data_endpoint: {properties: {protocol: pg}}}
      requirements: [{host: dbs}]
      interfaces: {Standard: {create: {implementation: a.sh, outputs: {out: [SELF, key]}}}}
    web:
      type: Base
      requirements: [{host: webs}, {data: {node: db, relationship: {type: ConnectsTo, properties: {user: shop}, interfaces: {Configure: %s}}}}]
      interfaces: {Standard: %s}
  outputs: %s
`

func TestOperations(t *testing.T) {
	dir := templateFolder(t)
	input := func(value string) string { return "{create: {implementation: a.sh, inputs: {x: " + value + "}}}" }
	for _, c := range []struct{ standard, configure, outputs, want string }{
		{standard: "{operations: {start: b.py, create: tool}}", want: "web/0 create on webs-0: python [run] {} <nil>\nweb/0 start on webs-0: python [b.py]"},
		{standard: "{create: plays/site.yml}", want: "ansible [plays/roles/r/tasks/main.yml plays/site.yml] "},
		{standard: "{create: {implementation: {primary: plays/site.yml, dependencies: [secret]}}}", want: "[data/key plays/key plays/roles"},
		{standard: "{create: {implementation: {primary: a.sh, dependencies: [data]}}}", want: "[a.sh data/key]"},
		{standard: "{inputs: {x: 1, y: 2}, create: {implementation: a.sh, inputs: {y: {type: integer, value: no}}}}", want: `{"x":"1","y":"no"}`},
		{standard: input("[{get_input: version}, {get_property: [SELF, port]}, {get_property: [SELF, data, port]}]"), want: `["1.10","80","5432"]`},
		{standard: input("[{get_property: [SELF, data, protocol]}, {get_property: [SELF, data, user]}, {get_property: [db, data_endpoint, protocol]}]"), want: `["pg","shop","pg"]`},
		{standard: input("[&r {$ref: a}, *r, {$$ref: b}, {$id: c, $$x: {$sum: [1]}}]"), want: `[{"$ref":"a"},{"$ref":"a"},{"$$ref":"b"},{"$$x":{"$sum":["1"]},"$id":"c"}]`},
		{standard: input("{get_input: optional}"), want: "[a.sh] {} <nil>\nweb/1"},
		{standard: input("{get_property: [SELF, note]}"), want: "[a.sh] {} <nil>\nweb/1"},
		{standard: input("[{get_attribute: [HOST, private_address]}, {get_attribute: [webs, public_address]}, {get_attribute: [dbs, private_address]}]"), want: `["webs-1","webs-1","dbs"]`},
		{standard: input("{join: [{get_attribute: [web, ALL, private_address]}, ';']}"), want: `"webs-0;webs-1"`},
		{standard: input("[{get_attribute: [db, key]}, {get_attribute: [db, mode]}, {get_operation_output: [db, Standard, create, out]}]"), want: `["from db/0 create","plain","from db/0 create"]`},
		{standard: input("{token: [{concat: [a, ':', {get_attribute: [SELF, tosca_id]}]}, ':/', 2]}"), want: `web/1 create on webs-1: shell [a.sh] {"x":"1"}`},
		{standard: input("{get_artifact: [SELF, secret]}"), want: `[a.sh data/key] {"x":"DIR/data/key"}`},
		{standard: input("{get_attribute: [SELF, key]}"), want: "input x: no operation has set the attribute key of web/0"},
		{
			configure: "{add_source: {implementation: a.sh, inputs: {x: [{get_attribute: [SOURCE, private_address]}, {get_property: [TARGET, port]}, {get_property: [SELF, user]}]}}}",
			want:      `web/1 add_source (db/0) on dbs: shell [a.sh] {"x":["webs-1","5432","shop"]}`,
		},
		{configure: "{add_source: {implementation: {primary: a.sh, operation_host: SOURCE}}}", want: "web/1 add_source (db/0) on webs-1"},
		{outputs: "{a: {value: {get_attribute: [db, key]}}, b: {value: {concat: [//, {get_attribute: [webs, public_address]}]}}}", want: `{"a":"from db/0 create","b":["//webs-0","//webs-1"]}`},
		{outputs: "{a: {value: {get_attribute: [db, nothing]}}}", want: "node db has no value for nothing; so output a is left out"},

		{standard: "{create: missing.sh}", want: `service.yaml:24: node web: create: cannot read "missing.sh": no such file`},
		{standard: "{create: 'https://joe:hunter2@files.example/a.sh'}", want: `cannot read "https://joe:xxxxx@files.example/a.sh"`},
		{standard: "{create: ../outside.sh}", want: "outside the template's folder"},
		{standard: "{create: link.sh}", want: `cannot read "link.sh"`},
		{standard: "{create: run}", want: "cannot tell how to run run"},
		{standard: "{craete: a.sh}", want: "no operation craete"},
		{standard: "{create: {implementation: {primary: a.sh, operation_host: ORCHESTRATOR}}}", want: "not on the operator's machine"},
		{standard: input("{get_input: needed}"), want: "give --input needed=VALUE"},
		{standard: input("{get_input: short}"), want: "input short: its value is against"},
		{standard: input("{get_property: [db, prot]}"), want: "node db has no value for prot"},
		{standard: input("{get_attribute: [TARGET, key]}"), want: "TARGET means no node here"},
		{standard: input("{get_operation_output: [db, Standard, start, out]}"), want: "node db has no operation start"},
		{standard: input("{get_nodes_of_type: Base}"), want: "cannot work out get_nodes_of_type"},
	} {
		or := func(text string) string { return "{" + strings.TrimSuffix(strings.TrimPrefix(text, "{"), "}") + "}" }
		if got := stepsOf(t, dir, fmt.Sprintf(operationsTemplate, or(c.configure), or(c.standard), or(c.outputs))); !strings.Contains(got, c.want) {
			t.Errorf("%s%s%s:\n got %s\nwant %s", c.standard, c.configure, c.outputs, got, c.want)
		}
	}
}

func TestOperationsOfVersion2(t *testing.T) {
	got := stepsOf(t, templateFolder(t), `tosca_definitions_version: tosca_2_0
interface_types:
  Standard: {operations: {create: {}}}
node_types:
  Compute: {attributes: {private_address: {type: string}}}
  App:
    properties: {port: {type: integer}}
    interfaces:
      lifecycle:
        type: Standard
        operations:
          create:
            implementation: a.sh
            inputs: {at: {$get_attribute: [SELF, RELATIONSHIP, host, TARGET, private_address]}, next: {$sum: [{$get_property: [SELF, port]}, 1]}}
service_template:
  node_templates:
    server: {type: Compute, interfaces: {Standard: {operations: {configure: b.py}}}}
    app: {type: App, properties: {port: 80}, requirements: [{host: server}]}
`)
	if want := "server configure on server: python [b.py] {} <nil>\n" + `app/0 create on server: shell [a.sh] {"at":"server","next":"81"} <nil>`; !strings.HasPrefix(got, want) {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}

func TestAPathThroughARequirementWithNoTarget(t *testing.T) {
	for _, path := range []string{"SELF, TARGET, port", "SELF, CAPABILITY, port"} {
		got := stepsOf(t, templateFolder(t), header+topology(`app: {type: SoftwareComponent, requirements: [dependency: {relationship: {type: ConnectsTo,
  interfaces: {Configure: {add_target: {implementation: a.sh, inputs: {x: {get_property: [`+path+`]}}}}}}}]}`, ""))
		if !strings.Contains(got, "names no node as its target") {
			t.Errorf("%s: got %s", path, got)
		}
	}
}

func TestAMissingSubstitutePlansButDoesNotDeploy(t *testing.T) {
	got := stepsOf(t, templateFolder(t), header+"node_types: {Store: {}}"+topology("a: {type: Store, directives: [substitute]}", ""))
	for _, want := range []string{"import the one whose substitution_mappings", "the plan lacks any machines"} {
		if !strings.Contains(got, want) {
			t.Errorf("\n got %s\nwant %s", got, want)
		}
	}
}

func TestValuesThatNeverEndAreRefused(t *testing.T) {
	properties := "loop: {get_property: [SELF, loop]}, p0: x"
	for i := range 30 {
		properties += fmt.Sprintf(", p%d: [{get_property: [SELF, p%d]}, {get_property: [SELF, p%[2]d]}]", i+1, i)
	}
	for _, name := range []string{"loop", "p30"} {
		got := stepsOf(t, templateFolder(t), header+`topology_template: {node_templates: {app: {type: SoftwareComponent, properties: {`+properties+`},
  interfaces: {Standard: {create: {implementation: a.sh, inputs: {x: {get_property: [SELF, `+name+`]}}}}}}}}`)
		if !strings.Contains(got, "go round in a circle here, or the values are too large") {
			t.Errorf("%s: got %.300s", name, got)
		}
	}
}
