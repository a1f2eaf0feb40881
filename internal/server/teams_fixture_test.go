package server

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/plugin/remote"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/control/access"
	"github.com/berth-project/berth/provider/runbook"
	"github.com/berth-project/berth/provider/store"
)

// Every name of the other team has theirs in it, and every secret has secret.
const (
	theirs = "canary"
	secret = "hunter2"
)

var webTeam = access.Grant{Role: access.Operator, Models: []string{"web*"}, Pools: []string{"web"}}

// teams is a site that two teams share. Pool web has w1 to w8 and the members lw1 and lw2, and pool db has d1 to d6 and the member ld1.
//
// The web team has the models web and web-lxd. The other team has machines in both pools, an instance on lw1, a MAAS,
// and models that came from Juju, one of which has gone and left its marks on w7.
type teams struct {
	*site
	state string
}

func application(name string, units int, asks string) provider.ApplicationRequest {
	kept := map[string]jsontext.Value{"charm": []byte(`"ch:app"`), "options": []byte(`{"password":"` + secret + `"}`)}
	return provider.ApplicationRequest{Name: name, Units: units, Constraints: constraints.MustParse(asks), Kept: kept}
}

func requestFor(model, source string, apps ...provider.ApplicationRequest) provider.Request {
	return provider.Request{Model: model, Applications: apps, Settings: provider.SettingsChange{Source: &source}}
}

// fromJuju is the import of one unit on a machine.
func fromJuju(model, app, machine string) provider.ImportRequest {
	use := inventory.Use{Kind: inventory.UseJuju, Model: model, Host: "0", Text: "machine 0 of Juju model " + model + ", with " + app + "/0"}
	report := inventory.Machine{Name: machine, Source: inventory.JujuSource, InstanceID: "id-" + machine, InUse: use.Text, Uses: []inventory.Use{use}}
	return provider.ImportRequest{
		Model: model, Machines: []provider.RunningMachine{{Host: "0", Machine: report, Hostname: machine}},
		Running: provider.Model{
			Name: model, Hosts: []provider.Host{{ID: "0"}}, Applications: []provider.Application{{Name: app}}, Units: []provider.Unit{{Name: app + "/0", Host: "0"}},
		},
	}
}

func twoTeams(t *testing.T) *teams {
	state := t.TempDir()
	s := &teams{serve(t, Config{State: state}), state}
	ctx := store.WithAuthor(t.Context(), store.Author{Who: "root", Call: "setup"})
	add := func(prefix, pool string, n int, capacity *inventory.Capacity) {
		for i := 1; i <= n; i++ {
			m := inventory.Machine{Name: fmt.Sprint(prefix, i), Pool: pool, Zone: "az1", Arch: inventory.AMD64, Cores: 8, Mem: 64 * inventory.GiB, Capacity: capacity}
			if capacity != nil {
				m.Source = "cluster"
			}
			s.add(m)
		}
	}
	room := &inventory.Capacity{Cores: 64, Mem: 64 * inventory.GiB, Disk: 500 * inventory.GiB}
	add("d", "db", 6, nil)
	add("w", "web", 8, nil)
	add("ld", "db", 1, room)
	add("lw", "web", 2, room)
	s.addMAAS("dc1")

	deployed := requestFor(theirs+"-maas", "dc1", application(theirs+"-mon", 2, ""))
	deployed.Deployer = provider.DeployerBerth
	ok(t, errorOf(s.local.Apply(ctx, provider.ApplyRequest{Request: deployed, UserData: secret}, provider.Operator{})))
	for _, request := range []provider.Request{
		requestFor(theirs, "manual", application(theirs+"-a", 1, "maas-name=w1"), application(theirs+"-b", 1, "maas-name=d1")),
		requestFor(theirs+"-lxd", "cluster", application(theirs+"-c", 1, "maas-name=lw1")),
		requestFor("web-lxd", "cluster", application("cache", 1, "maas-name=lw1")),
	} {
		ok(t, errorOf(s.local.Reserve(ctx, request)))
	}
	ok(t, errorOf(s.local.Import(ctx, fromJuju(theirs+"-juju", theirs+"-d", "w8"))))
	ok(t, errorOf(s.local.Import(ctx, fromJuju(theirs+"-gone", theirs+"-e", "w7"))))
	ok(t, errorOf(s.local.Release(ctx, provider.ReleaseRequest{Model: theirs + "-gone", All: true})))
	s.deployWithFailedStep(ctx)
	return s
}

func (s *teams) deployWithFailedStep(ctx context.Context) {
	digest := runbook.FileDigest([]byte(secret))
	create := provider.Operation{Type: "shell", File: "a.sh", Files: map[string]string{"a.sh": digest}}
	request := requestFor("web", "manual", application("shop", 1, "maas-name=w2"))
	request.Deployer, request.Kept = provider.DeployerBerth, map[string]jsontext.Value{"description": []byte(`"` + secret + `"`)}
	request.Runbook = &provider.Runbook{
		Nodes: []provider.Node{{Name: "shop", Kind: provider.UnitNode, Operations: map[string]provider.Operation{"create": create}}},
		Files: map[string][]byte{digest: []byte(secret)},
	}
	ok(s.T, errorOf(s.local.Apply(ctx, provider.ApplyRequest{Request: request, UserData: secret}, provider.Operator{})))
	locked, unlock := context.WithCancel(ctx)
	var holder sync.WaitGroup
	defer holder.Wait()
	defer unlock()
	keys := make(chan string, 1)
	holder.Go(func() {
		_ = s.local.LockSteps(locked, "web", provider.Operator{Progress: func(p provider.Progress) { keys <- p.ID }})
	})
	step := provider.Step{
		Operation: "create", Of: provider.NodeInstance{Node: "shop", Unit: "shop/0", Host: "0", Machine: "w2"},
		Status: provider.StepFailed, Failure: secret, Log: secret,
	}
	ok(s.T, s.local.RecordSteps(ctx, provider.StepUpdate{Model: "web", Key: <-keys, Put: []provider.Step{step}}))
}

func (s *teams) as(name string, grant access.Grant) *remote.Client {
	return s.dial(s.granted(name, grant))
}

// outsideWeb is all of the state that the web team may not change: others' models, their machines, and all outside its pool.
func (s *teams) outsideWeb() string {
	models, err := s.local.Models(s.Context())
	ok(s.T, err)
	var parts []any
	for _, model := range models {
		if !webTeam.HasModel(model.Name) {
			status, err := s.local.Status(s.Context(), model.Name)
			ok(s.T, err)
			parts = append(parts, status.Model, status.Basis)
		}
	}
	list, err := s.local.Machines(s.Context(), provider.MachineQuery{})
	ok(s.T, err)
	parts = append(parts, slices.DeleteFunc(list.Machines, func(m inventory.Machine) bool {
		return m.Pool == "web" && (m.Model == "" || webTeam.HasModel(m.Model))
	}))
	return asText(s.T, parts, nil)
}

// asText is all that a call has returned.
func asText(t *testing.T, result any, err error) string {
	refusal, _ := errors.AsType[*provider.Refusal](err)
	text, marshalErr := json.Marshal([]any{result, refusal}, json.Deterministic(true))
	ok(t, marshalErr)
	if list, isList := result.(*provider.MachineList); isList && list != nil {
		text = append(text, strings.Join(list.Notices, " ")...)
	}
	return fmt.Sprint(string(text), err)
}

// outcome is what a call has returned.
type outcome struct {
	result any
	err    error
}

func of[T any](result T, err error) outcome { return outcome{result, err} }

// lacks fails if an outcome has some text anywhere.
func (o outcome) lacks(t *testing.T, text string) outcome {
	t.Helper()
	all := asText(t, o.result, o.err)
	if at := strings.Index(all, text); at >= 0 {
		t.Errorf("%q has leaked: %s", text, all[max(0, at-150):min(len(all), at+100)])
	}
	return o
}
