package operations

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"sync"

	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/source/manual/ssh"
)

// lxdRoutes reaches the instances that berth made in an LXD source, with the operator's own lxc and its rights.
// The source's key stays with the provider.
type lxdRoutes struct {
	provider provider.Sources

	once    sync.Once
	sources []provider.Source
	remotes map[string]lxcRemote
	err     error
}

// lxcRemote is an entry of lxc remote list.
type lxcRemote struct {
	Address string `json:"addr,case:ignore"`
}

func execArguments(instance string) []string {
	return []string{"exec", "--mode=non-interactive", "--", instance}
}

// open returns no session, and no error, for a host that is not such an instance.
func (l *lxdRoutes) open(ctx context.Context, d destination) (*session, error) {
	if d.host.Guest == nil {
		return nil, nil
	}
	lxc, remote, err := l.command(ctx, d.host.Source)
	if err != nil {
		return nil, err
	}
	// A server's own socket has the same path as the operator's, so a name alone could lead into one of the operator's instances.
	instance := remote + ":" + d.host.InstanceID
	mark, err := output(ctx, slices.Concat(lxc, []string{"config", "get", "--", instance, profiles.MarkPrefix + "owner"}))
	if err != nil {
		return nil, err
	}
	if d.owner == "" || strings.TrimSpace(string(mark)) != d.owner {
		return nil, fmt.Errorf("instance %s there is not the model's", d.host.InstanceID)
	}
	enter := slices.Concat(lxc, execArguments(instance))
	shell, err := ssh.Start(ctx, slices.Concat(enter, []string{"sh"}), explainLXC)
	if err != nil {
		return nil, err
	}
	return &session{shell: shell, command: slices.Concat(enter, []string{"sh", "-c"}), user: "root"}, nil
}

// command gives the start of an lxc command for a source's project, and the remote that leads to the source.
func (l *lxdRoutes) command(ctx context.Context, name string) (lxc []string, remote string, err error) {
	l.once.Do(func() { l.err = l.load(ctx) })
	if l.err != nil {
		return nil, "", l.err
	}
	at := slices.IndexFunc(l.sources, func(s provider.Source) bool { return strings.EqualFold(s.Name, name) })
	if at < 0 {
		return nil, "", fmt.Errorf("there is no source %s", name)
	}
	source := l.sources[at]
	project := "--project=" + cmp.Or(source.Options["project"], "default")
	if socket, local := strings.CutPrefix(source.URL, "unix://"); local {
		return []string{"env", "LXD_SOCKET=" + socket, "lxc", "--force-local", project}, "local", nil
	}
	urls := append(strings.Fields(source.Options["members"]), source.URL)
	for _, remote := range slices.Sorted(maps.Keys(l.remotes)) {
		if slices.Contains(urls, strings.TrimSuffix(l.remotes[remote].Address, "/")) {
			return []string{"lxc", project}, remote, nil
		}
	}
	return nil, "", fmt.Errorf("your lxc has no remote for it: lxc remote add %s %s", source.Name, source.URL)
}

func (l *lxdRoutes) load(ctx context.Context) (err error) {
	if _, err := exec.LookPath("lxc"); err != nil {
		return errors.New("this machine has no lxc")
	}
	l.sources, err = l.provider.Sources(ctx)
	isRemote := func(s provider.Source) bool { return s.Type == "lxd" && !strings.HasPrefix(s.URL, "unix://") }
	if err != nil || !slices.ContainsFunc(l.sources, isRemote) {
		return err
	}
	listed, err := output(ctx, []string{"lxc", "remote", "list", "--format=json"})
	if err != nil {
		return err
	}
	return json.Unmarshal(listed, &l.remotes)
}

func output(ctx context.Context, argv []string) ([]byte, error) {
	out, err := exec.CommandContext(ctx, argv[0], argv[1:]...).Output()
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		return nil, explainLXC(string(exit.Stderr), err)
	}
	return out, err
}

func explainLXC(stderr string, exit error) error {
	if _, reason, found := strings.Cut(stderr, "Error: "); found {
		return errors.New(strings.TrimSpace(reason))
	}
	return fmt.Errorf("lxc ended early: %w", exit)
}
