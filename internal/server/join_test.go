package server

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/berth-project/berth/agent"
	"github.com/berth-project/berth/agent/agenttest"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/control/access"
	"github.com/berth-project/berth/trust"
)

func TestSpentTokensAreRefused(t *testing.T) {
	t.Parallel()
	s := serve(t, Config{})
	used, revoked := s.token(access.TokenRequest{}), s.token(access.TokenRequest{Uses: 5})
	newHost(t, "first", "1").joins(used, "first")
	tokens, err := s.local.Control().Tokens(t.Context())
	ok(t, err)
	ok(t, s.local.Control().RevokeToken(t.Context(), tokens[1].ID))
	unknown := used
	unknown.Secret = "another"

	late := newHost(t, "late", "2")
	says(t, errorOf(late.join(used)), "the token is used up")
	says(t, errorOf(late.join(revoked)), "the token is revoked")
	says(t, errorOf(late.join(s.token(access.TokenRequest{TTL: time.Nanosecond}))), "the token is expired")
	says(t, errorOf(late.join(unknown)), "the token is unknown")
	same(t, s.machines(), []string{"first"})
	same(t, late.status().Joined, false)
}

func TestATokenIsNotOverspentInARace(t *testing.T) {
	t.Parallel()
	a := serve(t, Config{})
	b := serve(t, Config{State: a.config.State})
	token := b.token(access.TokenRequest{Uses: 3})
	same(t, token.Servers, []string{b.Address(), a.Address()})
	var hosts sync.WaitGroup
	var admitted atomic.Int32
	for i := range 12 {
		h := newHost(t, "clone", fmt.Sprint(i))
		hosts.Go(func() {
			if _, err := h.join(token); err == nil {
				admitted.Add(1)
			}
		})
	}
	hosts.Wait()
	same(t, []int{int(admitted.Load()), len(a.machines())}, []int{3, 3})
}

func TestAnotherAuthorityGetsNoSecret(t *testing.T) {
	t.Parallel()
	ours, theirs := serve(t, Config{}), serve(t, Config{})
	_, err := newHost(t, "node", "1").join(ours.token(access.TokenRequest{Servers: []string{theirs.Address()}}))
	same(t, errors.Is(err, trust.ErrOtherAuthority), true)
	same(t, theirs.machines(), nil)

	member := ours.joined("member")
	says(t, errorOf(member.join(theirs.token(access.TokenRequest{}))), "of another server")
}

func TestJoiningAgainIsHarmless(t *testing.T) {
	t.Parallel()
	s := serve(t, Config{})
	token := s.token(access.TokenRequest{Zone: "az1", Tags: []string{"nvme"}})
	h := newHost(t, "node", "1").joins(token, "node").joins(token, "node")
	h.write("proc/sys/kernel/hostname", []byte("renamed"))
	spare := s.token(access.TokenRequest{})
	ok(t, errorOf(h.Join(t.Context(), spare, func(s *agent.Settings) { s.Zone, s.Tags = "mine", []string{"own"} })))
	same(t, s.machines(), []string{"node"})
	same(t, append([]string{s.machine("node").Zone}, s.machine("node").Tags...), []string{"az1", "nvme", "own"})
	newHost(t, "other", "2").joins(spare, "other")

	h.joins(s.token(access.TokenRequest{Zone: "az2"}), "node")
	same(t, s.machine("node").Zone, "az2")
	file, err := os.Stat(filepath.Join(h.Dir, "identity.json"))
	ok(t, err)
	same(t, file.Mode(), 0o600)
}

func TestClonesAreOtherMachines(t *testing.T) {
	t.Parallel()
	s := serve(t, Config{})
	token := s.token(access.TokenRequest{Uses: 9})
	original := newHost(t, "ubuntu", "1").joins(token, "ubuntu")
	before, after := newHost(t, "UBUNTU", "2"), newHost(t, "ubuntu", "3")
	original.copyDisk(after)
	if status := after.status(); status.Joined || !strings.Contains(status.Reason, "copy of machine ubuntu") {
		t.Errorf("a copy says %+v", status)
	}
	for _, clone := range []*host{before, after} {
		ok(t, errorOf(clone.join(token)))
	}
	same(t, len(s.machines()), 3)
	same(t, s.machine("ubuntu").NICs[0].MAC, agenttest.MAC("1", 0))

	leaving := newHost(t, "ubuntu", "4")
	original.copyDisk(leaving)
	ok(t, errorOf(leaving.Leave(t.Context(), false)))
	same(t, len(s.machines()), 3)
}

func cards(serial string) []inventory.NIC {
	return []inventory.NIC{{Name: "eno1", MAC: strings.ToUpper(agenttest.MAC(serial, 0))}}
}

func TestOneMachineFromTwoSources(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		known  inventory.Machine
		merges bool
	}{
		"name":           {inventory.Machine{Name: "NODE"}, true},
		"qualified name": {inventory.Machine{Name: "node.example"}, true},
		"address":        {inventory.Machine{Name: "rack1-u7", Address: "node"}, true},
		"network card":   {inventory.Machine{Name: "calm-otter", Source: "maas", InstanceID: "abc", NICs: cards("1")}, true},
		"nothing":        {inventory.Machine{Name: "node2", NICs: cards("2")}, false},
	} {
		for _, agentFirst := range []bool{true, false} {
			t.Run(fmt.Sprintf("%s, agent first: %v", name, agentFirst), func(t *testing.T) {
				s := serve(t, Config{})
				c.known.Spaces = []string{"oam"}
				if !agentFirst {
					s.add(c.known)
				}
				joined, err := newHost(t, "node", "1").join(s.token(access.TokenRequest{Adopt: c.known.Controlled()}))
				ok(t, err)
				s.add(c.known)
				s.add(c.known)
				same(t, len(s.machines()) == 1, c.merges)
				if m := s.machine(joined); c.merges {
					same(t, []any{m.Cores, m.Spaces, m.Source, m.InstanceID}, []any{4, c.known.Spaces, c.known.Source, c.known.InstanceID})
				}
			})
		}
	}
}

func TestATokenForAnyMachineTakesNoneThatIsHeldOrControlled(t *testing.T) {
	t.Parallel()
	s := serve(t, Config{})
	s.add(inventory.Machine{Name: "held", Zone: "az1"}, inventory.Machine{Name: "controlled", Zone: "az1", Source: "maas", InstanceID: "abc"})
	ok(t, errorOf(s.local.AddHosts(t.Context(), provider.HostRequest{Machines: []string{"held"}})))
	token := s.token(access.TokenRequest{Zone: "az2"})
	for name, fitting := range map[string]access.TokenRequest{"held": {Machine: "held"}, "controlled": {Adopt: true}} {
		h := newHost(t, name, name)
		says(t, errorOf(h.join(token)), "berth token --machine "+name)
		same(t, []any{s.machine(name).Zone, s.machine(name).Cores}, []any{"az1", 0})
		h.joins(s.token(fitting), name)
	}
	newHost(t, "other", "1").joins(token, "other")
	same(t, s.machines(), []string{"controlled", "held", "other"})
}

func TestANamesakeWithOtherCardsIsAnotherMachine(t *testing.T) {
	t.Parallel()
	s := serve(t, Config{})
	s.add(inventory.Machine{Name: "node", NICs: cards("2")})
	ok(t, errorOf(newHost(t, "node", "1").join(s.token(access.TokenRequest{}))))
	same(t, []int{len(s.machines()), s.machine("node").Cores}, []int{2, 0})
}

func TestATokenForOneMachineReplacesItsAgent(t *testing.T) {
	t.Parallel()
	s := serve(t, Config{})
	old := s.joined("node")
	old.run()
	eventually(t, "it connects", func() bool { return s.roster.size() == 1 })
	newHost(t, "reinstalled", "node").joins(s.token(access.TokenRequest{Machine: "NODE"}), "node")
	eventually(t, "the old agent is locked out", func() bool { return !old.status().Joined })
	same(t, s.machines(), []string{"node"})
}

func TestARemovedMachineIsLockedOut(t *testing.T) {
	t.Parallel()
	s := serve(t, Config{})
	token := s.token(access.TokenRequest{})
	h := newHost(t, "node", "1").joins(token, "node")
	h.run()
	eventually(t, "it connects", func() bool { return s.roster.size() == 1 })
	ok(t, errorOf(s.local.RemoveMachines(t.Context(), []string{"node"})))
	eventually(t, "it is told", func() bool { return strings.Contains(h.status().Reason, "removed") })
	says(t, errorOf(h.join(token)), "used up")
	same(t, s.machines(), nil)
	h.joins(s.token(access.TokenRequest{}), "node")
	eventually(t, "it is back", func() bool { return s.roster.size() == 1 })
}

func TestLeaving(t *testing.T) {
	t.Parallel()
	s := serve(t, Config{})
	s.add(inventory.Machine{Name: "listed", Cores: 2})
	hosts := []*host{s.joined("alone"), s.joined("held"), s.joined("listed")}
	ok(t, errorOf(s.local.AddHosts(t.Context(), provider.HostRequest{Machines: []string{"held"}})))
	for _, h := range append(hosts, hosts...) {
		ok(t, errorOf(h.Leave(t.Context(), false)))
		same(t, h.status().Joined, false)
	}
	same(t, s.machines(), []string{"held", "listed"})
	same(t, []any{s.machine("held").Stale(), s.machine("listed").Cores}, []any{true, 2})
	hosts[1].joins(s.token(access.TokenRequest{Machine: "held"}), "held")
	same(t, s.machine("held").Unavailable, "")
}

func TestOddNamesStayText(t *testing.T) {
	t.Parallel()
	s := serve(t, Config{})
	for i, odd := range []string{"$(reboot); `id`", "x'); DROP TABLE machines; --", `?"%s\n`} {
		newHost(t, odd, fmt.Sprint(i)).joins(s.token(access.TokenRequest{Tags: []string{odd}}), odd)
		same(t, s.machine(odd).Tags, []string{odd})
	}
	says(t, errorOf(s.local.Control().NewToken(t.Context(), access.TokenRequest{Tags: []string{"\x1b[2J"}})), `"\x1b[2J" has a control character`)
}

const bootFile = "proc/sys/kernel/random/boot_id"

// boot gives the host a new boot id. Without one it is like a host of the first release, which sends none.
func (h *host) boot(id string) *host {
	ok(h.t, os.MkdirAll(filepath.Join(h.root, filepath.Dir(bootFile)), 0o700))
	h.write(bootFile, []byte(id))
	return h
}

// connected returns the stream of the server's only agent, or nil.
func (s *site) connected() *stream {
	s.roster.mu.Lock()
	defer s.roster.mu.Unlock()
	for _, st := range s.roster.streams {
		if st.machine != "" {
			return st
		}
	}
	return nil
}

func TestAHeldHostThatLostItsFolderIsNoTwin(t *testing.T) {
	t.Parallel()
	s := serve(t, Config{})
	h := newHost(t, "node", "1").boot("1").joins(s.token(access.TokenRequest{Zone: "az1"}), "node")
	ok(t, errorOf(s.local.AddHosts(t.Context(), provider.HostRequest{Count: 1})))
	ok(t, os.RemoveAll(h.Dir))
	says(t, errorOf(h.join(s.token(access.TokenRequest{}))), "berth token --machine node")
	h.joins(s.token(access.TokenRequest{Adopt: true}), "node")
	same(t, s.machines(), []string{"node"})
	same(t, []string{s.machine("node").Model, s.machine("node").Zone}, []string{provider.DefaultModel, "az1"})
}

func TestAnExactCloneCannotTakeAMachineOver(t *testing.T) {
	t.Parallel()
	for name, boots := range map[string][2]string{"another boot": {"1", "2"}, "no boot ids": {}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := serve(t, Config{StaleAfter: 5 * quick})
			original, clone := newHost(t, "node", "1").boot(boots[0]), newHost(t, "node", "1").boot(boots[1])
			clone.write(agenttest.MemFile, agenttest.MemInfo(8))
			original.joins(s.token(access.TokenRequest{}), "node").copyDisk(clone)
			stop := original.run()
			eventually(t, "the original connects", func() bool { return s.connected() != nil })
			first := s.connected()
			refused := &watchedLog{text: "or has been while this one ran"}
			clone.Log = slog.New(slog.NewTextHandler(refused, nil))
			clone.run()
			eventually(t, "the clone has tried", func() bool { return first.rival.Load() != nil })
			stop()

			eventually(t, "the clone tries again", func() bool { return refused.seen.Load() || s.machine("node").Mem == 8*inventory.GiB })
			same(t, s.machine("node").Mem, 64*inventory.GiB)
			original.write(agenttest.MemFile, agenttest.MemInfo(128))
			original.run()
			eventually(t, "the original is back", func() bool { return s.machine("node").Mem == 128*inventory.GiB })
		})
	}
}

// watchedLog notes whether a text has been logged.
type watchedLog struct {
	text string
	seen atomic.Bool
}

func (w *watchedLog) Write(line []byte) (int, error) {
	if strings.Contains(string(line), w.text) {
		w.seen.Store(true)
	}
	return len(line), nil
}

func TestTheOriginalEvictsACloneThatCameWhileItWasAway(t *testing.T) {
	t.Parallel()
	s := serve(t, Config{StaleAfter: 5 * quick})
	original, clone := newHost(t, "node", "1").boot("1"), newHost(t, "node", "1").boot("2")
	clone.write(agenttest.MemFile, agenttest.MemInfo(8))
	original.joins(s.token(access.TokenRequest{}), "node").copyDisk(clone)
	stop := clone.run()
	eventually(t, "it passes for a reboot", func() bool { return s.machine("node").Mem == 8*inventory.GiB })
	original.run()
	eventually(t, "the original is back", func() bool { return s.machine("node").Mem == 64*inventory.GiB })

	stop()
	says(t, errorOf(clone.join(s.token(access.TokenRequest{}))), "if this host is a copy of node")
	ok(t, errorOf(clone.Leave(t.Context(), false)))
	same(t, s.machine("node").Mem, 64*inventory.GiB)
}

func TestAClientsFleetFollowsWhatAgentsReport(t *testing.T) {
	t.Parallel()
	s := serve(t, Config{})
	s.joined("node")
	config := s.credentials("alice")
	config.Fleet = []inventory.Machine{{Name: "rack1-u7", NICs: cards("node")}}
	client := s.dial(config)
	request := provider.HostRequest{Count: 1, DryRun: true}
	plan, err := client.AddHosts(t.Context(), request)
	ok(t, err)
	same(t, plan.Hosts[0].Machine, "node")
	ok(t, errorOf(s.local.EditMachines(t.Context(), provider.MachineEdit{Names: []string{"node"}, Set: inventory.Overrides{InUse: new("the lab")}})))
	says(t, errorOf(client.AddHosts(t.Context(), request)), "no placement")
	says(t, errorOf(client.Commit(t.Context(), plan)), "in use: the lab")
}
