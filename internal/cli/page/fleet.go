package page

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/berth-project/berth/internal/cli/view"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

// Machines draws a list of machines, with what the models have on them.
func Machines(list *provider.MachineList, cloud Cloud) *Page {
	p := &Page{Kind: "machines", Title: view.Count(len(list.Machines), "machine")}
	cards := p.Board.addFleet(list.Machines)
	p.Board.addModels(cloud, cards)
	p.Models = modelsOn(cards)
	for _, model := range cloud.Models {
		if v := newVerdict(model); v.Tone != toneGood {
			p.Verdicts = append(p.Verdicts, v)
		}
	}
	p.Board.arrange()
	p.Board.addOutages(cloud, cloud.prefix)
	free := 0
	for i := range list.Machines {
		if list.Machines[i].Free() {
			free++
		}
	}
	p.Facts = []string{fmt.Sprintf("%d free, in %s.", free, view.Count(len(p.Board.Zones), "zone"))}
	p.addSection("Notices", true, list.Notices)
	return p
}

func (b *board) addModels(cloud Cloud, cards map[string]*card) {
	for _, model := range cloud.Models {
		b.addModel(model, cloud.prefix(model.Name), cards)
	}
}

// modelsOn names the models that hold any of some cards.
func modelsOn(cards map[string]*card) []string {
	var names []string
	for _, c := range cards {
		names = append(names, c.Model)
	}
	slices.Sort(names)
	return nonEmpty(slices.Compact(names)...)
}

// prefix tells the applications of several models apart.
func (c Cloud) prefix(model string) string {
	if len(c.Models) == 1 {
		return ""
	}
	return model + ":"
}

// anyZone is the column for missing machines that could be in any zone. Its leading space sorts it first.
const anyZone = " any zone"

// Refusal draws why a model has no placement, with the fleet's machines.
func Refusal(model string, r *provider.Refusal, fleet []inventory.Machine) *Page {
	paragraphs := captureText(func(text *view.Printer) { text.Refusal(r) })
	p := &Page{Kind: "refusal", Title: paragraphs[0][0].Text, Models: nonEmpty(model), Reasons: paragraphs[1:]}
	cards := p.Board.addFleet(fleet)
	flag := func(m mark, near provider.NearMiss) {
		if c := cards[near.Machine]; c != nil {
			for _, miss := range near.Misses {
				c.annotate(m, miss.String())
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
				lacking = view.Count(remedy.Count, "more instance")
			}
			if remedy.UpperBound {
				lacking = "up to " + lacking
			}
			if remedy.Room {
				lacking = "room for " + lacking
			}
			z := p.Board.zone(cmp.Or(remedy.Zone, anyZone))
			z.Short = true
			c := &card{Name: lacking, Hardware: cmp.Or(remedy.Constraints, "any machine"), Mark: markShort}
			for _, d := range remedy.Domains {
				if d.Known() {
					c.annotate("", "in "+d.String())
				}
			}
			z.Cards = append(z.Cards, c)
			for _, near := range remedy.Nearest {
				flag(markNearMiss, near)
			}
		}
	}
	p.Board.arrange()
	p.addSection("Notices", false, r.Notices)
	return p
}
