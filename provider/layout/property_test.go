package layout_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/format/bundle"
	"github.com/berth-project/berth/provider/layout"
)

// randomRequest uses every form of to. If beside is set, applications are also placed with earlier ones.
func randomRequest(random *rand.Rand, names string, beside bool) provider.Request {
	var r provider.Request
	for key := range random.IntN(4) {
		r.Hosts = append(r.Hosts, provider.HostSpec{Key: strconv.Itoa(key)})
	}
	for _, i := range random.Perm(len(names))[:1+random.IntN(len(names))] {
		app := provider.ApplicationRequest{Name: names[i : i+1], Units: 1 + random.IntN(3)}
		for range random.IntN(app.Units + 1) {
			var t provider.Target
			if random.IntN(2) == 0 {
				t.Container = provider.LXD
			}
			if form := random.IntN(6); form < 3 && len(r.Hosts) > 0 {
				t.Name = r.Hosts[random.IntN(len(r.Hosts))].Key
			} else if form < 5 && beside && len(r.Applications) > 0 {
				other := r.Applications[random.IntN(len(r.Applications))]
				t.Name, t.HasUnit = other.Name, form == 3
				if t.HasUnit {
					t.Unit = random.IntN(other.Units)
				}
			}
			app.To = append(app.To, t)
		}
		r.Applications = append(r.Applications, app)
	}
	return r
}

// history is a model with the steps that led to it.
type history struct {
	*testing.T
	model *provider.Model
	steps []string
}

func (h *history) fail(format string, args ...any) {
	h.Helper()
	h.Fatalf("%s\n%s", strings.Join(h.steps, "\n"), fmt.Sprintf(format, args...))
}

func (h *history) expand(model *provider.Model, r provider.Request) *provider.Model {
	h.Helper()
	draft, err := layout.Expand(model, r, isMachine)
	if err != nil {
		h.fail("%v: %v", describe(r), err)
	}
	return draft.Model
}

func describe(r provider.Request) string {
	text := fmt.Sprintf("%d machines", len(r.Hosts))
	for _, app := range r.Applications {
		text += fmt.Sprintf(", %s x%d %v", app.Name, app.Units, app.To)
	}
	return text
}

// apply checks that a request moves nothing and gives each application its units.
func (h *history) apply(r provider.Request) {
	h.Helper()
	before := h.model
	h.model = h.expand(before, r)
	h.steps = append(h.steps, describe(r)+" => "+summary(h.model))
	for _, u := range before.Units {
		if !slices.Contains(h.model.Units, u) {
			h.fail("%s was moved or removed", u.Name)
		}
	}
	for _, app := range r.Applications {
		if got := len(slices.DeleteFunc(slices.Clone(h.model.Units), func(u provider.Unit) bool { return u.Application() != app.Name })); got != app.Units {
			h.fail("%s has %d units", app.Name, got)
		}
	}
	h.addsNothing(r)
	h.addsNothing(h.export())
}

func (h *history) addsNothing(r provider.Request) {
	h.Helper()
	if changes := layout.Changes(h.model, h.expand(h.model, r)); len(changes) > 0 {
		h.fail("%s again changes %v", describe(r), changes)
	}
}

func (h *history) export() provider.Request {
	h.Helper()
	var text bytes.Buffer
	if err := bundle.Write(&text, h.model); err != nil {
		h.fail("%v", err)
	}
	var file bundle.File
	file.Documents, _ = document.Parse("export", text.Bytes(), &file.Mistakes)
	r, _, err := bundle.ReadFiles([]bundle.File{file})
	if err != nil {
		h.fail("%v", err)
	}
	return *r
}

func (h *history) release(r provider.ReleaseRequest) {
	h.Helper()
	model, err := layout.Release(h.model, r)
	if err != nil {
		h.fail("%v", err)
	}
	h.model, h.steps = model, append(h.steps, fmt.Sprintf("release %v %v", r.Hosts, r.Units))
}

// shape says which applications share each host that carries any, whatever the ids and numbers.
func shape(m *provider.Model) []string {
	carried := map[string][]string{}
	for _, u := range m.Units {
		carried[u.Host] = append(carried[u.Host], u.Application()+strings.Repeat("'", min(1, len(u.Container))))
	}
	var hosts []string
	for _, apps := range carried {
		slices.Sort(apps)
		hosts = append(hosts, strings.Join(apps, ""))
	}
	slices.Sort(hosts)
	return hosts
}

func (h *history) hasShape(want []string) {
	h.Helper()
	if got := shape(h.model); !slices.Equal(got, want) {
		h.fail("the hosts carry %v, want %v", got, want)
	}
}

// renumber gives the hosts other ids, as an import does once Juju has numbered them.
func (h *history) renumber(random *rand.Rand) {
	h.model = h.model.Clone()
	ids := map[string]string{}
	for i, number := range random.Perm(len(h.model.Hosts)) {
		host := &h.model.Hosts[i]
		ids[host.ID] = strconv.Itoa(number)
		host.ID, host.Named = ids[host.ID], true
	}
	moved := func(container string) string {
		if host, rest, found := strings.Cut(container, "/"); found {
			return ids[host] + "/" + rest
		}
		return ""
	}
	for i, c := range h.model.Containers {
		h.model.Containers[i].ID, h.model.Containers[i].Host = moved(c.ID), ids[c.Host]
	}
	for i, u := range h.model.Units {
		h.model.Units[i].Host, h.model.Units[i].Container = ids[u.Host], moved(u.Container)
	}
	layout.Sort(h.model)
	h.steps = append(h.steps, "renumber => "+summary(h.model))
}

// simulate builds a model from up to three bundles, and then releases, refills and grows the main one.
func (h *history) simulate(random *rand.Rand) {
	if random.IntN(3) == 0 {
		h.apply(provider.Request{Applications: []provider.ApplicationRequest{{Name: "z", Units: 2}}})
	}
	beside := random.IntN(2) == 0
	r := randomRequest(random, "abcd", beside)
	h.apply(r)
	if random.IntN(3) == 0 {
		second := randomRequest(random, "xy", beside)
		second.MapMachines.New = true
		h.apply(second)
		h.addsNothing(r)
	}
	want := shape(h.model)
	for range 3 {
		switch u := h.model.Units[random.IntN(len(h.model.Units))]; {
		case u.Application() > "d":
			continue
		case random.IntN(2) == 0:
			h.release(provider.ReleaseRequest{Hosts: []string{u.Host}})
		default:
			h.release(provider.ReleaseRequest{Units: []string{u.Name}})
		}
		h.apply(r)
		// A unit that others followed comes back on a host of its own, without them.
		if !beside {
			h.hasShape(want)
		}
	}
	r.Applications[random.IntN(len(r.Applications))].Units++
	h.apply(r)
	h.renumber(random)
	h.addsNothing(r)
	h.addsNothing(h.export())
}

func TestRandomHistories(t *testing.T) {
	for seed := range uint64(500) {
		h := &history{T: t, model: &provider.Model{Name: "m"}, steps: []string{fmt.Sprint("seed ", seed)}}
		h.simulate(rand.New(rand.NewPCG(seed, 0)))
	}
}
