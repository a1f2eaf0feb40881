package provision

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/lifecycle"
	"github.com/berth-project/berth/provider/source"
)

const (
	firstPoll, longestPoll = 50 * time.Millisecond, 15 * time.Second
	// cleanupTimeout is how long a cancelled run has to record where it stopped.
	cleanupTimeout = time.Second
	// maxFailuresShown bounds an error; the model has every host's.
	maxFailuresShown = 10
)

// provisionHosts takes every host as far as it will go, and gives back those that the model has given up.
func (r *run) provisionHosts(ctx context.Context, plan *provider.Plan) error {
	r.noteIntent(plan.Intent)
	err := r.createJobs(ctx, plan)
	pause, last := firstPoll, observe
	for err == nil && r.nextStep() != done {
		next := r.nextStep()
		// Allocating the rest may have taken long, and nothing is to start unless all is still held.
		if next == start && last != observe {
			next = observe
			for _, j := range r.jobsAt(start) {
				j.next = observe
			}
		}
		last = next
		jobs := r.jobsAt(next)
		switch next {
		case observe:
			r.observe(ctx, jobs)
		case replan:
			err = r.replan(ctx, jobs)
		case wait:
			select {
			case <-time.After(pause):
				r.observe(ctx, jobs)
			case <-ctx.Done():
			}
			pause = min(pause*3/2, longestPoll)
		default:
			err = r.act(ctx, next)
			pause = firstPoll
		}
		for _, j := range jobs {
			j.enforceDeadline(time.Now(), &r.model.Settings)
		}
		if err == nil {
			err = r.save(ctx)
		}
		if err == nil && (next == observe || next == wait) {
			r.annotate(ctx, jobs)
		}
	}
	if err != nil {
		r.stop(ctx, err)
		return err
	}
	r.excuseSpared()
	if r.unmet == nil && !slices.ContainsFunc(r.jobs, func(j *job) bool { return j.err != nil && !j.wasReady }) {
		r.deferred = append(r.deferred, r.failure())
		return nil
	}
	return r.failure()
}

// nextStep is the earliest step that any job needs, except that nothing starts until all is held.
func (r *run) nextStep() step {
	allHeld := !slices.ContainsFunc(r.jobs, (*job).awaited)
	next := done
	for _, j := range r.jobs {
		if j.next != start || allHeld {
			next = min(next, j.next)
		}
	}
	return next
}

func (r *run) jobsAt(next step) []*job {
	return slices.DeleteFunc(slices.Clone(r.jobs), func(j *job) bool { return j.next != next })
}

// bySource calls work for each source's jobs, and interrupts those for which it fails.
func (r *run) bySource(ctx context.Context, jobs []*job, work func(source.Driver, []*job) error) {
	groups := map[string][]*job{}
	for _, j := range jobs {
		groups[j.host.Source] = append(groups[j.host.Source], j)
	}
	for name, group := range groups {
		driver, err := r.driver(ctx, name)
		if err == nil {
			err = work(driver, group)
		}
		if err != nil {
			r.interruptAll(ctx, group, err)
		}
	}
}

// interruptAll ends the jobs of a source that has failed. Those of a cancelled run are left for stop.
func (r *run) interruptAll(ctx context.Context, jobs []*job, err error) {
	if ctx.Err() != nil {
		return
	}
	for _, j := range jobs {
		j.err = fmt.Errorf("source %s: %w", j.host.Source, err)
		j.interrupt(j.err)
	}
}

func (r *run) observe(ctx context.Context, jobs []*job) {
	var inSources []*job
	for _, j := range jobs {
		if inventory.Controls(j.host.Source) {
			inSources = append(inSources, j)
		} else {
			j.update(source.Status{Phase: source.Free})
		}
	}
	r.bySource(ctx, inSources, func(driver source.Driver, jobs []*job) error { return r.observeIn(ctx, driver, jobs) })
}

func (r *run) observeIn(ctx context.Context, driver source.Driver, jobs []*job) error {
	requests := make([]source.Request, len(jobs))
	for i, j := range jobs {
		requests[i] = r.requestFor(r.model, &j.host)
		requests[i].Machine = j.report
	}
	statuses, err := driver.Observe(ctx, requests)
	if err != nil {
		return err
	}
	for i, j := range jobs {
		j.update(statuses[i])
	}
	return nil
}

// act records the intent to take a step, and then takes it. Once one machine cannot be acquired, no more are.
func (r *run) act(ctx context.Context, next step) error {
	for _, j := range r.jobsAt(next) {
		j.beginStep()
	}
	// Saving drops the jobs whose hosts have left the model meanwhile.
	if err := r.save(ctx); err != nil {
		return err
	}
	var notAcquired atomic.Pointer[job]
	r.bySource(ctx, r.jobsAt(next), func(driver source.Driver, jobs []*job) error {
		kind := r.typeOf(jobs[0].host.Source)
		// Taking a machine is safe by itself, and an InstanceDriver checks the mark as part of each change.
		if next != acquire && !kind.Capacity {
			r.actOnProof(ctx, driver, jobs, max(1, kind.Concurrency))
			return nil
		}
		var group errgroup.Group
		group.SetLimit(max(1, kind.Concurrency))
		for _, j := range jobs {
			group.Go(func() error {
				defer r.tellNews(j)
				if other := notAcquired.Load(); other != nil {
					lifecycle.Revert(&j.host.Instance, provider.Condition{})
					j.interrupt(fmt.Errorf("%s could not be taken", other))
					return nil
				}
				r.callSource(ctx, driver, j)
				if j.err != nil && next == acquire {
					notAcquired.Store(j)
				}
				return nil
			})
		}
		return group.Wait()
	})
	return nil
}

// actOnProof takes the step of some jobs a few at a time, and reads each few machines just before it changes them all
// at once. So no change waits in a queue while its proof grows old, and the proofs cost a fraction of a call a machine.
func (r *run) actOnProof(ctx context.Context, driver source.Driver, jobs []*job, together int) {
	next, handled := jobs[0].next, 0
	for batch := range slices.Chunk(jobs, together) {
		if err := r.observeIn(ctx, driver, batch); err != nil {
			r.interruptAll(ctx, jobs[handled:], err)
			return
		}
		var calls sync.WaitGroup
		for _, j := range batch {
			if j.next == next {
				j.beginStep()
				calls.Go(func() {
					r.callSource(ctx, driver, j)
					r.tellNews(j)
				})
			}
		}
		calls.Wait()
		handled += len(batch)
	}
}

func (r *run) callSource(ctx context.Context, driver source.Driver, j *job) {
	request := r.requestFor(r.model, &j.host)
	var status source.Status
	var err error
	switch j.next {
	case acquire:
		j.acquired, request.UserData = true, r.request.UserData
		status, err = driver.Acquire(ctx, request)
	case start:
		if request.UserData, err = r.startUserData(ctx, &j.host); err != nil {
			j.fail(err)
			return
		}
		j.started = true
		status, err = driver.Start(ctx, request)
	default:
		j.released = true
		status, err = driver.Release(ctx, request)
	}
	if err == nil {
		j.update(status)
	} else if ctx.Err() == nil {
		j.fail(err)
	}
}

func (r *run) startUserData(ctx context.Context, h *provider.Host) (provider.Secret, error) {
	if !r.joins(h) {
		return r.request.UserData, nil
	}
	return r.Joiner.JoinUserData(ctx, r.model.Name, h.Machine, r.request.Servers, r.request.UserData)
}

// tellNews tells the operator of a job, if there is anything new to tell.
func (r *run) tellNews(j *job) {
	if news := j.progress(); news != j.told {
		j.told = news
		r.tell(news)
	}
}

// stop leaves each unfinished host with the reason, as far as the state can still be written.
func (r *run) stop(ctx context.Context, reason error) {
	if ctx.Err() != nil {
		reason = errors.New("it was interrupted")
	}
	for _, j := range r.jobs {
		if j.next != done {
			j.interrupt(reason)
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	if len(r.jobs) > 0 {
		_ = r.save(ctx)
	}
}

// failure is the error of a run that has ended, or nil.
func (r *run) failure() error {
	var failures []error
	for _, j := range r.jobs {
		if j.err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", j, j.err))
		}
	}
	if more := len(failures) - maxFailuresShown; more > 0 {
		failures = append(failures[:maxFailuresShown], fmt.Errorf("and %d more, which berth status shows", more))
	}
	unreleased := func(j *job) bool {
		return j.former && j.err != nil && j.host.State == provider.Releasing && j.host.Condition.Reason != provider.ReasonTimedOut
	}
	if at := slices.IndexFunc(r.jobs, unreleased); at >= 0 {
		failures = append(failures, fmt.Errorf("if source %s is gone for good, release with --abandon %[1]s to leave its machines behind", r.jobs[at].host.Source))
	} else if at := slices.IndexFunc(r.jobs, func(j *job) bool { return j.former && j.err != nil }); at >= 0 {
		failures = append(failures, fmt.Errorf("to leave a machine as it is in its source: berth release --model %s %s --abandon %[2]s", r.model.Name, r.jobs[at].host.Machine))
	}
	if r.unmet != nil && len(failures) == 0 {
		return r.unmet
	}
	return errors.Join(append(failures, r.unmet)...)
}
