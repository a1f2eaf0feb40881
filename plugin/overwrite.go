package plugin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/plugin/internal/rpc"
	pb "github.com/berth-project/berth/plugin/proto/berth/provider/v1"
	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/provider"
)

// overwriteGuard wraps the calls that replace a stored thing with the client's copy of it.
// It refuses a client that is too old to have kept all of that thing's fields.
type overwriteGuard struct{ provider.Provider }

func (g overwriteGuard) Commit(ctx context.Context, plan *provider.Plan) (*provider.Plan, error) {
	if err := g.checkModel(ctx, plan); err != nil {
		return nil, err
	}
	return g.Provider.Commit(ctx, plan)
}

func (g overwriteGuard) Apply(ctx context.Context, request provider.ApplyRequest, operator provider.Operator) (*provider.Plan, error) {
	if err := g.checkModel(ctx, request.Plan); err != nil {
		return nil, err
	}
	return g.Provider.Apply(ctx, request, operator)
}

// checkModel needs no transaction: if the model changes after the check, the plan is stale.
func (g overwriteGuard) checkModel(ctx context.Context, plan *provider.Plan) error {
	if plan == nil {
		return nil
	}
	return rpc.CheckOverwrite[pb.Model](ctx, fmt.Sprintf("model %q", plan.Name), func() (provider.Model, error) {
		stored, err := g.Status(ctx, plan.Name)
		if errors.Is(err, provider.ErrNotFound) {
			return provider.Model{}, nil
		}
		if err != nil {
			return provider.Model{}, err
		}
		return stored.Model, nil
	})
}

func (g overwriteGuard) AddMachines(ctx context.Context, machines []inventory.Machine) ([]provider.Change, error) {
	err := rpc.CheckOverwrite[pb.Fleet](ctx, "the machines", func() ([]inventory.Machine, error) {
		stored, err := g.Machines(ctx, provider.MachineQuery{})
		if err != nil {
			return nil, err
		}
		added := make(map[string]bool, len(machines))
		for i := range machines {
			added[strings.ToLower(machines[i].Name)] = true
		}
		return slices.DeleteFunc(slices.Clone(stored.Machines), func(m inventory.Machine) bool { return !added[strings.ToLower(m.Name)] }), nil
	})
	if err != nil {
		return nil, err
	}
	return g.Provider.AddMachines(ctx, machines)
}

func (g overwriteGuard) AddSource(ctx context.Context, source provider.Source, operator provider.Operator) (*provider.Refresh, error) {
	err := rpc.CheckOverwrite[pb.Source](ctx, fmt.Sprintf("source %q", source.Name), func() (provider.Source, error) {
		stored, err := g.Sources(ctx)
		return find(stored, func(s provider.Source) bool { return s.Name == source.Name }), err
	})
	if err != nil {
		return nil, err
	}
	return g.Provider.AddSource(ctx, source, operator)
}

func (g overwriteGuard) AddProfile(ctx context.Context, request provider.ProfileRequest) ([]provider.Change, error) {
	err := rpc.CheckOverwrite[pb.LxdProfile](ctx, fmt.Sprintf("profile %q", request.Profile.Name), func() (profiles.Profile, error) {
		stored, err := g.Profiles(ctx)
		return find(stored, func(p profiles.Profile) bool { return p.Name == request.Profile.Name }), err
	})
	if err != nil {
		return nil, err
	}
	return g.Provider.AddProfile(ctx, request)
}

// find returns the first match, or zero.
func find[T any](list []T, matches func(T) bool) T {
	if at := slices.IndexFunc(list, matches); at >= 0 {
		return list[at]
	}
	var zero T
	return zero
}
