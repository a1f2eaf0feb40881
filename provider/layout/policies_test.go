package layout_test

import (
	"encoding/json/jsontext"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/layout"
)

func mustStep(t *testing.T, model *provider.Model, line string) *layout.Draft {
	t.Helper()
	draft, err := step(t, model, line)
	if err != nil {
		t.Fatalf("%s: %v", line, err)
	}
	return draft
}

// settleInTurn gives the floating hosts the hosts 0 to n-1, in turn.
func settleInTurn(d *layout.Draft, n int) {
	hosts := map[string]string{}
	for i, id := range layout.SortedKeys(d.Floating) {
		hosts[id] = strconv.Itoa(i % n)
	}
	d.Settle(hosts)
}

func TestContainersOn(t *testing.T) {
	const bundle = "machines: {0: , 1: }, apps: {osd: {n: 2, to: [0, 1]}, z: {n: 1}, inside: {n: 1, to: [api/1]}, next: {n: 1, to: [lxd:api/2]}, " +
		"api: {n: 3, to: [lxd:osd], annotations: {'containers-on': osd, lxd-profiles: kvm}}}"
	draft := mustStep(t, &provider.Model{}, bundle)
	want := "api/0@0/lxd/0 api/1@~0/lxd/0 api/2@~1/lxd/0 inside/0@~0/lxd/0 next/0@~1/lxd/1 osd/0@0 osd/1@1 z/0@2"
	if got := summary(draft.Model); got != want || !reflect.DeepEqual(draft.Floating, map[string]string{"~0": "osd", "~1": "osd"}) {
		t.Fatalf("got %s with %v, want %s", got, draft.Floating, want)
	}
	if slices.ContainsFunc(draft.Model.Units, func(u provider.Unit) bool { return u.OwnsHost }) {
		t.Error("a unit owns a floating host")
	}
	settleInTurn(draft, 2)
	want = "api/0@0/lxd/0 api/1@0/lxd/1 api/2@1/lxd/0 inside/0@0/lxd/1 next/0@1/lxd/1 osd/0@0 osd/1@1 z/0@2"
	if got := summary(draft.Model); got != want || len(draft.Floating) > 0 {
		t.Fatalf("settled as %s with %v, want %s", got, draft.Floating, want)
	}
	if c := draft.Model.Containers[1]; c.ID != "0/lxd/1" || c.Host != "0" || !slices.Equal(c.Profiles, []string{"kvm"}) {
		t.Errorf("the second container is %+v", c)
	}
	again := mustStep(t, draft.Model, bundle)
	if changes := layout.Changes(draft.Model, again.Model); len(changes)+len(again.Differences)+len(again.Floating) > 0 {
		t.Errorf("a repeat gave %v and %v", changes, again.Differences)
	}
	grown := mustStep(t, draft.Model, "apps: {api: {n: 4}}")
	if got := summary(grown.Model); len(grown.Floating) != 1 || !strings.Contains(got, "api/2@1/lxd/0 api/3@~0/lxd/0") {
		t.Errorf("grew to %s with %v", got, grown.Floating)
	}
}

func TestPolicyMistakes(t *testing.T) {
	on := func(name string) string { return "annotations: {'containers-on': " + name + "}" }
	for line, want := range map[string]string{
		"apps: {vault: {n: 1}, a: {n: 1, annotations: {apart-from: valut}}}":          "did you mean vault",
		"apps: {b: {n: 1}, a: {n: 1, annotations: {apart-from: rack b}}}":             "goes before a colon",
		"apps: {a: {n: 1, annotations: {apart-from: 'rack:a'}}}":                      "rack-spread: distinct",
		"apps: {ntp: {charm: ntp}, a: {n: 1, annotations: {apart-from: ntp}}}":        "name its principal",
		"apps: {a: {n: 1, " + on("a") + "}}":                                          "itself",
		"apps: {osd: {n: 1}, a: {n: 1, " + on("OSD") + "}}":                           "did you mean osd",
		"apps: {o: {n: 1, annotations: {apart-from: a}}, a: {n: 1, " + on("o") + "}}": "keeps the two apart",
		"apps: {osd: {n: 0}, a: {n: 1, " + on("osd") + "}}":                           "no hosts",
		"apps: {o: {n: 1}, a: {n: 1, " + on("o") + "}, b: {n: 1, " + on("a") + "}}":   "itself in containers on o",
		"apps: {o: {n: 1, to: [a/0]}, a: {n: 1, " + on("o") + "}}":                    "beside a container on o",
		"bundle: kubernetes, apps: {o: {n: 1}, a: {n: 1, " + on("o") + "}}":           "Kubernetes",
		"machines: {db: }, apps: {o: {n: 1, to: [db]}, a: {n: 1, " + on("db") + "}}":  "that is a machine",
	} {
		if _, err := step(t, &provider.Model{}, line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
	type spreads = map[inventory.DomainKind]provider.Spread
	for want, app := range map[string]provider.Application{
		"belongs in Spread":  {Spreads: spreads{"zone": "even"}},
		"be written rack":    {Spreads: spreads{"Rack": "even"}},
		"cannot be even":     {Spreads: spreads{"machine": "even"}},
		"rack-spread \"\"":   {Spreads: spreads{"rack": ""}},
		"not units":          {ApartFrom: []provider.Separation{{Application: "b/0"}}},
		"limit of 1000":      {ApartFrom: make([]provider.Separation, provider.MaxSeparations+1)},
		"of one application": {ContainersOn: "b, c"},
	} {
		app.Name = "a"
		_, err := layout.Expand(&provider.Model{}, provider.Request{Applications: []provider.ApplicationRequest{{Application: app, Units: 1}}}, isMachine)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestPoliciesStayUntilRemoved(t *testing.T) {
	first := mustStep(t, &provider.Model{}, "apps: {o: {n: 1}, v: {n: 1}, a: {n: 1, annotations: {rack-spread: even, apart-from: v, 'containers-on': o}}}")
	settleInTurn(first, 1)
	kept := mustStep(t, first.Model, "apps: {a: {n: 1}}")
	if changes := layout.Changes(first.Model, kept.Model); len(changes) > 0 || len(kept.Notices) != 3 {
		t.Errorf("left out: got %v and %q, want no change and three notices", changes, kept.Notices)
	}
	dropped := mustStep(t, first.Model, "apps: {a: {n: 2, annotations: {rack-spread: best, apart-from: None, 'containers-on': none}}}")
	if got := layout.Changes(first.Model, dropped.Model)[0].Detail; got != "rack-spread, apart-from, containers-on" {
		t.Errorf("the change is of %q", got)
	}
	if a := dropped.Model.Applications[0]; a.HasPolicies() || len(dropped.Floating) > 0 {
		t.Errorf("after removal: %+v", a)
	}
}

func TestAnnotationsKeptByAnOlderVersion(t *testing.T) {
	old := mustStep(t, &provider.Model{}, "apps: {a: {n: 1}}").Model
	old.Applications[0].Kept = provider.Kept{"annotations": jsontext.Value(`{"Rack_Spread":"even","apart-from":"gone","gui-x":"1"}`)}
	draft := mustStep(t, old, "apps: {a: {n: 1, annotations: {rack-spread: distinct}}}")
	if got := string(draft.Model.Applications[0].Kept["annotations"]); got != `{"apart-from":"gone","gui-x":"1"}` {
		t.Errorf("kept %s", got)
	}
	if len(draft.Notices) != 1 || !strings.Contains(draft.Notices[0], "apart-from from before") {
		t.Errorf("got the notices %q", draft.Notices)
	}
}

func BenchmarkContainersOn(b *testing.B) {
	request := provider.Request{Applications: []provider.ApplicationRequest{{Name: "osd", Units: 600}}}
	for i := range 100 {
		request.Applications = append(request.Applications, provider.ApplicationRequest{Name: "s" + strconv.Itoa(i), ContainersOn: "osd", Units: 100})
	}
	for b.Loop() {
		draft, err := layout.Expand(&provider.Model{}, request, isMachine)
		if err != nil {
			b.Fatal(err)
		}
		settleInTurn(draft, 600)
	}
}
