package page

import (
	"cmp"
	"slices"
	"strings"

	"github.com/berth-project/berth/internal/cli/view"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

// addModel fills cards, given by machine, with a model's containers and units,
// and lists the applications that these belong to, each after prefix.
func (b *board) addModel(plan *provider.Plan, prefix string, cards map[string]*card) {
	isNew := additions(plan)
	hosts := make(map[string]*card, len(plan.Hosts))
	for i := range plan.Hosts {
		h := &plan.Hosts[i]
		c := cards[h.Machine]
		if c == nil {
			continue
		}
		hosts[h.ID], c.Role = c, join(c.Role, "host "+h.ID)
		c.Details = join(c.Details, strings.Join(h.Profiles, " "))
		if isNew[h.ID] {
			c.flag(markNew)
		}
		if h.State != provider.Planned && h.State != provider.Reserved {
			c.Role = join(c.Role, string(h.State))
		}
		c.flagInstance("", &h.Instance)
	}
	for _, problem := range plan.Problems {
		if c := hosts[problem.Host]; c != nil {
			c.flag(markStale, problem.String())
		}
	}
	guests := make(map[string]*guest, len(plan.Containers))
	for i := range plan.Containers {
		container := &plan.Containers[i]
		if c := hosts[container.Host]; c != nil {
			g := &guest{ID: container.ID, New: isNew[container.ID], Details: join(string(container.State), container.Address, strings.Join(container.Profiles, " "))}
			guests[g.ID], c.Guests = g, append(c.Guests, g)
			c.flagInstance(g.ID+": ", &container.Instance)
			if g.New {
				c.Gains++
			}
		}
	}
	applications, listed := b.describeApplications(plan), map[string]int{}
	for i := range plan.Units {
		u := &plan.Units[i]
		c, name := hosts[u.Host], u.Application()
		if c == nil {
			continue
		}
		if _, known := listed[name]; !known {
			a := cmp.Or(applications[name], &application{})
			a.Name, listed[name], b.Applications = prefix+name, len(b.Applications), append(b.Applications, a)
		}
		list := &c.Units
		if g := guests[u.Container]; g != nil {
			list = &g.Units
		}
		*list = append(*list, unit{Name: u.Name, Application: listed[name], New: isNew[u.Name]})
		if isNew[u.Name] {
			c.Gains++
		}
	}
}

// flagInstance notes, after prefix, why a host or a container has failed or what it waits for.
func (c *card) flagInstance(prefix string, instance *provider.Instance) {
	if instance.State == provider.Failed {
		c.flag(markFailed, prefix+cmp.Or(instance.Cause, string(instance.State)))
	} else if instance.Cause != "" {
		c.flag("", prefix+instance.Cause)
	}
}

// additions are the new hosts, containers and units. Where nothing is old, nothing need stand out.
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

// describeApplications gives each application's spread and risks, and marks the columns that are short.
func (b *board) describeApplications(plan *provider.Plan) map[string]*application {
	losses := map[[2]string]string{}
	for _, r := range plan.Risks {
		if r.Zone != "" {
			losses[[2]string{r.Application, inventory.ZoneKey(r.Zone)}] = view.Loss(r)
		}
	}
	applications := make(map[string]*application, len(plan.Spreads))
	for _, s := range plan.Spreads {
		a := &application{Uneven: view.Uneven(s)}
		if policy := view.Policy(s); policy != string(provider.SpreadBest) {
			a.Policy = policy
		}
		for _, count := range slices.Concat(s.Zones, s.Outside) {
			key := inventory.ZoneKey(count.Zone)
			part := &share{Zone: count.Zone, Units: count.Units, Short: slices.Contains(s.Short, count.Zone), Loses: losses[[2]string{s.Application, key}]}
			if z := b.zoneByKey[key]; z != nil {
				part.Zone, z.Short = z.Name, z.Short || part.Short
			}
			a.Units, a.Zones = a.Units+count.Units, append(a.Zones, part)
		}
		applications[s.Application] = a
	}
	return applications
}
