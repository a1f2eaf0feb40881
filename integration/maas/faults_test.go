//go:build integration && unix

package maas_test

import (
	"net/http"
	"sync"
	"testing"

	"github.com/berth-project/berth/provider/source/maas/maastest"
	"github.com/berth-project/berth/provider/store/storetest"
)

// withMAAS adds a fake MAAS as a source, and returns the command that deploys three machines there.
func withMAAS(t *testing.T, machines int) (server *maastest.Server, o *operator, apply []string) {
	t.Parallel()
	server, o = maastest.New(t, maastest.Fleet(machines)...), newOperator(t)
	o.run(0, "", o.addSource(server.URL)...)
	return server, o, []string{"apply", o.file(threeMons), "--deployer", "berth", "--yes"}
}

// stealOnAllocate has another user take a machine after berth has read it.
func stealOnAllocate(server *maastest.Server, id string) {
	steal := sync.OnceFunc(func() { server.Edit(id, func(m *maastest.Machine) { m.Take("other", "") }) })
	server.Set(maastest.Options{Before: func(call maastest.Call) {
		if call.Op == "allocate" && call.ID == id {
			steal()
		}
	}})
}

func TestApplySurvivesFaults(t *testing.T) {
	for name, fault := range map[string]maastest.Fault{"lost answer": maastest.LostAnswer, "contention": maastest.Contention, "no rack": maastest.NoRack} {
		t.Run(name, func(t *testing.T) {
			server, o, apply := withMAAS(t, 6)
			server.Inject("allocate", fault)
			server.Inject("deploy", fault)
			o.run(0, "", apply...)
			storetest.Equal(t, len(o.plan(apply...).Changes), 0)
			storetest.Equal(t, server.Held("berth"), threeDeployed)
			for name := range threeDeployed {
				storetest.Equal(t, server.Machine("id-"+name).Deployments, 1)
			}
		})
	}
}

func TestMachineTakenAtTheLastMoment(t *testing.T) {
	server, o, apply := withMAAS(t, 6)
	stealOnAllocate(server, "id-node1")
	o.run(0, "node4", apply...)
	storetest.Equal(t, len(o.plan(apply...).Changes), 0)
	storetest.Equal(t, server.Held("berth"), map[string]string{"node0": "Deployed", "node4": "Deployed", "node2": "Deployed"})
	storetest.Equal(t, server.Held("other"), map[string]string{"node1": "Allocated"})
}

func TestGivesBackWhatCannotBeCompleted(t *testing.T) {
	server, o, apply := withMAAS(t, 3)
	stealOnAllocate(server, "id-node1")
	for range 2 {
		o.run(3, "", apply...)
		storetest.Equal(t, server.Held("berth"), map[string]string{})
	}
	server.Edit("id-node1", (*maastest.Machine).Free)
	o.run(0, "", "sources", "refresh")
	o.run(0, "", apply...)
	storetest.Equal(t, server.Held("berth"), threeDeployed)
}

func TestReleaseThatFailsAfterClearingTheAgentName(t *testing.T) {
	server, o, apply := withMAAS(t, 3)
	o.run(0, "", apply...)
	server.Inject("release", maastest.Fault{Status: http.StatusServiceUnavailable, RetryAfter: "3600", Body: "No rack controller is connected."})
	o.run(1, "No rack", "release", "--all", "--yes")
	storetest.Equal(t, len(server.Held("berth")), 1)
	for name := range server.Held("berth") {
		storetest.Equal(t, server.Machine("id-"+name).Agent, "")
	}
	o.run(0, "", "release", "--all", "--yes")
	storetest.Equal(t, server.Held("berth"), map[string]string{})
}

func TestAbandonCallsNoSource(t *testing.T) {
	server, o, apply := withMAAS(t, 3)
	o.run(0, "", apply...)
	server.Calls()
	o.run(1, server.Machine("id-node0").Agent, "release", "--abandon", "dc1")
	o.run(0, "", "release", "--abandon", "dc1", "--all", "--yes")
	o.run(3, "", "plan", apply[1])
	o.run(0, "", "sources", "remove", "dc1")
	storetest.Equal(t, len(server.Calls()), 0)
	storetest.Equal(t, server.Held("berth"), threeDeployed)
}

// The operator checks each output for the key.
func TestKeyQuotedByMAASIsNotShown(t *testing.T) {
	server, o, apply := withMAAS(t, 3)
	server.Inject("allocate", maastest.Fault{Status: http.StatusBadRequest, Body: "Bad request from " + o.key})
	o.run(1, "Bad request from", apply...)
	for _, command := range []string{"status", "sources", "log", "machines", "models"} {
		for _, format := range []string{"table", "json", "yaml"} {
			o.run(0, "", command, "--format", format)
		}
	}
	o.run(0, "", apply...)
	storetest.Equal(t, server.Held("berth"), threeDeployed)
}
