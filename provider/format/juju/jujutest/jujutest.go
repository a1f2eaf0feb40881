// Package jujutest builds models from bundles and statuses, for the tests of import and export.
package jujutest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/format/bundle"
	"github.com/berth-project/berth/provider/format/juju"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/layout/handover"
	"github.com/berth-project/berth/provider/lifecycle"
)

// Must returns v, or panics with err.
func Must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// File writes text to a temporary file, and returns its path.
func File(t testing.TB, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// Reserve adds a bundle to a model, and gives its new hosts the named MAAS machines.
func Reserve(t testing.TB, model *provider.Model, text string, machines ...string) *provider.Model {
	t.Helper()
	request, _, err := bundle.Read(File(t, text))
	model = Must(layout.Expand(model, *Must(request, err), nil)).Model
	for i := range model.Hosts {
		if h := &model.Hosts[i]; h.Machine == "" {
			h.Machine, h.InstanceID = machines[0], machines[0]
			lifecycle.Reserve(&h.Instance)
			machines = machines[1:]
		}
	}
	return model
}

// Import merges a status, and optionally an exported bundle, into a model. A machine's name is its instance id.
func Import(t testing.TB, model *provider.Model, status string, exported ...string) *provider.Plan {
	t.Helper()
	paths := []string{File(t, "model: {name: prod}\n"+status)}
	for _, text := range exported {
		paths = append([]string{File(t, text)}, paths...)
	}
	request, _, err := juju.ReadRunning(paths...)
	for i, h := range Must(request, err).Running.Hosts {
		request.Running.Hosts[i].Machine = h.KnownAs
	}
	plan, _, err := handover.Merge(model, &provider.Model{}, &request)
	return Must(plan, err)
}

// Equal checks that got prints as want.
func Equal(t *testing.T, got any, want string) {
	t.Helper()
	if fmt.Sprint(got) != want {
		t.Errorf("got  %v\nwant %s", got, want)
	}
}

// Contains checks that the printed text contains each of the words.
func Contains(t *testing.T, text any, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(fmt.Sprint(text), word) {
			t.Errorf("%q is missing from:\n%v", word, text)
		}
	}
}

// A bundle of two units in containers, and a status in which both run.
const (
	TwoUnitBundle = "applications: {db: {charm: db, num_units: 2, to: [lxd:new]}}"
	TwoUnitStatus = `machines: {0: {instance-id: b}, 1: {instance-id: a}}
applications: {db: {units: {db/0: {machine: 0/lxd/3}, db/1: {machine: 1/lxd/0}}}}`
)
