package layout_test

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/format/bundle"
	"github.com/berth-project/berth/provider/layout"
)

func isMachine(name string) bool { return strings.HasPrefix(name, "node") }

// step applies one line to a model: a bundle with an optional "| MAP", or "add", or "release NAME".
func step(t *testing.T, model *provider.Model, line string) (*layout.Draft, error) {
	t.Helper()
	if line == "add" {
		return layout.AddHosts(model, provider.HostRequest{Count: 1}, isMachine)
	}
	if name, found := strings.CutPrefix(line, "release "); found {
		r := provider.ReleaseRequest{Hosts: []string{name}}
		if strings.Contains(name, "/") {
			r = provider.ReleaseRequest{Units: r.Hosts}
		}
		model, err := layout.Release(model, r)
		return &layout.Draft{Model: model}, err
	}
	text, mapping, _ := strings.Cut(line, "|")
	path := filepath.Join(t.TempDir(), "b.yaml")
	if err := os.WriteFile(path, []byte("{"+strings.ReplaceAll(strings.ReplaceAll(text, "n:", "charm: c, num_units:"), "apps:", "applications:")+"}"), 0o600); err != nil {
		t.Fatal(err)
	}
	request, _, err := bundle.Read(path)
	if err != nil {
		t.Fatal(err)
	}
	request.MapMachines, err = provider.ParseMachineMap(mapping)
	if err != nil {
		t.Fatal(err)
	}
	return layout.Expand(model, *request, isMachine)
}

// summary writes each unit with its place, and then each empty host.
func summary(m *provider.Model) string {
	var parts []string
	for _, u := range m.Units {
		parts = append(parts, u.Name+"@"+cmp.Or(u.Container, u.Host))
	}
	for _, h := range m.Hosts {
		if !slices.ContainsFunc(m.Units, func(u provider.Unit) bool { return u.Host == h.ID }) {
			parts = append(parts, "@"+h.ID)
		}
		if h.Machine != "" {
			parts = append(parts, h.ID+"="+h.Machine)
		}
	}
	return strings.Join(parts, " ")
}

func TestSteps(t *testing.T) {
	const (
		three = "machines: {0: , 1: , 2: }, apps: {a: {n: 3, to: [0, 1, 2]}}"
		mixed = "apps: {a: {n: 2, to: [new, lxd:new]}}"
		aOn0  = "machines: {0: }, apps: {a: {n: 1, to: [0]}}"
		bOn0  = "machines: {0: }, apps: {b: {n: 1, to: [0]}}"
	)
	for name, c := range map[string]struct {
		steps []string
		want  string // a sketch or, after "!", a part of the error
	}{
		"no host is shared by chance": {[]string{"machines: {0: }, apps: {a: {n: 1}, z: {n: 1, to: [0]}}"}, "a/0@1 z/0@0"},
		"a short to":                  {[]string{"machines: {0: }, apps: {a: {n: 2, to: [lxd:0]}, b: {n: 2, to: [lxd:new]}}"}, "a/0@0/lxd/0 a/1@1 b/0@2/lxd/0 b/1@3/lxd/0"},
		"beside others":               {[]string{"apps: {a: {n: 1, to: [kvm:new]}, b: {n: 2, to: [lxd:a]}, c: {n: 1, to: [a/0]}}"}, "a/0@0/kvm/0 b/0@0/lxd/0 b/1@1 c/0@0/kvm/0"},
		"named and mapped":            {[]string{"machines: {db: , spare: }, apps: {a: {n: 1, to: [lxd:db]}} | db=node3"}, "a/0@db/lxd/0 db=node3 @spare"},
		"prepared hosts":              {[]string{"add", "add", "machines: {1: }, apps: {a: {n: 1, to: [1]}}"}, "a/0@1 @0"},
		"an undeclared one":           {[]string{"add", "apps: {a: {n: 2, to: [0]}}"}, "a/0@0 a/1@1"},
		"never by default":            {[]string{"add", "apps: {a: {n: 1}}"}, "a/0@1 @0"},
		"the model's units":           {[]string{"apps: {g: {n: 1}}", "apps: {a: {n: 2, to: [g/0, lxd:g/0]}}"}, "a/0@0 a/1@0/lxd/0 g/0@0"},
		"by position":                 {[]string{"apps: {g: {n: 2}}", "release 0", "apps: {a: {n: 1, to: [g/0]}}"}, "a/0@1 g/1@1"},
		"fewer removes none":          {[]string{"apps: {a: {n: 2}}", "apps: {a: {n: 1}}"}, "a/0@0 a/1@1"},
		"refill":                      {[]string{three, "release a/0", three}, "a/1@1 a/2@2 a/3@0"},
		"refill beside a loose unit":  {[]string{"machines: {0: }, apps: {a: {n: 2, to: [0]}}", "release a/0", "machines: {0: }, apps: {a: {n: 2, to: [0]}}"}, "a/1@1 a/2@0"},
		"refill of a container":       {[]string{mixed, "release 1", mixed, "release 0", mixed}, "a/2@2/lxd/0 a/3@3"},
		"no units and a to":           {[]string{three, strings.Replace(three, "n: 3", "n: 0", 1)}, "a/0@0 a/1@1 a/2@2"},
		"fewer units than to":         {[]string{three, strings.Replace(three, "n: 3", "n: 2", 1)}, "a/0@0 a/1@1 a/2@2"},
		"an overlay alone":            {[]string{"apps: {a: {n: 1, to: [lxd:0]}}"}, "!if this file is an overlay"},
		"release of an application":   {[]string{aOn0, "release a"}, "!by its units, such as a/0"},
		"numbers are not reused":      {[]string{"apps: {a: {n: 2}}", "release 1", "apps: {a: {n: 2}}"}, "a/0@0 a/2@2"},
		"renamed machines":            {[]string{aOn0, "machines: {db: }, apps: {a: {n: 1, to: [db]}, b: {n: 1, to: [lxd:db]}}"}, "a/0@0 b/0@0/lxd/0"},
		"a made-up id is no claim":    {[]string{"apps: {a: {n: 1}}", bOn0}, "a/0@0 b/0@1"},
		"another bundle's host":       {[]string{aOn0, bOn0}, "!0=0 to share it, or 0=new"},
		"shared when told":            {[]string{aOn0, bOn0 + "| existing"}, "a/0@0 b/0@0"},
		"apart when told":             {[]string{aOn0, bOn0 + "| 0=new"}, "a/0@0 b/0@1"},
		"an emptied container goes":   {[]string{"apps: {a: {n: 1, to: [lxd:new]}}", "release a/0"}, "@0"},
		"a missing machine":           {[]string{aOn0 + "| 0=nowhere"}, "!no such machine"},
		"one machine twice":           {[]string{three + "| 0=node1,1=node1"}, "!never share"},
		"a circle":                    {[]string{"apps: {a: {n: 1, to: [b]}, b: {n: 1, to: [a/0]}}"}, "!circle: a to b to a"},
		"a misspelt name":             {[]string{"apps: {mysql: {n: 1}, b: {n: 1, to: [mysqk]}}"}, "!did you mean mysql"},
		"no such unit":                {[]string{"apps: {a: {n: 1}, b: {n: 1, to: [a/1]}}"}, "!no unit a/1"},
		"too long a to":               {[]string{"apps: {a: {n: 1, to: [new, new]}}"}, "!to has 2 entries"},
		"a profile with no units":     {[]string{"apps: {a: {n: 0, annotations: {lxd-profiles: kvm}}}"}, "!on its principal"},
		"changed bindings":            {[]string{"apps: {a: {n: 1, bindings: {'': oam}}}", "apps: {a: {n: 1, bindings: {db: dmz}}}"}, "!bound to space oam"},
	} {
		t.Run(name, func(t *testing.T) {
			model, got := &provider.Model{Name: "m"}, ""
			for _, line := range c.steps {
				draft, err := step(t, model, line)
				if err != nil {
					got = "!" + err.Error()
					break
				}
				model, got = draft.Model, summary(draft.Model)
			}
			if part, fails := strings.CutPrefix(c.want, "!"); fails {
				if !strings.HasPrefix(got, "!") || !strings.Contains(got, part) {
					t.Errorf("got %q, want an error with %q", got, part)
				}
				return
			}
			if got != c.want {
				t.Fatalf("got %q, want %q", got, c.want)
			}
			if last := c.steps[len(c.steps)-1]; strings.Contains(last, "apps") {
				if again, err := step(t, model, last); err != nil || len(layout.Changes(model, again.Model)) > 0 {
					t.Errorf("a repeat gave %+v, %v", again, err)
				}
			}
		})
	}
}

func TestNotices(t *testing.T) {
	first, err := step(t, &provider.Model{}, "apps: {a: {n: 1}}")
	if err != nil {
		t.Fatal(err)
	}
	for line, want := range map[string]string{
		"apps: {a: {n: 1, constraints: mem=8G}}":                                              "a has new constraints",
		"apps: {b: {n: 1}}, saas: {far: {url: u}}, relations: [[b, a], [b, far], [b:x, c:y]]": "nor in the model (c)",
	} {
		if draft, err := step(t, first.Model, line); err != nil || len(draft.Notices) != 1 || !strings.Contains(draft.Notices[0], want) {
			t.Errorf("%s: got %+v, %v, want a notice with %q", line, draft, err, want)
		}
	}
}

func TestReleaseOfWhatIsNotThere(t *testing.T) {
	for _, line := range []string{"release 9", "release a/9"} {
		if _, err := step(t, &provider.Model{}, line); !errors.Is(err, provider.ErrNotFound) {
			t.Errorf("%s: got %v", line, err)
		}
	}
}

func TestCompareIDs(t *testing.T) {
	sorted := []string{"", "0", "0/lxd/2", "0/lxd/10", "2", "9/kvm/0", "10", "100", "db", "node", "node1a", "node2", "node10", "nodea"}
	for i, a := range sorted {
		for j, b := range sorted {
			if got := layout.CompareIDs(a, b); cmp.Compare(got, 0) != cmp.Compare(i, j) {
				t.Errorf("CompareIDs(%q, %q) = %d", a, b, got)
			}
		}
	}
}
