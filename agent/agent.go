// Package agent joins a machine to a server, and keeps the server told of it.
package agent

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"time"

	"github.com/berth-project/berth/agent/api"
	"github.com/berth-project/berth/agent/lxd"
	"github.com/berth-project/berth/agent/probe"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/trust"
)

// DefaultDir is where an agent keeps its identity unless told otherwise.
const DefaultDir = "/var/lib/berth-agent"

// Agent is the agent of one machine.
type Agent struct {
	Dir    string
	System probe.System
	// LXD finds the machine's LXD. Without it, the agent knows of none.
	LXD lxd.Finder
	// Log and ProbeInterval are for Run.
	Log           *slog.Logger
	ProbeInterval time.Duration

	lxd lxd.Reporter
}

// describe probes the machine.
func (a *Agent) describe(settings Settings) inventory.Machine {
	system := a.System
	system.Name, system.Zone = settings.Name, settings.Zone
	m := system.Probe()
	m.Tags = settings.Tags
	return m
}

// report is describe, and also asks the machine's LXD.
func (a *Agent) report(ctx context.Context, settings Settings) inventory.Machine {
	m := a.describe(settings)
	a.lxd.Describe(ctx, a.LXD, &m, settings.Zone != "")
	return m
}

// addressed adds the address by which the machine reaches the server, if others could use it too.
func addressed(m inventory.Machine, conn net.Conn) *inventory.Machine {
	if local, ok := conn.LocalAddr().(*net.TCPAddr); ok && local.IP.IsGlobalUnicast() {
		m.Address = local.IP.String()
	}
	return &m
}

// dial tries the servers in a random order, which spreads agents over them.
func dial(ctx context.Context, servers []string, config *tls.Config) (*api.AgentConn, error) {
	servers = slices.Compact(slices.Sorted(slices.Values(servers)))
	rand.Shuffle(len(servers), func(i, j int) { servers[i], servers[j] = servers[j], servers[i] })
	conn, err := trust.Dial(ctx, servers, config)
	if err != nil {
		return nil, err
	}
	return api.NewAgentConn(conn), nil
}

func (m *membership) dial(ctx context.Context) (*api.AgentConn, error) {
	config, err := m.ClientConfig(api.Protocol)
	if err != nil {
		return nil, fmt.Errorf("%w: join again with a new token", err)
	}
	return dial(ctx, slices.Concat(m.Servers, m.Learnt), config)
}

// exchange sends a message, and waits for its answer.
func exchange(ctx context.Context, conn *api.AgentConn, message api.FromAgent) (reply api.FromServer, err error) {
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err := conn.Send(message); err != nil {
		return reply, err
	}
	if reply, err = conn.Receive(api.Timeout); err == nil && reply.Refusal != nil {
		err = reply.Refusal
	}
	return reply, err
}

// Join trades a token for a certificate, and returns the machine's name in the
// inventory. A host that has joined stays the same machine, and needs no use of the token.
// change edits the settings that it has.
func (a *Agent) Join(ctx context.Context, token api.Token, change func(*Settings)) (machine string, err error) {
	err = a.edit(func(m *membership) error {
		settings := m.Settings
		change(&settings)
		report := a.report(ctx, settings)
		if err := inventory.Validate([]inventory.Machine{report}); err != nil {
			return err
		}
		marks := a.marks(&report)
		if m.Key == "" || m.Marks.differ(marks) != "" {
			// The key is saved first, so that a join whose answer is lost can be repeated.
			*m = membership{Marks: marks}
			if m.Identity, err = trust.NewIdentity(); err != nil {
				return err
			}
			if err := a.save(m); err != nil {
				return err
			}
		}
		if m.Certificate != "" && !m.Removed && m.Pin() != token.Pin {
			return fmt.Errorf("this host is machine %s of another server: run 'berth-agent leave' first", m.Machine)
		}
		request, err := m.Request()
		if err != nil {
			return err
		}
		conn, err := dial(ctx, token.Servers, trust.Pinned(token.Pin, api.Protocol))
		if err != nil {
			return err
		}
		defer conn.Close()
		join := &api.Join{Secret: token.Secret, Request: request, Addresses: ownAddresses()}
		reply, err := exchange(ctx, conn, api.FromAgent{Join: join, Report: addressed(report, conn)})
		if err != nil {
			return err
		}
		m.Certificate, m.Authority = reply.Certificate, reply.Authority
		if reply.Welcome == nil || m.Pin() != token.Pin {
			return errors.New("the server's answer is incomplete")
		}
		machine = reply.Welcome.Machine
		m.Machine, m.Servers, m.Learnt, m.Settings, m.Marks, m.Removed = machine, token.Servers, reply.Servers, settings, marks, false
		return nil
	})
	if err != nil {
		return "", fmt.Errorf("cannot join: %w", err)
	}
	return machine, nil
}

// ownAddresses leaves out those of bridges, which are often the same on every host.
func ownAddresses() []string {
	var found []string
	interfaces, _ := net.Interfaces() // they are only hints
	for _, nic := range interfaces {
		if _, err := os.Stat("/sys/class/net/" + nic.Name + "/bridge"); err == nil {
			continue
		}
		addresses, _ := nic.Addrs()
		for _, address := range addresses {
			if network, ok := address.(*net.IPNet); ok && network.IP.IsGlobalUnicast() {
				found = append(found, network.IP.String())
			}
		}
	}
	return found
}

// Leave takes the machine out of the inventory, unless local is set, and deletes
// its identity. It returns the machine's name, which is empty if this host was none.
func (a *Agent) Leave(ctx context.Context, local bool) (string, error) {
	status, err := a.Status()
	if err != nil && !local {
		return "", err
	}
	// A copy must not take the original out with it.
	if status.Joined && !local {
		m, err := a.load()
		if err != nil {
			return "", err
		}
		conn, err := m.dial(ctx)
		if err == nil {
			defer conn.Close()
			_, err = exchange(ctx, conn, api.FromAgent{Leave: true})
		}
		if err != nil {
			return "", fmt.Errorf("cannot tell the server (--local leaves without that): %w", err)
		}
	}
	return status.Machine, a.forget()
}
