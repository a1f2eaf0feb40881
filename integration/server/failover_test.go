//go:build integration

package server_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/berth-project/berth/agent/agenttest"
	"github.com/berth-project/berth/agent/api"
	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/plugin/remote"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/trust"
)

// reporter speaks the protocol itself, so that it knows which of its reports were acknowledged.
type reporter struct {
	identity trust.Identity
	acked    atomic.Int64 // the GiB of memory in the last such report
}

// report sends ever more memory until the connection fails.
func (r *reporter) report(ctx context.Context, server string) error {
	config, err := r.identity.ClientConfig(api.Protocol)
	if err != nil {
		return err
	}
	raw, err := trust.Dial(ctx, []string{server}, config)
	if err != nil {
		return err
	}
	defer raw.Close()
	conn := api.NewAgentConn(raw)
	for message := (api.FromAgent{Hello: &api.Hello{}}); ; message.Hello = nil {
		message.Report = &inventory.Machine{Name: "reporter", Mem: inventory.Size(r.acked.Load()+1) * inventory.GiB}
		err := conn.Send(message)
		for reply := (api.FromServer{}); err == nil && !reply.Ack; {
			reply, err = conn.Receive(api.Timeout)
		}
		if err != nil {
			return err
		}
		r.acked.Add(1)
	}
}

func TestKillingEitherServerLosesNothing(t *testing.T) {
	t.Parallel()
	options := rig.ServerOptions{State: rig.Postgres(t), Flags: []string{"--stale-after", "6s", "--monitor", "127.0.0.1:0"}}
	servers := []*rig.Server{rig.Serve(t, options), rig.Serve(t, options)}
	token, credentials := servers[0].Token(t, "--uses", "99"), servers[0].Credentials(t, "ops")
	var hosts []host
	var reporters []*reporter
	for i := range 4 {
		h, r := newHost(t, fmt.Sprint("agent", i)), newHost(t, fmt.Sprint("reporter", i))
		expect(t, h.agent(t, token, "join"), 0)
		expect(t, r.agent(t, token, "join"), 0)
		identity, err := agenttest.ReadIdentity(r.dir)
		ok(t, err)
		h.run(t)
		hosts, reporters = append(hosts, h), append(reporters, &reporter{identity: identity})
	}
	dial := func(server string) *remote.Client {
		client, err := remote.Dial(t.Context(), provider.Config{Server: server, Credentials: credentials})
		ok(t, err)
		t.Cleanup(func() { _ = client.Close() })
		return client
	}
	spare := make([]inventory.Machine, 2000)
	for i := range spare {
		spare[i] = inventory.Machine{Name: fmt.Sprint("spare", i), Mem: inventory.GiB}
	}
	_, err := dial(servers[0].Address).AddMachines(t.Context(), spare)
	ok(t, err)

	for victim, s := range servers {
		survivor := servers[1-victim]
		either := dial(s.Address + "," + survivor.Address)
		var load sync.WaitGroup
		var reserved sync.Map
		var reservations atomic.Int64
		floor := reporters[0].acked.Load() + 10
		for i, r := range reporters {
			client := dial(s.Address)
			load.Go(func() { t.Log("a reporter ended with:", r.report(t.Context(), s.Address)) })
			load.Go(func() {
				for n := 0; ; n++ {
					plan, err := client.AddHosts(t.Context(), provider.HostRequest{Model: fmt.Sprintf("m%d-%d-%d", victim, i, n), Count: 1})
					if err != nil {
						return
					}
					reserved.Store(plan.Name, plan.Hosts[0].Machine)
					reservations.Add(1)
				}
			})
		}
		rig.Eventually(t, "the load is on", func() bool { return reservations.Load() > 10 && reporters[0].acked.Load() > floor })
		s.Stop(syscall.SIGKILL)
		load.Wait()

		stored := map[string]inventory.Machine{}
		for _, m := range machines(t, survivor) {
			stored[m.Name] = m
		}
		for i, r := range reporters {
			if got, acked := stored[fmt.Sprint("reporter", i)].Mem, inventory.Size(r.acked.Load())*inventory.GiB; got < acked {
				t.Errorf("reporter %d has %s, and was told that %s is stored", i, got, acked)
			}
		}
		for model, machine := range reserved.Range {
			if holder := stored[machine.(string)].Model; holder != model {
				t.Errorf("%s was reserved for %s, and %q holds it", machine, model, holder)
			}
		}
		rig.Eventually(t, "an operator carries on", func() bool {
			_, err := either.Models(t.Context())
			return err == nil
		})
		for _, h := range hosts {
			h.setMemory(t, 128<<victim)
		}
		rig.Eventually(t, "the agents carry on", func() bool {
			return !slices.ContainsFunc(machines(t, survivor)[:len(hosts)], func(m inventory.Machine) bool {
				return m.Mem != 128*inventory.GiB<<victim || m.Stale()
			})
		})
		if victim == 0 {
			options.Listen = s.Address
			servers[0] = rig.Serve(t, options)
		}
	}
	// The reporters have fallen silent, so their staleness shows that the agents' would have come by now.
	rig.Eventually(t, "the reporters are stale", func() bool { return metric(t, servers[0], "berth_agents_stale") >= float64(len(reporters)) })
	if m := machines(t, servers[0])[:len(hosts)]; slices.ContainsFunc(m, func(m inventory.Machine) bool { return m.Stale() }) {
		t.Errorf("an agent went stale: %+v", m)
	}
}
