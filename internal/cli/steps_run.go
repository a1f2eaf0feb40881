package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/internal/cli/view"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/operations"
	"github.com/berth-project/berth/provider/runbook"
)

// beforeCommit is all that comes before a plan is committed: its steps are checked, shown and agreed to, their hosts
// are looked at, and what the plan removes is torn down.
func (s *stepper) beforeCommit(ctx context.Context, plan *provider.Plan) error {
	p, err := s.preview(ctx, plan, s.setsUp)
	if p == nil || err != nil {
		return s.withWayOut(err)
	}
	anyNew, err := s.showPreview(p)
	if err == nil && anyNew {
		err = s.confirm(ctx, runQuestion)
	}
	if err != nil {
		return s.withWayOut(err)
	}
	s.remember()
	s.model = plan.Name
	runner, err := s.open()
	if err == nil {
		err = s.withWayOut(runner.Inspect(ctx, p.after, p.setup))
	}
	if err == nil && len(p.teardown) > 0 {
		err = s.tearDown(ctx, runner, plan)
	}
	if err != nil {
		return err
	}
	if s.yes {
		s.noteSkipped(p.skipped)
	}
	plan.Intent.SkipTeardown = len(p.skipped) > 0
	return nil
}

// withWayOut says how to do without operations that have mistakes.
func (s *stepper) withWayOut(err error) error {
	mistakes, found := errors.AsType[document.Mistakes](err)
	if !found {
		return err
	}
	wayOut := "to release without teardown, give --skip-teardown"
	if s.setsUp {
		wayOut = "for placement alone, give --no-operations"
	}
	return errors.New(mistakes.Error() + "\nNo machine was changed; " + wayOut + ".")
}

func (s *stepper) tearDown(ctx context.Context, runner *operations.Runner, plan *provider.Plan) error {
	err := runner.Teardown(ctx, plan, func(ctx context.Context, v *runbook.View, graph *runbook.Graph) error {
		if _, err := s.skipTeardown(v, graph, plan); err != nil {
			return err
		}
		return s.approve(ctx, v, graph)
	})
	failure, failed := errors.AsType[*operations.Failure](err)
	switch {
	case ctx.Err() != nil:
		return errors.New("interrupted, and nothing was released; run this again to finish the teardown")
	case !failed:
		return s.withWayOut(err)
	}
	view.NewPrinter(s.Err).StepFailures(failure.Failed, maxLogsShown)
	hosts := slices.Clone(s.skip)
	for _, step := range failure.Failed {
		hosts = append(hosts, cmp.Or(runbook.Place(&step).Host, everyHost))
	}
	slices.Sort(hosts)
	return fmt.Errorf("%w, and nothing was released; run this again, or to do without teardown there, add --skip-teardown=%s", err, strings.Join(slices.Compact(hosts), ","))
}

// maxLogsShown keeps the failures of many hosts to a screen or two. berth operations has them all.
const maxLogsShown = 3

// beforeApply is beforeCommit for an apply, which may not have a plan yet.
func (s *stepper) beforeApply(ctx context.Context, request *provider.ApplyRequest) error {
	if request.Plan != nil {
		return s.beforeCommit(ctx, request.Plan)
	}
	if s.off {
		return s.settle(ctx, &request.Request)
	}
	if request.Request.Runbook == nil {
		if stored, err := s.stored(ctx, request.Request.Model, false); err != nil || runbook.IsEmpty(&stored.Runbook) {
			return cmp.Or(err, s.checkRerun(nil))
		}
	}
	if err := problemsOf(request.Request.Runbook); err != nil {
		return s.withWayOut(err)
	}
	plan, err := s.provider.Plan(ctx, request.Request)
	// Apply would read the room in LXD again before it gave up.
	if errors.Is(err, provider.ErrNoPlacement) && s.refreshLXD(ctx) {
		plan, err = s.provider.Plan(ctx, request.Request)
	}
	if err != nil {
		return err
	}
	return s.beforeCommit(ctx, plan)
}

func (s *stepper) refreshLXD(ctx context.Context) (refreshed bool) {
	sources, err := s.provider.Sources(ctx)
	var names []string
	for _, source := range sources {
		if source.Type == "lxd" {
			names = append(names, source.Name)
		}
	}
	if err == nil && len(names) > 0 {
		_, err = s.provider.RefreshSources(ctx, names, provider.Operator{})
	}
	return err == nil && len(names) > 0
}

// finishApply runs what an applied model's units lack, and prints the model as that leaves it.
func (s *stepper) finishApply(ctx context.Context, plan *provider.Plan) error {
	if s.runner == nil || s.off {
		return s.printPlan(plan, (*view.Printer).Done)
	}
	if plan.Settings.Deployer != provider.DeployerBerth {
		s.notify("no operation was run, since the model's deployer is Juju; berth runs them with --deployer berth")
		return s.printPlan(plan, (*view.Printer).Done)
	}
	v, ran, err := s.runner.Setup(ctx, s.isRerun, func(ctx context.Context, v *runbook.View, graph *runbook.Graph) error {
		if err := problemsOf(v.Book); err != nil {
			return err
		}
		return s.approve(ctx, v, graph)
	})
	if failure, failed := errors.AsType[*operations.Failure](err); failed {
		view.NewPrinter(s.Err).StepFailures(failure.Failed, maxLogsShown)
		return fmt.Errorf("%w; berth apply runs what is left, and takes the template again if you mend it", err)
	}
	if err != nil {
		return explainInterrupt(ctx, err)
	}
	status, err := s.provider.Status(ctx, plan.Name)
	if err != nil {
		return err
	}
	plan.Model, plan.Spreads, plan.DomainSpreads = status.Model, status.Spreads, status.DomainSpreads
	s.noteOutdated(v)
	report := s.report(v, ran)
	return s.printPlanWith(plan, report, func(printer *view.Printer, plan *provider.Plan) { printer.Applied(plan, len(ran), report.Outputs) })
}

// noteOutdated names the steps that are done, and would now run with other files or inputs.
func (s *stepper) noteOutdated(v *runbook.View) {
	var patterns []string
	for _, step := range v.Outdated() {
		patterns = append(patterns, step.Of.Node+":"+step.Operation)
	}
	slices.Sort(patterns)
	patterns = slices.Compact(patterns)
	if len(patterns) > 0 {
		s.notify(fmt.Sprintf("files or inputs have changed since %s ran, and no step runs twice unasked: berth apply --rerun %s",
			spelling.And(patterns), strings.Join(patterns, ",")))
	}
}

// stepReport is what a command prints of steps, beside a plan.
type stepReport struct {
	Steps   []provider.Step `json:"steps,omitempty"`
	Outputs map[string]any  `json:"outputs,omitempty"`
}

// newStepReport leaves out the steps' own outputs, which may be secrets, and digests, by which a secret could be guessed.
func newStepReport(steps []provider.Step) *stepReport {
	report := &stepReport{Steps: slices.Clone(steps)}
	for i := range report.Steps {
		report.Steps[i].Outputs, report.Steps[i].Digest = nil, ""
	}
	return report
}

func (s *stepper) report(v *runbook.View, steps []provider.Step) *stepReport {
	report := newStepReport(steps)
	var problems []error
	report.Outputs, problems = v.Outputs()
	for _, problem := range problems {
		s.notify(problem.Error())
	}
	return report
}

// printPreview prints a plan with the steps that applying it would run. What would stop those is only a notice, since the placement holds.
func (s *stepper) printPreview(ctx context.Context, plan *provider.Plan, draw func(*view.Printer, *provider.Plan)) error {
	p, err := s.preview(ctx, plan, true)
	if p == nil {
		if err != nil {
			return err
		}
		return s.printPlan(plan, draw)
	}
	s.noteObstacles(cmp.Or(err, p.check()))
	if p.after != nil {
		s.noteOutdated(p.after)
	}
	return s.printPlanWith(plan, newStepReport(slices.Concat(p.teardown, p.setup)), func(printer *view.Printer, plan *provider.Plan) {
		draw(printer, plan)
		printer.StepsToRun(p.before, p.teardown, false)
		printer.StepsToRun(p.after, p.setup, false)
	})
}

func (s *stepper) noteObstacles(err error) {
	if err == nil {
		return
	}
	const shown = 5
	lines := strings.Split(err.Error(), "\n")
	if more := len(lines) - shown; more > 1 {
		lines = append(lines[:shown], fmt.Sprintf("and %d more", more))
	}
	s.notify("berth apply would refuse these operations, unless it is given --no-operations:\n  " + strings.Join(lines, "\n  "))
}
