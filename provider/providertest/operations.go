package providertest

import (
	"context"
	"sync"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/runbook"
)

// withOperations asks for units of web, which has a create and a delete.
func withOperations(units int, script string) provider.Request {
	digest := runbook.FileDigest([]byte(script))
	operation := provider.Operation{Type: "shell", File: "web.sh", Files: map[string]string{"web.sh": digest}}
	r := request(app("web", units))
	r.Deployer = provider.DeployerBerth
	r.Runbook = &provider.Runbook{
		Nodes: []provider.Node{{Name: "web", Kind: provider.UnitNode, Operations: map[string]provider.Operation{"create": operation, "delete": operation}}},
		Files: map[string][]byte{digest: []byte(script)},
	}
	return r
}

func (s *subject) runbook() *provider.StoredRunbook {
	s.Helper()
	stored, err := s.p.Runbook(s.ctx, provider.RunbookQuery{Files: true})
	s.ok(err)
	return stored
}

// lockSteps returns at once. The lock's progress comes on the channel.
func (s *subject) lockSteps() (news <-chan provider.Progress, unlock func()) {
	ctx, cancel := context.WithCancel(s.ctx)
	progress := make(chan provider.Progress, 2)
	var holder sync.WaitGroup
	holder.Go(func() {
		defer close(progress)
		_ = s.p.LockSteps(ctx, "", provider.Operator{Progress: func(p provider.Progress) { progress <- p }})
	})
	unlock = func() {
		cancel()
		holder.Wait()
	}
	s.Cleanup(unlock)
	return progress, unlock
}

func (s *subject) keyFrom(news <-chan provider.Progress) string {
	s.Helper()
	for p := range news {
		if p.State == provider.Ready {
			return p.ID
		}
	}
	s.Fatal("the lock was never given")
	return ""
}

func (s *subject) stepOf(unit int, operation string, status provider.StepStatus) provider.Step {
	u := s.status().Units[unit]
	return provider.Step{Operation: operation, Of: provider.NodeInstance{Node: "web", Unit: u.Name, Host: u.Host, Machine: u.Machine}, Status: status}
}

func (s *subject) record(key string, steps ...provider.Step) error {
	return s.p.RecordSteps(s.ctx, provider.StepUpdate{Key: key, Put: steps})
}

func (s *subject) unitStates() []string {
	return collect(s.status().Units, func(u provider.Unit) string { return string(u.State) })
}

var operationChecks = []check{
	{"a runbook is stored with its plan, and only when it is new", func(s *subject) {
		s.stock(cloud(1))
		s.same("before", s.runbook(), provider.StoredRunbook{})
		first := withOperations(1, "one")
		plan := s.plan(first)
		s.same("planned", s.runbook(), provider.StoredRunbook{})
		s.valid(s.p.Commit(s.ctx, plan))
		s.same("stored", s.runbook().Runbook, first.Runbook)
		s.same("a repeat", s.reserve(first).Changes, []provider.Change{})
		s.same("a request without one", s.reserve(request(app("web", 1))).Changes, []provider.Change{})

		second := withOperations(1, "two")
		s.same("another script", s.changes(s.reserve(second).Changes, nil), []string{"change-operations default"})
		s.same("only its files stay", s.runbook().Runbook, second.Runbook)

		second.Runbook.Nodes[0].Operations["create"].Files["../outside"] = runbook.FileDigest([]byte("two"))
		s.mistakes(errorOf(s.p.Reserve(s.ctx, second)), "../outside")
		plan.Runbook = second.Runbook
		s.mistakes(errorOf(s.p.Commit(s.ctx, plan)), "../outside")
	}},
	{"a unit is ready only when its steps are done, and a moved one starts again", func(s *subject) {
		s.stock(cloud(1))
		s.valid(s.p.Apply(s.ctx, provider.ApplyRequest{Request: withOperations(2, "")}, provider.Operator{}))
		s.same("applied", s.unitStates(), []string{"reserved", "reserved"})
		news, _ := s.lockSteps()
		key := s.keyFrom(news)
		before := s.status().Basis.Revision
		s.ok(s.record(key, s.stepOf(0, "create", provider.StepDone), s.stepOf(1, "create", provider.StepFailed)))
		s.same("recorded", s.unitStates(), []string{"ready", "failed"})
		s.same("verdict", s.status().Verdict.OK, false)
		s.same("saved plans stay good", s.status().Basis.Revision, before)

		gone := s.stepOf(0, "create", provider.StepRunning)
		s.valid(s.p.Replace(s.ctx, provider.ReplaceRequest{Host: gone.Of.Host}))
		s.same("moved", s.unitStates(), []string{"reserved", "failed"})
		s.same("records", len(s.runbook().Steps), 1)
		s.fails(s.record(key, gone), provider.ErrStale, "web/0 create")
	}},
	{"a release is refused while teardown is pending", func(s *subject) {
		s.stock(cloud(1))
		s.valid(s.p.Apply(s.ctx, provider.ApplyRequest{Request: withOperations(3, "")}, provider.Operator{}))
		news, _ := s.lockSteps()
		key := s.keyFrom(news)
		s.ok(s.record(key, s.stepOf(0, "create", provider.StepDone), s.stepOf(1, "create", provider.StepRunning)))
		s.valid(s.p.Release(s.ctx, provider.ReleaseRequest{Units: []string{"web/2"}}))

		release := provider.ReleaseRequest{Units: []string{"web/1"}, DryRun: true}
		s.fails(errorOf(s.p.Commit(s.ctx, s.valid(s.p.Release(s.ctx, release)))), provider.ErrTeardownPending, "web/1 delete")
		smaller := withOperations(1, "")
		smaller.Prune = true
		s.fails(errorOf(s.p.Reserve(s.ctx, smaller)), provider.ErrTeardownPending)
		s.ok(s.record(key, s.stepOf(1, "delete", provider.StepDone)))
		release.DryRun = false
		s.valid(s.p.Release(s.ctx, release))

		s.fails(errorOf(s.p.Release(s.ctx, provider.ReleaseRequest{All: true})), provider.ErrTeardownPending, "web/0 delete")
		s.valid(s.p.Release(s.ctx, provider.ReleaseRequest{All: true, SkipTeardown: true}))
		s.same("what is left", s.runbook(), provider.StoredRunbook{})
	}},
	{"clients take turns at a model's steps", func(s *subject) {
		s.stock(cloud(1))
		s.fails(s.p.LockSteps(s.ctx, "", provider.Operator{}), provider.ErrNotFound)
		s.reserve(withOperations(1, ""))
		step := s.stepOf(0, "create", provider.StepRunning)
		s.fails(s.record("", step), provider.ErrStale)
		news, unlock := s.lockSteps()
		first := s.keyFrom(news)
		news, _ = s.another().lockSteps()
		s.mentions((<-news).Message, "waiting")
		s.ok(s.record(first, step))
		unlock()
		second := s.keyFrom(news)
		s.fails(s.record(first, step), provider.ErrStale)
		s.ok(s.record(second, step))
	}},
}
