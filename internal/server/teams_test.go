package server

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/plugin/remote"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/control/access"
)

// readAll makes each of a reader's calls, and passes on the outcomes.
func readAll(t *testing.T, c *remote.Client) []outcome {
	ctx, all := t.Context(), []string{"*"}
	outcomes := []outcome{
		of(c.Machines(ctx, provider.MachineQuery{})),
		of(c.Models(ctx)),
		of(c.Sources(ctx)),
		of(c.Log(ctx, 1000)),
		of(c.Status(ctx, "web")),
		of(c.Status(ctx, "web-lxd")),
		of(c.WhatIf(ctx, provider.WhatIfRequest{Selectors: all})),
		of(c.WhatIf(ctx, provider.WhatIfRequest{Selectors: []string{"lw1"}})),
		of(c.Waves(ctx, provider.WavesRequest{Selectors: all})),
		of(c.Capacity(ctx, provider.CapacityRequest{})),
		of(c.Growth(ctx, provider.GrowthRequest{Model: "web", Application: "shop"})),
		of(c.Growth(ctx, provider.GrowthRequest{Model: "web-lxd", Application: "cache"})),
	}
	for _, o := range outcomes {
		ok(t, o.err)
	}
	// A slip gets a hint.
	return append(outcomes,
		of(c.WhatIf(ctx, provider.WhatIfRequest{Selectors: all, Interrupt: []string{"canarx-a"}})),
		of(c.WhatIf(ctx, provider.WhatIfRequest{Selectors: []string{"berth-canarx-lxd-0"}})),
	)
}

func TestAReaderSeesNoSecret(t *testing.T) {
	t.Parallel()
	s := twoTeams(t)
	reader := s.as("reader", access.Grant{Role: access.Reader})
	for _, o := range readAll(t, reader) {
		o.lacks(t, secret)
	}
	// The check can fail: an operator is shown them.
	whole, err := s.as("operator", access.Grant{}).Status(t.Context(), "web")
	ok(t, err)
	same(t, strings.Count(asText(t, whole, nil), secret) >= 3, true)

	status, err := reader.Status(t.Context(), "web")
	ok(t, err)
	same(t, []bool{status.Redacted, whole.Redacted}, []bool{true, false})
	same(t, status.Verdict, whole.Verdict)
	same(t, status.Hosts, whole.Hosts)
	same(t, string(status.Applications[0].Kept["charm"]), `"ch:app"`)
	// The server's own copy is as it was.
	again, err := s.as("admin", access.Grant{Role: access.Admin}).Status(t.Context(), "web")
	ok(t, err)
	same(t, again.Model, whole.Model)
}

func TestOthersModelsAreCountedAndUnnamed(t *testing.T) {
	t.Parallel()
	s := twoTeams(t)
	web := s.as("web", webTeam)
	for _, c := range []*remote.Client{web, s.as("reader", access.Grant{Role: access.Reader, Models: webTeam.Models})} {
		for _, o := range readAll(t, c) {
			o.lacks(t, theirs)
		}
	}
	request := provider.WhatIfRequest{Selectors: []string{"w1", "lw1", "dc1-*"}}
	whole, err := s.local.WhatIf(t.Context(), request)
	ok(t, err)
	seen, err := web.WhatIf(t.Context(), request)
	ok(t, err)
	same(t, len(seen.Breaks), 4)
	for i, b := range seen.Breaks {
		want := whole.Breaks[i]
		same(t, []any{b.Units, len(b.Down), b.Loses, b.Machines}, []any{want.Units, len(want.Down), want.Loses, want.Machines})
		same(t, b.Model == provider.OtherModel, !webTeam.HasModel(want.Model))
	}

	// What waves lists as interrupted is what what-if accepts.
	schedule, err := web.Waves(t.Context(), provider.WavesRequest{Selectors: []string{"w1", "lw1"}})
	ok(t, err)
	impact, err := web.WhatIf(t.Context(), provider.WhatIfRequest{Selectors: schedule.Waves[0], Interrupt: schedule.Interrupted})
	ok(t, err)
	same(t, []any{impact.Safe, len(impact.Accepted)}, []any{true, 3})

	list, err := web.Machines(t.Context(), provider.MachineQuery{Names: []string{"w1"}})
	ok(t, err)
	same(t, list.Machines[0].Model, provider.OtherModel)
	entries, err := web.Log(t.Context(), 2)
	ok(t, err)
	same(t, len(entries), 2)
	says(t, errors.New(entries[1].Summary()+entries[0].Summary()), "models web")
}

// A server that has not indexed the fleet yet may read only a part of it, which must be limited like the whole.
func TestAServersFirstCallIsLimitedToo(t *testing.T) {
	t.Parallel()
	s := twoTeams(t)
	config := s.granted("web", webTeam)
	first := serve(t, Config{State: s.state})
	config.Server = first.Address()
	list, err := first.dial(config).Machines(t.Context(), provider.MachineQuery{Names: []string{"w8"}})
	ok(t, of(list, err).lacks(t, theirs).err)
	same(t, list.Machines[0].Model, provider.OtherModel)
}

func TestNoRoadLeadsRoundALimit(t *testing.T) {
	t.Parallel()
	s := twoTeams(t)
	ctx, nobody := t.Context(), provider.Operator{}
	c, before := s.as("web", webTeam), s.outsideWeb()
	// refused checks a call that does not itself name the other team.
	refused := func(o outcome, why string) {
		t.Helper()
		o.lacks(t, theirs)
		if text := asText(t, nil, o.err); o.err == nil || !strings.Contains(text, why) {
			t.Errorf("got %s, want a refusal that says %q", text, why)
		}
		if s.outsideWeb() != before {
			t.Fatal("the state has changed outside the grant")
		}
	}
	const outsidePool = "in pool db"

	t.Log("another's model")
	other, err := s.local.Status(ctx, theirs)
	ok(t, err)
	request := provider.Request{Model: theirs}
	for i, err := range []error{
		errorOf(c.Status(ctx, theirs)), errorOf(c.Status(ctx, "")), errorOf(c.Status(ctx, "nowhere")),
		errorOf(c.Needs(ctx, request)), errorOf(c.Plan(ctx, request)), errorOf(c.Diff(ctx, request)), errorOf(c.Reserve(ctx, request)),
		errorOf(c.Commit(ctx, other)),
		errorOf(c.Apply(ctx, provider.ApplyRequest{Request: request}, nobody)),
		errorOf(c.Apply(ctx, provider.ApplyRequest{Request: provider.Request{Model: "web"}, Plan: other}, nobody)),
		errorOf(c.AddHosts(ctx, provider.HostRequest{Model: theirs, Count: 1})),
		errorOf(c.Release(ctx, provider.ReleaseRequest{Model: theirs, All: true})),
		errorOf(c.Replace(ctx, provider.ReplaceRequest{Model: theirs, Host: "0"})),
		errorOf(c.Rebalance(ctx, provider.RebalanceRequest{Model: theirs}, nobody)),
		errorOf(c.Growth(ctx, provider.GrowthRequest{Model: theirs})),
		errorOf(c.Import(ctx, fromJuju(theirs, "a", "w3"))),
		errorOf(c.HandOver(ctx, provider.HandOverRequest{Model: theirs})),
		errorOf(c.Runbook(ctx, provider.RunbookQuery{Model: theirs})),
		c.LockSteps(ctx, theirs, nobody), c.RecordSteps(ctx, provider.StepUpdate{Model: theirs}),
	} {
		if !errors.Is(err, provider.ErrForbidden) || !strings.Contains(err.Error(), "the models web*") {
			t.Errorf("call %d: got %v", i, err)
		}
	}

	t.Log("a machine by name, or by constraint")
	refused(of(c.Reserve(ctx, requestFor("web2", "manual", application("a", 1, "pool=db")))), outsidePool)
	refused(of(c.Reserve(ctx, requestFor("web2", "manual", application("a", 9, "")))), "only from web")
	refused(of(c.Reserve(ctx, requestFor("web2", "cluster", application("a", 1, "maas-name=ld1")))), outsidePool)
	refused(of(c.Reserve(ctx, requestFor("web2", "dc1", application("a", 1, "")))), "in pool default")
	refused(of(c.AddHosts(ctx, provider.HostRequest{Model: "web", Machines: []string{"d2"}})), outsidePool)
	refused(of(c.AddHosts(ctx, provider.HostRequest{Model: "web", Machines: []string{"w8"}})), "held by model (other)")
	refused(of(c.Replace(ctx, provider.ReplaceRequest{Model: "web-lxd", Host: "0", With: "ld1"})), "")
	mapped := requestFor("web2", "manual")
	mapped.Hosts, mapped.MapMachines = []provider.HostSpec{{Key: "0"}}, provider.MachineMap{Pairs: map[string]string{"0": "d2"}}
	refused(of(c.Reserve(ctx, mapped)), outsidePool)
	ok(t, of(c.AddHosts(ctx, provider.HostRequest{Model: "web3", Machines: []string{"w3"}})).lacks(t, theirs).err)
	refused(of(c.Replace(ctx, provider.ReplaceRequest{Model: "web3", Host: "0", With: "d2"})), outsidePool)
	ok(t, of(c.AddHosts(ctx, provider.HostRequest{Model: "web4", Machines: []string{"w7"}})).lacks(t, theirs).err)
	ok(t, of(c.Status(ctx, "web4")).lacks(t, theirs).err)
	ok(t, of(c.Machines(ctx, provider.MachineQuery{})).lacks(t, theirs).err)

	t.Log("a plan that an admin made, or that was edited")
	for _, request := range []provider.Request{mapped, requestFor("web2", "cluster", application("a", 1, "maas-name=ld1"))} {
		saved, err := s.local.Plan(ctx, request)
		ok(t, err)
		saved.Hosts[0].Pool = "web"
		refused(of(c.Commit(ctx, saved)), outsidePool)
		refused(of(c.Apply(ctx, provider.ApplyRequest{Plan: saved}, nobody)), outsidePool)
	}
	for model, edit := range map[string]func(*provider.Host){
		"web3":    func(h *provider.Host) { h.Source, h.InstanceID = "dc1", "id-dc1-c" },
		"web-lxd": func(h *provider.Host) { h.Guest.Member = "ld1" },
	} {
		saved, err := c.AddHosts(ctx, provider.HostRequest{Model: model, Count: 1, DryRun: true})
		ok(t, err)
		edit(&saved.Hosts[0])
		refused(of(c.Commit(ctx, saved)), "has been edited")
	}

	saved, err := c.AddHosts(ctx, provider.HostRequest{Model: "web-lxd", Count: 1, DryRun: true})
	ok(t, err)
	saved.Hosts[1].InstanceID = "another"
	refused(of(c.Commit(ctx, saved)), "has been edited")

	t.Log("an import")
	refused(of(c.Import(ctx, fromJuju("web2", "a", "d2"))), outsidePool)
	refused(of(c.Import(ctx, fromJuju("web2", "a", "w1"))), "a model that the credentials lack")
	refused(of(c.Import(ctx, fromJuju("web2", "a", "unknown"))), "the inventory lacks unknown")
	lying := fromJuju("web2", "a", "d2")
	lying.Machines[0].Machine.Pool = "web"
	refused(of(c.Import(ctx, lying)), "needs the role admin")

	t.Log("cordons and drains")
	cordon := inventory.Overrides{Cordoned: new(true)}
	refused(of(c.EditMachines(ctx, provider.MachineEdit{Names: []string{"w4", "d2"}, Set: cordon})), outsidePool)
	refused(of(c.EditMachines(ctx, provider.MachineEdit{Names: []string{"w1"}, Set: cordon})), "a model that the credentials lack")
	refused(of(c.EditMachines(ctx, provider.MachineEdit{Names: []string{"d2"}, Set: inventory.Overrides{Pool: new("web")}})), "needs the role admin")
	refused(of(c.EditMachines(ctx, provider.MachineEdit{Names: []string{"w4"}, Reset: []string{"pool"}})), "needs the role admin")
	for selector, why := range map[string]string{"w1": "w1 is held by", "lw1": "lw1 runs an instance of", "d2": outsidePool} {
		for _, dryRun := range []bool{true, false} {
			refused(of(c.Drain(ctx, provider.DrainRequest{Selectors: []string{selector}, DryRun: dryRun}, nobody)), why)
		}
	}

	t.Log("a fleet file")
	ok(t, c.Configure(ctx, provider.Config{Fleet: []inventory.Machine{{Name: "d2", Pool: "web", Zone: "az1"}, {Name: "w1", Pool: "web", Zone: "az1"}}}))
	request = provider.Request{Model: "web2", Applications: []provider.ApplicationRequest{application("a", 1, "")}}
	ok(t, of(c.Machines(ctx, provider.MachineQuery{})).lacks(t, theirs).err)
	saved, err = c.Plan(ctx, request)
	ok(t, err)
	refused(of(c.Reserve(ctx, request)), "needs the role admin")
	refused(of(c.Commit(ctx, saved)), "needs the role admin")
	ok(t, c.Configure(ctx, provider.Config{}))
	refused(of(c.Commit(ctx, saved)), outsidePool)
}

func TestALimitedOperatorDoesItsOwnWork(t *testing.T) {
	t.Parallel()
	s := twoTeams(t)
	ctx, nobody := t.Context(), provider.Operator{}
	c, before := s.as("web", webTeam), s.outsideWeb()
	done := func(o outcome) {
		t.Helper()
		ok(t, o.lacks(t, theirs).err)
	}
	done(of(c.Reserve(ctx, requestFor("web2", "manual", application("a", 1, "")))))
	done(of(c.Replace(ctx, provider.ReplaceRequest{Model: "web2", Host: "0"})))
	done(of(c.Drain(ctx, provider.DrainRequest{Selectors: []string{"w4"}}, nobody)))
	done(of(c.Rebalance(ctx, provider.RebalanceRequest{Model: "web2"}, nobody)))
	done(of(c.Release(ctx, provider.ReleaseRequest{Model: "web2", All: true})))
	done(of(c.EditMachines(ctx, provider.MachineEdit{Names: []string{"w3", "w4"}, Set: inventory.Overrides{Cordoned: new(false)}})))
	done(of(c.Reserve(ctx, requestFor("web2", "cluster", application("a", 3, "")))))
	done(of(c.Release(ctx, provider.ReleaseRequest{Model: "web2", All: true})))
	done(of(c.RefreshSources(ctx, nil, nobody)))
	imported, err := c.Import(ctx, fromJuju("web5", "a", "w7"))
	done(of(imported, err))
	same(t, imported.Verdict.OK, true)
	free, err := c.Machines(ctx, provider.MachineQuery{FreeOnly: true})
	done(of(free, err))
	same(t, len(free.Machines), 4)
	same(t, slices.ContainsFunc(free.Machines, func(m inventory.Machine) bool { return m.Pool != "web" }), false)
	done(of(c.Log(ctx, 1000)))
	same(t, s.outsideWeb(), before)
}

func TestAHostIsPlannedAgainOnlyWithinThePools(t *testing.T) {
	t.Parallel()
	s := serve(t, Config{})
	maas := s.addMAAS("dc1")
	toWeb := func(name string) {
		ok(t, errorOf(s.local.EditMachines(t.Context(), provider.MachineEdit{Names: []string{name}, Set: inventory.Overrides{Pool: new("web")}})))
	}
	toWeb("dc1-a")
	same(t, maas.Deploy("id-dc1-a", "other", ""), true)
	c := s.dial(s.granted("web", webTeam))
	request := provider.ApplyRequest{Request: requestFor("web", "dc1", application("a", 1, ""))}
	request.Request.Deployer = provider.DeployerBerth
	agreeing := provider.Operator{Confirm: func(context.Context, provider.Question) bool { return true }}
	_, err := c.Apply(t.Context(), request, agreeing)
	same(t, errors.Is(err, provider.ErrNoPlacement), true)
	same(t, len(maas.Held("berth")), 0)

	toWeb("dc1-c")
	plan, err := c.Apply(t.Context(), request, agreeing)
	ok(t, err)
	same(t, []any{plan.Hosts[0].Machine, plan.Hosts[0].State}, []any{"dc1-c", provider.Ready})
	ok(t, errorOf(c.Release(t.Context(), provider.ReleaseRequest{Model: "web", All: true})))
	same(t, len(maas.Held("berth")), 0)
}

func TestAnOperatorFreesOnlyWhatJujuOrItsModelsLeft(t *testing.T) {
	t.Parallel()
	s := twoTeams(t)
	ctx, c := t.Context(), s.as("web", webTeam)
	for model, machine := range map[string]string{"web2": "w3", theirs + "-left": "w4"} {
		ok(t, errorOf(s.local.Reserve(ctx, requestFor(model, "manual", application("a", 1, "maas-name="+machine)))))
		status, err := s.local.Status(ctx, model)
		ok(t, err)
		handOver := provider.HandOverRequest{Model: model, Revision: status.Basis.Revision, KnownAs: map[string]string{"0": "manual:" + machine}}
		ok(t, errorOf(s.local.HandOver(ctx, handOver)))
		ok(t, errorOf(s.local.Release(ctx, provider.ReleaseRequest{Model: model, All: true})))
	}
	ok(t, errorOf(s.local.EditMachines(ctx, provider.MachineEdit{Names: []string{"w5"}, Set: inventory.Overrides{InUse: new("kept")}})))
	free := func(name string) error {
		return of(c.EditMachines(ctx, provider.MachineEdit{Names: []string{name}, Set: inventory.Overrides{InUse: new("")}})).lacks(t, theirs).err
	}
	isFree := func(name string) bool {
		list, err := s.local.Machines(ctx, provider.MachineQuery{Names: []string{name}})
		ok(t, err)
		return list.Machines[0].Free()
	}
	for _, name := range []string{"w3", "w7"} {
		same(t, isFree(name), false)
		ok(t, free(name))
		same(t, isFree(name), true)
	}
	for name, why := range map[string]string{"w4": "left in use by", "w5": "needs the role admin", "w8": "is held by", "d2": "in pool db"} {
		says(t, free(name), why)
	}
	says(t, errorOf(c.EditMachines(ctx, provider.MachineEdit{Names: []string{"w3"}, Set: inventory.Overrides{InUse: new("mine")}})), "needs the role admin")
	ok(t, errorOf(c.EditMachines(ctx, provider.MachineEdit{Names: []string{"w3"}, Reset: []string{"cordoned"}})))
}

func TestASavedPlanCannotPointAMachineAtAnother(t *testing.T) {
	t.Parallel()
	s := serve(t, Config{})
	maas, ctx := s.addMAAS("dc1"), t.Context()
	ok(t, errorOf(s.local.EditMachines(ctx, provider.MachineEdit{Names: []string{"dc1-a"}, Set: inventory.Overrides{Pool: new("web")}})))
	stored := func() string {
		list, err := s.local.Machines(ctx, provider.MachineQuery{})
		ok(t, err)
		return asText(t, list.Machines, nil)
	}
	before, c := stored(), s.dial(s.granted("web", webTeam))
	request := requestFor("web", "dc1", application("a", 1, ""))
	request.Deployer = provider.DeployerBerth
	saved, err := c.Plan(ctx, request)
	ok(t, err)
	saved.Hosts[0].InstanceID = "id-dc1-c"
	refused := func(p provider.Provider) {
		t.Helper()
		if _, err := p.Apply(ctx, provider.ApplyRequest{Plan: saved}, provider.Operator{}); err == nil {
			t.Error("the plan was applied")
		}
		same(t, stored(), before)
		same(t, len(maas.Held("berth")), 0)
	}
	refused(c)
	refused(s.local)
	// Nor does it help if a fleet file says the same.
	ok(t, c.Configure(ctx, provider.Config{Fleet: []inventory.Machine{{Name: "dc1-a", Pool: "web", Source: "dc1", InstanceID: "id-dc1-c"}}}))
	refused(c)
}

func TestAnImportPassesOverAMachineThatHasLeftThePools(t *testing.T) {
	t.Parallel()
	s := twoTeams(t)
	ctx, c := t.Context(), s.as("web", webTeam)
	ok(t, errorOf(s.local.Import(ctx, fromJuju("web2", "a", "d2"))))
	ok(t, errorOf(c.Replace(ctx, provider.ReplaceRequest{Model: "web2", Host: "0", With: "w3"})))
	before := s.outsideWeb()
	ok(t, errorOf(c.Import(ctx, fromJuju("web2", "a", "w3"))))
	same(t, s.outsideWeb(), before)
}

func TestALimitedImportLeavesTheZonesAsTheyAre(t *testing.T) {
	t.Parallel()
	s, ctx := serve(t, Config{}), t.Context()
	s.add(
		inventory.Machine{Name: "a", Zone: "az1"}, inventory.Machine{Name: "b", Zone: "az2"}, inventory.Machine{Name: "zoned", Zone: "az2"},
		inventory.Machine{Name: "bare"}, inventory.Machine{Name: "elsewhere", Zone: "az3", Source: "dc1"},
		inventory.Machine{Name: "member", Zone: "az4", Source: "cluster", Capacity: &inventory.Capacity{Cores: 8}},
	)
	limited := s.dial(s.granted("web", access.Grant{Role: access.Operator, Models: []string{"web*"}}))
	importIn := func(p provider.Provider, machine, zone string) *provider.Plan {
		request := fromJuju("web-"+machine, "a", machine)
		request.Machines[0].Machine.Zone = zone
		plan, err := p.Import(ctx, request)
		ok(t, err)
		return plan
	}
	even := application("db", 2, "")
	even.Spread = provider.SpreadEven
	for _, step := range []struct {
		machine, zone, want string
		notice              bool
	}{
		{"bare", "az9", "", true},
		{"bare", "az3", "", true}, // it would be a new zone of the manual machines
		{"bare", "AZ1", "az1", false},
		{"bare", "az9", "az1", true},
		{"zoned", "az9", "az2", false},
		{"new", "az9", "", true},
		{"new", "az4", "", true}, // it would be a new zone of the whole machines
		{"new", "AZ3", "az3", false},
	} {
		plan := importIn(limited, step.machine, step.zone)
		hasNotice := strings.Contains(strings.Join(plan.Notices, " "), "zone "+step.zone+" is left out for "+step.machine)
		if got := s.machine(step.machine).Zone; got != step.want || inventory.ZoneKey(plan.Hosts[0].Zone) != inventory.ZoneKey(got) || hasNotice != step.notice {
			t.Errorf("%+v: got the zone %q, the host's %q, and the notices %q", step, got, plan.Hosts[0].Zone, plan.Notices)
		}
		// Another model's policy asks what it did.
		ok(t, errorOf(s.local.Plan(ctx, requestFor("db", "manual", even))))
	}

	// A zone that someone with no limits has added counts from then on.
	importIn(s.dial(s.granted("all", access.Grant{})), "new", "az9")
	same(t, len(importIn(limited, "new", "AZ9").Notices), 0)
	same(t, s.machine("new").Zone, "az9")
}

func TestALimitedImportCannotAddTheHostOfAnothersVM(t *testing.T) {
	t.Parallel()
	s, ctx := serve(t, Config{}), t.Context()
	vm := func(name, pool, host string) inventory.Machine {
		return inventory.Machine{Name: name, Pool: pool, Domains: inventory.Domains{inventory.KindMachine: host}}
	}
	s.add(vm("held", "", "kvm1"), vm("pooled", "db", "KVM2"), vm("own", "", "kvm3"))
	ok(t, errorOf(s.local.AddHosts(ctx, provider.HostRequest{Model: theirs, Machines: []string{"held"}})))
	c := s.dial(s.granted("web", access.Grant{Role: access.Operator, Models: []string{"web*"}, Pools: []string{"default"}}))
	for _, host := range []string{"kvm1", "kvm2"} {
		says(t, of(c.Import(ctx, fromJuju("web", "a", host))).lacks(t, theirs).err, "the inventory lacks "+host+", which runs VMs")
	}
	ok(t, errorOf(c.Import(ctx, fromJuju("web", "a", "kvm3"))))
}
