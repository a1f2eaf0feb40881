package placement_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
)

var worlds = flag.Int("worlds", 4000, "how many random problems to compare with brute force")

// worldCount is fewer with -short, under which the race detector runs: the solver starts no goroutine.
func worldCount() int {
	if testing.Short() {
		return *worlds / 5
	}
	return *worlds
}

func TestAgainstBruteForce(t *testing.T) {
	outcomes := map[string]int{}
	for seed := range uint64(worldCount()) {
		w := randomWorld(rand.New(rand.NewPCG(seed, 0)))
		outcome, err := w.compare()
		if err != nil {
			t.Fatalf("seed %d: %v\n%s", seed, err, w)
		}
		outcomes[outcome]++
	}
	t.Log(outcomes)
	for _, outcome := range []string{"even", "uneven", "shortage", "conflict", "clash"} {
		if outcomes[outcome] < worldCount()/100 {
			t.Errorf("only %d problems ended as %s: the generator has gone stale", outcomes[outcome], outcome)
		}
	}
}

func (w world) compare() (outcome string, err error) {
	best, solvable := w.bruteForce()
	plan, err := place(w.machines, w.request())
	refusal, refused := errors.AsType[*provider.Refusal](err)
	switch {
	case err != nil && !refused:
		return "", err
	case refused == solvable:
		return "", fmt.Errorf("solvable is %v, but got %w", solvable, err)
	case !refused:
		return w.checkPlan(plan, best)
	case refusal.Conflict != nil:
		return "conflict", w.checkConflict(refusal.Conflict)
	case refusal.Shortages != nil:
		return "shortage", w.checkShortages(refusal.Shortages)
	}
	return "clash", nil
}

func (w world) checkPlan(plan *provider.Plan, best score) (string, error) {
	var placed []machine
	for host, h := range plan.Hosts {
		m := w.machines[slices.IndexFunc(w.machines, func(m machine) bool { return m.Name == h.Machine })]
		if !w.fits(host, m) || slices.ContainsFunc(placed, func(other machine) bool { return other.Name == m.Name }) {
			return "", fmt.Errorf("host %d cannot have %s", host, m.Name)
		}
		placed = append(placed, m)
	}
	uneven := slices.ContainsFunc(plan.Spreads, func(s provider.ZoneSpread) bool { return s.Uneven != "" })
	got, valid := w.evaluate(placed, w.allZones())
	size := got.size
	got.size = best.size
	if uneven {
		// Among uneven plans with the same imbalance, the most preferred machines are not promised.
		got.inOtherPool = best.inOtherPool
	}
	if !valid || got != best {
		return "", fmt.Errorf("plan %v: valid is %v and it scores %+v, want %+v", plan.Hosts, valid, got, best)
	}
	if uneven {
		return "uneven", nil
	}
	got.size = size
	return "even", w.checkWishes(plan, placed, got)
}

// checkWishes shows that a plan could grant no further wish at no cost but size, that it is the smallest of those
// that grant the same, and that it has a notice if it leaves one out.
func (w world) checkWishes(plan *provider.Plan, placed []machine, got score) error {
	var denied []wish
	for host, m := range placed {
		for _, what := range []string{"disks", "kvm", "mem"} {
			if yes, _ := w.grants(wish{host, what}, m); yes {
				w.insists = append(w.insists, wish{host, what})
			} else {
				denied = append(denied, wish{host, what})
			}
		}
	}
	if noted := slices.ContainsFunc(plan.Notices, func(n string) bool { return strings.HasPrefix(n, "on m") }); noted != (denied != nil) {
		return fmt.Errorf("plan %v denies %v, with the notices %q", plan.Hosts, denied, plan.Notices)
	}
	if best, _ := w.bruteForce(); best != got {
		return fmt.Errorf("plan %v scores %+v, and another that grants as much %+v", plan.Hosts, got, best)
	}
	for _, wished := range denied {
		more := w
		more.insists = append(slices.Clip(w.insists), wished)
		best, solvable := more.bruteForce()
		best.size = got.size
		if solvable && !got.less(best) {
			return fmt.Errorf("plan %v could also have granted %v", plan.Hosts, wished)
		}
	}
	return nil
}

// checkShortages adds the machines that the refusal asks for, which must be enough.
func (w world) checkShortages(shortages []provider.Shortage) error {
	machines := slices.Clone(w.machines)
	for _, s := range shortages {
		competing := 0
		for _, d := range s.Demands {
			competing += len(d.Hosts)
		}
		if competing-s.Machines != s.Missing {
			return fmt.Errorf("%d hosts and %d machines are not %d short", competing, s.Machines, s.Missing)
		}
		for _, remedy := range s.Remedies {
			// The extra machines' disks are unknown, so they will do.
			text, _, _ := strings.Cut(remedy.Constraints, "spare-disks=")
			wants := constraints.MustParse(text)
			mem, _ := wants.Get(constraints.Mem)
			if remedy.Zone == "" {
				remedy.Zone = slices.MinFunc(w.machines, func(a, b machine) int { return len(zoneOf(a)) - len(zoneOf(b)) }).Zone
			}
			for range remedy.Count {
				machines = append(machines, machine{
					Name: fmt.Sprint("extra", len(machines)), Mem: inventory.Size(mem.Number), Tags: wants.Words(constraints.Tags), Zone: remedy.Zone,
				})
			}
		}
	}
	if _, err := place(machines, w.request()); err != nil {
		return fmt.Errorf("after %+v: %w", shortages, err)
	}
	return nil
}

// checkConflict shows, on plentiful machines, that the named policies cannot hold and that any fewer can.
func (w world) checkConflict(conflict *provider.Conflict) error {
	var machines []machine
	for i, m := range w.machines {
		for copy := range w.hosts {
			machines = append(machines, machine{Name: fmt.Sprint(i, "-", copy), Mem: 1024 * gib, Tags: []string{"ssd"}, Zone: m.Zone})
		}
	}
	hold := func(policies []provider.Policy) bool {
		r := w.request()
		for i := range r.Applications {
			a := &r.Applications[i]
			a.Spread, a.Multiple = provider.SpreadNone, 0
			for _, p := range policies {
				if p.Application == a.Name && p.Multiple > 0 {
					a.Multiple = p.Multiple
				} else if p.Application == a.Name {
					a.Spread = p.Spread
				}
			}
		}
		_, err := place(machines, r)
		return err == nil
	}
	if hold(conflict.Policies) {
		return fmt.Errorf("%v can hold", conflict.Policies)
	}
	for i := range conflict.Policies {
		if !hold(slices.Delete(slices.Clone(conflict.Policies), i, i+1)) {
			return fmt.Errorf("%v conflict even without number %d", conflict.Policies, i)
		}
	}
	return nil
}

func TestOrderAndNamesDoNotMatter(t *testing.T) {
	for seed := range uint64(500) {
		r := rand.New(rand.NewPCG(seed, 1))
		w := randomWorld(r)
		want, wantErr := place(w.machines, w.request())

		shuffled, machines := w.request(), slices.Clone(w.machines)
		shuffle(r, machines)
		shuffle(r, shuffled.Hosts)
		shuffle(r, shuffled.Applications)
		if got, err := place(machines, shuffled); !reflect.DeepEqual(got, want) || !reflect.DeepEqual(err, wantErr) {
			t.Fatalf("seed %d: in another order, got %+v, %v, want %+v, %v", seed, got, err, want, wantErr)
		}
		for i := range shuffled.Applications {
			shuffled.Applications[i].Name = "z" + strconv.Itoa(i)
		}
		if _, err := place(machines, shuffled); (err == nil) != (wantErr == nil) {
			t.Fatalf("seed %d: under other names, got %v, want %v", seed, err, wantErr)
		}
	}
}

func shuffle[T any](r *rand.Rand, list []T) {
	r.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
}
