package providertest

import (
	"strings"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/provider"
)

func setting(name, key, value string) provider.ProfileRequest {
	return provider.ProfileRequest{Profile: profiles.Profile{Name: name, Config: map[string]string{key: value}}}
}

// wearing asks for one unit with some profiles.
func wearing(to string, names ...string) provider.Request {
	a := app("web", 1, to)
	a.Profiles = names
	return request(a)
}

func (s *subject) profileNames() []string {
	all, err := s.p.Profiles(s.ctx)
	s.ok(err)
	return collect(all, func(p profiles.Profile) string { return p.Name })
}

var profileChecks = []check{
	{"profiles are added, replaced and removed", func(s *subject) {
		s.stock(rack("az1", 1))
		s.same("profiles", s.profileNames(), []string{"kvm", "nesting", "openvswitch"})
		fuse := setting("fuse", "limits.processes", "100")
		fuse.Profile.Devices = map[string]profiles.Device{"fuse": {"type": "unix-char", "path": "/dev/fuse"}}
		s.same("changes", s.changes(s.p.AddProfile(s.ctx, fuse)), []string{"add-profile fuse"})
		s.same("changes on a repeat", s.changes(s.p.AddProfile(s.ctx, fuse)), []string{})
		before, err := s.p.Profiles(s.ctx)
		s.ok(err)
		fuse.Profile.Config["limits.processes"], fuse.Profile.Owner = "200", "someone else"
		s.same("changes", s.changes(s.p.AddProfile(s.ctx, fuse)), []string{"change-profile fuse"})
		after, err := s.another().p.Profiles(s.ctx)
		s.ok(err)
		fuse.Profile.Owner = before[0].Owner
		s.same("profile", after[0], fuse.Profile)

		s.reserve(wearing("lxd:new", "fuse"))
		s.fails(errorOf(s.p.RemoveProfiles(s.ctx, []string{"fuse"})), provider.ErrHeld, "fuse", "default")
		s.fails(errorOf(s.p.RemoveProfiles(s.ctx, []string{"ghost"})), provider.ErrNotFound, "ghost")
		s.mistakes(errorOf(s.p.RemoveProfiles(s.ctx, []string{"kvm"})), "built in")
		s.ok(errorOf(s.p.Release(s.ctx, provider.ReleaseRequest{All: true})))
		s.same("changes", s.changes(s.p.RemoveProfiles(s.ctx, []string{"fuse"})), []string{"remove-profile fuse"})
		s.mistakes(errorOf(s.p.Plan(s.ctx, wearing("lxd:new", "fuse"))), "no LXD profile")
	}},
	{"a privileged profile takes the operator's word", func(s *subject) {
		s.stock(rack("az1", 1))
		root := setting("root", "security.privileged", "Yes")
		s.mistakes(errorOf(s.p.AddProfile(s.ctx, root)), "security.privileged")
		s.mistakes(errorOf(s.p.AddProfile(s.ctx, setting("kvm", "security.nesting", "true"))), "built in")
		root.AllowPrivileged = true
		s.same("changes", s.changes(s.p.AddProfile(s.ctx, root)), []string{"add-profile root"})
	}},
	{"a profile's modules choose the host, or are a notice", func(s *subject) {
		s.stock([]inventory.Machine{{Name: "a", Features: []string{}}, {Name: "b", Features: []string{inventory.FeatureOpenVSwitch}}})
		s.changes(s.p.AddProfile(s.ctx, setting("ovn", profiles.ModulesKey, "openvswitch, geneve")))
		plan := s.plan(wearing("lxd:new", "ovn"))
		s.same("machine", only(s, plan.Hosts).Machine, "b")
		s.mentions(strings.Join(plan.Notices, "\n"), "profile ovn", "geneve")
		s.valid(s.p.Commit(s.ctx, plan))
	}},
	{"profiles that clash or do not suit a VM are refused", func(s *subject) {
		s.stock(rack("az1", 1))
		s.changes(s.p.AddProfile(s.ctx, setting("flat", "security.nesting", "false")))
		s.mistakes(errorOf(s.p.Plan(s.ctx, wearing("lxd:new", "nesting", "flat"))), "nesting and flat clash", "security.nesting")
		s.mistakes(errorOf(s.p.Needs(s.ctx, wearing("kvm:new", "nesting"))), "does not suit a VM")

		s.changes(s.p.AddProfile(s.ctx, setting("flat", "security.nesting", "on")))
		s.reserve(wearing("lxd:new", "nesting", "flat"))
		s.mistakes(errorOf(s.p.AddProfile(s.ctx, setting("flat", "security.nesting", "off"))), "clash")
	}},
}
