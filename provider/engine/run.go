package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/source"
)

const (
	firstPoll, longestPoll = 50 * time.Millisecond, 15 * time.Second
	// lastWords is how long a cancelled run has to record where it stopped.
	lastWords = time.Second
	// maxFailuresShown bounds an error; the model has every cause.
	maxFailuresShown = 10
)

// run is one call's work on a model's sources. No source is called inside a transaction.
type run struct {
	engine   *Engine
	request  provider.ApplyRequest
	operator provider.Operator
	telling  sync.Mutex

	profiles []profiles.Profile
	drawing  sync.Mutex
	drawn    *blueprint

	sources []provider.Source
	opened  map[string]api
	model   *provider.Model // as last read
	tasks   []*task
	lost    map[[2]string]bool // a host's id, and a machine that it could not have
	// unmet is why the model's hosts cannot all be had, once that is known.
	unmet error

	changes []provider.Change
	notices []string
}

// api is an open source.
type api struct {
	source.Driver
	kind source.Type
}

func newRun(e *Engine, request provider.ApplyRequest, operator provider.Operator) *run {
	return &run{engine: e, request: request, operator: operator, opened: map[string]api{}, lost: map[[2]string]bool{}}
}

func openSource(ctx context.Context, config provider.Source) (opened api, err error) {
	if opened.kind, err = typeOf(config); err == nil {
		opened.Driver, err = opened.kind.Open(ctx, config)
	}
	return opened, err
}

func (r *run) open(ctx context.Context, name string) (api, error) {
	if opened, known := r.opened[name]; known {
		return opened, nil
	}
	config, known := findSource(r.sources, name)
	if !known {
		return api{}, fmt.Errorf("berth knows the machines of source %s only from a file, and has no API to reach them by; "+
			"add one with berth sources add %[1]s, or leave them to Juju with --deployer juju", name)
	}
	opened, err := openSource(ctx, config)
	if err == nil {
		r.opened[name] = opened
	}
	return opened, err
}

func (r *run) close() {
	for _, opened := range r.opened {
		opened.Close()
	}
}

func (r *run) order(model *provider.Model, h *provider.Host) source.Order {
	o := source.Order{Model: model.Name, Owner: model.Owner, Host: *h, Whole: model}
	if config, _ := findSource(r.sources, h.Source); sourceTypes[config.Type].Capacity {
		o.Instance, o.Profiles = r.blueprint(model).host(h), r.profiles
	}
	return o
}

func (r *run) tell(p provider.Progress) {
	r.telling.Lock()
	defer r.telling.Unlock()
	r.operator.Tell(p)
}

// report tells of a task if there is anything new to tell.
func (r *run) report(t *task) {
	news := provider.Progress{ID: t.host.ID, Machine: t.host.Machine, State: t.host.State, Message: t.host.Cause}
	switch {
	case t.former && !t.host.Owned:
		news.State, news.Message = "", "released"
	case news.Message == underWay || news.State == provider.Allocated:
		news.Message = ""
	}
	if news != t.told {
		t.told = news
		r.tell(news)
	}
}

// bringUpHosts takes every host as far as it will go, and gives back those that the model has given up.
func (r *run) bringUpHosts(ctx context.Context, plan *provider.Plan) error {
	err := r.begin(ctx, plan)
	for pause, last := firstPoll, look; err == nil && r.next() != done; {
		next := r.next()
		// Holding the rest may have taken long, and an admin's key can deploy over anyone's machine.
		if next == start && last != look {
			next = look
			for _, t := range r.needing(start) {
				t.next = look
			}
		}
		last = next
		switch tasks := r.needing(next); next {
		case look:
			r.observe(ctx, tasks)
		case replan:
			err = r.replan(ctx, tasks)
		case wait:
			select {
			case <-time.After(pause):
				r.observe(ctx, tasks)
			case <-ctx.Done():
			}
			pause = min(pause*3/2, longestPoll)
		default:
			err, pause = r.act(ctx, next, tasks), firstPoll
		}
		if err == nil {
			err = r.save(ctx)
		}
	}
	if err != nil {
		r.stop(ctx, err)
		return err
	}
	return r.failure()
}

// next is the earliest step that any task needs, except that nothing starts until all is held.
func (r *run) next() step {
	allHeld := !slices.ContainsFunc(r.tasks, (*task).awaited)
	next := done
	for _, t := range r.tasks {
		if t.next != start || allHeld {
			next = min(next, t.next)
		}
	}
	return next
}

func (r *run) needing(next step) []*task {
	return slices.DeleteFunc(slices.Clone(r.tasks), func(t *task) bool { return t.next != next })
}

// bySource calls work for each source's tasks, and halts those for which it fails.
func (r *run) bySource(ctx context.Context, tasks []*task, work func(api, []*task) error) {
	groups := map[string][]*task{}
	for _, t := range tasks {
		groups[t.host.Source] = append(groups[t.host.Source], t)
	}
	for name, group := range groups {
		opened, err := r.open(ctx, name)
		if err == nil {
			err = work(opened, group)
		}
		if err == nil || ctx.Err() != nil {
			continue
		}
		for _, t := range group {
			t.err = fmt.Errorf("source %s: %w", name, err)
			t.halt(t.err)
		}
	}
}

func (r *run) observe(ctx context.Context, tasks []*task) {
	r.bySource(ctx, tasks, func(opened api, tasks []*task) error {
		orders := make([]source.Order, len(tasks))
		for i, t := range tasks {
			orders[i] = r.order(r.model, &t.host)
		}
		sightings, err := opened.Observe(ctx, orders)
		for i := 0; err == nil && i < len(tasks); i++ {
			tasks[i].see(sightings[i])
		}
		return err
	})
}

// act records the intent to take a step, and then takes it.
func (r *run) act(ctx context.Context, next step, tasks []*task) error {
	intent := map[step]provider.State{acquire: provider.Allocating, start: provider.Deploying, release: provider.Releasing}[next]
	for _, t := range tasks {
		t.host.Owned = true
		t.move(intent, underWay, next)
	}
	// Saving drops the tasks whose hosts have left the model meanwhile.
	if err := r.save(ctx); err != nil {
		return err
	}
	var blocked atomic.Pointer[task]
	r.bySource(ctx, r.needing(next), func(opened api, tasks []*task) error {
		var group errgroup.Group
		group.SetLimit(max(1, opened.kind.AtOnce))
		for _, t := range tasks {
			group.Go(func() error {
				if by := blocked.Load(); by != nil {
					t.host.State = provider.Reserved
					t.halt(fmt.Errorf("%s could not be taken", by))
				} else if r.call(ctx, opened, t); t.err != nil && next == acquire {
					blocked.Store(t)
				}
				r.report(t)
				return nil
			})
		}
		return group.Wait()
	})
	return nil
}

func (r *run) call(ctx context.Context, driver source.Driver, t *task) {
	call, order := driver.Release, r.order(r.model, &t.host)
	switch t.next {
	case acquire:
		call, order.UserData, t.acquired = driver.Acquire, r.request.UserData, true
	case start:
		data, err := r.startData(ctx, &t.host)
		if err != nil {
			t.fail(err)
			return
		}
		call, order.UserData, t.started = driver.Start, data, true
	default:
		t.released = true
	}
	if seen, err := call(ctx, order); err == nil {
		t.see(seen)
	} else if ctx.Err() == nil {
		t.fail(err)
	}
}

// stop leaves each unfinished host with the reason, as far as the state can still be written.
func (r *run) stop(ctx context.Context, reason error) {
	if ctx.Err() != nil {
		reason = errors.New("it was interrupted")
	}
	for _, t := range r.tasks {
		if t.next != done {
			t.halt(reason)
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastWords)
	defer cancel()
	if len(r.tasks) > 0 {
		_ = r.save(ctx)
	}
}

// failure is the error of a run that has ended, or nil.
func (r *run) failure() error {
	var failures []error
	for _, t := range r.tasks {
		if t.err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", t, t.err))
		}
	}
	if more := len(failures) - maxFailuresShown; more > 0 {
		failures = append(failures[:maxFailuresShown], fmt.Errorf("and %d more, which berth status shows", more))
	}
	if at := slices.IndexFunc(r.tasks, func(t *task) bool { return t.former && t.err != nil && t.host.State == provider.Releasing }); at >= 0 {
		failures = append(failures, fmt.Errorf("if source %s is gone for good, berth release --abandon %[1]s leaves its machines behind", r.tasks[at].host.Source))
	}
	if r.unmet != nil && len(failures) == 0 {
		return r.unmet
	}
	return errors.Join(append(failures, r.unmet)...)
}
