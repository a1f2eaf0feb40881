package page

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth-project/berth/internal/cli/view"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/health"
)

// outline gives a line for each card, column by column.
func outline(p *Page) []string {
	var lines []string
	for _, z := range p.Board.Zones {
		for _, c := range z.Cards {
			lines = append(lines, join(z.Name, c.Name, labelled("model", c.Model), labelled("host", c.Host), c.State, string(c.Mark), strings.Join(c.Notes, "; ")))
		}
	}
	return lines
}

func wantLines(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// database is a model with a host, and a unit of db, on each of some machines.
func database(fleet []inventory.Machine) *provider.Plan {
	plan := &provider.Plan{Name: "prod", Applications: []provider.Application{{Name: "db"}}}
	for i, m := range fleet {
		id := fmt.Sprint(i)
		plan.Hosts = append(plan.Hosts, provider.Host{ID: id, Machine: m.Name, Zone: m.Zone})
		plan.Units = append(plan.Units, provider.Unit{Name: "db/" + id, Host: id, Zone: strings.ToLower(m.Zone)})
	}
	return plan
}

func TestWhatNeedsAttentionComesFirst(t *testing.T) {
	fleet := []inventory.Machine{
		{Name: "n10"}, {Name: "n9", Model: "prod", Source: "dc1", Unavailable: "MAAS status Deployed"}, {Name: "o-gains"}, {Name: "p-new"}, {Name: "q-cordoned", Cordoned: true},
		{Name: "r-silent"}, {Name: "s-shrunk"}, {Name: "t-failed"}, {Name: "u-taken"}, {Name: "z-gone"},
	}
	plan := database(fleet)
	plan.Changes = []provider.Change{{Action: provider.AddUnit, Name: "db/2"}, {Action: provider.AddHost, Name: "3"}}
	plan.Problems = []provider.Problem{{Host: "6", Machine: "s-shrunk", Constraint: "mem=8G", Has: "4G"}}
	plan.Hosts[5].Down = "no report"
	plan.Hosts[7].State, plan.Hosts[7].Cause = provider.Failed, "no power"
	plan.Hosts[8].Taken = "bob has it"
	health.Conclude(plan)
	p := Status(Model{Plan: plan, Fleet: fleet[:9]})
	wantLines(t, outline(p),
		"default · t-failed · host 7 · failed · failed · no power",
		"default · u-taken · host 8 · taken · bob has it",
		"default · r-silent · host 5 · down · no report",
		"default · s-shrunk · host 6 · unfit · has 4G, against mem=8G",
		"default · q-cordoned · host 4 · cordoned",
		"default · p-new · host 3 · new",
		"default · o-gains · host 2",
		"default · n9 · host 1",
		"default · n10 · host 0",
		"default · z-gone · host 9 · not in the fleet",
	)
	if got := p.Verdicts[0]; got.Tone != toneBad || len(got.Findings) != 3 {
		t.Errorf("the verdict is %+v, want 3 findings", got)
	}
}

func TestAPlanGetsItsRisks(t *testing.T) {
	fleet := []inventory.Machine{
		{Name: "a", Zone: "az1"}, {Name: "b", Zone: "AZ1"}, {Name: "c", Zone: "az2"}, {Name: "spare", Zone: "az2"}, {Name: "forbidden", Zone: "az2", Source: "dc1"},
	}
	plan := database(fleet[:3])
	plan.Settings.Source = "manual"
	plan.Spreads = []provider.ZoneSpread{{Application: "db", Zones: []provider.ZoneCount{{Zone: "az1", Units: 2}, {Zone: "az2", Units: 1}, {Zone: "az3"}}}}
	p := Plan(Model{Plan: plan, Fleet: fleet})
	var got []string
	for _, z := range p.Board.Zones {
		got = append(got, join(z.Name, fmt.Sprintf("%d drawn, %d spare", len(z.Cards), z.Spare)))
	}
	wantLines(t, got, "az1 · 2 drawn, 0 spare", "az2 · 1 drawn, 1 spare", "az3 · 0 drawn, 0 spare")
	wantLines(t, p.Sections[0].Lines, "If zone az1 fails, db loses its majority (2 of 3 units).")
}

func TestAMachineThatTheFleetLacksIsNotJudged(t *testing.T) {
	plan := database([]inventory.Machine{{Name: "held"}})
	plan.Applications[0].Constraints, _ = constraints.Parse("tags=nvme")
	wantLines(t, outline(Plan(Model{Plan: plan, Fleet: []inventory.Machine{{Name: "new"}}})), "default · held · host 0 · not in the fleet")
}

func TestCountsLineUpByZone(t *testing.T) {
	plan := database([]inventory.Machine{{Name: "a", Zone: "az1"}, {Name: "b", Zone: "az2"}})
	plan.Applications = append(plan.Applications, provider.Application{Name: "web"})
	plan.Units = append(plan.Units, provider.Unit{Name: "web/0", Host: "0"})
	plan.Spreads = []provider.ZoneSpread{
		{Application: "db", Zones: []provider.ZoneCount{{Zone: "az2", Units: 1}, {Zone: "az3"}}, Outside: []provider.ZoneCount{{Zone: "az1", Down: 1}}},
		{Application: "web", Zones: []provider.ZoneCount{{Zone: "az1", Units: 1}}},
	}
	var got []string
	for _, a := range Plan(Model{Plan: plan}).Board.Applications {
		for _, share := range a.Zones {
			got = append(got, fmt.Sprint(a.Name, " ", share.Zone, " ", share.Units, share.Lost, share.Unused))
		}
	}
	wantLines(t, got, "db az1 0 1 false", "db az2 1 0 false", "db az3 0 0 false", "web az1 1 0 false", "web az2 0 0 true", "web az3 0 0 true")
}

func TestAFilteredListKeepsEveryRisk(t *testing.T) {
	fleet := []inventory.Machine{{Name: "unlisted", Zone: "az1", Model: "prod"}, {Name: "listed", Zone: "az1"}}
	status := database(fleet[:1])
	health.Conclude(status)
	b := Machines(&provider.MachineList{Machines: fleet[1:]}, Cloud{fleet, []*provider.Plan{status}}).Board
	if len(b.Applications) != 1 || b.Applications[0].Drawn {
		t.Errorf("want db, not drawn; got %+v", b.Applications)
	}
	wantLines(t, b.Outages.Places[b.Outages.Groups[0].Units[0].Place].FailsWith, "zone=az1")
}

func TestMachinesTellsModelsApart(t *testing.T) {
	fleet := []inventory.Machine{{Name: "a", Model: "prod"}, {Name: "b", Model: "test"}, {Name: "c", InUse: "a controller"}, {Name: "d"}}
	prod, test := database(fleet[:1]), database(fleet[1:2])
	test.Name = "test"
	p := Machines(&provider.MachineList{Machines: fleet}, Cloud{fleet, []*provider.Plan{prod, test}})
	wantLines(t, outline(p),
		"default · a · model prod · host 0", "default · b · model test · host 0", "default · c · in use · a controller", "default · d · free")
	wantLines(t, []string{p.Board.Applications[0].Name, p.Board.Applications[1].Name}, "prod:db", "test:db")
}

func TestRefusalMarksWhatItNames(t *testing.T) {
	small := []provider.Miss{{Constraint: "mem=8G", Has: "4G"}}
	p := Refusal("prod", &provider.Refusal{
		Unfit: []provider.Unfit{{Host: "0", Machine: "c", Misses: small}},
		Shortages: []provider.Shortage{{Remedies: []provider.Remedy{
			{Count: 2, Constraints: "mem=8G", Nearest: []provider.NearMiss{{Machine: "b", Misses: small}}},
		}}},
	}, []inventory.Machine{{Name: "a", Zone: "1"}, {Name: "b", Zone: "1"}, {Name: "c", Zone: "1"}})
	wantLines(t, outline(p),
		anyZone+" · 2 more machines · short",
		"1 · c · free · unfit · has 4G, against mem=8G", "1 · b · free · near miss · has 4G, against mem=8G", "1 · a · free")
	if want := []line{{0, "Host 0 cannot be on c, which:"}, {1, "has 4G, against mem=8G"}}; !slices.Equal(p.Reasons[0], want) {
		t.Errorf("the first reason is %v, want %v", p.Reasons[0], want)
	}
}

func TestUsersTextIsNotMarkup(t *testing.T) {
	const name = "</script><b id=x>\u202e"
	var out strings.Builder
	if err := Machines(&provider.MachineList{Machines: []inventory.Machine{{Name: name}}, Notices: []string{name}}, Cloud{}).Write(&out, "machines", time.Time{}); err != nil {
		t.Fatal(err)
	}
	if html := out.String(); strings.Contains(html, "<b id") || strings.Contains(html, "\u202e") || strings.Count(html, "b id=x") != 2 {
		t.Errorf("want the name twice, escaped and without the mark that reverses text, in\n%s", html)
	}
}

func TestSizesNeverRoundUp(t *testing.T) {
	wantLines(t, []string{view.ApproximateSize(512), view.ApproximateSize(64*inventory.GiB - 1), view.ApproximateSize(2 * inventory.TiB)}, "512M", "63.9G", "2T")
}
