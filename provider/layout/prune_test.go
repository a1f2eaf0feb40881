package layout_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/berth-project/berth/provider"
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

func TestRandomPrunes(t *testing.T) {
	// In these three, ids resemble the keys more than the keys' own hosts do.
	seeds := []uint64{1409, 2226, 3297}
	for seed := range uint64(300) {
		seeds = append(seeds, seed)
	}
	for _, seed := range seeds {
		random := rand.New(rand.NewPCG(seed, 1))
		h := &history{T: t, model: &provider.Model{Name: "m"}, steps: []string{fmt.Sprint("seed ", seed)}}
		for range 4 {
			r := randomRequest(random, "abc", true)
			r.Applications = append(r.Applications, provider.ApplicationRequest{Name: "z", Units: 1})
			h.prune(random, r)
			if random.IntN(5) == 0 {
				h.renumber(random)
				h.prune(random, r)
			}
		}
	}
}
