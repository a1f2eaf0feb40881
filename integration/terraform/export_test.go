//go:build integration && linux

package terraform_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/integration/terraform/standin/world"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/format"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/store/storetest"
)

var unplacedToo = flag.Bool("unplaced-too", false, "also export every real bundle as a file, with no machines chosen")

// realBundles lists the arguments that name each bundle of the corpus, and each with its overlay.
func realBundles(t *testing.T) (cases [][]string) {
	dir := rig.Corpus(t, "juju/bundles")
	table, err := os.ReadFile(filepath.Join(dir, "expected.tsv"))
	storetest.Check(t, err)
	for _, row := range strings.Split(strings.TrimSpace(string(table)), "\n")[1:] {
		fields := strings.Split(row, "\t")
		args := []string{filepath.Join(dir, fields[0])}
		if fields[1] != "-" {
			args = append(args, "--overlay", filepath.Join(dir, fields[1]))
		}
		cases = append(cases, args)
	}
	return cases
}

// cloudFor stocks machines that suit whatever a model asks, and returns the empty Juju model on them.
func (s *site) cloudFor(needs *provider.Plan) *world.World {
	asked := map[constraints.Key][]string{}
	note := func(v constraints.Value) {
		for _, key := range []constraints.Key{constraints.Tags, constraints.Spaces, constraints.Zones} {
			asked[key] = append(asked[key], v.Words(key)...)
		}
	}
	w := &world.World{Kubernetes: needs.Kubernetes}
	for _, h := range needs.Hosts {
		note(h.Constraints)
	}
	for _, app := range needs.Applications {
		note(app.Constraints)
		asked[constraints.Spaces] = slices.AppendSeq(asked[constraints.Spaces], maps.Values(app.Bindings))
		if !slices.ContainsFunc(needs.Units, func(u provider.Unit) bool { return u.Application() == app.Name }) {
			w.Subordinates = append(w.Subordinates, app.Name)
		}
	}
	for key, words := range asked {
		asked[key] = slices.DeleteFunc(layout.SortedKeys(layout.SetOf(words)), func(word string) bool { return word == "" || word[0] == '^' })
	}
	if len(asked[constraints.Zones]) == 0 {
		asked[constraints.Zones] = []string{"az1", "az2", "az3"}
	}
	w.Hardware = s.stockMAAS(24, asked[constraints.Zones], fmt.Sprintf("features: [kvm], disks: [4T, 4T, 4T, 4T, 4T, 4T, 4T, 4T], tags: [%s], spaces: [%s]",
		strings.Join(asked[constraints.Tags], ", "), strings.Join(asked[constraints.Spaces], ", ")))
	return w
}

// namedAsLeftOut reports whether an export's notices give something as left out, on a line with some words.
func namedAsLeftOut(notices, what, name string) bool {
	return regexp.MustCompile(`left out: ` + what + `(.* )?` + regexp.QuoteMeta(name) + `[ ,:]`).MatchString(notices)
}

// hasAllOrSaysSo checks that each application, unit, option and relation of a bundle is in Juju, or is reported.
func (j *jujuSite) hasAllOrSaysSo(args []string, model *provider.Model, notices string) {
	j.Helper()
	j.runsAsPlanned(model, func(u provider.Unit) bool {
		return namedAsLeftOut(notices, "the applications ", u.Application()) || namedAsLeftOut(notices, "", u.Name)
	})
	request, _, err := format.Read(args[0], format.Options{Overlays: args[min(2, len(args)):]})
	storetest.Check(j, err)
	w := j.world()
	for _, app := range request.Applications {
		running := w.Applications[app.Name]
		if running == nil {
			storetest.Equal(j, namedAsLeftOut(notices, "the applications ", app.Name), true)
			continue
		}
		for name, value := range decodeOptions(j, app.Kept["options"]) {
			if got, set := running.Config[name]; value != nil && (!set || got != fmt.Sprint(value)) && !namedAsLeftOut(notices, "the options ", name) {
				j.Errorf("option %s of %s is %q, want %v", name, app.Name, got, value)
			}
		}
	}
	var running []provider.Relation
	for _, r := range w.Relations {
		running = append(running, r)
	}
	for _, r := range layout.MissingRelations(running, request.Relations) {
		// The stand-in calls a consumed offer by the offer's name, as the provider does.
		consumed := len(w.Remotes) > 0 && (w.Applications[strings.Split(r[0], ":")[0]] == nil || w.Applications[strings.Split(r[1], ":")[0]] == nil)
		if !consumed && !namedAsLeftOut(notices, "the relations ", r[0]+" "+r[1]) {
			j.Errorf("the relation %v is missing, and no notice says so", r)
		}
	}
}

func TestExportOfRealBundles(t *testing.T) {
	t.Parallel()
	for _, args := range realBundles(t) {
		name := filepath.Base(args[0]) + strings.TrimPrefix("+"+filepath.Base(args[len(args)-1]), "+"+filepath.Base(args[0]))
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := localSite(t)
			needs := s.needs(args...)
			j := s.withJuju(s.cloudFor(&needs))
			s.berth("", append([]string{"reserve"}, args...)...)
			notices := j.export()
			j.settle()
			status := s.status(provider.DefaultModel)
			j.hasAllOrSaysSo(args, &status.Model, notices)
		})
		if !*unplacedToo && !strings.HasPrefix(name, "kubernetes-core") {
			continue
		}
		t.Run(name+" unplaced", func(t *testing.T) {
			t.Parallel()
			s := localSite(t)
			needs := s.needs(args...)
			j := s.withJuju(s.cloudFor(&needs))
			notices := j.export(args...)
			j.settle()
			j.hasAllOrSaysSo(args, &needs.Model, notices)
			s.hasNoModels()
		})
	}
}

func TestExportOfAJujuDeployerFile(t *testing.T) {
	t.Parallel()
	s := localSite(t)
	args := []string{rig.Corpus(t, "juju/bundles/deployer-opnfv-ha.yaml"), "--target", "openstack-phase2"}
	needs := s.needs(args...)
	j := s.withJuju(s.cloudFor(&needs))
	s.berth("", append([]string{"reserve"}, args...)...)
	notices := j.export()
	j.settle()
	status := s.status(provider.DefaultModel)
	j.runsAsPlanned(&status.Model, func(u provider.Unit) bool { return namedAsLeftOut(notices, "the applications ", u.Application()) })
}

const growingBundle = `
default-base: ubuntu@22.04
applications:
  osd:
    charm: ceph-osd
    channel: stable
    num_units: %d
    annotations: {zone-spread: even}
    options: {for: '${x} $${y} %%{ if z } "q" \n', multiline: "a\n${b}\n", number: 7}
  mon: {charm: ceph-mon, num_units: 3, annotations: {containers-on: osd}, bindings: {"": alpha, public: front}}
  ntp: {charm: ntp}
relations: [[mon:osd, osd:mon], [ntp, osd]]
`

func TestExportFollowsItsModel(t *testing.T) {
	t.Parallel()
	s := localSite(t)
	w := &world.World{Subordinates: []string{"ntp"}, Hardware: s.stockMAAS(5, []string{"az1"}, "spaces: [alpha, front]")}
	j := s.withJuju(w)
	s.berth(fmt.Sprintf(growingBundle, 3), "reserve", "-")
	j.export()
	if shown := j.tf.Must("apply", "-auto-approve"); strings.Contains(shown, "if z") {
		t.Errorf("the plan shows an option:\n%s", shown)
	}
	storetest.Equal(t, j.world().Applications["osd"].Config, map[string]string{"for": `${x} $${y} %{ if z } "q" \n`, "multiline": "a\n${b}\n", "number": "7"})
	j.refused([]string{"-replace=juju_machine.node00"}, "prevent_destroy")

	s.berth(fmt.Sprintf(growingBundle, 4), "reserve", "-")
	j.export()
	applyExactly(t, j.tf, map[string]string{"juju_machine.node03": "create", "juju_application.osd": "update"})

	s.berth("", "replace", "node01", "--yes")
	got := rig.Run(t, "", "berth", "--state", s.state, "export", "--as", "terraform", "--out", j.tf.Dir)
	storetest.Equal(t, got.Code, 1)
	mentions(t, got.Stderr, "lacks juju_machine.node01, juju_machine.node01_mon, so the next apply will destroy")
	j.export("--yes")
	applyExactly(t, j.tf, map[string]string{
		"juju_machine.node01": "delete", "juju_machine.node01_mon": "delete", "juju_machine.node04": "create", "juju_machine.node04_mon": "create",
		"juju_application.osd": "update", "juju_application.mon": "update",
	})
	planIsEmpty(j.tf)
	status := s.status(provider.DefaultModel)
	j.runsAsPlanned(&status.Model, nil)
}

// decodeOptions keeps each number as it was written.
func decodeOptions(t testing.TB, kept []byte) (options map[string]any) {
	if kept != nil {
		decoder := json.NewDecoder(bytes.NewReader(kept))
		decoder.UseNumber()
		storetest.Check(t, decoder.Decode(&options))
	}
	return options
}
