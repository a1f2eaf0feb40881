package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/berth-project/berth/internal/cli/view"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/operations"
	"github.com/berth-project/berth/provider/runbook"
)

// knownDir has an empty file for each operation that this user has given or agreed to, named by its digest. No provider writes there.
func (s *stepper) knownDir() string {
	var config provider.Config
	if s.locate(&config) == nil && config.Server == "" && config.State != "" && !strings.Contains(config.State, "://") {
		return filepath.Join(config.State, "known-operations")
	}
	if cache, err := os.UserCacheDir(); err == nil {
		return filepath.Join(cache, "berth", "known-operations")
	}
	return ""
}

// adopt takes the operations of a file that the operator gave as the operator's own.
func (s *stepper) adopt(book *provider.Runbook) {
	if book != nil {
		for _, operation := range runbook.Operations(book) {
			s.own[runbook.Digest(operation)] = true
		}
	}
}

// adoptPlan is adopt for a saved plan.
func (s *stepper) adoptPlan(plan *provider.Plan) {
	if s.off {
		plan.Runbook = nil
	}
	s.adopt(plan.Runbook)
}

// remember lets later commands know the operator's own operations. If it cannot, they only show them again.
func (s *stepper) remember() {
	dir := s.knownDir()
	if len(s.own) == 0 || dir == "" || os.MkdirAll(dir, 0o700) != nil {
		return
	}
	for digest := range s.own {
		_ = os.WriteFile(filepath.Join(dir, digest), nil, 0o600)
	}
}

// foreign lists one step for each operation that the operator has neither given nor seen.
func (s *stepper) foreign(v *runbook.View, steps []provider.Step) (list []provider.Step) {
	dir, listed := s.knownDir(), map[string]bool{}
	for _, step := range steps {
		digest := runbook.Digest(v.Operation(&step))
		if s.own[digest] || listed[digest] {
			continue
		}
		listed[digest] = true
		if _, err := os.Stat(filepath.Join(dir, digest)); dir == "" || err != nil {
			list = append(list, step)
		}
	}
	return list
}

// consentKeys stand for all that the operator is shown of a step. The first is without its address, which a new host does not have yet.
func consentKeys(v *runbook.View, step *provider.Step) (anywhere, there string) {
	anywhere = runbook.ID(step) + runbook.Digest(v.Operation(step))
	h, _ := v.Locate(runbook.Place(step))
	if h == nil || !operations.IsRunning(h) {
		return anywhere, anywhere
	}
	return anywhere, anywhere + operations.Login(h)
}

// show prints those of some steps that the operator has not seen, and all the text of any that are not the operator's own.
// It reports whether there were any. A question must follow.
func (s *stepper) show(v *runbook.View, steps []provider.Step) (bool, error) {
	steps = slices.DeleteFunc(slices.Clone(steps), func(step provider.Step) bool {
		anywhere, there := consentKeys(v, &step)
		seen := s.shown[anywhere] || s.shown[there]
		s.shown[there] = true
		return seen
	})
	if len(steps) == 0 {
		return false, nil
	}
	printer, foreign := view.NewPrinter(s.Err), s.foreign(v, steps)
	printer.StoredOperations(v, foreign)
	printer.StepsToRun(v, steps, len(foreign) > 0)
	if at := slices.IndexFunc(foreign, func(step provider.Step) bool { return operations.RunsLocally(step.Type) }); at >= 0 {
		warning := fmt.Sprintf("%s is a stored playbook that you have not seen before, and Ansible runs on this machine, with your rights", foreign[at].File)
		if s.yes && !s.trustStored {
			return false, errors.New(warning + "; read it above, and run this without --yes, or with --trust-stored")
		}
		printer.Warn("%s.", warning)
	}
	for _, step := range foreign {
		// What --yes passes over has not been read.
		if !s.yes {
			s.own[runbook.Digest(v.Operation(&step))] = true
		}
	}
	return true, nil
}

// showPreview checks a preview's steps, and shows them.
func (s *stepper) showPreview(p *preview) (bool, error) {
	if err := p.check(); err != nil {
		return false, err
	}
	anyTeardown, err := s.show(p.before, p.teardown)
	if err != nil {
		return false, err
	}
	anySetup, err := s.show(p.after, p.setup)
	return anyTeardown || anySetup, err
}

// showWithChanges puts a plan's steps before the question about its changes, so that one answer covers both.
func (s *stepper) showWithChanges(ctx context.Context, plan *provider.Plan) error {
	p, err := s.preview(ctx, plan, s.setsUp)
	if p == nil || err != nil {
		return s.withWayOut(err)
	}
	if _, err := s.showPreview(p); err != nil {
		return s.withWayOut(err)
	}
	s.noteSkipped(p.skipped)
	return nil
}

const runQuestion = "Run these steps?"

// approve asks about the steps that have turned up since the operator last agreed.
func (s *stepper) approve(ctx context.Context, v *runbook.View, graph *runbook.Graph) error {
	anyNew, err := s.show(v, graph.Pending())
	if err != nil || !anyNew {
		return err
	}
	if s.confirm(ctx, runQuestion) != nil {
		return errors.New("no step was run; answer yes, or give --yes")
	}
	s.remember()
	return nil
}
