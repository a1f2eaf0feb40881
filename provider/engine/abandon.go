package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/store"
)

// inSources lists the machines of those hosts that are in some sources, each of which must have one.
func inSources(hosts []provider.Host, sources []string) (machines []string, _ error) {
	for _, source := range sources {
		found := len(machines)
		for _, h := range hosts {
			if strings.EqualFold(h.Source, source) {
				machines = append(machines, h.Machine)
			}
		}
		if len(machines) == found {
			return nil, fmt.Errorf("a machine of this release that berth took in source %q: %w", source, provider.ErrNotFound)
		}
	}
	return machines, nil
}

// abandon has a plan leave some machines in their sources, rather than give them back.
func abandon(before *provider.Model, plan *provider.Plan, machines []string) {
	if len(machines) == 0 {
		return
	}
	left := setOf(machines)
	plan.Changes = slices.DeleteFunc(plan.Changes, func(c provider.Change) bool { return c.Action == provider.ReleaseMachine && left[c.Machine] })
	for _, h := range leavers(before, &plan.Model) {
		if left[h.Machine] {
			detail := fmt.Sprintf("left in source %s as %s, marked %s", h.Source, h.InstanceID, before.Owner)
			plan.Changes = append(plan.Changes, provider.Change{Action: provider.AbandonMachine, Name: h.ID, Machine: h.Machine, Detail: detail})
		}
	}
}

// forgetAbandoned takes machines out of a model that is about to be stored. Their sources may hold them yet, so they are not free.
func (s *session) forgetAbandoned(model *provider.Model, machines []string) error {
	if len(machines) == 0 {
		return nil
	}
	left := setOf(machines)
	model.Former = slices.DeleteFunc(model.Former, func(h provider.Host) bool { return left[h.Machine] })
	return s.editRecords(machines, func(_ string, r store.Record) store.Record { return markInUse(r, "abandoned by model "+model.Name) })
}
