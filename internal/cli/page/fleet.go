package page

import (
	"cmp"
	"fmt"

	"github.com/berth-project/berth/internal/cli/view"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

// Machines draws a list of machines, with what the given models have on them.
func Machines(list *provider.MachineList, models []*provider.Plan) *Page {
	p := &Page{Kind: "machines", Title: view.Count(len(list.Machines), "machine")}
	cards := p.Board.addFleet(list.Machines)
	for _, model := range models {
		prefix := ""
		if len(models) > 1 {
			prefix = model.Name + ":"
		}
		p.Board.addModel(model, prefix, cards)
	}
	p.Board.sort()
	free := 0
	for i := range list.Machines {
		if isFree(&list.Machines[i]) {
			free++
		}
	}
	p.Facts = []string{fmt.Sprintf("%d free, in %s.", free, view.Count(len(p.Board.Zones), "zone"))}
	p.addSection("Notices", true, list.Notices)
	return p
}

// anyZone heads the machines that are lacking, wherever they might go. Its space sorts it first.
const anyZone = " any zone"

// Refusal draws why no placement exists, over the fleet that falls short.
func Refusal(r *provider.Refusal, fleet []inventory.Machine) *Page {
	paragraphs := prose(func(text *view.Page) { text.Refusal(r) })
	p := &Page{Kind: "refusal", Title: paragraphs[0][0].Text, Reasons: paragraphs[1:]}
	cards := p.Board.addFleet(fleet)
	flag := func(m mark, near provider.NearMiss) {
		if c := cards[near.Machine]; c != nil {
			for _, miss := range near.Misses {
				c.flag(m, miss.String())
			}
		}
	}
	for _, unfit := range r.Unfit {
		flag(markUnfit, unfit.NearMiss)
	}
	for _, shortage := range r.Shortages {
		for _, remedy := range shortage.Remedies {
			lacking := view.Count(remedy.Count, "more machine")
			if remedy.Room {
				lacking = "room for " + view.Count(remedy.Count, "more instance")
			}
			z := p.Board.zone(cmp.Or(remedy.Zone, anyZone))
			z.Short, z.Cards = true, append(z.Cards, &card{Name: lacking, Hardware: cmp.Or(remedy.Constraints, "any machine"), Mark: markShort})
			for _, near := range remedy.Nearest {
				flag(markNearMiss, near)
			}
		}
	}
	p.Board.sort()
	p.addSection("Notices", false, r.Notices)
	return p
}
