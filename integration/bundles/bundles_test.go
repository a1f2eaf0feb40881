//go:build integration

// Package bundles_test reads real bundles, lays them out and exports them again.
package bundles_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/charms"
	"github.com/berth-project/berth/provider/format/bundle"
	"github.com/berth-project/berth/provider/layout"
)

func deploy(model *provider.Model, path string, overlays ...string) (*provider.Model, error) {
	request, _, err := bundle.Read(path, overlays...)
	if err != nil {
		return nil, err
	}
	draft, err := layout.Expand(model, *request, func(string) bool { return false })
	if err != nil {
		return nil, err
	}
	if len(draft.Clashes) > 0 {
		return nil, fmt.Errorf("bases clash: %v", draft.Clashes)
	}
	return draft.Model, nil
}

func counts(m *provider.Model) string {
	return fmt.Sprint(len(m.Units), len(m.Hosts), len(m.Containers))
}

func TestExpectedCountsAndExport(t *testing.T) {
	dir := rig.Corpus(t, "juju/bundles")
	table, err := os.ReadFile(filepath.Join(dir, "expected.tsv"))
	if err != nil {
		t.Fatal(err)
	}
	for _, line := range strings.Split(strings.TrimSpace(string(table)), "\n")[1:] {
		row := strings.Split(line, "\t")
		t.Run(row[0]+" "+row[1], func(t *testing.T) {
			var overlays []string
			if row[1] != "-" {
				overlays = []string{filepath.Join(dir, row[1])}
			}
			model, err := deploy(&provider.Model{}, filepath.Join(dir, row[0]), overlays...)
			if err != nil {
				t.Fatal(err)
			}
			if want := strings.Join(row[2:5], " "); counts(model) != want {
				t.Errorf("units, hosts and containers are %s, want %s", counts(model), want)
			}
			checkExport(t, model)
		})
	}
}

func checkExport(t *testing.T, model *provider.Model) {
	var export bytes.Buffer
	if err := bundle.Write(&export, model); err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "export.yaml")
	if err := os.WriteFile(path, export.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	for onto, start := range map[string]*provider.Model{"the same model": model, "an empty model": {}} {
		after, err := deploy(start, path)
		if err != nil {
			t.Fatalf("onto %s: %v", onto, err)
		}
		if changes := append(layout.Changes(model, after), layout.Changes(after, model)...); len(changes) > 0 {
			t.Errorf("onto %s, the export differs by %v", onto, changes)
		}
	}
}

func TestEveryFileIsReadOrRefused(t *testing.T) {
	dir := rig.Corpus(t, "juju/bundles")
	refused := map[string]string{
		"config1.yaml":                 "it has no applications",
		"deployer-opnfv-ha.yaml":       "juju-deployer",
		"overlay-mymaas-template.yaml": "$CONSTRAINTS",
		"overlay-tigera.yaml":          "--overlay",
	}
	paths, err := filepath.Glob(filepath.Join(dir, "*.yaml"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no bundles in %s: %v", dir, err)
	}
	for _, path := range paths {
		_, notices, err := bundle.Read(path)
		want := refused[filepath.Base(path)]
		if (err != nil) != (want != "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
		if len(notices) > 0 {
			t.Errorf("%s raises %q", path, notices)
		}
	}
}

func TestOverlaysNeedTheirBase(t *testing.T) {
	dir := rig.Corpus(t, "juju/bundles")
	if _, err := deploy(&provider.Model{}, filepath.Join(dir, "overlay-ceph-colocated.yaml")); !strings.Contains(fmt.Sprint(err), "kubernetes-worker") {
		t.Errorf("an overlay alone: got %v", err)
	}
	_, err := deploy(&provider.Model{}, filepath.Join(dir, "openstack-base-2024.1.yaml"), filepath.Join(dir, "overlay-mymaas-template.yaml"))
	if !strings.Contains(fmt.Sprint(err), "overlay-mymaas-template.yaml:4: machine 0") {
		t.Errorf("an unfilled template: got %v", err)
	}
}

// Juju's status says which charms are subordinates, from their own metadata.
func TestKnownCharmsAgreeWithRealModels(t *testing.T) {
	paths, err := filepath.Glob(filepath.Join(rig.Corpus(t, "juju/status"), "*.json"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no statuses: %v", err)
	}
	for _, path := range paths {
		var status struct {
			Applications map[string]struct {
				Charm      string
				Principals []string `json:"subordinate-to"`
				Units      map[string]any
			}
		}
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if err := json.Unmarshal(text, &status); err != nil {
			t.Fatal(err)
		}
		for name, app := range status.Applications {
			known := charms.IsSubordinate(app.Charm)
			if known && len(app.Units) > 0 || !known && len(app.Principals) > 0 {
				t.Errorf("%s: %s has the charm %s, and subordinate is %v in the table", path, name, app.Charm, known)
			}
		}
	}
}
