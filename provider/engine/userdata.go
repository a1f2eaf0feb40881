package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/access"
	"github.com/berth-project/berth/provider/manual/install"
	"github.com/berth-project/berth/provider/store"
)

// bootTokenLife covers a slow installation, after which a machine first runs its user data.
const bootTokenLife = 3 * time.Hour

// joins reports whether a host is to get the agent through its user data. An instance has its member's.
func (r *run) joins(h *provider.Host) bool {
	config, _ := findSource(r.sources, h.Source)
	return r.request.Join && !sourceTypes[config.Type].ForJuju
}

// vetJoin says why a host could not join by itself.
func (r *run) vetJoin(ctx context.Context, h *provider.Host) error {
	if !r.joins(h) {
		return nil
	}
	return r.engine.view(ctx, func(s *session) error {
		_, err := s.downloads(h.Machine)
		return err
	})
}

// startData is a host's user data and, if it is to join, a script with a token that only its machine can use.
func (r *run) startData(ctx context.Context, h *provider.Host) (provider.Secret, error) {
	data := r.request.UserData
	if !r.joins(h) {
		return data, nil
	}
	var merged provider.Secret
	err := r.engine.update(ctx, func(s *session) error {
		downloads, err := s.downloads(h.Machine)
		if err != nil {
			return err
		}
		grant, err := s.newToken(access.TokenRequest{Machine: h.Machine, TTL: bootTokenLife})
		if err == nil {
			merged, err = install.UserData(data, grant.Text, downloads)
		}
		return err
	})
	return merged, err
}

// downloads lists where a machine can fetch its agent. With its architecture unknown, it tries each.
func (s *session) downloads(machine string) (downloads []install.Download, err error) {
	if s.tx == nil {
		return nil, ErrNoServer
	}
	servers, err := store.Servers.All(s.tx)
	if err != nil {
		return nil, err
	}
	if maps.DeleteFunc(servers, func(_ string, server store.Server) bool { return server.Stopped }); len(servers) == 0 {
		return nil, errors.New("no server runs on this state for it to join: start 'berth serve' first")
	}
	records, err := s.tx.Records([]string{machine})
	if err != nil {
		return nil, err
	}
	arch := records[machine].Reported.Arch
	for _, server := range newestFirst(servers) {
		for _, offered := range slices.Sorted(maps.Keys(server.Agents)) {
			for _, address := range server.Addresses {
				if d := (install.Download{Server: address, SHA256: server.Agents[offered]}); (arch == "" || arch == offered) && !slices.Contains(downloads, d) {
					downloads = append(downloads, d)
				}
			}
		}
	}
	if len(downloads) == 0 {
		return nil, fmt.Errorf("the server has no agent for %s: start it with --agent and the folder that 'make dist' fills", arch)
	}
	return downloads, nil
}

// rememberUserData stores what the request brings, or else takes what was stored:
// a run that finishes another's work must start its hosts alike.
func (r *run) rememberUserData(ctx context.Context, model string) error {
	return r.engine.update(ctx, func(s *session) (err error) {
		if r.request.UserData == "" {
			r.request.UserData, err = s.tx.UserData(model)
			return err
		}
		if _, revision, err := s.model(model); err != nil || revision == 0 {
			return err
		}
		return s.tx.PutUserData(model, r.request.UserData)
	})
}
