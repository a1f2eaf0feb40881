package operations

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/runbook"
)

// recordTimeout is how long the provider gets to record the steps that an interrupt has cut short.
const recordTimeout = 15 * time.Second

// schedule is one run through a graph, under the model's lock. Only the goroutine that calls run touches it.
type schedule struct {
	*Runner
	key  string
	view *runbook.View
	// revision is that of the view's model.
	revision int64

	passed  map[*runbook.Vertex]int // how many of those that it waits for are through
	ready   []*runbook.Vertex
	busy    map[place]bool
	running int
	ran     []provider.Step
	failure Failure
}

// attempt is a step that is recorded as running, or is about to be.
type attempt struct {
	vertex *runbook.Vertex
	step   provider.Step
	// run does the work. It reads nothing of the schedule.
	run  func(context.Context) provider.Step
	took time.Duration
}

func (s *schedule) record(ctx context.Context, put, forget []provider.Step) error {
	if len(put)+len(forget) == 0 {
		return nil
	}
	// A result is worth recording even after an interrupt.
	detached, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(recordTimeout, cancel) })()
	if err := s.provider.RecordSteps(detached, provider.StepUpdate{Model: s.model, Key: s.key, Put: put, Forget: forget}); err != nil {
		return fmt.Errorf("cannot record the steps: %w", err)
	}
	return nil
}

// run goes through the graph. In each round one transaction records the steps that have ended, and those that are to start.
func (s *schedule) run(ctx context.Context, graph *runbook.Graph) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	s.passed, s.busy = map[*runbook.Vertex]int{}, map[place]bool{}
	s.failure.Blocked = len(graph.Pending())
	for _, x := range graph.Vertices {
		if x.Waits == 0 {
			s.reach(x)
		}
	}
	results := make(chan *attempt, s.options.Parallel)
	var ended []*attempt
	for {
		var starting []*attempt
		if ctx.Err() == nil {
			starting = s.choose()
		}
		err := s.record(ctx, stepsOf(slices.Concat(ended, starting)), nil)
		if err != nil && len(starting) > 0 {
			// It may be only a start that was refused.
			_ = s.record(ctx, stepsOf(ended), nil)
			starting = nil
		}
		if err != nil {
			stop(err)
		}
		for _, a := range ended {
			s.tell(a.step, a.took)
		}
		for _, a := range starting {
			s.running++
			s.tell(a.step, 0)
			go func() {
				began := time.Now()
				a.step = a.run(ctx)
				a.took = time.Since(began)
				results <- a
			}()
		}
		if s.running == 0 {
			break
		}
		ended = ended[:0]
		for len(ended) == 0 || len(results) > 0 {
			ended = append(ended, s.end(<-results))
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if len(s.failure.Failed) > 0 {
		return &s.failure
	}
	return nil
}

func stepsOf(attempts []*attempt) []provider.Step {
	steps := make([]provider.Step, len(attempts))
	for i, a := range attempts {
		steps[i] = a.step
	}
	return steps
}

// reach takes a vertex that waits for nothing more.
func (s *schedule) reach(x *runbook.Vertex) {
	if x.Pending() {
		s.ready = append(s.ready, x)
	} else {
		s.pass(x)
	}
}

func (s *schedule) pass(x *runbook.Vertex) {
	for _, next := range x.Next {
		s.passed[next]++
		if s.passed[next] == next.Waits {
			s.reach(next)
		}
	}
}

// choose takes the ready steps that there is room for. The latest go first, since their hosts' sessions are open.
func (s *schedule) choose() (chosen []*attempt) {
	for i := len(s.ready) - 1; i >= 0 && s.running+len(chosen) < s.options.Parallel; i-- {
		x := s.ready[i]
		// Two package managers cannot work on one machine at once.
		if at := placeOf(runbook.Place(x.Step)); !s.busy[at] {
			s.busy[at] = at != place{}
			s.ready = slices.Delete(s.ready, i, i+1)
			chosen = append(chosen, s.begin(x))
		}
	}
	return chosen
}

func (s *schedule) end(a *attempt) *attempt {
	s.running--
	s.failure.Blocked--
	delete(s.busy, placeOf(runbook.Place(&a.step)))
	s.view.Record(a.step)
	s.ran = append(s.ran, a.step)
	if a.step.Status == provider.StepDone {
		s.pass(a.vertex)
	} else {
		s.failure.Failed = append(s.failure.Failed, a.step)
	}
	return a
}

// begin works out all that an attempt needs from the view, which changes as other steps end.
func (s *schedule) begin(x *runbook.Vertex) *attempt {
	step := *x.Step
	step.Status, step.Failure, step.Log = provider.StepRunning, "", ""
	step.Attempts++
	step.Sequence, step.Started, step.Digest = s.view.NextSequence(), provider.Time(time.Now().Unix()), s.view.StepDigest(&step)
	s.view.Record(step)

	j, t, err := newJob(s.view, &step)
	var d destination
	var inputs runbook.Inputs
	if err == nil {
		j.key, j.attempt = runbook.Digest([]string{j.model, runbook.ID(&step)})[:16], rand.Text()[:10]
		j.dir = hostDirPrefix + j.key + "." + j.attempt
		if t.local {
			j.dir, err = filepath.Abs(filepath.Join(os.TempDir(), path.Base(j.dir)))
		}
	}
	if err == nil {
		inputs, err = s.view.Inputs(&step, path.Join(j.dir, filesDir))
		j.inputs = inputs.Values
	}
	if at := runbook.Place(&step); err == nil && at.Host != "" {
		d = s.destination(s.view, at)
		err = checkUsable(s.view, at)
	}
	return &attempt{vertex: x, step: step, run: func(ctx context.Context) provider.Step {
		var r result
		if err == nil {
			r, err = s.execute(ctx, j, t, d)
		}
		return conclude(step, j, r, err, inputs.Private)
	}}
}

// checkUsable refuses a machine that is not the model's to run anything on, now.
func checkUsable(view *runbook.View, at provider.NodeInstance) error {
	switch h, _ := view.Locate(at); {
	case h.Taken != "":
		return fmt.Errorf("host %s is taken: %s", h.ID, h.Taken)
	case !view.IsUp(at):
		return fmt.Errorf("%s is not ready", cmp.Or(at.Container, "host "+h.ID))
	}
	return nil
}

func (r *Runner) execute(ctx context.Context, j *job, t *Type, d destination) (outcome result, err error) {
	timeout := cmp.Or(j.operation.Timeout.Std(), r.options.Timeout)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("timed out after %s", timeout))
	defer cancel()
	if t.hostless {
		outcome, err = t.run(ctx, j)
	} else {
		err = r.sessions.use(ctx, d, func(open *session) (err error) {
			j.session = open
			// The host may not have noticed that an earlier attempt lost its client.
			if j.step.Attempts > 1 {
				err = j.endLeftovers(ctx)
			}
			if err == nil {
				outcome, err = t.run(ctx, j)
			}
			return err
		})
	}
	switch {
	case err == nil || ctx.Err() == nil:
		return outcome, err
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return outcome, context.Cause(ctx)
	}
	return outcome, errors.New("interrupted")
}

// conclude makes a step's record of how its job ended.
func conclude(step provider.Step, j *job, r result, err error, private map[string]string) provider.Step {
	outputs, outputsErr := encodeOutputs(r.outputs, j.operation.Outputs)
	if err := cmp.Or(err, outputsErr); err != nil {
		step.Status, step.Failure, step.Log = provider.StepFailed, endOfLog(redact(err.Error(), private)), endOfLog(redact(r.log, private))
	} else {
		step.Status, step.Outputs = provider.StepDone, outputs
	}
	return step
}
