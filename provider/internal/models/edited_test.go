package models_test

import (
	"errors"
	"strconv"
	"testing"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
)

func wantMistakes(t *testing.T, err error) {
	t.Helper()
	if _, mistaken := errors.AsType[document.Mistakes](err); !mistaken {
		t.Errorf("the error is %v, want mistakes", err)
	}
}

func TestEditedPlansAreRefused(t *testing.T) {
	open := stocked(t)
	// Hosts, containers and units 0 and 1 are reserved, and each third is new.
	for name, edit := range map[string]func(*provider.Plan){
		"a new host is ready":          func(p *provider.Plan) { p.Hosts[2].State = provider.Ready },
		"a host becomes berth's own":   func(p *provider.Plan) { p.Hosts[0].Owned = true },
		"a host has another source":    func(p *provider.Plan) { p.Hosts[2].Source = "elsewhere" },
		"a host has no real base":      func(p *provider.Plan) { p.Hosts[2].Base = "x" },
		"a container changes type":     func(p *provider.Plan) { p.Containers[0].Type = provider.KVM },
		"a unit moves":                 func(p *provider.Plan) { p.Units[0].Host = "1" },
		"a unit has no number":         func(p *provider.Plan) { p.Units[2].Name = "db/x" },
		"a unit names another machine": func(p *provider.Plan) { p.Units[2].Machine = "node0" },
		"an unknown spread":            func(p *provider.Plan) { p.Applications[0].Spread = "wide" },
		"an unknown deployer":          func(p *provider.Plan) { p.Settings.Deployer = "me" },
		"billions of disks": func(p *provider.Plan) {
			p.Applications[0].Storage = map[string]provider.Storage{"data": {Count: 1<<31 - 1}}
		},
		"a negative number": func(p *provider.Plan) { p.Retired = map[string]int{"db": -1} },
	} {
		t.Run(name, func(t *testing.T) {
			e := open(t)
			plan := must(e.Plan(t.Context(), shop(3)))
			edit(plan)
			wantMistakes(t, failure(e.Commit(t.Context(), plan)))
		})
	}
}

func TestRequestsThatCouldNotBeReadBackAreRefused(t *testing.T) {
	e := stocked(t)(t)
	unknown := constraints.Value{}.With(constraints.Term{Key: "colour", Words: []string{"red"}})
	huge := constraints.Value{}.With(constraints.Term{Key: constraints.Mem, Number: 1 << 63})
	for name, edit := range map[string]func(*provider.Request){
		"a host's constraints":         func(r *provider.Request) { r.Hosts[0].Constraints = huge },
		"an application's constraints": func(r *provider.Request) { r.Applications[0].Constraints = unknown },
		"the model's constraints":      func(r *provider.Request) { r.Settings.Constraints = &unknown },
		"a zone with a quote":          func(r *provider.Request) { r.Applications[0].To[0] = provider.Target{Zone: `az"1`} },
		"two spaces for one":           func(r *provider.Request) { r.MapSpaces = map[string]string{"oam": "a,b"} },
		"too many bindings": func(r *provider.Request) {
			for i := range provider.MaxBindings {
				r.Applications[1].Bindings[strconv.Itoa(i)] = "oam"
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			request := shop(3)
			request.Model = "fresh"
			edit(&request)
			wantMistakes(t, failure(e.Reserve(t.Context(), request)))
		})
	}
}
