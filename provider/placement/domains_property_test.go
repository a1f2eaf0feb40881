package placement_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/placement"
)

// start returns the fleet and the model that a request meets: in one case of three, a model that has some of the
// hosts already, with nothing on them.
func (e *estate) start(r *rand.Rand) (*placement.Fleet, *provider.Model, request) {
	model := &provider.Model{Name: "test"}
	if !e.members && r.IntN(3) == 0 {
		for host, at := range r.Perm(len(e.machines))[:1+r.IntN(len(e.hosts))] {
			if e.machines[at].Mem < inventory.Size(e.hosts[host])*gib || len(e.machines[at].Domains) < 2 || e.machines[at].Domains[power] == "" ||
				e.machines[at].Domains[inventory.KindRack] == "" {
				break
			}
			e.fixed = append(e.fixed, at)
			model.Hosts = append(model.Hosts, provider.Host{ID: strconv.Itoa(host), Key: strconv.Itoa(host), Named: true, Machine: e.machines[at].Name})
		}
	}
	req := e.request()
	req.MapMachines.Pairs = map[string]string{}
	for host := range e.fixed {
		req.MapMachines.Pairs[strconv.Itoa(host)] = strconv.Itoa(host)
	}
	return placement.NewFleet(e.machines), model, req
}

func TestDomainsAgreeWithBruteForce(t *testing.T) {
	seen := map[string]int{}
	for seed := range uint64(worldCount() / 4) {
		r := rand.New(rand.NewPCG(seed, 7))
		e := randomEstate(r)
		fleet, model, req := e.start(r)
		o := newOracle(e)
		least, solvable := o.bruteForce()
		plan, err := grow(fleet, model, req)
		draft, expandErr := layout.Expand(model, req, fleet.Has)
		if expandErr != nil {
			t.Fatalf("seed %d: %v\n%s", seed, expandErr, e)
		}
		exact, exactErr := placement.PlaceExactly(fleet, model, draft)
		for _, err := range []error{err, exactErr} {
			if solvable && err != nil || !solvable && !errors.Is(err, provider.ErrNoPlacement) {
				t.Fatalf("seed %d: got %v, though solvable is %v (by the exact search: %v)\n%s", seed, err, solvable, exactErr, e)
			}
		}
		if refusal, refused := errors.AsType[*provider.Refusal](err); refused {
			if fault := e.faultOf(refusal, seen); fault != "" {
				t.Fatalf("seed %d: %s: %+v\n%s", seed, fault, refusal, e)
			}
			continue
		}
		for _, p := range []*provider.Plan{plan, exact} {
			if x := e.read(p); !o.isValid(x) || o.imbalance(x) != least || len(p.Unmet) > 0 {
				t.Fatalf("seed %d: %v is not valid, or its imbalance is not %d (exact: %v)\n%s", seed, x, least, p == exact, e)
			}
		}
		if x := e.read(plan); o.doublesNeedlessly(x) {
			t.Fatalf("seed %d: %v has two containers on a host, while another could take one\n%s", seed, x, e)
		}
		if err := placement.Check(fleet, model, &plan.Model, nil); err != nil {
			t.Fatalf("seed %d: a commit would fail: %v\n%s", seed, err, e)
		}
		seen["placed"]++
	}
	for _, what := range []string{"placed", "shortage", "shortage in a domain", "conflict"} {
		if seen[what] < worldCount()/1000 {
			t.Errorf("too few cases are of the kind %q: %v", what, seen)
		}
	}
	t.Log(seen)
}

func (o oracle) doublesNeedlessly(x arrangement) bool {
	for app, hosts := range x.units {
		for i, host := range hosts {
			if o.apps[app].floating == 0 || slices.Index(hosts, host) == i {
				continue
			}
			for _, other := range o.apps[0].hosts {
				empty := !slices.Contains(hosts, other)
				hosts[i] = other
				valid := o.isValid(x)
				hosts[i] = host
				if empty && valid {
					return true
				}
			}
		}
	}
	return false
}

// faultOf tests what a refusal claims: that its conflict's policies alone cannot hold, or that its remedies are enough.
func (e estate) faultOf(refusal *provider.Refusal, seen map[string]int) string {
	switch {
	case refusal.Conflict != nil:
		seen["conflict"]++
		if _, solvable := newOracle(e.keeping(refusal.Conflict.Policies)).bruteForce(); solvable && len(refusal.Conflict.Policies) > 0 {
			return fmt.Sprint("the policies ", refusal.Conflict.Policies, " can hold together")
		}
	case len(refusal.Shortages) > 0 && !e.members:
		seen["shortage"]++
		if e.withRemedies(refusal, seen) {
			return "the remedies are not enough"
		}
	}
	return ""
}

// keeping drops all other spreads and entries of apart-from, though not the need to know their domains.
func (e estate) keeping(policies []provider.Policy) estate {
	e.apps = slices.Clone(e.apps)
	for i := range e.apps {
		a := &e.apps[i]
		kept := func(annotation string) bool {
			return slices.ContainsFunc(policies, func(p provider.Policy) bool {
				return p.Application == fmt.Sprint("a", i) && p.Annotation() == annotation
			})
		}
		a.spreads = maps.Clone(a.spreads)
		for kind, spread := range a.spreads {
			if spread.IsHard() && !kept(fmt.Sprintf("%s-spread: %s", kind, spread)) {
				a.spreads[kind] = knownOnly
			}
		}
		a.apart = slices.Clone(a.apart)
		for at, entry := range a.apart {
			a.apart[at].knownOnly = !kept("apart-from: " + provider.Separation{Kind: entry.kind, Application: fmt.Sprint("a", entry.app)}.String())
		}
	}
	return e
}

// withRemedies adds the machines that a refusal asks for, and reports whether the hosts are still short of some.
func (e estate) withRemedies(refusal *provider.Refusal, seen map[string]int) bool {
	machines := slices.Clone(e.machines)
	for _, shortage := range refusal.Shortages {
		for _, remedy := range shortage.Remedies {
			mem, _ := constraints.MustParse(remedy.Constraints).Get(constraints.Mem)
			m := machine{Cores: 4, Mem: inventory.Size(mem.Number), Zone: remedy.Zone, Domains: inventory.Domains{}}
			for _, domain := range remedy.Domains {
				m.Domains[domain.Kind] = domain.Name
			}
			if len(remedy.Domains) > 0 {
				seen["shortage in a domain"]++
			}
			if m.Zone == "" {
				m.Zone = machines[0].Zone
			}
			for range remedy.Count {
				m.Name = fmt.Sprint("added", len(machines))
				machines = append(machines, m)
			}
		}
	}
	e.machines = machines
	req := e.request()
	req.MapMachines.Pairs = map[string]string{}
	for host, at := range e.fixed {
		req.MapMachines.Pairs[strconv.Itoa(host)] = machines[at].Name
	}
	req.Applications = slices.DeleteFunc(req.Applications, func(a provider.ApplicationRequest) bool { return a.ContainersOn != "" })
	for i := range req.Applications {
		a := &req.Applications[i]
		a.ApartFrom = slices.DeleteFunc(a.ApartFrom, func(s provider.Separation) bool {
			other, _ := strconv.Atoi(strings.TrimPrefix(s.Application, "a"))
			return e.apps[other].floating > 0
		})
	}
	_, err := place(machines, req)
	return err != nil
}
