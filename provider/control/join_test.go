package control

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/berth-project/berth/agent/api"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/control/access"
	"github.com/berth-project/berth/provider/internal/machines"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/store/storetest"
)

const physicalMAC, virtualMAC = "3c:ec:ef:00:00:01", "52:54:00:12:34:56"

type site struct {
	testing.TB
	control *Control
}

func newSite(t testing.TB) site {
	db := &state.DB{}
	storetest.Check(t, db.Configure(t.TempDir(), nil))
	t.Cleanup(func() { storetest.Check(t, db.Close()) })
	return site{t, New(db)}
}

// host is what a joining host says of itself.
type host struct {
	name, mac, address string
	api.Host
}

func (s site) request(key string, h host, terms access.Terms) JoinRequest {
	issued, err := s.control.NewToken(s.Context(), access.TokenRequest{Terms: terms, Servers: []string{"server.example:7441"}})
	storetest.Check(s, err)
	token, err := api.ParseToken(string(issued.Text))
	storetest.Check(s, err)
	report, err := NewAgentReport(inventory.Machine{Name: h.name, Address: h.address, NICs: []inventory.NIC{{Name: "eth0", MAC: h.mac}}})
	storetest.Check(s, err)
	return JoinRequest{Agent: key, Secret: token.Secret, Report: report, Host: h.Host, Expires: time.Now().Add(time.Hour)}
}

func (s site) join(key string, h host, terms access.Terms) Admission {
	results, err := s.control.Join(s.Context(), []JoinRequest{s.request(key, h, terms)})
	storetest.Check(s, err)
	return results[0]
}

func (s site) update(key string, p Process, copies ...Process) (refused bool) {
	results, err := s.control.RecordUpdates(s.Context(), []AgentUpdate{{Agent: key, From: p, Copies: copies}})
	storetest.Check(s, err)
	return results[0].Refusal != nil
}

// put makes the machine called node held, cordoned or stale.
func (s site) put(conditions string) {
	storetest.Check(s, s.control.db.Update(s.Context(), func(tx *state.Tx) (err error) {
		if strings.Contains(conditions, "held") {
			err = tx.PutModel(&provider.Model{Name: "prod", Hosts: []provider.Host{{ID: "0", Machine: "node"}}})
		}
		if strings.Contains(conditions, "cordoned") {
			err = cmp.Or(err, machines.Cordon(tx, []string{"node"}))
		}
		agents, readErr := tx.AgentsOf([]string{"node"})
		agent := agents["node"]
		agent.Stale = strings.Contains(conditions, "stale")
		return cmp.Or(err, readErr, putAgents(tx, []access.Agent{agent}, nil))
	}))
}

func TestAHostWithANewKey(t *testing.T) {
	vm := host{"node", virtualMAC, "192.0.2.1", api.Host{Firmware: "uuid", MachineID: "id", Boot: "1"}}
	released, metal := host{name: "node", mac: virtualMAC, address: "192.0.2.1"}, host{name: "node", mac: physicalMAC}
	with := func(h host, change func(*host)) host {
		change(&h)
		return h
	}
	rename := func(h *host) { h.name = "other" }
	rebooted := with(vm, func(h *host) { h.Boot = "2" })
	const same, refused, another = "the same machine", "refused", "another machine"
	for _, c := range []struct {
		what, conditions string
		first, second    host
		plain, adopting  string
	}{
		{"lost its folder", "held", vm, vm, refused, same},
		{"lost its folder", "", vm, vm, same, same},
		{"lost its folder", "cordoned", vm, vm, same, same},
		{"first release", "held", released, released, refused, same},
		{"first release", "stale", released, released, same, same},
		{"first release", "cordoned", released, released, refused, same},
		{"first release, upgraded", "held", released, vm, refused, same},
		{"first release, renamed", "held stale", released, with(released, rename), refused, same},
		{"first release, renamed metal", "held stale", metal, with(metal, rename), refused, same},
		{"reinstalled", "held stale", vm, with(rebooted, func(h *host) { h.name, h.MachineID, h.address = "other", "new", "" }), refused, same},
		{"a new card", "held stale", vm, with(rebooted, func(h *host) { h.mac = physicalMAC }), refused, same},
		{"an exact clone", "held", vm, rebooted, refused, refused},
		{"an exact clone", "", vm, rebooted, another, another},
		{"a clone with its own UUID", "held stale", vm, with(rebooted, func(h *host) { h.Firmware = "other" }), another, another},
		{"a clone with its own name", "held stale", released, host{name: "other", mac: virtualMAC, address: "192.0.2.2"}, another, another},
		{"a namesake behind NAT", "held stale", released, with(released, func(h *host) { h.mac = physicalMAC }), another, another},
		{"a board of the same batch", "held stale", vm, with(rebooted, func(h *host) { h.mac, h.MachineID = physicalMAC, "other" }), another, another},
	} {
		for adopt, want := range map[bool]string{false: c.plain, true: c.adopting} {
			t.Run(fmt.Sprintf("%s, %s, adopt %v", c.what, c.conditions, adopt), func(t *testing.T) {
				s := newSite(t)
				s.join("old", c.first, access.Terms{})
				s.put(c.conditions)
				got := map[string]string{"node": same, "": refused}[s.join("new", c.second, access.Terms{Adopt: adopt}).Machine]
				storetest.Equal(t, cmp.Or(got, another), want)
				storetest.Equal(t, s.update("old", Process{}), want == same)
			})
		}
	}
}

func TestATokenForANewNameAdmitsALookalike(t *testing.T) {
	s, h := newSite(t), host{name: "node", mac: physicalMAC}
	s.join("old", h, access.Terms{})
	s.put("held")
	storetest.Equal(t, s.join("new", h, access.Terms{Machine: "twin"}).Machine, "twin")
}

func TestAHeldCloneIsKnownByItsFirmware(t *testing.T) {
	s := newSite(t)
	clone := func(i int) host {
		return host{name: "ubuntu", mac: virtualMAC, Firmware: fmt.Sprint(i)}
	}
	for i := range 2 * inventory.MaxSharers {
		s.join(fmt.Sprint(i), clone(i), access.Terms{})
	}
	s.join("old", clone(100), access.Terms{Machine: "node"})
	s.put("held")
	storetest.Equal(t, s.join("new", clone(100), access.Terms{}).Machine, "")
	storetest.Equal(t, s.join("new", clone(100), access.Terms{Adopt: true}).Machine, "node")
	storetest.Equal(t, strings.HasPrefix(s.join("further", clone(101), access.Terms{}).Machine, "ubuntu-"), true)
}

func TestCopies(t *testing.T) {
	s := newSite(t)
	under := func(boot, run string) Process { return Process{Run: run, Host: api.Host{Boot: boot}} }
	h := host{name: "node", Boot: "a"}
	s.join("key", h, access.Terms{})
	admits := func(what string, p Process, want bool) {
		t.Helper()
		if got := !s.update("key", p); got != want {
			t.Errorf("%s: admitted is %v", what, got)
		}
	}
	s.update("key", under("a", "1"), under("copy", "2"), under("a", "3"))
	admits("a copy, restarted", under("copy", "4"), false)
	admits("a second process", under("a", "3"), false)
	admits("a reboot", under("b", "5"), true)
	s.put("stale")
	admits("a copy, once the machine is stale", under("copy", "4"), false)
	admits("the second process, once the machine is stale", under("b", "3"), true)
	admits("the same again", under("b", "3"), true)
	admits("an earlier boot", under("a", "6"), true)
	admits("the boot that had taken its place", under("b", "3"), false)

	h.Boot = "b"
	storetest.Equal(t, s.join("key", h, access.Terms{}).Machine, "")
	storetest.Equal(t, s.join("key", h, access.Terms{Machine: "node"}).Machine, "node")
	admits("the one that the operator has chosen", under("b", "3"), true)
	admits("the other", under("a", "6"), false)
}

// BenchmarkJoin times one join to an inventory of 5,000 machines with agents.
func BenchmarkJoin(b *testing.B) {
	s := newSite(b)
	var requests []JoinRequest
	for i := range 5000 + b.N {
		requests = append(requests, s.request(fmt.Sprint(i), host{name: fmt.Sprint("node", i), mac: fmt.Sprintf("3c:ec:ef:00:%02x:%02x", i>>8, i&255)}, access.Terms{}))
	}
	_, err := s.control.Join(b.Context(), requests[:5000])
	storetest.Check(b, err)
	b.ResetTimer()
	for i := range b.N {
		_, err := s.control.Join(b.Context(), requests[5000+i:][:1])
		storetest.Check(b, err)
	}
}
