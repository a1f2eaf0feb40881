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

// MoveKind is the command that some moves come from.
type MoveKind int

// The kinds.
const (
	Drain MoveKind = iota
	Rebalance
)

// Moves shows what a drain or a rebalance would do.
func (p *Printer) Moves(r *provider.Relocation, kind MoveKind) {
	p.styled(command.Strong, "%s", p.movesHeadline(r, kind, "Would move", "cordon"))
	p.show(p.moveTable(r))
	p.effects("PAST ITS ALLOWANCE", r.Breaks)
	notes := p.scopeNotes(&provider.Scope{Evidence: r.Evidence}, Ago)
	if slices.ContainsFunc(r.Moves, func(m provider.Move) bool { return m.Instance != "" }) {
		notes = slices.Insert(notes, 0, "Each instance is stopped, copied with its data, and started again, before the next wave begins.")
	}
	if len(r.Moves) > 0 {
		p.paragraph(notes)
	}
}

// Moved shows what one did, and what is left to do.
func (p *Printer) Moved(r *provider.Relocation, kind MoveKind) {
	p.styled(command.Strong, "%s", p.movesHeadline(r, kind, "Moved", "cordoned"))
	// The waves cannot be listed again, and the operator has yet to follow them.
	p.showWhole(p.moveTable(r))
	p.effects("PAST ITS ALLOWANCE", r.Breaks)
	p.paragraph(nextSteps(r))
}

// MovedSummary is Moved without the moves.
func (p *Printer) MovedSummary(r *provider.Relocation, kind MoveKind) {
	p.styled(command.Strong, "%s", p.movesHeadline(r, kind, "Moved", "cordoned"))
	p.paragraph(nextSteps(r))
}

// MoveQuestion asks whether to go ahead.
func MoveQuestion(r *provider.Relocation) string {
	var names []string
	for _, b := range r.Breaks {
		names = append(names, b.Application)
	}
	switch {
	case len(r.Moves) == 0:
		return "Cordon?"
	case len(names) > 0:
		return fmt.Sprintf("Move, and take %s past %s allowance?", spelling.And(names), plural(len(names), "its", "their"))
	}
	return "Move?"
}

func (l *lists) movesHeadline(r *provider.Relocation, kind MoveKind, move, cordon string) string {
	cordons := fmt.Sprintf("%s %s (%s)", cordon, Count(len(r.Cordoned), "machine"), l.and(r.Cordoned))
	switch {
	case len(r.Moves) > 0:
	case kind == Rebalance && r.Fewest:
		return "No moves: the model is as even as the free machines allow."
	case kind == Rebalance:
		return "No moves: berth found none that make the model more even, and has not shown that there are none."
	case len(r.Cordoned) == 0:
		return "No changes: the machines are cordoned, and have no host."
	default:
		return fmt.Sprintf("%s no host, and %s.", move, cordons)
	}
	text := fmt.Sprintf("%s %s in %s", move, Count(len(r.Moves), "host"), Count(len(r.Waves()), "wave"))
	if len(r.Cordoned) > 0 {
		text += ", and " + cordons
	}
	switch {
	case kind == Drain:
		return text + "."
	case r.Fewest:
		return text + ". No fewer moves are as even."
	}
	return text + ". These are the best moves that berth found, and it has not shown that none are better."
}

func (l *lists) moveTable(r *provider.Relocation) table {
	var rows []row
	for _, m := range r.Moves {
		to, differs := m.To, m.Differs
		if m.Member != "" {
			to += " on " + m.Member
		}
		if m.Resumed {
			differs = []string{"begun earlier"}
		}
		rows = append(rows, row{cells: []string{strconv.Itoa(m.Wave), m.Model, m.Host, m.Instance, m.From, to, l.some(m.Units, 2), strings.Join(differs, "; ")}})
	}
	return table{"\n", []string{"WAVE", "MODEL", "HOST", "INSTANCE", "FROM", "TO", "UNITS", "DIFFERS"}, []part{{rows: rows, noun: "move", least: leastRows}}}
}

// nextSteps says how the moves onto new machines are carried out.
func nextSteps(r *provider.Relocation) (lines []string) {
	replacements := slices.DeleteFunc(slices.Clone(r.Moves), func(m provider.Move) bool { return m.Instance != "" })
	if len(replacements) == 0 {
		return nil
	}
	lines = []string{"The new machines are only reserved, and the units still run on the old ones. Next:"}
	for _, moves := range groupBy(replacements, func(m provider.Move) string { return m.Model }) {
		if moves[0].Managed {
			lines = append(lines, "  apply the Terraform configuration that has model "+moves[0].Model)
			continue
		}
		withJuju := moves[0].Deployer == provider.DeployerJuju
		if !withJuju || moves[0].Member != "" {
			lines = append(lines, "  berth apply --model "+moves[0].Model)
		}
		if withJuju {
			lines = append(lines, "  berth export --model "+moves[0].Model+" --as juju --out DIR, and run DIR/deploy.sh")
		}
	}
	return append(lines, "Once the new units are well, take the old machines out of service, a wave at a time.")
}
