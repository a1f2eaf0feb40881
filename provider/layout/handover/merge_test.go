package handover_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/format/juju"
	"github.com/berth-project/berth/provider/format/juju/jujutest"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/layout/handover"
	"github.com/berth-project/berth/provider/layout/jujumodel"
)

func outline(m *provider.Model) string {
	var words []string
	for _, h := range m.Hosts {
		words = append(words, h.ID+"="+h.Machine+map[bool]string{false: "?"}[h.State == provider.Confirmed])
	}
	for _, u := range m.Units {
		words = append(words, u.Name+"@"+max(u.Host, u.Container)+map[bool]string{false: "?"}[u.Confirmed])
	}
	return strings.Join(words, " ")
}

func TestMergePlaces(t *testing.T) {
	for name, c := range map[string]struct{ earlier, status, want, difference string }{
		"swapped numbers": {"", jujutest.TwoUnitStatus, "0=b 1=a db/0@0/lxd/3 db/1@1/lxd/0", ""},
		"a pending host is renumbered": {"", "machines: {0: {instance-id: b}}\napplications: {db: {units: {db/0: {machine: 0/lxd/0}}}}",
			"0=b 2=a? db/0@0/lxd/0 db/2@2/lxd/0?", ""},
		"a pending machine uses up its number": {"", "machines: {5: {instance-id: pending}}\napplications: {db: {units: {db/4: {machine: 5}}}}",
			"6=a? 7=b? db/5@6/lxd/0? db/6@7/lxd/0?", ""},
		"a unit went elsewhere": {"", strings.Replace(jujutest.TwoUnitStatus, "id: b", "id: c", 1),
			"0=c 1=a db/0@0/lxd/3 db/1@1/lxd/0", "has db/0 in a container on c; it was planned in a container on b"},
		"a machine has gone": {jujutest.TwoUnitStatus, "machines: {1: {instance-id: a}}\napplications: {db: {units: {db/1: {machine: 1/lxd/0}}}}",
			"1=a db/1@1/lxd/0", "machine 0 (b) is not in the status"},
		"an application has gone": {jujutest.TwoUnitStatus, "machines: {0: {instance-id: b}, 1: {instance-id: a}}\napplications: {}", "0=b 1=a", "db is not in the status"},
		"a machine and a unit are broken": {jujutest.TwoUnitStatus,
			"machines: {0: {status-error: x}, 1: {instance-id: a}}\napplications: {db: {units: {db/0: {machine: 0/lxd/3}, db/1: {status-error: x}}}}",
			"0=b 1=a db/0@0/lxd/3 db/1@1/lxd/0", ""},
		"an application is broken": {jujutest.TwoUnitStatus, "machines: {0: {instance-id: b}, 1: {instance-id: a}}\napplications: {db: {status-error: x}}",
			"0=b 1=a db/0@0/lxd/3 db/1@1/lxd/0", ""},
	} {
		t.Run(name, func(t *testing.T) {
			model := jujutest.Reserve(t, &provider.Model{}, jujutest.TwoUnitBundle, "a", "b")
			if c.earlier != "" {
				model = &jujutest.Import(t, model, c.earlier).Model
			}
			plan := jujutest.Import(t, model, c.status)
			jujutest.Equal(t, outline(&plan.Model), c.want)
			jujutest.Equal(t, len(plan.Containers), fmt.Sprint(len(plan.Units)))
			jujutest.Contains(t, plan.Differences, c.difference)
			if c.difference == "" {
				jujutest.Equal(t, plan.Differences, "[]")
			}
			jujutest.Equal(t, jujutest.Import(t, &plan.Model, c.status).Changes, "[]")
		})
	}
}

func TestNumbersAreNotReused(t *testing.T) {
	model := &jujutest.Import(t, &provider.Model{}, jujutest.TwoUnitStatus).Model
	model = &jujutest.Import(t, model, "machines: {}\napplications: {db: {}}").Model
	jujutest.Equal(t, outline(jujutest.Reserve(t, model, "applications: {db: {num_units: 1}}", "c")), "2=c? db/2@2?")
}

func TestMergeSettings(t *testing.T) {
	const status = "machines: {0: {instance-id: a}}\napplications: {db: {charm: db, charm-channel: latest/stable, units: {db/0: {machine: 0}}}}"
	exported := func(options string) string {
		return "applications: {db: {charm: db, constraints: arch=amd64 mem=8192M, options: " + options + "}}"
	}
	model := jujutest.Reserve(t, &provider.Model{}, `applications: {db: {charm: "ch:db", channel: stable, num_units: 1,
  constraints: mem=8G features=kvm, annotations: {zone-spread: distinct}, options: {ours: 1, theirs: 1, default: 1}}}`, "a")
	plan := jujutest.Import(t, model, status, exported("{ours: 1, theirs: 1}"))
	jujutest.Equal(t, plan.Differences, "[]")
	jujutest.Equal(t, layout.Changes(handover.SettingsOf(model), handover.SettingsOf(&plan.Model)), "[]")

	model = jujutest.Reserve(t, &plan.Model, "applications: {db: {num_units: 0, options: {ours: 2}}}")
	plan = jujutest.Import(t, model, status, exported("{ours: 1, theirs: 3, unknown: 4}"))
	jujutest.Equal(t, plan.Differences, "[{db has other values for the options theirs}]")
	jujutest.Equal(t, plan.Applications[0].Kept[jujumodel.KeyOptions], `{"default":1,"ours":2,"theirs":3,"unknown":4}`)
	jujutest.Equal(t, string(jujutest.Must(juju.Render(&plan.Model, nil)).Files[juju.OptionsFile]), juju.Mark+"db:\n  ours: 2\n")
}

func TestMergeRefusesAnotherModel(t *testing.T) {
	_, _, err := handover.Merge(&jujutest.Import(t, &provider.Model{Name: "m"}, jujutest.TwoUnitStatus).Model, &provider.Model{},
		&provider.ImportRequest{Running: provider.Model{Name: "staging"}})
	jujutest.Contains(t, err, "model m is Juju's prod, and this is staging")
}
