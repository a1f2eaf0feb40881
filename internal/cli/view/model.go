package view

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/internal/command"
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

// model shows a model zone by zone, and rack by rack: unit by unit, or host by host if it is long.
func (p *Printer) model(plan *provider.Plan, withState bool) {
	p.Heading(plan)
	places := placementsOf(plan, withState)
	if p.isLong(len(places)) {
		p.byHost(places)
	} else {
		p.byUnit(places)
	}
	p.spreads(plan.Spreads)
	p.domainPolicies(plan)
}

// isLong reports whether a table would leave too little of the screen for the rest.
func (p *Printer) isLong(rows int) bool { return p.held != nil && !p.full && rows > p.screen.Rows*3/5 }

// placement is a unit in its place, or an empty host or container.
type placement struct {
	host *provider.Host
	unit *provider.Unit
	// instance is the unit's container, or else its host.
	instance *provider.Instance
	// state and address are empty in a plan.
	state   provider.State
	address string
	// isNew is not set if the whole model is new.
	isNew   bool
	problem string
}

func (pl *placement) style() command.Style {
	switch {
	case pl.problem != "" || pl.state == provider.Failed:
		return command.Bad
	case pl.isNew:
		return command.Good
	}
	return command.Normal
}

func placementsOf(plan *provider.Plan, withState bool) (places []placement) {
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
	eachRow(withEmptyContainers(plan), hosts, func(h *provider.Host, u *provider.Unit) {
		pl := placement{host: h, unit: u, instance: cmp.Or(containers[u.Container], &h.Instance), isNew: !allNew && isNew[cmp.Or(u.Name, u.Container, h.ID)]}
		if withState {
			pl.state, pl.address = pl.instance.State, pl.instance.Address
		}
		if pl.state == provider.Ready {
			pl.state = cmp.Or(u.State, pl.state)
		}
		pl.problem = rowProblem(h, pl.instance, u, unfit[h.ID])
		places = append(places, pl)
	})
	return places
}

// withEmptyContainers gives each container that has no unit a nameless one, so that it has a row.
func withEmptyContainers(plan *provider.Plan) *provider.Plan {
	used := make(map[string]bool, len(plan.Containers))
	for i := range plan.Units {
		used[plan.Units[i].Container] = true
	}
	filled := *plan
	filled.Units = slices.Clip(plan.Units)
	for i := range plan.Containers {
		if c := &plan.Containers[i]; !used[c.ID] {
			filled.Units = append(filled.Units, provider.Unit{Host: c.Host, Container: c.ID})
		}
	}
	return &filled
}

func hostCells(h *provider.Host) []string {
	return []string{
		h.Zone, h.Domains[inventory.KindRack], h.ID, h.Machine, runsOn(h.Domain(inventory.KindMachine), h.Machine, h.Zone), otherDomains(h.Domains), h.Pool,
	}
}

func hostHeadings(others ...string) []string {
	return append([]string{"ZONE", "RACK", "HOST", "MACHINE", "RUNS-ON", "DOMAINS", "POOL"}, others...)
}

func newMark(isNew bool) string {
	if isNew {
		return "new"
	}
	return ""
}

func (p *Printer) byUnit(places []placement) {
	rows := make([]row, len(places))
	for i, pl := range places {
		rows[i] = row{append(hostCells(pl.host),
			pl.unit.Name, pl.unit.Container, strings.Join(pl.instance.Profiles, ","), string(pl.state), pl.address, newMark(pl.isNew), pl.problem,
		), pl.style()}
	}
	headings := hostHeadings("UNIT", "CONTAINER", "PROFILES", "STATE", "ADDRESS", "CHANGE", "PROBLEM")
	p.show(table{"\n", headings, []part{{rows: rows, noun: "row", least: leastRows}}})
}

// byHost has a row for each host. It tells of the host's worst unit, or else of a new one, and names those first.
func (p *Printer) byHost(places []placement) {
	const wideColumns = 120
	named := 2
	if p.screen.Columns > 0 && p.screen.Columns < wideColumns {
		named = 1
	}
	p.cut = true
	var rows []row
	for _, onHost := range groupBy(places, func(pl placement) string { return pl.host.ID }) {
		slices.SortStableFunc(onHost, func(a, b placement) int { return int(b.style() - a.style()) })
		var units []string
		for _, pl := range onHost {
			units = append(units, cmp.Or(pl.unit.Name, pl.unit.Container))
		}
		first := onHost[0]
		rows = append(rows, row{append(hostCells(first.host), p.some(units, named), string(first.state), newMark(first.isNew), first.problem), first.style()})
	}
	p.show(table{"\n", hostHeadings("UNITS", "STATE", "CHANGE", "PROBLEM"), []part{{rows: rows, noun: "host", least: 1}}})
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
	rows := make([]row, len(spreads))
	for i, s := range spreads {
		rows[i].cells = []string{s.Application, Policy(s), p.zoneCounts(s.Zones), p.zoneCounts(s.Outside), Uneven(s)}
		if s.Uneven != "" || slices.ContainsFunc(s.Zones, func(c provider.ZoneCount) bool { return c.Down > 0 }) {
			rows[i].style = command.Warning
		}
	}
	p.show(table{"\n", []string{"APPLICATION", "SPREAD", "UNITS BY ZONE", "ELSEWHERE", "NOTE"}, []part{{rows: rows, noun: "application"}}})
}

// zoneCounts keeps a fleet of many zones from filling the screen with one row.
func (l *lists) zoneCounts(counts []provider.ZoneCount) string {
	shown := l.limit(len(counts), maxCountsShown)
	if shown == len(counts) {
		return describeCounts(counts)
	}
	counts = slices.Clone(counts)
	slices.SortStableFunc(counts, func(a, b provider.ZoneCount) int { return cmp.Or(b.Down-a.Down, b.Units-a.Units) })
	return describeCounts(counts[:shown]) + " and " + Count(len(counts)-shown, "more zone")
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
