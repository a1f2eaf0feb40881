package agent

import (
	"context"
	"fmt"
	"net"
	"os"

	"github.com/berth-project/berth/agent/api"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/trust"
)

// Join trades a token for a certificate, and returns the machine's name in the inventory.
// A host that has joined already stays the same machine, and need not use up the token.
// change edits the host's settings, which are saved if the join succeeds.
func (a *Agent) Join(ctx context.Context, token api.Token, change func(*Settings)) (string, error) {
	var machine string
	err := a.edit(func(f *identityFile) error {
		err := a.join(ctx, f, token, change)
		machine = f.Machine
		return err
	})
	if err != nil {
		return "", fmt.Errorf("cannot join: %w", err)
	}
	return machine, nil
}

func (a *Agent) join(ctx context.Context, f *identityFile, token api.Token, change func(*Settings)) error {
	settings := f.Settings
	change(&settings)
	report := a.report(ctx, settings)
	if err := inventory.Validate([]inventory.Machine{report}); err != nil {
		return err
	}
	current := a.fingerprint(&report)
	if err := a.ensureOwnKey(f, current); err != nil {
		return err
	}
	if f.Certificate != "" && !f.Removed && !token.Follows(f.Pin()) {
		return fmt.Errorf("this host is machine %s of another server: run 'berth-agent leave' first. "+
			"If it is the same server, the token is from before its authority was rotated: use a new one", f.Machine)
	}
	reply, err := requestCertificate(ctx, f.Identity, token, report, a.host(current))
	if err != nil {
		return err
	}
	f.Certificate = reply.Certificate
	f.Authority = reply.Authority
	if reply.Welcome == nil || f.Pin() != token.Pin {
		return errIncompleteReply
	}
	f.Machine = reply.Welcome.Machine
	f.TokenServers = token.Servers
	f.AdvertisedServers = reply.Servers
	f.Settings = settings
	f.Fingerprint.replace(current)
	f.Removed = false
	return nil
}

// ensureOwnKey makes a key if the host has none, or only a copy of another host's.
// It saves the key at once, so that a join whose reply is lost can be repeated.
func (a *Agent) ensureOwnKey(f *identityFile, current fingerprint) error {
	if f.Key != "" {
		if f.Fingerprint.mismatch(current) == "" {
			return nil
		}
		// All but the settings belongs to the host that this one was copied from.
		*f = identityFile{Settings: f.Settings}
	}
	identity, err := trust.NewIdentity()
	if err != nil {
		return err
	}
	f.Identity = identity
	f.Fingerprint.replace(current)
	return a.save(f)
}

func requestCertificate(ctx context.Context, identity trust.Identity, token api.Token, report inventory.Machine, host api.Host) (api.FromServer, error) {
	request, err := identity.Request()
	if err != nil {
		return api.FromServer{}, err
	}
	conn, err := dial(ctx, token.Servers, trust.Pinned(token.Pin, api.Protocol))
	if err != nil {
		return api.FromServer{}, err
	}
	defer conn.Close()
	join := &api.Join{Secret: token.Secret, Request: request, Addresses: ownAddresses()}
	return roundTrip(ctx, conn, api.FromAgent{Join: join, Host: host, Authority: token.Pin, Report: withLocalAddress(report, conn)})
}

// ownAddresses lists the host's IP addresses, without those of bridges, which are often the same on every host.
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

// Leave takes the machine out of the inventory, unless local is set, and deletes its
// identity. It returns the machine's name, which is empty if this host had not joined.
func (a *Agent) Leave(ctx context.Context, local bool) (string, error) {
	status, err := a.Status()
	if err != nil && !local {
		return "", err
	}
	// A clone does not count as joined, so it cannot take the original out of the inventory.
	if status.Joined && !local {
		if err := a.sendLeave(ctx); err != nil {
			return "", fmt.Errorf("cannot tell the server (--local leaves without that): %w", err)
		}
	}
	return status.Machine, a.deleteFile()
}

func (a *Agent) sendLeave(ctx context.Context) error {
	f, err := a.load()
	if err != nil {
		return err
	}
	conn, err := f.dial(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = roundTrip(ctx, conn, api.FromAgent{Leave: true, Host: a.host(f.Fingerprint)})
	return err
}
