package view

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/layout"
)

// Heading gives a model's size and settings.
func (p *Printer) Heading(plan *provider.Plan) {
	p.Line("Model %s: %s, %s, %s.", plan.Name, Count(len(plan.Hosts), "host"), Count(len(plan.Containers), "container"), Count(len(plan.Units), "unit"))
	if settings := describeSettings(plan.Settings); settings != "" {
		p.Line("Settings: %s.", settings)
	}
	if plan.Arch != "" {
		p.Line("Hosts that ask for no arch get %s, the fleet's commonest.", plan.Arch)
	}
}

func describeSettings(s provider.Settings) string {
	var parts []string
	for _, setting := range [][2]string{
		{"zones", strings.Join(s.Zones, ",")}, {"constraints", s.Constraints.String()}, {"source", s.Source},
		{"lxd-profiles", strings.Join(s.Profiles, ",")}, {"deployer", string(s.Deployer)}, {"kernel", s.Kernel},
	} {
		if setting[1] != "" {
			parts = append(parts, setting[0]+" "+setting[1])
		}
	}
	if s.Ephemeral {
		parts = append(parts, "ephemeral")
	}
	if s.HardwareSync {
		parts = append(parts, "hardware-sync")
	}
	if s.DeployTimeout != 0 {
		parts = append(parts, "deploy-timeout "+s.DeployTimeout.String())
	}
	return strings.Join(parts, "; ")
}

// eachRow visits each unit with its host, host by host. An empty host is visited with a zero unit, and a hostless unit with a zero host.
func eachRow(plan *provider.Plan, hosts []*provider.Host, visit func(*provider.Host, *provider.Unit)) {
	units := make(map[string][]*provider.Unit, len(hosts))
	for i := range plan.Units {
		units[plan.Units[i].Host] = append(units[plan.Units[i].Host], &plan.Units[i])
	}
	for _, h := range hosts {
		if len(units[h.ID]) == 0 {
			visit(h, &provider.Unit{})
		}
		slices.SortStableFunc(units[h.ID], func(a, b *provider.Unit) int { return layout.CompareIDs(a.Container, b.Container) })
		for _, u := range units[h.ID] {
			visit(h, u)
		}
	}
	for _, u := range units[""] {
		visit(&provider.Host{}, u)
	}
}

func hostsOf(plan *provider.Plan) []*provider.Host {
	hosts := make([]*provider.Host, len(plan.Hosts))
	for i := range hosts {
		hosts[i] = &plan.Hosts[i]
	}
	return hosts
}

// Needs shows what a model would have, before any machine is chosen.
func (p *Printer) Needs(plan *provider.Plan) {
	p.Heading(plan)
	appConstraints := map[string]string{}
	for _, app := range plan.Applications {
		appConstraints[app.Name] = app.Constraints.String()
	}
	var rows [][]string
	eachRow(plan, hostsOf(plan), func(h *provider.Host, u *provider.Unit) {
		rows = append(rows, []string{h.ID, h.Machine, string(h.Base), h.Constraints.String(), u.Name, u.Container, appConstraints[u.Application()]})
	})
	p.section([]string{"HOST", "MACHINE", "BASE", "HOST'S CONSTRAINTS", "UNIT", "CONTAINER", "UNIT'S CONSTRAINTS"}, rows)
}

func (p *Printer) section(headings []string, rows [][]string) {
	if len(rows) > 0 {
		p.Line("")
		p.Table(headings, rows)
	}
}

// model shows a model zone by zone, and rack by rack. New hosts and units are marked, unless all are new.
func (p *Printer) model(plan *provider.Plan, withState bool) {
	p.Heading(plan)
	isNew := map[string]bool{}
	for _, c := range plan.Changes {
		if c.Action == provider.AddUnit || c.Action == provider.AddHost {
			isNew[c.Name] = true
		}
	}
	allNew := len(isNew) == len(plan.Hosts)+len(plan.Units)
	containers := make(map[string]*provider.Instance, len(plan.Containers))
	for i := range plan.Containers {
		containers[plan.Containers[i].ID] = &plan.Containers[i].Instance
	}
	unfit := map[string]bool{}
	if plan.Verdict != nil {
		unfit = layout.SetOf(plan.Verdict.Unfit)
	}
	hosts := hostsOf(plan)
	slices.SortStableFunc(hosts, func(a, b *provider.Host) int {
		return cmp.Or(layout.CompareIDs(a.Zone, b.Zone), layout.CompareIDs(a.Domains[inventory.KindRack], b.Domains[inventory.KindRack]))
	})
	var rows [][]string
	eachRow(plan, hosts, func(h *provider.Host, u *provider.Unit) {
		instance := cmp.Or(containers[u.Container], &h.Instance)
		var state, address, mark string
		if withState {
			state = string(instance.State)
			address = instance.Address
		}
		if withState && instance.State == provider.Ready {
			state = string(cmp.Or(u.State, instance.State))
		}
		if !allNew && isNew[cmp.Or(u.Name, h.ID)] {
			mark = "new"
		}
		problem := rowProblem(h, instance, u, unfit[h.ID])
		rows = append(rows, []string{
			h.Zone, h.Domains[inventory.KindRack], h.ID, h.Machine, runsOn(h.Domain(inventory.KindMachine), h.Machine, h.Zone), otherDomains(h.Domains),
			h.Pool, u.Name, u.Container, strings.Join(instance.Profiles, ","), state, address, mark, problem,
		})
	})
	p.section([]string{
		"ZONE", "RACK", "HOST", "MACHINE", "RUNS-ON", "DOMAINS", "POOL", "UNIT", "CONTAINER", "PROFILES", "STATE", "ADDRESS", "CHANGE", "PROBLEM",
	}, rows)
	p.spreads(plan.Spreads)
	p.domainPolicies(plan)
}

// rowProblem names the outermost thing that is wrong in a row. instance is the unit's container, if it has one.
func rowProblem(h *provider.Host, instance *provider.Instance, u *provider.Unit, unfit bool) string {
	switch {
	case h.Taken != "":
		return "host taken"
	case h.Down != "":
		return "host down"
	case instance.Down != "":
		return "container down"
	case u.Down != "" && u.Down == u.Cause:
		return "unit down"
	case u.Down != "":
		return "unit lost"
	case unfit:
		return "host unfit"
	}
	return ""
}

func (p *Printer) spreads(spreads []provider.ZoneSpread) {
	var rows [][]string
	for _, s := range spreads {
		rows = append(rows, []string{s.Application, Policy(s), describeCounts(s.Zones), describeCounts(s.Outside), Uneven(s)})
	}
	p.section([]string{"APPLICATION", "SPREAD", "UNITS BY ZONE", "ELSEWHERE", "NOTE"}, rows)
}

// Policy names an application's spread, and its multiple if it has one.
func Policy(s provider.ZoneSpread) string {
	if s.Multiple > 1 {
		return fmt.Sprintf("%s, multiple of %d", s.Spread, s.Multiple)
	}
	return string(s.Spread)
}

func describeCounts(counts []provider.ZoneCount) string {
	parts := make([]string, len(counts))
	for i, c := range counts {
		parts[i] = describeCount(c.Zone, c.Units, c.Down)
	}
	return strings.Join(parts, " ")
}

func describeCount(place string, units, down int) string {
	if down > 0 {
		return fmt.Sprintf("%s:%d (+%d lost)", place, units, down)
	}
	return place + ":" + strconv.Itoa(units)
}

// Uneven says why an application falls short of its policy, or nothing if it does not.
func Uneven(s provider.ZoneSpread) string {
	switch s.Uneven {
	case "":
		return ""
	case provider.CauseMachines:
		return "uneven: no more free machines fit in " + cmp.Or(spelling.And(s.Short), "its zones")
	case provider.CauseHosts:
		return "uneven: its units share hosts, or their hosts are tied to zones"
	case provider.CausePolicies:
		return "uneven: it shares hosts with applications that would be uneven instead"
	case provider.CauseMultiple:
		return "uneven: its zone-multiple allows no better"
	case provider.CauseExisting:
		return "uneven: its units were placed earlier, and never move"
	case provider.CauseLimit:
		return "uneven: the search stopped before it found better"
	}
	return "uneven: " + string(s.Uneven)
}

// Plan shows a model as a request would leave it.
func (p *Printer) Plan(plan *provider.Plan) {
	p.losses(plan)
	p.model(plan, false)
	p.removals(plan)
	p.Line("\n%s", Summarise(plan.Changes, "Would"))
}

// Done shows a model as a request has left it.
func (p *Printer) Done(plan *provider.Plan) {
	p.losses(plan)
	p.model(plan, true)
	p.removals(plan)
	p.Line("\n%s", Summarise(plan.Changes, "Done:"))
}

// removals lists what a plan takes out of a model, which the model's own tables cannot show.
func (p *Printer) removals(plan *provider.Plan) {
	if removals := plan.Removals(); len(removals) > 0 {
		p.Line("")
		p.Changes(removals)
	}
}

// Changed shows only what a call did to a model.
func (p *Printer) Changed(plan *provider.Plan) { p.Changes(plan.Changes) }

// Diff shows what a request would change, and what it would leave different.
func (p *Printer) Diff(plan *provider.Plan) {
	p.Changes(plan.Changes)
	if len(plan.Differences) > 0 {
		p.Line("\nLeft as it is, since units never move and only --prune removes any:")
	}
	for _, d := range plan.Differences {
		p.Line("  %s %s", d.Application, d.Detail)
	}
}

// Changes lists changes one by one.
func (p *Printer) Changes(changes []provider.Change) {
	list(p, "changes", changes, []string{"CHANGE", "NAME", "MACHINE", "DETAIL"}, func(c provider.Change) []string {
		return []string{string(c.Action), c.Name, c.Machine, c.Detail}
	})
}

// Summarise counts changes by kind, after a prefix such as "Would": "Would add 3 hosts and 9 units."
func Summarise(changes []provider.Change, prefix string) string {
	if len(changes) == 0 {
		return "No changes."
	}
	var actions []provider.Action
	counts := map[provider.Action]int{}
	for _, c := range changes {
		counts[c.Action]++
		if counts[c.Action] == 1 {
			actions = append(actions, c.Action)
		}
	}
	parts := make([]string, len(actions))
	lastVerb := ""
	for i, action := range actions {
		verb, noun, _ := strings.Cut(string(action), "-")
		parts[i] = Count(counts[action], noun)
		if action == provider.ChangeModel {
			parts[i] = "the model's settings"
		}
		if action == provider.ChangeOperations {
			verb, parts[i] = "store", "the operations"
		}
		if verb != lastVerb {
			parts[i] = verb + " " + parts[i]
			lastVerb = verb
		}
	}
	return fmt.Sprintf("%s %s.", prefix, spelling.And(parts))
}
