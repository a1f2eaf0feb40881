package page

import (
	"fmt"
	"strings"

	"github.com/berth-project/berth/internal/cli/view"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/placement"
)

// Plan draws a model as a request would leave it. The fleet gives its machines' hardware.
func Plan(plan *provider.Plan, fleet []inventory.Machine) *Page {
	return drawModel("plan", view.Summarise(plan.Changes, "Would"), audited(plan, fleet), fleet)
}

// Done draws a model as a request has left it.
func Done(plan *provider.Plan, fleet []inventory.Machine) *Page {
	return drawModel("model", view.Summarise(plan.Changes, "Done:"), audited(plan, fleet), fleet)
}

// Status draws a stored model.
func Status(plan *provider.Plan, fleet []inventory.Machine) *Page {
	return drawModel("status", "", plan, fleet)
}

// audited adds the risks and problems that only a status comes with.
func audited(plan *provider.Plan, fleet []inventory.Machine) *provider.Plan {
	whole, audit := *plan, placement.Audit(placement.NewFleet(fleet), &plan.Model)
	whole.Risks, whole.Problems = audit.Risks, audit.Problems
	return &whole
}

func drawModel(kind, lead string, plan *provider.Plan, fleet []inventory.Machine) *Page {
	p := &Page{Kind: kind, Title: plan.Name, Lead: lead}
	for _, l := range prose(func(text *view.Page) { text.Heading(plan) })[0] {
		p.Facts = append(p.Facts, strings.TrimPrefix(l.Text, "Model "+plan.Name+": "))
	}
	for _, s := range plan.Spreads {
		for _, count := range s.Zones {
			p.Board.zone(count.Zone)
		}
	}
	p.Board.addModel(plan, "", p.Board.addHosts(plan.Hosts, fleet))
	p.Board.sort()
	p.addFindings(plan)
	return p
}

// addHosts draws the machines of some hosts, and counts the free ones that are left in their zones.
func (b *board) addHosts(hosts []provider.Host, fleet []inventory.Machine) map[string]*card {
	machines := make(map[string]*inventory.Machine, len(fleet))
	for i := range fleet {
		machines[fleet[i].Name] = &fleet[i]
	}
	cards := make(map[string]*card, len(hosts))
	for i := range hosts {
		h := &hosts[i]
		switch m, g := machines[h.Machine], h.Guest; {
		case m != nil:
			cards[h.Machine] = b.addMachine(m)
		case g != nil:
			cards[h.Machine] = b.addMachine(&inventory.Machine{Name: h.Machine, Zone: h.Zone, Cores: g.Cores, Mem: g.Mem, RootDisk: g.RootDisk, Member: g.Member})
		default:
			cards[h.Machine] = b.addMachine(&inventory.Machine{Name: h.Machine, Zone: h.Zone})
			cards[h.Machine].flag("", "not in the fleet")
		}
	}
	for name, m := range machines {
		if z := b.zoneByKey[inventory.ZoneKey(m.Zone)]; z != nil && cards[name] == nil && isFree(m) {
			z.Spare++
		}
	}
	return cards
}

// addFindings lists what has no place on a card, or should not have to be looked for there.
func (p *Page) addFindings(plan *provider.Plan) {
	var problems, changes, differences, risks, singles, hostless []string
	for _, z := range p.Board.Zones {
		for _, c := range z.Cards {
			if c.Mark == markFailed || c.Mark == markStale || c.Mark == markUnavailable {
				problems = append(problems, fmt.Sprintf("%s (%s): %s", c.Name, c.Role, strings.Join(c.Notes, "; ")))
			}
		}
	}
	for _, c := range plan.Changes {
		if !strings.HasPrefix(string(c.Action), "add-") && c.Action != provider.ProvisionHost {
			changes = append(changes, join(string(c.Action)+" "+c.Name, c.Detail))
		}
	}
	for _, d := range plan.Differences {
		differences = append(differences, d.Application+" "+d.Detail)
	}
	for _, r := range plan.Risks {
		text := fmt.Sprintf("If %s fails, %s loses %s.", view.Failure(r), r.Application, view.Loss(r))
		if r.Units > 1 {
			risks = append(risks, text)
		} else if r.Host != "" {
			singles = append(singles, text)
		}
	}
	for i := range plan.Units {
		if plan.Units[i].Host == "" {
			hostless = append(hostless, plan.Units[i].Name)
		}
	}
	const few = 5
	p.addSection("Problems", len(problems) <= few, problems)
	p.addSection("Other changes", len(changes) <= few, changes)
	p.addSection("Left as it is", len(differences) <= few, differences)
	p.addSection("Risks", len(risks) <= few, risks)
	p.addSection("Applications of one unit", false, singles)
	p.addSection("Units that need no host", len(plan.Hosts) == 0, hostless)
	p.addSection("Notices", false, plan.Notices)
}

// prose catches what view would print, as paragraphs of lines.
func prose(write func(*view.Page)) [][]line {
	var text strings.Builder
	write(view.NewPage(&text))
	var paragraphs [][]line
	for paragraph := range strings.SplitSeq(strings.TrimSpace(text.String()), "\n\n") {
		var lines []line
		for indented := range strings.SplitSeq(paragraph, "\n") {
			words := strings.TrimLeft(indented, " ")
			lines = append(lines, line{Depth: (len(indented) - len(words)) / 2, Text: words})
		}
		paragraphs = append(paragraphs, lines)
	}
	return paragraphs
}
