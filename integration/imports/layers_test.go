package imports_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/berth-project/berth/integration/rig"
)

// layer is some packages, which may import each other and the layers that they use, directly or not.
// A name that ends in /... also stands for the packages below it.
type layer struct {
	name     string
	packages string
	uses     string
}

// layers is the direction of imports: each uses only those after it.
var layers = []layer{
	{"tools", "release integration/...", "commands testing"},
	{"commands", "cmd/... examples/...", "terraform"},
	{"terraform", "terraform/...", "internal"},
	{"testing", "internal/fuzztest agent/agenttest profiles/daemon/lxdtest provider/providertest provider/source/maas/maastest provider/store/storetest provider/format/juju/jujutest", "formats store"},
	{"internal", "internal/agentcli internal/cli/... internal/command internal/server internal/version", "engine formats plugin agent operations"},
	{"engine", "provider/engine", "provision control"},
	{"provision", "provider/internal/provision", "models"},
	{"models", "provider/internal/models provider/internal/lxdprofiles provider/internal/steps", "registry maintenance"},
	{"registry", "provider/internal/sources", "containers machines"},
	{"containers", "provider/internal/containers", "state"},
	{"control", "provider/control", "machines enlisting"},
	{"machines", "provider/internal/machines", "state sources"},
	{"state", "provider/internal/state", "solver store"},
	{"plugin", "plugin/...", "access provider"},
	{"operations", "provider/operations", "enlisting"},
	{"enlisting", "provider/source/manual/...", "agent access provider"},
	{"agent", "agent agent/lxd agent/snapconfig agent/unit", "protocol host"},
	{"formats", "provider/format/...", "layout sources"},
	{"sources", "provider/source/...", "provider host"},
	{"store", "provider/store", "access provider"},
	{"maintenance", "provider/maintenance", "solver"},
	{"solver", "provider/placement/... provider/maintenance/colouring", "layout overlay"},
	{"layout", "provider/layout/...", "provider"},
	{"access", "provider/control/access", "provider protocol"},
	{"provider", "provider provider/constraints provider/lifecycle provider/runbook provider/health provider/charms provider/maintenance/allowance", "profiles"},
	{"host", "agent/probe profiles/daemon", "profiles"},
	{"protocol", "agent/api trust", "profiles"},
	{"profiles", "profiles profiles/lxdstate", "inventory"},
	{"inventory", "inventory inventory/fleetfile", "document"},
	{"overlay", "provider/internal/overlay", ""},
	{"document", "document document/spelling document/table document/lazy", ""},
}

// unknownToSolver is what would let a file, a database or a source into placement, past the layers.
var unknownToSolver = strings.Fields(`os/... io/fs net/... database/... encoding/json/... go.yaml.in/... modernc.org/...
	github.com/jackc/... github.com/canonical/... ` + module + "document " + module + "inventory/fleetfile")

func matches(pattern, pkg string) bool {
	root, wide := strings.CutSuffix(pattern, "/...")
	return pkg == root || wide && strings.HasPrefix(pkg, root+"/")
}

func matchesAny(patterns []string, pkg string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return matches(pattern, pkg) })
}

func layerOf(pkg string) string {
	for _, l := range layers {
		if matchesAny(strings.Fields(l.packages), pkg) {
			return l.name
		}
	}
	return ""
}

// reach gives, for each layer, those that it may import.
func reach(t *testing.T) map[string][]string {
	t.Helper()
	reached := map[string][]string{}
	for _, l := range slices.Backward(layers) {
		all := []string{l.name}
		for used := range strings.FieldsSeq(l.uses) {
			if reached[used] == nil {
				t.Fatalf("layer %s uses %s, which is not a layer after it", l.name, used)
			}
			all = append(all, reached[used]...)
		}
		reached[l.name] = all
	}
	return reached
}

// importsByPackage reads the files itself, so that no build tag or platform hides one. Tests may import anything.
func importsByPackage(t *testing.T) map[string][]string {
	t.Helper()
	imports := map[string][]string{}
	root := os.DirFS(rig.Root())
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case entry.IsDir() && (entry.Name() == "testdata" || strings.HasPrefix(entry.Name(), ".")):
			return fs.SkipDir
		case !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(rig.Root(), name), nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		paths := imports[path.Dir(name)]
		for _, spec := range file.Imports {
			paths = append(paths, strings.Trim(spec.Path.Value, `"`))
		}
		slices.Sort(paths)
		imports[path.Dir(name)] = slices.Compact(paths)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return imports
}

func TestImportsRunOneWay(t *testing.T) {
	reached := reach(t)
	for pkg, imports := range importsByPackage(t) {
		from := layerOf(pkg)
		if from == "" {
			t.Errorf("%s is in no layer: add it to the table", pkg)
			continue
		}
		for _, imported := range imports {
			if other, ours := strings.CutPrefix(imported, module); ours && !slices.Contains(reached[from], layerOf(other)) {
				t.Errorf("%s, of layer %s, must not import %s, of layer %q", pkg, from, other, layerOf(other))
			}
			if from == "solver" && matchesAny(unknownToSolver, imported) {
				t.Errorf("%s imports %s, but placement must know no file format, database or source", pkg, imported)
			}
		}
	}
}

func TestLayersAreCurrent(t *testing.T) {
	packages := slices.Collect(maps.Keys(importsByPackage(t)))
	for _, l := range layers {
		for pattern := range strings.FieldsSeq(l.packages) {
			if !slices.ContainsFunc(packages, func(pkg string) bool { return matches(pattern, pkg) && layerOf(pkg) == l.name }) {
				t.Errorf("layer %s lists %s, which is gone or in an earlier layer", l.name, pattern)
			}
		}
	}
}
