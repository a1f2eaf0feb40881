//go:build integration && linux

package speed_test

import (
	"context"
	"io"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/format/bundle"
	"github.com/berth-project/berth/provider/format/fleet"
	"github.com/berth-project/berth/provider/format/juju"
)

// job is one thing that users do, as a command and as the calls that do the same.
type job struct {
	name    string
	args    []string
	call    call
	refused bool // no placement exists
	fresh   bool // each run starts from an empty state
	undo    *job // follows each run, untimed
}

type call func(context.Context, provider.Provider) error

// The model that a scene's bundle is reserved in already, and one that does not exist.
const oldModel, newModel = "old", "new"

func (s *scene) jobs() []job {
	const wanted = "cores=64 mem=1T zones=z1"
	release := &job{args: []string{"release", "--all", "-y", "-m", newModel}, call: releasing}
	return []job{
		{name: "load", args: []string{"machines", "add", s.fleet}, call: loading(s.fleet), fresh: true},
		{name: "load-again", args: []string{"machines", "add", s.fleet}, call: loading(s.fleet)},
		{name: "list", args: []string{"machines"}, call: matching("")},
		{name: "match", args: []string{"machines", "--constraints", wanted}, call: matching(wanted)},
		{name: "plan", args: []string{"plan", s.bundle, "-m", newModel}, call: asking(provider.Provider.Plan, s.bundle, newModel)},
		{name: "refuse", args: []string{"plan", s.tooMuch, "-m", newModel}, call: asking(provider.Provider.Plan, s.tooMuch, newModel), refused: true},
		{name: "reserve", args: []string{"reserve", s.bundle, "-m", newModel}, call: asking(provider.Provider.Reserve, s.bundle, newModel), undo: release},
		{name: "reserve-again", args: []string{"reserve", s.bundle, "-m", oldModel}, call: asking(provider.Provider.Reserve, s.bundle, oldModel)},
		{name: "status", args: []string{"status", "-m", oldModel}, call: reading(func(io.Writer, *provider.Model) error { return nil })},
		{name: "diff", args: []string{"diff", s.bundle, "-m", oldModel}, call: asking(provider.Provider.Diff, s.bundle, oldModel)},
		{name: "export", args: []string{"export", "-m", oldModel}, call: reading(bundle.Write)},
		{name: "import", args: []string{"import", s.status}, call: importing(s.status), fresh: true},
	}
}

func loading(path string) call {
	return func(ctx context.Context, p provider.Provider) error {
		machines, _, err := fleet.Read(path)
		if err == nil {
			_, err = p.AddMachines(ctx, machines)
		}
		return err
	}
}

func importing(path string) call {
	return func(ctx context.Context, p provider.Provider) error {
		request, _, err := juju.ReadRunning(path)
		if err == nil {
			_, err = p.Import(ctx, request)
		}
		return err
	}
}

func matching(text string) call {
	return func(ctx context.Context, p provider.Provider) error {
		wanted, err := constraints.Parse(text)
		if err == nil {
			_, err = p.Machines(ctx, provider.MachineQuery{Constraints: wanted})
		}
		return err
	}
}

func asking(ask func(provider.Provider, context.Context, provider.Request) (*provider.Plan, error), path, model string) call {
	return func(ctx context.Context, p provider.Provider) error {
		request, err := readRequest(path, model)
		if err == nil {
			_, err = ask(p, ctx, request)
		}
		return err
	}
}

func reading(write func(io.Writer, *provider.Model) error) call {
	return func(ctx context.Context, p provider.Provider) error {
		status, err := p.Status(ctx, oldModel)
		if err != nil {
			return err
		}
		return write(io.Discard, &status.Model)
	}
}

func releasing(ctx context.Context, p provider.Provider) error {
	_, err := p.Release(ctx, provider.ReleaseRequest{Model: newModel, All: true})
	return err
}
