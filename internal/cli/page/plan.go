package page

import (
	"fmt"
	"slices"
	"strings"

	"github.com/berth-project/berth/internal/cli/view"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/health"
)

// Model is what the page of a model is drawn from.
type Model struct {
	// Plan is the command's result, and Stored the status of the model as it is stored, if it is.
	Plan, Stored *provider.Plan
	// Fleet gives the machines' hardware, and Others are the statuses of the other models.
	Fleet  []inventory.Machine
	Others []*provider.Plan
}

// Plan draws a model as a request would leave it.
func Plan(m Model) *Page {
	return drawModel("plan", view.Summarise(m.Plan.Changes, view.Would), m.concluded(), m)
}

// Done draws a model as a request has left it.
func Done(m Model) *Page {
	return drawModel("model", view.Summarise(m.Plan.Changes, view.Did), m.concluded(), m)
}

// Status draws a stored model.
func Status(m Model) *Page { return drawModel("status", "", m.Plan, m) }

// concluded gives the plan the verdict and risks that follow from the provider's marks on it,
// and from what the status says of the hosts that stay on their machines.
func (m Model) concluded() *provider.Plan {
	plan := *m.Plan
	if m.Stored != nil {
		machineOf := map[string]string{}
		for i := range plan.Hosts {
			machineOf[plan.Hosts[i].ID] = plan.Hosts[i].Machine
		}
		plan.Problems = slices.DeleteFunc(slices.Clone(m.Stored.Problems), func(p provider.Problem) bool {
			return machineOf[p.Host] != p.Machine
		})
	}
	health.Conclude(&plan)
	switch {
	case m.Stored == nil:
	case m.Stored.Verdict == nil:
		plan.Verdict = nil // an older server or plugin marks nothing
	default:
		plan.Verdict.Evidence = m.Stored.Verdict.Evidence
	}
	return &plan
}

func drawModel(kind, lead string, plan *provider.Plan, m Model) *Page {
	p := &Page{Kind: kind, Title: "Model " + plan.Name, Lead: lead}
	// Only a status is in a position to say that all is well.
	if v := newVerdict(plan); v.Tone != toneGood || kind == "status" {
		p.Verdicts = []verdict{v}
	}
	for _, l := range captureText(func(text *view.Printer) { text.Heading(plan) })[0] {
		p.Facts = append(p.Facts, strings.TrimPrefix(l.Text, "Model "+plan.Name+": "))
	}
	for _, s := range plan.Spreads {
		for _, count := range s.Zones {
			p.Board.zone(count.Zone)
		}
	}
	p.Board.addModel(plan, "", p.Board.addHosts(&plan.Model, m.Fleet))
	p.Board.arrange()
	p.Board.addOutages(Cloud{m.Fleet, slices.Concat([]*provider.Plan{plan}, m.Others)}, func(model string) string {
		if model == plan.Name {
			return ""
		}
		return model + ":"
	})
	p.addFindings(plan)
	return p
}

// addHosts draws the machines of a model's hosts, and counts the free ones that are left for it in their zones.
func (b *board) addHosts(model *provider.Model, fleet []inventory.Machine) map[string]*card {
	hosts := model.Hosts
	machines := make(map[string]*inventory.Machine, len(fleet))
	for i := range fleet {
		machines[fleet[i].Name] = &fleet[i]
	}
	cards := make(map[string]*card, len(hosts))
	for i := range hosts {
		h := &hosts[i]
		m := machines[h.Machine]
		if m == nil {
			cards[h.Machine] = b.addUnlisted(h)
		} else {
			cards[h.Machine] = b.addMachine(m)
		}
	}
	for name, m := range machines {
		if z := b.zoneByKey[inventory.ZoneKey(m.Zone)]; z != nil && cards[name] == nil && m.Free() && settingsAllow(model.Settings, m) {
			z.Spare++
		}
	}
	return cards
}

// addUnlisted draws a host whose machine the fleet lacks, or has yet to make.
func (b *board) addUnlisted(h *provider.Host) *card {
	m := asRecorded(h)
	c := b.addMachine(m)
	known := specOf(m)
	known.Tags = nil // a model does not record them
	c.Spec = b.addSpec(known)
	if h.Guest == nil {
		c.annotate("", "not in the fleet")
	}
	return c
}

// asRecorded is what a model knows of a host's machine.
func asRecorded(h *provider.Host) *inventory.Machine {
	m := &inventory.Machine{Name: h.Machine, Zone: h.Zone, Domains: h.Domains}
	if g := h.Guest; g != nil {
		m.Cores, m.Mem, m.RootDisk, m.Member = g.Cores, g.Mem, g.RootDisk, g.Member
	}
	return m
}

func settingsAllow(s provider.Settings, m *inventory.Machine) bool {
	inZone := func(zone string) bool { return inventory.ZoneKey(zone) == inventory.ZoneKey(m.Zone) }
	return (s.Source == "" || strings.EqualFold(s.Source, m.SourceName())) && (len(s.Zones) == 0 || slices.ContainsFunc(s.Zones, inZone))
}

// addFindings adds the sidebar's sections: problems, changes, risks and notices.
func (p *Page) addFindings(plan *provider.Plan) {
	var problems, changes, differences, risks, singles, hostless []string
	// The verdict has them all, unless it is cut short.
	if words := view.DescribeVerdict(plan, view.Ago); words.IsCut() {
		problems = words.AllFindings()
	}
	for _, c := range plan.Changes {
		if !strings.HasPrefix(string(c.Action), "add-") && c.Action != provider.ProvisionHost {
			changes = append(changes, join(string(c.Action)+" "+c.Name, c.Detail))
		}
	}
	for _, d := range plan.Differences {
		differences = append(differences, d.Application+" "+d.Detail)
	}
	for _, r := range health.RisksAhead(plan) {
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
	const maxOpen = 5
	p.addSection("Problems", len(problems) <= maxOpen, problems)
	p.addSection("Other changes", len(changes) <= maxOpen, changes)
	p.addSection("Left as it is", len(differences) <= maxOpen, differences)
	p.addSection("Risks", len(risks) <= maxOpen, risks)
	p.addSection("Applications of one unit", false, singles)
	p.addSection("Units that need no host", len(plan.Hosts) == 0, hostless)
	p.addSection("Notices", false, plan.Notices)
}

// captureText captures what view prints, as paragraphs of lines.
func captureText(write func(*view.Printer)) [][]line {
	var text strings.Builder
	write(view.NewPrinter(&text))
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
