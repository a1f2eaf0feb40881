//go:build integration && unix

package maas_test

import (
	"testing"

	"github.com/berth-project/berth/provider/source/maas/maastest"
	"github.com/berth-project/berth/provider/store/storetest"
)

func TestApplyAfterAFailedReleaseSparesTheNextUser(t *testing.T) {
	server, o, apply := withMAAS(t, 3)
	o.run(0, "", apply...)
	server.Edit("id-node1", func(m *maastest.Machine) { m.FailsRelease = true })
	o.run(1, "Releasing failed", "release", "node1", "--yes")
	server.MarkBroken("id-node1")
	server.MarkFixed("id-node1")
	server.JujuDeploy("id-node1", "berth", "another-model")
	o.shows(o.run(0, "left alone", "apply"), "Forgot 1 machine")
	storetest.Equal(t, server.Held("berth"), threeDeployed)
}

func TestKeysAndAMachineThatChangesHands(t *testing.T) {
	server, o, apply := withMAAS(t, 3)
	o.run(0, "", apply...)
	o.key = server.NewKey("other")
	o.run(1, "node0, node1 and node2", o.addSource(server.URL)...)
	server.Transfer("id-node1", "other")
	o.shows(o.run(5, "", "status", "--refresh", "--check"), "hides it from berth's key")
	o.run(1, "--abandon node1", "release", "node1", "--yes")
	o.run(0, "", "release", "node1", "--abandon", "node1", "--yes")
	storetest.Equal(t, server.Held("other"), map[string]string{"node1": "Deployed"})
	storetest.Equal(t, len(o.plan("status").Hosts), 2)
}
