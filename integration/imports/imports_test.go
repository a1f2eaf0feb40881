// Package imports_test holds imports to one direction, and keeps heavy code out of the programs that must stay small.
package imports_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/berth-project/berth/integration/rig"
)

const module = "github.com/berth-project/berth/"

// Each entry stands for a package and those below it.
var (
	solver    = []string{module + "provider/placement"}
	sql       = []string{"modernc.org/sqlite", "github.com/jackc/pgx"}
	lxd       = []string{"github.com/canonical/lxd"}
	internal  = []string{module + "internal"}
	terraform = []string{module + "terraform", "github.com/hashicorp/terraform-plugin-framework", "github.com/hashicorp/terraform-plugin-go"}
)

// linked lists the packages among roots that a package links.
func linked(t *testing.T, pkg string, roots []string) []string {
	t.Helper()
	list := exec.CommandContext(t.Context(), "go", "list", "-deps", module+pkg)
	list.Dir, list.Stderr = rig.Root(), t.Output()
	out, err := list.Output()
	if err != nil {
		t.Fatalf("cannot list what %s imports: %v", pkg, err)
	}
	paths := strings.Fields(string(out))
	for _, path := range paths {
		// go test reuses a result until something that the test itself read has changed.
		if dir, ours := strings.CutPrefix(path, module); ours {
			if _, err := os.ReadDir(filepath.Join(rig.Root(), dir)); err != nil {
				t.Fatal(err)
			}
		}
	}
	return slices.DeleteFunc(paths, func(path string) bool {
		return !slices.ContainsFunc(roots, func(root string) bool { return strings.HasPrefix(path+"/", root+"/") })
	})
}

func TestForbiddenImports(t *testing.T) {
	for pkg, forbidden := range map[string][]string{
		"plugin":              slices.Concat(solver, sql, lxd, internal, terraform),
		"examples/deploytool": slices.Concat(solver, sql, lxd, internal, terraform),
		"cmd/berth-agent":     slices.Concat(solver, sql, terraform),
		"cmd/berth":           terraform,
		"cmd/berth-provider":  terraform,
	} {
		t.Run(pkg, func(t *testing.T) {
			if found := linked(t, pkg, forbidden); len(found) > 0 {
				t.Errorf("%s links %s", pkg, strings.Join(found, ", "))
			}
		})
	}
}

// Only a client runs a template's operations. Whoever can write to the state must gain no way to run a command through a provider, a server or an agent.
func TestOnlyClientsRunOperations(t *testing.T) {
	runners := []string{module + "provider/operations", module + "provider/source/manual/ssh"}
	for _, pkg := range []string{"cmd/berth-provider", "cmd/berth-agent", "internal/server", "provider/engine", "plugin/remote"} {
		if found := linked(t, pkg, runners); len(found) > 0 {
			t.Errorf("%s links %s", pkg, strings.Join(found, ", "))
		}
	}
	if found := linked(t, "cmd/berth", runners); len(found) != len(runners) {
		t.Errorf("berth links only %s: has one been renamed?", found)
	}
	for pkg, imports := range importsByPackage(t) {
		keepsSteps := matchesAny([]string{"provider/runbook", "provider/store", "provider/engine", "provider/internal/...", "internal/server"}, pkg)
		if keepsSteps && slices.Contains(imports, "os/exec") {
			t.Errorf("%s imports os/exec", pkg)
		}
	}
}

// TestNamesAreCurrent keeps a renamed package from slipping past the test above.
func TestNamesAreCurrent(t *testing.T) {
	for _, root := range slices.Concat(solver, sql) {
		if len(linked(t, "cmd/berth-provider", []string{root})) == 0 {
			t.Errorf("berth-provider does not link %s: has it been renamed?", root)
		}
	}
	for _, root := range terraform {
		if len(linked(t, "cmd/terraform-provider-berth", []string{root})) == 0 {
			t.Errorf("terraform-provider-berth does not link %s: has it been renamed?", root)
		}
	}
}
