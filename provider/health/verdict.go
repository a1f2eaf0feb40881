package health

import (
	"cmp"
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/maintenance/allowance"
)

// Judge assesses a plan, and gives it its risks and its verdict. The plan comes with the problems
// of the machines that no longer meet their constraints; Judge adds those of the rest.
func Judge(plan *provider.Plan, reports Reports) {
	Assess(plan, reports)
	for i, m := range reports.Machines(&plan.Model) {
		h := &plan.Hosts[i]
		if m == nil {
			m = &inventory.Machine{}
		}
		finding := Finding{Down: h.Down, Taken: h.Taken}
		if !finding.Lost() {
			finding = OfHost(&plan.Model, h, m)
		}
		if miss := finding.Miss(); miss.Constraint != "" {
			if miss.Constraint == provider.Up && m.Stale() {
				miss.Constraint = provider.Reporting
			}
			plan.Problems = append(plan.Problems, provider.Problem{Host: h.ID, Machine: h.Machine, Miss: miss})
		}
	}
	Conclude(plan)
}

// MakesUnfit reports whether a problem is that its host is unfit, and not that it is down or taken.
func MakesUnfit(problem provider.Problem) bool {
	return problem.Constraint != provider.Up && problem.Constraint != provider.Reporting && problem.Constraint != provider.Ours
}

// Conclude gives an assessed plan the risks and the verdict that follow from its marks and its problems. It reads no machine.
func Conclude(plan *provider.Plan) {
	verdict := &provider.Verdict{}
	unfit := map[string]bool{}
	for _, problem := range plan.Problems {
		unfit[problem.Host] = unfit[problem.Host] || MakesUnfit(problem)
	}
	lostHosts := map[string]bool{}
	for i := range plan.Hosts {
		h := &plan.Hosts[i]
		switch {
		case h.Taken != "":
			verdict.Taken = append(verdict.Taken, h.ID)
		case h.Down != "":
			verdict.Down = append(verdict.Down, h.ID)
		}
		lostHosts[h.ID] = h.Taken != "" || h.Down != ""
		if unfit[h.ID] {
			verdict.Unfit = append(verdict.Unfit, h.ID)
		}
	}
	for i := range plan.Containers {
		if c := &plan.Containers[i]; c.Down != "" && !lostHosts[c.Host] {
			verdict.Down = append(verdict.Down, c.ID)
		}
	}
	plan.Risks, plan.DomainRisks = nil, nil
	domains := newTopology(&plan.Model, KindsOf(&plan.Model))
	verdict.Unknown = domains.unknown(plan.Units)
	for _, app := range byApplication(plan) {
		if len(app.down) > 0 {
			verdict.Degraded = append(verdict.Degraded, provider.Degraded{Application: app.name, Units: app.units(), Down: app.down, Loses: app.already})
		}
		for _, risk := range app.risks(domains) {
			if risk.Domain.Known() {
				plan.DomainRisks = append(plan.DomainRisks, risk)
			} else {
				plan.Risks = append(plan.Risks, risk)
			}
		}
	}
	severity := []provider.Loss{provider.LossAll, provider.LossMajority, provider.LossAllowance, ""}
	slices.SortStableFunc(verdict.Degraded, func(a, b provider.Degraded) int {
		return cmp.Compare(slices.Index(severity, a.Loses), slices.Index(severity, b.Loses))
	})
	verdict.Unmet = withUnmetPolicies(plan)
	verdict.OK = len(verdict.Down)+len(verdict.Taken)+len(verdict.Unfit)+len(verdict.Degraded)+len(verdict.Unmet) == 0
	plan.Verdict = verdict
}

// withUnmetPolicies names, in the plan's order, the applications that break a hard policy.
func withUnmetPolicies(plan *provider.Plan) (names []string) {
	unmet := map[string]bool{}
	for _, spread := range plan.Spreads {
		unmet[spread.Application] = !MeetsZonePolicy(spread)
	}
	for _, policy := range plan.Unmet {
		unmet[policy.Application] = true
	}
	for i := range plan.Applications {
		if name := plan.Applications[i].Name; unmet[name] {
			names = append(names, name)
		}
	}
	return names
}

// application is one application's units, parted into those that are up and those that are lost.
type application struct {
	name string
	// allowance is set if it has max-unavailable, and is then what it is judged by.
	allowance *allowance.Group
	// already is what it has lost without any further failure.
	already  provider.Loss
	up       []*provider.Unit
	down     []string
	lostHost string // that of one of the lost units
}

// byApplication is in the order of the plan's applications.
func byApplication(plan *provider.Plan) []application {
	apps, index := make([]application, len(plan.Applications)), make(map[string]int, len(plan.Applications))
	for i := range plan.Applications {
		apps[i].name = plan.Applications[i].Name
		index[apps[i].name] = i
	}
	for i := range plan.Units {
		u := &plan.Units[i]
		if app := &apps[index[u.Application()]]; u.Down != "" {
			app.down, app.lostHost = append(app.down, u.Name), u.Host
		} else {
			app.up = append(app.up, u)
		}
	}
	if plan.HasAllowances() {
		for _, g := range allowance.Groups(&plan.Model) {
			for _, member := range g.Applications {
				if member.Allowance != "" {
					apps[index[member.Name]].allowance = g
				}
			}
		}
	}
	for i := range apps {
		apps[i].already = apps[i].loss(nil)
	}
	return apps
}

func (a *application) units() int { return len(a.up) + len(a.down) }

// exposed lists the units whose failure counts against the application: its own, and any that share its allowance.
func (a *application) exposed() []*provider.Unit {
	if a.allowance != nil {
		return a.allowance.Up
	}
	return a.up
}

// own counts the application's own among some of its exposed units.
func (a *application) own(units []*provider.Unit) (count int) {
	if a.allowance == nil {
		return len(units)
	}
	for _, u := range units {
		if u.Application() == a.name {
			count++
		}
	}
	return count
}

// loss is what the application is without, once some of its exposed units have failed too.
func (a *application) loss(failed []*provider.Unit) provider.Loss {
	switch lost := len(a.down) + a.own(failed); {
	case a.allowance != nil && a.allowance.Bears(failed):
		return ""
	case lost == a.units():
		return provider.LossAll
	case a.allowance != nil:
		return provider.LossAllowance
	case 2*lost >= a.units():
		return provider.LossMajority
	}
	return ""
}

// isWorseWithout reports whether a failure takes units of the application, and leaves it worse off than it is.
func (a *application) isWorseWithout(failed []*provider.Unit) bool {
	return a.own(failed) > 0 && a.loss(failed) != a.already
}

// risks finds the zones, hosts and other domains whose failure would leave the application worse off than it is. If it has lost its majority
// and no one failure could do more, the loss itself is its risk: no risks must mean that all is well.
func (a *application) risks(domains *topology) []provider.Risk {
	risks := append(
		a.risksBy(func(u *provider.Unit) provider.Risk { return provider.Risk{Zone: inventory.ZoneName(u.Zone)} }),
		a.risksBy(func(u *provider.Unit) provider.Risk { return provider.Risk{Host: u.Host} })...)
	risks = append(risks, a.domainRisks(domains)...)
	if lost := len(a.down); len(risks) == 0 && lost > 0 && a.already != "" {
		return []provider.Risk{{Application: a.name, Host: a.lostHost, Loses: a.already, Lost: lost, Units: a.units(), Down: lost}}
	}
	return risks
}

// RisksAhead lists a plan's risks of every kind, by application, without those that have happened already.
func RisksAhead(plan *provider.Plan) []provider.Risk {
	position := make(map[string]int, len(plan.Applications))
	for i := range plan.Applications {
		position[plan.Applications[i].Name] = i
	}
	risks := slices.Concat(plan.Risks, plan.DomainRisks)
	slices.SortStableFunc(risks, func(a, b provider.Risk) int { return position[a.Application] - position[b.Application] })
	return slices.DeleteFunc(risks, func(r provider.Risk) bool { return r.Lost == r.Down })
}

func (a *application) risksBy(placeOf func(*provider.Unit) provider.Risk) []provider.Risk {
	type place struct{ zone, host string }
	units := map[place][]*provider.Unit{}
	var places []place
	for _, u := range a.exposed() {
		if u.Host == "" {
			continue
		}
		risk := placeOf(u)
		at := place{risk.Zone, risk.Host}
		if units[at] == nil {
			places = append(places, at)
		}
		units[at] = append(units[at], u)
	}
	var found []provider.Risk
	for _, at := range places {
		if a.isWorseWithout(units[at]) {
			found = append(found, a.risk(provider.Risk{Zone: at.zone, Host: at.host}, units[at]))
		}
	}
	return found
}

// risk completes one that says what fails, given the units that this takes.
func (a *application) risk(r provider.Risk, failed []*provider.Unit) provider.Risk {
	r.Application, r.Loses = a.name, a.loss(failed)
	r.Units, r.Down, r.Lost = a.units(), len(a.down), len(a.down)+a.own(failed)
	return r
}

// MeetsZonePolicy judges where an application's units are, up or not: a lost unit is a fault of its own.
func MeetsZonePolicy(spread provider.ZoneSpread) bool {
	var counts []int
	for _, z := range slices.Concat(spread.Zones, spread.Outside) {
		counts = append(counts, z.Units+z.Down)
	}
	if spread.Multiple > 1 && slices.ContainsFunc(counts, func(n int) bool { return n%spread.Multiple != 0 }) {
		return false
	}
	switch {
	case len(counts) == 0:
		return true
	case spread.Spread == provider.SpreadDistinct:
		return slices.Max(counts) <= 1
	case spread.Spread == provider.SpreadEven:
		return len(spread.Outside) == 0 && slices.Max(counts)-slices.Min(counts) <= 1
	}
	return true
}
