package provision_test

import (
	"testing"

	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/profiles/daemon/lxdtest"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/store/storetest"
)

func TestAnInstanceIsPlannedAgainIfItsMemberTakesNoMore(t *testing.T) {
	closings := map[string]func(*lxdtest.Server, string){
		"evacuated": (*lxdtest.Server).Evacuate,
		"manual": func(lxd *lxdtest.Server, name string) {
			lxd.EditMember(name, func(m *lxdtest.Member) { m.Config = settings{"scheduler.instance": "manual"} })
		},
	}
	for name, closeMember := range closings {
		t.Run(name, func(t *testing.T) {
			l := newClusterLab(t)
			request := l.web(1, "constraints: 'zones=az2,az3'")
			plan, err := l.e.Reserve(l.Context(), request)
			storetest.Check(l, err)
			planned := plan.Hosts[0].Guest.Member
			closeMember(l.lxd, planned)
			l.refresh()
			_, err = l.e.Apply(l.Context(), provider.ApplyRequest{Request: request}, agreeing)
			storetest.Check(l, err)
			l.hasMembers(map[string]int{map[string]string{"m2": "m3", "m3": "m2"}[planned]: 1})
		})
	}
}

func TestAnInstanceThatIsPlannedAgainKeepsThePoolOfItsProfile(t *testing.T) {
	l := newProjectLab(t, nil)
	roomy := profiles.Profile{Name: "roomy", Devices: map[string]profiles.Device{"root": {"type": "disk", "path": "/", "pool": "big"}}}
	_, err := l.e.AddProfile(t.Context(), provider.ProfileRequest{Profile: roomy})
	storetest.Check(t, err)
	request := l.web(1, "constraints: 'root-disk=100G zones=az2,az3', annotations: {lxd-profiles: roomy}")
	plan, err := l.e.Reserve(t.Context(), request)
	storetest.Check(t, err)
	l.lxd.Evacuate(plan.Hosts[0].Guest.Member)
	l.refresh()
	plan, err = l.e.Apply(t.Context(), provider.ApplyRequest{Request: request}, agreeing)
	storetest.Check(t, err)
	l.equal(l.machine(plan.Hosts[0].Machine).StoragePool, "big")
}
