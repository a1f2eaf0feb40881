package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/internal/cli/view"
	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/format/tosca"
	"github.com/berth-project/berth/provider/operations"
	"github.com/berth-project/berth/provider/runbook"
)

// stepper is one command's dealings with lifecycle operations: what its flags ask, and what the operator has agreed to.
type stepper struct {
	*app
	provider provider.Provider
	runner   *operations.Runner

	options operations.Options
	// off leaves the operations alone, and setsUp is set for a command that brings units up.
	off, setsUp bool
	trustStored bool
	skip, rerun []string
	// namesBeforeSkip counts the arguments that came before a --skip-teardown without a value, if there was one.
	namesBeforeSkip *int

	// own holds the digests of the operations that the operator has given, or has been shown in full.
	own map[string]bool
	// shown holds the steps that the operator has seen before the last question.
	shown map[string]bool
}

// everyHost is what --skip-teardown means without a value.
const everyHost = "*"

// addRunFlags adds the flags of a command that may run steps.
func (s *stepper) addRunFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	addSSHFlags(flags, &s.options.SSH)
	flags.IntVar(&s.options.Parallel, "parallel", operations.DefaultParallel, "run `N` steps at once")
	flags.DurationVar(&s.options.Timeout, "step-timeout", operations.DefaultTimeout, "give up on a step after this `DURATION`, unless its operation has a timeout")
	flags.Func("skip-teardown", "release without running stop and delete on these `HOSTS`, such as a dead one, or with no value on any", func(hosts string) error {
		if hosts == everyHost {
			s.namesBeforeSkip = new(flags.NArg())
		}
		s.skip = append(s.skip, strings.Split(hosts, ",")...)
		return nil
	})
	flags.Lookup("skip-teardown").NoOptDefVal = everyHost
	flags.BoolVar(&s.trustStored, "trust-stored", false, "with --yes, also run stored playbooks that you have not seen, though Ansible runs on this machine")
}

// checkSkip refuses --skip-teardown HOST, which would otherwise release that host too, and skip the teardown of every host.
func (s *stepper) checkSkip(names []string) error {
	if s.namesBeforeSkip == nil || *s.namesBeforeSkip >= len(names) {
		return nil
	}
	return command.Usage("to skip the teardown on %[1]s only, write --skip-teardown=%[1]s; to release it and skip all teardown, put the flag last", names[*s.namesBeforeSkip])
}

func (s *stepper) addOffFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&s.off, "no-operations", false, "take only the placement from a TOSCA template, and run no step")
}

func (s *stepper) close() {
	if s.runner != nil {
		s.runner.Close()
	}
}

func (s *stepper) open() (*operations.Runner, error) {
	if s.options.Parallel <= 0 || s.options.Timeout <= 0 {
		return nil, command.Usage("--parallel and --step-timeout must be above 0")
	}
	if s.runner == nil {
		printer := view.NewPrinter(s.Err)
		s.options.Progress = func(step provider.Step, took time.Duration) { printer.StepProgress(&step, took) }
		s.options.Notify = func(notice string) { s.notify(notice) }
		s.runner = operations.NewRunner(s.provider, s.model, s.options)
	}
	return s.runner, nil
}

// stored reads a model's operations. A provider that is too old to keep any has none.
func (s *stepper) stored(ctx context.Context, model string, withFiles bool) (*provider.StoredRunbook, error) {
	stored, err := s.provider.Runbook(ctx, provider.RunbookQuery{Model: model, Files: withFiles})
	if errors.Is(err, provider.ErrUnsupported) {
		return &provider.StoredRunbook{}, nil
	}
	if err == nil && withFiles {
		err = runbook.Validate(&stored.Runbook)
	}
	return stored, err
}

// identify is how a template's operations are to be read, and nil if they are not.
func (s *stepper) identify() tosca.Identify {
	if s.off {
		return nil
	}
	return operations.Identify
}

// settle leaves out of a request a runbook that would change nothing, so that an older provider still takes the request.
// With --no-operations it lifts the refusal that a template's mistakes have left on the model.
func (s *stepper) settle(ctx context.Context, request *provider.Request) error {
	if request.Runbook == nil && !s.off || request.Runbook != nil && !runbook.IsEmpty(request.Runbook) {
		s.adopt(request.Runbook)
		return nil
	}
	stored, err := s.stored(ctx, request.Model, false)
	switch {
	case err != nil || runbook.IsEmpty(&stored.Runbook):
		request.Runbook = nil
	case s.off && len(stored.Runbook.Problems) > 0:
		request.Runbook = &provider.Runbook{}
	}
	return err
}

// preview is the steps that go with a plan.
type preview struct {
	// before is the model as it is, for teardown, and after is as the plan leaves it, for setup.
	before, after   *runbook.View
	teardown, setup []provider.Step
	skipped         []provider.Step
}

// preview works out a plan's steps. It is nil if the model has no operations, and gets none.
func (s *stepper) preview(ctx context.Context, plan *provider.Plan, withSetup bool) (*preview, error) {
	if s.off && len(s.skip) == 0 || !withSetup && !removes(plan) {
		return nil, nil
	}
	// Operations that this berth cannot read do not stand in the way of a release that runs none.
	runsNothing := slices.Contains(s.skip, everyHost) && (s.off || !withSetup)
	stored, err := s.stored(ctx, plan.Name, !runsNothing)
	if err != nil || plan.Runbook == nil && runbook.IsEmpty(&stored.Runbook) {
		return nil, err
	}
	status, err := s.provider.Status(ctx, plan.Name)
	if errors.Is(err, provider.ErrNotFound) {
		status, err = &provider.Plan{}, nil
	}
	if err != nil {
		return nil, err
	}
	p := &preview{before: runbook.NewView(&status.Model, &stored.Runbook, stored.Steps)}
	// A stale plan lacks the units that were added since. Nothing is torn down for it, and its commit will say why.
	if status.Basis.Revision == plan.Basis.Revision {
		graph, err := p.before.Teardown(plan)
		if err != nil {
			return nil, err
		}
		if p.skipped, err = s.skipTeardown(p.before, graph, plan); err != nil {
			return nil, err
		}
		p.teardown = graph.Pending()
	}
	if !withSetup || s.off {
		return p, nil
	}
	book := runbook.After(&status.Model, stored, plan.Runbook)
	if err := cmp.Or(problemsOf(book), runbook.Validate(book)); err != nil {
		return p, err
	}
	p.after = runbook.NewView(&plan.Model, book, stored.Steps)
	graph, err := p.after.Setup()
	if err != nil {
		return p, err
	}
	graph.Repeat(s.isRerun)
	// A link's remaining end is told by the teardown, and not again.
	told := map[string]bool{}
	for _, step := range p.teardown {
		told[runbook.ID(&step)] = true
	}
	p.setup = slices.DeleteFunc(graph.Pending(), func(step provider.Step) bool { return told[runbook.ID(&step)] })
	return p, s.checkRerun(graph.Steps())
}

func removes(plan *provider.Plan) bool {
	return slices.ContainsFunc(plan.Changes, func(c provider.Change) bool {
		return c.Action == provider.RemoveUnit || c.Action == provider.RemoveHost || c.Action == provider.RemoveModel
	})
}

// problemsOf is the error for a runbook that could not be read.
func problemsOf(book *provider.Runbook) error {
	if book == nil || len(book.Problems) == 0 {
		return nil
	}
	var mistakes document.Mistakes
	for _, problem := range book.Problems {
		mistakes.Add(document.Position{}, "%s", problem)
	}
	return mistakes
}

// check finds what would stop a preview's steps, and touches no host.
func (p *preview) check() error {
	var mistakes document.Mistakes
	mistakes.AddError(document.Position{}, operations.Check(p.before, p.teardown))
	mistakes.AddError(document.Position{}, operations.Check(p.after, p.setup))
	return mistakes.Err()
}

// skipTeardown drops the steps that the flag names, and those on machines that are not the model's to touch, or have nothing running.
func (s *stepper) skipTeardown(v *runbook.View, graph *runbook.Graph, plan *provider.Plan) ([]provider.Step, error) {
	names := func(pattern string, h *provider.Host) bool {
		return pattern == everyHost || h != nil && (h.ID == pattern || strings.EqualFold(h.Machine, pattern))
	}
	for _, pattern := range s.skip {
		if pattern != everyHost && !slices.ContainsFunc(v.Model.Hosts, func(h provider.Host) bool { return names(pattern, &h) }) {
			return nil, fmt.Errorf("--skip-teardown: host %q of model %s: %w", pattern, v.Model.Name, provider.ErrNotFound)
		}
	}
	skipped := graph.Skip(func(step *provider.Step) bool {
		at := runbook.Place(step)
		h, _ := v.Locate(at)
		outOfReach := h != nil && (h.Taken != "" || !v.IsUp(at) || slices.Contains(plan.Intent.Abandon, h.Machine))
		return outOfReach || slices.ContainsFunc(s.skip, func(pattern string) bool { return names(pattern, h) })
	})
	if s.off && len(graph.Pending()) > 0 {
		return nil, command.Usage("--no-operations cannot run the rest of the teardown: give --skip-teardown without a value")
	}
	return skipped, nil
}

// rerunMatches reads NODE, UNIT or either with :OPERATION, where * matches.
func rerunMatches(pattern string, step *provider.Step) bool {
	subject, operation, _ := strings.Cut(pattern, ":")
	matches := func(pattern, name string) bool {
		matched, _ := path.Match(pattern, name)
		return matched
	}
	return (matches(subject, step.Of.Node) || matches(subject, runbook.InstanceName(step.Of))) && matches(cmp.Or(operation, "*"), step.Operation)
}

func (s *stepper) isRerun(step *provider.Step) bool {
	return slices.ContainsFunc(s.rerun, func(pattern string) bool { return rerunMatches(pattern, step) })
}

func (s *stepper) checkRerun(steps []provider.Step) error {
	for _, pattern := range s.rerun {
		if !slices.ContainsFunc(steps, func(step provider.Step) bool { return rerunMatches(pattern, &step) }) {
			return fmt.Errorf("--rerun %s matches no step: berth operations lists them", pattern)
		}
	}
	return nil
}

// noteSkipped says what is left running.
func (s *stepper) noteSkipped(skipped []provider.Step) {
	if len(skipped) > 0 {
		s.notify(fmt.Sprintf("teardown is skipped for %s, so what was set up there stays as it is", spelling.Some(stepNames(skipped), 4, 5)))
	}
}

func stepNames(steps []provider.Step) []string {
	names := make([]string, len(steps))
	for i := range steps {
		names[i] = runbook.StepName(&steps[i])
	}
	return names
}
