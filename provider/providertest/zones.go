package providertest

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

// ceph is 15 even OSDs, and three monitors in containers on hosts of their own.
func ceph() provider.Request {
	return withHosts(request(
		spread(provider.SpreadEven, app("ceph-osd", 15)),
		spread(provider.SpreadDistinct, app("ceph-mon", 3, "lxd:15", "lxd:16", "lxd:17")),
	), "15", "16", "17")
}

// rivals has an application for each pair of n hosts, so that all must be in different zones.
func rivals(n int) provider.Request {
	var r provider.Request
	for i := range n {
		r.Hosts = append(r.Hosts, provider.HostSpec{Key: strconv.Itoa(i)})
		for j := range i {
			pair := app(fmt.Sprintf("pair%dx%d", j, i), 2, fmt.Sprint("lxd:", j), fmt.Sprint("lxd:", i))
			r.Applications = append(r.Applications, spread(provider.SpreadDistinct, pair))
		}
	}
	return r
}

var zoneChecks = []check{
	{"even and distinct hold together", func(s *subject) {
		s.planOn(cloud(6))
		plan := s.plan(ceph())
		s.same("ceph-osd", byZone(plan, "ceph-osd"), counts{"az1": 5, "az2": 5, "az3": 5})
		s.same("ceph-mon", byZone(plan, "ceph-mon"), counts{"az1": 1, "az2": 1, "az3": 1})
	}},
	{"a refusal names the zone and the shortfall", func(s *subject) {
		s.planOn(rack("az1", 7), rack("az2", 5), rack("az3", 7))
		refusal := s.refused(ceph())
		shortage := only(s, refusal.Shortages)
		s.same("zones", shortage.Zones, []string{"az2"})
		s.same("missing", shortage.Missing, 1)
		s.mentions(refusal.Error(), "az2 is 1 machine short")
	}},
	{"a stray machine in the default zone changes nothing", func(s *subject) {
		s.planOn(cloud(6))
		before := s.plan(ceph())
		s.planOn(cloud(6), rack(inventory.DefaultZone, 1))
		s.same("units", s.plan(ceph()).Units, before.Units)
	}},
	{"a model's zones keep it out of the others", func(s *subject) {
		s.planOn(cloud(3))
		s.same("web", byZone(s.plan(withZones(request(app("web", 4)), "az1", "az3")), "web"), counts{"az1": 2, "az3": 2})
		s.refused(withZones(request(app("web", 4)), "az1"))
	}},
	{"a target can name a zone", func(s *subject) {
		s.planOn(cloud(2))
		s.same("web", byZone(s.plan(request(app("web", 2, "zone:az2", "zone:az2"))), "web"), counts{"az2": 2})
	}},
	{"best is as even as the fleet allows, and says why not more", func(s *subject) {
		s.planOn(rack("az1", 9), rack("az2", 1), rack("az3", 9))
		plan := s.plan(request(app("web", 9)))
		s.same("web", byZone(plan, "web"), counts{"az1": 4, "az2": 1, "az3": 4})
		s.same("cause", only(s, plan.Spreads).Uneven, provider.CauseMachines)
		s.same("short zones", only(s, plan.Spreads).Short, []string{"az2"})
	}},
	{"each zone's count is a multiple", func(s *subject) {
		s.planOn(cloud(4))
		r := request(app("osd", 6))
		r.Applications[0].Multiple = 3
		s.same("counts", slices.Collect(maps.Values(byZone(s.plan(r), "osd"))), []int{3, 3})
	}},
	{"clashing policies come as a smallest set", func(s *subject) {
		s.planOn(cloud(5))
		r := rivals(4)
		r.Applications = append(r.Applications, spread(provider.SpreadEven, app("bystander", 3)))
		conflict := s.refused(r).Conflict
		if conflict == nil {
			s.Fatal("the refusal has no conflict")
		}
		got := collect(conflict.Policies, func(p provider.Policy) string { return p.Application })
		s.same("policies", slices.Sorted(slices.Values(got)), []string{"pair0x1", "pair0x2", "pair0x3", "pair1x2", "pair1x3", "pair2x3"})
	}},
	{"the search limit is not a refusal", func(s *subject) {
		s.planOn(cloud(5))
		r := rivals(4)
		r.SearchLimit = 1
		s.fails(errorOf(s.p.Plan(s.ctx, r)), provider.ErrSearchLimit)
	}},
}
