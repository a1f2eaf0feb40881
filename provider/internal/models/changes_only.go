package models

import (
	"slices"

	"github.com/berth-project/berth/provider"
)

// ChangesOnly returns the part of a recorded plan that its changes name: those hosts, containers, units and
// applications, and the hosts and containers of those. It has no basis, so it cannot be committed over its model.
func ChangesOnly(plan *provider.Plan) *provider.Plan {
	hosts, containers, units, applications := map[string]bool{}, map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, c := range plan.Changes {
		switch c.Action {
		case provider.AddHost, provider.ChangeHost, provider.MoveHost:
			hosts[c.Name] = true
		case provider.AddContainer, provider.ChangeContainer:
			containers[c.Name] = true
		case provider.AddUnit:
			units[c.Name] = true
		case provider.AddApplication, provider.ChangeApplication:
			applications[c.Name] = true
		}
	}
	part := &provider.Plan{Name: plan.Name, Changes: plan.Changes, Arch: plan.Arch, Unmet: plan.Unmet, Notices: slices.Clip(plan.Notices)}
	part.Applications = pick(plan.Applications, applications, func(a *provider.Application) string { return a.Name })
	part.Units = pick(plan.Units, units, func(u *provider.Unit) string { return u.Name })
	for _, u := range part.Units {
		hosts[u.Host], containers[u.Container] = true, true
	}
	part.Containers = pick(plan.Containers, containers, func(c *provider.Container) string { return c.ID })
	for _, c := range part.Containers {
		hosts[c.Host] = true
	}
	part.Hosts = pick(plan.Hosts, hosts, func(h *provider.Host) string { return h.ID })
	return part
}

func pick[T any](entries []T, names map[string]bool, nameOf func(*T) string) (picked []T) {
	for i := 0; len(picked) < len(names) && i < len(entries); i++ {
		if names[nameOf(&entries[i])] {
			picked = append(picked, entries[i])
		}
	}
	return picked
}
