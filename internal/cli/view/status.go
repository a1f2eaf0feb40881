package view

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/health"
)

// Status shows a stored model: first its verdict, then its hosts and its risks.
func (p *Printer) Status(plan *provider.Plan) {
	p.footer = "Cut short: " + FullFlag + " shows everything, and status APP or MACHINE shows a part."
	p.verdict(p.describeVerdict(plan, Ago))
	p.model(plan, true)
	p.causes(plan)
	p.risks(plan)
}

// StatusPart shows some of a model's units, under the verdict on all of it. what says how they were chosen.
func (p *Printer) StatusPart(whole, part *provider.Plan, what string) {
	verdict := (&lists{full: p.full}).describeVerdict(whole, Ago)
	// These are mostly about other applications. The tables below have the same for the ones shown.
	verdict.Outlook, verdict.NoSpare = "", nil
	p.verdict(verdict)
	p.styled(command.Strong, "Showing %s: %d of %s, on %d of %s.", what,
		len(part.Units), Count(len(whole.Units), "unit"), len(part.Hosts), Count(len(whole.Hosts), "host"))
	if whole.Verdict != nil && !p.full {
		// The verdict may have had no room for the applications that are asked about.
		said := verdict.Findings()
		for _, d := range whole.Verdict.Degraded {
			isShown := slices.ContainsFunc(part.Applications, func(app provider.Application) bool { return app.Name == d.Application })
			if !isShown {
				continue
			}
			if line := p.describeLoss(d); !slices.Contains(said, line) {
				p.Line("  %s", line)
			}
		}
	}
	p.byUnit(placementsOf(part, true))
	p.spreads(part.Spreads)
	p.domainPolicies(part)
	p.causes(part)
	p.risks(part)
}

// causes shows why hosts and containers have failed or wait, and what the model has yet to give back.
func (p *Printer) causes(plan *provider.Plan) {
	var rows [][]string
	add := func(id, machine string, i *provider.Instance) {
		if i.Cause != "" {
			rows = append(rows, []string{id, machine, string(i.State), i.Cause})
		}
	}
	for _, h := range plan.Hosts {
		add(h.ID, h.Machine, &h.Instance)
	}
	for _, c := range plan.Containers {
		add(c.ID, "", &c.Instance)
	}
	for _, h := range plan.Former {
		add(h.ID+" (former)", h.Machine, &h.Instance)
	}
	p.section("cause", []string{"HOST", "MACHINE", "STATE", "CAUSE"}, rows)
	rows = nil
	for _, u := range plan.Units {
		if u.Cause != "" {
			rows = append(rows, []string{u.Name, string(u.State), u.Cause})
		}
	}
	p.section("cause", []string{"UNIT", "STATE", "CAUSE"}, rows)
}

// risks says what each failure would cost. In a table that is cut, the loss of all units comes first.
func (p *Printer) risks(plan *provider.Plan) {
	var rows []row
	var single []string
	for _, r := range health.RisksAhead(plan) {
		switch {
		case r.Units > 1 && r.Loses == provider.LossAll:
			rows = append(rows, row{[]string{Failure(r), r.Application, Loss(r)}, command.Warning})
		case r.Units > 1:
			rows = append(rows, row{cells: []string{Failure(r), r.Application, Loss(r)}})
		case r.Host != "":
			single = append(single, r.Application)
		}
	}
	p.show(table{"\n", []string{"IF THIS FAILS", "APPLICATION", "LOSES"}, []part{{rows: rows, noun: "risk", least: 1}}})
	if len(single) > 0 {
		// The verdict names them too, so a small screen can do without this.
		line := "With one unit each, these lose all if its host or zone fails: " + p.and(single) + "."
		p.show(table{title: "\n", parts: []part{{rows: plainRows([][]string{{line}})}}})
	}
}

// Failure names the host, zone or other domain of a risk.
func Failure(r provider.Risk) string {
	if r.Host != "" {
		return "host " + r.Host
	}
	if r.Domain.Known() {
		return r.Domain.String()
	}
	return "zone " + r.Zone
}

// Loss says what a risk would take from its application.
func Loss(r provider.Risk) string {
	switch {
	case r.Units == 1:
		return "its only unit"
	case r.Loses == provider.LossAll && r.Down > 0:
		return fmt.Sprintf("all %d units (%d lost already)", r.Units, r.Down)
	case r.Loses == provider.LossAll:
		return fmt.Sprintf("all %d units", r.Units)
	case r.Loses == provider.LossAllowance && r.Down > 0:
		return fmt.Sprintf("more than its allowance (%d of %d units, %d lost already)", r.Lost, r.Units, r.Down)
	case r.Loses == provider.LossAllowance:
		return fmt.Sprintf("more than its allowance (%d of %d units)", r.Lost, r.Units)
	case r.Down > 0:
		return fmt.Sprintf("its majority (%d of %d units, %d lost already)", r.Lost, r.Units, r.Down)
	}
	return fmt.Sprintf("its majority (%d of %d units)", r.Lost, r.Units)
}

// Models lists models.
func (p *Printer) Models(models []provider.ModelSummary) {
	list(p, "models", models, []string{"MODEL", "APPLICATIONS", "HOSTS", "CONTAINERS", "UNITS", "SETTINGS"}, func(m provider.ModelSummary) []string {
		return []string{
			m.Name, strconv.Itoa(m.Applications), strconv.Itoa(m.Hosts), strconv.Itoa(m.Containers), strconv.Itoa(m.Units), describeSettings(m.Settings),
		}
	})
}
