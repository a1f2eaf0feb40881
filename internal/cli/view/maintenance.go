package view

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/provider"
)

// maxBounds is how many of the applications that bound the waves get a line.
const maxBounds = 8

// Impact shows the answer to a what-if.
func (p *Printer) Impact(impact *provider.Impact) {
	headline, style := p.impactHeadline(impact)
	p.styled(style, "%s", headline)
	switch {
	case slices.ContainsFunc(impact.Breaks, func(e provider.Effect) bool { return len(e.Lost) > 0 }):
		p.Line("Way out: first mend or replace what is lost, as berth status says.")
	case len(impact.Breaks) > 0 && len(impact.Machines) > 1:
		p.Line("Way out: berth waves divides them into groups that may be down together.")
	case len(impact.Breaks) > 0:
		p.Line("Way out: berth drain moves its hosts off first, or --interrupt accepts the loss.")
	}
	p.effects("BREAKS", impact.Breaks)
	p.effects("INTERRUPTED", impact.Accepted)
	if len(impact.Within) > 0 {
		var names []string
		for _, e := range impact.Within {
			names = append(names, fmt.Sprintf("%s (%d of %d)", e.Application, len(e.Down), e.Units))
		}
		p.Line("\nWithin their allowance: %s.", p.and(names))
	}
	p.paragraph(p.scopeNotes(&impact.Scope, Ago))
}

// ImpactHeadline is the answer to a what-if in a sentence.
func ImpactHeadline(impact *provider.Impact) string {
	headline, _ := new(lists).impactHeadline(impact)
	return headline
}

func (l *lists) impactHeadline(impact *provider.Impact) (string, command.Style) {
	down := "with " + Count(len(impact.Machines), "machine") + " down (" + l.and(impact.Machines) + ")"
	switch {
	case len(impact.Breaks) > 0:
		return fmt.Sprintf("NOT SAFE: %s, %s past %s allowance.", down,
			Count(len(impact.Breaks), "application")+plural(len(impact.Breaks), " is", " are"), plural(len(impact.Breaks), "its", "their")), command.Bad
	case !impact.Safe:
		return fmt.Sprintf("UNKNOWN: %s, nothing breaks as berth last knew, but it cannot see all of it now.", down), command.Warning
	case len(impact.Accepted) > 0:
		return fmt.Sprintf("SAFE: %s, only what --interrupt names is past its allowance.", down), command.Good
	case len(impact.Within) == 0:
		return fmt.Sprintf("SAFE: %s, no further unit that berth knows of is down.", down), command.Good
	}
	return fmt.Sprintf("SAFE: %s, every application that loses a unit is within its allowance.", down), command.Good
}

func (p *Printer) effects(heading string, effects []provider.Effect) {
	var rows [][]string
	for _, e := range effects {
		rows = append(rows, []string{e.Application, e.Model, effectLoss(e), Allowance(e.Allowance), p.some(e.Machines, 3), p.and(e.Lost)})
	}
	p.section("application", []string{heading, "MODEL", "LOSES", "ALLOWANCE", "ON", "LOST ALREADY"}, rows)
}

func effectLoss(e provider.Effect) string {
	if e.Loses == "" || e.Loses == provider.LossAllowance {
		return fmt.Sprintf("%d of %d units", len(e.Down), e.Units)
	}
	return Loss(provider.Risk{Loses: e.Loses, Lost: len(e.Down), Units: e.Units})
}

// DescribeEffect puts an effect in a sentence.
func DescribeEffect(e provider.Effect) string {
	return fmt.Sprintf("%s of model %s loses %s: %s. Allowance: %s.", e.Application, e.Model, effectLoss(e), spelling.And(e.Down), Allowance(e.Allowance))
}

// Allowance says what an application may lose, and why.
func Allowance(limit provider.Limit) string {
	text := limit.String()
	if limit.Default {
		text += " by default"
	}
	if len(limit.SharedBy) > 0 {
		text += " (shared by " + spelling.And(limit.SharedBy) + ")"
	}
	return text
}

// ScopeNotes names the guests and the units that are lost already, and says how old berth's knowledge is.
func ScopeNotes(scope *provider.Scope, when func(provider.Time) string) []string {
	return new(lists).scopeNotes(scope, when)
}

func (l *lists) scopeNotes(scope *provider.Scope, when func(provider.Time) string) (lines []string) {
	const maxLost = 20
	if len(scope.Guests) > 0 {
		lines = append(lines, "Also down, as guests: "+l.and(scope.Guests)+".")
	}
	var models []string
	lost := map[string][]string{}
	for _, e := range scope.Degraded {
		if lost[e.Model] == nil {
			models = append(models, e.Model)
		}
		lost[e.Model] = append(lost[e.Model], e.Down...)
	}
	for _, model := range models {
		lines = append(lines, fmt.Sprintf("Lost already in model %s, and counted: %s.", model, l.some(lost[model], maxLost)))
	}
	for _, e := range scope.Evidence {
		lines = append(lines, fmt.Sprintf("Evidence for model %s: %s.", e.Model, DescribeEvidence(e.Evidence, when)))
	}
	return lines
}

// Schedule shows waves, and what sets their count.
func (p *Printer) Schedule(schedule *provider.Schedule) {
	p.scheduleHeadline(schedule)
	rows := make([]row, len(schedule.Waves))
	for i, wave := range schedule.Waves {
		const maxMachines = 12
		shown := len(wave)
		if p.screen.Terminal {
			shown = p.limit(len(wave), maxMachines)
		}
		machines := strings.Join(wave[:shown], " ")
		if shown < len(wave) {
			machines += fmt.Sprintf(" and %d more", len(wave)-shown)
		}
		rows[i].cells = []string{strconv.Itoa(i + 1), machines}
	}
	p.listing(table{"\n", []string{"WAVE", "MACHINES"}, []part{{rows: rows, noun: "wave", least: leastRows}}})
	p.scheduleDetails(schedule)
}

// ScheduleSummary is Schedule without the waves.
func (p *Printer) ScheduleSummary(schedule *provider.Schedule) {
	p.scheduleHeadline(schedule)
	p.scheduleDetails(schedule)
}

func (p *Printer) scheduleHeadline(schedule *provider.Schedule) {
	style := command.Strong
	if len(schedule.Blocked) > 0 {
		style = command.Bad
	}
	p.styled(style, "%s", ScheduleHeadline(schedule))
}

func (p *Printer) scheduleDetails(schedule *provider.Schedule) {
	p.effects("BLOCKED", schedule.Blocked)
	if len(schedule.Blocked) > 0 {
		p.Line("\nWay out: mend or replace what is lost, raise max-unavailable, or leave out the machines that carry these.")
	} else {
		p.effects("INTERRUPTED", schedule.Interruptions)
	}
	const rowsForEach = 8 // of the screen, most of which is for the waves
	p.paragraph(p.boundNotes(schedule, min(maxBounds, p.screen.Rows/rowsForEach)))
	p.paragraph(p.scopeNotes(&schedule.Scope, Ago))
}

// ScheduleHeadline says how many waves there are, and whether fewer might do.
func ScheduleHeadline(s *provider.Schedule) string {
	count := Count(len(s.Machines), "machine") + " in " + Count(len(s.Waves), "wave")
	switch {
	case len(s.Blocked) > 0:
		return "NO WAVES: units that are lost already leave too little allowance."
	case s.Fewest:
		return count + ", the fewest possible."
	}
	return fmt.Sprintf("%s. At least %d are needed, and a higher --search-limit may find fewer than %d.", count, s.AtLeast, len(s.Waves))
}

// BoundNotes says which applications keep the count of waves up, and what would lower it.
func BoundNotes(s *provider.Schedule) []string { return new(lists).boundNotes(s, maxBounds) }

func (l *lists) boundNotes(s *provider.Schedule, most int) (lines []string) {
	if len(s.Bounds) == 0 {
		return nil
	}
	lines = []string{"What sets the count:"}
	if !slices.ContainsFunc(s.Bounds, func(b provider.Bound) bool { return b.Waves == s.AtLeast }) {
		lines = []string{fmt.Sprintf("These need %d waves between them, since they share machines:", s.AtLeast)}
	}
	costs := map[provider.Loss]string{provider.LossAll: ", at the cost of all its units", provider.LossMajority: ", at the cost of its majority"}
	shown := l.limit(len(s.Bounds), most)
	for _, b := range s.Bounds[:shown] {
		lines = append(lines, fmt.Sprintf("  %s of model %s needs %d, as it may lose %s. max-unavailable: %s would lift that%s.",
			b.Application, b.Model, b.Waves, Allowance(b.Allowance), b.Suggested, costs[b.Loses]))
	}
	if more := len(s.Bounds) - shown; more > 0 {
		lines = append(lines, fmt.Sprintf("  and %d more.", more))
	}
	if s.Lifted == 0 {
		return append(lines, "Other applications would then need about as many.")
	}
	return append(lines, fmt.Sprintf("With %s, %s would do. berth cannot know what an application survives.", plural(len(s.Bounds), "that", "all of those"), Count(s.Lifted, "wave")))
}
