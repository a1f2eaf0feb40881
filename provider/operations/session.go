package operations

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/runbook"
	"github.com/berth-project/berth/provider/source/manual/ssh"
)

// bootTimeout is how long a host that has just been started, or that a step has restarted, gets to let berth in.
const bootTimeout = 3 * time.Minute

// transportEnvironment is what ssh and lxc need of the operator's environment.
var transportEnvironment = []string{"SSH_AUTH_SOCK", "KRB5CCNAME", "LXD_CONF"}

// session is a shell on a host, or in a container on one, as root where that is allowed.
type session struct {
	shell *ssh.Shell
	close func()
	// command, with a command line added, runs that on the host by the same way, as user. enter, put before the line, leads on into the container.
	command     []string
	user, enter string
}

// place is where steps take turns: a machine, or a container on one.
type place struct{ machine, container string }

func placeOf(i provider.NodeInstance) place { return place{i.Machine, i.Container} }

// destination is all that it takes to reach a place.
type destination struct {
	place
	host      provider.Host
	instance  string // the name in LXD of the container, if there is one
	owner     string // the model's mark
	justBegun bool   // its host may still be starting
}

func (r *Runner) destination(view *runbook.View, i provider.NodeInstance) destination {
	h, c := view.Locate(i)
	d := destination{place: placeOf(i), host: *h, owner: view.Model.Owner, justBegun: r.starting[h.Machine]}
	if c != nil {
		d.instance = c.InstanceID
	}
	return d
}

// sessions keeps some sessions open between steps, since a login costs more than most steps do.
type sessions struct {
	options *Options
	ssh     func() (*ssh.Client, error)
	lxd     lxdRoutes
	notify  func(string)

	mu     sync.Mutex
	client *ssh.Client
	idle   map[place]*session
	// reached holds the places that have let berth in, and failed those that have not, which are not tried twice in one run.
	reached map[place]bool
	failed  map[place]error
}

func newSessions(p provider.Sources, options *Options, notify func(string)) *sessions {
	s := &sessions{options: options, lxd: lxdRoutes{provider: p}, notify: notify, idle: map[place]*session{}, reached: map[place]bool{}, failed: map[place]error{}}
	s.ssh = sync.OnceValues(func() (_ *ssh.Client, err error) {
		s.client, err = ssh.New(options.SSH)
		return s.client, err
	})
	return s
}

func (s *sessions) close() {
	var closing sync.WaitGroup
	for _, idle := range s.idle {
		closing.Go(idle.close)
	}
	closing.Wait()
	if s.client != nil {
		_ = s.client.Close()
	}
}

// use lends work a session. Only one call at a time may be for any one place.
func (s *sessions) use(ctx context.Context, d destination, work func(*session) error) error {
	open, err := s.take(ctx, d)
	if err != nil {
		return fmt.Errorf("cannot reach %s: %w", cmp.Or(d.container, d.machine), err)
	}
	err = work(open)
	s.mu.Lock()
	keep := len(s.idle) < s.options.Parallel
	if keep {
		s.idle[d.place] = open
	}
	s.mu.Unlock()
	if !keep {
		open.close()
	}
	return err
}

func (s *sessions) take(ctx context.Context, d destination) (*session, error) {
	s.mu.Lock()
	open, reached, err := s.idle[d.place], s.reached[d.place], s.failed[d.place]
	delete(s.idle, d.place)
	s.mu.Unlock()
	if err != nil {
		return nil, err
	}
	if open != nil {
		if open.answers(ctx) {
			return open, nil
		}
		open.close()
	}
	for deadline := time.Now().Add(bootTimeout); ; {
		open, err = s.open(ctx, d, !reached)
		mayCome := (reached || d.justBegun) && !errors.As(err, new(ssh.HostKeyError)) && time.Now().Before(deadline)
		if err == nil || !mayCome || !pause(ctx, 2*time.Second) {
			break
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reached[d.place] = err == nil
	if ctx.Err() == nil {
		s.failed[d.place] = err
	}
	return open, err
}

func (s *session) answers(ctx context.Context) bool {
	defer context.AfterFunc(ctx, s.close)()
	_, err := s.shell.Supervise(ctx, ":")
	return err == nil
}

// pause reports whether the time passed before ctx ended.
func pause(ctx context.Context, length time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(length):
		return true
	}
}

// open logs in. The session outlives ctx.
func (s *sessions) open(ctx context.Context, d destination, first bool) (_ *session, err error) {
	lifetime, end := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, end)()
	open, lxdErr := s.lxd.open(lifetime, d)
	if open == nil {
		if open, err = s.openSSH(lifetime, d.host); err != nil {
			end()
			if lxdErr != nil {
				err = fmt.Errorf("through LXD: %w; by SSH: %w", lxdErr, err)
			}
			return nil, err
		}
		if err := open.shell.Elevate(); err != nil && first && ctx.Err() == nil {
			s.notify(fmt.Sprintf("on %s, steps run as %s: %v", d.machine, open.user, err))
		}
	}
	open.close = func() {
		open.shell.Close()
		end()
	}
	if d.container != "" {
		enter := quoteAll(slices.Concat([]string{"lxc"}, execArguments(d.instance)))
		open.user, open.enter = "root", open.shell.Sudo+" "+enter
		if err := open.shell.Enter(enter); err != nil {
			open.close()
			return nil, err
		}
	}
	return open, nil
}

func (s *sessions) openSSH(ctx context.Context, h provider.Host) (*session, error) {
	client, err := s.ssh()
	if err != nil {
		return nil, err
	}
	target, err := ssh.ParseTarget(Login(&h))
	if err != nil {
		return nil, err
	}
	route, err := client.Resolve(ctx, target)
	if err != nil {
		return nil, err
	}
	open := &session{user: route.User}
	route, open.command = client.Share(route)
	open.shell, err = client.Open(ctx, route)
	return open, err
}

// Login is how SSH reaches a host: [USER@]ADDRESS, or its machine's name if it has no address.
func Login(h *provider.Host) string {
	if h.SSHUser == "" {
		return cmp.Or(h.Address, h.Machine)
	}
	return h.SSHUser + "@" + cmp.Or(h.Address, h.Machine)
}
