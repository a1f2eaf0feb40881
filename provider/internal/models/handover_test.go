package models_test

import (
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/engine"
	"github.com/berth-project/berth/provider/format/juju/jujutest"
	"github.com/berth-project/berth/provider/source/maas/maastest"
	"github.com/berth-project/berth/provider/store/storetest"
)

// maasSite has one host reserved on a fake MAAS, which nothing has refreshed since.
type maasSite struct {
	*testing.T
	maas *maastest.Server
	e    *engine.Engine
	host provider.Host
}

func newMAASSite(t *testing.T) maasSite {
	s := maasSite{T: t, maas: maastest.New(t, maastest.Fleet(2)...), e: engine.New()}
	storetest.Check(t, s.e.Configure(t.Context(), provider.Config{State: t.TempDir()}))
	t.Cleanup(func() { storetest.Check(t, s.e.Close()) })
	must(s.e.AddSource(t.Context(), provider.Source{Name: "dc1", Type: "maas", URL: s.maas.URL, Key: maastest.Key}, provider.Operator{}))
	s.host = must(s.e.Reserve(t.Context(), oneUnit(""))).Hosts[0]
	return s
}

func (s maasSite) handOver() error {
	status := must(s.e.Status(s.Context(), ""))
	request := provider.HandOverRequest{Revision: status.Basis.Revision, KnownAs: map[string]string{}}
	for _, h := range status.Hosts {
		if h.State != provider.Confirmed {
			request.KnownAs[h.ID] = h.InstanceID
		}
	}
	return failure(s.e.HandOver(s.Context(), request))
}

func (s maasSite) replace() { must(s.e.Replace(s.Context(), provider.ReplaceRequest{Host: s.host.ID})) }

// importWithoutUnits imports the host as Juju's. Its unit stays planned, so a hand-over still has work there.
func (s maasSite) importWithoutUnits() {
	machine := inventory.Machine{Name: s.host.Machine, InstanceID: s.host.InstanceID, Source: inventory.JujuSource}
	must(s.e.Import(s.Context(), provider.ImportRequest{
		Running:  provider.Model{Name: "prod", Hosts: []provider.Host{{ID: s.host.ID, KnownAs: s.host.InstanceID}}},
		Machines: []provider.RunningMachine{{Host: s.host.ID, Machine: machine}},
	}))
}

func TestAHandOverReadsTheSourceAndItsAdviceWorks(t *testing.T) {
	breakIt := func(s maasSite) bool { return s.maas.MarkBroken(s.host.InstanceID) }
	jujuTakes := func(user string) func(maasSite) bool {
		return func(s maasSite) bool { return s.maas.JujuDeploy(s.host.InstanceID, user, "model-uuid") }
	}
	for name, c := range map[string]struct {
		happen          func(maasSite) bool
		trouble, advice string
		follow          func(maasSite)
	}{
		"broken and replaced":      {breakIt, "is down", "berth replace --model default 0", maasSite.replace},
		"broken and mended":        {breakIt, "is down", "mend the machine, and export again", func(s maasSite) { s.maas.MarkFixed(s.host.InstanceID) }},
		"taken by another user":    {jujuTakes("alice"), "is taken", "berth replace --model default 0", maasSite.replace},
		"taken by its Juju":        {jujuTakes("berth"), "is taken", "import the status", maasSite.importWithoutUnits},
		"its Juju is another user": {jujuTakes("alice"), "is taken", "import the status", maasSite.importWithoutUnits},
	} {
		t.Run(name, func(t *testing.T) {
			s := newMAASSite(t)
			storetest.Equal(t, c.happen(s), true)
			jujutest.Contains(t, s.handOver(), s.host.Machine+" "+c.trouble, c.advice)
			storetest.Equal(t, must(s.e.Status(t.Context(), "")).Hosts[0].State, provider.Reserved)
			c.follow(s)
			storetest.Check(t, s.handOver())
		})
	}
}
