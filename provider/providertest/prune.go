package providertest

import (
	"encoding/json/jsontext"
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

func pruned(r provider.Request) provider.Request {
	r.Prune = true
	return r
}

// removals lists what a plan takes out of its model.
func removals(plan *provider.Plan) []string {
	return collect(plan.Removals(), func(c provider.Change) string { return string(c.Action) + " " + c.Name })
}

func unitNames(plan *provider.Plan) []string {
	return collect(plan.Units, func(u provider.Unit) string { return u.Name })
}

// settled reserves a request with Prune, and checks that every call shows the same, that no unit moves, and that a repeat changes nothing.
func (s *subject) settled(r provider.Request) *provider.Plan {
	s.Helper()
	r = pruned(r)
	before, planned := s.status(), s.plan(r)
	needs, err := s.p.Needs(s.ctx, r)
	s.ok(err)
	s.same("what Needs removes", removals(needs), removals(planned))
	s.same("the changes of Diff", s.valid(s.p.Diff(s.ctx, r)).Changes, planned.Changes)
	done := s.reserve(r)
	s.same("the changes made", done.Changes, planned.Changes)
	for _, u := range s.status().Units {
		if was := unit(before, u.Name); was.Name != "" && (was.Machine != u.Machine || was.Container != u.Container) {
			s.Errorf("%+v has moved to %+v", was, u)
		}
	}
	s.same("the changes of a repeat", s.reserve(r).Changes, []provider.Change{})
	return done
}

// fail reports the machine of a unit as down.
func (s *subject) fail(name string) {
	s.Helper()
	m := s.machine(unit(s.status(), name).Machine)
	m.Unavailable, m.Model = "no power", ""
	s.changes(s.p.AddMachines(s.ctx, []inventory.Machine{m}))
}

var pruneChecks = []check{
	{"fewer units release the newest that keep the zones even, and their hosts", func(s *subject) {
		s.stock(cloud(3))
		s.reserve(request(spread(provider.SpreadEven, app("db", 3))))
		s.reserve(request(app("db", 7)))
		plan := s.settled(request(spread(provider.SpreadEven, app("db", 3))))
		s.same("units", unitNames(plan), []string{"db/0", "db/1", "db/2"})
		s.same("free machines", len(s.free()), 6)
		s.same("a new unit's name", unitNames(s.reserve(request(app("db", 4))))[3], "db/7")
	}},
	{"a lost unit goes first, unless the caller names others", func(s *subject) {
		s.stock(cloud(1))
		s.reserve(request(app("db", 3)))
		s.fail("db/0")
		r := pruned(request(app("db", 2)))
		s.same("units", unitNames(s.plan(r)), []string{"db/1", "db/2"})
		r.Lost = &[]string{}
		s.same("units when none is to count as lost", unitNames(s.plan(r)), []string{"db/0", "db/1"})
		r.Lost = &[]string{"db/1"}
		s.same("units when another is", unitNames(s.plan(r)), []string{"db/0", "db/2"})
	}},
	{"a dropped application takes its containers and relations, and leaves a shared host", func(s *subject) {
		s.stock(cloud(2))
		r := request(app("osd", 1), containersOnOSDs(app("mon", 1)), app("web", 1), app("log", 0))
		r.Relations = []provider.Relation{{"mon:osd", "osd:mon"}, {"log", "osd"}}
		host := unit(s.reserve(r), "web/0").Host
		r = request(app("osd", 1), app("log", 0))
		r.Relations = []provider.Relation{{"log", "osd"}}
		plan := s.settled(r)
		s.same("removals", removals(plan), []string{
			"remove-application mon", "remove-application web", "remove-host " + host, "remove-container " + unit(plan, "osd/0").Host + "/lxd/0",
			"remove-unit mon/0", "remove-unit web/0", "remove-relation mon:osd osd:mon",
		})
		s.mentions(plan.Notices[len(plan.Notices)-1], "last units of mon", "web")
	}},
	{"options, constraints and policies that the request lacks go", func(s *subject) {
		s.stock(cloud(1))
		db := spread(provider.SpreadDistinct, asking("mem=4G", app("db", 1)))
		db.Kept = provider.Kept{"options": jsontext.Value(`{"a":1,"b":2}`), "expose": jsontext.Value("true")}
		s.reserve(request(db))
		db = app("db", 1)
		db.Kept = provider.Kept{"options": jsontext.Value(`{"a":1}`)}
		s.same("the change", only(s, s.settled(request(db)).Changes).Detail, "constraints, zone-spread, expose, options")
		s.same("the application", only(s, s.status().Applications), db.Application)
	}},
	{"units stay on the machines that to still names, and so does an empty host that is declared", func(s *subject) {
		s.stock(cloud(2))
		s.reserve(withHosts(request(app("db", 3, "a", "b", "c")), "a", "b", "c", "spare"))
		s.valid(s.p.AddHosts(s.ctx, provider.HostRequest{Count: 1}))
		plan := s.settled(withHosts(request(app("db", 2, "b", "c")), "b", "c", "spare"))
		s.same("removals", removals(plan), []string{"remove-host 0", "remove-host a", "remove-unit db/0"})
	}},
	{"the hosts that carry containers stay", func(s *subject) {
		s.stock(cloud(2))
		s.reserve(request(app("osd", 6)))
		s.reserve(request(containersOnOSDs(app("mon", 3, "lxd:osd/3", "lxd:osd/4", "lxd:osd/5"))))
		plan := s.settled(request(app("osd", 3), containersOnOSDs(app("mon", 3))))
		s.same("units", unitNames(plan), []string{"mon/0", "mon/1", "mon/2", "osd/3", "osd/4", "osd/5"})
	}},
	{"a number of units that would break a policy is refused", func(s *subject) {
		s.stock(cloud(2))
		db := app("db", 6)
		db.Multiple = 2
		s.reserve(request(db))
		db.Units = 5
		conflict := s.refused(pruned(request(db))).Conflict
		s.same("the conflict", []any{conflict.Pruning, only(s, conflict.Policies).String(), conflict.Policies[0].Units}, []any{true, "db (zone-multiple: 2)", 5})
		db.Units = 4
		s.same("zones", sizes(byZone(s.settled(request(db)), "db")), []int{2, 2})
	}},
	{"an empty request, or another model's, releases nothing", func(s *subject) {
		s.stock(cloud(1))
		s.reserve(request(app("db", 2)))
		for _, r := range []provider.Request{{}, request(app("web", 1)), withHosts(request(), "0")} {
			s.mistakes(errorOf(s.p.Reserve(s.ctx, pruned(r))), "every unit", "release --model default --all")
		}
		s.same("units", unitNames(s.status()), []string{"db/0", "db/1"})
	}},
	{"a plan that prunes is committed exactly, or is stale", func(s *subject) {
		s.stock(cloud(1))
		s.reserve(request(app("db", 3), app("log", 0)))
		first, second := s.plan(pruned(request(app("db", 3)))), s.plan(pruned(request(app("db", 1))))
		s.same("removals", removals(s.valid(s.p.Commit(s.ctx, first))), []string{"remove-application log"})
		s.fails(errorOf(s.p.Commit(s.ctx, second)), provider.ErrStale)
		plan := s.plan(pruned(request(app("db", 1))))
		s.same("whether it warns", slices.Contains(plan.Notices, "this release takes the majority of db (2 of 3)"), true)
		s.valid(s.p.Commit(s.ctx, plan))
		s.same("units", unitNames(s.status()), []string{"db/0"})
	}},
	{"Apply prunes too", func(s *subject) {
		s.stock(cloud(1))
		s.reserve(request(app("db", 3)))
		plan := s.valid(s.p.Apply(s.ctx, provider.ApplyRequest{Request: pruned(request(app("db", 2)))}, provider.Operator{}))
		s.same("removals", removals(plan), []string{"remove-host 2", "remove-unit db/2"})
	}},
}
