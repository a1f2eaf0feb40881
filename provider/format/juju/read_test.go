package juju_test

import (
	"testing"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/format/juju"
	"github.com/berth-project/berth/provider/format/juju/jujutest"
	"github.com/berth-project/berth/provider/layout/jujumodel"
)

func TestRelationsOfAStatus(t *testing.T) {
	plan := jujutest.Import(t, &provider.Model{}, `application-endpoints: {far: {url: "admin/cos.far"}}
applications:
  a: {relations: {peers: [a], db: [b], x: [c], y: [c], logs: [far]}}
  b: {relations: {sql: [a]}}
  c: {relations: {p: [a], q: [a]}}
  d: {relations: {m: [{related-application: e, interface: one}], n: [{related-application: e, interface: two}]}}
  e: {relations: {r: [{related-application: d, interface: two}], s: [{related-application: d, interface: one}]}}`)
	jujutest.Equal(t, plan.Relations, "[[a:db b:sql] [a:x c] [a:y c] [a:logs far] [d:m e:s] [d:n e:r]]")
	jujutest.Equal(t, plan.Kept[jujumodel.KeySaas], `{"far":{"url":"admin/cos.far"}}`)
}

func TestSubordinatesOfAStatus(t *testing.T) {
	plan := jujutest.Import(t, &provider.Model{}, "applications: {db: {}, agent: {subordinate-to: [db]}}")
	jujutest.Equal(t, plan.Deployment.Subordinates, "[agent]")
}

func TestImportMistakes(t *testing.T) {
	const named = "model: {name: prod}\n"
	for want, texts := range map[string][]string{
		"is not a machine's number":      {named + "machines: {x: {}}"},
		"which the status does not list": {named + "applications: {db: {units: {db/0: {machine: 4}}}}"},
		"is not a unit of db":            {named + "applications: {db: {units: {web/0: {}}}}"},
		"lists only machines":            {"model: prod\nmachines: {}"},
		"web is not in the status":       {named + jujutest.TwoUnitStatus, "applications: {web: {charm: web}}"},
		"not the output of one juju":     {jujutest.TwoUnitBundle, jujutest.TwoUnitBundle},
		"not a bundle":                   {named + jujutest.TwoUnitStatus, named + jujutest.TwoUnitStatus},
	} {
		var paths []string
		for _, text := range texts {
			paths = append(paths, jujutest.File(t, text))
		}
		_, _, err := juju.ReadRunning(paths...)
		jujutest.Contains(t, err, want)
	}
}
