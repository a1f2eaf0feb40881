package page

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth-project/berth/internal/cli/view"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/layout"
)

// board is the data that the script lays out: a column for each zone, with a card for each machine.
type board struct {
	Zones        []*zone        `json:"zones"`
	Applications []*application `json:"applications"`
	// Domains are those of the cards, other than zones.
	Domains []*domain `json:"domains,omitempty"`
	// Outages is nil if there is no model to judge a failure by.
	Outages *outages `json:"outages,omitzero"`
	Specs   []spec   `json:"specs"`
	// WhatIf is set if the cards are the machines that a what-if has down.
	WhatIf bool `json:"whatIf,omitzero"`

	specByKey   map[string]int
	zoneByKey   map[string]*zone
	domainByKey map[inventory.Domain]*domain
}

// zone is a column.
type zone struct {
	Name string `json:"name"`
	Key  string `json:"key"`
	// Spare counts the free machines that the model could take.
	Spare int `json:"spare,omitzero"`
	// Short is set if the zone lacks machines, or units of an uneven application.
	Short bool    `json:"short,omitzero"`
	Cards []*card `json:"cards"`
}

// card is a machine, or some machines that the fleet lacks.
type card struct {
	Name     string `json:"name"`
	Model    string `json:"model,omitzero"` // unless the page is of one model
	Host     string `json:"host,omitzero"`
	State    string `json:"state,omitzero"` // its host's, or that it is free
	Address  string `json:"address,omitzero"`
	Hardware string `json:"hardware,omitzero"`
	Tags     string `json:"tags,omitzero"`
	// Spec is an index into the board's. It means nothing on a card for machines that are lacking.
	Spec int `json:"spec"`
	// Details are those of its host.
	Details    []string     `json:"details,omitempty"`
	Mark       mark         `json:"mark,omitzero"`
	Notes      []string     `json:"notes,omitempty"`
	Units      []unit       `json:"units,omitempty"`
	Containers []*container `json:"containers,omitempty"`
	// Wave is its number in a schedule, from 1.
	Wave int `json:"wave,omitzero"`
	// Additions counts its new units and containers.
	Additions int `json:"additions,omitzero"`
	// Domains are indexes into the board's.
	Domains []int `json:"domains,omitempty"`
	// FailsWith has the keys of what takes it down.
	FailsWith []string `json:"failsWith,omitempty"`

	domains []*domain
	rack    *domain
}

// container is a container on a card.
type container struct {
	ID      string   `json:"id"`
	Details []string `json:"details,omitempty"`
	New     bool     `json:"new,omitzero"`
	Units   []unit   `json:"units,omitempty"`
}

type unit struct {
	Name string `json:"name"`
	// Application is an index into the board's.
	Application int  `json:"app"`
	New         bool `json:"new,omitzero"`
	Lost        bool `json:"lost,omitzero"`
}

// application is the whole of one, even if the board has only some of its machines.
type application struct {
	Name   string `json:"name"`
	Policy string `json:"policy,omitzero"` // unless it is the default
	Units  int    `json:"units"`
	Uneven string `json:"uneven,omitzero"`
	// Zones has an entry for each zone of any application, so that all line up.
	Zones []*zoneShare `json:"zones"`
	// Lost says what it has lost already.
	Lost string `json:"lost,omitzero"`
	// Breaks says what it loses in the page's what-if, if that is past its allowance.
	Breaks string `json:"breaks,omitzero"`
	// Policies are those other than on zones.
	Policies []policy `json:"policies,omitempty"`
	// Drawn is set if any of its units is on a card.
	Drawn bool `json:"drawn,omitzero"`
}

// policy is a view.PolicyRow.
type policy struct {
	Text   string `json:"text"`
	Counts string `json:"counts,omitzero"`
	Unmet  string `json:"unmet,omitzero"`
}

// zoneShare is an application's units in one zone.
type zoneShare struct {
	Zone  string `json:"zone"`
	Key   string `json:"key"`
	Units int    `json:"units"`
	Lost  int    `json:"lost,omitzero"`
	Short bool   `json:"short,omitzero"`
	// Unused is set if the zone is not one of the application's.
	Unused bool `json:"unused,omitzero"`
}

// mark is the badge on a card.
type mark string

const (
	markShort       mark = "short"
	markFailed      mark = "failed"
	markTaken       mark = "taken"
	markDown        mark = "down"
	markUnfit       mark = "unfit"
	markUnitLost    mark = "unit lost"
	markUnavailable mark = "unavailable"
	markNearMiss    mark = "near miss"
	markCordoned    mark = "cordoned"
	markNew         mark = "new"
)

// urgency is the order of cards in a column.
var urgency = []mark{markShort, markFailed, markTaken, markDown, markUnfit, markUnitLost, markUnavailable, markNearMiss, markCordoned, markNew, ""}

func (m mark) compare(other mark) int {
	return slices.Index(urgency, m) - slices.Index(urgency, other)
}

// annotate sets a card's mark, unless it has a more urgent one, and adds notes.
func (c *card) annotate(m mark, notes ...string) {
	if m.compare(c.Mark) < 0 {
		c.Mark = m
	}
	for _, note := range notes {
		if note != "" && !slices.Contains(c.Notes, note) {
			c.Notes = append(c.Notes, note)
		}
	}
}

// DrawsUnits reports whether any card has a unit on it.
func (b board) DrawsUnits() bool {
	return slices.ContainsFunc(b.Applications, func(a *application) bool { return a.Drawn })
}

// zone returns a column, and adds it if it is missing.
func (b *board) zone(name string) *zone {
	key := inventory.ZoneKey(name)
	if b.zoneByKey == nil {
		b.zoneByKey = map[string]*zone{}
	}
	if b.zoneByKey[key] == nil {
		b.zoneByKey[key] = &zone{Name: inventory.ZoneName(name), Key: key}
		b.Zones = append(b.Zones, b.zoneByKey[key])
	}
	return b.zoneByKey[key]
}

// addMachine puts a machine's card in its zone.
func (b *board) addMachine(m *inventory.Machine) *card {
	c := &card{
		Name: m.Name, Hardware: describeHardware(m), Tags: strings.Join(m.Tags, " "),
		Address: m.Address, Spec: b.addSpec(specOf(m)),
	}
	b.addDomains(c, m)
	if m.Cordoned {
		c.annotate(markCordoned, m.CordonReason)
	}
	// A source also withholds a machine that its model has deployed, and that is no fault.
	if down := m.Down(); down != "" {
		c.annotate(markDown, down)
	} else if m.Unavailable != "" && m.Model == "" {
		c.annotate(markUnavailable, m.Unavailable)
	}
	z := b.zone(m.Zone)
	z.Cards = append(z.Cards, c)
	return c
}

// addFleet draws machines with their states, and returns their cards by name.
func (b *board) addFleet(machines []inventory.Machine) map[string]*card {
	cards := make(map[string]*card, len(machines))
	for i := range machines {
		m := &machines[i]
		c := b.addMachine(m)
		cards[m.Name] = c
		switch {
		case m.Free():
			c.State = view.MachineState(m)
		case m.Model != "":
			c.Model = m.Model
		case m.InUse != "":
			c.State = "in use"
			c.annotate("", m.InUse)
		}
	}
	return cards
}

// alignShares gives every application the same zones, in the order of the columns.
func (b *board) alignShares() {
	names := map[string]string{}
	for _, a := range b.Applications {
		for _, share := range a.Zones {
			names[share.Key] = cmp.Or(names[share.Key], share.Zone)
		}
	}
	for _, a := range b.Applications {
		missing := maps.Clone(names)
		for _, share := range a.Zones {
			share.Zone = names[share.Key]
			delete(missing, share.Key)
		}
		for key, name := range missing {
			a.Zones = append(a.Zones, &zoneShare{Zone: name, Key: key, Unused: true})
		}
		slices.SortFunc(a.Zones, func(x, y *zoneShare) int { return layout.CompareIDs(x.Zone, y.Zone) })
	}
}

// arrange puts the columns, the cards and the counts by zone in order.
func (b *board) arrange() {
	b.alignShares()
	slices.SortFunc(b.Zones, func(x, y *zone) int { return layout.CompareIDs(x.Name, y.Name) })
	for _, z := range b.Zones {
		slices.SortStableFunc(z.Cards, func(x, y *card) int {
			return cmp.Or(compareUrgency(x, y), layout.CompareIDs(x.Name, y.Name))
		})
	}
	b.arrangeDomains()
}

func compareUrgency(x, y *card) int {
	return cmp.Or(x.Mark.compare(y.Mark), min(y.Additions, 1)-min(x.Additions, 1))
}

// describeHardware leaves out what is unknown.
func describeHardware(m *inventory.Machine) string {
	var parts []string
	if m.Cores > 0 {
		parts = append(parts, view.Count(m.Cores, "core"))
	}
	if m.Mem > 0 {
		parts = append(parts, view.ApproximateSize(m.Mem))
	}
	if m.RootDisk > 0 {
		parts = append(parts, view.ApproximateSize(m.RootDisk)+" root")
	}
	if len(m.Disks) > 0 {
		parts = append(parts, view.Count(len(m.Disks), "disk"))
	}
	if len(m.GPUs) > 0 {
		parts = append(parts, view.Count(len(m.GPUs), "GPU"))
	}
	if room := m.Capacity; room != nil {
		parts = append(parts, fmt.Sprintf("room for %s and %s", view.Count(room.Cores, "core"), view.ApproximateSize(room.Mem)))
	}
	return join(parts...)
}

// join joins the non-empty parts with a middle dot.
func join(parts ...string) string { return strings.Join(nonEmpty(parts...), " · ") }

func nonEmpty(parts ...string) []string {
	return slices.DeleteFunc(parts, func(part string) bool { return part == "" })
}
