package layout_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/layout"
)

// pruned applies a request with Prune, and takes any units that it may.
func (h *history) pruned(random *rand.Rand, r provider.Request) *provider.Model {
	h.Helper()
	r.Prune = true
	draft, err := layout.ExpandChoosing(h.model, r, isMachine, func(surplus layout.Surplus) (names []string, _ error) {
		for _, cut := range surplus.Cuts {
			left := cut.Remove
			for _, at := range random.Perm(len(surplus.Model.Units)) {
				if u := surplus.Model.Units[at]; u.Application() == cut.Application && !cut.Pinned[u.Name] && left > 0 {
					names = append(names, u.Name)
					left--
				}
			}
		}
		return names, nil
	})
	// As without Prune, berth asks before it shares a host that only an import has given a key's number.
	if err != nil && strings.Contains(err.Error(), "carries only other applications") && !r.MapMachines.New {
		r.MapMachines.New = true
		return h.pruned(random, r)
	} else if err != nil {
		h.fail("%s: %v", describe(r), err)
	}
	return draft.Model
}

// prune checks that a model comes to just what a request asks, that nothing moves, and that it then stays so.
func (h *history) prune(random *rand.Rand, r provider.Request) {
	h.Helper()
	before := h.model
	h.model = h.pruned(random, r)
	h.steps = append(h.steps, "prune to "+describe(r)+" => "+summary(h.model))
	count := func(m *provider.Model, name string) int {
		return len(slices.DeleteFunc(slices.Clone(m.Units), func(u provider.Unit) bool { return u.Application() != name }))
	}
	for _, app := range r.Applications {
		stayed := h.model.Clone()
		stayed.Units = slices.DeleteFunc(stayed.Units, func(u provider.Unit) bool { return !slices.Contains(before.Units, u) })
		if count(h.model, app.Name) != app.Units || count(stayed, app.Name) != min(app.Units, count(before, app.Name)) {
			h.fail("%s has %d units, and %d of them are where they were", app.Name, count(h.model, app.Name), count(stayed, app.Name))
		}
	}
	if empty := len(h.model.Hosts) - len(shape(h.model)); len(h.model.Applications) != len(r.Applications) || empty > len(r.Hosts) {
		h.fail("%d applications and %d empty hosts are left", len(h.model.Applications), empty)
	}
	for _, again := range []provider.Request{r, h.export()} {
		after := h.pruned(random, again)
		if changes := layout.Changes(h.model, after); len(changes) > 0 {
			h.fail("%s again changes %v", describe(again), changes)
		}
	}
}

var pruneSeeds = flag.Uint64("prune-seeds", 300, "how many random histories TestRandomPrunes tries")

// withKeys puts every unit on a declared host, as most bundles do, and gives some hosts constraints.
func withKeys(random *rand.Rand, r provider.Request) provider.Request {
	r.Hosts = append(r.Hosts, provider.HostSpec{Key: strconv.Itoa(len(r.Hosts))})
	for i := range r.Hosts {
		if random.IntN(3) == 0 {
			r.Hosts[i].Constraints = constraints.Value{}.With(constraints.Term{Key: constraints.Tags, Words: []string{"fast"}})
		}
	}
	for i := range r.Applications {
		app := &r.Applications[i]
		app.To = nil
		for range app.Units {
			app.To = append(app.To, provider.Target{Name: r.Hosts[random.IntN(len(r.Hosts))].Key})
		}
	}
	return r
}

func TestRandomPrunes(t *testing.T) {
	// In the first three, ids resemble the keys more than the keys' own hosts do. In the rest, hosts remember keys of older requests.
	seeds := []uint64{1409, 2226, 3297, 1335, 14912, 23851}
	for seed := range *pruneSeeds {
		seeds = append(seeds, seed)
	}
	for _, seed := range seeds {
		for _, keyed := range []bool{false, true} {
			random := rand.New(rand.NewPCG(seed, 1))
			h := &history{T: t, model: &provider.Model{Name: "m"}, steps: []string{fmt.Sprint("seed ", seed)}}
			for range 4 {
				r := randomRequest(random, "abc", true)
				r.Applications = append(r.Applications, provider.ApplicationRequest{Name: "z", Units: 1})
				if keyed && random.IntN(4) > 0 {
					r = withKeys(random, r)
				}
				h.prune(random, r)
				if random.IntN(5) == 0 {
					h.renumber(random)
					h.prune(random, r)
				}
			}
			h.pruneEmptyHostFromExport(random)
		}
	}
}

// pruneEmptyHostFromExport checks that deleting an empty host's entry from an export releases that host, and no other.
func (h *history) pruneEmptyHostFromExport(random *rand.Rand) {
	h.Helper()
	r := h.export()
	at := slices.IndexFunc(r.Hosts, func(spec provider.HostSpec) bool {
		return !slices.ContainsFunc(h.model.Units, func(u provider.Unit) bool { return u.Host == spec.Key })
	})
	if at < 0 {
		return
	}
	id := r.Hosts[at].Key
	r.Hosts = slices.Delete(r.Hosts, at, at+1)
	if changes := layout.Changes(h.model, h.pruned(random, r)); len(changes) != 1 || changes[0].Action != provider.RemoveHost || changes[0].Name != id {
		h.fail("an export without host %s changes %v", id, changes)
	}
}
