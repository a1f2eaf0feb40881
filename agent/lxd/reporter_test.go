package lxd

import (
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/profiles/daemon/lxdtest"
)

func TestReporter(t *testing.T) {
	fake := lxdtest.NewCluster(t, lxdtest.Member{FailureDomain: "rack7"})
	var reporter Reporter
	describe := func(find Finder, keepZone bool) inventory.Machine {
		m := inventory.Machine{Zone: "configured"}
		reporter.Describe(t.Context(), find, &m, keepZone)
		return m
	}
	if m := describe(finderOf(fake), true); m.LXD == nil || m.LXD.Member != "m1" || m.Zone != "configured" {
		t.Errorf("with a zone to keep: %+v", m)
	}
	if m := describe(finderOf(fake), false); m.Zone != "rack7" || m.Warnings != nil {
		t.Errorf("with no zone to keep: %+v", m)
	}
	fake.SetOffline("m1", true)
	if m := describe(finderOf(fake), false); m.Zone != "rack7" || m.LXD == nil || len(m.Warnings) != 1 {
		t.Errorf("while LXD does not answer: %+v", m)
	}
	if m := describe(nil, false); m.Zone != "configured" || m.LXD != nil || m.Warnings != nil {
		t.Errorf("once LXD is removed: %+v", m)
	}
}
