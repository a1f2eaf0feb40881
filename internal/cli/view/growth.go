package view

import (
	"fmt"

	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/provider"
)

// Growth shows how far an application can grow, and what stops it there.
func (p *Printer) Growth(g *provider.Growth) {
	where := ""
	if g.ContainersOn != "" {
		where = " on the hosts of " + g.ContainersOn
	}
	gain := "no unit" + where
	if g.More > 0 {
		gain = fmt.Sprintf("%s%s, from %d to %d", Count(g.More, "unit"), where, g.Units, g.Units+g.More)
	}
	switch {
	case g.Most:
		p.styled(command.Strong, "%s can gain %s.", g.Application, gain)
	case g.More > 0:
		p.styled(command.Strong, "%s can gain at least %s.", g.Application, gain)
	default:
		p.styled(command.Strong, "It is unknown whether %s can gain a unit.", g.Application)
	}
	if len(g.Zones) > 1 {
		p.Line("By zone: %s", p.zoneCounts(g.Zones))
	}
	switch {
	case !g.Most:
		p.Line("The search reached its limit: up to %d may fit, and a higher --search-limit may find more.", g.AtMost)
	case g.Refusal != nil:
		p.Line("\nWhat stops a gain of %d:\n%s", g.Next, p.refusalText(g.Refusal))
	case g.Next == 0:
		p.Line("With more, the model would be over its limit of %d units or hosts.", provider.MaxUnits)
	default:
		p.Line("Counting rules out more, but the search for a reason reached its limit: raise --search-limit.")
	}
}
