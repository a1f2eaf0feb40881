package page

import (
	"cmp"
	"slices"

	"github.com/berth-project/berth/internal/cli/view"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/health"
	"github.com/berth-project/berth/provider/layout"
)

// addModel adds a model's containers and units to the cards, which are keyed by machine,
// and lists its applications with prefix before their names.
func (b *board) addModel(plan *provider.Plan, prefix string, cards map[string]*card) {
	isNew := additions(plan)
	hosts := make(map[string]*card, len(plan.Hosts))
	for i := range plan.Hosts {
		h := &plan.Hosts[i]
		c := cards[h.Machine]
		if c == nil {
			continue
		}
		hosts[h.ID] = c
		c.Host = h.ID
		c.Address = cmp.Or(h.Address, c.Address)
		c.Details = nonEmpty(labelled("profiles", h.Profiles...))
		if isNew[h.ID] {
			c.annotate(markNew)
		}
		if h.State != provider.Planned && h.State != provider.Reserved {
			c.State = string(h.State)
		}
		c.annotateInstance("", &h.Instance)
		if h.Taken != "" {
			c.annotate(markTaken, h.Taken)
		} else if h.Down != "" && h.State != provider.Failed {
			c.annotate(markDown, h.Down)
		}
	}
	for _, problem := range plan.Problems {
		if c := hosts[problem.Host]; c != nil && health.MakesUnfit(problem) {
			c.annotate(markUnfit, problem.String())
		}
	}
	down := map[string]bool{}
	if plan.Verdict != nil {
		down = layout.SetOf(plan.Verdict.Down)
	}
	containers := make(map[string]*container, len(plan.Containers))
	for i := range plan.Containers {
		c := &plan.Containers[i]
		host := hosts[c.Host]
		if host == nil {
			continue
		}
		entry := &container{ID: c.ID, New: isNew[c.ID], Details: nonEmpty(c.Address, string(c.State), labelled("profiles", c.Profiles...))}
		containers[c.ID] = entry
		host.Containers = append(host.Containers, entry)
		host.annotateInstance(c.ID+": ", &c.Instance)
		if down[c.ID] && c.Cause == "" {
			host.annotate(markUnitLost, c.ID+": "+c.Down)
		}
		if entry.New {
			host.Additions++
		}
	}
	listed := b.addApplications(plan, prefix)
	for i := range plan.Units {
		u := &plan.Units[i]
		c := hosts[u.Host]
		index, known := listed[u.Application()]
		if c == nil || !known {
			continue
		}
		b.Applications[index].Drawn = true
		if u.Down != "" {
			c.annotate(markUnitLost)
		}
		list := &c.Units
		if entry := containers[u.Container]; entry != nil {
			list = &entry.Units
		}
		*list = append(*list, unit{Name: u.Name, Application: index, New: isNew[u.Name], Lost: u.Down != ""})
		if isNew[u.Name] {
			c.Additions++
		}
	}
}

// annotateInstance notes, after prefix, why a host or a container has failed or what it waits for.
func (c *card) annotateInstance(prefix string, instance *provider.Instance) {
	if instance.State == provider.Failed {
		c.annotate(markFailed, prefix+cmp.Or(instance.Cause, string(instance.State)))
	} else if instance.Cause != "" {
		c.annotate("", prefix+instance.Cause)
	}
}

// additions returns the ids of new hosts, containers and units. It returns nil if all are new, since marks would then add nothing.
func additions(plan *provider.Plan) map[string]bool {
	isNew := map[string]bool{}
	for _, c := range plan.Changes {
		if slices.Contains([]provider.Action{provider.AddHost, provider.AddContainer, provider.AddUnit}, c.Action) {
			isNew[c.Name] = true
		}
	}
	if len(isNew) == len(plan.Hosts)+len(plan.Containers)+len(plan.Units) {
		return nil
	}
	return isNew
}

// addApplications lists each application that has a unit on a host, with its spread and losses. It returns their indexes by name.
func (b *board) addApplications(plan *provider.Plan, prefix string) map[string]int {
	indexes := map[string]int{}
	for i := range plan.Units {
		name := plan.Units[i].Application()
		if _, listed := indexes[name]; !listed && plan.Units[i].Host != "" {
			indexes[name] = len(b.Applications)
			b.Applications = append(b.Applications, &application{Name: prefix + name})
		}
	}
	describe := func(name string, with func(*application)) {
		if index, listed := indexes[name]; listed {
			with(b.Applications[index])
		}
	}
	for _, s := range plan.Spreads {
		describe(s.Application, func(a *application) { b.setSpread(a, s) })
	}
	for _, row := range view.PolicyRows(plan) {
		describe(row.Application, func(a *application) { a.Policies = append(a.Policies, policy{row.Policy, row.Counts, row.Unmet}) })
	}
	if plan.Verdict != nil {
		for _, d := range plan.Verdict.Degraded {
			describe(d.Application, func(a *application) { a.Lost = view.Lost(d) })
		}
	}
	return indexes
}

// setSpread gives an application its counts by zone, and marks the columns that are short.
func (b *board) setSpread(a *application, s provider.ZoneSpread) {
	a.Uneven = view.Uneven(s)
	if policy := view.Policy(s); policy != string(provider.SpreadBest) {
		a.Policy = "zone-spread: " + policy
	}
	for _, count := range slices.Concat(s.Zones, s.Outside) {
		share := &zoneShare{Zone: count.Zone, Key: inventory.ZoneKey(count.Zone), Units: count.Units, Lost: count.Down, Short: slices.Contains(s.Short, count.Zone)}
		if z := b.zoneByKey[share.Key]; z != nil {
			share.Zone = z.Name
			z.Short = z.Short || share.Short
		}
		a.Units += count.Units + count.Down
		a.Zones = append(a.Zones, share)
	}
}
