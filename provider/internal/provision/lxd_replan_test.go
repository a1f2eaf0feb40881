package provision_test

import (
	"context"
	"testing"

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
			agrees := provider.Operator{Confirm: func(context.Context, provider.Question) bool { return true }}
			_, err = l.e.Apply(l.Context(), provider.ApplyRequest{Request: request}, agrees)
			storetest.Check(l, err)
			l.hasMembers(map[string]int{map[string]string{"m2": "m3", "m3": "m2"}[planned]: 1})
		})
	}
}
