package cli

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

// statusFilter is the part of a model that the arguments of status choose.
// Those that name units add up, as do those that name places, and a unit must meet both.
type statusFilter struct {
	// what and where are the arguments of each sort.
	what, where []string

	applications, units map[string]bool
	// places holds the ids of hosts and containers.
	places map[string]bool
}

func (f *statusFilter) String() string {
	what, where := spelling.And(f.what), spelling.And(f.where)
	if what == "" || where == "" {
		return what + where
	}
	return what + " on " + where
}

// readStatusFilter takes each argument as the first of these that it matches: applications, units, an id, machines.
func readStatusFilter(ctx context.Context, p provider.Provider, plan *provider.Plan, args []string) (*statusFilter, error) {
	f := &statusFilter{applications: map[string]bool{}, units: map[string]bool{}, places: map[string]bool{}}
	var selectors []string
	for _, arg := range args {
		arg = strings.TrimSpace(arg)
		switch {
		case f.addUnits(plan, arg):
			f.what = append(f.what, arg)
		case slices.ContainsFunc(plan.Hosts, func(h provider.Host) bool { return h.ID == arg }):
			f.places[arg], f.where = true, append(f.where, "host "+arg)
		case slices.ContainsFunc(plan.Containers, func(c provider.Container) bool { return c.ID == arg }):
			f.places[arg], f.where = true, append(f.where, "container "+arg)
		default:
			selectors, f.where = append(selectors, arg), append(f.where, arg)
		}
	}
	if len(selectors) == 0 {
		return f, nil
	}
	machines, err := selectableMachines(ctx, p, plan)
	if err != nil {
		return nil, err
	}
	chosen := map[string]bool{}
	for _, selector := range selectors {
		selection, err := inventory.Select(pointersTo(machines), []string{selector})
		if err != nil {
			return nil, explainNoPart(plan, selector, err)
		}
		for _, name := range selection.Names {
			chosen[inventory.NameKey(name)] = true
		}
	}
	for _, h := range plan.Holding() {
		f.places[h.ID] = f.places[h.ID] || chosen[inventory.NameKey(h.Machine)]
	}
	return f, nil
}

// addUnits reports whether a name or a pattern matches any application or unit. Only a pattern with a slash can match a unit.
func (f *statusFilter) addUnits(plan *provider.Plan, pattern string) (found bool) {
	add := func(name string, to map[string]bool) {
		if matched, _ := path.Match(strings.ToLower(pattern), strings.ToLower(name)); matched {
			to[name], found = true, true
		}
	}
	for i := range plan.Applications {
		add(plan.Applications[i].Name, f.applications)
	}
	for i := range plan.Units {
		add(plan.Units[i].Name, f.units)
	}
	return found
}

// selectableMachines returns a model's machines, each in the domains where the model counts it.
func selectableMachines(ctx context.Context, p provider.Provider, plan *provider.Plan) ([]inventory.Machine, error) {
	var names []string
	for _, h := range plan.Holding() {
		names = append(names, h.Machine)
	}
	if len(names) == 0 {
		return nil, nil
	}
	list, err := p.Machines(ctx, provider.MachineQuery{Names: names})
	if errors.Is(err, provider.ErrNotFound) {
		// An instance that is yet to be made may have no record.
		list, err = p.Machines(ctx, provider.MachineQuery{})
	}
	if err != nil {
		return nil, err
	}
	known := map[string]inventory.Machine{}
	for _, m := range list.Machines {
		known[inventory.NameKey(m.Name)] = m
	}
	var machines []inventory.Machine
	for _, h := range plan.Holding() {
		m := known[inventory.NameKey(h.Machine)]
		m.Name, m.Zone, m.Domains = h.Machine, h.Zone, h.Domains
		if h.Guest != nil {
			m.Member = h.Guest.Member
		}
		machines = append(machines, m)
	}
	return machines, nil
}

func explainNoPart(plan *provider.Plan, arg string, err error) error {
	if !errors.Is(err, inventory.ErrNoMatch) {
		return err
	}
	switch hint := spelling.Hint(arg, applicationNames(&plan.Model)); {
	case hint != "":
		err = fmt.Errorf("model %s has no application %.80q%s", plan.Name, arg, hint)
	case strings.Contains(arg, "="):
		err = fmt.Errorf("in model %s, %w", plan.Name, err)
	default:
		err = fmt.Errorf("model %s has no such application, unit or host, and in it %w", plan.Name, err)
	}
	return adviseStatus(err, plan.Name)
}

// apply returns the chosen part of a status. The verdict stays that of the whole model,
// and the counts and risks of each application that is shown cover all of its units.
func (f *statusFilter) apply(whole *provider.Plan) *provider.Plan {
	part := *whole
	applications, places := map[string]bool{}, map[string]bool{}
	part.Units = keep(part.Units, func(u *provider.Unit) bool {
		named := len(f.what) == 0 || f.applications[u.Application()] || f.units[u.Name]
		return named && (len(f.where) == 0 || f.places[u.Host] || f.places[u.Container])
	})
	for _, u := range part.Units {
		applications[u.Application()], places[u.Host], places[u.Container] = true, true, true
	}
	// A place that is asked for by itself is shown even if it is empty.
	asked := func(id string) bool { return len(f.what) == 0 && f.places[id] }
	part.Containers = keep(part.Containers, func(c *provider.Container) bool { return places[c.ID] || asked(c.ID) || asked(c.Host) })
	for _, c := range part.Containers {
		places[c.Host] = true
	}
	part.Hosts = keep(part.Hosts, func(h *provider.Host) bool { return places[h.ID] || asked(h.ID) })
	part.Former = keep(part.Former, func(h *provider.Host) bool { return asked(h.ID) })
	part.Problems = keep(whole.Problems, func(p *provider.Problem) bool { return places[p.Host] || asked(p.Host) })

	shown := func(name string) bool { return applications[name] || f.applications[name] }
	part.Applications = keep(part.Applications, func(a *provider.Application) bool { return shown(a.Name) })
	part.Relations = keep(part.Relations, func(r *provider.Relation) bool {
		return slices.ContainsFunc(r[:], func(endpoint string) bool {
			name, _, _ := strings.Cut(endpoint, ":")
			return shown(name)
		})
	})
	part.Spreads = keep(whole.Spreads, func(s *provider.ZoneSpread) bool { return shown(s.Application) })
	part.DomainSpreads = keep(whole.DomainSpreads, func(s *provider.DomainSpread) bool { return shown(s.Application) })
	part.Unmet = keep(whole.Unmet, func(p *provider.Policy) bool { return shown(p.Application) })
	part.Risks = keep(whole.Risks, func(r *provider.Risk) bool { return shown(r.Application) })
	part.DomainRisks = keep(whole.DomainRisks, func(r *provider.Risk) bool { return shown(r.Application) })
	return &part
}

// keep returns a new list of the items that pass a test.
func keep[T any](items []T, wanted func(*T) bool) (kept []T) {
	for i := range items {
		if wanted(&items[i]) {
			kept = append(kept, items[i])
		}
	}
	return kept
}
