package health

import (
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/lifecycle"
)

// Reports is all that is known of a model's machines and units.
type Reports struct {
	// Machines gives the machine of each of a model's hosts, or nil where that is not known.
	Machines func(*provider.Model) []*inventory.Machine
	// DownInTool holds the containers and units that the last import found down.
	DownInTool []string
	// Runbook, unless nil, has the model's operations and the records of their steps.
	Runbook *provider.StoredRunbook
}

// Lookup finds a machine by its name.
type Lookup func(name string) (inventory.Machine, bool)

// Of judges one host. It finds nothing of one whose machine is not known, nor if it is nil.
func (lookup Lookup) Of(model *provider.Model, h *provider.Host) Finding {
	if lookup == nil {
		return Finding{}
	}
	m, known := lookup(h.Machine)
	if !known {
		return Finding{}
	}
	return OfHost(model, h, &m)
}

// Assess marks a plan's hosts, containers and units that are down or taken, and takes the lost units out of its counts by zone.
// It also counts the units by their other domains. It is for a plan that is about to be shown.
func Assess(plan *provider.Plan, reports Reports) {
	MarkLost(plan, reports)
	plan.DomainSpreads = domainSpreads(plan)
}

// MarkLost is Assess without the counts by domain.
func MarkLost(plan *provider.Plan, reports Reports) {
	lost := lostHosts(&plan.Model, reports)
	for i := range plan.Hosts {
		h := &plan.Hosts[i]
		h.Down, h.Taken = lost[h.ID].Down, lost[h.ID].Taken
	}
	markOnHosts(plan, lost, reports)
}

// WithLostUnits returns a model with its lost containers and units marked. It shares its hosts with the given one,
// which it does not change, and so does not mark those.
func WithLostUnits(model *provider.Model, reports Reports) *provider.Plan {
	plan := &provider.Plan{Model: *model}
	plan.Containers, plan.Units = slices.Clone(model.Containers), slices.Clone(model.Units)
	markOnHosts(plan, lostHosts(model, reports), reports)
	return plan
}

// lostHosts gives the findings on the hosts that are down or taken, by their IDs.
func lostHosts(model *provider.Model, reports Reports) map[string]Finding {
	lost := map[string]Finding{}
	for i, m := range reports.Machines(model) {
		h := &model.Hosts[i]
		if h.State == provider.Planned {
			continue
		}
		var finding Finding
		if m != nil {
			finding = OfHost(model, h, m)
		}
		if !finding.Lost() && h.State == provider.Failed {
			finding.Down = "failed: " + lifecycle.Cause(&h.Instance, h.Machine)
		}
		if finding.Lost() {
			lost[h.ID] = finding
		}
	}
	return lost
}

// markOnHosts marks the containers and units that are lost, with their hosts or by themselves.
func markOnHosts(plan *provider.Plan, hosts map[string]Finding, reports Reports) {
	// Why each host or container is lost, as what is on it is told.
	lost := make(map[string]string, len(hosts))
	for id, finding := range hosts {
		lost[id] = "its host is down"
		if finding.Down == "" {
			lost[id] = "its host is taken"
		}
	}
	downInTool := map[string]bool{}
	for _, name := range reports.DownInTool {
		downInTool[name] = true
	}
	for i := range plan.Containers {
		c := &plan.Containers[i]
		c.Down = lost[c.Host]
		if c.Down == "" {
			c.Down = containerDown(c, downInTool[c.ID])
		}
		if c.Down != "" {
			lost[c.ID] = "its container is down"
		}
	}
	anyStopped := showSteps(plan, reports.Runbook)
	if len(lost)+len(downInTool) == 0 && !anyStopped {
		return
	}
	for i := range plan.Units {
		switch u := &plan.Units[i]; {
		case lost[u.Host] != "":
			u.Down = lost[u.Host]
		case lost[u.Container] != "":
			u.Down = lost[u.Container]
		case u.Confirmed && downInTool[u.Name]:
			u.Down = "Juju status lost"
		}
	}
	discountLost(plan)
}

func containerDown(c *provider.Container, downInTool bool) string {
	switch {
	case c.State == provider.Confirmed && downInTool:
		return "Juju status down"
	case c.State == provider.Failed:
		return "failed: " + lifecycle.Cause(&c.Instance, c.InstanceID)
	case c.Condition.Reason == provider.ReasonStopped:
		return lifecycle.Cause(&c.Instance, c.InstanceID)
	}
	return ""
}

// discountLost moves each lost unit from its zone's Units to its Down.
func discountLost(plan *provider.Plan) {
	spreads := make(map[string]*provider.ZoneSpread, len(plan.Spreads))
	for i := range plan.Spreads {
		spreads[plan.Spreads[i].Application] = &plan.Spreads[i]
	}
	for i := range plan.Units {
		u := &plan.Units[i]
		spread := spreads[u.Application()]
		if u.Down == "" || u.Host == "" || spread == nil {
			continue
		}
		inZone := func(z provider.ZoneCount) bool {
			return inventory.ZoneKey(z.Zone) == inventory.ZoneKey(u.Zone) && z.Units > 0
		}
		for _, counts := range [][]provider.ZoneCount{spread.Zones, spread.Outside} {
			if at := slices.IndexFunc(counts, inZone); at >= 0 {
				counts[at].Units--
				counts[at].Down++
				break
			}
		}
	}
}

// Unassess undoes Assess, on a plan that comes back to be recorded. It leaves what the plan shares with its original as it is.
func Unassess(plan *provider.Plan) {
	for i := range plan.Hosts {
		plan.Hosts[i].Down, plan.Hosts[i].Taken = "", ""
	}
	for i := range plan.Containers {
		plan.Containers[i].Down, plan.Containers[i].Taken = "", ""
	}
	for i := range plan.Units {
		plan.Units[i].Down = ""
		lifecycle.ShowUnit(&plan.Units[i], "", "")
	}
	placed := func(counts []provider.ZoneCount) []provider.ZoneCount {
		counts = slices.Clone(counts)
		for i := range counts {
			counts[i].Units, counts[i].Down = counts[i].Units+counts[i].Down, 0
		}
		return counts
	}
	plan.Spreads = slices.Clone(plan.Spreads)
	for i := range plan.Spreads {
		spread := &plan.Spreads[i]
		spread.Zones, spread.Outside = placed(spread.Zones), placed(spread.Outside)
	}
	plan.Verdict, plan.DomainSpreads = nil, nil
}
