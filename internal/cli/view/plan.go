package view

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/layout"
)

// Heading gives a model's size and settings.
func (p *Page) Heading(plan *provider.Plan) {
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
		{"lxd-profiles", strings.Join(s.Profiles, ",")}, {"deployer", string(s.Deployer)},
	} {
		if setting[1] != "" {
			parts = append(parts, setting[0]+" "+setting[1])
		}
	}
	return strings.Join(parts, "; ")
}

// eachPlace visits each unit with its host, host by host, and each empty host with no unit.
func eachPlace(plan *provider.Plan, hosts []*provider.Host, visit func(*provider.Host, *provider.Unit)) {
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
func (p *Page) Needs(plan *provider.Plan) {
	p.Heading(plan)
	asks := map[string]string{}
	for _, app := range plan.Applications {
		asks[app.Name] = app.Constraints.String()
	}
	var rows [][]string
	eachPlace(plan, hostsOf(plan), func(h *provider.Host, u *provider.Unit) {
		rows = append(rows, []string{h.ID, h.Machine, string(h.Base), h.Constraints.String(), u.Name, u.Container, asks[u.Application()]})
	})
	p.section([]string{"HOST", "MACHINE", "BASE", "HOST'S CONSTRAINTS", "UNIT", "CONTAINER", "UNIT'S CONSTRAINTS"}, rows)
}

func (p *Page) section(headings []string, rows [][]string) {
	if len(rows) > 0 {
		p.Line("")
		p.Table(headings, rows)
	}
}

// model shows a model zone by zone. Where some of it is old, what is new is marked.
func (p *Page) model(plan *provider.Plan, withState bool) {
	p.Heading(plan)
	isNew := map[string]bool{}
	for _, c := range plan.Changes {
		if c.Action == provider.AddUnit || c.Action == provider.AddHost {
			isNew[c.Name] = true
		}
	}
	allNew := len(isNew) == len(plan.Hosts)+len(plan.Units)
	guests := make(map[string]*provider.Instance, len(plan.Containers))
	for i := range plan.Containers {
		guests[plan.Containers[i].ID] = &plan.Containers[i].Instance
	}
	hosts := hostsOf(plan)
	slices.SortStableFunc(hosts, func(a, b *provider.Host) int { return layout.CompareIDs(a.Zone, b.Zone) })
	var rows [][]string
	eachPlace(plan, hosts, func(h *provider.Host, u *provider.Unit) {
		instance := cmp.Or(guests[u.Container], &h.Instance)
		var state, address, mark string
		if withState {
			state, address = string(instance.State), instance.Address
		}
		if !allNew && isNew[cmp.Or(u.Name, h.ID)] {
			mark = "new"
		}
		rows = append(rows, []string{h.Zone, h.ID, h.Machine, u.Name, u.Container, strings.Join(instance.Profiles, ","), state, address, mark})
	})
	p.section([]string{"ZONE", "HOST", "MACHINE", "UNIT", "CONTAINER", "PROFILES", "STATE", "ADDRESS", "CHANGE"}, rows)
	p.spreads(plan.Spreads)
}

func (p *Page) spreads(spreads []provider.ZoneSpread) {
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
		parts[i] = c.Zone + ":" + strconv.Itoa(c.Units)
	}
	return strings.Join(parts, " ")
}

// Uneven says why an application falls short of its policy, or nothing if it does not.
func Uneven(s provider.ZoneSpread) string {
	switch s.Uneven {
	case "":
		return ""
	case provider.CauseMachines:
		return "uneven: no more free machines fit in " + cmp.Or(And(s.Short), "its zones")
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
func (p *Page) Plan(plan *provider.Plan) {
	p.model(plan, false)
	p.Line("\n%s", Summarise(plan.Changes, "Would"))
}

// Done shows a model as a request has left it.
func (p *Page) Done(plan *provider.Plan) {
	p.model(plan, true)
	p.Line("\n%s", Summarise(plan.Changes, "Done:"))
}

// Changed shows only what a call did to a model.
func (p *Page) Changed(plan *provider.Plan) { p.Changes(plan.Changes) }

// Diff shows what a request would change, and what it would leave different.
func (p *Page) Diff(plan *provider.Plan) {
	p.Changes(plan.Changes)
	if len(plan.Differences) > 0 {
		p.Line("\nLeft as it is, since units are never moved or removed:")
	}
	for _, d := range plan.Differences {
		p.Line("  %s %s", d.Application, d.Detail)
	}
}

// Changes lists changes one by one.
func (p *Page) Changes(changes []provider.Change) {
	list(p, "changes", changes, []string{"CHANGE", "NAME", "MACHINE", "DETAIL"}, func(c provider.Change) []string {
		return []string{string(c.Action), c.Name, c.Machine, c.Detail}
	})
}

// Summarise counts changes by kind: "Would add 3 hosts, add 9 units."
func Summarise(changes []provider.Change, lead string) string {
	if len(changes) == 0 {
		return "No changes."
	}
	var actions []provider.Action
	counts := map[provider.Action]int{}
	for _, c := range changes {
		if counts[c.Action]++; counts[c.Action] == 1 {
			actions = append(actions, c.Action)
		}
	}
	parts, lastVerb := make([]string, len(actions)), ""
	for i, action := range actions {
		verb, noun, _ := strings.Cut(string(action), "-")
		if parts[i] = Count(counts[action], noun); action == provider.ChangeModel {
			parts[i] = "the model's settings"
		}
		if verb != lastVerb {
			parts[i], lastVerb = verb+" "+parts[i], verb
		}
	}
	return fmt.Sprintf("%s %s.", lead, And(parts))
}
