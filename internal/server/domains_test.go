package server

import (
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/control/access"
)

func TestATokenGivesDomainsKindByKind(t *testing.T) {
	t.Parallel()
	s := serve(t, Config{})
	h := newHost(t, "node", "1").joins(s.token(access.TokenRequest{Domains: inventory.Domains{"Rack": "r1", "power": "a"}}), "node")
	h.joins(s.token(access.TokenRequest{Domains: inventory.Domains{"rack": "r2"}}), "node")
	same(t, s.machine("node").Domains.String(), "rack=r2,power=a")
	says(t, errorOf(s.local.Control().NewToken(t.Context(), access.TokenRequest{Domains: inventory.Domains{"rack": "a,b"}})), "has a comma")
}

func TestMetricsCountDomains(t *testing.T) {
	t.Parallel()
	s := serve(t, Config{Monitor: "127.0.0.1:0", StaleAfter: quick})
	s.addMAAS("dc1")
	s.deployMonitors()
	edit := provider.MachineEdit{Names: []string{"dc1-a", "dc1-b"}, Set: inventory.Overrides{Domains: &inventory.Domains{"power": "a"}}}
	ok(t, errorOf(s.local.EditMachines(t.Context(), edit)))
	s.exports(`berth_application_risks{application="mon",model="default"} 1`, `berth_model_hosts_domain_unknown{kind="power",model="default"} 1`)
}
