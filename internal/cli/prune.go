package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-project/berth/provider"
)

// maxPruneAttempts bounds how often a prune that asks nobody is planned again because others have overtaken it.
const maxPruneAttempts = 20

// commitCall carries out exactly one plan.
type commitCall func(*provider.Plan) (*provider.Plan, error)

// prune plans a request that has Prune, and commits that very plan: one made afresh might release other units than were shown.
func (a *app) prune(ctx context.Context, p provider.Provider, request provider.Request, commit commitCall) (*provider.Plan, error) {
	for attempt := 1; ; attempt++ {
		plan, err := p.Plan(ctx, request)
		if err != nil {
			return nil, err
		}
		asks := !a.yes && len(plan.Removals()) > 0
		done, err := a.commitConfirmed(ctx, plan, commit)
		if !errors.Is(err, provider.ErrStale) || asks || attempt == maxPruneAttempts {
			return done, err
		}
	}
}

// commitConfirmed commits a plan, after asking as a release does if it removes anything.
func (a *app) commitConfirmed(ctx context.Context, plan *provider.Plan, commit commitCall) (*provider.Plan, error) {
	var err error
	switch {
	case len(plan.Removals()) == 0:
	case a.yes:
		err = checkUnattended(plan)
	default:
		err = a.confirmChanges(ctx, plan, "Make these changes?")
	}
	if err != nil {
		return nil, err
	}
	return commit(plan)
}

// checkUnattended refuses the prunes that --yes does not accept, since they most likely come of the wrong file.
func checkUnattended(plan *provider.Plan) error {
	const wayOut = "nothing was changed; if that is meant, run it without --yes and answer the question"
	counts := map[provider.Action]int{}
	for _, c := range plan.Changes {
		counts[c.Action]++
		if c.Action != provider.ChangeApplication || !slices.Contains(strings.Split(c.Detail, ", "), "charm") {
			continue
		}
		if slices.ContainsFunc(plan.Applications, func(app provider.Application) bool { return app.Name == c.Name && app.Kept["charm"] == nil }) {
			return fmt.Errorf("the file gives application %s no charm, so it looks like an overlay without its bundle, and pruning would release all that it leaves out; %s", c.Name, wayOut)
		}
	}
	if counts[provider.RemoveUnit] > 0 && counts[provider.AddUnit] == len(plan.Units) {
		return fmt.Errorf("pruning would release every unit that model %s has; %s", plan.Name, wayOut)
	}
	return nil
}
