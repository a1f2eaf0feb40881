package terraform

import (
	"net/http"
	"slices"
	"testing"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/source/maas/maastest"
	"github.com/berth-project/berth/terraform/internal/value"
)

// maasSite has five machines in a fake MAAS, which it reads with a key.
func maasSite(t *testing.T, key provider.Secret) (*site, *maastest.Server) {
	s, fake := newSite(t, 0), maastest.New(t, maastest.Fleet(5)...)
	_, err := s.AddSource(t.Context(), provider.Source{Name: "dc1", Type: "maas", URL: fake.URL, Key: key}, provider.Operator{})
	s.ok(err)
	return s, fake
}

func deployed(units int) value.Map {
	return with(model("web", app(units)), "deployer", "berth", "provision", true, "erase", "quick")
}

func TestAHostThatWasReplacedIsBroughtUp(t *testing.T) {
	t.Parallel()
	s, fake := maasSite(t, maastest.Key)
	w := s.workspace("a")
	before := w.apply(deployed(2))
	fake.MarkBroken(value.As[string](at(before, "hosts", "0", "system_id")))
	same(t, "a broken host is down", at(w.apply(deployed(2)), "hosts", "0", "down") != nil, true)

	_, err := s.Replace(t.Context(), provider.ReplaceRequest{Model: "ceph", Host: "0"})
	s.ok(err)
	after := w.apply(deployed(2))
	same(t, "its machine in the plan", at(w.planned, "hosts", "0", "machine"), s.status().Hosts[0].Machine)
	same(t, "its address in the plan", at(w.planned, "hosts", "0", "address"), value.Unknown)
	same(t, "its state", at(after, "hosts", "0", "state"), "ready")
	same(t, "the other host in the plan", at(w.planned, "hosts", "1"), at(before, "hosts", "1"))
}

func TestOnlyANewHostMayGetAnotherMachine(t *testing.T) {
	t.Parallel()
	s, fake := maasSite(t, maastest.Key)
	w := s.workspace("a")
	fake.Allocate("id-node0", "other", "")
	same(t, "a new host's machine", at(w.apply(deployed(1)), "hosts", "0", "machine"), "node1")

	reserved := w.apply(with(deployed(2), "provision", false))
	prior, planned, _ := w.plan(deployed(2))
	fake.Allocate(value.As[string](at(reserved, "hosts", "1", "system_id")), "other", "")
	same(t, "applied", w.applyPlan(prior, planned, deployed(2)), false)
	w.says("berth replace --model ceph 1")
	same(t, "a placed host's machine", s.status().Hosts[1].Machine, at(reserved, "hosts", "1", "machine"))
}

func TestShrinkingErasesAndFinishes(t *testing.T) {
	t.Parallel()
	s, fake := maasSite(t, maastest.Key)
	w := s.workspace("a")
	w.apply(deployed(2))
	smaller := with(deployed(1), "provision", false)
	fake.Inject("release", maastest.Fault{Status: http.StatusForbidden})
	w.refused(smaller, "will erase its disks (quick)", "Cannot update model ceph")
	w.apply(smaller)
	same(t, "machines held in MAAS", len(fake.Held("berth")), 1)
	releases := slices.DeleteFunc(fake.Calls(), func(call maastest.Call) bool { return call.Op != "release" })
	same(t, "erasure", releases[len(releases)-1].Form.Get("quick_erase") != "", true)
}

func TestJujuTakesTheHostsAsPlanned(t *testing.T) {
	t.Parallel()
	s, fake := maasSite(t, maastest.AdminKey)
	w := s.workspace("a")
	state := w.apply(model("web", app(2)))
	fake.JujuDeploy(value.As[string](at(state, "hosts", "0", "system_id")), "juju", "0f0f0f0f-0000-4000-8000-000000000001")
	fake.Deploy(value.As[string](at(state, "hosts", "1", "system_id")), "other", "")
	state = w.apply(model("web", app(2), "db", app(1, "to", value.List{"lxd:web/0"})))
	same(t, "Juju's host", at(state, "hosts", "0", "taken"), nil)
	same(t, "another user's", at(state, "hosts", "1", "taken"), "user other has it in source dc1")
}
