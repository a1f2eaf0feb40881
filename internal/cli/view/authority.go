package view

import (
	"fmt"
	"strings"

	"github.com/berth-project/berth/provider/control/access"
)

// shownAgents is how many agents a list names. Operators and tokens are few, and each matters, so all are named.
const shownAgents = 20

// Holders lists some of those who have a way into a server, under a heading. With none, it prints nothing.
func (p *Printer) Holders(heading string, holders access.Holders) {
	if holders.Empty() {
		return
	}
	p.Line("%s", heading)
	p.names("operator", holders.Operators, len(holders.Operators))
	p.names("token", holders.Tokens, len(holders.Tokens))
	p.names("agent", holders.Agents, shownAgents)
}

func (p *Printer) names(noun string, names []string, limit int) {
	if len(names) == 0 {
		return
	}
	text := strings.Join(names[:min(len(names), limit)], ", ")
	if len(names) > limit {
		text += fmt.Sprintf(" and %d more", len(names)-limit)
	}
	p.Line("  %s: %s", Count(len(names), noun), text)
}

// Authority shows a certificate authority, and what is left to do of its rotation.
func (p *Printer) Authority(a *access.Authority) {
	p.Line("Authority %s, made at %s.", a.Pin, Timestamp(a.Created))
	if len(a.Former) == 0 {
		p.Line("It has never been rotated.")
		return
	}
	p.Line("It replaced %s, whose key is gone.", a.Former[0])
	p.Line("Agents that trust it alone: %d of %d.", a.Agents-len(a.Behind.Agents), a.Agents)
	p.Holders("These still trust a former authority:", a.Behind)
	if len(a.Behind.Operators) > 0 {
		p.Line("Each of the operators must run 'berth credentials renew'.")
	}
	if len(a.Behind.Agents) > len(a.OldAgents) {
		p.Line("An agent follows by itself when it is next heard.")
	}
	p.Holders("These work, but must be upgraded to follow:", access.Holders{Agents: a.OldAgents})
	if a.Retired {
		p.Line("The former authority is retired.")
	} else {
		p.Line("To stop accepting what the former authority signed, run 'berth authority retire'.")
	}
}
