package control

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/control/access"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/source/manual/install"
	"github.com/berth-project/berth/provider/store"
	"github.com/berth-project/berth/trust"
)

// bootTokenLife covers a slow installation, after which a machine first runs its user data.
const bootTokenLife = 3 * time.Hour

// CheckJoin says why a machine could not join by itself when it boots. addresses, unless empty, replace those that the
// servers advertise.
func (c *Control) CheckJoin(ctx context.Context, machine string, addresses []string) error {
	return c.db.View(ctx, func(tx *state.Tx) error {
		servers, err := reachableServers(tx, addresses)
		if err == nil {
			_, err = agentDownloads(tx, machine, servers)
		}
		return err
	})
}

// JoinUserData adds to user data a script that installs the agent, with a token that only one machine can use, while a model holds it.
func (c *Control) JoinUserData(ctx context.Context, model, machine string, addresses []string, data provider.Secret) (provider.Secret, error) {
	return state.Write(ctx, c.db, func(tx *state.Tx) (provider.Secret, error) {
		servers, err := reachableServers(tx, addresses)
		if err != nil {
			return "", err
		}
		downloads, err := agentDownloads(tx, machine, servers)
		if err != nil {
			return "", err
		}
		token, err := newToken(ctx, tx, access.TokenRequest{Machine: machine, TTL: bootTokenLife, Servers: advertised(servers)}, model)
		if err != nil {
			return "", err
		}
		return install.UserData(data, token.Text, downloads)
	})
}

// reachableServers gives the running servers, each with only the addresses to send another machine to.
func reachableServers(tx *state.Tx, asked []string) (map[string]store.Server, error) {
	asked, err := trust.ParseAddresses(asked)
	if err != nil {
		return nil, err
	}
	if tx.Empty() {
		return nil, ErrNoServer
	}
	running, err := tx.RunningServers()
	if err != nil {
		return nil, err
	}
	if len(running) == 0 {
		return nil, errors.New("no server runs on this state for it to join: start 'berth serve' first")
	}
	reachable := map[string]store.Server{}
	for id, server := range running {
		server.Addresses = slices.DeleteFunc(slices.Clone(server.Addresses), isLocalOnly)
		if len(asked) > 0 {
			server.Addresses = asked
		}
		if len(server.Addresses) > 0 {
			reachable[id] = server
		}
	}
	if len(reachable) == 0 {
		return nil, fmt.Errorf("the server advertises only %s, which no other machine can reach: start it as 'berth serve --listen :%s', "+
			"or give apply --advertise with an address that leads to it", strings.Join(advertised(running), ", "), trust.DefaultPort)
	}
	return reachable, nil
}

// isLocalOnly reports whether HOST:PORT means whichever machine dials it.
func isLocalOnly(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	if ip := net.ParseIP(host); ip != nil {
		return ip.IsLoopback() || ip.IsUnspecified()
	}
	return strings.HasSuffix("."+strings.TrimSuffix(host, "."), ".localhost")
}

// agentDownloads lists where a machine can fetch its agent. With its architecture unknown, it tries each.
func agentDownloads(tx *state.Tx, machine string, servers map[string]store.Server) ([]install.Download, error) {
	records, err := tx.Records([]string{machine})
	if err != nil {
		return nil, err
	}
	arch := records[machine].Reconcile().Arch
	var downloads []install.Download
	for _, server := range newestFirst(servers) {
		for _, offered := range slices.Sorted(maps.Keys(server.Agents)) {
			for _, address := range server.Addresses {
				download := install.Download{Server: address, SHA256: server.Agents[offered]}
				if (arch == "" || arch == offered) && !slices.Contains(downloads, download) {
					downloads = append(downloads, download)
				}
			}
		}
	}
	if len(downloads) == 0 {
		return nil, fmt.Errorf("the server has no agent for %s: start it with --agent and the folder that 'make dist' fills", arch)
	}
	return downloads, nil
}
