package operations

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/runbook"
	"github.com/berth-project/berth/provider/source/manual/ssh"
)

// The defaults of Options.
const (
	DefaultParallel = 64
	DefaultTimeout  = 30 * time.Minute
)

// Options say how to run steps. The functions are called one at a time, and may be nil.
type Options struct {
	SSH ssh.Options
	// Parallel is how many steps may run at once. On any one machine or container they take turns.
	Parallel int
	// Timeout is for each step whose operation states none.
	Timeout time.Duration
	// Progress hears of each step as it starts, and again with the time that it took.
	Progress func(step provider.Step, took time.Duration)
	Notify   func(notice string)
}

// Runner runs one model's steps. Its methods are for one goroutine.
type Runner struct {
	provider provider.Provider
	model    string
	options  Options
	sessions *sessions
	telling  sync.Mutex

	// inspected holds the places that Inspect has looked at, and starting the machines that it found were yet to be started.
	inspected map[place]bool
	starting  map[string]bool
}

// NewRunner returns a runner, which the caller must close.
func NewRunner(p provider.Provider, model string, options Options) *Runner {
	options.Parallel, options.Timeout = cmp.Or(options.Parallel, DefaultParallel), cmp.Or(options.Timeout, DefaultTimeout)
	r := &Runner{provider: p, model: model, options: options, inspected: map[place]bool{}, starting: map[string]bool{}}
	r.sessions = newSessions(p, &r.options, r.notify)
	return r
}

// Close ends the runner's connections.
func (r *Runner) Close() { r.sessions.close() }

func (r *Runner) notify(notice string) {
	r.telling.Lock()
	defer r.telling.Unlock()
	if r.options.Notify != nil {
		r.options.Notify(notice)
	}
}

func (r *Runner) tell(step provider.Step, took time.Duration) {
	r.telling.Lock()
	defer r.telling.Unlock()
	if r.options.Progress != nil {
		r.options.Progress(step, took)
	}
}

// Load reads a model with its runbook, and checks the runbook, which anyone who can reach the provider may have written.
func Load(ctx context.Context, p provider.Provider, model string) (*runbook.View, error) {
	view, _, err := load(ctx, p, model)
	return view, err
}

func load(ctx context.Context, p provider.Provider, model string) (_ *runbook.View, revision int64, _ error) {
	status, err := p.Status(ctx, model)
	if err != nil {
		return nil, 0, err
	}
	stored, err := p.Runbook(ctx, provider.RunbookQuery{Model: model, Files: true})
	if err != nil {
		return nil, 0, err
	}
	if err := runbook.Validate(&stored.Runbook); err != nil {
		return nil, 0, fmt.Errorf("cannot use the operations of model %s: %w", status.Name, err)
	}
	return runbook.NewView(&status.Model, &stored.Runbook, stored.Steps), status.Basis.Revision, nil
}

// Approve is shown the steps that are about to run, and may skip some. Nothing runs unless it returns nil.
type Approve func(context.Context, *runbook.View, *runbook.Graph) error

// Setup runs all that the model's instances still lack, and the steps that are done and that again selects.
// It returns the model as that leaves it, and the steps that it ran. If steps fail, the error is a *Failure.
func (r *Runner) Setup(ctx context.Context, again func(*provider.Step) bool, approve Approve) (view *runbook.View, ran []provider.Step, err error) {
	err = r.locked(ctx, func(ctx context.Context, s *schedule) error {
		defer func() { view, ran = s.view, s.ran }()
		graph, err := s.view.Setup()
		if err != nil {
			return err
		}
		repeated := graph.Repeat(again)
		if err := r.prepare(ctx, s.view, graph, approve); err != nil {
			return err
		}
		put, forget := s.view.Revive()
		put = append(put, repeated...)
		if err := s.record(ctx, put, forget); err != nil {
			return err
		}
		s.view.Forget(forget)
		return s.run(ctx, graph)
	})
	return view, ran, err
}

// Teardown runs the steps that must come before a plan is committed. If steps fail, the error is a *Failure.
func (r *Runner) Teardown(ctx context.Context, plan *provider.Plan, approve Approve) error {
	return r.locked(ctx, func(ctx context.Context, s *schedule) error {
		if s.revision != plan.Basis.Revision {
			return fmt.Errorf("%w: model %s has changed since it was made", provider.ErrStale, plan.Name)
		}
		graph, err := s.view.Teardown(plan)
		if err == nil {
			err = r.prepare(ctx, s.view, graph, approve)
		}
		if err != nil {
			return err
		}
		return s.run(ctx, graph)
	})
}

func (r *Runner) prepare(ctx context.Context, view *runbook.View, graph *runbook.Graph, approve Approve) error {
	if err := approve(ctx, view, graph); err != nil {
		return err
	}
	if err := Check(view, graph.Pending()); err != nil {
		return err
	}
	return r.Inspect(ctx, view, graph.Pending())
}

var errLockLost = errors.New("the lock on the model's steps was lost")

// locked calls work while no other client runs the model's steps. If the lock is lost, work's context ends.
func (r *Runner) locked(ctx context.Context, work func(context.Context, *schedule) error) error {
	// The lock outlasts an interrupt, so that what the interrupt cut short is recorded under it.
	held, release := context.WithCancel(context.WithoutCancel(ctx))
	working, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	keys := make(chan string, 1)
	var holder sync.WaitGroup
	defer holder.Wait()
	defer release()
	holder.Go(func() {
		err := r.provider.LockSteps(held, r.model, provider.Operator{Progress: func(news provider.Progress) {
			if news.State != provider.Ready {
				r.notify(news.Message)
			} else if len(keys) == 0 {
				keys <- news.ID
			}
		}})
		stop(errors.Join(errLockLost, err))
	})
	s := &schedule{Runner: r}
	select {
	case s.key = <-keys:
	case <-working.Done():
		return context.Cause(working)
	}
	var err error
	if s.view, s.revision, err = load(working, r.provider, r.model); err != nil {
		return err
	}
	return work(working, s)
}

// Failure is the error of a run in which steps failed.
type Failure struct {
	Failed []provider.Step
	// Blocked counts the steps that did not run, since they depend on those.
	Blocked int
}

func (f *Failure) Error() string {
	var names []string
	for i := range f.Failed {
		names = append(names, runbook.StepName(&f.Failed[i]))
	}
	text := spelling.Some(names, 3, 4) + " failed"
	switch {
	case f.Blocked == 1:
		text += ", so 1 more step did not run"
	case f.Blocked > 1:
		text += fmt.Sprintf(", so %d more steps did not run", f.Blocked)
	}
	return text
}
