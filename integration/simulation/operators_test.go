//go:build integration && unix

package simulation

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

// The models: MAAS deployed by berth, LXD, MAAS left to Juju, manual machines, and whatever there is.
var (
	models   = []string{"ceph", "ceph", "edge", "edge", "stack", "lpars", "mixed"}
	settings = map[string]provider.SettingsChange{
		"ceph":  {Source: new(maasSource), Deployer: new(provider.DeployerBerth)},
		"edge":  {Source: new(lxdSource)},
		"stack": {Source: new(maasSource)},
		"lpars": {Source: new(inventory.ManualSource), Deployer: new(provider.DeployerBerth)},
		"mixed": {Deployer: new(provider.DeployerBerth)},
	}
)

// call is one thing that an operator asks, with what it may do and what it was told.
type call struct {
	kind, detail, model string
	route               int // a server, or inProcess
	do                  func(context.Context, provider.Provider) error

	adds     bool     // it may add hosts
	drops    []string // the machines that it may take hosts off
	dropsAny bool
	cordon   *bool // what it sets on the machine in detail

	cancel func()
	ended  chan struct{}
	plan   *provider.Plan
	err    error
}

func (c *call) String() string {
	return fmt.Sprintf("%s %s %s by route %d", c.kind, c.model, c.detail, c.route)
}

func (w *world) newCall(kind, model string) *call {
	return &call{kind: kind, model: model, route: w.rand.IntN(inProcess + 1), ended: make(chan struct{})}
}

// withPlan makes the call one that answers with a plan.
func (c *call) withPlan(do func(context.Context, provider.Provider) (*provider.Plan, error)) *call {
	c.do = func(ctx context.Context, p provider.Provider) (err error) {
		c.plan, err = do(ctx, p)
		return err
	}
	return c
}

func (w *world) drawCall(model string) *call {
	hosts, former := w.nameable(model)
	switch n := w.rand.IntN(100); {
	case n < 30:
		return w.apply(model, w.grow(model), w.chance(85))
	case n < 36:
		return w.apply(model, provider.Request{Model: model}, true)
	case n < 44 || len(hosts)+len(former) == 0 && n < 80:
		return w.reserve(w.grow(model))
	case n < 52 && len(hosts) > 0:
		return w.replace(model, pick(w, hosts))
	case n < 62:
		return w.release(model, pick(w, slices.Concat(hosts, former)))
	case n < 69:
		return w.release(model)
	case n < 76:
		return w.handOver(model, w.chance(30))
	case n < 85:
		return w.importModel(model)
	case n < 91:
		return w.cordon()
	default:
		return w.refresh()
	}
}

// nameable lists the machines that an operator may name, each once in a step.
func (w *world) nameable(model string) (hosts, former []string) {
	m := w.last.model(model)
	for _, h := range m.Hosts {
		if !w.named[h.Machine] {
			hosts = append(hosts, h.Machine)
		}
	}
	for _, h := range m.Former {
		if !w.named[h.Machine] {
			former = append(former, h.Machine)
		}
	}
	return hosts, former
}

// grow asks for up to three more units of one of two applications. Where every machine has a zone, one of them has a hard policy.
func (w *world) grow(model string) provider.Request {
	app := provider.ApplicationRequest{Name: pick(w, []string{"mon", "osd"})}
	app.Units = min(w.unitsOf(model, app.Name)+1+w.rand.IntN(3), 4)
	if app.Name == "mon" && model != "lpars" && model != "mixed" {
		app.Spread, app.Units = provider.SpreadDistinct, min(app.Units, 3)
	}
	return requestFor(model, app)
}

// oneMoreUnit asks for just one more host.
func (w *world) oneMoreUnit(model string) provider.Request {
	return requestFor(model, provider.ApplicationRequest{Name: "osd", Units: w.unitsOf(model, "osd") + 1})
}

func (w *world) unitsOf(model, application string) (count int) {
	for _, u := range w.last.model(model).Units {
		if u.Application() == application {
			count++
		}
	}
	return count
}

func requestFor(model string, app provider.ApplicationRequest) provider.Request {
	return provider.Request{Model: model, Settings: settings[model], Applications: []provider.ApplicationRequest{app}}
}

func (w *world) reserve(request provider.Request) *call {
	c := w.newCall("reserve", request.Model)
	saved := w.chance(30)
	c.adds = true
	return c.withPlan(func(ctx context.Context, p provider.Provider) (*provider.Plan, error) {
		if !saved {
			return p.Reserve(ctx, request)
		}
		plan, err := p.Plan(ctx, request)
		if err != nil {
			return nil, err
		}
		return p.Commit(ctx, plan)
	})
}

func (w *world) apply(model string, asked provider.Request, agrees bool) *call {
	c := w.newCall("apply", model)
	c.adds = true
	operator := provider.Operator{Confirm: func(_ context.Context, q provider.Question) bool {
		w.record("changes of plan", q.Reasons)
		w.injectFault(&request{writes: true})
		for _, reason := range q.Reasons {
			if _, rest, _ := strings.Cut(reason, " cannot have "); agrees {
				machine, _, _ := strings.Cut(rest, ":")
				c.drops = append(c.drops, machine)
			}
		}
		return agrees
	}}
	return c.withPlan(func(ctx context.Context, p provider.Provider) (*provider.Plan, error) {
		return p.Apply(ctx, provider.ApplyRequest{Request: asked}, operator)
	})
}

func (w *world) replace(model, machine string) *call {
	c := w.newCall("replace", model)
	c.detail, c.adds, c.drops = machine, true, []string{machine}
	c.cordon = new(true)
	w.named[machine] = true
	return c.withPlan(func(ctx context.Context, p provider.Provider) (*provider.Plan, error) {
		return p.Replace(ctx, provider.ReplaceRequest{Model: model, Host: machine})
	})
}

// release gives up some machines or, with none, the model. Half the time it looks first, as the command does.
func (w *world) release(model string, machines ...string) *call {
	c := w.newCall("release", model)
	c.detail, c.drops, c.dropsAny = strings.Join(machines, ","), machines, len(machines) == 0
	for _, machine := range machines {
		w.named[machine] = true
	}
	request := provider.ReleaseRequest{Model: model, Hosts: machines, All: c.dropsAny, DryRun: w.chance(50), HandedOver: w.ending}
	return c.withPlan(func(ctx context.Context, p provider.Provider) (*provider.Plan, error) {
		plan, err := p.Release(ctx, request)
		if err != nil || !request.DryRun {
			return plan, err
		}
		return p.Apply(ctx, provider.ApplyRequest{Plan: plan, ReleaseOnly: true}, provider.Operator{})
	})
}

func (w *world) cordon() *call {
	names := slices.DeleteFunc(keys(w.last.machines), func(name string) bool {
		return w.named[name] || w.last.machines[name].Source == lxdSource || !w.last.machines[name].Cordoned && w.chance(80)
	})
	if len(names) == 0 {
		return w.refresh()
	}
	c := w.newCall("cordon", "")
	c.detail = pick(w, names)
	c.cordon = new(!w.last.machines[c.detail].Cordoned)
	w.named[c.detail] = true
	c.do = func(ctx context.Context, p provider.Provider) error {
		_, err := p.EditMachines(ctx, provider.MachineEdit{Names: []string{c.detail}, Set: inventory.Overrides{Cordoned: c.cordon}})
		return err
	}
	return c
}

func (w *world) refresh() *call {
	c := w.newCall("refresh", "")
	c.do = func(ctx context.Context, p provider.Provider) error {
		_, err := p.RefreshSources(ctx, nil, provider.Operator{})
		return err
	}
	return c
}
