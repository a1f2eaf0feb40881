package placement_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/placement"
)

type (
	machine = inventory.Machine
	request = provider.Request
	apps    = []provider.ApplicationRequest
)

const gib = inventory.GiB

// app is an application with constraints, a spread and entries of to.
func app(name string, units int, wants string, spread provider.Spread, to ...string) provider.ApplicationRequest {
	r := provider.ApplicationRequest{Name: name, Constraints: constraints.MustParse(wants), Spread: spread, Units: units}
	for _, entry := range to {
		target, err := provider.ParseTarget(entry)
		if err != nil {
			panic(err)
		}
		r.To = append(r.To, target)
	}
	return r
}

// hosts declares machines 0, 1 and so on, with these constraints.
func hosts(wants ...string) []provider.HostSpec {
	specs := make([]provider.HostSpec, len(wants))
	for i, text := range wants {
		specs[i] = provider.HostSpec{Key: strconv.Itoa(i), Constraints: constraints.MustParse(text)}
	}
	return specs
}

// zoned makes so many like machines in az1, az2 and so on.
func zoned(like machine, counts ...int) []machine {
	var machines []machine
	prefix := like.Name
	for zone, count := range counts {
		for i := range count {
			like.Name, like.Zone = fmt.Sprintf("%s%d-%d", prefix, zone+1, i), fmt.Sprint("az", zone+1)
			machines = append(machines, like)
		}
	}
	return machines
}

var plain = machine{Name: "m", Arch: inventory.AMD64, Cores: 8, Mem: 32 * gib}

func grow(fleet *placement.Fleet, model *provider.Model, r request) (*provider.Plan, error) {
	draft, err := layout.Expand(model, r, fleet.Has)
	if err != nil {
		return nil, err
	}
	return placement.Place(context.Background(), fleet, model, draft, placement.Options{Free: r.Free, SearchLimit: r.SearchLimit})
}

func place(machines []machine, r request) (*provider.Plan, error) {
	return grow(placement.NewFleet(machines), &provider.Model{Name: "test"}, r)
}

func mustPlace(t testing.TB, machines []machine, r request) *provider.Plan {
	t.Helper()
	plan, err := place(machines, r)
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

func mustRefuse(t testing.TB, machines []machine, r request) *provider.Refusal {
	t.Helper()
	_, err := place(machines, r)
	refusal, refused := errors.AsType[*provider.Refusal](err)
	if !refused {
		t.Fatalf("got %v, want a refusal", err)
	}
	return refusal
}

// spreadOf writes an application's counts like 5/5/4.
func spreadOf(plan *provider.Plan, name string) (counts string, cause provider.Cause) {
	for _, s := range plan.Spreads {
		if s.Application == name {
			for _, zone := range s.Zones {
				counts += "/" + strconv.Itoa(zone.Units)
			}
			return counts[1:], s.Uneven
		}
	}
	return "", ""
}
