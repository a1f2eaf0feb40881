//go:build integration

// Package lxd_test runs profiles, containers and the LXD source against real daemons.
package lxd_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/profiles/daemon"
	"github.com/berth-project/berth/profiles/lxdstate"
)

func TestMain(m *testing.M) { rig.Main(m) }

func write(t testing.TB, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func mentions(t testing.TB, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q is missing from:\n%s", word, text)
		}
	}
}

func needKVM(t testing.TB) {
	if _, err := os.Stat("/dev/kvm"); err != nil {
		rig.Missing(t, "/dev/kvm")
	}
}

func TestOtherPeoplesProfilesLoad(t *testing.T) {
	files, _ := filepath.Glob(filepath.Join(rig.Corpus(t, "juju/lxd-profiles"), "*.yaml"))
	var unprivileged []string
	for _, file := range files {
		r := rig.Run(t, "", "berth", "profiles", "add", file)
		if r.Code == 0 {
			unprivileged = append(unprivileged, filepath.Base(file))
			continue
		}
		mentions(t, r.Stderr, "--allow-privileged")
		if rig.Run(t, "", "berth", "profiles", "add", file, "--allow-privileged").Code != 0 {
			t.Errorf("%s does not load", file)
		}
	}
	if want := []string{"neutron-openvswitch.yaml", "octavia-diskimage-retrofit.yaml"}; !slices.Equal(unprivileged, want) {
		t.Errorf("added without the flag: %q, want %q", unprivileged, want)
	}
}

func TestProfileWithoutAServer(t *testing.T) {
	t.Parallel()
	needKVM(t)
	lxd := rig.NewLXDHost(t).Start()
	lxd.LXC("launch", rig.LXDImage, "theirs")
	started := lxd.Instances("default")["theirs"].Started
	profile := func(code int, args ...string) string {
		t.Helper()
		r := rig.Run(t, "", "berth-agent", append([]string{"profile", "--lxd-socket", lxd.Socket}, args...)...)
		if r.Code != code {
			t.Fatalf("%q: %+v", args, r)
		}
		return r.Stdout + r.Stderr
	}

	mentions(t, profile(0, "kvm", "theirs"), "profile kvm: created", "instance theirs: attached\n")
	lxd.LXC("exec", "theirs", "--", "test", "-c", "/dev/kvm")
	mentions(t, profile(0, "kvm", "theirs"), "profile kvm: unchanged", "instance theirs: unchanged")
	mentions(t, profile(1, "kvm", "ghost"), "no instance called ghost")

	lxd.Query("PUT", "/1.0/profiles/kvm", `{"description": "(berth keeps profile kvm, and undoes edits)", "config": {"limits.cpu": "1"}}`)
	mentions(t, profile(0, "kvm"), "profile kvm: repaired")
	lxd.LXC("exec", "theirs", "--", "test", "-c", "/dev/kvm")

	lxd.LXC("profile", "copy", "kvm", "nesting")
	before := lxd.LXC("profile", "show", "nesting")
	mentions(t, profile(1, "nesting", "theirs"), "profile called nesting that berth did not create")
	if after := lxd.LXC("profile", "show", "nesting"); after != before {
		t.Errorf("another's profile became:\n%s", after)
	}

	mentions(t, profile(1, "bad", "theirs", "--file", write(t, "p.yaml", "config: {linux.kernel_modules: no_such_module}")), "no_such_module")
	file := write(t, "p.yaml", "config: {security.syscalls.intercept.setxattr: true}")
	for range 2 {
		mentions(t, profile(0, "xattr", "theirs", "--file", file), "profile xattr takes full effect after: lxc restart theirs")
	}
	if got := lxd.Instances("default")["theirs"]; got.Started != started || !slices.Equal(got.Profiles, []string{"default", "kvm", "xattr"}) {
		t.Errorf("the container is now %+v", got)
	}
	lxd.LXC("restart", "--force", "theirs")
	mentions(t, profile(0, "xattr", "theirs", "--file", file), "instance theirs: unchanged\n")
}

func TestConverge(t *testing.T) {
	t.Parallel()
	lxd := rig.NewLXDHost(t).Start()
	d, err := daemon.Connect(t.Context(), daemon.Endpoint{URL: "unix://" + lxd.Socket})
	if err != nil {
		t.Fatal(err)
	}
	modules := func(name, list string) profiles.Profile {
		return profiles.Profile{Name: name, Owner: "us", Config: map[string]string{profiles.ModulesKey: list}}
	}
	wanted := []profiles.Profile{modules("a", "fuse"), modules("b", "overlay"), modules("both", "fuse,overlay")}
	converge := func(goal lxdstate.Goal, owner, name string, names ...string) lxdstate.InstanceStatus {
		t.Helper()
		observed, err := d.Converge(t.Context(), lxdstate.Desired{Profiles: wanted, Instances: []lxdstate.InstanceSpec{
			{Name: name, Goal: goal, Owner: owner, Profiles: names, Image: rig.LXDImage},
		}})
		if err != nil {
			t.Fatal(err)
		}
		return observed.Instances[0]
	}

	t.Log("lists of modules are joined, or ordered so that none is lost")
	if s := converge(lxdstate.Make, "us", "ours", "a", "b"); s.Phase != lxdstate.Unstarted || lxd.Instances("default")["ours"].Config[profiles.ModulesKey] != "fuse,overlay" {
		t.Errorf("got %+v, %+v", s, lxd.Instances("default"))
	}
	lxd.LXC("init", rig.LXDImage, "theirs", "-p", "default", "-p", "a")
	mentions(t, converge(lxdstate.Keep, "", "theirs", "b").Error, "fuse,overlay")
	converge(lxdstate.Keep, "", "theirs", "both")
	if s := converge(lxdstate.Keep, "", "theirs", "b"); s.Change != lxdstate.Attached || lxd.Instances("default")["theirs"].Config[profiles.ModulesKey] != "fuse,overlay" {
		t.Errorf("got %+v, %+v", s, lxd.Instances("default"))
	}

	t.Log("another berth's profile changes only if nobody else uses it")
	wanted[0].Owner, wanted[0].Config = "them", map[string]string{"limits.cpu": "1"}
	mentions(t, converge(lxdstate.Keep, "", "theirs", "a").Error, "another berth's profile")

	t.Log("only the owner deletes, and a copy has no owner")
	lxd.LXC("copy", "ours", "copy")
	for _, c := range [][2]string{{"us", "theirs"}, {"us", "copy"}, {"them", "ours"}} {
		if s := converge(lxdstate.Delete, c[0], c[1]); s.Phase != lxdstate.Foreign {
			t.Errorf("%s deleting %s: %+v", c[0], c[1], s)
		}
	}
	if s := converge(lxdstate.Delete, "us", "ours"); s.Change != lxdstate.Deleted || len(lxd.Instances("default")) != 2 {
		t.Errorf("got %+v, %+v", s, lxd.Instances("default"))
	}
}
