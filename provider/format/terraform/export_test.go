package terraform_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/format/bundle"
	"github.com/berth-project/berth/provider/format/terraform"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/layout/jujumodel"
)

func modelOf(t testing.TB, text string) *provider.Model {
	t.Helper()
	var file bundle.File
	file.Documents, _ = document.Parse("bundle.yaml", []byte(text), &file.Mistakes)
	request, _, err := bundle.ReadFiles([]bundle.File{file})
	if err != nil {
		t.Fatal(err)
	}
	draft, err := layout.Expand(&provider.Model{Name: "m"}, *request, nil)
	if err != nil {
		t.Fatal(err)
	}
	return draft.Model
}

func render(t testing.TB, model *provider.Model) (*terraform.Export, *hclsyntax.Body) {
	t.Helper()
	export, err := terraform.Render(terraform.Source{Model: model, Unplaced: true})
	if err != nil {
		t.Fatal(err)
	}
	file, diagnostics := hclsyntax.ParseConfig(export.Text, "main.tf", hcl.InitialPos)
	body, _ := file.Body.(*hclsyntax.Body)
	if diagnostics.HasErrors() {
		t.Fatalf("%v in:\n%s", diagnostics, export.Text)
	}
	return export, body
}

func TestWhatIsWrittenAndWhatIsReported(t *testing.T) {
	for name, c := range map[string]struct{ bundle, written, leftOut string }{
		"a risk alone":          {"applications: {a: {charm: ch:db, channel: edge, revision: 7}}", `name = "db" channel = "latest/edge" revision = 7`, ""},
		"a track alone":         {"applications: {a: {charm: db-3, channel: 8.0}}", `name = "db" channel = "8.0/stable" revision = 3`, ""},
		"the Charm Store":       {"applications: {a: {charm: cs:~team/focal/db-12}}", `charm { name = "team-db" }`, "a (team-db)"},
		"a local charm":         {"applications: {a: {charm: /srv/a.charm, num_units: 1}, b: {charm: b}}\nrelations: [[a, b]]", `"machine-0"`, "relations a b"},
		"two units on one":      {"machines: {0: }\napplications: {a: {charm: a, num_units: 2, to: [0, 0]}}", "machines = [ juju_machine.machine-0.machine_id, ]", "a/1"},
		"a VM among containers": {"machines: {0: }\napplications: {a: {charm: a, num_units: 2, to: ['kvm:0', 'lxd:0']}}", `"virt-type=virtual-machine"`, ""},
		"bound spaces":          {"applications: {a: {charm: a, num_units: 1, to: ['lxd:new'], bindings: {'': alpha, db: back}}}", `constraints = "spaces=alpha,back"`, ""},
		"a file resource":       {"applications: {a: {charm: a, resources: {snap: /srv/a.snap, image: 'a:1', core: 4}}}", `{ "core" = "4" "image" = "a:1" }`, "resources snap"},
		"a policy":              {"applications: {a: {charm: a, num_units: 1, annotations: {zone-spread: even}}}", "", "policies of a"},
		"berth's constraints":   {"applications: {a: {charm: a, num_units: 1, constraints: gpus=1 mem=1G}}", `constraints = "mem=1G"`, "only berth knows"},
		"a profile":             {"applications: {a: {charm: a, num_units: 1, to: ['lxd:new'], annotations: {lxd-profiles: kvm}}}", "", "LXD profiles"},
		"devices":               {"applications: {a: {charm: a, devices: {gpu: '1,nvidia.com/gpu'}}}", "", "devices of a"},
		"accents":               {"applications: {a: {charm: a, options: {pass: \"e\\u0301\"}}}", "", "options pass of a"},
		"exposed endpoints":     {"applications: {a: {charm: a, exposed-endpoints: {web: {expose-to-cidrs: [10.0.0.0/8]}}}}", `expose { endpoints = "web" cidrs = "10.0.0.0/8" }`, ""},
		"unlike exposures":      {"applications: {a: {charm: a, exposed-endpoints: {web: {}, db: {expose-to-spaces: [back]}}}}", "", "stays unexposed"},
		"an offer":              {"applications: {a: {charm: a, offers: {db: {endpoints: [sql], acl: {joe: consume}}}}}", `endpoints = ["sql"]`, "acl of the offer db"},
		"another controller's offer": {"saas: {logs: {url: 'k8s:admin/cos.loki'}}\napplications: {a: {charm: a}}\nrelations: [[a, 'logs:push']]",
			`offering_controller = "k8s" offer_url = "admin/cos.loki" endpoint = "push"`, ""},
	} {
		t.Run(name, func(t *testing.T) {
			export, _ := render(t, modelOf(t, c.bundle))
			if !strings.Contains(strings.Join(strings.Fields(string(export.Text)), " "), c.written) {
				t.Errorf("want %s in:\n%s", c.written, export.Text)
			}
			if leftOut := strings.Join(export.LeftOut, "\n"); !strings.Contains(leftOut, c.leftOut) || c.leftOut == "" && leftOut != "" {
				t.Errorf("left out: %q, want %q", leftOut, c.leftOut)
			}
		})
	}
}

// checkOptionStaysText evaluates an exported option where no variable exists.
func checkOptionStaysText(t *testing.T, model *provider.Model, key, value string) {
	t.Helper()
	model.Applications[0].Kept["options"] = jujumodel.Encode(map[string]string{key: value})
	_, body := render(t, model)
	unmark := function.New(&function.Spec{
		Params: []function.Parameter{{Type: cty.DynamicPseudoType}}, Type: function.StaticReturnType(cty.DynamicPseudoType),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) { return args[0], nil },
	})
	config := body.Blocks[len(body.Blocks)-1].Body.Attributes["config"]
	got, diagnostics := config.Expr.Value(&hcl.EvalContext{Functions: map[string]function.Function{"sensitive": unmark}})
	if want := cty.ObjectVal(map[string]cty.Value{key: cty.StringVal(value)}); diagnostics.HasErrors() || !got.RawEquals(want) {
		t.Fatalf("%q: %q comes back as %#v: %v", key, value, got, diagnostics)
	}
}

func TestOptionTextStaysText(t *testing.T) {
	model := modelOf(t, "applications: {a: {charm: a}}")
	pieces := []string{"$", "$", "%", "{", "{", "}", "~", "x", `"`, `\`, "\n", "\r", "\t", "\x00", "#", "/*", "<<EOT", "for", "null", " ", "é", "😀", "\u2028", "\ufeff"}
	random := rand.New(rand.NewPCG(1, 2))
	text := func() (s string) {
		for range random.IntN(7) {
			s += pieces[random.IntN(len(pieces))]
		}
		return s
	}
	for range 2000 {
		checkOptionStaysText(t, model, text(), text())
	}
}

func TestMachinesWhoseNamesCollideGetTheirOwnResources(t *testing.T) {
	model := modelOf(t, "applications: {a: {charm: a, num_units: 3}}")
	for i, name := range []string{"n.1", "n_1", "10.0.0.1"} {
		model.Hosts[i].Machine, model.Hosts[i].State = name, provider.Reserved
	}
	export, err := terraform.Render(terraform.Source{Model: model})
	if want := "juju_machine.n_1.machine_id, juju_machine.n_1_2.machine_id, juju_machine._10_0_0_1.machine_id,"; err != nil || !strings.Contains(strings.Join(strings.Fields(string(export.Text)), " "), want) {
		t.Errorf("got %v, want %s in:\n%s", err, want, export.Text)
	}
}

func TestDropped(t *testing.T) {
	earlier, _ := render(t, modelOf(t, "applications: {a: {charm: a, num_units: 2}}"))
	later, _ := render(t, modelOf(t, "applications: {a: {charm: a, num_units: 1}}"))
	if dropped, err := later.Dropped(earlier.Text); err != nil || !slices.Equal(dropped, []string{"juju_machine.machine-1"}) {
		t.Errorf("got %v, %v", dropped, err)
	}
	for _, edited := range [][]byte{nil, []byte("# mine\n"), bytes.Replace(earlier.Text, []byte("true"), []byte("false"), 1)} {
		if _, err := later.Dropped(edited); !errors.Is(err, terraform.ErrEdited) {
			t.Errorf("got %v for %q", err, edited)
		}
	}
}
