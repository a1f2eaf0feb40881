package view

import (
	"fmt"
	"strconv"

	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/health"
)

// Status shows a stored model: first its verdict, then its hosts, its risks, and the findings that the verdict had no room for.
func (p *Printer) Status(plan *provider.Plan) {
	verdict := DescribeVerdict(plan, Ago)
	p.verdict(verdict)
	p.model(plan, true)
	p.causes(plan)
	var rows [][]string
	var single []string
	for _, r := range health.RisksAhead(plan) {
		switch {
		case r.Units > 1:
			rows = append(rows, []string{Failure(r), r.Application, Loss(r)})
		case r.Host != "":
			single = append(single, r.Application)
		}
	}
	p.section([]string{"IF THIS FAILS", "APPLICATION", "LOSES"}, rows)
	if len(single) > 0 {
		p.Line("\nWith one unit each, these lose all if its host or zone fails: %s.", spelling.And(single))
	}
	if verdict.IsCut() {
		p.Line("\nProblems:")
		for _, line := range verdict.AllFindings() {
			p.Line("  %s", line)
		}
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
